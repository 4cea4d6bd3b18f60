"""The executor that fits in the caller's own thread."""

import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from queue import Empty, SimpleQueue
from types import FrameType
from typing import Any

from orchestrator.evaluation.context import SETTINGS_LOCK, FitContext
from orchestrator.evaluation.job import Batch, Job
from orchestrator.evaluation.worker import Worker, WorkerUpdate
from orchestrator.executors.base import Executor, Listener, WorkerHandle
from orchestrator.scheduling.batching import Costs

#: On Windows, Ctrl-C is noticed only between two waits.
_POLL_SECONDS = 0.1


class Inline(Executor, WorkerHandle):
    """An executor and its only worker, which is the thread that calls `serve`."""

    name = "inline"
    costs = Costs(report=2e-4, batch=2e-4)
    capacity = 1

    def __init__(self, listener: Listener, jobs: Sequence[Job], fit_context: FitContext) -> None:
        self.executor = self
        self._listener, self._jobs = listener, jobs
        self._worker = Worker(fit_context, cpus=1)
        self._inbox: SimpleQueue[Batch | Callable[[], None] | None] = SimpleQueue()

    def scale(self, workers: int) -> None:
        """There is nothing to start."""

    def close(self, hurry: bool) -> None:
        self.release()

    def submit(self, batch: Batch) -> None:
        self._inbox.put(batch)

    def call(self, function: Callable[[], None]) -> None:
        """Have the caller's thread run a function, after its current batch."""
        self._inbox.put(function)

    def release(self) -> None:
        self._inbox.put(None)

    def kill(self) -> None:
        """A thread cannot be killed, so it stops when the current fit returns."""
        self.release()

    def serve(self, lock: AbstractContextManager[Any]) -> None:
        """Run batches until released. Other threads hold `lock` while they run a searcher or a scorer."""
        with self._noticing_ctrl_c():
            self._listener.joined(self)
            while True:
                with suppress(Empty):
                    if (item := self._inbox.get(timeout=_POLL_SECONDS)) is None:
                        return
                    if isinstance(item, Batch):
                        self._run(item, lock)
                    else:
                        item()

    def _run(self, batch: Batch, lock: AbstractContextManager[Any]) -> None:
        self._worker.accept(self._jobs[batch.job], batch)
        update = WorkerUpdate()
        while not update.done:
            try:
                update = self._advance(lock)
            except BaseException:
                self._listener.reported(self, self._worker.take_update())  # Keep the finished folds.
                raise
            wanted = self._listener.reported(self, update)
            if not wanted and not update.done:
                update = WorkerUpdate(done=True)
                self._listener.reported(self, update)

    def _advance(self, lock: AbstractContextManager[Any]) -> WorkerUpdate:
        # A searcher on another thread saves and restores the same process-wide settings. If the two
        # overlapped, one would restore what the other had set, and that would outlast the call.
        with SETTINGS_LOCK, ExitStack() as settings:
            with lock:
                settings.enter_context(self._worker.settings())
            try:
                return self._worker.advance()
            finally:
                with lock:
                    settings.close()

    @contextmanager
    def _noticing_ctrl_c(self) -> Iterator[None]:
        """Some estimators, such as scikit-learn's networks, swallow Ctrl-C and return half trained."""
        handler = signal.getsignal(signal.SIGINT)
        if not callable(handler) or threading.current_thread() is not threading.main_thread():
            yield
            return

        def on_sigint(number: int, frame: FrameType | None) -> None:
            try:
                handler(number, frame)
            except KeyboardInterrupt:
                self._worker.interrupted = True
                raise

        signal.signal(signal.SIGINT, on_sigint)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, handler)
