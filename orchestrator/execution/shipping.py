"""Puts each job, data set and list of splits in the object store once."""

import os
import pickle
import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import ray
from ray import cloudpickle

from orchestrator.evaluation.job import Dataset, Job
from orchestrator.execution.local_ray import ray_status
from orchestrator.execution.shift import Parts, Place

#: Ray sets these for each worker.
_RAYS_OWN = ("RAY_", "TUNE_", "CUDA_VISIBLE_DEVICES", "OMP_NUM_THREADS")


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


def place_here() -> Place:
    """The environment may hold secrets, so only a Ray that this process started gets it."""
    own = ray_status() == "own"
    environment = {
        name: value for name, value in os.environ.items() if own and not name.startswith(_RAYS_OWN)
    }
    return Place(os.getcwd(), [os.path.abspath(folder) for folder in sys.path], environment)
