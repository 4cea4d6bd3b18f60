"""Draws one worker's next batch from a search's backlog."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from math import ceil, sqrt

from orchestrator.scheduling.backlog import Work
from orchestrator.scheduling.request import Packing, Request
from orchestrator.scheduling.schedule import Schedule

#: A worker keeps taking tasks that use its cached step for this long, and until it has worked this many
#: times as long as the step took to fit.
_LANE_SECONDS = 0.25
_LANE_FACTOR = 10
_UNTIMED_TASKS = 256


def lane_seconds(schedule: Schedule) -> float:
    return max(_LANE_SECONDS, _LANE_FACTOR * schedule.slowest_step)


class Draw:
    """About `seconds` of work, and no more than one worker's share of what there is to do.

    With no seconds at all it is a single task. The candidates in `passed_over` are left where they are.
    """

    def __init__(
        self, schedule: Schedule, request: Request, seconds: float, idle: int, passed_over: Container[int]
    ) -> None:
        self._passed_over, self._put_back = passed_over, list[Work]()
        self._schedule, self._backlog = schedule, schedule.backlog
        self._request, self._seconds, self._idle = request, seconds, idle
        self._alone = request.packing is Packing.ONE_CANDIDATE
        self._per_fit = schedule.fit_seconds or 0.0
        self._drawn: list[Work] = []
        self._total = 0.0

    def next_in_turn(self) -> list[Work]:
        # A step that is slow beside the fits is shared, even though that splits a candidate's folds.
        slow_step = _LANE_FACTOR * self._schedule.slowest_step > self._per_fit and not self._alone
        if self._request.packing is Packing.FOLDS or slow_step:
            return self._fill(self._by_lane(), self._share(self._backlog.tasks))
        return self._fill(self._by_candidate(), self._share_of_candidates())

    def more_of(self, trials: Sequence[int]) -> list[Work]:
        """What is waiting of the candidates that the worker had last."""
        works = (work for trial in trials for work in self._folds_of(trial))
        return self._fill(works, self._share_of_candidates())

    def _share(self, tasks: int) -> int:
        share = ceil(tasks / self._request.slots)
        return share if self._per_fit else min(_UNTIMED_TASKS, ceil(share / 2))

    def _share_of_candidates(self) -> int:
        schedule = self._schedule
        if self._alone:
            return schedule.width
        waiting = schedule.width if schedule.search.can_propose else self._backlog.tasks
        return max(waiting // self._request.slots, self._worth_a_trial(waiting), 1)

    def _worth_a_trial(self, waiting: int) -> int:
        """The driver starts trials one by one, so below this many tasks it would be the slower part.

        With W seconds of work and c for each start, n trials take n * c + W / n, which is least where each
        has sqrt(W * c).
        """
        return int(sqrt(waiting * self._request.costs.batch / self._per_fit)) if self._per_fit else 0

    def _by_lane(self) -> Iterator[Work]:
        while self._total <= self._seconds and (work := self._backlog.pop()):
            until = self._total + lane_seconds(self._schedule)
            yield work
            while self._total < until and (beside := self._backlog.pop_in_lane(work)):
                yield beside

    def _by_candidate(self) -> Iterator[Work]:
        """Candidates travel together only if they are known to be quick."""
        while work := self._backlog.pop():
            yield work
            yield from self._folds_of(work.trial)
            if self._drawn and (self._alone or not self._per_fit or self._total >= self._seconds):
                return

    def _folds_of(self, trial: int) -> Iterator[Work]:
        while work := self._backlog.pop_of(trial):
            yield work

    def _fill(self, works: Iterator[Work], most: int) -> list[Work]:
        for waiting in works:
            if (work := self._admit(waiting)) is None:
                continue
            self._drawn.append(work)
            self._total += len(work.task.candidates) * self._per_fit
            if len(self._drawn) >= most or not self._seconds:
                break
        for work in self._put_back:
            self._backlog.push(work)
        return self._drawn

    def _admit(self, waiting: Work) -> Work | None:
        """The part of some work that is to run now. The rest goes back."""
        schedule = self._schedule
        if (work := schedule.needed(waiting)) is None:
            return None
        members = work.task.candidates
        apart = self._alone or (schedule.unshared and any(m.trial in schedule.unshared for m in members))
        if len(members) > 1 and apart:
            for member in members:
                self._backlog.push(replace(work, task=work.task._replace(candidates=(member,))))
            return None
        if work.trial in self._passed_over:
            self._put_back.append(work)
            return None
        return self._divide(work)

    def _divide(self, work: Work) -> Work:
        """Leave part of a family behind where workers would otherwise stand idle and it costs little."""
        members = work.task.candidates
        keep = ceil(len(members) / ceil(self._idle / (self._backlog.tasks + 1)))
        if not work.divisible or keep == len(members):
            return work
        self._backlog.push(replace(work, task=work.task._replace(candidates=members[keep:])))
        return replace(work, task=work.task._replace(candidates=members[:keep]))
