"""One call's Tune experiment: keeps as many shifts open as the planner can use, and feeds them."""

import logging
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from textwrap import shorten
from typing import Any

import ray
from ray.exceptions import ActorUnavailableError

from orchestrator.evaluation.surroundings import Surroundings
from orchestrator.evaluation.worker import Report
from orchestrator.execution import capacity
from orchestrator.execution.libraries import start_failure
from orchestrator.execution.local_ray import ray_is_alive, ray_status
from orchestrator.execution.options import Options
from orchestrator.execution.reports import unpack_report
from orchestrator.execution.shift import Briefing, Hello
from orchestrator.execution.shipping import Provisions, Shipper, pack
from orchestrator.execution.tune_adapter import run_tuner
from orchestrator.planning.losses import Blame, Loss
from orchestrator.planning.planner import Lease, Planner, longest_stretch

#: A worker that has had nothing to do for this long gives its resources back.
_IDLE_SECONDS = 30.0
#: How often the cluster's size and the planner's demand are read.
_SURVEY_SECONDS = 0.5
#: How many workers in a row may be lost before their first word, or experiments before any result.
_FALSE_STARTS = 5
_SPARE_REQUESTS = 4
_MEMORY_USED = r"pid=(\d+), actual memory used=([\d.]+)GB"

_log = logging.getLogger("orchestrator")


@dataclass
class _Shift:
    actor: Any = None
    hello: Hello | None = None
    lease: Lease | None = None


class Experiment:
    def __init__(self, planner: Planner, options: Options, surroundings: Surroundings) -> None:
        self._planner, self._options, self._surroundings = planner, options, surroundings
        self._resources = options.ray.resources
        self._shipper, self._provisions = Shipper(planner.jobs), Provisions(options.ray, planner.plans)
        self.needs = pack(self._provisions.needs)
        self._shifts: dict[str, _Shift] = {}
        self._slots = self._wanted = self._false_starts = 0
        self._surveyed, self._had_room = 0.0, True
        self._error: Exception | None = None
        #: Whether a worker has reported for work, and when one was last heard from.
        self.staffed = False
        self.heard = time.monotonic()

    def run(self) -> None:
        self._survey()
        try:
            while not self._over:
                self._run_tuner()
        finally:
            self._shipper = Shipper(())
        if self._error is not None:
            raise self._error

    def _run_tuner(self) -> None:
        """An error that Tune does not expect ends its experiment, and with it every worker."""
        reason = "Ray Tune stopped."
        try:
            self._survey()
            run_tuner(self, self._provisions.backend)
        except Exception as error:
            reason = shorten(f"Ray Tune stopped: {error.__cause__ or error}", 300)
            self._false_starts += 1
            if self._false_starts >= _FALSE_STARTS or not ray_is_alive():
                self._error = self._error or error
        for shift in self._shifts.values():
            if self._over and shift.lease:
                self._planner.deliver(shift.lease, Report(done=True))
            elif shift.lease:
                self._planner.lose(shift.lease, Loss(reason, blame=Blame.BYSTANDER))
        self._shifts.clear()

    @property
    def _over(self) -> bool:
        return self._error is not None or self._planner.finished.is_set()

    def _survey(self) -> None:
        self._surveyed = time.monotonic()
        self._provisions.renew()
        room = capacity.capacity(self._resources)
        if not room and not self.staffed and not capacity.can_grow(self._resources):
            self._error = capacity.impossible(self._resources)
        elif not room and self._had_room:
            _log.warning("Waiting for a node with %s to join.", capacity.described(self._resources))
        self._had_room = bool(room)
        most = self._options.most_workers or self._planner.demand()
        self._slots = max(min(room, most), 1)
        # Requests beyond the present room wait as pending trials, which is the demand an autoscaler sees.
        spare = 0 if ray_status() == "own" else max(room, _SPARE_REQUESTS)
        self._wanted = max(min(self._planner.demand(), most, room + spare), 1)

    def open_shift(self, shift: str) -> bool:
        # With no trial at all, Tune would sleep for a second between questions.
        if self._shifts and (self._over or len(self._shifts) >= self._wanted):
            return False
        self._shifts[shift] = _Shift()
        return True

    def tick(self) -> bool:
        if self._over:
            for shift in self._shifts.values():
                if shift.actor is not None and shift.lease is not None:
                    ray.kill(shift.actor)
                    shift.actor = None
            return False
        if time.monotonic() - self._surveyed > _SURVEY_SECONDS:
            self._survey()
        self._planner.look_ahead()
        return True

    def hear(self, shift: str, actor: Any, message: Mapping[str, Any]) -> bool:
        """Take in a step's result and see to the worker's next. False ends the shift."""
        self.heard = time.monotonic()
        state = self._shifts[shift]
        state.actor = actor
        if "hello" in message:
            self._welcome(state, message["hello"])
        elif state.lease and "unloadable" in message:
            self._refuse(state.lease, message["unloadable"], state)
        elif state.lease and "report" in message:
            self._take_report(state, state.lease, unpack_report(message["report"]))
        if state.lease is None and not self._over:
            self._feed(state)
        staffed = sum(each.hello is not None for each in self._shifts.values()) if "idle" in message else 0
        if state.lease is None and staffed > max(self._wanted, 1) and message["idle"] > _IDLE_SECONDS:
            del self._shifts[shift]
            return False
        return True

    def _welcome(self, state: _Shift, hello: Hello) -> None:
        self._error = self._error or self._provisions.fault_of(hello)
        state.hello, self.staffed = hello, True
        self._planner.ran_on("ray")
        cpus = max(int(self._options.ray.cpus_per_trial), 1)
        briefing = Briefing(self._surroundings, cpus, self._options.fit_timeout, longest_stretch(self._slots))
        state.actor.brief.remote(pack(briefing), self._provisions.place_for(hello))

    def _feed(self, state: _Shift) -> None:
        state.lease = lease = self._planner.take(self._slots)
        if lease is None:
            return
        try:
            state.actor.feed.remote(pack(lease.bundle), self._shipper.parts(lease.bundle.job))
        except TypeError as error:
            self._give_up(state, lease, error)

    def _refuse(self, lease: Lease, cause: str, state: _Shift) -> None:
        node = state.hello.node if state.hello else ""
        error = ImportError(
            f"The worker on {node} cannot load the estimator, scorer or data: {cause}. Install the same "
            "packages there, or ship your modules with Ray(runtime_env=...) or `orchestrator submit`."
        )
        self._give_up(state, lease, error)

    def _give_up(self, state: _Shift, lease: Lease, error: Exception) -> None:
        """A job that cannot travel fails, unless the caller's process can still run it."""
        state.lease = None
        if self._options.mode() == "handover":
            self._error = error
            self._planner.deliver(lease, Report(done=True))
        else:
            self._planner.deliver(lease, Report(error=error, done=True))

    def _take_report(self, state: _Shift, lease: Lease, report: Report) -> None:
        self._false_starts = 0
        self._planner.deliver(lease, report)
        if not report.done and not self._planner.is_wanted(lease):
            state.actor.drop.remote()
            self._planner.deliver(lease, report := Report(done=True))
        if report.done:
            state.lease = None

    def lose(self, shift: str, error: BaseException) -> None:
        state = self._shifts.pop(shift, None)
        if state is None or self._over:
            return
        if state.hello is None:
            self._false_starts += 1
            self._error = start_failure(error)
            if self._false_starts >= _FALSE_STARTS + self._wanted:
                self._error = RuntimeError(f"Ray's workers cannot be started: {error}")
        elif state.lease is not None:
            reason, blame = _explain(error, state.hello)
            self._planner.lose(state.lease, Loss(reason, state.hello.node, state.hello.pid, blame))


def _explain(error: BaseException, worker: Hello) -> tuple[str, Blame]:
    text = str(error)
    if "low on memory" in text:
        # Ray kills several workers at a time, and not only the one that took the memory.
        sizes = {int(pid): float(size) for pid, size in re.findall(_MEMORY_USED, text)}
        largest = sizes.get(worker.pid, 0) == max(sizes.values(), default=0)
        return "Ray ended it because its node ran out of memory.", Blame.CRASH if largest else Blame.BYSTANDER
    # A node's connections break some seconds before the cluster gives it up.
    if isinstance(error, ActorUnavailableError) or not capacity.node_is_alive(worker.node_id):
        return "its node was lost, or stopped answering.", Blame.NODE
    if "SYSTEM_ERROR" in text or "INTENDED_USER_EXIT" in text:
        causes = "a segmentation fault, a call to exit, or the out-of-memory killer"
        return f"its process ended abruptly: {causes}.", Blame.CRASH
    return shorten(text, 300), Blame.CRASH
