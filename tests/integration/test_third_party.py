"""Estimators from other libraries work in every call as in scikit-learn's search, which is the oracle."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.preprocessing import StandardScaler

from orchestrator import SearchCV, nested_cv, report, sweep

X, Y = make_classification(90, n_features=5, weights=[0.75], flip_y=0.1, random_state=0)
FOLDS = StratifiedKFold(2)
SCORING = "neg_log_loss"


class Module:
    def __init__(self, width=1):
        self.width = width


class Net(ClassifierMixin, BaseEstimator):
    """Like skorch's, it takes any name under `module__`, and lists it only once it has been set."""

    def __init__(self, module=Module, C=1.0, **kwargs):
        self.module, self.C = module, C
        vars(self).update(kwargs)

    def _routed(self):
        return {name: value for name, value in vars(self).items() if name.startswith("module__")}

    def get_params(self, deep=True):
        return {"module": self.module, "C": self.C, **self._routed()}

    def set_params(self, **params):
        vars(self).update({name: params.pop(name) for name in list(params) if name.startswith("module__")})
        return super().set_params(**params)

    def fit(self, X, y):
        self.module_ = self.module(**{name.removeprefix("module__"): v for name, v in self._routed().items()})
        self.head_ = LogisticRegression(C=self.C).fit(X[:, : self.module_.width], y)
        self.classes_ = self.head_.classes_
        return self

    def predict_proba(self, X):
        return self.head_.predict_proba(X[:, : self.module_.width])

    def predict(self, X):
        return self.head_.predict(X[:, : self.module_.width])


class Case(NamedTuple):
    model: object
    grid: dict
    X: object = X
    fit_params: dict = {}  # noqa: RUF012

    def ours(self, **settings):
        return SearchCV(self.model, self.grid, cv=FOLDS, scoring=SCORING, backend="inline", **settings)

    def theirs(self):
        return GridSearchCV(self.model, self.grid, cv=FOLDS, scoring=SCORING, error_score="raise")


def resampled():
    from imblearn.over_sampling import SMOTE
    from imblearn.pipeline import make_pipeline

    model = make_pipeline(StandardScaler(), SMOTE(random_state=0), LogisticRegression())
    return Case(model, {"smote__k_neighbors": [1, 3], "logisticregression__C": [0.1]})


def catboost(in_fit):
    from catboost import CatBoostClassifier

    table = pd.DataFrame(X, columns=list("abcde")).assign(kind=np.where(X[:, 0] > 0, "high", "low"))
    quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    columns = {"cat_features": ("kind",)}
    model = CatBoostClassifier(iterations=3, random_seed=0, **quiet, **({} if in_fit else columns))
    return Case(model, {"depth": [1, 2]}, table, {"cat_features": ["kind"]} if in_fit else {})


CASES = {
    "imblearn": resampled,
    "catboost": lambda: catboost(in_fit=False),
    "catboost, columns in fit": lambda: catboost(in_fit=True),
    "routed names": lambda: Case(Net(), {"module__width": [2, 5]}),
}


@pytest.fixture(params=CASES)
def name(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if request.param != "routed names":
        pytest.importorskip(request.param.partition(",")[0])
    return request.param


@cache
def oracle(name):
    case = CASES[name]()
    return case.theirs().fit(case.X, Y, **case.fit_params)


def test_a_search_scores_and_predicts_alike(name):
    case = CASES[name]()
    search = case.ours().fit(case.X, Y, **case.fit_params)
    assert search.cv_results_["mean_test_score"] == pytest.approx(oracle(name).cv_results_["mean_test_score"])
    assert search.predict_proba(case.X) == pytest.approx(oracle(name).predict_proba(case.X))


def test_nested_scores_are_alike(name):
    case = CASES[name]()
    expected = cross_val_score(case.theirs(), case.X, Y, cv=FOLDS, params=case.fit_params)
    assert nested_cv(case.ours(), case.X, Y, cv=FOLDS, **case.fit_params).scores == pytest.approx(expected)


def test_a_stored_sweep_scores_alike(name):
    case = CASES[name]()
    if case.fit_params:
        pytest.skip("A sweep takes no fit parameters.")
    settings = {"cv": FOLDS, "scoring": SCORING, "backend": "inline", "storage": "run"}
    result = sweep({"model": case.ours()}, case.X, Y, **settings)
    assert result.leaderboard["mean_test_score"][0].as_py() == pytest.approx(oracle(name).best_score_)


def test_a_report_has_the_same_best_score(name):
    case = CASES[name]()
    search = case.ours().fit(case.X, Y, **case.fit_params)
    page = report(search, "report.html", case.X, Y, **case.fit_params).read_text()
    assert f"{oracle(name).best_score_:.5g}" in page


def test_a_name_that_routing_does_not_take_is_refused():
    with pytest.raises(ValueError, match="Did you mean 'C'"):
        SearchCV(Net(), {"c": [1]}).fit(X, Y)


def test_a_typo_that_catboost_would_swallow_is_refused():
    pytest.importorskip("catboost")
    case = catboost(in_fit=False)
    with pytest.raises(ValueError, match="Did you mean 'depth'"):
        SearchCV(case.model, {"dept": [1]}).fit(case.X, Y)
