"""The local executor's worker processes, which are loky's and stay warm between calls.

Each process has a loky pool to itself, so that it can be addressed directly and can die alone. A whole call
runs as one loky task, and its batches travel through a pipe. With a task for each batch, loky would retire
any process whose memory had grown, as that of a worker with a cache does.
"""

import atexit
import gc
import mmap
import multiprocessing
import os
import pickle
import shutil
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Mapping
from concurrent import futures
from contextlib import suppress
from multiprocessing import resource_tracker
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle
import psutil
from joblib.externals.loky import ProcessPoolExecutor

from orchestrator.executors import own_modules
from orchestrator.executors.own_modules import ModuleState, SourceFile
from orchestrator.executors.process_state import is_alive
from orchestrator.executors.remote import THREAD_VARIABLES, CallerEnvironment, RemoteWorker, SerializedBatch

#: The messages that a process takes besides batches.
DROP_BATCH, _END_CALL = "drop", "end"
#: An idle process ends after this long, as joblib's do.
_IDLE_SECONDS = 300
_CALLER_POLL_SECONDS = 0.5
#: An array of at least this size is shared through a file.
_MIN_MAPPED_BYTES = 2**20

_warm: list["WorkerProcess"] = []
_warm_lock = threading.Lock()


def warm_count() -> int:
    """How many idle processes a call could use without starting any."""
    return sum(process.is_usable() for process in _warm.copy())


class WorkerProcess:
    """The driver's side of one process. It serves one call at a time, from `begin_call` to `end_call`."""

    def __init__(self) -> None:
        """Start the process, without waiting for it."""
        #: The user's modules that the process has imported.
        self._imported: dict[str, SourceFile] = {}
        self._call_began = 0.0
        self._pipe, workers_end = multiprocessing.Pipe()
        self._pool = ProcessPoolExecutor(
            max_workers=1,
            timeout=_IDLE_SECONDS,
            initializer=_initialise,
            initargs=(workers_end, os.getpid()),
            # A crash is reported with its candidate, so the worker need not print a stack.
            env={**dict.fromkeys(THREAD_VARIABLES, "1"), "PYTHONFAULTHANDLER": ""},
        )
        if sys.platform != "win32":
            # The new process inherits this thread's signal mask, so Ctrl-C cannot break its imports.
            # Starting the resource tracker unblocks the signal, so that has to come first.
            resource_tracker.ensure_running()
            signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        with workers_end:
            self._task: futures.Future[Any] = self._pool.submit(os.getpid)
        self._idle_since = time.monotonic()
        self._process: psutil.Process | None = None
        #: 0 until the process has started.
        self.pid = 0
        #: Whether it was started for the present call.
        self.is_new = True

    @classmethod
    def acquire(cls, modules: Mapping[str, ModuleState]) -> "WorkerProcess":
        """Take a warm process that has imported no other version of the user's modules, or start one."""
        while True:
            with _warm_lock:
                process = _warm.pop(0) if _warm else None
            if process is None:
                return cls()
            if own_modules.are_current(process._imported, modules) and process.is_usable():
                return process
            process.discard()

    def is_usable(self) -> bool:
        """Whether an idle process is alive, and not about to time out."""
        if time.monotonic() - self._idle_since >= _IDLE_SECONDS - 5:
            return False
        with suppress(OSError):
            return not self._pipe.poll()  # An idle process sends nothing, so a readable pipe has closed.
        return False

    def wait_for_start(self, timeout: float) -> bool:
        """Return whether the process has started."""
        if not self.pid and futures.wait([self._task], timeout).done:
            self.pid = self._task.result()
            self._process = psutil.Process(self.pid)
        return bool(self.pid)

    def begin_call(self, caller: CallerEnvironment, data_folder: Path) -> None:
        """The process removes `data_folder` if the caller is killed."""
        self._call_began = time.time()
        self._task = self._pool.submit(_serve_call, caller, data_folder)

    def send(self, message: SerializedBatch | str) -> None:
        self._pipe.send(message)

    def receive(self, timeout: float) -> bytes | None:
        """The next pickled update, or None if none came in time. Raises EOFError if the process has died."""
        if self._pipe.poll(timeout):
            return self._pipe.recv_bytes()
        if not is_alive(self._process):  # A child that a fit has forked can keep the pipe open.
            raise EOFError
        return None

    def end_call(self) -> None:
        self.send(_END_CALL)
        for name, source in self._task.result().items():
            self._imported.setdefault(name, source.imported_after(self._call_began))

    def keep_warm(self) -> None:
        self._idle_since, self.is_new = time.monotonic(), False
        with _warm_lock:
            _warm.append(self)

    def kill(self) -> None:
        """End the process and any that its fits have started, without waiting."""
        if self._process is None:
            self._pool.shutdown(wait=False, kill_workers=True)
            return
        with suppress(psutil.Error):
            for process in [self._process, *self._process.children(recursive=True)]:
                process.kill()

    def discard(self) -> None:
        """End the process, wait for it, and close its pipe."""
        self._pool.shutdown(kill_workers=True)
        self._pipe.close()


def _reset_after_fork() -> None:
    """The warm processes belong to the parent."""
    global _warm_lock
    _warm_lock = threading.Lock()
    _warm.clear()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_reset_after_fork)


class MappedPickle(NamedTuple):
    """A pickle whose large arrays are in files, so that all workers can map one copy of them."""

    pickled: bytes
    files: list[str]


def dump_mapped(folder: Path, value: object) -> MappedPickle:
    files = []

    def keep_in_pickle(buffer: pickle.PickleBuffer) -> bool:
        content = buffer.raw()
        if content.nbytes < _MIN_MAPPED_BYTES:
            return True
        with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
            file.write(content)
        files.append(file.name)
        return False

    return MappedPickle(cloudpickle.dumps(value, protocol=5, buffer_callback=keep_in_pickle), files)


# The rest of this module runs in the worker process.

_pipe: Any = None
_data_folder: Path | None = None


def _initialise(pipe: Any, caller_pid: int) -> None:
    global _pipe
    _pipe = pipe
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The caller handles Ctrl-C, and kills the busy workers.
    if sys.platform != "win32":  # A program that a fit starts must not keep the pipe open after a crash.
        os.set_inheritable(pipe.fileno(), False)
    gc.freeze()  # Scanning the libraries' objects for garbage would only slow the fits.
    atexit.register(os._exit, 0)  # The caller's exit waits for this one, so skip Python's clean-up.
    threading.Thread(target=_exit_with_caller, args=(caller_pid,), daemon=True).start()


def _exit_with_caller(pid: int) -> None:
    with suppress(psutil.Error):
        caller = psutil.Process(pid)
        while is_alive(caller):
            time.sleep(_CALLER_POLL_SECONDS)
    _remove_data_and_exit()


def _remove_data_and_exit() -> None:
    if _data_folder is not None:
        shutil.rmtree(_data_folder, ignore_errors=True)
    os._exit(1)


def _serve_call(caller: CallerEnvironment, data_folder: Path) -> dict[str, SourceFile]:
    """Run the batches of one call. Return the user's modules that this process has imported."""
    global _data_folder
    _data_folder = data_folder
    try:
        _run_batches(RemoteWorker(cpus=1, get=_load_mapped, caller=caller))
    except (EOFError, ConnectionError):  # The caller has gone.
        _remove_data_and_exit()
    except BaseException:  # A fit that calls `sys.exit` counts as a crash.
        os._exit(1)
    return own_modules.source_files()


def _run_batches(worker: RemoteWorker) -> None:
    while (message := _pipe.recv()) != _END_CALL:
        if message == DROP_BATCH:  # The batch that it was meant for has ended already.
            continue
        worker.accept(message)
        done = False
        while not done:
            update, done = worker.advance()
            print(end="", flush=True)  # Flush what the fits have printed.
            _pipe.send_bytes(update)
            if not done and _pipe.poll():  # The only message that comes during a batch is DROP_BATCH.
                update, done = worker.drop()
                _pipe.send_bytes(update)


def _load_mapped(stored: MappedPickle) -> Any:
    """The large arrays are read-only."""
    return pickle.loads(stored.pickled, buffers=map(_map_file, stored.files))


def _map_file(path: str) -> mmap.mmap:
    with open(path, "rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
