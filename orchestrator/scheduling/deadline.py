"""Keeping a time budget: what to set aside for the refits, and which fits cannot finish."""

import time
from collections.abc import Sequence
from math import ceil, inf

from orchestrator.evaluation.job import FitStart
from orchestrator.results.records import FoldResult
from orchestrator.scheduling.request import Request
from orchestrator.scheduling.schedule import Schedule
from orchestrator.scheduling.search import FAILURES_WAITED_FOR, Search
from orchestrator.scheduling.trial import Trial

#: A fit's time is taken to grow with this power of its rows: between a linear model's and a kernel's.
_GROWTH = 1.5
#: Building and storing the tables, in seconds for each fold in them.
_SECONDS_PER_RECORD = 4e-5
#: A candidate may still win if its refit would end this long after the budget.
_GRACE = 0.3


class Deadline:
    """The time budget of one search, or of the searches of a sweep together.

    It waits for one complete candidate, since without that there is no answer at all. Until then the first
    candidate is never ended, but gets only half of the workers until one of its folds is in. The other half
    try other candidates, in case it is endless.
    """

    def __init__(self, schedules: Sequence[Schedule]) -> None:
        self._schedules = schedules
        self._seconds = max(schedule.search.plan.budget.seconds or inf for schedule in schedules)
        self._reserve = 0.0
        self._answered = False
        #: The candidate that is waited for however slow it is, and since when.
        self._first: tuple[Trial, float] | None = None

    @property
    def awaits_answer(self) -> bool:
        return self._seconds < inf and not self._answered

    def begun(self, search: Search, trial: int) -> None:
        """Hear that a candidate has been given to a worker."""
        if self.awaits_answer and search.plan.deciding and (not self._first or self._first[0].verdict):
            self._first = search.trials[trial], time.time()

    def seconds_left(self, schedule: Schedule) -> float:
        """How long the search may go on, and leave time for what follows it."""
        return self._nominal(schedule) if self._answered and not schedule.search.replaying else inf

    def _nominal(self, schedule: Schedule) -> float:
        search = schedule.search
        if search.plan.budget.seconds is None:
            return inf
        shared = search.plan.budget.seconds == self._seconds
        return search.seconds_left - (self._reserve if shared else _refit_seconds(search))

    def update(self, request: Request) -> None:
        """Take in the latest results."""
        searches = [schedule.search for schedule in self._schedules]
        deciding = [search for search in searches if search.plan.deciding]
        self._answered = any(search.best is not None for search in deciding) or all(
            search.failures >= FAILURES_WAITED_FOR or search.stop_reason for search in deciding
        )
        refits = sorted(_refit_seconds(each.search) for each in self._schedules if not each.over) or [0.0]
        # The caller begins at once. A worker may first have to be replaced, to get it out of a fit.
        side_by_side = refits[-1] + sum(refits[:-1]) / request.slots + request.costs.restart
        self._reserve = min(sum(refits), side_by_side) + sum(map(_assessment_seconds, searches))
        self._reserve += _SECONDS_PER_RECORD * sum(schedule.fits for schedule in self._schedules)

    def cannot_finish(self, schedule: Schedule, fit: FitStart, seconds: float, slots: int) -> bool:
        """Whether a fit that has run for this long leaves its candidate no way to end in time."""
        search, left = schedule.search, self._nominal(schedule)
        trial = search.trials[fit.trials[0]]
        if (
            not self._answered
            and search.plan.deciding
            and self._may_be_first_answer(trial, seconds, left, slots)
        ):
            return False
        more_rounds = ceil((search.about.n_splits - len(trial.records)) / slots) - 1
        return more_rounds * seconds + _longer_refit(search, fit.fold, seconds) > left

    def _may_be_first_answer(self, trial: Trial, seconds: float, left: float, slots: int) -> bool:
        if trial.records or self._first is None or trial is self._first[0]:
            return True
        first, since = self._first
        if first.records:  # That one will end, and needs the worker.
            return False
        others = sum(each.open_candidates for each in self._schedules if each.search.plan.deciding) - slots
        # Past the budget, each further candidate gets twice as long as the one before.
        return others <= 0 or (left <= 0 and seconds < (time.time() - since) / 2)

    def has_room_for(self, schedule: Schedule, record: FoldResult) -> bool:
        """Whether the candidate of a finished fold could be refitted in time, were it to win."""
        longer = _longer_refit(schedule.search, record.fold, record.fit_time)
        return longer <= max(self.seconds_left(schedule), 0) + _GRACE


def _scaled(search: Search, fold: int, fit_seconds: float) -> float:
    """What the refit would take, judged from one fold's fit."""
    if not search.plan.refit:
        return 0.0
    more_rows = search.about.n_samples / max(search.plan.job.splits[fold].n_train, 1)
    return float(fit_seconds * more_rows**_GROWTH)


def _largest_fold(search: Search) -> FoldResult | None:
    records, splits = search.best.records.values() if search.best else (), search.plan.job.splits
    return max(records, key=lambda record: (splits[record.fold].n_train, -record.fit_time), default=None)


def _refit_seconds(search: Search) -> float:
    record = _largest_fold(search)
    return _scaled(search, record.fold, record.fit_time) if record else 0.0


def _longer_refit(search: Search, fold: int, fit_seconds: float) -> float:
    """By how much such a candidate's refit would outlast that of the best, for which time is set aside."""
    return max(_scaled(search, fold, fit_seconds) - _refit_seconds(search), 0.0)


def _assessment_seconds(search: Search) -> float:
    """The refitted model is asked for predictions, and for probabilities, on the held-out rows."""
    if not search.plan.held_out or (record := _largest_fold(search)) is None:
        return 0.0
    tested = len(search.plan.job.splits[record.fold].test)
    return 2 * record.score_time * search.plan.held_out / max(tested, 1)
