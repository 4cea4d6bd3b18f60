"""What holds on every kind of worker process, and what is particular to the local ones."""

import os
import sys
import threading
import time

import numpy as np
import pytest
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

from orchestrator import Float, SearchCV, load, sweep
from searchers import Searcher
from tests.estimators import X_TINY, Y_TINY, Bowl, notes
from tests.faults.support import ONE_SPLIT, is_alive, on_workers, pids, statuses, wait_until

everywhere = pytest.mark.parametrize("backend", ["inline", "local", "ray"])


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
                wait_until(lambda: load(tmp_path).folds.num_rows >= 6, 20)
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
    wait_until(lambda: not is_alive(int(notes(tmp_path / "log")[0].split()[-1])), 20)


def test_catboost_is_held_to_the_trials_threads():
    catboost = pytest.importorskip("catboost")
    model = catboost.CatBoostRegressor(iterations=2, verbose=0, allow_writing_files=False)
    search = SearchCV(model, {"depth": [2]}, scoring=lambda model, X, y: model.get_params()["thread_count"])
    assert search.fit(X_TINY, Y_TINY).best_score_ == 1
    assert "thread_count" not in search.best_estimator_.get_params()


def test_local_workers_stay_warm_and_follow_the_callers_environment(monkeypatch):
    def search():
        def setting(model, X, y):
            return float(os.environ.get("A_SETTING", 0))

        return SearchCV(Bowl(), {"a": [1]}, scoring=setting, backend="local", n_jobs=1).fit(X_TINY, Y_TINY)

    monkeypatch.setenv("A_SETTING", "3")
    first = search()
    monkeypatch.delenv("A_SETTING")
    second = search()
    assert (first.best_score_, second.best_score_, pids(first)) == (3, 0, pids(second))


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

    search = SearchCV(Bowl(pause=0.1), {"a": Float(0, 1)}, searcher=Slow(), n_trials=6, race=False)
    search.set_params(cv=3, fit_timeout=1, backend=backend)
    assert statuses(search.fit(X_TINY, Y_TINY)) == ["complete"] * 6


@pytest.mark.posix
def test_a_crash_is_noticed_while_a_child_of_the_fit_lives_on(tmp_path):
    class Forking(Bowl):
        def fit(self, X, y):
            if self.a == 1:
                if not os.fork():
                    wait_until((tmp_path / "over").exists, 600)
                os._exit(3)
            return super().fit(X, y)

    try:
        with pytest.warns(FitFailedWarning):
            search = SearchCV(Forking(), {"a": [0, 1]}, cv=ONE_SPLIT, backend="local").fit(X_TINY, Y_TINY)
    finally:
        (tmp_path / "over").touch()
    assert statuses(search) == ["complete", "failed"]


def test_a_worker_whose_cache_grows_large_is_kept():
    class Total(BaseEstimator):
        def __init__(self, a=0):
            self.a = a

        def fit(self, X, y):
            self.total_ = X.sum()

        def score(self, X, y):
            return self.total_

    X = np.ones((12_500, 1000))
    search = SearchCV(Total(), {"a": range(8)}, backend="local", n_jobs=1, refit=False).fit(X, X[:, 0])
    assert (len(pids(search)), set(search.result_.scores)) == (1, {1e7})


@pytest.mark.posix
def test_a_local_fit_runs_on_the_main_thread_where_it_can_set_an_alarm():
    class Alarmed(Bowl):
        def fit(self, X, y):
            import signal

            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            return self

    search = SearchCV(Alarmed(), {"a": [1]}, backend="local", error_score="raise")
    assert statuses(search.fit(X_TINY, Y_TINY)) == ["complete"]
