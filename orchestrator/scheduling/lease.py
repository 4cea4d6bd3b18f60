"""The driver's record of a bundle that is out."""

from dataclasses import dataclass

from orchestrator.evaluation.job import Begin, Bundle
from orchestrator.scheduling.backlog import Work
from orchestrator.scheduling.request import Request


@dataclass(eq=False)
class Lease:
    """A bundle that a worker holds."""

    bundle: Bundle
    works: list[Work]
    fits: int
    request: Request
    #: When the worker last reported, and the fit that it said would come next.
    heard: float
    next_fit: Begin | None = None
