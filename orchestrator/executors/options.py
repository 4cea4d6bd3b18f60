"""Where and how work runs. Every public call takes these options, with the same meaning."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Literal, Self, get_args

from joblib import cpu_count

from orchestrator.results.files import local_path

ExecutorName = Literal["inline", "local", "ray"]
_BACKENDS = ("auto", *get_args(ExecutorName))
SUBMIT_HINT = "To run on a cluster from outside it, use `orchestrator submit`."


@dataclass(frozen=True)
class Ray:
    """Run on Ray Tune: the cluster at `address`, else the connected Ray or `RAY_ADDRESS`, else a local one.

    With `callbacks`, which are Tune's own callbacks and loggers, each candidate is exactly one Tune trial.
    Loggers write to a new folder under `log_dir`, or under `~/ray_results`.
    """

    address: str | None = None
    cpus_per_trial: float = 1
    gpus_per_trial: float = 0
    #: In bytes. Ray uses it to place trials, and does not enforce it.
    memory_per_trial: int | None = None
    runtime_env: Mapping[str, Any] | None = None
    callbacks: Sequence[Any] = ()
    log_dir: str | os.PathLike[str] | None = None

    def __post_init__(self) -> None:
        if self.address is not None and "://" in self.address:
            raise ValueError(
                f"address must be the HOST:PORT of a Ray head, not {self.address!r}. {SUBMIT_HINT}"
            )
        check_positive("cpus_per_trial", self.cpus_per_trial)
        check_positive("gpus_per_trial", self.gpus_per_trial or None)
        check_positive("memory_per_trial", self.memory_per_trial)
        if self.gpus_per_trial and self.gpus_per_trial > 1 and self.gpus_per_trial % 1:
            raise ValueError(
                f"gpus_per_trial must be a share of one GPU or a whole number, not {self.gpus_per_trial!r}."
            )
        callbacks = self.callbacks
        if not isinstance(callbacks, Sequence) or not all(map(_is_tune_callback, callbacks)):
            raise TypeError(f"callbacks must be a list of ray.tune.Callback objects, not {callbacks!r}.")
        if self.log_dir is not None and not callbacks:
            raise ValueError("log_dir is where Tune's loggers write, so it needs one of them in callbacks.")
        if self.log_dir is not None:
            local_path(self.log_dir, "log_dir")
        object.__setattr__(self, "_unused_callbacks", _copy_if_possible(callbacks))

    def __getstate__(self) -> dict[str, Any]:
        """Callbacks are pickled as they were given: after a search they hold Tune's trials and open files."""
        return vars(self) | {"callbacks": vars(self).get("_unused_callbacks", ())}

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """A clone of a search uses the same callback objects, not copies."""
        return self

    @property
    def resources(self) -> dict[str, float]:
        """What each trial asks Ray for."""
        wanted = {"CPU": self.cpus_per_trial, "GPU": self.gpus_per_trial, "memory": self.memory_per_trial}
        return {name: amount for name, amount in wanted.items() if amount}


def _copy_if_possible(callbacks: Sequence[Any]) -> Sequence[Any]:
    with suppress(Exception):
        return deepcopy(callbacks)
    return ()


def _is_tune_callback(value: object) -> bool:
    from ray.tune import Callback

    return isinstance(value, Callback)


@dataclass(frozen=True)
class Options:
    """The arguments of a call that say where and how it runs."""

    backend: str | Ray = "auto"
    n_jobs: int | None = None
    storage: str | os.PathLike[str] | None = None
    fit_timeout: float | None = None
    verbose: int = 0

    def __post_init__(self) -> None:
        if not isinstance(self.backend, Ray) and self.backend not in _BACKENDS:
            choices = ", ".join(map(repr, _BACKENDS))
            hint = f" {SUBMIT_HINT}" if "://" in str(self.backend) else ""
            raise ValueError(f"backend must be {choices} or Ray(...), not {self.backend!r}.{hint}")
        if self.n_jobs is not None and (not isinstance(self.n_jobs, Integral) or self.n_jobs == 0):
            raise ValueError(f"n_jobs must be a whole number other than 0, or None, not {self.n_jobs!r}.")
        if self.storage is not None:
            local_path(self.storage, "storage")
        check_positive("fit_timeout", self.fit_timeout)
        if self.fit_timeout is not None and self.backend == "inline":
            raise ValueError("fit_timeout needs a worker process to end: use another backend than 'inline'.")

    @property
    def ray(self) -> Ray:
        return self.backend if isinstance(self.backend, Ray) else Ray()

    @property
    def max_workers(self) -> int | None:
        """The limit that `n_jobs` sets, if any. As in joblib, -2 means all cores but one."""
        if self.n_jobs is None or self.n_jobs == -1:
            return None
        return self.n_jobs if self.n_jobs > 0 else max(cpu_count() + 1 + self.n_jobs, 1)


def check_positive(name: str, value: Any, whole: bool = False) -> None:
    """Raise unless the argument `name` is a positive number or None."""
    if value is None:
        return
    is_number = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if not (is_number and float(value) > 0):
        raise ValueError(f"{name} must be a positive {'whole ' if whole else ''}number, not {value!r}.")
