"""How a new Tune worker is configured, and the check that it has the caller's libraries."""

import io
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle
import ray

from orchestrator.compatibility import Versions, version_mismatches
from orchestrator.executors.options import Ray
from orchestrator.executors.remote import CallerEnvironment
from orchestrator.executors.tune.trainable import WorkerConfig, module_versions
from orchestrator.scheduling.plan import Plan

#: These decide results whatever the estimator is.
_ALWAYS_REQUIRED = ("orchestrator", "sklearn", "numpy", "scipy", "pandas")
#: Prefixes of the environment variables that Ray sets for each worker.
_RAY_VARIABLES = ("RAY_", "TUNE_", "CUDA_VISIBLE_DEVICES")


class WorkerSetup:
    """Makes the `WorkerConfig` of each worker of one call, and checks the versions that it answers with.

    `own_ray` says that this process started the Ray, and `asked_for` that the user chose Tune.
    """

    def __init__(
        self, backend: Ray, plans: Sequence[Plan], caller: CallerEnvironment, own_ray: bool, asked_for: bool
    ) -> None:
        runtime_env = backend.runtime_env or {}
        self.driver_node_id = ray.get_runtime_context().get_node_id()
        variables = dict(runtime_env.get("env_vars") or {})
        # A call that `auto` has moved to Tune keeps the GPUs that it could see before.
        if asked_for and not backend.gpus_per_trial:
            variables.setdefault("CUDA_VISIBLE_DEVICES", "")
        sets_only_variables = runtime_env.keys() <= {"env_vars"}
        caller = caller._replace(
            working_dir=os.curdir if runtime_env.get("working_dir") else caller.working_dir,
            # The environment may hold secrets, so only a Ray that this process started gets it.
            variables=caller.variables if own_ray else None,
            kept_prefixes=(*caller.kept_prefixes, *_RAY_VARIABLES),
            # All nodes of a cluster must run the same code, so they all use modules as they import them.
            modules=caller.modules if own_ray and sets_only_variables else {},
        )
        same_installation = own_ray and not runtime_env
        required = [] if same_installation else _required_modules(plans)
        self._config = WorkerConfig(max(int(backend.cpus_per_trial), 1), caller, variables, required)
        self._versions = module_versions(required)

    def config_for(self, node_id: str) -> WorkerConfig:
        if node_id == self.driver_node_id:
            return self._config
        return self._config._replace(caller=None)  # This machine's paths mean nothing on another.

    def version_error(self, versions: Versions, node: str) -> Exception | None:
        """The error to end the call with, if the worker on `node` lacks a module or has another version."""
        mismatches = version_mismatches(self._versions, versions)
        if missing := [each.library for each in mismatches if each.found is None]:
            return ImportError(
                f"The worker on {node} cannot import {', '.join(missing)}. Install the same there, or ship "
                "your modules with Ray(runtime_env=...) or `orchestrator submit`."
            )
        if differing := [f"{name} {found} (here {expected})" for name, expected, found in mismatches]:
            return RuntimeError(f"The worker on {node} has {', '.join(differing)}. Install the same.")
        return None


def _required_modules(plans: Sequence[Plan]) -> list[str]:
    """The top-level modules that a worker must import to load these plans."""
    recorder = _ModuleRecorder()
    for plan in plans:
        job = plan.job
        for value in (job.estimator, job.scoring, plan.problem.space, type(job.data.X), type(job.data.y)):
            with suppress(Exception):  # A value that cannot be pickled is reported when it is sent.
                recorder.dump(value)
    used = {name.partition(".")[0] for name in recorder.modules}
    by_value = {"__main__", *cloudpickle.list_registry_pickle_by_value()}
    return sorted(used.difference(sys.stdlib_module_names, by_value, ["cloudpickle"]).union(_ALWAYS_REQUIRED))


class _ModuleRecorder(cloudpickle.Pickler):  # type: ignore[misc]
    """Collects the modules that a pickle refers to by name. Code that is pickled by value needs none."""

    def __init__(self) -> None:
        super().__init__(io.BytesIO())
        self.modules: set[str] = set()

    def reducer_override(self, value: Any) -> Any:
        reduced = super().reducer_override(value)
        if isinstance(value, type | FunctionType) and reduced is NotImplemented:
            self.modules.add(value.__module__ or "builtins")
        elif isinstance(value, ModuleType) and value.__name__ in sys.modules:
            self.modules.add(value.__name__)
        return reduced
