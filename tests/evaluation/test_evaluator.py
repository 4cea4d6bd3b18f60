from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import load_diabetes
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.metrics import check_scoring
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from xgboost import XGBRegressor

from orchestrator import SearchCV
from orchestrator.evaluation.cache import Cache
from orchestrator.evaluation.evaluator import Evaluator
from orchestrator.evaluation.job import Candidate, Dataset, Job, Task
from orchestrator.evaluation.scoring import Metric, Scoring
from orchestrator.results.records import FoldResult, Split
from tests.estimators import X_TINY, Y_TINY, Bowl, Counted, notes


def job_of(estimator, X=X_TINY, y=Y_TINY):
    """One fold, which trains on the even rows and tests on the odd ones."""
    split = Split(np.arange(0, len(y), 2), np.arange(1, len(y), 2))
    return Job(estimator, Dataset(X, y), [split], Scoring([Metric("score", check_scoring(estimator))]))


def results(evaluator, job, *candidates):
    events = evaluator.run(job, Task(0, candidates, shares=len(candidates) > 1 or None))
    return {event.trial: event for event in events if isinstance(event, FoldResult)}


def test_each_distinct_prefix_is_fitted_once_per_fold(tmp_path):
    model = make_pipeline(Counted(log=tmp_path / "log"), Bowl())
    space = {"counted__factor": [1, 2], "bowl__a": np.linspace(0, 1, 20)}
    result = SearchCV(model, space, cv=3, refit=False, backend="inline").fit(X_TINY, Y_TINY).result_
    assert len(notes(tmp_path / "log")) == 6
    assert result.fits_saved == 120 - 6


@pytest.mark.parametrize(("shortcuts", "saved"), [(True, 4), (False, 0)])
def test_shortcuts_can_be_switched_off(shortcuts, saved):
    search = SearchCV(Ridge(), {"alpha": [1, 2, 3]}, cv=2, shortcuts=shortcuts, backend="inline")
    assert search.fit(X_TINY, Y_TINY).result_.fits_saved == saved


def test_a_fold_too_large_for_the_cache_is_sliced_anew_for_each_task():
    class Eraser(Bowl):
        def fit(self, X, y):
            self.total_, X[:] = X.sum(), 0

        def score(self, X, y):
            return self.total_

    evaluator, job = Evaluator(cache=Cache(max_bytes=100)), job_of(Eraser())
    scores = [results(evaluator, job, Candidate(a, {"a": a}, (a,)))[a].test["score"] for a in (1, 2)]
    assert scores == [370, 370]


@pytest.mark.parametrize("others", [(), (Candidate(1, {"n_estimators": 3}, (1,)),)])
def test_sub_models_score_as_smaller_models_would(others):
    X, y = load_diabetes(return_X_y=True)
    forest = RandomForestRegressor(max_depth=2, random_state=0)
    first = Candidate(0, {"n_estimators": 8}, (0,), sub_model_sizes=(2, 4))
    found = results(Evaluator(), job_of(forest, X, y), first, *others)
    expected = {
        size: {"score": forest.set_params(n_estimators=size).fit(X[::2], y[::2]).score(X[1::2], y[1::2])}
        for size in (2, 4)
    }
    assert found.pop(0).sub_model_scores == expected
    assert [each.sub_model_scores for each in found.values()] == [None for _ in others]


def test_a_transformer_that_refuses_the_test_rows_is_a_scoring_failure():
    model = make_pipeline(OneHotEncoder(), Ridge())
    job = replace(job_of(model), step_params={"onehotencoder": {}, "ridge": {}})
    result = results(Evaluator(), job, Candidate(0, {}, (0, 1)))[0]
    assert (result.status, result.test) == ("complete", {})
    assert "unknown categories" in result.error


def test_one_metric_failing_on_one_fold_blanks_that_cell_only():
    def fragile(model, X, y):
        return 1 / int(X[0, 0])

    search = SearchCV(Bowl(), {"a": [1]}, scoring={"main": "r2", "other": fragile}, refit="main", cv=2)
    with pytest.warns(UserWarning, match="Scoring failed"):
        folds = search.fit(X_TINY, Y_TINY).result_.folds
    assert np.isnan(folds["test_other"].to_numpy()).tolist() == [True, False]
    assert search.result_.trials["status"].to_pylist() == ["complete"]


@pytest.mark.parametrize("shortcuts", [True, False])
def test_xgboost_draws_from_a_generator_in_the_space_as_it_would_by_itself(shortcuts):
    X, y = load_diabetes(return_X_y=True)
    model = XGBRegressor(subsample=0.5, n_jobs=1)
    space = {"n_estimators": [2, 3], "random_state": [np.random.RandomState(0)]}
    search = SearchCV(model, space, cv=2, shortcuts=shortcuts, backend="inline").fit(X, y)
    expected = GridSearchCV(model, space, cv=2).fit(X, y)
    assert search.result_.scores == pytest.approx(expected.cv_results_["mean_test_score"], rel=1e-6)
    assert search.predict(X).tolist() == expected.predict(X).tolist()


def test_ridge_classifies_half_precision_rows_as_a_plain_fit_does():
    X, y = load_diabetes(return_X_y=True)
    X, y, space = (X * 9 + 5).astype(np.float16), y > 140, {"alpha": [0.01, 1]}
    search = SearchCV(RidgeClassifier(), space, cv=2, scoring="roc_auc", backend="inline").fit(X, y)
    expected = GridSearchCV(RidgeClassifier(), space, cv=2, scoring="roc_auc").fit(X, y)
    assert search.result_.scores.tolist() == expected.cv_results_["mean_test_score"].tolist()
