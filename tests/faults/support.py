"""Estimators that fail on demand, and helpers that run a test's function in a subprocess."""

import ctypes
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
from sklearn.base import BaseEstimator, TransformerMixin

from orchestrator.executors.processes import warm_count
from tests.backends import WORKER_BACKENDS
from tests.estimators import X_TINY, Bowl, notes

ROOT = Path(__file__).parents[2]
ONE_SPLIT = [(range(10), range(10, 20))]
on_workers = pytest.mark.parametrize("backend", WORKER_BACKENDS)


def spin():
    """Sleeps in C and keeps the GIL, so that no Python thread or signal handler can run."""
    while True:
        ctypes.PyDLL(None).sleep(3600)


def segfault():
    import resource

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    ctypes.string_at(0)


FAULTS = {
    None: lambda: None,
    "spin": spin,
    "segfault": segfault,
    "os._exit": lambda: os._exit(3),
    "sys.exit": lambda: sys.exit(3),
    "raise": lambda: 1 / 0,
}


class Faulty(Bowl):
    """Has the fault that its `tag` names, in every fit."""

    def fit(self, X, y=None):
        super().fit(X, y)
        FAULTS[self.tag]()
        return self


class FaultyInRefit(Bowl):
    """Has the fault that its `tag` names only when it is fitted on all rows."""

    def fit(self, X, y=None):
        super().fit(X, y)
        FAULTS[self.tag if len(X) == len(X_TINY) else None]()
        return self


class FaultyStep(TransformerMixin, BaseEstimator):
    def __init__(self, fault=None):
        self.fault = fault

    def fit(self, X, y=None):
        FAULTS[self.fault]()
        self.fitted_ = True
        return self

    def transform(self, X):
        return X


class Interrupting(Bowl):
    """Is interrupted, as by Ctrl-C, in the fit whose number is its `tag`."""

    def fit(self, X, y=None):
        super().fit(X, y)
        if self.tag and len(notes(self.log)) == self.tag:
            raise KeyboardInterrupt
        return self


class Stalling(Bowl):
    """From its twentieth fit on, it waits for as long as a file named `stall` is beside its log."""

    def fit(self, X, y=None):
        super().fit(X, y)
        while len(notes(self.log)) >= 20 and Path(self.log).with_name("stall").exists():
            time.sleep(0.1)
        return self


def outcome(result):
    """Everything in a result that its seed decides, as text."""
    trials = result.trials.to_pydict()
    folds = result.folds.select(["trial", "fold", "status"]).to_pydict()
    return repr(({k: v for k, v in trials.items() if not k.endswith("_time")}, folds, result.stop_reason))


def statuses(search):
    return search.result_.trials["status"].to_pylist()


def pids(search):
    return set(search.result_.folds["pid"].to_pylist())


def on_each_warm_worker(search):
    """Calls `search`, which uses one local worker, until each warm process has had a turn."""
    return [search() for _ in range(max(warm_count(), 1))]


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def last_pid(log):
    return int(notes(log)[-1].split()[-1])


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"The condition did not hold within {seconds} s."
        time.sleep(0.02)


@contextmanager
def in_subprocess(scenario, *arguments, env=None, wrapper=()):
    """Runs a test module's function in a new process, which leads a process group as a shell's job does."""
    call = f"{scenario.__name__}(*{tuple(map(str, arguments))})"
    code = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"from {scenario.__module__} import {scenario.__name__}; {call}"
    )
    with subprocess.Popen(
        [*wrapper, sys.executable, "-c", code],
        cwd=ROOT,
        env=env,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        process_group=0,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def run_in_subprocess(scenario, *arguments, **settings):
    """Runs a test module's function in a new process, and checks that it succeeds."""
    with in_subprocess(scenario, *arguments, **settings) as process:
        assert process.wait(200) == 0


def say(word):
    print(word, flush=True)


def expect(process, word):
    """Waits until the process has called `say(word)`."""
    assert word in map(str.strip, process.stdout)
