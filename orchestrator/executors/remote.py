"""A worker in another process: what is sent to it, and what it sends back.

Everything travels as bytes, so that the worker can first take on the caller's import path, and so that
what cannot be loaded there is a report, not a crash.
"""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from threading import Lock
from traceback import format_exception
from typing import Any, NamedTuple

from orchestrator.evaluation.context import FitContext
from orchestrator.evaluation.job import Batch, Dataset, Job
from orchestrator.evaluation.worker import Worker, WorkerUpdate
from orchestrator.executors import own_modules
from orchestrator.executors.own_modules import ModuleState, OutdatedModuleError
from orchestrator.results import pickles

#: An executor sets these for each of its workers.
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


class NotPortableError(TypeError):
    """A job cannot reach a worker process, or a fitted model cannot leave one."""


class CallerEnvironment(NamedTuple):
    """The caller's folder, import path, environment and modules, for workers on the caller's machine."""

    folder: str
    path: Sequence[str]
    environment: Mapping[str, str] | None
    #: Prefixes of the variables in which the worker keeps its own values.
    kept: tuple[str, ...]
    modules: Mapping[str, ModuleState]

    @classmethod
    def here(cls) -> "CallerEnvironment":
        path = [os.path.abspath(entry) for entry in sys.path]
        return cls(os.getcwd(), path, dict(os.environ), THREAD_VARIABLES, own_modules.snapshot())

    def enter(self) -> None:
        os.chdir(self.folder)
        sys.path[:] = dict.fromkeys([*self.path, *sys.path])
        if self.environment is None:
            return
        for name in {*os.environ, *self.environment}:
            if name.startswith(self.kept):
                continue
            if name in self.environment:
                os.environ[name] = self.environment[name]
            else:
                del os.environ[name]


class SerializedBatch(NamedTuple):
    """A batch, with the parts of its job that the worker does not have yet."""

    batch: bytes
    #: The keys of the job's settings, data and splits. Jobs that share data or splits share those keys.
    keys: tuple[int, int, int]
    new_parts: dict[int, Any]


class BatchSerializer:
    """Stores each part of each job once, with `put`, for any number of workers."""

    def __init__(self, jobs: Sequence[Job], fit_context: FitContext, put: Callable[[Any], Any]) -> None:
        self._jobs, self._fit_context, self._put = jobs, fit_context, put
        self._stored: dict[int, Any] = {}
        self._lock = Lock()

    def serialize(self, batch: Batch, sent: set[int]) -> SerializedBatch:
        """`sent` holds the keys that the worker has, and gains the new ones."""
        job = self._jobs[batch.job]
        parts: dict[int, Callable[[], Any]] = {
            id(job): lambda: pickles.dumps_unfitted(self._settings(job)),
            id(job.data): lambda: job.data,
            id(job.splits): lambda: job.splits,
        }
        try:
            packed = pickles.dumps_unfitted(batch)
            with self._lock:
                for key in parts.keys() - self._stored.keys():
                    self._stored[key] = self._put(parts[key]())
        except OSError as error:
            raise NotPortableError(
                f"The data cannot be stored for the workers: {error}. Make room, or use backend='inline'."
            ) from error
        except Exception as error:
            raise NotPortableError(
                "The estimator, its parameters, the scorer and the data must be picklable to reach a worker "
                f"process: {error}. Remove that object, or use backend='inline'."
            ) from error
        new_parts = {key: self._stored[key] for key in parts.keys() - sent}
        sent.update(parts)
        return SerializedBatch(packed, (id(job), id(job.data), id(job.splits)), new_parts)

    def _settings(self, job: Job) -> tuple[Job, FitContext]:
        return replace(job, data=Dataset(None, None), splits=()), self._fit_context

    def clear(self) -> None:
        self._stored.clear()


class RemoteWorker:
    """A `Worker` that takes shipments and gives pickled reports. `get` undoes the serializer's `put`."""

    def __init__(self, cpus: int, get: Callable[[Any], Any], place: CallerEnvironment | None) -> None:
        if place is not None:
            place.enter()
        self._cpus, self._get = cpus, get
        #: The caller's modules whose settings this worker has yet to take on, should it import them.
        self._unadopted = dict(place.modules) if place else {}
        self._unopened: dict[int, Any] = {}
        self._parts: dict[int, Any] = {}
        self._jobs: dict[int, Job] = {}
        self._worker: Worker | None = None
        self._shipment: SerializedBatch | None = None

    def accept(self, shipment: SerializedBatch) -> None:
        self._unopened |= shipment.new_parts
        self._shipment = shipment

    def advance(self) -> tuple[bytes, bool]:
        """The next report, and whether it is the batch's last."""
        try:
            worker = self._load()
        except OutdatedModuleError as error:
            return pickles.dumps(WorkerUpdate(error=NotPortableError(str(error)), done=True)), True
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            problem = NotPortableError(
                f"A worker cannot load the estimator, scorer or data: {cause}. Install the same packages "
                "there, or ship your modules with Ray(runtime_env=...) or `orchestrator submit`."
            )
            return pickles.dumps(WorkerUpdate(error=problem, done=True)), True
        with worker.settings():
            report = worker.advance()
        return _pack(report), report.done

    def drop(self) -> tuple[bytes, bool]:
        """The last report of a batch that is given up."""
        return pickles.dumps(WorkerUpdate(done=True)), True

    def _load(self) -> Worker:
        if self._shipment is not None:
            (packed, (settings, data, splits), _), self._shipment = self._shipment, None
            if settings not in self._jobs:
                job, fit_context = pickles.loads(self._part(settings))
                self._jobs[settings] = replace(job, data=self._part(data), splits=self._part(splits))
                self._worker = self._worker or Worker(fit_context, self._cpus)
            assert self._worker is not None
            batch = pickles.loads(packed)
            for name in [name for name in self._unadopted if name in sys.modules]:
                own_modules.adopt(name, self._unadopted[name])
                del self._unadopted[name]
            self._worker.accept(self._jobs[settings], batch)
        assert self._worker is not None
        return self._worker

    def _part(self, key: int) -> Any:
        if key not in self._parts:
            self._parts[key] = self._get(self._unopened[key])
            del self._unopened[key]
        return self._parts[key]


def _pack(report: WorkerUpdate) -> bytes:
    """Not every exception or fitted model survives pickling, and the records must arrive regardless."""
    if report.error is not None:
        trace = "".join(format_exception(report.error))
        try:
            report.error = pickles.loads(pickles.dumps(report.error))
        except Exception:
            report.error = RuntimeError(f"{type(report.error).__name__}: {report.error}")
        report.error.add_note(f"On the worker:\n{trace}")
    try:
        return pickles.dumps(report)
    except Exception as error:
        cause = NotPortableError(
            f"The fitted model cannot be pickled, so it cannot leave its worker: {error}"
        )
        return pickles.dumps(WorkerUpdate(report.records, error=cause, done=True))


def load_update(packed: bytes) -> WorkerUpdate:
    try:
        report: WorkerUpdate = pickles.loads(packed)
    except Exception as error:
        return WorkerUpdate(
            error=NotPortableError(f"A worker's report cannot be loaded here: {error}"), done=True
        )
    return report
