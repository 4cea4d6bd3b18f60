"""What every executor needs whose workers are other processes. The executor adds only the transport.

    in the driver                                   in the worker
    caller = CallerEnvironment.capture()       ->   worker = RemoteWorker(cpus, get, caller)
    serializer = BatchSerializer(jobs, ..., put)
    serializer.serialize(batch, sent)          ->   worker.accept(serialized)
    load_update(pickled)                       <-   pickled, done = worker.advance()    until done

If the listener does not want the rest of a batch, the worker calls `drop()` in place of `advance()`.

Batches and updates travel as bytes. So the worker can take on the caller's import path before it loads them,
and whatever cannot be loaded becomes an update with an error instead of a crash.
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

#: The sizes of native thread pools. An executor sets them for each of its workers.
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


class NotPortableError(TypeError):
    """A job cannot reach a worker process, or a fitted model cannot leave one.

    An executor reports it as `WorkerUpdate(error=error, done=True)`. The caller may then do the work itself.
    """


class CallerEnvironment(NamedTuple):
    """The state of the caller's process that a worker on the same machine takes on."""

    working_dir: str
    import_path: Sequence[str]
    #: The environment variables. None leaves the worker's as they are.
    variables: Mapping[str, str] | None
    #: The worker keeps its own value of a variable whose name has one of these prefixes.
    kept_prefixes: tuple[str, ...]
    modules: Mapping[str, ModuleState]

    @classmethod
    def capture(cls) -> "CallerEnvironment":
        path = [os.path.abspath(entry) for entry in sys.path]
        return cls(os.getcwd(), path, dict(os.environ), THREAD_VARIABLES, own_modules.snapshot())

    def apply(self) -> None:
        os.chdir(self.working_dir)
        sys.path[:] = dict.fromkeys([*self.import_path, *sys.path])
        if self.variables is None:
            return
        for name in {*os.environ, *self.variables}:
            if name.startswith(self.kept_prefixes):
                continue
            if name in self.variables:
                os.environ[name] = self.variables[name]
            else:
                del os.environ[name]


class SerializedBatch(NamedTuple):
    """A pickled batch, with the parts of its job that the worker does not have yet."""

    batch: bytes
    #: The keys of the job's three parts: settings, data and splits. Jobs that share a part share its key.
    keys: tuple[int, int, int]
    #: By key, what `put` returned for each new part.
    new_parts: dict[int, Any]


class BatchSerializer:
    """Prepares batches for any number of workers. Any thread may use it.

    Each part of each job is stored once, with `put`. That returns a picklable reference, as `ray.put` does.
    """

    def __init__(self, jobs: Sequence[Job], fit_context: FitContext, put: Callable[[Any], Any]) -> None:
        self._jobs, self._fit_context, self._put = jobs, fit_context, put
        self._stored: dict[int, Any] = {}
        self._lock = Lock()

    def serialize(self, batch: Batch, sent: set[int]) -> SerializedBatch:
        """Raises `NotPortableError`. Pass one set as `sent` for each worker: it records what that one has."""
        job = self._jobs[batch.job]
        parts: dict[int, Callable[[], Any]] = {
            id(job): lambda: self._pickle_settings(job),
            id(job.data): lambda: job.data,
            id(job.splits): lambda: job.splits,
        }
        try:
            pickled = pickles.dumps_unfitted(batch)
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
        return SerializedBatch(pickled, (id(job), id(job.data), id(job.splits)), new_parts)

    def _pickle_settings(self, job: Job) -> bytes:
        settings = replace(job, data=Dataset(None, None), splits=())
        return pickles.dumps_unfitted((settings, self._fit_context))

    def clear(self) -> None:
        """Drop the references to the stored parts."""
        self._stored.clear()


class RemoteWorker:
    """Runs serialized batches in a worker process, and returns pickled updates.

    `cpus` is the number of threads that a fit may use, and `get` is the inverse of the serializer's `put`.
    On another machine than the caller's, `caller` is None.
    """

    def __init__(self, cpus: int, get: Callable[[Any], Any], caller: CallerEnvironment | None) -> None:
        if caller is not None:
            caller.apply()
        self._cpus, self._get = cpus, get
        #: The caller's modules whose settings have to be copied once this process imports them.
        self._unsynced_modules = dict(caller.modules) if caller else {}
        #: The parts of jobs by key: first as references, then as values.
        self._references: dict[int, Any] = {}
        self._parts: dict[int, Any] = {}
        self._jobs: dict[int, Job] = {}
        self._worker: Worker | None = None
        self._next_batch: SerializedBatch | None = None

    def accept(self, serialized: SerializedBatch) -> None:
        """Take a batch. It is loaded by the next `advance`, which can report an error."""
        self._references |= serialized.new_parts
        self._next_batch = serialized

    def advance(self) -> tuple[bytes, bool]:
        """Work until the next update. Return it, and whether it is the batch's last."""
        serialized, self._next_batch = self._next_batch, None
        try:
            if serialized is not None:
                self._load(serialized)
        except Exception as error:
            return pickles.dumps(WorkerUpdate(error=_loading_error(error), done=True)), True
        assert self._worker is not None
        with self._worker.settings():
            update = self._worker.advance()
        return _dump_update(update), update.done

    def drop(self) -> tuple[bytes, bool]:
        """Call this in place of `advance` to give up the rest of the batch."""
        return pickles.dumps(WorkerUpdate(done=True)), True

    def _load(self, serialized: SerializedBatch) -> None:
        job_key, data_key, splits_key = serialized.keys
        if job_key not in self._jobs:
            job, fit_context = pickles.loads(self._part(job_key))
            self._jobs[job_key] = replace(job, data=self._part(data_key), splits=self._part(splits_key))
            self._worker = self._worker or Worker(fit_context, self._cpus)
        assert self._worker is not None
        batch = pickles.loads(serialized.batch)
        for name in [name for name in self._unsynced_modules if name in sys.modules]:
            own_modules.copy_settings(name, self._unsynced_modules[name])
            del self._unsynced_modules[name]
        self._worker.accept(self._jobs[job_key], batch)

    def _part(self, key: int) -> Any:
        if key not in self._parts:
            self._parts[key] = self._get(self._references[key])
            del self._references[key]
        return self._parts[key]


def _loading_error(error: Exception) -> NotPortableError:
    if isinstance(error, OutdatedModuleError):
        return NotPortableError(str(error))
    return NotPortableError(
        f"A worker cannot load the estimator, scorer or data: {type(error).__name__}: {error}. Install the "
        "same packages there, or ship your modules with Ray(runtime_env=...) or `orchestrator submit`."
    )


def _dump_update(update: WorkerUpdate) -> bytes:
    """Pickle an update. Its fold results get through even if its exception or fitted model cannot."""
    if update.error is not None:
        trace = "".join(format_exception(update.error))
        try:
            update.error = pickles.loads(pickles.dumps(update.error))
        except Exception:
            update.error = RuntimeError(f"{type(update.error).__name__}: {update.error}")
        update.error.add_note(f"On the worker:\n{trace}")
    try:
        return pickles.dumps(update)
    except Exception as error:
        message = f"The fitted model cannot be pickled, so it cannot leave its worker: {error}"
        return pickles.dumps(WorkerUpdate(update.results, error=NotPortableError(message), done=True))


def load_update(pickled: bytes) -> WorkerUpdate:
    """Unpickle an update in the driver. One that cannot be loaded ends its batch with an error."""
    try:
        update: WorkerUpdate = pickles.loads(pickled)
    except Exception as error:
        message = f"A worker's report cannot be loaded here: {error}"
        return WorkerUpdate(error=NotPortableError(message), done=True)
    return update
