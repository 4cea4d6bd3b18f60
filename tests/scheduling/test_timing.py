"""`time_budget` is a promise about the whole call: it overruns by at most a tenth and a second.

Where no fit has to be killed, the clock is simulated and the promise is checked exactly. Killing takes real
workers and real time, so those tests allow for a busy machine.
"""

import time

import numpy as np
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.datasets import make_classification
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import ShuffleSplit
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from orchestrator import Float, SearchCV, load, sweep
from tests.estimators import X_TINY, Y_TINY, Bowl, note, notes
from tests.faults.support import on_workers, outcome, statuses

ENDLESS = 3600
BUSY_MACHINE = 10
BOWL = {"a": Float(0, 1), "b": Float(0, 1)}
#: With many folds a slow fit soon shows that its candidate cannot finish. So a test can have a budget that
#: is ample on a busy machine, and still end within a few seconds.
MANY_FOLDS = ShuffleSplit(20, test_size=4, random_state=0)


class Sleeper(RegressorMixin, BaseEstimator):
    """Sleeps for `seconds` on all the rows, and for less on fewer. The higher `a`, the better."""

    def __init__(self, a=0.0, seconds=0.0, log=None):
        self.a, self.seconds, self.log = a, seconds, log

    def fit(self, X, y):
        note(self.log, self.a)
        time.sleep(self.seconds * len(X) / len(X_TINY))
        self.fitted_ = True
        return self

    def predict(self, X):
        return X[:, 0] / 2 + 1 / (1 + self.a)


class SlowGuess(DummyClassifier):
    def fit(self, X, y):
        time.sleep(2)
        return super().fit(X, y)


def within(budget, call, slack=0):
    started = time.monotonic()
    result = call()
    assert time.monotonic() - started < 1.1 * budget + 1 + slack
    return result


def fit_inline(search):
    return within(search.time_budget, lambda: search.set_params(backend="inline").fit(X_TINY, Y_TINY))


def fit_on_workers(search, X=X_TINY, y=Y_TINY):
    return within(search.time_budget, lambda: search.set_params(n_jobs=2).fit(X, y), BUSY_MACHINE)


@pytest.mark.usefixtures("simulated_clock")
class TestOnASimulatedClock:
    @pytest.mark.parametrize("searcher", ["random", "gp"])
    def test_a_budget_ends_a_search_between_two_folds(self, searcher):
        result = fit_inline(SearchCV(Bowl(pause=2), BOWL, searcher=searcher, time_budget=45)).result_
        assert result.stop_reason == "time_budget"
        assert result.folds.num_rows <= 45 / 2
        assert result.folds["trial"].to_pylist().count(result.best_trial) == 5

    def test_a_budget_covers_the_fits_that_choose_a_cut_off(self):
        search = SearchCV(
            SlowGuess(), {"random_state": range(50)}, time_budget=45, tune_threshold=True, backend="inline"
        )
        within(45, lambda: search.fit(X_TINY, np.arange(len(X_TINY)) % 2))
        assert search.best_estimator_.threshold == 0.5

    def test_a_budget_is_spent_on_whole_candidates_behind_a_shared_prefix(self):
        model = Pipeline([("scale", StandardScaler()), ("bowl", Bowl(pause=0.02))])
        search = fit_inline(SearchCV(model, {"bowl__a": range(100)}, time_budget=0.5))
        assert search.result_.counts["pruned"] <= 1

    def test_time_is_set_aside_for_the_refit(self):
        search = fit_inline(SearchCV(Sleeper(seconds=40), {"a": range(50)}, cv=2, time_budget=150))
        assert search.result_.stop_reason == "time_budget"
        assert search.best_estimator_.fitted_

    def test_a_better_candidate_whose_refit_would_come_too_late_does_not_win(self):
        space = [{"a": [0]}, {"a": [1], "seconds": [10]}]
        search = fit_inline(SearchCV(Sleeper(), space, cv=[(range(2), range(2, 20))], time_budget=4))
        assert (statuses(search), search.result_.stop_reason) == (["complete", "pruned"], "time_budget")

    def test_a_sweep_of_more_models_than_there_is_time_for_finishes_some_whole(self):
        models = {str(number): SearchCV(Sleeper(seconds=1), {"a": [0, 1]}) for number in range(12)}
        result = within(16, lambda: sweep(models, X_TINY, Y_TINY, time_budget=16, backend="inline"))
        assert 2 <= result.leaderboard["status"].to_pylist().count("complete") < 12

    @pytest.fixture
    def stored(self, tmp_path, simulated_clock):
        """A stored search that its budget ended, whose second candidate was too slow."""

        class SlowAtOne(Bowl):
            def fit(self, X, y):
                time.sleep(4 if self.a == 1 else 0)
                return super().fit(X, y)

        model, start = SlowAtOne(log=tmp_path / "log", pause=0.05), [{"a": 0.5}, {"a": 1}]
        search = SearchCV(model, BOWL, searcher="tpe", start=start, random_state=0)
        fit_inline(search.set_params(time_budget=9, storage=tmp_path / "run"))
        assert statuses(search)[1] == "pruned"
        assert len(search.result_.params) > 8
        return search

    def test_repeating_a_search_that_its_budget_ended_only_checks_the_code(self, stored, tmp_path):
        first, fits = stored.result_, notes(tmp_path / "log")
        assert outcome(stored.fit(X_TINY, Y_TINY).result_) == outcome(first)
        assert notes(tmp_path / "log")[:-1] == fits

    def test_more_time_extends_a_stored_search(self, stored):
        first = stored.result_
        longer = stored.set_params(time_budget=13).fit(X_TINY, Y_TINY).result_
        assert longer.params[: len(first.params) - 4] == first.params[:-4]
        assert len(longer.params) > len(first.params)


def test_the_smallest_budget_still_gives_one_whole_candidate():
    search = SearchCV(Bowl(pause=0.01), BOWL, searcher="random", time_budget=1e-6).fit(X_TINY, Y_TINY)
    assert search.result_.counts["complete"] >= 1


@on_workers
def test_an_endless_fit_is_ended_to_run_the_quick_candidates_behind_it(backend):
    budget = 30 if backend == "local" else 60
    space = [{"a": [0, 1]}, {"seconds": [ENDLESS]}, {"a": [2, 3]}]
    search = fit_on_workers(SearchCV(Sleeper(), space, cv=MANY_FOLDS, time_budget=budget, backend=backend))
    assert statuses(search) == ["complete", "complete", "pruned", "complete", "complete"]


def test_an_endless_first_candidate_is_set_aside_for_one_that_can_finish():
    search = fit_on_workers(SearchCV(Sleeper(), {"seconds": [ENDLESS, 0]}, cv=MANY_FOLDS, time_budget=30))
    assert statuses(search) == ["pruned", "complete"]


def test_when_nothing_can_finish_in_time_the_first_candidate_is_waited_for():
    search = SearchCV(Sleeper(), {"seconds": [4, ENDLESS]}, cv=2, time_budget=1, refit=False, n_jobs=2)
    assert search.fit(X_TINY, Y_TINY).best_params_ == {"seconds": 4}


def test_small_models_do_not_wait_for_a_shared_fit_that_there_is_no_time_for():
    space = {"n_estimators": [10**6, 2, 4]}
    search = SearchCV(RandomForestClassifier(), space, cv=MANY_FOLDS, time_budget=30)
    assert statuses(fit_on_workers(search, *make_classification(500, random_state=0)))[1:] == ["complete"] * 2


def sweep_with_a_slow_model(folder):
    models = {
        "slow": SearchCV(Sleeper(seconds=ENDLESS, log=folder / "log"), {"a": [1]}),
        "quick": SearchCV(Sleeper(log=folder / "log"), {"a": [1, 2]}),
    }
    settings = {"cv": MANY_FOLDS, "time_budget": 30, "holdout": 0.2, "n_jobs": 2, "storage": folder / "run"}
    return within(30, lambda: sweep(models, X_TINY, Y_TINY, **settings), BUSY_MACHINE)


@pytest.fixture(scope="module")
def slow_sweep(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    return sweep_with_a_slow_model(folder), folder


def test_a_sweep_calls_a_model_that_it_did_not_wait_for_unfinished(slow_sweep):
    result, folder = slow_sweep
    for each in (result, load(folder / "run")):
        rows = each.leaderboard.select(["model", "status"]).to_pydict()
        assert rows == {"model": ["quick", "slow"], "status": ["complete", "unfinished"]}


def test_a_slow_model_leaves_time_to_assess_the_winner(slow_sweep):
    result, folder = slow_sweep
    for each in (result, load(folder / "run")):
        winner = each.leaderboard.to_pylist()[0]
        assert np.isfinite([winner["holdout_score"], winner["baseline_score"]]).all()


def test_repeating_a_sweep_that_its_budget_ended_only_checks_the_code(slow_sweep):
    _, folder = slow_sweep
    fits = notes(folder / "log")
    assert sweep_with_a_slow_model(folder).leaderboard["status"].to_pylist() == ["complete", "unfinished"]
    assert notes(folder / "log")[:-1] == fits
