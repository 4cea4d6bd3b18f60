"""A fit that takes its worker down, or never ends, costs its own candidate and nothing else."""

import os
import signal
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.datasets import make_regression
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import Ridge
from sklearn.pipeline import Pipeline

from orchestrator import Ray, SearchCV, load
from tests.estimators import X_TINY, Y_TINY, Bowl, notes
from tests.faults.support import (
    ONE_SPLIT,
    Faulty,
    FaultyInRefit,
    FaultyStep,
    is_alive,
    last_pid,
    on_workers,
    outcome,
    pids,
    statuses,
    wait_until,
)

pytestmark = pytest.mark.posix


CRASHES = ["segfault", "os._exit", "sys.exit"]


@pytest.fixture(scope="module", params=["local", pytest.param("ray", marks=pytest.mark.ray)])
def crashed(request, tmp_path_factory):
    """A stored search that has one candidate for each kind of crash, between good ones."""
    folder = tmp_path_factory.mktemp("crashed")
    space = [{"a": [0.0, 0.1]}, {"tag": [None, *CRASHES]}, {"a": [0.3, 0.4]}]
    search = SearchCV(Faulty(log=folder / "log"), space, cv=2, storage=folder / "run", n_jobs=1)
    with pytest.warns(FitFailedWarning, match="The worker died in this fit"):
        search.set_params(backend=request.param).fit(X_TINY, Y_TINY)
    return SimpleNamespace(search=search, log=folder / "log")


def test_each_kind_of_crash_fails_only_its_own_candidate(crashed):
    assert statuses(crashed.search) == ["complete"] * 3 + ["failed"] * 3 + ["complete"] * 2
    assert crashed.search.best_estimator_.a == 0.3


def test_the_error_of_a_crash_names_its_likely_causes(crashed):
    assert all("a call to exit" in error for error in crashed.search.result_.errors)


def test_a_crashing_fit_is_retried_only_a_few_times(crashed):
    tries = Counter(line.split()[2] for line in notes(crashed.log))
    assert all(2 <= tries[repr(tag)] <= 4 for tag in CRASHES)


def test_a_resume_retries_a_candidate_that_crashed(tmp_path):
    class Fragile(Bowl):
        def fit(self, X, y):
            if self.a and not (tmp_path / "mended").exists():
                os._exit(3)
            return self

    search = SearchCV(Fragile(), {"a": [0, 0.3]}, cv=2, storage=tmp_path / "run", n_jobs=1)
    with pytest.warns(FitFailedWarning, match="The worker died"):
        search.fit(X_TINY, Y_TINY)
    (tmp_path / "mended").touch()
    assert statuses(search.fit(X_TINY, Y_TINY)) == ["complete"] * 2


@pytest.mark.parametrize(
    "protection", [{"n_jobs": 2}, {"n_jobs": -1}, {"time_budget": 600}, {"fit_timeout": 600}]
)
def test_with_jobs_or_a_limit_not_even_the_first_fold_is_fitted_in_the_caller(tmp_path, protection):
    search = SearchCV(Bowl(log=tmp_path / "log"), {"a": [0, 1]}, cv=2, refit=False, **protection)
    assert search.fit(X_TINY, Y_TINY).result_.about.backend == "local"
    assert str(os.getpid()) not in [line.split()[-1] for line in notes(tmp_path / "log")]


def test_auto_does_not_retry_a_crashed_fit_in_the_caller():
    search = SearchCV(Faulty(), {"tag": ["os._exit", None]}, cv=ONE_SPLIT, time_budget=600, n_jobs=1)
    with pytest.warns(FitFailedWarning, match="The worker died in this fit"):
        assert statuses(search.fit(X_TINY, Y_TINY)) == ["failed", "complete"]
    assert search.result_.about.backend == "local"
    assert os.getpid() not in pids(search)


@on_workers
@pytest.mark.parametrize("fit_timeout", [None, 60])
def test_a_killed_worker_fails_no_candidate(tmp_path, fit_timeout, backend):
    log, space = tmp_path / "log", {"a": np.linspace(0, 1, 6)}
    search = SearchCV(Bowl(pause=0.05, log=log), space, backend=backend, fit_timeout=fit_timeout)
    with ThreadPoolExecutor() as pool:
        fitting = pool.submit(search.fit, X_TINY, Y_TINY)
        wait_until(lambda: len(notes(log)) >= 3)
        os.kill(last_pid(log), signal.SIGKILL)
        fitting.result()
    uninterrupted = SearchCV(Bowl(), space, backend="inline").fit(X_TINY, Y_TINY)
    assert outcome(search.result_) == outcome(uninterrupted.result_)


@on_workers
def test_a_fit_stuck_in_native_code_is_ended_to_free_its_core(tmp_path, backend):
    log = tmp_path / "log"
    search = SearchCV(Faulty(log=log), [{"tag": ["spin"]}, {"a": [0.1, 0.3]}], cv=2, fit_timeout=1, n_jobs=1)
    search.set_params(backend=backend)
    with pytest.warns(FitFailedWarning, match="fit_timeout=1 "):
        search.fit(X_TINY, Y_TINY)
    assert statuses(search) == ["timeout", "complete", "complete"]
    (stuck,) = [int(line.split()[-1]) for line in notes(log) if "spin" in line]
    wait_until(lambda: not is_alive(stuck))


@on_workers
def test_the_sub_models_of_a_fit_that_times_out_are_fitted_alone(backend):
    X, y = make_regression(60, 3, random_state=0)
    model, sizes = GradientBoostingRegressor(random_state=0), [2, 5, 10**6]
    split = [(range(30), range(30, 60))]
    search = SearchCV(model, {"n_estimators": sizes}, cv=split, fit_timeout=1, backend=backend, n_jobs=1)
    with pytest.warns(FitFailedWarning):
        search.fit(X, y)
    assert statuses(search) == ["complete", "complete", "timeout"]
    plain = SearchCV(model, {"n_estimators": sizes[:2]}, cv=split, backend="inline").fit(X, y)
    np.testing.assert_allclose(search.result_.scores[:2], plain.result_.scores)


@on_workers
def test_a_stuck_earlier_step_times_out_the_candidates_that_need_it(backend):
    pipeline = Pipeline([("step", FaultyStep()), ("model", Ridge())])
    space = {"step__fault": ["spin", None], "model__alpha": [1, 2]}
    search = SearchCV(pipeline, space, cv=ONE_SPLIT, fit_timeout=1, backend=backend, n_jobs=1)
    with pytest.warns(FitFailedWarning):
        search.fit(X_TINY, Y_TINY)
    assert statuses(search) == ["timeout", "complete"] * 2


@pytest.mark.parametrize(
    ("fault", "backend", "error", "text"),
    [
        # A trial that reserves memory is refitted on a worker, which can crash without the caller.
        pytest.param(
            "segfault", Ray(memory_per_trial=2**20), RuntimeError, "in the final fit", marks=pytest.mark.ray
        ),
        ("raise", "ray", ZeroDivisionError, "division"),
        ("raise", "local", ZeroDivisionError, "division"),
        ("raise", "inline", ZeroDivisionError, "division"),
    ],
)
def test_a_failed_refit_keeps_the_results(tmp_path, fault, backend, error, text):
    search = SearchCV(FaultyInRefit(tag=fault), {"a": [0, 0.3]}, cv=2, backend=backend, storage=tmp_path)
    with pytest.raises(error, match=text):
        search.set_params(n_jobs=1).fit(X_TINY, Y_TINY)
    assert statuses(search) == ["complete"] * 2
    assert search.best_params_ == load(tmp_path).best_params == {"a": 0.3}
    assert not hasattr(search, "best_estimator_")


@pytest.mark.parametrize(
    ("fault", "error", "text"),
    [("os._exit", RuntimeError, "died in this fit"), ("raise", ZeroDivisionError, "division")],
)
@on_workers
def test_error_score_raise_ends_the_search_with_the_cause(fault, error, text, backend):
    search = SearchCV(Faulty(), {"tag": [None, fault]}, cv=2, error_score="raise", backend=backend, n_jobs=1)
    with pytest.raises(error, match=text):
        search.fit(X_TINY, Y_TINY)
    assert (statuses(search), search.result_.stop_reason) == (["complete"], "error")
