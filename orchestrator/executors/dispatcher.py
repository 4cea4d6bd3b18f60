"""The one loop of every executor: give each idle worker a batch, and take in what it reports."""

import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from math import inf
from typing import Any

from orchestrator.evaluation.context import FitContext
from orchestrator.evaluation.job import Batch
from orchestrator.evaluation.worker import WorkerUpdate
from orchestrator.executors.base import Executor, WorkerHandle, start_thread
from orchestrator.executors.escalation import Escalation
from orchestrator.executors.inline import Inline
from orchestrator.executors.local import Local
from orchestrator.executors.options import Options
from orchestrator.executors.remote import NotPortableError
from orchestrator.executors.route import Name, Route
from orchestrator.scheduling.lease import Lease
from orchestrator.scheduling.losses import Blame, Loss
from orchestrator.scheduling.planner import Planner
from orchestrator.scheduling.request import Request

#: Ticks come often at first, so that a short call still finds its warm workers.
_FIRST_TICK, _TICK = 0.005, 0.05
#: While the caller fits beside other workers, it hands its batch back after this long.
_CALLERS_BATCH = 0.1
#: Once the searches have ended, a fit that nobody wants gets this long to end by itself and spare its worker.
_GRACE = 0.25
#: A worker that there has been no work for gives its resources back after this long.
_IDLE_SECONDS = 30.0


class Dispatcher:
    """Joins one call's planner to its executors. It is their `Listener`, on whichever thread has news."""

    def __init__(self, planner: Planner, options: Options, route: Route, on_tick: Callable[[], None]) -> None:
        self._planner, self._options, self._route, self._on_tick = planner, options, route, on_tick
        self._fit_context = FitContext.here()
        self._lock = threading.RLock()
        self._caller = Inline(self, planner.jobs, self._fit_context)
        self._started: list[Executor] = []
        self._leases: dict[WorkerHandle, Lease] = {}
        #: Since when each worker has been idle, or has held a batch that is not wanted.
        self._idle: dict[WorkerHandle, float] = {}
        self._unwanted: dict[WorkerHandle, float] = {}
        self._ready = Counter[Executor]()
        self._over, self._aborted = threading.Event(), False
        self._escalation = Escalation(route, planner, self._start)

    def _start(self, name: Name) -> Executor:
        jobs, route = self._planner.jobs, self._route
        executor: Executor = self._caller
        if name == "local":
            executor = Local(self, jobs, self._fit_context, route.cores, keep_warm=not route.is_guest)
        elif name == "ray":
            from orchestrator.executors.tune.executor import Tune

            asked_for = route.executors[0] == "ray"
            if not asked_for and not route.is_guest:  # The memory has no more room for Tune's workers.
                self._options = replace(self._options, n_jobs=route.cores)
            executor = Tune(
                self,
                [each.plan for each in self._planner.searches],
                self._fit_context,
                self._options,
                asked_for,
            )
        self._started.append(executor)
        return executor

    def run(self) -> None:
        """Returns when the planner has finished. This thread is the inline worker meanwhile."""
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
            self._planner.abort(reason, error)
            self._caller.release()

    def close(self) -> None:
        with self._lock:
            self._over.set()
            for worker in [*self._leases, *self._idle]:
                self._dismiss(worker)
        for executor in self._started:
            executor.close(hurry=self._aborted)

    def _wait_for_workers(self) -> None:
        until = time.monotonic() + _GRACE
        while self._leases and time.monotonic() < until:
            time.sleep(_FIRST_TICK / 5)

    def joined(self, worker: WorkerHandle) -> None:
        with self._lock:
            if self._over.is_set() or (worker is not self._caller and not self._in_use(worker.executor)):
                worker.release()
                return
            self._ready[worker.executor] += 1
            self._idle[worker] = time.monotonic()
            self._assign()

    def reported(self, worker: WorkerHandle, report: WorkerUpdate) -> bool:
        with self._lock:
            if (lease := self._leases.get(worker)) is None:
                return False
            if isinstance(report.error, NotPortableError) and self._may_keep_in_caller(lease, report.error):
                self._planner.keep_in_caller(lease)
            else:
                self._planner.deliver(lease, report)
            if report.done:
                del self._leases[worker]
                self._unwanted.pop(worker, None)
                self._idle[worker] = time.monotonic()
                self._offer(worker, lease.batch)
            self._assign()
            return not report.done and self._planner.is_wanted(lease)

    def _may_keep_in_caller(self, lease: Lease, error: NotPortableError) -> bool:
        if not lease.batch.is_refit and self._route.may_fall_back:
            self._warn(f"The search ran in the calling process, on one core. {error}", lease.batch.job)
        return lease.batch.is_refit or self._route.may_fall_back

    def lost(self, worker: WorkerHandle, loss: Loss) -> None:
        with self._lock:
            # What has killed a worker would kill the caller too.
            self._escalation.caller_works &= worker not in self._leases
            if lease := self._remove(worker):
                self._planner.lose(lease, loss)
            self._assign()

    def failed(self, executor: Executor, error: BaseException) -> None:
        with self._lock:
            if not self._in_use(executor) or self._aborted:
                return
            if not isinstance(error, Exception):
                self.abort("interrupted" if isinstance(error, KeyboardInterrupt) else "error", error)
                return
            if not self._planner.demand():
                self._warn(f"The {executor.name} backend failed after its work was done: {error!r}")
                return
            for worker in [each for each in (*self._leases, *self._idle) if each.executor is executor]:
                if lease := self._dismiss(worker):
                    self._planner.lose(lease, Loss(str(error), blame=Blame.BYSTANDER))
            if self._escalation.give_up(executor):
                self._warn(f"The {executor.name} backend failed, so the work went on without it: {error}")
                self._assign()
            else:
                self.abort("error", error)

    def look_ahead(self) -> None:
        with self._lock:
            self._planner.look_ahead()

    def describe(self, job: int, trials: list[int]) -> dict[str, Any]:
        with self._lock:
            return self._planner.searches[job].describe(trials)

    def _warn(self, text: str, job: int | None = None) -> None:
        searches = self._planner.searches
        search = (
            next((s for s in searches if not s.stop_reason), searches[0]) if job is None else searches[job]
        )
        search.warned[RuntimeWarning, text] = 1

    def _in_use(self, executor: Executor) -> bool:
        return executor in self._escalation.executors

    def _assign(self) -> None:
        """The highest executor's workers are served first, and the caller last."""
        if self._planner.finished:
            self._caller.release()
            return
        if self._planner.awaits_caller:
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
            self._planner.choose_winners()
            self._assign()

    def _offer(self, worker: WorkerHandle, last: Batch | None = None) -> bool:
        executor, is_caller = worker.executor, worker is self._caller
        may_work = (self._escalation.caller_works or not is_caller) and self._has_place(executor)
        if not may_work and not is_caller:
            return False
        top = (self._escalation.executors or [self._caller])[-1]
        slots = max(self._slots(top), 1)
        longest = _CALLERS_BATCH if is_caller and len(self._route.executors) > 1 else inf
        request = Request(executor.costs, executor.packing, slots, is_caller, not may_work, longest)
        if (lease := self._planner.take(request, last)) is None:
            return False
        del self._idle[worker]
        self._leases[worker] = lease
        if not lease.batch.is_refit and executor is top:
            self._planner.searches[lease.batch.job].ran_on(executor.name)
        worker.submit(lease.batch)
        return True

    def _slots(self, executor: Executor) -> int:
        return min(max(executor.room, self._ready[executor]), self._options.most_workers or executor.room)

    def _has_place(self, executor: Executor) -> bool:
        """Each worker of a higher executor takes the place of one of a lower."""
        executors = self._escalation.executors
        if len(executors) < 2:
            return True
        higher = executors[executors.index(executor) + 1 :]
        if not higher:
            return len(self._leases) < max(self._slots(executor), self._route.cores)
        return len(self._leases) < self._route.cores and self._places_left(executor) > 0

    def _places_left(self, executor: Executor) -> int:
        executors = self._escalation.executors
        higher = executors[executors.index(executor) + 1 :]
        return self._route.cores - sum(self._ready[each] for each in higher)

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
                self._planner.pause_clocks(seconds)
            self._planner.watch_clock()
            for worker, lease in list(self._leases.items()):
                if worker is not self._caller:
                    self._check_fit(worker, lease)
            self._resize()
            self._assign()
            self._on_tick()

    def _check_fit(self, worker: WorkerHandle, lease: Lease) -> None:
        """Kill a worker whose fit has run too long, or is of no use."""
        now, planner = time.monotonic(), self._planner
        seconds = min(worker.silence(), time.time() - lease.heard)
        if planner.is_overdue(lease, seconds):
            self._dismiss(worker)
            planner.lose(lease, Loss("it was ended for outlasting fit_timeout.", worker.node, worker.pid))
        elif planner.give_up_if_too_slow(lease, seconds):
            self._dismiss(worker)
        elif not planner.is_wanted(lease):
            patience = worker.executor.costs.restart if planner.searching else _GRACE
            if now - self._unwanted.setdefault(worker, now) > patience:
                self._dismiss(worker)
                planner.deliver(lease, WorkerUpdate(done=True))

    def _resize(self) -> None:
        now = time.monotonic()
        self._escalation.move_up()
        self._planner.refits_on_workers = any(each.runs_refits for each in self._escalation.executors)
        for executor in self._escalation.executors:
            wanted = self._escalation.wanted(executor)
            replaced = executor is not self._escalation.executors[-1]
            executor.scale(min(wanted, self._places_left(executor)) if replaced else wanted)
            for worker, since in list(self._idle.items()):
                if worker.executor is not executor or worker is self._caller:
                    continue
                needless = wanted == 0 or (self._ready[executor] > wanted and now - since > _IDLE_SECONDS)
                if needless or (replaced and self._ready[executor] > self._places_left(executor)):
                    self._dismiss(worker)

    def _remove(self, worker: WorkerHandle) -> Lease | None:
        self._ready[worker.executor] -= worker in self._idle or worker in self._leases
        self._idle.pop(worker, None)
        self._unwanted.pop(worker, None)
        return self._leases.pop(worker, None)

    def _dismiss(self, worker: WorkerHandle) -> Lease | None:
        """Returns the lease that it held, which is the caller's to settle."""
        if (lease := self._remove(worker)) is None:
            worker.release()
        else:
            worker.kill()
        return lease
