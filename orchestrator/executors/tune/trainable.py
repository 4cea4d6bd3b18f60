"""The Tune trial: a cross-validated evaluation of the candidates that its config describes.

The config is only for Tune's loggers and callbacks, since Tune copies, flattens and rewrites it. The exact
values, and the folds to run next, are sent straight to the trial's actor between its steps.
"""

import io
import os
import socket
from collections.abc import Iterable
from contextlib import redirect_stderr, redirect_stdout, suppress
from importlib import import_module, metadata
from typing import Any, NamedTuple

import ray
from ray import tune

from orchestrator.compatibility import Versions
from orchestrator.executors.process_state import environment
from orchestrator.executors.remote import CallerEnvironment, RemoteWorker, SerializedBatch

#: The result of a step has one of these keys.
WORKER_INFO, STEP_OUTPUT = "worker_info", "step_output"
#: Without this, Tune would leave the runtime environment's `working_dir` for an empty folder of its own.
_KEEP_WORKING_DIR = {"RAY_CHDIR_TO_TRIAL_DIR": "0"}


class WorkerConfig(NamedTuple):
    """What a worker is told before its first batch."""

    cpus: int
    caller: CallerEnvironment | None
    #: Environment variables to set, after the caller's.
    variables: dict[str, str]
    required_modules: list[str]


class WorkerInfo(NamedTuple):
    """The result of a step whose trial has been given no batch."""

    actor: Any
    node_id: str
    node: str
    pid: int
    #: The versions of the required modules. None until the worker has its `WorkerConfig`.
    versions: Versions | None


class StepOutput(NamedTuple):
    """The result of a step that worked on a batch: a pickled `WorkerUpdate`, and what the fits printed."""

    update: bytes
    stdout: str
    stderr: str


class CrossValidation(tune.Trainable):
    """Runs in a Ray actor. Tune calls `step`, and the driver calls `prepare`, `submit` and `drop`."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        with environment(_KEEP_WORKING_DIR):
            super().__init__(*args, **kwargs)

    def setup(self, config: dict[str, Any]) -> None:
        self._worker: RemoteWorker | None = None
        self._versions: Versions | None = None
        #: The trial that the latest batch belongs to.
        self._batch_trial_id: str | None = None
        self._dropped = False
        self._streams = io.StringIO(), io.StringIO()
        self._remove_trial_folder()

    def reset(self, *args: Any, **kwargs: Any) -> bool:
        with environment(_KEEP_WORKING_DIR):
            return bool(super().reset(*args, **kwargs))

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self._remove_trial_folder()
        return True

    def _remove_trial_folder(self) -> None:
        """Tune makes a folder for each trial on the worker's node, and nothing is written there."""
        with suppress(OSError):
            os.rmdir(self.logdir)

    def prepare(self, config: WorkerConfig) -> None:
        self._worker = RemoteWorker(config.cpus, ray.get, config.caller)
        os.environ.update(config.variables)
        self._versions = module_versions(config.required_modules)

    def submit(self, trial_id: str, batch: SerializedBatch) -> None:
        assert self._worker is not None
        self._worker.accept(batch)
        self._batch_trial_id, self._dropped = trial_id, False

    def drop(self) -> None:
        """Have the next step give up the rest of the batch."""
        self._dropped = True

    def step(self) -> dict[str, Any]:
        if self._worker is None or self._batch_trial_id != self.trial_id:
            context = ray.get_runtime_context()
            location = context.get_node_id(), socket.gethostname(), os.getpid()
            return {WORKER_INFO: WorkerInfo(context.current_actor, *location, self._versions)}
        stdout, stderr = self._streams
        with redirect_stdout(stdout), redirect_stderr(stderr):
            update, _ = self._worker.drop() if self._dropped else self._worker.advance()
        return {STEP_OUTPUT: StepOutput(update, _drain(stdout), _drain(stderr))}


def _drain(stream: io.StringIO) -> str:
    text = stream.getvalue()
    stream.seek(0)
    stream.truncate()
    return text


def module_versions(names: Iterable[str]) -> Versions:
    return {name: _version(name) for name in names}


def _version(name: str) -> str | None:
    try:
        module = import_module(name)
        if name == "orchestrator":
            return metadata.version("tuning-orchestrator")
        return str(getattr(module, "__version__", ""))
    except metadata.PackageNotFoundError:
        return ""
    except Exception:
        return None
