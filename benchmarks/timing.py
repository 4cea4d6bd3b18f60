"""Times one contender in a process of its own, and watches the memory of all that it starts."""

import multiprocessing
import os
import signal
import time
import warnings
from contextlib import suppress
from statistics import median
from typing import Any, NamedTuple

import psutil

_SAMPLE_SECONDS = 0.5
#: After its first call, a contender repeats the job untimed until it has run this long, and is then warm.
_WARM_UP = 4.0


class Timing(NamedTuple):
    seconds: list[float]
    #: The highest sampled sum of proportional set sizes.
    megabytes: float
    answer: Any


def measure(prepare, repeats, limit=None):
    """None if one call takes longer than `limit` seconds."""
    ours, theirs = multiprocessing.Pipe()
    child = multiprocessing.get_context("fork").Process(target=_child, args=(prepare, repeats, theirs))
    child.start()
    theirs.close()
    seconds, peak, answer = [], 0, None
    try:
        while len(seconds) < repeats:
            ours.recv()
            started = time.monotonic()
            while not ours.poll(_SAMPLE_SECONDS):
                peak = max(peak, _memory(child.pid))
                if limit and time.monotonic() - started > limit:
                    return None
            elapsed, answer = ours.recv()
            seconds.append(elapsed)
        return Timing(seconds, max(peak, _memory(child.pid)) / 2**20, answer)
    finally:
        _end(child)


def cold_and_warm(prepare, processes, warm_calls, limit=None):
    """Median seconds of the first call in a new process, and of the calls after it. None if over `limit`."""
    runs = []
    while len(runs) < processes and None not in runs:
        runs.append(measure(prepare, 1 + warm_calls, limit))
    if None in runs:
        return None
    cold, warm = median(run.seconds[0] for run in runs), [s for run in runs for s in run.seconds[1:]]
    return Timing(
        [cold, *([median(warm)] if warm else [])], max(run.megabytes for run in runs), runs[0].answer
    )


def _child(prepare, repeats, pipe):
    warnings.simplefilter("ignore")
    os.environ["PYTHONWARNINGS"] = "ignore"  # loky's tracker would report what a killed contender left.
    call = prepare()
    time.sleep(0.2)
    warm_at = time.monotonic() + _WARM_UP
    for number in range(repeats):
        while number and time.monotonic() < warm_at:
            call()
        pipe.send("starting")
        started = time.perf_counter()
        answer = call()
        pipe.send((time.perf_counter() - started, answer))
    signal.pause()


def _family(pid):
    parent = psutil.Process(pid)
    return [parent, *parent.children(recursive=True)]


def _memory(pid):
    total = 0
    for process in _family(pid):
        with suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total


def _end(child):
    """Ray's head and joblib's tracker clean up when they are orphaned, so they get a moment for that."""
    family = _family(child.pid)[1:]
    os.kill(child.pid, signal.SIGKILL)
    child.join()
    for process in psutil.wait_procs(family, timeout=1.5)[1]:
        with suppress(psutil.Error):
            process.kill()
