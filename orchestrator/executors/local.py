"""Worker processes on this machine, without Ray."""

import socket
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from queue import SimpleQueue

from orchestrator.evaluation.context import FitContext
from orchestrator.evaluation.job import Batch, Job
from orchestrator.evaluation.worker import WorkerUpdate
from orchestrator.executors import mapped_files
from orchestrator.executors.base import Executor, Listener, WorkerHandle, start_thread
from orchestrator.executors.processes import DROP, WorkerProcess
from orchestrator.executors.remote import BatchSerializer, CallerEnvironment, NotPortableError, load_update
from orchestrator.scheduling.losses import ABRUPT_END, Loss
from orchestrator.scheduling.request import Costs

#: A worker hands its process back within this long of being released.
_PARTING = 1.0
_START_POLL, _REPORT_POLL = 0.005, 0.05


class Local(Executor):
    """One thread of the driver for each worker process. The processes stay warm for the next call."""

    name = "local"
    costs = Costs(report=5e-4, batch=1e-3, restart=1.4)

    def __init__(
        self, listener: Listener, jobs: Sequence[Job], fit_context: FitContext, room: int, keep_warm: bool
    ) -> None:
        self.listener, self.room, self.keep_warm = listener, room, keep_warm
        self._folder = tempfile.TemporaryDirectory(prefix="orchestrator-data-", ignore_cleanup_errors=True)
        self.folder, self.place = Path(self._folder.name), CallerEnvironment.here()
        self.serializer = BatchSerializer(jobs, fit_context, partial(mapped_files.put, self.folder))
        self._workers: list[_LocalWorker] = []
        self.closed = False

    def scale(self, workers: int) -> None:
        self._workers = [worker for worker in self._workers if worker.thread.is_alive()]
        for _ in range(workers - sum(not worker.leaving for worker in self._workers)):
            self._workers.append(_LocalWorker(self))

    def close(self, hurry: bool) -> None:
        """A process that is still starting is not waited for, and is warm for the next call."""
        self.closed = True
        until = time.monotonic() + _PARTING
        for worker in self._workers:
            worker.thread.join(max(until - time.monotonic(), 0))
        self.serializer.clear()
        self._folder.cleanup()


class _LocalWorker(WorkerHandle):
    executor: Local

    def __init__(self, executor: Local) -> None:
        self.executor, self._listener = executor, executor.listener
        self.leaving = self._killed = False
        self._inbox: SimpleQueue[Batch | None] = SimpleQueue()
        self._sent: set[int] = set()
        self._silence = 0.0
        self.thread = start_thread("local", self._serve, partial(self._listener.failed, executor))

    def submit(self, batch: Batch) -> None:
        self._inbox.put(batch)

    def release(self) -> None:
        self.leaving = True
        self._inbox.put(None)

    def kill(self) -> None:
        self._killed = True
        self.release()
        self._process.kill()

    def silence(self) -> float:
        return self._silence

    def _serve(self) -> None:
        self._process = process = WorkerProcess.take(self.executor.place.modules)
        try:
            while not self.executor.closed and not process.has_started(_START_POLL):
                pass
            if not self.executor.closed:
                self._work()
        except (EOFError, OSError, BrokenExecutor) as error:
            self.leaving = True
            process.discard()
            if process.is_new and not process.pid:
                raise RuntimeError("A local worker process ended as it was starting.") from error
            self._listener.lost(self, Loss(ABRUPT_END, self.node, self.pid))
            return
        if self.executor.keep_warm and not self._killed:
            process.keep_warm()
        else:
            process.discard()

    def _work(self) -> None:
        self._process.begin(self.executor.place, self.executor.folder)
        self.node, self.pid = socket.gethostname(), self._process.pid
        self._listener.joined(self)
        while batch := self._inbox.get():
            self._run(batch)
        self._process.end()

    def _run(self, batch: Batch) -> None:
        try:
            self._process.send(self.executor.serializer.serialize(batch, self._sent))
        except NotPortableError as error:
            self._listener.reported(self, WorkerUpdate(error=error, done=True))
            return
        self._listener.look_ahead()
        while not (report := self._next_report()).done:
            if not self._listener.reported(self, report):
                with suppress(OSError):  # The next read finds out.
                    self._process.send(DROP)
        self._listener.reported(self, report)

    def _next_report(self) -> WorkerUpdate:
        since = asked = time.monotonic()
        while (packed := self._process.receive(_REPORT_POLL)) is None:
            self._silence, asked = asked + _REPORT_POLL - since, time.monotonic()
        self._silence = 0.0
        return load_update(packed)
