"""`time_budget` is a promise about the whole call. The fits sleep, so a busy machine changes little."""

import time

import numpy as np
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier

from orchestrator import Float, SearchCV, load, sweep
from tests.estimators import X_TINY, Y_TINY, Bowl, notes
from tests.faults.support import on_workers, outcome, statuses

ENDLESS = 3600


class Sleeper(RegressorMixin, BaseEstimator):
    """Sleeps for `seconds` on all the rows, and for less on fewer. The higher `a`, the better."""

    def __init__(self, a=0.0, seconds=0.0):
        self.a, self.seconds = a, seconds

    def fit(self, X, y):
        time.sleep(self.seconds * len(X) / len(X_TINY))
        self.fitted_ = True
        return self

    def predict(self, X):
        return X[:, 0] / 2 + 1 / (1 + self.a)


@pytest.fixture(autouse=True)
def _warm_workers():
    SearchCV(Sleeper(seconds=0.1), {"a": [0, 1]}, backend="local", n_jobs=2).fit(X_TINY, Y_TINY)


def within(budget, call):
    """The promise is a tenth and a second. One more is for a machine that is doing something else."""
    started = time.monotonic()
    result = call()
    assert time.monotonic() - started < 1.1 * budget + 2
    return result


def fitted(search):
    return within(search.time_budget, lambda: search.set_params(n_jobs=2).fit(X_TINY, Y_TINY))


def test_time_is_set_aside_for_the_refit():
    search = fitted(SearchCV(Sleeper(seconds=4), {"a": range(50)}, cv=2, time_budget=14))
    assert search.result_.stop_reason == "time_budget"
    assert search.best_estimator_.fitted_


def test_a_better_candidate_whose_refit_would_come_too_late_does_not_win():
    space = [{"a": [0]}, {"a": [1], "seconds": [10]}]
    search = fitted(SearchCV(Sleeper(), space, cv=[(range(2), range(2, 20))], time_budget=4))
    assert (statuses(search), search.result_.stop_reason) == (["complete", "pruned"], "time_budget")


@on_workers
def test_an_endless_fit_is_ended_and_the_quick_candidates_behind_it_are_run(backend):
    budget = 12 if backend == "local" else 30
    space = [{"a": [0, 1]}, {"seconds": [ENDLESS]}, {"a": [2, 3]}]
    search = fitted(SearchCV(Sleeper(), space, time_budget=budget, backend=backend))
    assert statuses(search) == ["complete", "complete", "pruned", "complete", "complete"]


def test_an_endless_first_candidate_is_set_aside_for_one_that_can_finish():
    search = fitted(SearchCV(Sleeper(), {"seconds": [ENDLESS, 0]}, time_budget=10))
    assert statuses(search) == ["pruned", "complete"]


def test_when_nothing_can_finish_in_time_the_first_candidate_is_waited_for():
    search = SearchCV(Sleeper(), {"seconds": [6, ENDLESS]}, cv=2, time_budget=3, refit=False, n_jobs=2)
    assert search.fit(X_TINY, Y_TINY).best_params_ == {"seconds": 6}


def test_small_models_do_not_wait_for_a_shared_fit_that_there_is_no_time_for():
    X, y = make_classification(500, random_state=0)
    search = SearchCV(RandomForestClassifier(), {"n_estimators": [10**6, 3, 10]}, time_budget=5, n_jobs=2)
    assert statuses(within(5, lambda: search.fit(X, y)))[1:] == ["complete", "complete"]


def test_a_sweep_waits_for_no_slow_model_and_calls_it_unfinished(tmp_path):
    def call(**more):
        models = {
            "slow": SearchCV(Sleeper(seconds=ENDLESS), {"a": [1, 2]}),
            "quick": SearchCV(Sleeper(), {"a": [1, 2]}),
        }
        return sweep(models, X_TINY, Y_TINY, time_budget=10, holdout=0.2, n_jobs=2, storage=tmp_path, **more)

    for result in (within(10, call), load(tmp_path)):
        rows = result.leaderboard.to_pylist()
        assert [(row["model"], row["status"]) for row in rows] == [
            ("quick", "complete"),
            ("slow", "unfinished"),
        ]
        assert np.isfinite([rows[0]["holdout_score"], rows[0]["baseline_score"]]).all()
    assert within(0, call).leaderboard["status"].to_pylist() == ["complete", "unfinished"]


def test_a_sweep_of_more_models_than_there_is_time_for_finishes_some_whole():
    models = {str(number): SearchCV(Sleeper(seconds=1), {"a": [0, 1]}) for number in range(12)}
    result = within(8, lambda: sweep(models, X_TINY, Y_TINY, time_budget=8, n_jobs=2))
    assert 2 <= result.leaderboard["status"].to_pylist().count("complete") < 12


def test_repeating_a_search_that_its_budget_ended_fits_nothing_and_more_time_extends_it(tmp_path):
    class Moody(Bowl):
        def fit(self, X, y):
            time.sleep(ENDLESS if self.a == 1 else 0)
            return super().fit(X, y)

    log, space = tmp_path / "log", {"a": Float(0, 1), "b": Float(0, 1)}
    search = SearchCV(
        Moody(log=log, pause=0.05), space, searcher="tpe", start=[{"a": 0.5}, {"a": 1}], random_state=0
    )
    first = fitted(search.set_params(time_budget=9, storage=tmp_path / "run")).result_
    assert (statuses(search)[1], len(first.params) > 8) == ("pruned", True)
    fits = notes(log)
    assert (outcome(search.fit(X_TINY, Y_TINY).result_), notes(log)) == (outcome(first), fits)
    longer = search.set_params(time_budget=13).fit(X_TINY, Y_TINY).result_
    assert longer.params[: len(first.params) - 4] == first.params[:-4]
    assert len(longer.params) > len(first.params)
