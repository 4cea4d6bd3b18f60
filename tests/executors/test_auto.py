"""Where `backend="auto"` runs a job. Scenarios that depend on what is warm have a process of their own."""

import json
import os
import sys
import threading
import warnings
from pathlib import Path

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
from tests.estimators import X_TINY, Y_TINY, Bowl, notes
from tests.faults.support import outcome, pids, run_in_subprocess, wait_until

pytestmark = pytest.mark.skipif(cpu_count() < 2, reason="one core gains nothing from workers")


class SlowUntilMoved(Bowl):
    """Takes `tag` seconds, except on the kind of worker that the test is waiting for."""

    def fit(self, X, y):
        arrived = "ray" in sys.modules and sys.modules["ray"].is_initialized() and os.getpid() != self.b
        self.pause = 0 if arrived else self.tag
        return super().fit(X, y)


def is_shared(log):
    """Whether more than one process has made a fit."""
    return len({line.split()[-1] for line in notes(log)}) > 1


class SlowUntilShared(Bowl):
    """Fits are slow for just as long as it takes a worker to join."""

    def fit(self, X, y):
        self.pause = 0 if is_shared(self.log) else 0.5
        return super().fit(X, y)


def process_settings():
    return warnings.showwarning, [pool["num_threads"] for pool in threadpool_info()]


def short_then_longer(folder):
    settings, facts = process_settings(), {"caller": os.getpid()}
    facts["short"] = list(pids(SearchCV(Bowl(), {"a": range(3)}).fit(X_TINY, Y_TINY)))
    facts["children after short"] = len(psutil.Process().children())

    space, tpe = {"a": Float(0, 1), "b": Float(0, 1)}, {"searcher": "tpe", "n_trials": 30, "random_state": 0}
    longer = SearchCV(SlowUntilShared(log=f"{folder}/longer"), space, **tpe).fit(X_TINY, Y_TINY)
    inline = SearchCV(Bowl(), space, backend="inline", **tpe).fit(X_TINY, Y_TINY)
    facts["longer"] = list(pids(longer))
    facts["backend"] = longer.result_.about.backend
    facts["outcomes"] = outcome(longer.result_), outcome(inline.result_)

    following = SearchCV(SlowUntilShared(log=f"{folder}/next"), {"a": range(4)}).fit(X_TINY, Y_TINY)
    facts["next"] = list(pids(following))
    facts["ray imported"] = "ray" in sys.modules
    facts["settings kept"] = process_settings() == settings
    Path(folder, "facts.json").write_text(json.dumps(facts))


@pytest.fixture(scope="module")
def facts(tmp_path_factory):
    """What a new process saw of a short search, a longer one, and one more."""
    folder = tmp_path_factory.mktemp("auto")
    run_in_subprocess(short_then_longer, folder)
    return json.loads((folder / "facts.json").read_text())


def test_a_short_job_stays_in_the_caller(facts):
    assert (facts["short"], facts["children after short"]) == ([facts["caller"]], 0)


def test_a_longer_job_gains_local_workers(facts):
    assert set(facts["longer"]) > {facts["caller"]}
    assert (facts["backend"], facts["ray imported"]) == ("local", False)


def test_gaining_workers_changes_no_result(facts):
    with_workers, inline = facts["outcomes"]
    assert with_workers == inline


def test_workers_stay_warm_for_the_next_call(facts):
    assert set(facts["next"]) & set(facts["longer"]) - {facts["caller"]}


def test_the_callers_process_keeps_its_settings(facts):
    assert facts["settings kept"]


def test_workers_join_while_the_callers_first_fit_is_still_running(tmp_path):
    class Waiting(Bowl):
        def fit(self, X, y):
            super().fit(X, y)
            wait_until(lambda: is_shared(self.log), 60)
            return self

    search = SearchCV(Waiting(log=tmp_path / "log"), {"a": [1]}, error_score="raise", refit=False)
    assert len(pids(search.fit(X_TINY, Y_TINY))) > 1


@pytest.mark.ray
def test_a_long_job_moves_up_to_tune_without_running_a_fold_twice():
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
def test_when_ray_cannot_start_the_job_goes_on_with_a_warning(tmp_path):
    run_in_subprocess(ray_cannot_start, tmp_path)


def test_all_cores_means_a_worker_even_where_memory_has_room_for_just_one(monkeypatch):
    full = psutil.virtual_memory()._replace(available=1)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: full)
    search = SearchCV(Bowl(), {"a": range(4)}, n_jobs=-1).fit(X_TINY, Y_TINY)
    assert len(pids(search) - {os.getpid()}) == len(pids(search)) == 1


@pytest.mark.parametrize("settings", [{"n_jobs": 2}, {"time_budget": 600}])
def test_what_cannot_be_pickled_runs_in_the_caller_with_a_warning(settings):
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
