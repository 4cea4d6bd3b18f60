"""What a Tune worker is told before its first batch, and what it must have."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

import ray

from orchestrator.executors.options import Ray
from orchestrator.executors.remote import CallerEnvironment
from orchestrator.executors.tune.libraries import Needs, Versions, mismatch, needs_of
from orchestrator.executors.tune.trainable import WorkerConfig
from orchestrator.scheduling.plan import Plan

#: Ray sets these for each worker.
_RAYS_OWN = ("RAY_", "TUNE_", "CUDA_VISIBLE_DEVICES")


class WorkerSetup:
    def __init__(
        self, backend: Ray, plans: Sequence[Plan], place: CallerEnvironment, own_ray: bool, asked_for: bool
    ) -> None:
        runtime_env = backend.runtime_env or {}
        self.home = ray.get_runtime_context().get_node_id()
        self._cpus = max(int(backend.cpus_per_trial), 1)
        self._variables = dict(runtime_env.get("env_vars") or {})
        # A job that moves up to Tune by itself keeps the GPUs that it could see before.
        if asked_for and not backend.gpus_per_trial:
            self._variables.setdefault("CUDA_VISIBLE_DEVICES", "")
        self._place = place._replace(
            folder=os.curdir if runtime_env.get("working_dir") else place.folder,
            # The environment may hold secrets, so only a Ray that this process started gets it.
            environment=place.environment if own_ray else None,
            kept=(*place.kept, *_RAYS_OWN),
            # On a cluster, all nodes are to run the same code with the same settings: that which they import.
            modules=place.modules if own_ray and not runtime_env.keys() - {"env_vars"} else {},
        )
        # Such a Ray also runs on this very installation.
        self._needs = Needs() if own_ray and not runtime_env else needs_of(_code_of(plans))
        self._versions = self._needs.versions()

    def setup_for(self, node_id: str) -> WorkerConfig:
        """This machine's paths mean nothing on another."""
        return WorkerConfig(
            self._cpus, self._place if node_id == self.home else None, self._variables, self._needs
        )

    def problem_with(self, versions: Versions, node: str) -> Exception | None:
        return mismatch(self._versions, versions, node)


def _code_of(plans: Sequence[Plan]) -> Iterator[Any]:
    for plan in plans:
        yield from (plan.job.estimator, plan.job.scoring, plan.problem.space)
        yield from (type(plan.job.data.X), type(plan.job.data.y))
