"""Which executors a call may use, and when it moves up: from the caller to local workers to Tune."""

import multiprocessing
import sys
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, cast

import psutil
from joblib import cpu_count

from orchestrator.evaluation.cache import weigh
from orchestrator.executors import processes
from orchestrator.executors.base import Executor
from orchestrator.executors.options import ExecutorName, Options, Ray
from orchestrator.executors.tune import connection
from orchestrator.scheduling.plan import Plan
from orchestrator.scheduling.scheduler import Scheduler

#: The modules in which the workers of process pools wait for their tasks.
_POOL_MODULES = ("concurrent.futures.process", "multiprocessing.pool", "loky.process_executor")
#: A worker holds about this many copies of the data: its fold, the fit's own, and what the fit makes of that.
_DATA_COPIES = 3

#: The next executor takes over when the work left is this many times its start-up.
_WORK_PER_START = 10
#: Start-up, in seconds.
_WARM_PROCESS_START, _NEW_PROCESS_START, _TUNE_START = 0.01, 1.3, 6.5
#: With this much work left, a process that starts on an idle core takes more off the caller than it costs.
_WORK_FOR_FIRST_PROCESS = 2.0
#: The first fits are slowed by imports and cold caches, so until this long an estimate has to be far
#: above the threshold.
_WARM_UP_SECONDS = 0.3
#: Likewise for Tune. A grid's first candidates are often its slowest.
_TUNE_WARM_UP_SECONDS = 15.0

#: Seconds that calls in this process have fitted without workers. Workers stay warm, so many short calls
#: repay them as one long call does.
_seconds_without_workers = 0.0


class Route(NamedTuple):
    """The executors that a call may use, judged before it begins."""

    #: The call begins on the first, and moves up to each of the others when that pays.
    executors: tuple[ExecutorName, ...]
    #: How many workers this machine is to run without Ray.
    cores: int
    #: Whether the caller does the work that no worker can, although `executors` does not name it.
    may_fall_back: bool
    #: Whether the caller is itself a worker of someone's pool.
    in_worker: bool = False


def choose_route(options: Options, plans: Sequence[Plan]) -> Route:
    if options.backend == "inline":
        return Route(("inline",), 1, may_fall_back=True)
    must_kill = any(plan.fit_timeout is not None for plan in plans)
    limited = must_kill or any(plan.budget.seconds is not None for plan in plans)
    if (host := _host_of_this_process()) is not None:
        return _route_in_worker(options, host, limited, must_kill)
    if wants_tune(options):
        return Route(("ray",), 1, may_fall_back=False)
    cores = options.max_workers or _cores_with_room(plans)
    if options.backend != "auto":
        return Route((cast(ExecutorName, options.backend),), cores, may_fall_back=False)
    parallel = options.n_jobs == -1 or (options.max_workers or 1) > 1
    if limited or parallel or options.storage is not None:
        return Route(("local", "ray"), cores, may_fall_back=not must_kill)
    return Route(("inline", "local", "ray") if cores > 1 else ("inline",), cores, may_fall_back=True)


def wants_tune(options: Options) -> bool:
    if options.backend == "auto":
        return connection.user_has_ray()
    return options.backend == "ray" or isinstance(options.backend, Ray)


def _route_in_worker(options: Options, host: str, limited: bool, must_kill: bool) -> Route:
    """Inside another pool's worker every core may be taken by callers like this one, so it keeps to one."""
    if options.ray.callbacks or (host == "pool" and options.ray.address is not None):
        return Route(("ray",), 1, may_fall_back=False, in_worker=True)
    may_start_process = not multiprocessing.current_process().daemon
    if must_kill and not may_start_process:
        raise ValueError(
            "fit_timeout needs a worker process, and a worker of multiprocessing.Pool may not start one. Use "
            "joblib or concurrent.futures for the outer loop, or nested_cv."
        )
    needs_process = limited or options.backend == "local"
    first: ExecutorName = "local" if needs_process and may_start_process else "inline"
    on_ray_too = host == "ray" and options.backend != "auto" and wants_tune(options)
    return Route((first, "ray") if on_ray_too else (first,), 1, may_fall_back=not must_kill, in_worker=True)


def _host_of_this_process() -> Literal["ray", "pool"] | None:
    """Whose worker process this is, if anyone's."""
    if connection.is_inside_ray_worker():
        return "ray"
    if multiprocessing.parent_process() is None:
        return None
    # A pool's workers differ from other child processes only in what they run.
    innermost = sys._current_frames().get(threading.main_thread().ident or 0)
    modules = (str(frame.f_globals.get("__name__")) for frame, _ in traceback.walk_stack(innermost))
    in_pool = multiprocessing.current_process().daemon or any(
        name.endswith(_POOL_MODULES) for name in modules
    )
    return "pool" if in_pool else None


def _cores_with_room(plans: Sequence[Plan]) -> int:
    """Short of memory, the kernel might end the caller rather than a worker."""
    largest = max((weigh(data.X) for data in {plan.job.data for plan in plans}), default=0)
    room = int(psutil.virtual_memory().available // max(_DATA_COPIES * largest, 1))
    return max(min(int(cpu_count()), room), 1)


class Escalation:
    """Starts the executors of a route one after another, as the work left justifies each."""

    def __init__(self, route: Route, scheduler: Scheduler, start: Callable[[ExecutorName], Executor]) -> None:
        #: The executors in use, the lowest first.
        self.executors: list[Executor] = []
        #: Whether the caller may make cross-validation fits.
        self.caller_works = route.executors[0] == "inline"
        self._route, self._scheduler, self._start = route, scheduler, start
        self._began = self._last_tick = time.monotonic()
        self._n_warm = processes.warm_count() if len(route.executors) > 1 else 0
        self._to_come = list(route.executors)

    def move_up(self) -> None:
        """Start the next executor, if that pays."""
        global _seconds_without_workers
        now = time.monotonic()
        if self._to_come[:1] == ["local"] and self.executors:
            _seconds_without_workers += now - self._last_tick
        self._last_tick = now
        while self._to_come and (not self.executors or self._next_pays()):
            self.executors.append(self._start(self._to_come.pop(0)))

    def workers_wanted(self, executor: Executor) -> int:
        """How many of its workers there is work for."""
        demand = self._scheduler.demand(executor.packing)
        if executor.name == "ray":  # Demand beyond its capacity is what makes a cluster grow.
            return demand
        # While the caller fits, it uses one core. A process for that core is started only for a long job,
        # since its start-up would slow the other workers.
        if executor.name == "local" and self.caller_works and not self._last_process_pays():
            return min(demand, executor.capacity - 1)
        return min(demand, executor.capacity)

    def _next_pays(self) -> bool:
        elapsed = time.monotonic() - self._began
        return self._tune_pays(elapsed) if self._to_come[0] == "ray" else self._processes_pay(elapsed)

    def _tune_pays(self, elapsed: float) -> bool:
        if self._route.in_worker:  # Ray is running already, and was asked for.
            return True
        if elapsed <= _TUNE_START:
            return False
        margin = max(_TUNE_WARM_UP_SECONDS / elapsed, 1)
        return (
            self._scheduler.forecast.seconds_left(self._route.cores) > _WORK_PER_START * _TUNE_START * margin
        )

    def _processes_pay(self, elapsed: float) -> bool:
        work = self._scheduler.forecast.seconds_left(1)
        if self._n_warm:
            return work > _WORK_PER_START * _WARM_PROCESS_START
        margin = max(_WARM_UP_SECONDS / max(elapsed, 1e-3), 1) ** 2
        return work + _seconds_without_workers > _WORK_FOR_FIRST_PROCESS * margin

    def _last_process_pays(self) -> bool:
        if self._n_warm >= self._route.cores:
            return True
        if time.monotonic() - self._began <= _NEW_PROCESS_START:
            return False
        return self._scheduler.forecast.seconds_left(1) > _WORK_PER_START * _NEW_PROCESS_START

    def abandon(self, executor: Executor) -> bool:
        """Go on without an executor that has failed, and start no other. False if there is no way."""
        if executor is self.executors[0] and not self._route.may_fall_back:
            return False
        self._to_come.clear()
        self.executors.remove(executor)
        self.caller_works = self.caller_works or all(each.name == "inline" for each in self.executors)
        return True
