"""Targets that are records or sequences keep their scores in every call that summarises predictions."""

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.model_selection import KFold, cross_val_score

from orchestrator import SearchCV, load, nested_cv, sweep


class Survival(RegressorMixin, BaseEstimator):
    def __init__(self, variant=0):
        self.variant = variant

    def fit(self, X, y):
        return self

    def predict(self, X):
        return X[:, 0]

    def score(self, X, y):
        return -np.abs(self.predict(X) - y["time"]).mean()


class Tagger(ClassifierMixin, BaseEstimator):
    def __init__(self, variant=0):
        self.variant = variant

    def fit(self, X, y):
        return self

    def predict(self, X):
        return [["noun"] * len(words) for words in X]

    def score(self, X, y):
        return np.mean(np.concatenate(y) == "noun")


class FlatTagger(Tagger):
    def predict(self, X):
        return np.concatenate(super().predict(X))


FEATURES = np.random.default_rng(0).random((30, 2))
RECORDS = np.array([(a > 0.5, a + b) for a, b in FEATURES], [("event", bool), ("time", float)])
# The sentences of the first fold all have one length.
SENTENCES = [[f"word {row}"] * (2 if row < 10 else 1 + row % 4) for row in range(30)]
TAGS = [["noun", "verb", "noun", "noun"][: len(words)] for words in SENTENCES]
CASES = {"survival": (Survival(), FEATURES, RECORDS), "sequences": (Tagger(), SENTENCES, TAGS)}
each_case = pytest.mark.parametrize(("model", "X", "y"), CASES.values(), ids=CASES)


def search_of(model):
    return SearchCV(model, {"variant": [0]}, cv=KFold(2), backend="inline")


@each_case
def test_nested_scores_equal_scikit_learns(model, X, y):
    nested = nested_cv(search_of(model), X, y, cv=KFold(3))
    assert nested.scores == pytest.approx(cross_val_score(model, X, y, cv=KFold(3)))


@each_case
def test_a_stored_sweep_has_the_hold_out_score(model, X, y, tmp_path):
    sweep({"model": search_of(model)}, X, y, holdout=0.3, backend="inline", storage=tmp_path, random_state=0)
    held = load(tmp_path).only().models["model"].assessments["holdout"]
    rows = held.predictions["row"].to_pylist()
    take = (lambda data: data[rows]) if isinstance(X, np.ndarray) else (lambda data: [data[i] for i in rows])
    assert held.score == pytest.approx(model.score(take(X), take(y)))


@each_case
def test_a_report_says_that_it_leaves_the_picture_out(model, X, y, tmp_path):
    page = search_of(model).fit(X, y).report(tmp_path / "r.html", X, y, test=(X, y))
    assert "The predictions are not drawn" in page.read_text()


def test_predictions_that_are_not_one_for_each_row_are_left_out():
    with pytest.warns(UserWarning, match="predict is left out"):
        nested = nested_cv(search_of(FlatTagger()), SENTENCES, TAGS, cv=KFold(3))
    assert nested.scores == pytest.approx(cross_val_score(Tagger(), SENTENCES, TAGS, cv=KFold(3)))
