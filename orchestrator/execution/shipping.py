"""What travels to the workers: their environment, and each job, data set and list of splits, once."""

import os
import pickle
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import ray
from ray import cloudpickle

from orchestrator.evaluation.job import Dataset, Job
from orchestrator.execution import ray_driver
from orchestrator.execution.libraries import Needs, mismatch, needs_of
from orchestrator.execution.local_ray import ray_status
from orchestrator.execution.options import Ray
from orchestrator.execution.shift import Hello, Parts, Place
from orchestrator.planning.plan import Plan

#: Ray sets these for each worker.
_RAYS_OWN = ("RAY_", "TUNE_", "CUDA_VISIBLE_DEVICES", "OMP_NUM_THREADS")
_RENEWAL_SECONDS = 60.0


class Shipper:
    def __init__(self, jobs: Sequence[Job]) -> None:
        self._jobs = jobs
        self._parts: dict[int, Parts] = {}
        self._shared: dict[int, Any] = {}

    def parts(self, number: int) -> Parts:
        if number not in self._parts:
            job = self._jobs[number]
            rest = pack(replace(job, data=Dataset(None, None), splits=()))
            self._parts[number] = Parts(ray.put(rest), self._put(job.data), self._put(job.splits))
        return self._parts[number]

    def _put(self, value: Any) -> Any:
        if id(value) not in self._shared:
            self._shared[id(value)] = ray.put(value)
        return self._shared[id(value)]


def pack(value: Any) -> bytes:
    try:
        return bytes(cloudpickle.dumps(value))
    except (pickle.PicklingError, TypeError) as error:
        raise TypeError(
            f"The estimator, its parameters and the scorer must be picklable to run on Ray: {error}. "
            "Remove that object, or use backend='inline'."
        ) from error


class Provisions:
    """What a worker needs before its first bundle: the user's runtime environment, and the right modules."""

    def __init__(self, backend: Ray, plans: Sequence[Plan]) -> None:
        runtime_env = ray_driver.uploaded(backend.runtime_env or {})
        #: With URIs in place of local paths.
        self.backend = replace(backend, runtime_env=runtime_env)
        self._renewed = time.monotonic()
        self._home = ray.get_runtime_context().get_node_id()
        self._place = _place_here(runtime_env)
        # A Ray that this process started runs on this very installation.
        same = ray_status() == "own" and not runtime_env
        self.needs = Needs() if same else needs_of(_code_of(plans), self._home)
        self._versions = self.needs.versions()

    def renew(self) -> None:
        """Call this often, so that the uploads outlast any wait for nodes."""
        if time.monotonic() - self._renewed > _RENEWAL_SECONDS:
            self._renewed = time.monotonic()
            ray_driver.keep_uploads(self.backend.runtime_env or {})

    def fault_of(self, worker: Hello) -> Exception | None:
        return mismatch(self._versions, worker.versions, worker.node)

    def place_for(self, worker: Hello) -> Place | None:
        """This machine's paths mean nothing on another."""
        return self._place if worker.node_id == self._home else None


def _code_of(plans: Sequence[Plan]) -> Iterator[Any]:
    for plan in plans:
        yield from (plan.job.estimator, plan.job.scoring, plan.problem.space)
        yield from (type(plan.job.data.X), type(plan.job.data.y))


def _place_here(runtime_env: Mapping[str, Any]) -> Place:
    """The environment may hold secrets, so only a Ray that this process started gets it.

    What the user's runtime environment sets takes precedence.
    """
    own, given = ray_status() == "own", runtime_env.get("env_vars") or {}
    environment = {
        name: value
        for name, value in os.environ.items()
        if own and not name.startswith(_RAYS_OWN) and name not in given
    }
    folder = os.curdir if runtime_env.get("working_dir") else os.getcwd()
    return Place(folder, [os.path.abspath(entry) for entry in sys.path], environment)
