"""Hands out bundles for all the searches of a run, and takes in the workers' reports.

It knows nothing of how workers are run, so the backends and the simulation in `benchmarks/` share it.
"""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import inf
from typing import NamedTuple, TypeVar

import numpy as np

from orchestrator.evaluation.job import REFIT, Begin, Bundle, Candidate, Unit
from orchestrator.evaluation.worker import Report
from orchestrator.planning.backlog import Work
from orchestrator.planning.ending import Ending
from orchestrator.planning.losses import Loss, assign_blame
from orchestrator.planning.plan import Outcome
from orchestrator.planning.schedule import Schedule
from orchestrator.planning.search import Search
from orchestrator.planning.sharing import Sharing
from orchestrator.results.records import Record, sign_of

#: Bundles are long enough to hide a round trip, and short enough that the driver hears often.
_SHORTEST, _LONGEST = 0.05, 1.0
_SECONDS_PER_WORKER = 0.01

T = TypeVar("T")


@dataclass(eq=False)
class Lease:
    """A bundle that a worker holds."""

    bundle: Bundle
    works: list[Work]
    fits: int
    #: When the worker last reported, and the fit that it said would come next.
    heard: float
    next_fit: Begin | None = None


class Status(NamedTuple):
    ended: int
    total: int | None
    best_score: float | None
    seconds_left: float | None


def longest_stretch(slots: int) -> float:
    """How long a worker may go without reporting. More workers must each report less often."""
    return max(_LONGEST, _SECONDS_PER_WORKER * slots)


class Planner:
    """Safe to call from the backend's thread and the caller's at once."""

    def __init__(
        self,
        searches: Sequence[Search],
        fit_timeout: float | None = None,
        fair: bool = False,
        listener: Callable[[Search, Record], None] | None = None,
    ) -> None:
        """With `fair`, the searches share the workers' time equally instead of running in turn."""
        sharing = Sharing()
        self.plans = [search.plan for search in searches]
        self.jobs = [search.plan.job for search in searches]
        self.fit_timeout = fit_timeout
        self._drawn = np.random.randint(2**31) if any(job.seed is None for job in self.jobs) else 0
        self._fair, self._listener = fair, listener
        self._schedules = [Schedule(search, sharing) for search in searches]
        self._endings = [Ending(search) for search in searches]
        self._active = dict(enumerate(self._schedules))
        self._leases: set[Lease] = set()
        self._lock = threading.RLock()
        self.finished = threading.Event()
        for search in searches if fair else searches[:1]:
            search.start_clock()

    def catch_up(self) -> None:
        """Replay what was stored, so that a finished run needs no worker at all."""
        with self._lock:
            for job, schedule in enumerate(self._schedules):
                if schedule.search.replaying:
                    self._guarded(job, self._replay, job)

    def _replay(self, job: int) -> None:
        self._schedules[job].propose()
        self._review(job)

    def take(self, slots: int = 1) -> Lease | None:
        """The next bundle for one of `slots` workers, or None if there is nothing to do just now."""
        with self._lock:
            for speculate in (False, True):
                for job in self._in_turn():
                    if works := self._guarded(job, self._draw, job, slots, speculate):
                        return self._lease(job, works, slots)
            return None

    def _in_turn(self) -> list[int]:
        def spent(job: int) -> tuple[bool, float]:
            schedule = self._schedules[job]
            running = schedule.running * (schedule.fit_seconds or 1.0)
            return not self._endings[job].wants_refit, schedule.seconds + running

        return sorted(self._active, key=spent) if self._fair else list(self._active)

    def _draw(self, job: int, slots: int, speculate: bool) -> list[Work]:
        schedule, ending = self._schedules[job], self._endings[job]
        search, works = schedule.search, list[Work]()
        if not search.stop_reason:
            search.start_clock()
        while not works and not self._review(job):
            if not schedule.backlog.units and search.can_propose:
                schedule.propose()
                continue
            if not schedule.backlog.units and speculate:
                schedule.run_ahead()
            if not schedule.backlog.units:
                return []
            works = schedule.draw(self._stretch(slots), slots, max(slots - len(self._leases), 1))
        if not works and ending.wants_refit:
            return [Work(Unit(REFIT, (Candidate(-1, ending.begin_refit(), ()),)))]
        return works

    def _stretch(self, slots: int) -> float:
        """How long a bundle should take. They shrink towards the end, so that all workers stop together."""
        longest = longest_stretch(slots)
        left = self._seconds_of_work(enough=2 * slots * longest)
        return min(max(left / (2 * slots), _SHORTEST), longest) if left else _SHORTEST * 5

    def _lease(self, job: int, works: list[Work], slots: int) -> Lease:
        schedule = self._schedules[job]
        seconds = min(max(2 * self._stretch(slots), schedule.lane_seconds), schedule.search.seconds_left)
        careful = self.fit_timeout is not None or any(work.suspect for work in works)
        units, seed = tuple([work.unit for work in works]), self.jobs[job].seed
        bundle = Bundle(job, units, seconds, careful, self._drawn if seed is None else seed)
        lease = Lease(bundle, works, sum(len(unit.members) for unit in bundle.units), time.time())
        schedule.running += lease.fits
        self._leases.add(lease)
        return lease

    def look_ahead(self) -> None:
        """Propose one candidate before it is asked for, so that a searcher thinks while workers fit."""
        with self._lock:
            for job in self._in_turn()[:1]:
                schedule = self._schedules[job]
                if schedule.search.sequential and schedule.search.can_propose:
                    self._guarded(job, schedule.propose)

    def deliver(self, lease: Lease, report: Report) -> None:
        with self._lock:
            job = lease.bundle.job
            lease.heard, lease.next_fit = time.time(), report.next_fit
            if job in self._active:
                self._guarded(job, self._absorb, lease, report)
            if report.done:
                self._release(lease, lease.works)

    def _absorb(self, lease: Lease, report: Report) -> None:
        job = lease.bundle.job
        schedule, ending = self._schedules[job], self._endings[job]
        search = schedule.search
        if lease.bundle.units[0].fold == REFIT:
            search.warned.update(report.warned)
            ending.end_refit(report.fitted, report.error)
        elif not search.stop_reason:
            search.warned.update(report.warned)
            schedule.prepared(report.prepared)
            lease.fits -= len(report.records)
            schedule.running -= len(report.records)
            for record in report.records:
                schedule.record(record)
                if self._listener:
                    self._listener(search, record)
            if report.error is not None:
                ending.abort("error", report.error)
        self._review(job)

    def lose(self, lease: Lease, loss: Loss) -> None:
        """The worker that held this bundle is gone."""
        with self._lock:
            job, works = lease.bundle.job, list[Work]()
            if job in self._active and lease.bundle.units[0].fold == REFIT:
                self._endings[job].lose_refit(loss.reason)
            elif job in self._active and not self._schedules[job].search.stop_reason:
                schedule, since = self._schedules[job], lease.heard
                blame = (schedule, lease.works, lease.next_fit, loss, since, self.fit_timeout)
                works = self._guarded(job, assign_blame, *blame) or []
            self._release(lease, works)
            if job in self._active:
                self._guarded(job, self._review, job)

    def _release(self, lease: Lease, works: Sequence[Work]) -> None:
        schedule = self._schedules[lease.bundle.job]
        self._leases.discard(lease)
        schedule.running -= lease.fits
        if not schedule.search.stop_reason:
            for work in filter(None, map(schedule.needed, works)):
                schedule.backlog.push(work)

    def _review(self, job: int) -> bool:
        """Whether a search has stopped; if so, its ending is seen to."""
        search, ending = self._schedules[job].search, self._endings[job]
        if not search.stop_reason and search.seconds_left <= 0:
            search.run_out_of_time()
        if search.stop_reason:
            ending.conclude()
            if ending.over:
                self._active.pop(job, None)
                if not self._active:
                    self.finished.set()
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
        with self._lock:
            for job, schedule in list(self._active.items()):
                if schedule.search.seconds_left <= 0:
                    self._guarded(job, self._review, job)

    def abort(self, reason: str, error: BaseException) -> None:
        """End every search that is still going, keeping what it has."""
        with self._lock:
            for job in list(self._active):
                self._endings[job].abort(reason, error, ends_all=True)
                self._review(job)

    def outcomes(self) -> list[Outcome]:
        return [ending.outcome() for ending in self._endings]

    def ran_on(self, backend: str) -> None:
        with self._lock:
            for schedule in self._active.values():
                schedule.search.about = replace(schedule.search.about, backend=backend)

    def is_wanted(self, lease: Lease) -> bool:
        """False once nothing that the bundle could still bring would be used."""
        search = self._schedules[lease.bundle.job].search
        return not search.stop_reason or (lease.bundle.units[0].fold == REFIT and not self.finished.is_set())

    def demand(self) -> int:
        """How many workers could be kept busy."""
        with self._lock:
            return sum(1 if s.search.stop_reason else s.width for s in self._active.values())

    def seconds_of_work(self, untimed: float = 0.0) -> float:
        """How long one worker would need for what is left.

        Until a fit has been timed, one takes `untimed` seconds, or as long as one has been running.
        """
        with self._lock:
            now = time.time()
            waiting = [(now - lease.heard) / len(lease.bundle.units[0].members) for lease in self._leases]
            return self._seconds_of_work(max([untimed, *waiting]))

    def _seconds_of_work(self, first_fit: float = 0.0, enough: float = inf) -> float:
        total, usual = 0.0, None
        for schedule in self._active.values():
            usual = schedule.fit_seconds or usual or self._usual_fit() or first_fit
            if not schedule.search.stop_reason:
                total += min(schedule.fits_left * usual, schedule.search.seconds_left * 2)
            if total >= enough:
                break
        return total

    def _usual_fit(self) -> float | None:
        return next((s.fit_seconds for s in reversed(self._schedules) if s.fits), None)

    def status(self) -> Status:
        with self._lock:
            searches = [schedule.search for schedule in self._schedules]
            sizes = [search.ended if search.stop_reason else search.size for search in searches]
            best = max(searches, key=lambda search: search.best_gain)
            clocks = [max(schedule.search.seconds_left, 0) for schedule in self._active.values()]
            left = max(clocks, default=0) if self._fair else sum(clocks)
            if None not in sizes and self._usual_fit():
                left = min(left, self._seconds_of_work() / max(len(self._leases), 1))
            return Status(
                ended=sum(search.ended for search in searches),
                total=None if None in sizes else sum(filter(None, sizes)),
                best_score=None if best.best_gain == -inf else sign_of(best.about.direction) * best.best_gain,
                seconds_left=None if left == inf else left,
            )
