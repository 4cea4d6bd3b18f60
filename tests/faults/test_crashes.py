"""A fit that takes its worker down, or never ends, costs its own candidate and nothing else."""

import os
import signal
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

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
    Unruly,
    UnrulyAtLast,
    UnrulyStep,
    is_alive,
    last_pid,
    on_workers,
    outcome,
    statuses,
    wait_until,
)

pytestmark = pytest.mark.posix


@on_workers
def test_each_kind_of_crash_fails_its_own_candidate_for_good(tmp_path, backend):
    log, tags = tmp_path / "log", [None, "segfault", "os._exit", "sys.exit"]
    space = [{"a": [0.0, 0.1]}, {"tag": tags}, {"a": [0.3, 0.4]}]
    search = SearchCV(Unruly(log=log), space, cv=2, storage=tmp_path / "run", n_jobs=1, backend=backend)
    with pytest.warns(FitFailedWarning, match="The worker died in this fit"):
        search.fit(X_TINY, Y_TINY)
    assert statuses(search) == ["complete"] * 3 + ["failed"] * 3 + ["complete"] * 2
    assert search.best_estimator_.a == 0.3
    assert all("a call to exit" in error for error in search.result_.errors)
    tries = Counter(line.split()[2] for line in notes(log))
    assert all(2 <= tries[repr(tag)] <= 4 for tag in tags[1:])

    before, fits = outcome(search.result_), notes(log)
    with pytest.warns(FitFailedWarning):
        search.fit(X_TINY, Y_TINY)
    assert (outcome(search.result_), notes(log)) == (before, fits)


@pytest.mark.parametrize(
    "protection", [{"n_jobs": 2}, {"n_jobs": -1}, {"time_budget": 600}, {"fit_timeout": 600}]
)
def test_with_jobs_or_a_limit_even_the_first_fit_cannot_take_the_caller_down(protection):
    search = SearchCV(Unruly(), {"tag": ["os._exit", None]}, cv=2, **protection)
    with pytest.warns(FitFailedWarning, match="The worker died in this fit"):
        assert statuses(search.fit(X_TINY, Y_TINY)) == ["failed", "complete"]
    assert search.result_.about.backend == "local"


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
    unbroken = SearchCV(Bowl(), space, backend="inline").fit(X_TINY, Y_TINY)
    assert outcome(search.result_) == outcome(unbroken.result_)


@on_workers
def test_a_fit_stuck_in_native_code_is_ended_and_its_core_used_again(tmp_path, backend):
    log = tmp_path / "log"
    search = SearchCV(Unruly(log=log), [{"tag": ["spin"]}, {"a": [0.1, 0.3]}], cv=2, fit_timeout=1, n_jobs=1)
    search.set_params(backend=backend)
    with pytest.warns(FitFailedWarning, match="fit_timeout=1 "):
        search.fit(X_TINY, Y_TINY)
    assert statuses(search) == ["timeout", "complete", "complete"]
    (stuck,) = [int(line.split()[-1]) for line in notes(log) if "spin" in line]
    wait_until(lambda: not is_alive(stuck), 10)


@on_workers
def test_the_smaller_sharers_of_a_fit_that_times_out_run_alone(backend):
    X, y = make_regression(60, 3, random_state=0)
    model, sizes = GradientBoostingRegressor(random_state=0), [2, 5, 10**6]
    search = SearchCV(model, {"n_estimators": sizes}, cv=2, fit_timeout=1, backend=backend)
    with pytest.warns(FitFailedWarning):
        search.fit(X, y)
    assert statuses(search) == ["complete", "complete", "timeout"]
    plain = SearchCV(model, {"n_estimators": sizes[:2]}, cv=2, backend="inline").fit(X, y)
    np.testing.assert_allclose(search.result_.scores[:2], plain.result_.scores)


@on_workers
def test_a_stuck_earlier_step_times_out_the_candidates_that_need_it(backend):
    pipeline = Pipeline([("step", UnrulyStep()), ("model", Ridge())])
    space = {"step__deed": ["spin", None], "model__alpha": [1, 2]}
    search = SearchCV(pipeline, space, cv=2, fit_timeout=1, backend=backend)
    with pytest.warns(FitFailedWarning):
        search.fit(X_TINY, Y_TINY)
    assert statuses(search) == ["timeout", "complete"] * 2


@pytest.mark.parametrize(
    ("deed", "backend", "error", "text"),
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
def test_a_failed_refit_keeps_the_results(tmp_path, deed, backend, error, text):
    search = SearchCV(UnrulyAtLast(tag=deed), {"a": [0, 0.3]}, cv=2, backend=backend, storage=tmp_path)
    with pytest.raises(error, match=text):
        search.fit(X_TINY, Y_TINY)
    assert statuses(search) == ["complete"] * 2
    assert search.best_params_ == load(tmp_path).best_params == {"a": 0.3}
    assert not hasattr(search, "best_estimator_")


@pytest.mark.parametrize(
    ("deed", "error", "text"),
    [("os._exit", RuntimeError, "died in this fit"), ("raise", ZeroDivisionError, "division")],
)
@on_workers
def test_error_score_raise_ends_the_search_with_the_cause(deed, error, text, backend):
    search = SearchCV(Unruly(), {"tag": [None, deed]}, cv=2, error_score="raise", backend=backend, n_jobs=1)
    with pytest.raises(error, match=text):
        search.fit(X_TINY, Y_TINY)
    assert (statuses(search), search.result_.stop_reason) == (["complete"], "error")
