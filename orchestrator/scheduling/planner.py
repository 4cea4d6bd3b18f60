"""Hands out batches for all the searches of a run, and takes in the workers' reports.

It knows nothing of how workers are run, so the executors and the simulation in `benchmarks/` share it.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from orchestrator.evaluation.job import REFIT, Batch, Candidate, FitStart, Task
from orchestrator.evaluation.worker import WorkerUpdate
from orchestrator.results.records import FoldResult
from orchestrator.scheduling.backlog import Work
from orchestrator.scheduling.deadline import Deadline
from orchestrator.scheduling.ending import Ending
from orchestrator.scheduling.forecast import Forecast
from orchestrator.scheduling.lease import Lease
from orchestrator.scheduling.losses import Loss, assign_blame
from orchestrator.scheduling.packing import Draw, lane_seconds
from orchestrator.scheduling.plan import SearchOutcome
from orchestrator.scheduling.request import Costs, Packing, Request
from orchestrator.scheduling.schedule import Schedule
from orchestrator.scheduling.search import Search
from orchestrator.scheduling.sharing import Sharing

#: Batches are long enough to hide a round trip, and short enough that the driver hears often.
_SHORTEST, _LONGEST = 0.05, 1.0
#: The driver spends at most this share of its time on batches, and as much on reports.
_DRIVERS_SHARE = 0.3
#: With storage or a time budget, no finished fold waits behind the next fit. Past a search's first fits,
#: that holds only for work that took this many times as long as reporting it does.
_FIRST_FITS, _WORTH_A_REPORT = 200, 50

T = TypeVar("T")


class Planner:
    """Takes one thread at a time."""

    def __init__(
        self,
        searches: Sequence[Search],
        fair: bool = False,
        listener: Callable[[Search, FoldResult], None] | None = None,
        started: float | None = None,
    ) -> None:
        """With `fair`, the searches share the workers' time and one deadline, instead of running in turn.

        `started` is the moment, by `time.monotonic`, from which a time budget counts.
        """
        sharing = Sharing()
        self.searches = list(searches)
        self._by_name = {search.plan.name: search for search in searches}
        self.jobs = [search.plan.job for search in searches]
        self._drawn = np.random.randint(2**31) if any(job.seed is None for job in self.jobs) else 0
        self._fair, self._listener = fair, listener
        self._schedules = [Schedule(search, sharing) for search in searches]
        self._endings = [Ending(search) for search in searches]
        if fair:
            self._deadlines = [Deadline(self._schedules)] * len(searches)
        else:
            self._deadlines = [Deadline([schedule]) for schedule in self._schedules]
        self._active = dict(enumerate(self._schedules))
        self._leases: set[Lease] = set()
        self.forecast = Forecast(self._schedules, self._active.values(), self._leases, fair)
        self._last_request = Request(Costs(0.0, 0.0))
        self._only_refit = sum(search.plan.refit for search in searches) == 1
        #: Whether a refit needs what only a cluster's workers have.
        self.refits_on_workers = False
        for search in searches if fair else searches[:1]:
            search.start_clock(started)

    @property
    def finished(self) -> bool:
        return not self._active

    @property
    def searching(self) -> bool:
        """Whether anything but refits is left."""
        return any(not schedule.search.stop_reason for schedule in self._active.values())

    @property
    def awaits_caller(self) -> bool:
        """Whether the thread that made the planner is to call `choose_winners`."""
        return any(self._endings[job].awaits_caller for job in self._active)

    def choose_winners(self) -> None:
        for job in [job for job in self._active if self._endings[job].awaits_caller]:
            self._guarded(job, self._review, job)

    def catch_up(self) -> None:
        """Replay what was stored, so that a finished run needs no worker at all."""
        for job, schedule in enumerate(self._schedules):
            if schedule.search.replaying:
                self._guarded(job, schedule.propose)
        self.watch_clock()
        for job in list(self._active):
            self._guarded(job, self._review, job)

    def take(self, request: Request, last: Batch | None = None) -> Lease | None:
        """A worker's next batch, or None if there is nothing for it just now. `last` is its previous one."""
        if not request.last_resort:
            self._last_request = request
        if last and (works := self._guarded(last.job, self._draw_more, last, request)):
            return self._lease(last.job, works, request)
        for speculate in (False, True):
            for job in self._in_turn():
                if works := self._guarded(job, self._draw, job, request, speculate):
                    return self._lease(job, works, request)
        return None

    def _in_turn(self) -> list[int]:
        """Under a shared budget each search first gets one candidate, the cheapest search first."""
        if not self._fair:
            return list(self._active)
        now, running = time.time(), defaultdict[int, float](float)
        for lease in self._leases:
            schedule = self._schedules[lease.batch.job]
            running[lease.batch.job] += max(now - lease.heard, lease.fits * (schedule.fit_seconds or 1.0))

        def turn(job: int) -> tuple[int, float]:
            schedule, search = self._schedules[job], self.searches[job]
            if self._endings[job].wants_refit:
                return 0, -schedule.seconds
            if search.plan.accompanies and self._by_name[search.plan.accompanies].best is None:
                return 4, search.plan.cost
            untried = not search.ended and schedule.fits + schedule.running < search.about.n_splits
            # Until one fold is in, it may be far slower than was guessed, and gets a single worker.
            if untried and not schedule.unshared and (schedule.fits or not schedule.running):
                return (2 if search.plan.accompanies else 1), search.plan.cost
            return 3, schedule.seconds + running[job]

        return sorted(self._active, key=turn)

    def _draw_more(self, last: Batch, request: Request) -> list[Work]:
        """Where a candidate's folds stay together, a worker goes on with the candidates that it has."""
        if request.packing is Packing.FOLDS or last.job not in self._active or self._review(last.job):
            return []
        trials = list(dict.fromkeys(task.candidates[0].trial for task in last.tasks))
        return self._drawing(last.job, request, True).more_of(trials)

    def _draw(self, job: int, request: Request, speculate: bool) -> list[Work]:
        schedule, ending = self._schedules[job], self._endings[job]
        search, works = schedule.search, list[Work]()
        may_search = request.is_caller if schedule.caller_only else not request.last_resort
        may_run_ahead = speculate and request.packing is not Packing.ONE_CANDIDATE
        if may_search and not search.stop_reason:
            search.start_clock()
        while may_search and not works and not self._review(job):
            if not schedule.backlog.tasks and not search.can_propose and may_run_ahead:
                schedule.run_ahead()
            works = self._drawing(job, request, speculate).next_in_turn() if schedule.backlog.tasks else []
            if not works and not search.can_propose:
                break
            if not works:
                schedule.propose()
        if not works and ending.wants_refit and self._may_refit(job, request):
            return [Work(Task(REFIT, (Candidate(-1, ending.begin_refit(), ()),)))]
        return works

    def _drawing(self, job: int, request: Request, speculate: bool) -> Draw:
        schedule, seconds, passed_over = self._schedules[job], self._stretch(request), list[int]()
        if schedule.search.plan.budget.seconds is not None and request.packing is not Packing.ONE_CANDIDATE:
            seconds = 0.0 if self._deadlines[job].awaits_answer else seconds
            if not speculate and request.slots // 2 <= schedule.search.about.n_splits:
                passed_over = self._untimed_with_half_the_workers(job, request.slots)
        return Draw(schedule, request, seconds, max(request.slots - len(self._leases), 1), passed_over)

    def _untimed_with_half_the_workers(self, job: int, slots: int) -> list[int]:
        """One of them may be endless, and is not to take all the workers down with it."""
        running = Counter(lease.works[0].trial for lease in self._leases if lease.batch.job == job)
        trials = self.searches[job].trials
        return [n for n, workers in running.items() if workers >= slots // 2 and not trials[n].records]

    def _refits_in_caller(self, job: int) -> bool:
        """A call's only refit gets all of the caller's threads. Several are spread over the workers."""
        return self._schedules[job].caller_only or (self._only_refit and not self.refits_on_workers)

    def _may_refit(self, job: int, request: Request) -> bool:
        if self._refits_in_caller(job):
            return request.is_caller
        return not request.last_resort or not (self.refits_on_workers or self.searching)

    def _stretch(self, request: Request) -> float:
        """How long a batch should take. They shrink towards the end, so that all workers stop together."""
        slots = request.slots
        overhead = slots * request.costs.batch / _DRIVERS_SHARE
        longest = max(_LONGEST, overhead)
        left = self.forecast.seconds_of_work(enough=2 * slots * longest)
        return min(max(left / (2 * slots), _SHORTEST, overhead * _DRIVERS_SHARE), longest) if left else 0.25

    def _lease(self, job: int, works: list[Work], request: Request) -> Lease:
        schedule, plan = self._schedules[job], self.searches[job].plan
        seconds = max(2 * self._stretch(request), lane_seconds(schedule))
        report_every = max(_LONGEST, request.slots * request.costs.report / _DRIVERS_SHARE)
        careful = plan.fit_timeout is not None or any(work.suspect for work in works)
        if schedule.search.journal or plan.budget.seconds is not None:
            report_every = request.costs.report * max(_WORTH_A_REPORT, request.slots / _DRIVERS_SHARE)
            careful = careful or schedule.fits < _FIRST_FITS or (schedule.fit_seconds or 0) > report_every
        batch = Batch(
            job=job,
            tasks=tuple([work.task for work in works]),
            seconds=min(seconds, request.longest, self._deadlines[job].seconds_left(schedule)),
            report_every=min(report_every, request.longest),
            careful=careful,
            seed=self._drawn if plan.job.seed is None else plan.job.seed,
            all_threads=works[0].task.fold == REFIT and request.is_caller and self._only_refit,
        )
        lease = Lease(batch, works, sum(len(task.candidates) for task in batch.tasks), request, time.time())
        schedule.running += lease.fits
        self._deadlines[job].begun(schedule.search, works[0].trial)
        self._leases.add(lease)
        return lease

    def look_ahead(self) -> None:
        """Propose one candidate before it is asked for, so that a searcher thinks while workers fit."""
        for job in self._in_turn()[:1]:
            schedule = self._schedules[job]
            if schedule.search.sequential and schedule.search.can_propose:
                self._guarded(job, schedule.propose)

    def deliver(self, lease: Lease, report: WorkerUpdate) -> None:
        job = lease.batch.job
        lease.heard, lease.next_fit = time.time(), report.next_fit
        if job in self._active:
            self._guarded(job, self._absorb, lease, report)
        if report.done:
            self._release(lease, lease.works)

    def _absorb(self, lease: Lease, report: WorkerUpdate) -> None:
        job = lease.batch.job
        schedule, ending, deadline = self._schedules[job], self._endings[job], self._deadlines[job]
        search = schedule.search
        if lease.batch.is_refit:
            search.warned.update(report.warned)
            ending.end_refit(report.fitted, report.error)
        elif not search.stop_reason:
            search.warned.update(report.warned)
            schedule.slowest_step = max([schedule.slowest_step, *report.prepared])
            lease.fits -= len(report.records)
            schedule.running -= len(report.records)
            limited, best = search.plan.budget.seconds is not None, search.best
            for record in report.records:
                if limited and not deadline.has_room_for(schedule, record):
                    schedule.cut_short(record.trial)
                schedule.record(record)
                if self._listener:
                    self._listener(search, record)
            if limited and (search.best is not best or best is None):
                deadline.update(self._last_request)
            if report.error is not None:
                ending.abort("error", report.error)
        self._review(job)

    def keep_in_caller(self, lease: Lease) -> None:
        """The batch's job, or its fitted model, cannot be sent between processes."""
        self._schedules[lease.batch.job].caller_only = True
        self.deliver(lease, WorkerUpdate(done=True))

    def lose(self, lease: Lease, loss: Loss) -> None:
        """The worker that held this batch is gone."""
        job, works = lease.batch.job, list[Work]()
        if job in self._active and lease.batch.is_refit:
            self._endings[job].lose_refit(loss.reason)
        elif job in self._active and not self.searches[job].stop_reason:
            blame = (self._schedules[job], lease.works, lease.next_fit, loss, lease.heard)
            works = self._guarded(job, assign_blame, *blame) or []
        self._release(lease, works)
        if job in self._active:
            self._guarded(job, self._review, job)

    def is_overdue(self, lease: Lease, seconds: float) -> bool:
        """Whether the fit in hand has outlasted `fit_timeout`, `seconds` after the worker's last report."""
        limit, fit = self.searches[lease.batch.job].plan.fit_timeout, lease.next_fit
        return limit is not None and fit is not None and seconds + fit.spent >= limit

    def give_up_if_too_slow(self, lease: Lease, seconds: float) -> bool:
        """Take the batch back if its fit cannot end within the budget. Its worker must then be killed."""
        job = lease.batch.job
        schedule, deadline = self._schedules[job], self._deadlines[job]
        loading = lease.batch.careful and lease.next_fit is None
        if seconds < lease.request.costs.restart or loading or lease.batch.is_refit:
            return False
        if schedule.search.plan.budget.seconds is None or not self.is_wanted(lease):
            return False
        fit = lease.next_fit or FitStart(lease.works[-1].task.fold, (lease.works[-1].trial,))
        if not deadline.cannot_finish(schedule, fit, seconds + fit.spent, lease.request.slots):
            return False
        schedule.seconds += seconds
        if lease.next_fit is not None:  # Otherwise the rest is run carefully, to learn which fit it was.
            self._guarded(job, schedule.give_up, fit)
        self._release(lease, [replace(work, suspect=True) for work in lease.works])
        self._guarded(job, self._review, job)
        return True

    def _release(self, lease: Lease, works: Sequence[Work]) -> None:
        schedule = self._schedules[lease.batch.job]
        self._leases.discard(lease)
        schedule.running -= lease.fits
        if not schedule.search.stop_reason:
            for work in filter(None, map(schedule.needed, works)):
                schedule.backlog.push(work)

    def _review(self, job: int) -> bool:
        """Whether a search has stopped; if so, its ending is seen to."""
        search, ending = self.searches[job], self._endings[job]
        if not search.stop_reason and self._deadlines[job].seconds_left(self._schedules[job]) <= 0:
            search.run_out_of_time()
        if search.stop_reason:
            ending.conclude()
            if ending.over:
                self._schedules[job].over = True
                self._active.pop(job, None)
        return search.stop_reason is not None

    def _guarded(self, job: int, action: Callable[..., T], *arguments: object) -> T | None:
        """An error in a searcher, a scorer or a choice ends that search alone."""
        try:
            return action(*arguments)
        except Exception as error:
            self._endings[job].abort("error", error)
            self._review(job)
            return None

    def watch_clock(self) -> None:
        """End the searches whose time is up, also while every worker is in a long fit."""
        limited = [job for job in self._active if self.searches[job].plan.budget.seconds is not None]
        for deadline, job in {self._deadlines[job]: job for job in limited}.items():
            self._guarded(job, deadline.update, self._last_request)
        for job in limited:
            self._guarded(job, self._review, job)

    def pause_clocks(self, seconds: float) -> None:
        """Do not charge the time that has just passed to any budget."""
        for schedule in self._active.values():
            schedule.search.refund(seconds)

    def abort(self, reason: str, error: BaseException) -> None:
        """End every search that is still going, keeping what it has."""
        for job in list(self._active):
            self._endings[job].abort(reason, error, ends_all=True)
            self._review(job)

    def outcomes(self) -> list[SearchOutcome]:
        return [ending.outcome() for ending in self._endings]

    def is_wanted(self, lease: Lease) -> bool:
        """False once nothing that the batch could still bring would be used."""
        job = lease.batch.job
        if lease.batch.is_refit or job not in self._active:
            return job in self._active
        schedule = self._schedules[job]
        return not schedule.search.stop_reason and any(map(schedule.needed, reversed(lease.works)))

    def demand(self, packing: Packing = Packing.FOLDS) -> int:
        """How many workers, other than the caller, could be kept busy."""
        total = 0
        for job, schedule in self._active.items():
            if schedule.search.stop_reason or schedule.caller_only:
                total += not self._refits_in_caller(job)
            else:
                total += schedule.open_candidates if packing is Packing.ONE_CANDIDATE else schedule.width
        return total
