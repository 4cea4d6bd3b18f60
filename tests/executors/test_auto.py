"""Where `backend="auto"` runs a job. Scenarios that depend on what is warm have a process of their own."""

import os
import sys
import threading
import warnings

import numpy as np
import psutil
import pytest
from joblib import cpu_count
from sklearn.datasets import make_classification
from sklearn.pipeline import make_pipeline
from sklearn.random_projection import GaussianRandomProjection
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_info

from orchestrator import Float, GridSearchCV, SearchCV
from tests.estimators import X_TINY, Y_TINY, Bowl
from tests.faults.support import outcome, pids, play

pytestmark = pytest.mark.skipif(cpu_count() < 2, reason="one core gains nothing from workers")


class SlowUntilMoved(Bowl):
    """Takes `tag` seconds, except on the kind of worker that the test is waiting for."""

    def fit(self, X, y):
        arrived = "ray" in sys.modules and sys.modules["ray"].is_initialized() and os.getpid() != self.b
        self.pause = 0 if arrived else self.tag
        return super().fit(X, y)


def short_then_longer():
    settings = list(warnings.filters), warnings.showwarning, threadpool_info()
    assert pids(SearchCV(Bowl(), {"a": range(9)}).fit(X_TINY, Y_TINY)) == {os.getpid()}
    assert not psutil.Process().children()

    space = {"a": Float(0, 1), "b": Float(0, 1)}
    search = SearchCV(Bowl(pause=0.25), space, searcher="tpe", n_trials=30, random_state=0)
    first = pids(search.fit(X_TINY, Y_TINY))
    assert first > {os.getpid()}
    assert search.result_.about.backend == "local"
    plain = SearchCV(Bowl(), space, searcher="tpe", n_trials=30, random_state=0, backend="inline")
    assert outcome(search.result_) == outcome(plain.fit(X_TINY, Y_TINY).result_)

    warm = pids(SearchCV(Bowl(pause=0.2), {"a": range(4)}).fit(X_TINY, Y_TINY))
    assert warm & first - {os.getpid()}
    assert "ray" not in sys.modules
    assert settings[1] is warnings.showwarning
    assert [pool["num_threads"] for pool in settings[2]] == [
        pool["num_threads"] for pool in threadpool_info()
    ]


def test_a_short_job_stays_in_the_caller_and_a_longer_one_gains_workers_that_stay_warm():
    play(short_then_longer)


def test_workers_join_while_the_callers_first_fit_is_still_running(tmp_path):
    class Waiting(Bowl):
        def fit(self, X, y):
            from tests.estimators import notes
            from tests.faults.support import wait_until

            super().fit(X, y)
            wait_until(lambda: len({line.split()[-1] for line in notes(self.log)}) > 1, 60)
            return self

    search = SearchCV(Waiting(log=tmp_path / "log"), {"a": [1]}, error_score="raise", refit=False)
    assert len(pids(search.fit(X_TINY, Y_TINY))) > 1


@pytest.mark.ray
def test_a_long_job_moves_up_to_tune_and_no_fold_is_run_twice():
    search = SearchCV(SlowUntilMoved(tag=1.0, b=os.getpid()), {"a": range(40 * cpu_count())})
    folds = search.fit(X_TINY, Y_TINY).result_.folds.to_pandas()
    assert search.result_.about.backend == "ray"
    assert len(folds) == len(folds.drop_duplicates(["trial", "fold"])) == 200 * cpu_count()
    assert folds["pid"].nunique() > cpu_count()


def ray_cannot_start(folder):
    with open(f"{folder}/ray.py", "w") as broken:
        broken.write("raise ImportError('a broken installation')")
    sys.path.insert(0, folder)

    class SlowAtFirst(Bowl):
        def fit(self, X, y):
            self.pause = 1.0 if self.a < 2 * cpu_count() else 0
            return super().fit(X, y)

    with pytest.warns(RuntimeWarning, match="went on without it: a broken installation"):
        search = SearchCV(SlowAtFirst(), {"a": range(40 * cpu_count())}).fit(X_TINY, Y_TINY)
    assert (search.result_.about.backend, search.result_.counts) == ("local", {"complete": 40 * cpu_count()})


@pytest.mark.ray
def test_when_ray_cannot_start_the_job_goes_on_and_says_so(tmp_path):
    play(ray_cannot_start, tmp_path)


def test_all_cores_means_a_worker_even_where_memory_has_room_for_just_one(monkeypatch):
    full = psutil.virtual_memory()._replace(available=1)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: full)
    search = SearchCV(Bowl(), {"a": range(4)}, n_jobs=-1).fit(X_TINY, Y_TINY)
    assert len(pids(search) - {os.getpid()}) == len(pids(search)) == 1


@pytest.mark.parametrize("settings", [{"n_jobs": 2}, {"time_budget": 600}])
def test_what_cannot_be_pickled_runs_in_the_caller_and_says_so(settings):
    lock = threading.Lock()

    def scorer(model, X, y):
        with lock:
            return model.a

    with pytest.warns(RuntimeWarning, match="ran in the calling process.*_thread.lock"):
        search = SearchCV(Bowl(), {"a": range(10)}, scoring=scorer, **settings).fit(X_TINY, Y_TINY)
    assert (search.best_params_, pids(search)) == ({"a": 9}, {os.getpid()})


def test_numpys_global_seed_decides_an_unseeded_search_wherever_it_runs():
    X, y = make_classification(300, 6, n_informative=4, random_state=0)
    model = make_pipeline(GaussianRandomProjection(2), DecisionTreeClassifier())

    def scores(n_jobs):
        grid = {"decisiontreeclassifier__max_features": [1, 1]}
        search = GridSearchCV(model, grid, n_jobs=n_jobs).fit(X, y)
        return [*search.cv_results_["mean_test_score"], search.best_estimator_[-1].get_n_leaves()]

    np.random.seed(0)
    first, second = scores(2), scores(2)
    np.random.seed(0)
    assert scores(1) == first != second
    assert first[0] != first[1]
