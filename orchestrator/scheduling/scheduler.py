"""Hands out batches for all the searches of a run, and takes in the workers' reports.

It knows nothing of how workers are run, so the executors and the simulation in `benchmarks/` share it.
"""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import TypeVar

from orchestrator.evaluation.job import Batch, FitStart, Task
from orchestrator.evaluation.worker import WorkerUpdate
from orchestrator.scheduling.batching import Costs, Packing, Request, TaskPicker, make_batch
from orchestrator.scheduling.failures import WorkerFailure, tasks_to_retry
from orchestrator.scheduling.final_stage import FinalStage
from orchestrator.scheduling.plan import SearchOutcome
from orchestrator.scheduling.search import Search, fit_seeds
from orchestrator.scheduling.sharing import Sharing
from orchestrator.scheduling.task_queue import RunningBatch, TaskQueue, first_trial
from orchestrator.scheduling.timing import Deadline, Forecast

#: Under a shared budget, searches are served in this order.
_REFIT, _FIRST_CANDIDATE, _FIRST_OF_COMPANION, _UNDER_WAY, _COMPANION_TOO_EARLY = range(5)

T = TypeVar("T")


class Scheduler:
    """Decides what each worker fits next: `take` gives out a batch, and `deliver` or `lose` takes it back.

    A `job` is a search's position in the run. Only one thread at a time may call the methods.
    """

    def __init__(self, searches: Sequence[Search], fair: bool = False, started: float | None = None) -> None:
        """With `fair`, the searches share the workers' time and one deadline, instead of running in turn.

        `started` is the moment, by `time.monotonic`, from which a time budget counts.
        """
        self.searches = list(searches)
        self.jobs = [search.plan.job for search in searches]
        #: Whether a refit needs what only a cluster's workers have.
        self.refits_on_workers = False
        self._fair = fair
        self._by_name = {search.plan.name: search for search in searches}
        self._single_refit = sum(search.plan.refit for search in searches) == 1
        self._caller_thread = threading.current_thread()

        sharing = Sharing()
        seeds = fit_seeds(searches)
        self._queues = [TaskQueue(job, search, sharing, seeds[job]) for job, search in enumerate(searches)]
        self._final_stages = [FinalStage(search) for search in searches]
        #: The searches that have not ended, refit included; and those that wait for `choose_winners`.
        self._active = dict(enumerate(self._queues))
        self._awaiting_caller: set[int] = set()
        self._running: set[RunningBatch] = set()
        self._last_request = Request(Costs(0.0, 0.0))
        self.forecast = Forecast(self._queues, self._active.values(), self._running, fair)
        if fair:
            self._deadlines = [Deadline(self._queues, self._active)] * len(searches)
        else:
            self._deadlines = [Deadline([queue], self._active) for queue in self._queues]
        for search in searches if fair else searches[:1]:
            search.start_clock(started)

    @property
    def finished(self) -> bool:
        return not self._active

    @property
    def searching(self) -> bool:
        """Whether anything but refits is left."""
        return any(not queue.search.stop_reason for queue in self._active.values())

    @property
    def awaits_caller(self) -> bool:
        """Whether the thread that made the scheduler is to call `choose_winners`."""
        return bool(self._awaiting_caller)

    def choose_winners(self) -> None:
        for job in sorted(self._awaiting_caller):
            self._guarded(job, self._check_stopped, job)

    def catch_up(self) -> None:
        """Replay what was stored, so that a finished run needs no worker at all."""
        for queue in self._queues:
            if queue.search.replaying:
                self._guarded(queue.job, queue.propose)
        self.check_deadlines()
        for job in list(self._active):
            self._guarded(job, self._check_stopped, job)

    def take(self, request: Request, last: Batch | None = None) -> RunningBatch | None:
        """A worker's next batch, or None if there is nothing for it just now. `last` is its previous one."""
        if not request.last_resort:
            self._last_request = request
        if last and (tasks := self._guarded(last.job, self._more_tasks, last, request)):
            return self._start_batch(last.job, tasks, request)
        # Work that may prove needless is given out only if no search has any other.
        for speculate in (False, True):
            for job in self._jobs_in_turn():
                if tasks := self._guarded(job, self._next_tasks, job, request, speculate):
                    return self._start_batch(job, tasks, request)
        return None

    def _jobs_in_turn(self) -> list[int]:
        """Under a shared budget each search first gets one candidate, the cheapest search first.

        After that, the search that has had the least of the workers' time comes first.
        """
        if not self._fair:
            return list(self._active)
        now = time.time()
        seconds_running = defaultdict[int, float](float)
        for running in self._running:
            expected = running.n_fits * (self._queues[running.batch.job].seconds_per_fit or 1.0)
            seconds_running[running.batch.job] += max(now - running.last_report, expected)
        return sorted(self._active, key=lambda job: self._turn(job, seconds_running[job]))

    def _turn(self, job: int, seconds_running: float) -> tuple[int, float]:
        queue, search = self._queues[job], self.searches[job]
        plan = search.plan
        if self._final_stages[job].wants_refit:
            return _REFIT, -queue.seconds_spent
        if plan.accompanies and self._by_name[plan.accompanies].best is None:
            return _COMPANION_TOO_EARLY, plan.cost
        untried = not search.n_finished and queue.fits_done + queue.fits_running < search.about.n_splits
        # Until one fold is in, it may be far slower than was guessed, and gets a single worker.
        if untried and not queue.unshared and (queue.fits_done or not queue.fits_running):
            return (_FIRST_OF_COMPANION if plan.accompanies else _FIRST_CANDIDATE), plan.cost
        return _UNDER_WAY, queue.seconds_spent + seconds_running

    def _more_tasks(self, last: Batch, request: Request) -> list[Task]:
        """Where a candidate's folds stay together, a worker goes on with the candidates that it has."""
        if request.packing is Packing.FOLDS or last.job not in self._active or self._check_stopped(last.job):
            return []
        return self._picker(last.job, request).more_of(last)

    def _next_tasks(self, job: int, request: Request, speculate: bool) -> list[Task]:
        queue, search, final_stage = self._queues[job], self.searches[job], self._final_stages[job]
        may_search = request.is_caller if queue.caller_only else not request.last_resort
        may_run_ahead = speculate and request.packing is not Packing.ONE_CANDIDATE
        if may_search and not search.stop_reason:
            search.start_clock()
        while may_search and not self._check_stopped(job):
            if may_run_ahead and not queue.n_tasks and not search.can_propose:
                queue.run_ahead()
            if queue.n_tasks and (tasks := self._picker(job, request).next_in_turn(speculate)):
                return tasks
            if not search.can_propose:
                break
            queue.propose()
        if final_stage.wants_refit and self._may_refit(job, request):
            return [final_stage.begin_refit()]
        return []

    def _picker(self, job: int, request: Request) -> TaskPicker:
        return TaskPicker(self._queues[job], request, self.forecast, self._deadlines[job], self._running)

    def _refits_in_caller(self, job: int) -> bool:
        """A call's only refit gets all of the caller's threads. Several are spread over the workers."""
        return self._queues[job].caller_only or (self._single_refit and not self.refits_on_workers)

    def _may_refit(self, job: int, request: Request) -> bool:
        if self._refits_in_caller(job):
            return request.is_caller
        return not request.last_resort or not (self.refits_on_workers or self.searching)

    def _start_batch(self, job: int, tasks: list[Task], request: Request) -> RunningBatch:
        queue, deadline = self._queues[job], self._deadlines[job]
        batch = make_batch(queue, tasks, request, self.forecast, deadline)
        if batch.is_refit and request.is_caller and self._single_refit:
            batch = batch._replace(all_threads=True)
        n_fits = sum(len(task.candidates) for task in tasks)
        running = RunningBatch(batch, n_fits, request.n_workers, request.costs.restart, time.time())
        self._running.add(running)
        queue.fits_running += n_fits
        deadline.trial_started(queue.search, first_trial(tasks[0]))
        return running

    def look_ahead(self) -> None:
        """Propose one candidate before it is asked for, so that a searcher thinks while workers fit."""
        for job in self._jobs_in_turn()[:1]:
            if self.searches[job].sequential and self.searches[job].can_propose:
                self._guarded(job, self._queues[job].propose)

    def deliver(self, running: RunningBatch, update: WorkerUpdate) -> None:
        """Take in a worker's report. After its last, the tasks that it did not get to are queued again."""
        job = running.batch.job
        running.last_report, running.next_fit = time.time(), update.next_fit
        if job in self._active:
            self._guarded(job, self._apply_update, running, update)
        if update.done:
            self._end_batch(running, running.batch.tasks)

    def _apply_update(self, running: RunningBatch, update: WorkerUpdate) -> None:
        job = running.batch.job
        queue, search, deadline = self._queues[job], self.searches[job], self._deadlines[job]
        if running.batch.is_refit:
            search.warned.update(update.warned)
            self._final_stages[job].end_refit(update.fitted, update.error)
        elif not search.stop_reason:
            search.warned.update(update.warned)
            queue.slowest_step = max([queue.slowest_step, *update.step_seconds])
            running.n_fits -= len(update.results)
            queue.fits_running -= len(update.results)
            budgeted = search.plan.budget.seconds is not None
            best_before = search.best
            for result in update.results:
                if budgeted and not deadline.has_room_for(search, result):
                    queue.cut_short(result.trial)
                queue.add_result(result)
            if budgeted and (search.best is not best_before or best_before is None):
                self._update_deadline(job)
            if update.error is not None:
                self._final_stages[job].abort("error", update.error)
        self._check_stopped(job)

    def keep_in_caller(self, running: RunningBatch) -> None:
        """The batch's job, or its fitted model, cannot be sent between processes."""
        self._queues[running.batch.job].caller_only = True
        self.deliver(running, WorkerUpdate(done=True))

    def lose(self, running: RunningBatch, failure: WorkerFailure) -> None:
        """The worker that held this batch is gone."""
        job = running.batch.job
        retries: list[Task] = []
        if job in self._active and running.batch.is_refit:
            self._final_stages[job].refit_lost(failure.reason)
        elif job in self._active and not self.searches[job].stop_reason:
            retries = self._guarded(job, tasks_to_retry, self._queues[job], running, failure) or []
        self._end_batch(running, retries)
        if job in self._active:
            self._guarded(job, self._check_stopped, job)

    def is_wanted(self, running: RunningBatch) -> bool:
        """False once nothing that the batch could still bring would be used."""
        batch = running.batch
        if batch.is_refit or batch.job not in self._active:
            return batch.job in self._active
        queue = self._queues[batch.job]
        return not queue.search.stop_reason and any(map(queue.still_needed, reversed(batch.tasks)))

    def is_overdue(self, running: RunningBatch, seconds: float) -> bool:
        """Whether the fit in hand has outlasted `fit_timeout`, `seconds` after the worker's last report."""
        limit, fit = self.searches[running.batch.job].plan.fit_timeout, running.next_fit
        return limit is not None and fit is not None and seconds + fit.earlier_seconds >= limit

    def give_up_if_too_slow(self, running: RunningBatch, seconds: float) -> bool:
        """Take the batch back if its fit cannot end within the budget. Its worker must then be killed."""
        batch, job = running.batch, running.batch.job
        queue, search = self._queues[job], self.searches[job]
        loading = batch.report_each_fit and running.next_fit is None
        if seconds < running.restart_seconds or loading or batch.is_refit:
            return False
        if search.plan.budget.seconds is None or not self.is_wanted(running):
            return False
        fit = running.next_fit or FitStart(batch.tasks[-1].fold, (first_trial(batch.tasks[-1]),))
        if not self._deadlines[job].cannot_finish(
            search, fit, seconds + fit.earlier_seconds, running.n_workers
        ):
            return False
        queue.seconds_spent += seconds
        if running.next_fit is not None:  # Otherwise the next batches report which fit it was.
            self._guarded(job, queue.give_up, fit)
        queue.mark_suspect(batch.tasks)
        self._end_batch(running, batch.tasks)
        self._guarded(job, self._check_stopped, job)
        return True

    def _end_batch(self, running: RunningBatch, to_queue_again: Sequence[Task]) -> None:
        queue = self._queues[running.batch.job]
        self._running.discard(running)
        queue.fits_running -= running.n_fits
        if not queue.search.stop_reason:
            for task in filter(None, map(queue.still_needed, to_queue_again)):
                queue.push(task)

    def _check_stopped(self, job: int) -> bool:
        """Whether a search has stopped. One that is out of time stops here, and its final stage moves on."""
        search, final_stage = self.searches[job], self._final_stages[job]
        if not search.stop_reason and self._deadlines[job].seconds_left(search) <= 0:
            search.run_out_of_time()
        if not search.stop_reason:
            return False
        self._awaiting_caller.discard(job)
        if not final_stage.begun:
            # The user's function that chooses the winner runs on the user's own thread.
            if search.plan.choose is not None and threading.current_thread() is not self._caller_thread:
                self._awaiting_caller.add(job)
            else:
                final_stage.choose_winner()
        if final_stage.done:
            self._active.pop(job, None)
        return True

    def _guarded(self, job: int, action: Callable[..., T], *arguments: object) -> T | None:
        """An error in a searcher, a scorer, a listener or the choice of a winner ends that search alone."""
        try:
            return action(*arguments)
        except Exception as error:
            self._final_stages[job].abort("error", error)
            self._check_stopped(job)
            return None

    def check_deadlines(self) -> None:
        """End the searches whose time is up, also while every worker is in a long fit."""
        budgeted = [job for job in self._active if self.searches[job].plan.budget.seconds is not None]
        for job in budgeted[-1:] if self._fair else budgeted:  # A shared deadline is updated just once.
            self._guarded(job, self._update_deadline, job)
        for job in budgeted:
            self._guarded(job, self._check_stopped, job)

    def _update_deadline(self, job: int) -> None:
        self._deadlines[job].update(self._last_request.n_workers, self._last_request.costs.restart)

    def pause_clocks(self, seconds: float) -> None:
        """Do not charge the time that has just passed to any budget."""
        for queue in self._active.values():
            queue.search.exclude_time(seconds)

    def abort(self, reason: str, error: BaseException) -> None:
        """End every search that is still going, keeping what it has."""
        for job in list(self._active):
            self._final_stages[job].abort(reason, error, ends_all=True)
            self._check_stopped(job)

    def outcomes(self) -> list[SearchOutcome]:
        return [final_stage.outcome() for final_stage in self._final_stages]

    def demand(self, packing: Packing = Packing.FOLDS) -> int:
        """How many workers, other than the caller, could be kept busy."""
        total = 0
        for job, queue in self._active.items():
            if not queue.search.stop_reason and not queue.caller_only:
                total += (
                    queue.parallel_candidates if packing is Packing.ONE_CANDIDATE else queue.parallel_fits
                )
            elif not self._refits_in_caller(job):
                total += 1
        return total
