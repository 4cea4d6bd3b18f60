"""The units of one search that wait for a worker."""

from collections import deque
from collections.abc import Hashable
from dataclasses import dataclass, field
from heapq import heappop, heappush
from itertools import count

from orchestrator.evaluation.job import Unit


@dataclass(slots=True, eq=False)
class Work:
    unit: Unit
    lane: Hashable = None
    divisible: bool = False
    #: Whether a worker was lost while holding it, so that it has to be run carefully.
    suspect: bool = False


@dataclass(slots=True, order=True)
class _Entry:
    rank: tuple[int, int]
    work: Work | None = field(compare=False)


class Backlog:
    """Earliest candidate first, so that candidates end in order; a lane can be followed out of turn."""

    def __init__(self) -> None:
        self._heap: list[_Entry] = []
        self._lanes: dict[Hashable, deque[_Entry]] = {}
        self._arrivals = count()
        self.units = 0
        self.fits = 0

    def push(self, work: Work) -> None:
        entry = _Entry((work.unit.members[0].trial, next(self._arrivals)), work)
        heappush(self._heap, entry)
        if work.lane is not None:
            self._lanes.setdefault((work.lane, work.unit.fold), deque()).append(entry)
        self.units += 1
        self.fits += len(work.unit.members)

    def pop(self, beside: Work | None = None) -> Work | None:
        """The next work in turn, or the next that uses the same cached step as `beside`."""
        if beside is None:
            while self._heap:
                if work := self._take(heappop(self._heap)):
                    return work
            return None
        lane = self._lanes.get((beside.lane, beside.unit.fold))
        while lane:
            if work := self._take(lane.popleft()):
                return work
        return None

    def _take(self, entry: _Entry) -> Work | None:
        work, entry.work = entry.work, None
        if work is not None:
            self.units -= 1
            self.fits -= len(work.unit.members)
        return work
