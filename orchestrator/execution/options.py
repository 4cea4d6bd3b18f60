"""Where and how work runs. Every verb takes these with the same meaning."""

import multiprocessing
import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Literal

from joblib import cpu_count

Mode = Literal["inline", "ray", "handover"]


@dataclass(frozen=True)
class Ray:
    """Run on Ray: the cluster at `address`, else the connected one or `RAY_ADDRESS`, else a local one."""

    address: str | None = None
    cpus_per_trial: float = 1
    gpus_per_trial: float = 0
    #: In bytes. Ray uses it to place trials, and does not enforce it.
    memory_per_trial: int | None = None
    runtime_env: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        if self.address is not None and "://" in self.address:
            raise ValueError(
                f"address must be the HOST:PORT of a Ray head, not {self.address!r}. "
                "To run on a cluster from outside it, use `orchestrator submit`."
            )
        check_positive("cpus_per_trial", self.cpus_per_trial)
        check_positive("gpus_per_trial", self.gpus_per_trial or None)
        check_positive("memory_per_trial", self.memory_per_trial)

    @property
    def resources(self) -> dict[str, float]:
        wanted = {"CPU": self.cpus_per_trial, "GPU": self.gpus_per_trial, "memory": self.memory_per_trial}
        return {name: amount for name, amount in wanted.items() if amount}


@dataclass(frozen=True)
class Options:
    backend: str | Ray = "auto"
    n_jobs: int | None = None
    storage: str | os.PathLike[str] | None = None
    fit_timeout: float | None = None
    verbose: int = 0

    def __post_init__(self) -> None:
        if not isinstance(self.backend, Ray) and self.backend not in ("auto", "ray", "inline"):
            hint = " To run on a cluster from outside it, use `orchestrator submit`."
            raise ValueError(
                f"backend must be 'auto', 'ray', 'inline' or orchestrator.Ray(...), not {self.backend!r}."
                + (hint if "://" in str(self.backend) else "")
            )
        if self.n_jobs is not None and (not isinstance(self.n_jobs, Integral) or self.n_jobs == 0):
            raise ValueError(f"n_jobs must be a whole number other than 0, or None, not {self.n_jobs!r}.")
        check_positive("fit_timeout", self.fit_timeout)
        if self.fit_timeout is not None and self.backend == "inline":
            raise ValueError("fit_timeout needs a worker process to end: use backend='auto' or 'ray'.")

    @property
    def ray(self) -> Ray:
        return self.backend if isinstance(self.backend, Ray) else Ray()

    @property
    def most_workers(self) -> int | None:
        """As in joblib, -2 means all cores but one."""
        if self.n_jobs is None or self.n_jobs == -1:
            return None
        return self.n_jobs if self.n_jobs > 0 else max(cpu_count() + 1 + self.n_jobs, 1)

    def mode(self) -> Mode:
        """`handover` works inline until Ray's workers are ready, and starts them only if that pays."""
        if self.backend == "inline":
            return "inline"
        if host() is not None:
            return self._guest_mode()
        protected = self.fit_timeout is not None or self.storage is not None
        if self.backend != "auto" or protected or os.environ.get("RAY_ADDRESS", "local") != "local":
            return "ray"
        return "inline" if self.most_workers == 1 else "handover"

    def _guest_mode(self) -> Mode:
        """Inside another pool's worker, every core may be taken by callers like this one."""
        if host() != "pool":
            if self.fit_timeout is None:
                return "inline" if self.backend == "auto" else "handover"
            if host() == "ray actor" and not sys.modules["ray"].available_resources().get("CPU"):
                raise ValueError(
                    "fit_timeout needs a worker of its own, but this search runs in a Ray actor or placement "
                    "group, which keeps its CPUs, and no other is free. Leave one free, or use nested_cv."
                )
            return "ray"
        if self.ray.address is not None:
            return "ray"
        if self.fit_timeout is not None:
            raise ValueError(
                "fit_timeout needs Ray, and a search inside a worker process does not start one. Use "
                "n_jobs=1 for the outer loop, or nested_cv, or give backend=Ray(address=...)."
            )
        return "inline"


def host() -> Literal["ray task", "ray actor", "pool"] | None:
    """Whose worker process this is, if anyone's. A task in a placement group counts as an actor."""
    ray = sys.modules.get("ray")
    connected = ray is not None and hasattr(ray, "WORKER_MODE") and ray.is_initialized()
    if ray and connected and ray.get_runtime_context().worker.mode == ray.WORKER_MODE:
        context = ray.get_runtime_context()
        return "ray actor" if context.get_actor_id() or context.get_placement_group_id() else "ray task"
    parent = multiprocessing.parent_process()
    pooled = (
        "Loky" in multiprocessing.current_process().name or "Pool" in multiprocessing.current_process().name
    )
    return "pool" if parent is not None and pooled else None


def check_positive(name: str, value: Any, whole: bool = False) -> None:
    """None passes."""
    kind = Integral if whole else Real
    if value is not None and (isinstance(value, bool) or not isinstance(value, kind) or not float(value) > 0):
        raise ValueError(f"{name} must be a positive {'whole ' if whole else ''}number, not {value!r}.")
