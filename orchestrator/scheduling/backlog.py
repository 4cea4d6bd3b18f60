"""The tasks of one search that wait for a worker."""

from collections import deque
from collections.abc import Hashable
from dataclasses import dataclass, field
from heapq import heappop, heappush
from itertools import count

from orchestrator.evaluation.job import Task


@dataclass(slots=True, eq=False)
class Work:
    task: Task
    lane: Hashable = None
    divisible: bool = False
    #: Whether a worker was lost while holding it, so that it has to be run carefully.
    suspect: bool = False
    #: Under a time budget, cheap work goes before its turn: the higher this is, the sooner.
    priority: int = 0

    @property
    def trial(self) -> int:
        """Its first candidate, which stands for the family."""
        return self.task.candidates[0].trial


@dataclass(slots=True, order=True)
class _Entry:
    rank: tuple[int, int, int]
    work: Work | None = field(compare=False)


class Backlog:
    """Earliest candidate first, so that candidates end in order.

    A lane, or one candidate's folds, can be followed out of turn.
    """

    def __init__(self) -> None:
        self._heap: list[_Entry] = []
        self._lanes: dict[Hashable, deque[_Entry]] = {}
        self._trials: dict[int, list[_Entry]] = {}
        self._arrivals = count()
        self.tasks = 0
        self.fits = 0

    def push(self, work: Work) -> None:
        entry = _Entry((-work.priority, work.trial, next(self._arrivals)), work)
        heappush(self._heap, entry)
        self._trials.setdefault(work.trial, []).append(entry)
        if work.lane is not None:
            self._lanes.setdefault((work.lane, work.task.fold), deque()).append(entry)
        self.tasks += 1
        self.fits += len(work.task.candidates)

    def pop(self) -> Work | None:
        """The next work in turn."""
        while self._heap:
            if work := self._take(heappop(self._heap)):
                return work
        return None

    def pop_in_lane(self, beside: Work) -> Work | None:
        """The next work that uses the same cached step on the same fold."""
        lane = self._lanes.get((beside.lane, beside.task.fold))
        while lane:
            if work := self._take(lane.popleft()):
                return work
        return None

    def pop_of(self, trial: int) -> Work | None:
        """The next fold of one candidate, or of its family."""
        entries = self._trials.get(trial, [])
        while entries:
            if work := self._take(entries.pop(0)):
                return work
        return None

    def _take(self, entry: _Entry) -> Work | None:
        work, entry.work = entry.work, None
        if work is not None:
            self.tasks -= 1
            self.fits -= len(work.task.candidates)
        return work
