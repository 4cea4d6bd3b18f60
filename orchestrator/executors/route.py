"""Which executors a call may use, judged before it begins."""

import multiprocessing
import sys
import threading
import traceback
from collections.abc import Sequence
from typing import Literal, NamedTuple

import psutil
from joblib import cpu_count

from orchestrator.evaluation.cache import weigh
from orchestrator.executors.options import Options
from orchestrator.executors.tune import connection
from orchestrator.scheduling.plan import Plan

Name = Literal["inline", "local", "ray"]

#: The modules in which the workers of process pools wait for their tasks.
_POOLS = ("concurrent.futures.process", "multiprocessing.pool", "loky.process_executor")
#: A worker holds about this many copies of the data: its fold, the fit's own, and what the fit makes of that.
_COPIES = 3


class Route(NamedTuple):
    #: The call begins on the first, and moves up to each of the others when that pays.
    executors: tuple[Name, ...]
    #: How many workers this machine is to run without Ray.
    cores: int
    #: Whether the caller does the work that no worker can, although `executors` does not name it.
    may_fall_back: bool
    #: Whether the caller is itself a worker of someone's pool.
    is_guest: bool = False


def choose_route(options: Options, plans: Sequence[Plan]) -> Route:
    if options.backend == "inline":
        return Route(("inline",), 1, may_fall_back=True)
    must_kill = any(plan.fit_timeout is not None for plan in plans)
    limited = must_kill or any(plan.budget.seconds is not None for plan in plans)
    if (host := _host()) is not None:
        return _guest_route(options, host, limited, must_kill)
    if wants_tune(options):
        return Route(("ray",), 1, may_fall_back=False)
    cores = options.most_workers or _cores_with_room(plans)
    if options.backend == "local":
        return Route(("local",), cores, may_fall_back=False)
    parallel = options.n_jobs == -1 or (options.most_workers or 1) > 1
    if limited or parallel or options.storage is not None:
        return Route(("local", "ray"), cores, may_fall_back=not must_kill)
    return Route(("inline", "local", "ray") if cores > 1 else ("inline",), cores, may_fall_back=True)


def wants_tune(options: Options) -> bool:
    if options.backend == "auto":
        return connection.users_ray_is_at_hand()
    return options.backend not in ("inline", "local")


def _guest_route(options: Options, host: str, limited: bool, must_kill: bool) -> Route:
    """Inside another pool's worker every core may be taken by callers like this one, so it keeps to one."""
    if options.ray.callbacks or (host == "pool" and options.ray.address is not None):
        return Route(("ray",), 1, may_fall_back=False, is_guest=True)
    needs_process = limited or options.backend == "local"
    if needs_process and multiprocessing.current_process().daemon and must_kill:
        raise ValueError(
            "fit_timeout needs a worker process, and a worker of multiprocessing.Pool may not start one. Use "
            "joblib or concurrent.futures for the outer loop, or nested_cv."
        )
    first: Name = "local" if needs_process and not multiprocessing.current_process().daemon else "inline"
    on_ray_too = host == "ray" and options.backend not in ("auto", "local")
    return Route((first, "ray") if on_ray_too else (first,), 1, may_fall_back=not must_kill, is_guest=True)


def _host() -> Literal["ray", "pool"] | None:
    """Whose worker process this is, if anyone's."""
    if connection.is_inside_ray_worker():
        return "ray"
    if multiprocessing.parent_process() is None:
        return None
    # A pool's workers differ from other child processes only in what they run.
    innermost = sys._current_frames().get(threading.main_thread().ident or 0)
    modules = (str(frame.f_globals.get("__name__")) for frame, _ in traceback.walk_stack(innermost))
    in_pool = multiprocessing.current_process().daemon or any(name.endswith(_POOLS) for name in modules)
    return "pool" if in_pool else None


def _cores_with_room(plans: Sequence[Plan]) -> int:
    """Short of memory, the kernel might end the caller rather than a worker."""
    largest = max((weigh(data.X) for data in {plan.job.data for plan in plans}), default=0)
    room = int(psutil.virtual_memory().available // max(_COPIES * largest, 1))
    return max(min(int(cpu_count()), room), 1)
