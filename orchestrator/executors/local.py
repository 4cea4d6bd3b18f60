"""The executor that runs worker processes on this machine, without Ray."""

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
from orchestrator.executors.base import Executor, Listener, WorkerHandle, start_thread
from orchestrator.executors.processes import DROP_BATCH, WorkerProcess, dump_mapped
from orchestrator.executors.remote import BatchSerializer, CallerEnvironment, NotPortableError, load_update
from orchestrator.scheduling.batching import Costs
from orchestrator.scheduling.failures import ABRUPT_END, WorkerFailure

#: How long `close` waits for the workers to hand their processes back.
_CLOSE_SECONDS = 1.0
_START_POLL_SECONDS = 0.005
_UPDATE_POLL_SECONDS = 0.05


class Local(Executor):
    """Runs up to `capacity` worker processes. With `keep_warm`, they stay alive for the next call."""

    name = "local"
    costs = Costs(report=5e-4, batch=1e-3, restart=1.4)

    def __init__(
        self, listener: Listener, jobs: Sequence[Job], fit_context: FitContext, capacity: int, keep_warm: bool
    ) -> None:
        self.listener, self.capacity, self.keep_warm = listener, capacity, keep_warm
        self._temporary = tempfile.TemporaryDirectory(prefix="orchestrator-data-", ignore_cleanup_errors=True)
        self.data_folder = Path(self._temporary.name)
        self.caller = CallerEnvironment.capture()
        self.serializer = BatchSerializer(jobs, fit_context, partial(dump_mapped, self.data_folder))
        self._workers: list[_LocalWorker] = []
        self.closed = False

    def scale(self, workers: int) -> None:
        self._workers = [worker for worker in self._workers if worker.thread.is_alive()]
        staying = sum(not worker.leaving for worker in self._workers)
        for _ in range(workers - staying):
            self._workers.append(_LocalWorker(self))

    def close(self, hurry: bool) -> None:
        """A process that is still starting is not waited for, and will be warm for the next call."""
        self.closed = True
        deadline = time.monotonic() + _CLOSE_SECONDS
        for worker in self._workers:
            worker.thread.join(max(deadline - time.monotonic(), 0))
        self.serializer.clear()
        self._temporary.cleanup()


class _LocalWorker(WorkerHandle):
    """A thread of the driver that sends batches to one worker process, and reads its updates."""

    executor: Local

    def __init__(self, executor: Local) -> None:
        self.executor, self._listener = executor, executor.listener
        self.leaving = False
        self._killed = False
        #: None tells the thread to end.
        self._inbox: SimpleQueue[Batch | None] = SimpleQueue()
        self._sent_parts: set[int] = set()
        self._seconds_waited = 0.0
        self.thread = start_thread("local", self._main, partial(self._listener.failed, executor))

    def submit(self, batch: Batch) -> None:
        self._inbox.put(batch)

    def release(self) -> None:
        self.leaving = True
        self._inbox.put(None)

    def kill(self) -> None:
        self._killed = True
        self.release()
        self._process.kill()

    def seconds_waited(self) -> float:
        return self._seconds_waited

    def _main(self) -> None:
        self._process = process = WorkerProcess.acquire(self.executor.caller.modules)
        try:
            while not self.executor.closed and not process.wait_for_start(_START_POLL_SECONDS):
                pass
            if not self.executor.closed:
                self._run_batches()
        except (EOFError, OSError, BrokenExecutor) as error:
            self.leaving = True
            process.discard()
            if process.is_new and not process.pid:
                raise RuntimeError("A local worker process ended as it was starting.") from error
            self._listener.lost(self, WorkerFailure(ABRUPT_END, self.node, self.pid))
            return
        if self.executor.keep_warm and not self._killed:
            process.keep_warm()
        else:
            process.discard()

    def _run_batches(self) -> None:
        self._process.begin_call(self.executor.caller, self.executor.data_folder)
        self.node, self.pid = socket.gethostname(), self._process.pid
        self._listener.joined(self)
        while batch := self._inbox.get():
            self._run(batch)
        self._process.end_call()

    def _run(self, batch: Batch) -> None:
        try:
            self._process.send(self.executor.serializer.serialize(batch, self._sent_parts))
        except NotPortableError as error:
            self._listener.reported(self, WorkerUpdate(error=error, done=True))
            return
        self._listener.look_ahead()
        while not (update := self._next_update()).done:
            if not self._listener.reported(self, update):
                with suppress(OSError):  # If the process has died, the next read fails too.
                    self._process.send(DROP_BATCH)
        self._listener.reported(self, update)

    def _next_update(self) -> WorkerUpdate:
        first_poll = last_poll = time.monotonic()
        while (pickled := self._process.receive(_UPDATE_POLL_SECONDS)) is None:
            # Count only to the end of the poll: this thread may have been held up since then.
            self._seconds_waited = last_poll + _UPDATE_POLL_SECONDS - first_poll
            last_poll = time.monotonic()
        self._seconds_waited = 0.0
        return load_update(pickled)
