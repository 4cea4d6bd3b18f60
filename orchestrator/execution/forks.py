"""Forks of the caller, which give a job that is too short for Ray's start all the cores.

A fork has the data and the imports already, so it is at work in milliseconds. It also inherits every open
connection and lock, so only the code of libraries that are known to bear this is run in one.
"""

import gc
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
import warnings
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from multiprocessing.connection import Connection, wait
from typing import NoReturn

import psutil
from joblib import cpu_count, parallel_config

from orchestrator.evaluation.cache import weigh
from orchestrator.evaluation.job import Dataset, Job
from orchestrator.evaluation.surroundings import Surroundings, thread_limit
from orchestrator.evaluation.worker import Report, Worker
from orchestrator.execution.libraries import is_stock
from orchestrator.execution.local_ray import ray_status
from orchestrator.execution.options import Options
from orchestrator.execution.reports import pack_report, unpack_report
from orchestrator.planning.planner import Lease, Planner
from orchestrator.results import pickles

#: What a fork costs, in seconds: to settle in, and to copy the page tables of each byte of the caller.
_PRICE, _PRICE_PER_BYTE = 0.03, 1e-11
#: Less work than this, in seconds, is done sooner without forks.
_LEAST_WORK = 0.3
#: With this many rows the first fit is taken to be long. With fewer, the caller makes and times it.
_MANY_ROWS = 3000
_STRETCH = 0.25
#: Restarting BLAS's threads after a fork takes a tenth of a second, which shows in a job shorter than this.
_BRIEF = 2.0
#: A fork that has work and uses no CPU for this long is waiting for a thread that it did not inherit.
_STALL = 2.0
#: A fork holds about this many copies of the data: its fold, the fit's own, and what the fit makes of that.
_COPIES = 3


class Forks:
    def __init__(self, planner: Planner, options: Options, surroundings: Surroundings) -> None:
        self._planner, self._surroundings = planner, surroundings
        self._forks: list[_Fork] = []
        self._ended: list[_Fork] = []
        self._one_thread, self._started = ExitStack(), time.monotonic()
        self._vetted: set[int] = set()
        self._cores = min(_cores_to_fork_for(options), _room_for_forks(planner.jobs))
        self._price: float = _PRICE + _PRICE_PER_BYTE * psutil.Process().memory_info().rss
        self._large = any(len(job.splits[0].train) >= _MANY_ROWS for job in planner.jobs if job.splits)
        #: Whether one has died or stalled. There are none after that.
        self.lost = False

    @property
    def possible(self) -> bool:
        return self._cores > 1

    @property
    def working(self) -> bool:
        return self.possible and bool(self._forks)

    def feed(self, may_add: bool) -> None:
        """Give each idle fork a bundle, and add forks while one more would save more time than it costs.

        The last fit of all is left to the caller, where it may use every thread and need not be pickled.
        """
        while self.possible:
            fork = next((fork for fork in self._forks if fork.lease is None), None)
            if (fork is None and not (may_add and self._pays())) or self._planner.demand() < 2:
                return
            if (lease := self._planner.take(self._cores)) is None:
                return
            if not self._hand_over(lease, fork):
                self._planner.deliver(lease, Report(done=True))
                self._cores = 1

    def _pays(self) -> bool:
        count = len(self._forks)
        if count == self._cores:
            return False
        work = self._planner.seconds_of_work(untimed=_LEAST_WORK if self._large else 0.0)
        return work / (count * (count + 1)) > self._price if count else work > _LEAST_WORK + 2 * self._price

    def _hand_over(self, lease: Lease, fork: "_Fork | None") -> bool:
        number = lease.bundle.job
        code: list[object] = [member.params for unit in lease.bundle.units for member in unit.members]
        if number not in self._vetted:
            code += [_code_of(self._planner.jobs[number]), self._surroundings.config]
        if not is_stock(code):
            return False
        self._vetted.add(number)
        try:
            (fork or self._add()).begin(lease)
        except OSError:
            return False
        return True

    def _add(self) -> "_Fork":
        if not self._forks:  # A fork inherits this limit, and none of the threads.
            self._one_thread.enter_context(thread_limit(1))
            self._planner.ran_on("forks")
        self._forks.append(_Fork(self._planner.jobs, self._surroundings))
        return self._forks[-1]

    def attend(self, seconds: float) -> bool:
        """Wait for reports and take them in. False, at once, if no fork has work."""
        busy = {fork.connection: (fork, fork.lease) for fork in self._forks if fork.lease}
        if not busy:
            return False
        if not wait(list(busy), 0):
            self._planner.look_ahead()
        ready = wait(list(busy), seconds)
        for connection, (fork, lease) in busy.items():
            try:
                if connection in ready:
                    self._planner.deliver(lease, fork.report())
                fork.check()
            except (EOFError, OSError):
                self.lost, self._cores = True, 1
                self.stop()
                break
            if fork.lease and not self._planner.is_wanted(lease):
                self._end(fork)
        return True

    def stop(self) -> None:
        """End all forks. A brief job does not wait for them to go, and keeps to one thread for its refit."""
        for fork in list(self._forks):
            self._end(fork)
        if time.monotonic() - self._started > _BRIEF:
            self._clear_up()

    def close(self) -> None:
        self.stop()
        self._clear_up()

    def _clear_up(self) -> None:
        while self._ended:
            self._ended.pop().process.join()
        self._one_thread.close()

    def _end(self, fork: "_Fork") -> None:
        fork.process.kill()
        fork.connection.close()
        self._forks.remove(fork)
        # Each holds two file descriptors, and a run of many searches ends hundreds.
        self._ended = [each for each in (*self._ended, fork) if each.process.is_alive()]
        if fork.lease:
            self._planner.deliver(fork.lease, Report(done=True))


def _cores_to_fork_for(options: Options) -> int:
    """macOS's libraries do not survive a fork, and a BLAS call on another of the user's threads may not."""
    alone = all(map(_is_harmless, threading.enumerate()))
    ours = options.mode() == "handover" and options.backend == "auto" and ray_status() != "theirs"
    if sys.platform != "linux" or not alone or not ours or multiprocessing.current_process().daemon:
        return 1
    return min(int(cpu_count()), options.most_workers or sys.maxsize)


def _is_harmless(thread: threading.Thread) -> bool:
    """joblib's pool keeps a thread from its first use on, which only passes messages."""
    ours = thread is threading.current_thread()
    return ours or thread.daemon or type(thread).__module__.startswith("joblib.")


def _room_for_forks(jobs: Sequence[Job]) -> int:
    """Short of memory, the kernel might end the caller rather than a fork."""
    largest = max((weigh(data.X) for data in {job.data for job in jobs}), default=0)
    return int(psutil.virtual_memory().available // max(_COPIES * largest, 1))


def _code_of(job: Job) -> object:
    return replace(job, data=Dataset(type(job.data.X), type(job.data.y)), splits=())


class _Fork:
    def __init__(self, jobs: Sequence[Job], surroundings: Surroundings) -> None:
        self.lease: Lease | None = None
        self.connection, theirs = multiprocessing.Pipe()
        self.process = multiprocessing.get_context("fork").Process(
            target=_serve, args=(theirs, jobs, surroundings), daemon=True
        )
        with theirs, warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # Of threads.
            self.process.start()
        self._checked, self._used = time.monotonic(), None

    def begin(self, lease: Lease) -> None:
        self.connection.send_bytes(pickles.dumps(lease.bundle))
        self.lease, self._checked, self._used = lease, time.monotonic(), None

    def report(self) -> Report:
        report = unpack_report(self.connection.recv_bytes())
        if report.done:
            self.lease = None
        return report

    def check(self) -> None:
        if self.lease and time.monotonic() - self._checked > _STALL:
            used = psutil.Process(self.process.pid).cpu_times()
            if used == self._used and not self.connection.poll():
                raise TimeoutError
            self._checked, self._used = time.monotonic(), used


def _serve(connection: Connection, jobs: Sequence[Job], surroundings: Surroundings) -> NoReturn:
    gc.freeze()  # The caller's garbage is not for this process to finalise.
    for number in signal.valid_signals():  # Nor are its handlers to run here when a group is signalled.
        if callable(signal.getsignal(number)):
            signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_end_with_caller, daemon=True).start()
    parallel_config("sequential")  # The caller's pool or cluster is not this process's to use.
    worker = Worker(surroundings, cpus=1, refit_cpus=1)
    try:
        while True:
            bundle = pickle.loads(connection.recv_bytes())
            worker.accept(jobs[bundle.job], bundle)
            report = Report()
            while not report.done:
                report = worker.advance(_STRETCH)
                print(end="", flush=True)
                connection.send_bytes(pack_report(report, pickles.dumps))
    finally:
        os._exit(1)


def _end_with_caller() -> None:
    if caller := multiprocessing.parent_process():
        caller.join()
        os._exit(1)
