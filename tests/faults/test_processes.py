"""What happens to the caller's own process: signals, a full disk, other searches beside it, and leaks."""

import errno
import gc
import multiprocessing
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from joblib import Parallel, delayed
from sklearn.linear_model import Ridge
from sklearn.neural_network import MLPRegressor

from orchestrator import Float, Ray, SearchCV, load
from orchestrator.executors.tune.connection import connected
from orchestrator.results.storage import StorageError
from tests.backends import BACKENDS
from tests.estimators import X_TINY, Y_TINY, Bowl, notes
from tests.faults.support import (
    ONE_SPLIT,
    ROOT,
    Faulty,
    Interrupting,
    Stalling,
    expect,
    in_subprocess,
    is_alive,
    on_workers,
    outcome,
    pids,
    run_in_subprocess,
    say,
    statuses,
    wait_until,
)

pytestmark = pytest.mark.posix
RANGES = {"a": Float(0, 1), "b": Float(0, 1)}


def seeded(estimator, **settings):
    return SearchCV(estimator, RANGES, **{"searcher": "tpe", "n_trials": 12, "random_state": 0} | settings)


@cache
def uninterrupted(**settings):
    return outcome(seeded(Bowl(), backend="inline", **settings).fit(X_TINY, Y_TINY).result_)


def be_interrupted_three_times(folder, backend):
    say("ready")
    for name, finished in [("starting", 0), ("process", 1), ("group", 1)]:
        # A worker reports about once a second.
        space = [{"pause": [1.05]}, {"tag": ["spin"]}]
        search = SearchCV(Faulty(log=f"{folder}/{name}"), space, cv=ONE_SPLIT, backend=backend, n_jobs=1)
        with pytest.raises(KeyboardInterrupt):
            search.fit(X_TINY, Y_TINY)
        say(name)
        assert (statuses(search), search.result_.stop_reason) == (["complete"] * finished, "interrupted")
    assert outcome(seeded(Bowl(), backend=backend, n_jobs=1).fit(X_TINY, Y_TINY).result_) == uninterrupted()
    with pytest.raises(KeyboardInterrupt):
        SearchCV(Bowl(pause=600, log=f"{folder}/inline"), {"a": [1]}, backend="inline").fit(X_TINY, Y_TINY)


def is_starting_up(child):
    with suppress(psutil.Error):
        return any("LokyProcess" in word or word.endswith("local_ray") for word in child.cmdline())
    return False


@on_workers
def test_ctrl_c_stops_a_search_on_workers_without_harming_the_next_one(tmp_path, backend):
    with in_subprocess(be_interrupted_three_times, tmp_path, backend) as process:
        expect(process, "ready")
        wait_until(lambda: any(map(is_starting_up, psutil.Process(process.pid).children())))
        os.killpg(process.pid, signal.SIGINT)
        expect(process, "starting")
        for name, send in [("process", os.kill), ("group", os.killpg)]:
            wait_until(lambda log=tmp_path / name: "spin" in "".join(notes(log)))
            time.sleep(0.5)  # For the driver to read the update that was sent before this fit.
            send(process.pid, signal.SIGINT)
            sent = time.monotonic()
            expect(process, name)
            assert time.monotonic() - sent < 15  # An unhurried close waits for 30 s.
            stuck = int(notes(tmp_path / name)[-1].split()[-1])
            wait_until(lambda pid=stuck: not is_alive(pid))
        wait_until(lambda: notes(tmp_path / "inline"))
        process.send_signal(signal.SIGINT)
        assert process.wait(90) == 0


@pytest.mark.parametrize(("fit", "finished"), [(6, 2), (9, 4)], ids=["in a fold", "in the refit"])
def test_ctrl_c_inline_keeps_the_finished_trials(tmp_path, fit, finished):
    search = SearchCV(Interrupting(tag=fit, log=tmp_path / "log"), {"a": range(4)}, cv=2, backend="inline")
    with pytest.raises(KeyboardInterrupt):
        search.fit(X_TINY, Y_TINY)
    assert (statuses(search), search.best_params_) == (["complete"] * finished, {"a": 0})
    assert search.fit(X_TINY, Y_TINY).best_estimator_.a == 0


def test_ctrl_c_that_a_fit_swallows_stops_the_search_without_that_fits_result(tmp_path):
    class Network(MLPRegressor):
        def _backprop(self, *arguments):
            if self.alpha == 2:
                signal.raise_signal(signal.SIGINT)
            return super()._backprop(*arguments)

    search = SearchCV(Network(tol=1e9), {"alpha": [1, 2, 3]}, cv=2, backend="inline", storage=tmp_path)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt), pytest.warns(UserWarning, match="interrupted by user"):
            search.fit(X_TINY, Y_TINY)
    finally:
        assert signal.signal(signal.SIGINT, before) is signal.default_int_handler
    assert load(tmp_path).folds["trial"].to_pylist() == [0, 0]


def search_with_storage(folder, backend="auto"):
    search = seeded(Stalling(log=f"{folder}/log"), storage=f"{folder}/run", backend=backend, n_jobs=1)
    search.fit(X_TINY, Y_TINY)


def repeat_without_workers(folder):
    for backend in ("inline", "local", "ray", "auto"):
        SearchCV(Ridge(), {"alpha": [1, 2]}, cv=2, storage=folder, backend=backend).fit(X_TINY, Y_TINY)
    assert ("ray" in sys.modules, psutil.Process().children()) == (False, [])


@pytest.fixture(scope="module", params=["local", pytest.param("ray", marks=pytest.mark.ray)])
def killed(request, tmp_path_factory):
    """A stored search whose driver was stopped, then killed, and which this process has resumed."""
    folder = tmp_path_factory.mktemp("killed")
    run, log = folder / "run", folder / "log"
    (folder / "stall").touch()
    with in_subprocess(search_with_storage, folder, request.param) as process:
        wait_until(lambda: (run / "journal.arrows").exists() and len(load(run).params) >= 2)
        process.send_signal(signal.SIGSTOP)
        with pytest.raises(StorageError) as refusal:
            search_with_storage(folder)
        descendants = psutil.Process(process.pid).children(recursive=True)
    with suppress(AssertionError):
        wait_until(lambda: not any(is_alive(each.pid) for each in descendants), 60)
    survivors = [each for each in descendants if is_alive(each.pid)]
    (folder / "stall").unlink()
    stored, fits_before = load(run), len(notes(log))
    search_with_storage(folder)
    return SimpleNamespace(
        folder=folder,
        backend=request.param,
        refusal=refusal,
        survivors=survivors,
        stored=stored,
        resumed_fits=notes(log)[fits_before + 1 : -1],  # Without the check of the code, and the refit.
    )


def test_a_folder_is_refused_while_another_driver_has_it(killed):
    assert killed.refusal.match("Another run is writing")


def test_a_killed_driver_leaves_no_process(killed):
    assert killed.survivors == []


def test_a_killed_search_is_stored_as_unfinished(killed):
    assert killed.stored.stop_reason == "unfinished"


def test_a_killed_search_resumes_to_the_result_of_an_uninterrupted_one(killed):
    assert outcome(load(killed.folder / "run")) == uninterrupted()


def test_a_resume_after_a_kill_fits_no_stored_candidate_again(killed):
    fitted = {float(line.split()[0]) for line in killed.resumed_fits}
    assert fitted
    assert fitted.isdisjoint(params["a"] for params in killed.stored.params)


def test_repeating_a_finished_search_of_the_users_code_fits_one_fold_on_a_worker(killed):
    before = len(notes(killed.folder / "log"))
    search_with_storage(killed.folder, killed.backend)
    (check,) = notes(killed.folder / "log")[before:]
    assert int(check.split()[-1]) != os.getpid()


def test_repeating_a_finished_search_of_library_code_starts_no_worker(tmp_path):
    run_in_subprocess(repeat_without_workers, tmp_path)


def fill_the_disk(disk, copy, kind):
    if kind == "tmpfs":
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "small", disk], check=True)
    search = seeded(Bowl(), searcher="random", n_trials=5, backend="inline", storage=f"{disk}/run")
    search.fit(X_TINY, Y_TINY).set_params(n_trials=99)
    if kind == "tmpfs":
        Path(disk, "other").write_bytes(bytes(shutil.disk_usage(disk).free - 8192))
    else:
        import resource

        limit = Path(search.storage, "journal.arrows").stat().st_size + 8192
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
    with pytest.raises(OSError, match=f"Cannot write results to {disk}") as caught:
        search.fit(X_TINY, Y_TINY)
    assert caught.value.errno in (errno.ENOSPC, errno.EFBIG)
    assert len(statuses(search)) >= len(load(search.storage).params) >= 5
    shutil.copytree(search.storage, copy)


def test_a_full_disk_is_an_error_that_costs_nothing_stored(tmp_path):
    disk, copy, private = tmp_path / "disk", tmp_path / "copy", ["unshare", "--mount"]
    disk.mkdir()
    trial = [*private, "mount", "-t", "tmpfs", "small", disk]
    mounts = shutil.which("unshare") and subprocess.run(trial, capture_output=True).returncode == 0
    run_in_subprocess(
        fill_the_disk, disk, copy, "tmpfs" if mounts else "limit", wrapper=private if mounts else ()
    )
    stored, settings = load(copy).folds, {"searcher": "random", "n_trials": 99}
    search = seeded(Bowl(), backend="inline", storage=copy, **settings).fit(X_TINY, Y_TINY)
    assert outcome(search.result_) == uninterrupted(**settings)
    assert search.result_.folds[: len(stored)].equals(stored)


@pytest.mark.parametrize("backend", BACKENDS)
def test_two_searches_at_once_in_threads_keep_to_their_own_data(backend):
    def search(seed, backend=backend):
        search = seeded(Bowl(pause=0.005), backend=backend, random_state=seed, n_jobs=1)
        return outcome(search.fit(X_TINY + seed, Y_TINY).result_)

    with ThreadPoolExecutor() as pool:
        together = list(pool.map(search, [1, 2]))
    assert together == [search(1, "inline"), search(2, "inline")]


def search_in_a_worker(folder):
    """The first search must run in the pool's worker itself, and the second in one child process."""
    search = seeded(Bowl(), searcher="random", backend="ray", storage=folder, n_jobs=2).fit(X_TINY, Y_TINY)
    alone = pids(search) == {os.getpid()} and not psutil.Process().children()
    limited = seeded(Bowl(), searcher="random", fit_timeout=60).fit(X_TINY, Y_TINY)
    return outcome(search.result_), alone, outcome(limited.result_), len(pids(limited))


def test_a_search_in_a_joblib_worker_keeps_to_one_core(tmp_path):
    expected = uninterrupted(searcher="random")
    assert Parallel(n_jobs=2)([delayed(search_in_a_worker)(tmp_path)]) == [(expected, True, expected, 1)]


def test_a_search_in_a_process_pool_keeps_to_one_core(tmp_path):
    expected = uninterrupted(searcher="random")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert pool.submit(search_in_a_worker, tmp_path).result() == (expected, True, expected, 1)


def test_a_worker_that_may_start_no_process_refuses_a_fit_timeout(tmp_path):
    pool = multiprocessing.get_context("spawn").Pool(1)
    with pool, pytest.raises(ValueError, match="may not start one"):
        pool.apply(search_in_a_worker, [tmp_path])
    assert outcome(load(tmp_path)) == uninterrupted(searcher="random")


@pytest.mark.ray
def test_a_search_in_a_ray_task_or_actor_that_holds_every_cpu_does_not_wait_for_ever():
    def searches():
        ways = [{}, {"backend": "ray"}, {"fit_timeout": 60}]
        return [outcome(seeded(Bowl(), **way).fit(X_TINY, Y_TINY).result_) for way in ways]

    class Actor:
        def search(self):
            return searches()

    with connected(Ray()):
        import ray

        greedy = ray.remote(
            num_cpus=ray.cluster_resources()["CPU"], runtime_env={"env_vars": {"PYTHONPATH": str(ROOT)}}
        )
        assert ray.get(greedy(searches).remote()) == [uninterrupted()] * 3
        actor = greedy(Actor).remote()
        assert ray.get(actor.search.remote()) == [uninterrupted()] * 3
        ray.kill(actor)


def search_again_and_again(times, backend, scratch):
    me, X = psutil.Process(), np.ones((6_250, 1_000))

    def settings():
        handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1)]
        return dict(os.environ), handlers, random.getstate(), np.random.get_state()[1].tolist(), os.getcwd()

    def search():
        SearchCV(Bowl(), {"a": [0, 1]}, cv=2, backend=backend, random_state=0).fit(X.copy(), X[:, 0])
        wait_until(lambda: not any(each.name.startswith("orchestrator") for each in threading.enumerate()))

    def resources_held():
        gc.collect()
        return np.array([threading.active_count(), me.num_fds(), me.memory_info().rss - me.memory_info()[2]])

    before = settings()
    search()
    search()
    first = resources_held()
    for _ in range(int(times) - 2):
        search()
    grown = resources_held() - first
    assert (grown <= [0, 4, X.nbytes / 2]).all(), f"more threads, descriptors and bytes: {grown}"
    assert settings() == before
    assert not list(Path(scratch).rglob("*orchestrator-*"))


@on_workers
@pytest.mark.skipif(sys.platform != "linux", reason="tells shared memory from private as Linux does")
def test_searches_in_a_row_on_50_mb_leave_nothing_behind(backend):
    with tempfile.TemporaryDirectory(dir="/tmp") as scratch:
        times = os.environ.get("SEARCHES_IN_A_ROW", 6)
        run_in_subprocess(
            search_again_and_again, times, backend, scratch, env=os.environ | {"TMPDIR": scratch}
        )
