"""What holds for every executor whose workers are other processes."""

import os
import sys
import threading
import time

import pytest
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

from orchestrator import Float, SearchCV, load, sweep
from searchers import Searcher
from tests.backends import BACKENDS
from tests.estimators import X_TINY, Y_TINY, Bowl, notes
from tests.faults.support import ONE_SPLIT, is_alive, on_workers, pids, statuses, wait_until

everywhere = pytest.mark.parametrize("backend", BACKENDS)


class Connected(TransformerMixin, BaseEstimator):
    def __init__(self, factor=1):
        self.factor, self._lock = factor, threading.Lock()

    def fit(self, X, y=None):
        assert self._lock.acquire(blocking=False), "Two fits share what the constructor made."
        self.fitted_ = True
        return self

    def transform(self, X):
        return X * self.factor


class Unpicklable(Bowl):
    def fit(self, X, y):
        self.lock_ = threading.Lock()
        return super().fit(X, y)


@on_workers
def test_n_jobs_limits_the_workers(backend):
    search = SearchCV(Bowl(pause=0.1), {"a": range(4)}, backend=backend, n_jobs=1).fit(X_TINY, Y_TINY)
    assert len(pids(search) - {os.getpid()}) == len(pids(search)) == 1


@everywhere
def test_a_step_may_make_a_lock_in_its_constructor(backend):
    space = {"connected": [Connected(1), Connected(100)], "ridge__alpha": [1, 2]}
    search = SearchCV(make_pipeline(Connected(), Ridge()), space, backend=backend, error_score="raise")
    assert search.fit(X_TINY, Y_TINY).best_estimator_[0].factor == 100


@on_workers
def test_a_model_that_cannot_be_pickled_is_refitted_in_the_caller(backend):
    models = {name: SearchCV(Unpicklable(), {"a": [0, 0.3]}) for name in ("first", "second")}
    result = sweep(models, X_TINY, Y_TINY, cv=2, backend=backend, n_jobs=1)
    assert [result.estimator(name).a for name in models] == [0.3, 0.3]


def test_a_model_that_cannot_be_stored_is_still_returned(tmp_path):
    with pytest.warns(UserWarning, match="cannot be pickled, so it is not stored"):
        search = SearchCV(Unpicklable(), {"a": [0, 0.3]}, storage=tmp_path).fit(X_TINY, Y_TINY)
    assert search.best_estimator_.a == load(tmp_path).best_params["a"] == 0.3


@on_workers
def test_the_refit_runs_in_the_caller(backend, tmp_path):
    SearchCV(Bowl(log=tmp_path / "log"), {"a": [1]}, cv=2, backend=backend).fit(X_TINY, Y_TINY)
    assert [line.split()[-1] == str(os.getpid()) for line in notes(tmp_path / "log")] == [False, False, True]


@on_workers
def test_a_finished_fold_is_stored_while_the_next_fit_runs(backend, tmp_path):
    class Patient(Bowl):
        def fit(self, X, y):
            if self.a == 1:
                wait_until(lambda: load(tmp_path).folds.num_rows >= 6)
            return self

    search = SearchCV(Patient(), {"a": [0.1, 0.2, 0.3, 1]}, cv=2, error_score="raise", storage=tmp_path)
    assert statuses(search.set_params(backend=backend, n_jobs=1).fit(X_TINY, Y_TINY)) == ["complete"] * 4


@on_workers
def test_a_fit_that_nobody_waits_for_any_more_is_ended(backend, tmp_path):
    class Quick(Bowl):
        def fit(self, X, y):
            if not self.pause:
                wait_until(lambda: notes(self.log))
            return super().fit(X, y)

    search = SearchCV(
        Quick(log=tmp_path / "log"), {"pause": [0, 600]}, cv=ONE_SPLIT, target_score=-9, n_jobs=2
    )
    assert search.set_params(backend=backend).fit(X_TINY, Y_TINY).result_.stop_reason == "target_score"
    wait_until(lambda: not is_alive(int(notes(tmp_path / "log")[0].split()[-1])))


def test_catboost_is_held_to_the_trials_threads():
    catboost = pytest.importorskip("catboost")
    model = catboost.CatBoostRegressor(iterations=2, verbose=0, allow_writing_files=False)
    search = SearchCV(model, {"depth": [2]}, scoring=lambda model, X, y: model.get_params()["thread_count"])
    assert search.fit(X_TINY, Y_TINY).best_score_ == 1
    assert "thread_count" not in search.best_estimator_.get_params()


@on_workers
def test_a_refit_function_runs_on_the_callers_thread(backend):
    threads = []

    def choose(results):
        threads.append(threading.current_thread())
        return 1

    search = SearchCV(Bowl(), {"a": [0.3, 1]}, refit=choose, backend=backend).fit(X_TINY, Y_TINY)
    assert (threads, search.best_estimator_.a) == ([threading.current_thread()], 1)


@on_workers
def test_a_searcher_that_exits_ends_the_call(backend):
    class Leaving(Searcher):
        def propose(self, study):
            sys.exit("enough")

    with pytest.raises(SystemExit, match="enough"):
        SearchCV(Bowl(), {"a": Float(0, 1)}, searcher=Leaving(), backend=backend).fit(X_TINY, Y_TINY)


@on_workers
def test_a_slow_searcher_makes_no_quick_fit_time_out(backend):
    class Slow(Searcher):
        def propose(self, study):
            time.sleep(1.1)
            return {"a": study.rng.random()}

    search = SearchCV(Bowl(pause=0.1), {"a": Float(0, 1)}, searcher=Slow(), n_trials=4, race=False)
    search.set_params(cv=3, fit_timeout=1, backend=backend)
    assert statuses(search.fit(X_TINY, Y_TINY)) == ["complete"] * 4
