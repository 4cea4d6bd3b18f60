"""Tracks which Tune trial has which candidates, and on which worker.

Tune starts an actor only for a trial, so each new worker is started by an empty trial. That way no candidate
waits for a node that may never come. A real trial begins when a worker gets a batch with new candidates, and
lasts as long as its batches have no others. It is then *parked*: left waiting until a successor takes over
its actor.
"""

import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from textwrap import shorten
from typing import Any, NamedTuple

import numpy as np
import ray
from ray.tune.experiment import Trial

from orchestrator.evaluation.job import Batch
from orchestrator.evaluation.worker import WorkerUpdate
from orchestrator.executors.base import Executor, Listener, WorkerHandle
from orchestrator.executors.remote import BatchSerializer, NotPortableError, load_update
from orchestrator.executors.tune import cluster
from orchestrator.executors.tune.trainable import StepOutput, WorkerInfo
from orchestrator.executors.tune.worker_setup import WorkerSetup
from orchestrator.results.parameters import by_name, label
from orchestrator.scheduling.failures import FailureCause, WorkerFailure

#: How many workers in a row may die before they are ready, beyond the number that is started at once.
_MAX_FAILED_STARTS = 5


class _ListeningClock:
    """Counts the time that Tune spends waiting for results, so that a slow driver makes no fit time out.

    Tune's thread pauses it to run our code or the user's. Any thread may read `last_tick`.
    """

    def __init__(self) -> None:
        self._paused_for = 0.0
        self.last_tick = self.now()

    def now(self) -> float:
        return time.monotonic() - self._paused_for

    def tick(self) -> None:
        self.last_tick = self.now()

    @contextmanager
    def paused(self) -> Iterator[None]:
        before = self.now()
        try:
            yield
        finally:
            self._paused_for = time.monotonic() - before


class _PausingListener:
    """Forwards every call to a listener, with the clock paused: the listener may run a slow searcher."""

    def __init__(self, listener: Listener, clock: _ListeningClock) -> None:
        self._listener, self._clock = listener, clock

    def __getattr__(self, name: str) -> Callable[..., Any]:
        method: Callable[..., Any] = getattr(self._listener, name)
        return self._clock.paused()(method)


class _TrialCandidates(NamedTuple):
    """The candidates of one Tune trial, by their numbers within a job."""

    job: int
    numbers: frozenset[int]

    @classmethod
    def of(cls, batch: Batch) -> "_TrialCandidates":
        return cls(batch.job, frozenset(each.trial for task in batch.tasks for each in task.candidates))

    def includes(self, other: "_TrialCandidates") -> bool:
        return self.job == other.job and self.numbers >= other.numbers


class _TuneWorker(WorkerHandle):
    """One actor. The dispatcher's calls come from any thread, so they only queue it up for Tune's thread."""

    def __init__(
        self,
        executor: Executor,
        info: WorkerInfo,
        trial: Trial,
        queue: deque["_TuneWorker"],
        clock: _ListeningClock,
    ) -> None:
        self.executor, self.info, self.trial = executor, info, trial
        self.node, self.pid = info.node, info.pid
        self._queue, self._clock = queue, clock
        #: A batch that was submitted, and has not been sent to the actor yet.
        self.next_batch: Batch | None = None
        self.sent_parts: set[int] = set()
        self.parked = True
        self.released = False
        self.waiting_since = clock.now()

    def submit(self, batch: Batch) -> None:
        self.next_batch = batch
        self._queue.append(self)

    def release(self) -> None:
        self.released = True
        self._queue.append(self)

    kill = release

    def seconds_waited(self) -> float:
        return 0.0 if self.parked else max(self._clock.last_tick - self.waiting_since, 0.0)


class TrialTracker:
    """The state behind one experiment's searcher, scheduler and callback. Only Tune's thread calls it."""

    def __init__(
        self, executor: Executor, listener: Listener, serializer: BatchSerializer, setup: WorkerSetup
    ) -> None:
        self.clock = _ListeningClock()
        self._listener: Listener = _PausingListener(listener, self.clock)
        self._executor, self._serializer, self._setup = executor, serializer, setup
        #: Workers that have been given a batch, or released.
        self._queue: deque[_TuneWorker] = deque()
        #: By trial id, the empty trials whose workers are not ready yet. None until Tune has added the trial.
        self._starting: dict[str, Trial | None] = {}
        #: By trial id, the workers of all other trials, and the candidates of those that have any.
        self._workers: dict[str, _TuneWorker] = {}
        self._candidates: dict[str, _TrialCandidates] = {}
        self._to_stop: list[Trial] = []
        #: Whether an actor is passing from a parked trial to its successor, and that trial once it is added.
        self._handing_over = False
        self._successor: Trial | None = None
        self._failed_starts = 0
        #: The executor sets these: how many workers to have, and whether to end the experiment.
        self.wanted_workers = 0
        self.closing = False
        #: Whether any worker has ever been ready.
        self.had_worker = False

    def next_config(self, trial_id: str) -> dict[str, Any] | None:
        """The config of a new trial, or None if none is needed.

        Tune keeps only one actor between trials, so only one is handed over at each turn of its loop.
        """
        while self._queue and not self._handing_over:
            worker = self._queue.popleft()
            batch = worker.next_batch
            if worker.released:
                self._dismiss(worker)
            elif worker.parked and batch is not None and self._send_batch(worker, trial_id):
                self._candidates[trial_id] = _TrialCandidates.of(batch)
                self._handing_over = True
                self._workers[trial_id] = self._workers.pop(worker.trial.trial_id)
                return _trial_config(batch)
        # With no trial at all, Tune would sleep for a second between questions.
        if len(self._workers) + len(self._starting) < max(self.wanted_workers, 1):
            self._starting[trial_id] = None
            return {}
        return None

    def _send_batch(self, worker: _TuneWorker, trial_id: str) -> bool:
        """Send the worker's next batch to its actor. Return False if it cannot be pickled."""
        batch, worker.next_batch = worker.next_batch, None
        assert batch is not None
        try:
            with self.clock.paused():
                serialized = self._serializer.serialize(batch, worker.sent_parts)
        except NotPortableError as error:
            self._listener.reported(worker, WorkerUpdate(error=error, done=True))
            return False
        worker.info.actor.submit.remote(trial_id, serialized)
        worker.waiting_since = self.clock.now()
        worker.parked = False
        return True

    def _dismiss(self, worker: _TuneWorker) -> None:
        if self._workers.pop(worker.trial.trial_id, None) is None:
            return
        if worker.parked:
            self._to_stop.append(worker.trial)
        else:  # Stopping the trial would wait for the fit. Tune sees the kill as an error of the trial.
            ray.kill(worker.info.actor)

    def on_add(self, trial: Trial) -> Trial | None:
        """Note a trial that Tune has created. Return the parked trial whose actor it takes over, if any."""
        worker = self._workers.get(trial.trial_id)
        if worker is None:
            self._starting[trial.trial_id] = trial
            return None
        predecessor = worker.trial
        worker.trial = self._successor = trial
        return predecessor

    def take_successor(self) -> Trial | None:
        """End the hand-over. Return the trial that Tune must start next, so that it gets the free actor."""
        trial, self._successor = self._successor, None
        self._handing_over = False
        return trial

    def take_trials_to_stop(self) -> list[Trial]:
        """The trials of released workers, and the empty trials of workers that there is no work for."""
        if self._successor is not None:
            return []
        if self.closing:
            for worker in list(self._workers.values()):
                self._dismiss(worker)
        limit = 0 if self.closing else max(self.wanted_workers, 1)
        while self._starting and len(self._workers) + len(self._starting) > limit:
            _, trial = self._starting.popitem()
            if trial is not None:
                self._to_stop.append(trial)
        trials, self._to_stop = self._to_stop, []
        return trials

    def on_output(self, trial: Trial, output: StepOutput | None) -> bool:
        """Pass on the result of a step. Return whether the trial has another step, or else is parked."""
        worker = self._workers.get(trial.trial_id)
        if worker is None or output is None:  # The actor is being killed, and its next step will fail.
            return True
        print(output.stdout, end="")
        print(output.stderr, end="", file=sys.stderr)
        worker.waiting_since = self.clock.now()
        with self.clock.paused():
            update = load_update(output.update)
        wanted = self._listener.reported(worker, update)
        if not update.done:
            if not wanted:
                worker.info.actor.drop.remote()
            return True
        worker.parked = True
        if worker.next_batch is None or worker.released:
            return False
        same_candidates = self._candidates[trial.trial_id].includes(_TrialCandidates.of(worker.next_batch))
        return same_candidates and self._send_batch(worker, trial.trial_id)

    def on_worker_info(self, trial: Trial, info: WorkerInfo) -> bool:
        """Set up a new actor. Return whether the trial has another step, or else is parked.

        The actor's first step is answered with its configuration, and its second shows its versions.
        """
        if (expected := self._workers.pop(trial.trial_id, None)) is not None:
            self._candidates.pop(trial.trial_id)
            failure = WorkerFailure("Tune gave its trial to another worker.", cause=FailureCause.BYSTANDER)
            self._listener.lost(expected, failure)
        self._starting[trial.trial_id] = trial
        if info.versions is None:
            info.actor.prepare.remote(self._setup.config_for(info.node_id))
            return True
        if (error := self._setup.version_error(info.versions, info.node)) is not None:
            self._listener.failed(self._executor, error)
            return False
        del self._starting[trial.trial_id]
        worker = _TuneWorker(self._executor, info, trial, self._queue, self.clock)
        self._workers[trial.trial_id] = worker
        self.had_worker = True
        self._failed_starts = 0
        self._listener.joined(worker)
        return False

    def on_trial_error(self, trial: Trial, message: str) -> None:
        if (worker := self._workers.pop(trial.trial_id, None)) is not None:
            with self.clock.paused():
                failure = cluster.worker_failure(message, worker.info)
            self._listener.lost(worker, failure)
        elif self._starting.pop(trial.trial_id, None) is not None:
            self._failed_starts += 1
            error = cluster.permanent_start_error(message)
            if error is None and self._failed_starts >= _MAX_FAILED_STARTS + self.wanted_workers:
                error = RuntimeError(f"Ray's workers cannot be started: {message}")
            if error is not None:
                self._listener.failed(self._executor, error)

    def on_experiment_error(self, message: str) -> None:
        """Report every worker as lost, after an error that Tune does not handle, such as a memory kill."""
        for worker in self._workers.values():
            if cluster.is_memory_kill(message):
                failure = cluster.worker_failure(message, worker.info)
            else:
                reason = shorten(f"Ray Tune stopped: {message}", 300)
                failure = WorkerFailure(reason, worker.node, worker.pid, FailureCause.BYSTANDER)
            self._listener.lost(worker, failure)

    def has_candidates(self, trial: Trial) -> bool:
        """False for a trial that only starts a worker, and for a refit, whose number is negative."""
        return trial.trial_id in self._candidates and min(self._candidates[trial.trial_id].numbers) >= 0

    def scores(self, trial: Trial) -> dict[str, Any]:
        """What Tune's results show for a trial."""
        if not self.has_candidates(trial):
            return {}
        job, numbers = self._candidates[trial.trial_id]
        return self._listener.describe(job, sorted(numbers))

    def forget(self, trial: Trial) -> None:
        self._candidates.pop(trial.trial_id, None)

    def call_user_hook(self, hook: Callable[..., Any], **info: Any) -> None:
        try:
            with self.clock.paused():
                hook(**info)
        except BaseException as error:
            self._listener.failed(self._executor, error)

    def look_ahead(self) -> None:
        """Let the searchers propose, but only once every batch has started: that holds up Tune's loop."""
        pending = (worker.trial.status == Trial.PENDING for worker in self._workers.values())
        if not self._queue and not any(pending):
            self._listener.look_ahead()


def _trial_config(batch: Batch) -> dict[str, Any]:
    """The parameters of a batch's candidates. One in which they differ has the tuple of their values."""
    params = {candidate.trial: candidate.params for task in batch.tasks for candidate in task.candidates}
    config = {}
    for name, column in by_name(list(params.values())).items():
        values = tuple(map(_loggable, column.values()))
        all_equal = len(set(map(repr, values))) == 1
        config[name] = values[0] if all_equal else values
    return config


def _loggable(value: Any) -> Any:
    """Other objects become text: Tune would read a dict as more parameters, and copy an estimator often."""
    if isinstance(value, np.generic):
        return value.item()
    if type(value) in (tuple, list):
        return type(value)(map(_loggable, value))
    return value if isinstance(value, str | int | float | None) else label(value)
