"""Hold-out and nested scores: right, and without a say in the choice."""

import numpy as np
import pytest
from sklearn import model_selection
from sklearn.datasets import load_diabetes, load_wine
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, PredefinedSplit, StratifiedKFold, TimeSeriesSplit, cross_val_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from orchestrator import GridSearchCV, SearchCV, before_after, learning_curve, sweep

X, y = load_diabetes(return_X_y=True)
MODELS = {
    "ridge": SearchCV(Ridge(), {"alpha": [0.01, 0.1, 10]}),
    "knn": GridSearchCV(KNeighborsRegressor(), {"n_neighbors": [3, 20]}),
}


def run(models=MODELS, X=X, y=y, **settings):
    return sweep(models, X, y, random_state=0, backend="inline", **settings)


def unseen(result, count):
    splits = [split for search in result.searches.values() for split in search.splits_]
    return np.setdiff1d(np.arange(count), np.concatenate([np.r_[s.train, s.test] for s in splits]))


@pytest.mark.parametrize("cv", [3, list(KFold(4).split(X)), PredefinedSplit(np.arange(len(y)) % 4)])
def test_held_out_rows_change_nothing_but_their_own_score(cv):
    result = run(cv=cv, holdout=0.25)
    held = unseen(result, len(y))
    assert len(held) in (110, 111)
    best = result.leaderboard.to_pylist()[0]
    by_hand = Ridge(**result.best_params_).fit(np.delete(X, held, 0), np.delete(y, held))
    assert best["holdout_score"] == pytest.approx(by_hand.score(X[held], y[held]))
    spoilt = y.copy()
    spoilt[held] *= -1
    other = run(y=spoilt, cv=cv, holdout=0.25)
    for column in ("model", "mean_test_score", "untuned_score", "baseline_score", "best_params"):
        assert other.leaderboard[column].equals(result.leaderboard[column])
    assert (other.best_estimator_.coef_ == result.best_estimator_.coef_).all()
    assert other.leaderboard["holdout_score"][0].as_py() < 0


def test_groups_stay_together_at_every_level():
    groups = np.arange(len(y)) % 17
    result = run(groups=groups, cv=3, holdout=0.25, nested=2)
    held = unseen(result, len(y))
    assert len(held)
    assert not set(groups[held]) & set(np.delete(groups, held))
    for split in result.searches["ridge"].splits_:
        assert not set(groups[split.train]) & set(groups[split.test])
    outer = result.only().models["ridge"].assessments["nested"].predictions.to_pydict()
    assert not set(outer["row"]) & set(held)
    assert len(set(zip(groups[outer["row"]], outer["fold"], strict=True))) == len(set(groups[outer["row"]]))


@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
@pytest.mark.parametrize(("groups", "first"), [(None, 331), (np.arange(len(y)) // 20, 340)])
def test_in_time_order_the_last_rows_are_held_out(groups, first):
    result = run(cv=TimeSeriesSplit(3), groups=groups, holdout=0.25)
    assert unseen(result, len(y)).tolist() == list(range(first, len(y)))


class Expanding:
    """Folds in time order, from a splitter that has no `n_splits`."""

    def split(self, X, y=None, groups=None):
        return TimeSeriesSplit(2).split(X)

    def get_n_splits(self, X=None, y=None, groups=None):
        return 2


def test_outer_folds_keep_the_time_order_of_any_splitter():
    tested = run(cv=Expanding(), nested=2).only().models["ridge"].assessments["nested"].predictions
    assert tested["row"].to_pylist() == list(range(148, len(y)))


def test_the_hold_out_is_stratified():
    X, y = load_wine(return_X_y=True)
    result = run({"knn": GridSearchCV(KNeighborsClassifier(), {})}, X, y, holdout=0.5)
    assert abs(np.bincount(y[unseen(result, len(y))]) - np.bincount(y) / 2).max() <= 0.5


def test_the_nested_score_equals_scikit_learns_with_outer_folds_of_the_same_kind():
    X, y = load_wine(return_X_y=True)
    inner, outer = (StratifiedKFold(count, shuffle=True, random_state=4) for count in (2, 3))
    grid = KNeighborsClassifier(), {"n_neighbors": [1, 5, 15]}
    result = run({"a": SearchCV(*grid), "b": GridSearchCV(*grid)}, X, y, cv=inner, nested=3)
    expected = cross_val_score(model_selection.GridSearchCV(*grid, cv=inner), X, y, cv=outer).mean()
    assert result.leaderboard["nested_score"].to_pylist() == pytest.approx([expected] * 2)


@pytest.fixture(scope="module")
def with_holdout():
    """A search that was tuned without a hold-out, and the rows that it saw."""
    result = run({"ridge": MODELS["ridge"]}, cv=2, holdout=0.25)
    return result.searches["ridge"], np.setdiff1d(np.arange(len(y)), unseen(result, len(y)))


@pytest.mark.parametrize("given", ["all rows", "its rows"])
def test_a_search_takes_its_training_data_back(with_holdout, given, tmp_path):
    search, seen = with_holdout
    data = (X, y) if given == "all rows" else (X[seen], y[seen])
    comparison = before_after(search, *data, backend="inline")
    assert comparison.tuned_score == pytest.approx(search.best_score_)
    assert comparison.predictions.num_rows == len(seen)
    curve = learning_curve(search, *data, train_sizes=[1.0], backend="inline")
    assert curve.scores().mean() == pytest.approx(search.best_score_, abs=0.01)
    assert search.report(tmp_path / "report.html", *data, backend="inline").exists()


def test_a_search_refuses_as_many_other_rows(with_holdout):
    search, seen = with_holdout
    with pytest.raises(ValueError, match="fitted on other X and y"):
        before_after(search, X[: len(seen)], y[: len(seen)])
