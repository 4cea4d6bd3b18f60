"""Estimates from timed fits: how much work is left, and what a time budget has room for."""

import time
from collections.abc import Collection, Sequence
from math import ceil, inf

from orchestrator.evaluation.job import FitStart
from orchestrator.results.records import FoldResult
from orchestrator.scheduling.race import Trial
from orchestrator.scheduling.search import Search
from orchestrator.scheduling.task_queue import RunningBatch, TaskQueue

#: A fit's time is taken to grow with this power of its rows: between a linear model's and a kernel's.
_TIME_EXPONENT = 1.5
#: Building and storing the tables, in seconds for each fold in them.
_SECONDS_PER_RESULT = 4e-5
#: Computing a metric of labels at each cut-off that is tried.
_CUT_SECONDS = 0.3
#: A candidate may still win if its refit would end this long after the budget.
_GRACE_SECONDS = 0.3
#: A time budget stops waiting for a first complete candidate once this many have failed.
_FAILURES_WAITED_FOR = 4


class Forecast:
    """How much work a run has left. `active` and `running` are live views of the scheduler's state."""

    def __init__(
        self,
        queues: Sequence[TaskQueue],
        active: Collection[TaskQueue],
        running: Collection[RunningBatch],
        fair: bool,
    ) -> None:
        self._queues, self._active, self._running, self._fair = queues, active, running, fair

    def seconds_left(self, n_workers: int) -> float:
        """How long that many workers would need. Until a fit is timed, it takes as long as one has run."""
        now = time.time()
        so_far = [(now - each.last_report) / len(each.batch.tasks[0].candidates) for each in self._running]
        work = self.seconds_of_work(untimed_fit=max(so_far, default=0.0), n_workers=n_workers)
        return min(work / n_workers, self._budget_left())

    def seconds_of_work(self, untimed_fit: float = 0.0, enough: float = inf, n_workers: int = 2) -> float:
        """The work left, added up over workers. Counting stops at `enough`."""
        total, per_fit = 0.0, None
        for queue in self._active:
            search = queue.search
            per_fit = queue.seconds_per_fit or per_fit or self._latest_seconds_per_fit() or untimed_fit
            if not search.stop_reason:
                endless = search.size is None and search.plan.budget.patience is None
                wanted = inf if endless and search.seconds_left < inf else queue.fits_left * per_fit
                total += min(wanted, max(search.seconds_left, 0) * n_workers)
            if total >= enough:
                break
        return total

    def n_candidates(self) -> int | None:
        """How many candidates the whole run will have; None if some search has no limit."""
        searches = [queue.search for queue in self._queues]
        sizes = [search.n_finished if search.stop_reason else search.size for search in searches]
        return None if None in sizes else sum(filter(None, sizes))

    def seconds_to_finish(self) -> float:
        """For a progress bar, with the workers that are busy now. Infinite while there is no telling."""
        if self.n_candidates() is None or self._latest_seconds_per_fit() is None:
            return self._budget_left()
        return self.seconds_left(max(len(self._running), 1))

    def _budget_left(self) -> float:
        budgets = [max(queue.search.seconds_left, 0) for queue in self._active]
        return max(budgets, default=0) if self._fair else sum(budgets)

    def _latest_seconds_per_fit(self) -> float | None:
        return next((queue.seconds_per_fit for queue in reversed(self._queues) if queue.fits_done), None)


class Deadline:
    """The time budget of one search, or of the searches of a sweep together. It sets time aside for refits.

    It waits for one complete candidate, since without that there is no answer at all. Until then the first
    candidate is never ended, but gets only half of the workers until one of its folds is in. The other half
    try other candidates, in case it is endless.
    """

    def __init__(self, queues: Sequence[TaskQueue], active: Collection[int]) -> None:
        """`active` is a live view of the jobs that have not ended."""
        self._queues, self._active = queues, active
        self._seconds = max(queue.search.plan.budget.seconds or inf for queue in queues)
        self._reserve = 0.0
        self._has_answer = False
        #: The candidate that is waited for however slow it is, and since when.
        self._first: Trial | None = None
        self._first_started = 0.0

    @property
    def awaits_answer(self) -> bool:
        return self._seconds < inf and not self._has_answer

    def trial_started(self, search: Search, trial: int) -> None:
        if self.awaits_answer and search.plan.deciding and (self._first is None or self._first.outcome):
            self._first, self._first_started = search.trials[trial], time.time()

    def seconds_left(self, search: Search) -> float:
        """How long the search may go on, and leave time for what follows it."""
        return self._seconds_before_reserve(search) if self._has_answer and not search.replaying else inf

    def _seconds_before_reserve(self, search: Search) -> float:
        if search.plan.budget.seconds is None:
            return inf
        shares_budget = search.plan.budget.seconds == self._seconds
        return search.seconds_left - (self._reserve if shares_budget else _best_refit_seconds(search))

    def update(self, n_workers: int, restart_seconds: float) -> None:
        """Take in the latest results."""
        searches = [queue.search for queue in self._queues]
        deciding = [search for search in searches if search.plan.deciding]
        self._has_answer = any(search.best is not None for search in deciding) or all(
            search.n_failed >= _FAILURES_WAITED_FOR or search.stop_reason for search in deciding
        )
        refits = [_best_refit_seconds(queue.search) for queue in self._queues if queue.job in self._active]
        longest = max(refits, default=0.0)
        # The caller begins at once. A worker may first have to be replaced, to get it out of a fit.
        side_by_side = longest + (sum(refits) - longest) / n_workers + restart_seconds
        tables = _SECONDS_PER_RESULT * sum(queue.fits_done for queue in self._queues)
        self._reserve = min(sum(refits), side_by_side) + sum(map(_held_out_seconds, searches)) + tables

    def cannot_finish(self, search: Search, fit: FitStart, seconds: float, n_workers: int) -> bool:
        """Whether a fit that has run for this long leaves its candidate no way to end in time."""
        trial, left = search.trials[fit.trials[0]], self._seconds_before_reserve(search)
        answer_wanted = not self._has_answer and search.plan.deciding
        if answer_wanted and self._may_be_first_answer(trial, seconds, left, n_workers):
            return False
        more_rounds = ceil((search.about.n_splits - len(trial.folds)) / n_workers) - 1
        return more_rounds * seconds + _extra_refit_seconds(search, fit.fold, seconds) > left

    def _may_be_first_answer(self, trial: Trial, seconds: float, left: float, n_workers: int) -> bool:
        if trial.folds or self._first is None or trial is self._first:
            return True
        if self._first.folds:  # That one will end, and needs the worker.
            return False
        candidates = sum(queue.parallel_candidates for queue in self._queues if queue.search.plan.deciding)
        if candidates <= n_workers:  # No other is waiting for a try.
            return True
        # Past the budget, each further candidate gets twice as long as the one before.
        return left <= 0 and seconds < (time.time() - self._first_started) / 2

    def has_room_for(self, search: Search, result: FoldResult) -> bool:
        """Whether the candidate of a finished fold could be refitted in time, were it to win."""
        extra = _extra_refit_seconds(search, result.fold, result.fit_time)
        return extra <= max(self.seconds_left(search), 0) + _GRACE_SECONDS


def _refit_seconds(search: Search, fold: int, fit_seconds: float) -> float:
    """What the refit would take, judged from one fold's fit."""
    if not search.plan.refit:
        return 0.0
    job = search.plan.job
    fitted_share = 1 - job.early_stopping.settings.fraction if job.early_stopping else 1
    row_ratio = search.about.n_samples / max(fitted_share * job.splits[fold].n_train, 1)
    return float(fit_seconds * (row_ratio**_TIME_EXPONENT + search.plan.threshold_fits))


def _largest_fold_of_best(search: Search) -> FoldResult | None:
    results = search.best.folds.values() if search.best else ()
    splits = search.plan.job.splits
    return max(results, key=lambda result: (splits[result.fold].n_train, -result.fit_time), default=None)


def _best_refit_seconds(search: Search) -> float:
    result = _largest_fold_of_best(search)
    if result is None:
        return 0.0
    rule = search.plan.job.threshold
    scoring = search.plan.threshold_fits * result.score_time + (_CUT_SECONDS if rule and rule.scorer else 0.0)
    return _refit_seconds(search, result.fold, result.fit_time) + scoring


def _extra_refit_seconds(search: Search, fold: int, fit_seconds: float) -> float:
    """By how much such a candidate's refit would outlast that of the best, for which time is set aside."""
    return max(_refit_seconds(search, fold, fit_seconds) - _best_refit_seconds(search), 0.0)


def _held_out_seconds(search: Search) -> float:
    """The refitted model is asked for predictions, and for probabilities, on the held-out rows."""
    if not search.plan.held_out or (result := _largest_fold_of_best(search)) is None:
        return 0.0
    n_tested = len(search.plan.job.splits[result.fold].test)
    return 2 * result.score_time * search.plan.held_out / max(n_tested, 1)
