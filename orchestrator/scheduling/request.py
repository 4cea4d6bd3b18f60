"""What the planner needs to know of a worker that asks for work."""

from enum import Enum, auto
from math import inf
from typing import NamedTuple


class Packing(Enum):
    """How (candidate, fold) pairs are put together in a batch."""

    #: In turn, so that the workers finish one candidate together before they begin the next.
    FOLDS = auto()
    #: A candidate's folds stay with one worker, unless another would idle.
    CANDIDATES = auto()
    #: A batch has exactly one candidate, and no other worker gets any of its folds.
    ONE_CANDIDATE = auto()


class Costs(NamedTuple):
    """An executor's overheads, in seconds."""

    #: Of one report from a worker.
    report: float
    #: Of giving a worker its next batch.
    batch: float
    #: Of replacing a worker that was killed. Infinite for one that cannot be.
    restart: float = inf


class Request(NamedTuple):
    costs: Costs
    packing: Packing = Packing.FOLDS
    #: How many workers share the work.
    slots: int = 1
    #: Whether the worker is the caller's own process, and whether it then takes only what no other can.
    is_caller: bool = False
    last_resort: bool = False
    #: The worker gives the rest of its batch back after this long.
    longest: float = inf
