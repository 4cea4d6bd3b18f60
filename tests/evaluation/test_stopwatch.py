"""`fit_time` and `score_time` are what a candidate costs on its own, however much work is shared."""

import time

import numpy as np
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from orchestrator import GridSearchCV, SearchCV

PAUSE = 0.05
X = np.random.default_rng(0).normal(size=(12, 3))
y = X.sum(axis=1)
SPLIT = [(range(8), range(8, 12))]


def result_of(model, space, X=X, **settings):
    return SearchCV(model, space, cv=SPLIT, refit=False, backend="inline", **settings).fit(X, y).result_


def slowly(value, seconds=PAUSE):
    time.sleep(seconds)
    return value


@pytest.fixture(scope="module")
def cached_step():
    return result_of(make_pipeline(FunctionTransformer(slowly), Ridge()), {"ridge__alpha": [1, 2, 3]})


@pytest.mark.parametrize("column", ["mean_fit_time", "mean_score_time"])
def test_a_cached_step_counts_for_every_candidate(cached_step, column):
    assert cached_step.cv_results[column].min() >= PAUSE


def test_the_time_really_spent_counts_a_cached_step_once(cached_step):
    first, *others = cached_step.trials["spent_time"].to_pylist()
    assert first > 2 * PAUSE > min(others)
    assert cached_step.folds["spent_time"].to_pylist() == [first, *others]


def test_cv_results_has_only_scikit_learn_s_times():
    results = GridSearchCV(Ridge(), {"alpha": [1]}, cv=2, n_jobs=1).fit(X, y).cv_results_
    assert sum(name.endswith("_time") for name in results) == 4


def test_scoring_the_training_rows_is_not_score_time():
    def scorer(model, X, y):
        return slowly(0, 0.2 if len(X) == 8 else 0)

    result = result_of(Ridge(), {"alpha": [1]}, scoring=scorer, return_train_score=True)
    assert result.cv_results["mean_score_time"][0] < 0.2


def test_a_shared_transformer_counts_for_every_candidate():
    model = make_pipeline(SelectKBest(lambda X, y: slowly(f_regression(X, y))), Ridge())
    result = result_of(model, {"selectkbest__k": [1, 2, 3]})
    assert result.fits_saved == 2
    assert result.cv_results["mean_fit_time"].min() >= PAUSE


def test_what_a_shortcut_has_cached_counts_for_later_candidates():
    model = make_pipeline(CountVectorizer(analyzer=lambda text: slowly(text.split(), 0.01)), Ridge())
    space = {"countvectorizer__min_df": [1, 2], "ridge__fit_intercept": [True, False]}
    results = result_of(model, space, X=["a b", "b c"] * 6).cv_results
    assert results["mean_fit_time"].min() >= 0.08
    assert results["mean_score_time"].min() >= 0.04


def test_a_larger_forest_takes_longer_to_fit():
    result = result_of(RandomForestRegressor(random_state=0), {"n_estimators": [1, 30, 5]})
    assert result.fits_saved == 2
    assert result.cv_results["mean_fit_time"].argsort().tolist() == [0, 2, 1]
