"""What is particular to the local executor's worker processes."""

import os

import numpy as np
import pytest
from sklearn.base import BaseEstimator
from sklearn.exceptions import FitFailedWarning

from orchestrator import SearchCV
from tests.estimators import X_TINY, Y_TINY, Bowl
from tests.faults.support import ONE_SPLIT, on_each_warm_worker, pids, statuses, wait_until


def search_for_a_variable():
    """Its score is the worker's value of the environment variable A_SETTING."""

    def setting(model, X, y):
        return float(os.environ.get("A_SETTING", 0))

    return SearchCV(Bowl(), {"a": [1]}, scoring=setting, backend="local", n_jobs=1).fit(X_TINY, Y_TINY)


def test_a_worker_stays_warm_for_the_next_call():
    first = search_for_a_variable()
    assert pids(first) in map(pids, on_each_warm_worker(search_for_a_variable))


def test_a_warm_worker_follows_the_callers_environment(monkeypatch):
    monkeypatch.setenv("A_SETTING", "3")
    assert search_for_a_variable().best_score_ == 3
    monkeypatch.delenv("A_SETTING")
    assert {search.best_score_ for search in on_each_warm_worker(search_for_a_variable)} == {0}


@pytest.mark.posix
def test_a_crash_is_noticed_while_a_child_of_the_fit_lives_on(tmp_path):
    class Forking(Bowl):
        def fit(self, X, y):
            if self.a == 1:
                if not os.fork():
                    wait_until((tmp_path / "over").exists, 600)
                os._exit(3)
            return super().fit(X, y)

    search = SearchCV(Forking(), {"a": [0, 1]}, cv=ONE_SPLIT, backend="local", n_jobs=1)
    try:
        with pytest.warns(FitFailedWarning):
            search.fit(X_TINY, Y_TINY)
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

    search = SearchCV(Alarmed(), {"a": [1]}, backend="local", n_jobs=1, error_score="raise")
    assert statuses(search.fit(X_TINY, Y_TINY)) == ["complete"]
