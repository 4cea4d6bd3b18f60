"""The interface between the dispatcher and an executor.

An executor starts workers and passes on what they report. The dispatcher, which is its `Listener`, makes
every decision: what runs where, when a fit has taken too long, and what is run again after a crash.

To add one, subclass `Executor` and `WorkerHandle`, and add it to `options.ExecutorName` and to
`Dispatcher._start`. `local.py` is the shortest example, and `remote.py` has what a worker in another process
needs. The calls come in this order:

1. The dispatcher constructs the executor, and calls `scale(n)` at every tick, some twenty times a second.
2. When a new worker is ready, the executor calls `listener.joined(worker)`.
3. The dispatcher calls `worker.submit(batch)`. The worker runs the batch with an `evaluation.worker.Worker`.
4. The executor passes each of its updates to `listener.reported(worker, update)`, in order. The last one has
   `done` set and makes the worker idle, so that step 3 can follow again.
5. The dispatcher ends each worker that has joined: with `release()` if it is idle, or else with `kill()`.
   If a worker dies first, the executor calls `listener.lost(worker, ...)`, and `scale` replaces it.
6. The dispatcher calls `close()`, once.

The dispatcher holds its lock while it calls any method but `close`. So those methods must return at once, and
leave the listener to be called from threads of the executor's own (see `start_thread`). Before a call to the
listener returns, it may submit to, release or kill any worker, including the one that the call is about.
"""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, Protocol

import sklearn

from orchestrator.evaluation.context import THREAD_PREFIX
from orchestrator.evaluation.job import Batch
from orchestrator.evaluation.worker import WorkerUpdate
from orchestrator.scheduling.batching import Costs, Packing
from orchestrator.scheduling.failures import WorkerFailure


class Executor(ABC):
    """The workers of one kind, for one call. A subclass must set `name`, `costs` and `capacity`."""

    #: The backend's name, as a result shows it.
    name: ClassVar[str]
    #: Its overheads, from which the sizes of its batches are chosen.
    costs: ClassVar[Costs]
    #: How many workers it can run at present.
    capacity: int
    #: How tasks are grouped into its batches.
    packing = Packing.FOLDS
    #: Whether it is still waiting for its first node. That time counts towards no budget.
    waiting_for_node = False
    #: Whether a refit needs resources that only its workers have, and so cannot run in the caller.
    runs_refits = False

    @abstractmethod
    def scale(self, workers: int) -> None:
        """Start workers until there are this many, counting those that are still starting. End none."""

    @abstractmethod
    def close(self, hurry: bool) -> None:
        """Free its resources. This may block, but with `hurry` (after Ctrl-C or an error) for only a second.

        The workers that have joined are already released or killed. One that joins later is released at once.
        """


class WorkerHandle(ABC):
    """The driver's side of one worker. A subclass must set `executor`, and be hashable by identity."""

    executor: Executor
    #: The worker's host name and process id, which are recorded if it is ended in a fit.
    node = ""
    pid = 0

    @abstractmethod
    def submit(self, batch: Batch) -> None:
        """Have an idle worker run a batch. `batch.job` is the position of its job among the call's jobs."""

    @abstractmethod
    def release(self) -> None:
        """Let an idle worker go. It gets no more batches."""

    @abstractmethod
    def kill(self) -> None:
        """End a worker in the middle of a fit. Whatever is reported about it afterwards is ignored."""

    def seconds_waited(self) -> float:
        """For how many seconds the executor has been waiting for the worker's next update.

        Override this, or `fit_timeout` will end no fit. Leave out any time in which an update could not have
        been read: a busy driver must not make a quick fit look slow.
        """
        return 0.0


class Listener(Protocol):
    """Receives an executor's events. Any thread may call it."""

    def joined(self, worker: WorkerHandle) -> None:
        """A worker is ready for its first batch."""

    def reported(self, worker: WorkerHandle, update: WorkerUpdate) -> bool:
        """Take an update, and return whether the worker should go on with its batch.

        After False for an update that is not `done`, the worker should drop the rest of the batch, and must
        still report `WorkerUpdate(done=True)`.
        """

    def lost(self, worker: WorkerHandle, failure: WorkerFailure) -> None:
        """A worker has died. The unfinished part of its batch is scheduled again."""

    def failed(self, executor: Executor, error: BaseException) -> None:
        """The whole executor cannot go on. The call falls back to another one, or ends with `error`."""

    def look_ahead(self) -> None:
        """Optional: the submitted batches are under way, so searchers may use this thread to propose more."""

    def describe(self, job: int, trials: list[int]) -> dict[str, Any]:
        """Optional: the status and mean scores of the best of these trials, for the executor's own logs."""


def start_thread(
    name: str, work: Callable[[], None], on_error: Callable[[BaseException], None]
) -> threading.Thread:
    """Run `work` on a daemon thread that has this thread's scikit-learn configuration."""
    config = sklearn.get_config()

    def main() -> None:
        sklearn.set_config(**config)
        try:
            work()
        except BaseException as error:
            on_error(error)

    thread = threading.Thread(target=main, name=f"{THREAD_PREFIX}-{name}", daemon=True)
    thread.start()
    return thread
