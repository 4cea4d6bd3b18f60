"""loky's worker processes, kept warm between calls.

Each has an executor to itself, so that it can be sent work by name and can die alone. A whole call is one
of loky's tasks, with a pipe for its messages: between two tasks loky retires a process that has grown, as
one with a cache does.
"""

import atexit
import gc
import multiprocessing
import os
import shutil
import signal
import sys
import threading
import time
from collections.abc import Mapping
from concurrent import futures
from contextlib import suppress
from multiprocessing import resource_tracker
from pathlib import Path
from typing import Any

import psutil
from joblib.externals.loky import ProcessPoolExecutor

from orchestrator.executors import mapped_files, own_modules
from orchestrator.executors.liveness import is_alive
from orchestrator.executors.own_modules import ModuleState, SourceFile
from orchestrator.executors.remote import THREAD_VARIABLES, CallerEnvironment, RemoteWorker, SerializedBatch

DROP, _END = "drop", "end"
#: An idle process ends after this long, as joblib's do.
_IDLE_SECONDS = 300
_OWNER_CHECK_SECONDS = 0.5

_lock = threading.Lock()
_warm: list["WorkerProcess"] = []


def warm_count() -> int:
    return sum(process.is_usable() for process in _warm.copy())


class WorkerProcess:
    """One worker process. It serves one call at a time, between `begin` and `end`."""

    def __init__(self) -> None:
        """Returns at once, while the process starts."""
        #: The user's modules that it has imported, and when its latest call began.
        self._imported: dict[str, SourceFile] = {}
        self._began = 0.0
        self._pipe, workers_end = multiprocessing.Pipe()
        self._executor = ProcessPoolExecutor(
            max_workers=1,
            timeout=_IDLE_SECONDS,
            initializer=_initialise,
            initargs=(workers_end, os.getpid()),
            # A crash is reported with its candidate, so the worker prints no stack.
            env={**dict.fromkeys(THREAD_VARIABLES, "1"), "PYTHONFAULTHANDLER": ""},
        )
        if sys.platform != "win32":  # A new process inherits this, so Ctrl-C does not break its imports.
            resource_tracker.ensure_running()  # Starting that unblocks the signal, so it comes first.
            signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        with workers_end:
            self._task: futures.Future[Any] = self._executor.submit(os.getpid)
        self._idle_since = time.monotonic()
        self._process: psutil.Process | None = None
        self.pid = 0
        #: Whether the present call has started it.
        self.is_new = True

    @classmethod
    def take(cls, modules: Mapping[str, ModuleState]) -> "WorkerProcess":
        """A warm process that has seen no other version of the user's modules, or else a new one."""
        while True:
            with _lock:
                process = _warm.pop(0) if _warm else None
            if process is None:
                return cls()
            if process._is_current(modules) and process.is_usable():
                return process
            process.discard()

    def _is_current(self, modules: Mapping[str, ModuleState]) -> bool:
        return all(
            source == (modules[name].source if name in modules else own_modules.present_source(name, source))
            for name, source in self._imported.items()
        )

    def is_usable(self) -> bool:
        """An idle process says nothing, so a pipe that can be read is one that has closed."""
        with suppress(OSError):
            return time.monotonic() - self._idle_since < _IDLE_SECONDS - 5 and not self._pipe.poll()
        return False

    def has_started(self, wait: float) -> bool:
        if not self.pid and futures.wait([self._task], wait).done:
            self.pid = self._task.result()
            self._process = psutil.Process(self.pid)
        return bool(self.pid)

    def begin(self, place: CallerEnvironment, folder: Path) -> None:
        """The process removes `folder` if the caller is killed."""
        self._began = time.time()
        self._task = self._executor.submit(_serve, place, folder)

    def send(self, message: SerializedBatch | str) -> None:
        self._pipe.send(message)

    def receive(self, wait: float) -> bytes | None:
        """None if nothing has come in that time."""
        if self._pipe.poll(wait):
            return self._pipe.recv_bytes()
        if not is_alive(self._process):  # A child that a fit has forked can keep the pipe open.
            raise EOFError
        return None

    def end(self) -> None:
        self.send(_END)
        for name, source in self._task.result().items():
            # Of a file that changed during the call, the process may have either version.
            is_certain = (source.modified or 0) < self._began
            self._imported.setdefault(name, source if is_certain else source._replace(modified=0))

    def keep_warm(self) -> None:
        self._idle_since, self.is_new = time.monotonic(), False
        with _lock:
            _warm.append(self)

    def kill(self) -> None:
        """End the process, with those that a fit has started, and do not wait."""
        if self._process is None:
            self._executor.shutdown(wait=False, kill_workers=True)
            return
        with suppress(psutil.Error):
            for each in [self._process, *self._process.children(recursive=True)]:
                each.kill()

    def discard(self) -> None:
        self._executor.shutdown(kill_workers=True)
        self._pipe.close()


def _forget_in_fork() -> None:
    """The processes are the parent's."""
    global _lock
    _lock = threading.Lock()
    _warm.clear()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_forget_in_fork)

# What follows runs in the worker process.

_pipe: Any = None
_folder: Path | None = None


def _initialise(pipe: Any, owner: int) -> None:
    global _pipe
    _pipe = pipe
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the caller, which ends what it must.
    if sys.platform != "win32":  # A program that a fit starts is not to keep the pipe open after a crash.
        os.set_inheritable(pipe.fileno(), False)
    gc.freeze()  # The libraries' objects are no garbage, and searching them would slow the fits.
    atexit.register(os._exit, 0)  # The caller's exit waits for this one's, which need not unload anything.
    threading.Thread(target=_end_with, args=(owner,), daemon=True).start()


def _end_with(pid: int) -> None:
    with suppress(psutil.Error):
        owner = psutil.Process(pid)
        while is_alive(owner):
            time.sleep(_OWNER_CHECK_SECONDS)
    _abandon()


def _abandon() -> None:
    if _folder is not None:
        shutil.rmtree(_folder, ignore_errors=True)
    os._exit(1)


def _serve(place: CallerEnvironment, folder: Path) -> dict[str, SourceFile]:
    """Returns the user's modules that the process has imported."""
    global _folder
    _folder = folder
    try:
        _run_shipments(RemoteWorker(cpus=1, get=mapped_files.get, place=place))
    except (EOFError, ConnectionError):
        _abandon()
    except BaseException:  # A fit's call to exit is a crash like any other.
        os._exit(1)
    return own_modules.sources()


def _run_shipments(worker: RemoteWorker) -> None:
    while (message := _pipe.recv()) != _END:
        if message == DROP:  # Its batch has ended.
            continue
        worker.accept(message)
        done = False
        while not done:
            packed, done = worker.advance()
            print(end="", flush=True)
            _pipe.send_bytes(packed)
            if not done and _pipe.poll():
                packed, done = worker.drop()
                _pipe.send_bytes(packed)
