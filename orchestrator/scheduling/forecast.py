"""How much work is left, judged from the fits that have been timed."""

import time
from collections.abc import Collection, Sequence
from math import inf
from typing import NamedTuple

from orchestrator.results.records import sign_of
from orchestrator.scheduling.lease import Lease
from orchestrator.scheduling.schedule import Schedule


class Status(NamedTuple):
    ended: int
    total: int | None
    best_score: float | None
    seconds_left: float | None


class Forecast:
    """It only reads. `active` and `leases` are live views of the planner's."""

    def __init__(
        self,
        schedules: Sequence[Schedule],
        active: Collection[Schedule],
        leases: Collection[Lease],
        fair: bool,
    ) -> None:
        self._schedules, self._active, self._leases, self._fair = schedules, active, leases, fair

    def seconds_left(self, slots: int) -> float:
        """How long that many workers would need for what is left.

        Until a fit has been timed, one takes as long as one has been running.
        """
        now = time.time()
        waiting = [(now - lease.heard) / len(lease.batch.tasks[0].candidates) for lease in self._leases]
        return min(self.seconds_of_work(max(waiting, default=0.0), slots=slots) / slots, self._budget_left())

    def seconds_of_work(self, first_fit: float = 0.0, enough: float = inf, slots: int = 2) -> float:
        """For one worker. Counting stops at `enough`."""
        total, usual = 0.0, None
        for schedule in self._active:
            search = schedule.search
            usual = schedule.fit_seconds or usual or self._usual_fit() or first_fit
            if not search.stop_reason:
                endless = search.size is None and search.plan.budget.patience is None
                wanted = inf if endless and search.seconds_left < inf else schedule.fits_left * usual
                total += min(wanted, max(search.seconds_left, 0) * slots)
            if total >= enough:
                break
        return total

    def _budget_left(self) -> float:
        clocks = [max(schedule.search.seconds_left, 0) for schedule in self._active]
        return max(clocks, default=0) if self._fair else sum(clocks)

    def _usual_fit(self) -> float | None:
        return next((s.fit_seconds for s in reversed(self._schedules) if s.fits), None)

    def status(self) -> Status:
        searches = [schedule.search for schedule in self._schedules]
        sizes = [search.ended if search.stop_reason else search.size for search in searches]
        best = max(searches, key=lambda search: search.best_gain)
        known = None not in sizes and self._usual_fit()
        left = self.seconds_left(max(len(self._leases), 1)) if known else self._budget_left()
        return Status(
            ended=sum(search.ended for search in searches),
            total=None if None in sizes else sum(filter(None, sizes)),
            best_score=None if best.best_gain == -inf else sign_of(best.about.direction) * best.best_gain,
            seconds_left=None if left == inf else left,
        )
