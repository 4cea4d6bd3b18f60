"""The Tune trial: a cross-validated evaluation of the candidates that its config describes.

The config is for Tune's loggers and callbacks. Tune copies, flattens and rewrites a config, so the exact
values, and the folds to run next, are fed to the trial's actor between its steps.
"""

import io
import os
import socket
from contextlib import redirect_stderr, redirect_stdout, suppress
from typing import Any, NamedTuple

import ray
from ray import tune

from orchestrator.executors.remote import CallerEnvironment, RemoteWorker, SerializedBatch
from orchestrator.executors.tune.libraries import Needs, Versions
from orchestrator.executors.tune.process_state import environment

#: The keys of a step's result.
WORKER_INFO, STEP_OUTPUT = "hello", "output"


class WorkerInfo(NamedTuple):
    """What a step answers when it has been fed nothing for its trial."""

    actor: Any
    node_id: str
    node: str
    pid: int
    #: Of the modules that the job needs. None until the worker has been prepared.
    versions: Versions | None


class StepOutput(NamedTuple):
    report: bytes
    #: What the fits have printed.
    stdout: str
    stderr: str


class WorkerConfig(NamedTuple):
    cpus: int
    place: CallerEnvironment | None
    variables: dict[str, str]
    needs: Needs


class CrossValidation(tune.Trainable):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        # Or Tune would leave the runtime environment's `working_dir` for an empty folder of its own.
        with environment({"RAY_CHDIR_TO_TRIAL_DIR": "0"}):
            super().__init__(*args, **kwargs)

    def setup(self, config: dict[str, Any]) -> None:
        self._worker: RemoteWorker | None = None
        self._versions: Versions | None = None
        self._fed_for: str | None = None
        self._dropped = False
        self._streams = io.StringIO(), io.StringIO()
        self._remove_own_folder()

    def reset(self, *args: Any, **kwargs: Any) -> bool:
        with environment({"RAY_CHDIR_TO_TRIAL_DIR": "0"}):
            return bool(super().reset(*args, **kwargs))

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self._remove_own_folder()
        return True

    def _remove_own_folder(self) -> None:
        """Tune makes one for each trial on the worker's node, and nothing is written there."""
        with suppress(OSError):
            os.rmdir(self.logdir)

    def prepare(self, setup: WorkerConfig) -> None:
        self._worker = RemoteWorker(setup.cpus, ray.get, setup.place)
        os.environ.update(setup.variables)
        self._versions = setup.needs.versions()

    def feed(self, trial_id: str, shipment: SerializedBatch) -> None:
        assert self._worker is not None
        self._worker.accept(shipment)
        self._fed_for, self._dropped = trial_id, False

    def drop(self) -> None:
        self._dropped = True

    def step(self) -> dict[str, Any]:
        if self._worker is None or self._fed_for != self.trial_id:
            context = ray.get_runtime_context()
            where = context.get_node_id(), socket.gethostname(), os.getpid()
            return {WORKER_INFO: WorkerInfo(context.current_actor, *where, self._versions)}
        stdout, stderr = self._streams
        with redirect_stdout(stdout), redirect_stderr(stderr):
            report, _ = self._worker.drop() if self._dropped else self._worker.advance()
        return {STEP_OUTPUT: StepOutput(report, _emptied(stdout), _emptied(stderr))}


def _emptied(stream: io.StringIO) -> str:
    text = stream.getvalue()
    stream.seek(0)
    stream.truncate()
    return text
