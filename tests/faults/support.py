"""Estimators that misbehave on cue, and a way to play a scenario in a process of its own."""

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

from tests.estimators import X_TINY, Bowl, notes

ROOT = Path(__file__).parents[2]
ONE_SPLIT = [(range(10), range(10, 20))]
on_workers = pytest.mark.parametrize("backend", ["local", "ray"])


def spin():
    """Sleeps in C and keeps the GIL, so that no Python thread or signal handler can run."""
    while True:
        ctypes.PyDLL(None).sleep(3600)


def segfault():
    import resource

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    ctypes.string_at(0)


DEEDS = {
    None: lambda: None,
    "spin": spin,
    "segfault": segfault,
    "os._exit": lambda: os._exit(3),
    "sys.exit": lambda: sys.exit(3),
    "raise": lambda: 1 / 0,
}


class Unruly(Bowl):
    """Does the deed that its `tag` names, in every fit."""

    def fit(self, X, y=None):
        super().fit(X, y)
        DEEDS[self.tag]()
        return self


class UnrulyAtLast(Bowl):
    """Does so only when fitted on all rows."""

    def fit(self, X, y=None):
        super().fit(X, y)
        DEEDS[self.tag if len(X) == len(X_TINY) else None]()
        return self


class UnrulyStep(TransformerMixin, BaseEstimator):
    def __init__(self, deed=None):
        self.deed = deed

    def fit(self, X, y=None):
        DEEDS[self.deed]()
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


def outcome(result):
    """All that a seed decides."""
    trials = result.trials.to_pydict()
    folds = result.folds.select(["trial", "fold", "status"]).to_pydict()
    return repr(({k: v for k, v in trials.items() if not k.endswith("_time")}, folds, result.stop_reason))


def statuses(search):
    return search.result_.trials["status"].to_pylist()


def pids(search):
    return set(search.result_.folds["pid"].to_pylist())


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
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


@contextmanager
def playing(scenario, *arguments, env=None, wrapper=()):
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


def play(scenario, *arguments, **settings):
    with playing(scenario, *arguments, **settings) as process:
        assert process.wait(200) == 0


def say(word):
    print(word, flush=True)


def expect(process, word):
    assert word in map(str.strip, process.stdout)
