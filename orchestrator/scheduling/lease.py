"""The driver's record of a batch that is out."""

from dataclasses import dataclass

from orchestrator.evaluation.job import Batch, FitStart
from orchestrator.scheduling.backlog import Work
from orchestrator.scheduling.request import Request


@dataclass(eq=False)
class Lease:
    """A batch that a worker holds."""

    batch: Batch
    works: list[Work]
    fits: int
    request: Request
    #: When the worker last reported, and the fit that it said would come next.
    heard: float
    next_fit: FitStart | None = None
