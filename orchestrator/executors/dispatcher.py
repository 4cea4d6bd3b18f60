"""The one loop of every executor: give each idle worker a batch, and take in what it reports."""

import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from math import inf
from typing import Any, assert_never

from orchestrator.evaluation.context import FitContext
from orchestrator.evaluation.job import Batch
from orchestrator.evaluation.worker import WorkerUpdate
from orchestrator.executors.base import Executor, WorkerHandle, start_thread
from orchestrator.executors.inline import Inline
from orchestrator.executors.local import Local
from orchestrator.executors.options import ExecutorName, Options
from orchestrator.executors.remote import NotPortableError
from orchestrator.executors.route import Escalation, Route
from orchestrator.scheduling.batching import Request
from orchestrator.scheduling.failures import FailureCause, WorkerFailure
from orchestrator.scheduling.scheduler import Scheduler
from orchestrator.scheduling.task_queue import RunningBatch

#: Ticks come often at first, so that a short call still finds its warm workers.
_FIRST_TICK, _TICK = 0.005, 0.05
#: While the caller fits beside other workers, it hands its batch back after this long.
_CALLER_BATCH_SECONDS = 0.1
#: Once the searches have ended, a needless fit gets this long to end before its worker is killed.
_GRACE_SECONDS = 0.25
#: A worker that there has been no work for gives its resources back after this long.
_IDLE_SECONDS = 30.0


class Dispatcher:
    """Connects one call's scheduler to its executors.

    It is their `Listener`, and is called on whichever thread has news, so one lock guards its state and
    the scheduler's. A thread of its own ticks, to enforce time limits and to start and stop workers.
    """

    def __init__(
        self, scheduler: Scheduler, options: Options, route: Route, on_tick: Callable[[], None]
    ) -> None:
        self._scheduler, self._options, self._route, self._on_tick = scheduler, options, route, on_tick
        self._fit_context = FitContext.current()
        self._lock = threading.RLock()
        self._caller = Inline(self, scheduler.jobs, self._fit_context)
        self._started: list[Executor] = []
        self._busy: dict[WorkerHandle, RunningBatch] = {}
        #: Since when each worker has been idle, or has held a batch that is not wanted.
        self._idle: dict[WorkerHandle, float] = {}
        self._unwanted: dict[WorkerHandle, float] = {}
        #: How many workers each executor has, idle or busy.
        self._n_joined = Counter[Executor]()
        self._over = threading.Event()
        self._aborted = False
        #: Whether `_choose_winners` is waiting in the caller's inbox.
        self._choice_queued = False
        self._escalation = Escalation(route, scheduler, self._start)

    def _start(self, name: ExecutorName) -> Executor:
        jobs, route = self._scheduler.jobs, self._route
        executor: Executor
        if name == "inline":
            executor = self._caller
        elif name == "local":
            executor = Local(self, jobs, self._fit_context, route.cores, keep_warm=not route.in_worker)
        elif name == "ray":
            from orchestrator.executors.tune.executor import Tune

            asked_for = route.executors[0] == "ray"
            if not asked_for and not route.in_worker:  # The memory has no more room for Tune's workers.
                self._options = replace(self._options, n_jobs=route.cores)
            plans = [search.plan for search in self._scheduler.searches]
            executor = Tune(self, plans, self._fit_context, self._options, asked_for)
        else:
            assert_never(name)
        self._started.append(executor)
        return executor

    def run(self) -> None:
        """Returns when the scheduler has finished. This thread is the inline worker meanwhile."""
        try:
            self._tick()
            start_thread("clock", self._keep_ticking, lambda error: self.abort("error", error))
            self._caller.serve(self._lock)
            self._wait_for_workers()
        finally:
            self._over.set()

    def abort(self, reason: str, error: BaseException) -> None:
        with self._lock:
            self._aborted = True
            self._scheduler.abort(reason, error)
            self._caller.release()

    def close(self) -> None:
        with self._lock:
            self._over.set()
            for worker in [*self._busy, *self._idle]:
                self._dismiss(worker)
        for executor in self._started:
            executor.close(hurry=self._aborted)

    def _wait_for_workers(self) -> None:
        until = time.monotonic() + _GRACE_SECONDS
        while self._busy and time.monotonic() < until:
            time.sleep(_FIRST_TICK / 5)

    def joined(self, worker: WorkerHandle) -> None:
        with self._lock:
            if self._over.is_set() or (worker is not self._caller and not self._in_use(worker.executor)):
                worker.release()
                return
            self._n_joined[worker.executor] += 1
            self._idle[worker] = time.monotonic()
            self._assign()

    def reported(self, worker: WorkerHandle, update: WorkerUpdate) -> bool:
        with self._lock:
            if (running := self._busy.get(worker)) is None:
                return False
            if isinstance(update.error, NotPortableError) and self._may_keep_in_caller(running, update.error):
                self._scheduler.keep_in_caller(running)
            else:
                self._scheduler.deliver(running, update)
            if update.done:
                del self._busy[worker]
                self._unwanted.pop(worker, None)
                self._idle[worker] = time.monotonic()
                self._offer(worker, running.batch)
            self._assign()
            return not update.done and self._scheduler.is_wanted(running)

    def _may_keep_in_caller(self, running: RunningBatch, error: NotPortableError) -> bool:
        if not running.batch.is_refit and self._route.may_fall_back:
            self._warn(f"The search ran in the calling process, on one core. {error}", running.batch.job)
        return running.batch.is_refit or self._route.may_fall_back

    def lost(self, worker: WorkerHandle, failure: WorkerFailure) -> None:
        with self._lock:
            if running := self._remove(worker):
                # What has killed a worker would kill the caller too.
                self._escalation.caller_works = False
                self._scheduler.lose(running, failure)
            self._assign()

    def failed(self, executor: Executor, error: BaseException) -> None:
        with self._lock:
            if not self._in_use(executor) or self._aborted:
                return
            if not isinstance(error, Exception):
                self.abort("interrupted" if isinstance(error, KeyboardInterrupt) else "error", error)
                return
            if not self._scheduler.demand():
                self._warn(f"The {executor.name} backend failed after its work was done: {error!r}")
                return
            for worker in [each for each in (*self._busy, *self._idle) if each.executor is executor]:
                if running := self._dismiss(worker):
                    self._scheduler.lose(running, WorkerFailure(str(error), cause=FailureCause.BYSTANDER))
            if self._escalation.abandon(executor):
                self._warn(f"The {executor.name} backend failed, so the work went on without it: {error}")
                self._assign()
            else:
                self.abort("error", error)

    def look_ahead(self) -> None:
        with self._lock:
            self._scheduler.look_ahead()

    def describe(self, job: int, trials: list[int]) -> dict[str, Any]:
        with self._lock:
            return self._scheduler.searches[job].describe(trials)

    def _warn(self, text: str, job: int | None = None) -> None:
        """A warning about no job in particular goes to the first search that is still going."""
        searches = self._scheduler.searches
        if job is None:
            search = next((each for each in searches if not each.stop_reason), searches[0])
        else:
            search = searches[job]
        search.warned[RuntimeWarning, text] = 1

    def _in_use(self, executor: Executor) -> bool:
        return executor in self._escalation.executors

    def _assign(self) -> None:
        """The highest executor's workers are served first, and the caller last."""
        if self._scheduler.finished:
            self._caller.release()
            return
        if self._scheduler.awaits_caller and not self._choice_queued:
            self._choice_queued = True
            self._caller.call(self._choose_winners)
        for executor in reversed(self._escalation.executors):
            while executor is not self._caller:
                worker = next((each for each in self._idle if each.executor is executor), None)
                if worker is None or not self._offer(worker):
                    break
        if self._caller in self._idle:
            self._offer(self._caller)

    def _choose_winners(self) -> None:
        with self._lock:
            self._choice_queued = False
            self._scheduler.choose_winners()
            self._assign()

    def _offer(self, worker: WorkerHandle, last: Batch | None = None) -> bool:
        """Give an idle worker a batch. False if there is none for it."""
        executor, is_caller = worker.executor, worker is self._caller
        may_work = (self._escalation.caller_works or not is_caller) and self._has_core(executor)
        if not may_work and not is_caller:
            return False
        top = (self._escalation.executors or [self._caller])[-1]
        request = Request(
            executor.costs,
            executor.packing,
            n_workers=max(self._capacity(top), 1),
            is_caller=is_caller,
            last_resort=not may_work,
            max_seconds=_CALLER_BATCH_SECONDS if is_caller and len(self._route.executors) > 1 else inf,
        )
        if (running := self._scheduler.take(request, last)) is None:
            return False
        del self._idle[worker]
        self._busy[worker] = running
        if not running.batch.is_refit and executor is top:
            self._scheduler.searches[running.batch.job].set_backend(executor.name)
        worker.submit(running.batch)
        return True

    def _capacity(self, executor: Executor) -> int:
        return min(
            max(executor.capacity, self._n_joined[executor]), self._options.max_workers or executor.capacity
        )

    def _has_core(self, executor: Executor) -> bool:
        """Whether a core is free for its worker. Executors later in the route have the first claim."""
        executors = self._escalation.executors
        if len(executors) < 2:
            return True
        if executor is executors[-1]:
            return len(self._busy) < max(self._capacity(executor), self._route.cores)
        return len(self._busy) < self._route.cores and self._cores_left(executor) > 0

    def _cores_left(self, executor: Executor) -> int:
        """How many cores are not taken by the workers of executors that come later in the route."""
        executors = self._escalation.executors
        higher = executors[executors.index(executor) + 1 :]
        return self._route.cores - sum(self._n_joined[each] for each in higher)

    def _keep_ticking(self) -> None:
        started = last = time.monotonic()
        while not self._over.wait(min(max((last - started) / 4, _FIRST_TICK), _TICK)):
            before, last = last, time.monotonic()
            self._tick(last - before)

    def _tick(self, seconds: float = 0.0) -> None:
        with self._lock:
            if self._over.is_set():
                return
            if any(executor.waiting_for_node for executor in self._escalation.executors[:1]):
                self._scheduler.pause_clocks(seconds)
            self._scheduler.check_deadlines()
            for worker, running in list(self._busy.items()):
                if worker is not self._caller:
                    self._check_fit(worker, running)
            self._resize()
            self._assign()
            self._on_tick()

    def _check_fit(self, worker: WorkerHandle, running: RunningBatch) -> None:
        """Kill a worker whose fit has run too long, or is of no use."""
        now, scheduler = time.monotonic(), self._scheduler
        seconds = min(worker.seconds_waited(), time.time() - running.last_report)
        if scheduler.is_overdue(running, seconds):
            self._dismiss(worker)
            scheduler.lose(
                running, WorkerFailure("it was ended for outlasting fit_timeout.", worker.node, worker.pid)
            )
        elif scheduler.give_up_if_too_slow(running, seconds):
            self._dismiss(worker)
        elif not scheduler.is_wanted(running):
            patience = worker.executor.costs.restart if scheduler.searching else _GRACE_SECONDS
            if now - self._unwanted.setdefault(worker, now) > patience:
                self._dismiss(worker)
                scheduler.deliver(running, WorkerUpdate(done=True))

    def _resize(self) -> None:
        """Start the workers that there is work for, and release idle ones that are not needed."""
        now = time.monotonic()
        self._escalation.move_up()
        self._scheduler.refits_on_workers = any(each.runs_refits for each in self._escalation.executors)
        for executor in self._escalation.executors:
            wanted = self._escalation.workers_wanted(executor)
            replaced = executor is not self._escalation.executors[-1]
            executor.scale(min(wanted, self._cores_left(executor)) if replaced else wanted)
            for worker, since in list(self._idle.items()):
                if worker.executor is not executor or worker is self._caller:
                    continue
                needless = wanted == 0 or (self._n_joined[executor] > wanted and now - since > _IDLE_SECONDS)
                if needless or (replaced and self._n_joined[executor] > self._cores_left(executor)):
                    self._dismiss(worker)

    def _remove(self, worker: WorkerHandle) -> RunningBatch | None:
        if worker in self._idle or worker in self._busy:
            self._n_joined[worker.executor] -= 1
        self._idle.pop(worker, None)
        self._unwanted.pop(worker, None)
        return self._busy.pop(worker, None)

    def _dismiss(self, worker: WorkerHandle) -> RunningBatch | None:
        """Release or kill a worker. Returns the batch that it held, of which the scheduler must be told."""
        if (running := self._remove(worker)) is None:
            worker.release()
        else:
            worker.kill()
        return running
