"""The interface between the dispatcher and an executor."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, Protocol

import sklearn

from orchestrator.evaluation.context import THREAD_PREFIX
from orchestrator.evaluation.job import Batch
from orchestrator.evaluation.worker import WorkerUpdate
from orchestrator.scheduling.losses import Loss
from orchestrator.scheduling.request import Costs, Packing


class Executor(ABC):
    """Starts workers, and tells its `Listener` what becomes of them. No method but `close` may block."""

    #: What a result says that it ran on.
    name: ClassVar[str]
    costs: ClassVar[Costs]
    packing = Packing.FOLDS
    #: How many workers it has room for at present.
    room: int
    #: Whether it has never had a node to run on, so that the time is charged to no budget.
    waiting_for_node = False
    #: Whether a refit needs what only its workers have.
    runs_refits = False

    @abstractmethod
    def scale(self, workers: int) -> None:
        """Start workers until there are this many. It is called at every tick, and ends no worker."""

    @abstractmethod
    def close(self, hurry: bool) -> None:
        """Give up what it holds; with `hurry`, within a second. Its workers are released or killed."""


class WorkerHandle(ABC):
    """The driver's side of one worker. No method may block."""

    executor: Executor
    #: Where it runs.
    node = ""
    pid = 0

    @abstractmethod
    def submit(self, batch: Batch) -> None:
        """Have an idle worker run a batch."""

    @abstractmethod
    def release(self) -> None:
        """Let an idle worker go."""

    @abstractmethod
    def kill(self) -> None:
        """End a worker in mid-fit."""

    def silence(self) -> float:
        """How long the driver has listened in vain for its next report.

        A busy driver reads reports late, so the time since the last one does not show how long a fit takes.
        """
        return 0.0


class Listener(Protocol):
    """What an executor tells, from any thread. A call may submit a batch to any idle worker."""

    def joined(self, worker: WorkerHandle) -> None:
        """A worker is ready for its first batch."""

    def reported(self, worker: WorkerHandle, report: WorkerUpdate) -> bool:
        """Returns whether the worker is to go on. If not, it drops its batch and reports that it is done."""

    def lost(self, worker: WorkerHandle, loss: Loss) -> None:
        """A worker has died."""

    def failed(self, executor: Executor, error: BaseException) -> None:
        """The executor cannot go on."""

    def look_ahead(self) -> None:
        """The workers have their batches, so a searcher may use the time."""

    def describe(self, job: int, trials: list[int]) -> dict[str, Any]:
        """How some candidates of one search stand, for a log."""


def start_thread(
    name: str, work: Callable[[], None], on_error: Callable[[BaseException], None]
) -> threading.Thread:
    """A daemon thread with this thread's scikit-learn configuration."""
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
