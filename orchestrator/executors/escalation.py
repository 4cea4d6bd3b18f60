"""When a call moves up, from the caller to local workers to Tune."""

import time
from collections.abc import Callable

from orchestrator.executors import processes
from orchestrator.executors.base import Executor
from orchestrator.executors.route import Name, Route
from orchestrator.scheduling.planner import Planner

#: The next executor takes over when the work left is this many times its start-up.
_WORTH_A_START = 10
#: Start-up, in seconds.
_WARM_PROCESS, _NEW_PROCESS, _TUNE = 0.01, 1.3, 6.5
#: With this much work left, a process that starts on an idle core takes more off the caller than it costs.
_ARRIVES_IN_TIME = 2.0
#: The first fits are slowed by imports and cold caches, so until this long an estimate has to be far
#: above the mark.
_SETTLING = 0.3
#: Likewise for Tune. A grid's first candidates are often its slowest.
_TUNE_SETTLING = 15.0

#: Seconds that calls in this process have fitted alone. Workers stay warm, so many
#: short calls repay them as one long call does.
_alone = 0.0


class Escalation:
    """The executors that one call has started, the lowest first."""

    def __init__(self, route: Route, planner: Planner, start: Callable[[Name], Executor]) -> None:
        self._route, self._planner, self._start = route, planner, start
        self._began = self._ticked = time.monotonic()
        self._warm = processes.warm_count() if len(route.executors) > 1 else 0
        self._to_come = list(route.executors)
        self.executors: list[Executor] = []
        #: Whether the caller may make cross-validation fits.
        self.caller_works = route.executors[0] == "inline"

    def move_up(self) -> None:
        """Start the next executor, if that pays."""
        global _alone
        now = time.monotonic()
        if self._to_come[:1] == ["local"] and self.executors:
            _alone += now - self._ticked
        self._ticked = now
        while self._to_come and (not self.executors or self._pays(self._to_come[0])):
            self.executors.append(self._start(self._to_come.pop(0)))

    def wanted(self, executor: Executor) -> int:
        """How many of its workers there is work for."""
        demand = self._planner.demand(executor.packing)
        if executor.name != "local":
            return demand
        # The caller stands in for the last process, whose start would slow the others, until that pays too.
        stands_in = self.caller_works and not self._all_processes_pay()
        return min(demand, executor.room - stands_in)

    def _pays(self, name: Name) -> bool:
        waited = time.monotonic() - self._began
        if name == "ray":
            left = self._planner.forecast.seconds_left(self._route.cores)
            mark = _WORTH_A_START * _TUNE * max(_TUNE_SETTLING / max(waited, _TUNE), 1)
            return self._route.is_guest or (waited > _TUNE and left > mark)
        work = self._planner.forecast.seconds_left(1)
        if self._warm:
            return work > _WORTH_A_START * _WARM_PROCESS
        doubt = max(_SETTLING / max(waited, 1e-3), 1) ** 2
        return work + _alone > _ARRIVES_IN_TIME * doubt

    def _all_processes_pay(self) -> bool:
        settled = time.monotonic() - self._began > _NEW_PROCESS
        long = settled and self._planner.forecast.seconds_left(1) > _WORTH_A_START * _NEW_PROCESS
        return long or self._warm >= self._route.cores

    def give_up(self, executor: Executor) -> bool:
        """Go on without an executor that has failed, and start no other. False if there is no way."""
        if executor is self.executors[0] and not self._route.may_fall_back:
            return False
        self._to_come.clear()
        self.executors.remove(executor)
        self.caller_works = self.caller_works or all(each.name == "inline" for each in self.executors)
        return True
