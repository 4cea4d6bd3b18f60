"""Which Tune trial has which candidates, and on which worker.

A trial begins when a worker gets a batch with new candidates, and lasts while its batches have no others.
Tune starts an actor only for a trial, so a new worker is started by an empty one. No candidate then waits
for a node that may never come.
"""

import re
import sys
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from textwrap import shorten
from typing import Any, NamedTuple

import numpy as np
import ray
from ray.tune.experiment import Trial

from orchestrator.evaluation.job import Batch
from orchestrator.evaluation.worker import WorkerUpdate
from orchestrator.executors.base import Executor, Listener, WorkerHandle
from orchestrator.executors.remote import BatchSerializer, NotPortableError, load_update
from orchestrator.executors.tune.cluster import ClusterSnapshot
from orchestrator.executors.tune.libraries import start_failure
from orchestrator.executors.tune.listening import ListeningClock
from orchestrator.executors.tune.provisions import WorkerSetup
from orchestrator.executors.tune.trainable import StepOutput, WorkerInfo
from orchestrator.results.parameters import by_name, label
from orchestrator.scheduling.losses import ABRUPT_END, Blame, Loss

#: How many workers in a row may be lost before they are ready, beyond those that were started at once.
_FALSE_STARTS = 5
_MEMORY_USED = r"pid=(\d+), actual memory used=([\d.]+)GB"
#: Older releases of Ray give only a table of the node's largest processes.
_MEMORY_TABLE = r"(?m)^(\d+)\t([\d.]+)\tray::"


class _Candidates(NamedTuple):
    job: int
    numbers: frozenset[int]

    @classmethod
    def of(cls, batch: Batch) -> "_Candidates":
        return cls(batch.job, frozenset(member.trial for task in batch.tasks for member in task.candidates))


@dataclass(eq=False)
class _TuneWorker(WorkerHandle):
    executor: Executor
    hello: WorkerInfo
    trial: Trial
    #: Workers with a batch to begin, or released; any thread adds to it.
    news: deque["_TuneWorker"]
    listening: ListeningClock
    batch: Batch | None = None
    gone: bool = False

    def __post_init__(self) -> None:
        self.node, self.pid = self.hello.node, self.hello.pid
        self.sent: set[int] = set()
        #: Whether its trial is over, and waits to hand the actor on.
        self.parked = False
        self.heard_at = self.listening.now()

    def submit(self, batch: Batch) -> None:
        self.batch = batch
        self.news.append(self)

    def release(self) -> None:
        self.gone = True
        self.news.append(self)

    kill = release

    def silence(self) -> float:
        return 0.0 if self.parked else max(self.listening.last_tick - self.heard_at, 0.0)


class TrialTracker:
    """The state behind the experiment's searcher and scheduler. Only Tune's thread calls it."""

    def __init__(
        self, executor: Executor, listener: Listener, serializer: BatchSerializer, provisions: WorkerSetup
    ) -> None:
        self._executor, self._listener = executor, listener
        self._serializer, self._provisions = serializer, provisions
        self._news: deque[_TuneWorker] = deque()
        #: By trial id: the empty trials whose workers are not ready yet, and those of all others.
        self._starting: dict[str, Trial | None] = {}
        self._workers: dict[str, _TuneWorker] = {}
        self._candidates: dict[str, _Candidates] = {}
        self._leaving: list[Trial] = []
        self._handing_over = False
        self._successor: Trial | None = None
        self._false_starts = 0
        self.listening = ListeningClock()
        #: How many workers to have, and whether to end the experiment.
        self.wanted, self.closing = 0, False
        #: Whether a worker has ever been ready.
        self.staffed = False

    def next_config(self, trial_id: str) -> dict[str, Any] | None:
        """One candidate's trial at each turn of Tune's loop, since it keeps only one actor between trials."""
        while self._news and not self._handing_over:
            worker = self._news.popleft()
            if worker.gone:
                self._dismiss(worker)
            elif worker.parked and (batch := worker.batch) and self._feed(worker, trial_id):
                self._candidates[trial_id], self._handing_over = _Candidates.of(batch), True
                self._workers[trial_id] = self._workers.pop(worker.trial.trial_id)
                return _config(batch)
        # With no trial at all, Tune would sleep for a second between questions.
        if len(self._workers) + len(self._starting) < max(self.wanted, 1):
            self._starting[trial_id] = None
            return {}
        return None

    def _feed(self, worker: _TuneWorker, trial_id: str) -> bool:
        batch, worker.batch = worker.batch, None
        assert batch is not None
        try:
            with self.listening.paused():
                shipment = self._serializer.serialize(batch, worker.sent)
        except NotPortableError as error:
            self._listener.reported(worker, WorkerUpdate(error=error, done=True))
            return False
        worker.hello.actor.feed.remote(trial_id, shipment)
        worker.heard_at, worker.parked = self.listening.now(), False
        return True

    def _dismiss(self, worker: _TuneWorker) -> None:
        if self._workers.pop(worker.trial.trial_id, None) is None:
            return
        if worker.parked:
            self._leaving.append(worker.trial)
        else:  # Tune would wait for the fit. It hears of this as the trial's error.
            ray.kill(worker.hello.actor)

    def added(self, trial: Trial) -> Trial | None:
        """Returns the trial whose actor this one is to have."""
        if (worker := self._workers.get(trial.trial_id)) is None:
            self._starting[trial.trial_id] = trial
            return None
        predecessor, worker.trial, self._successor = worker.trial, trial, trial
        return predecessor

    def take_successor(self) -> Trial | None:
        trial, self._successor, self._handing_over = self._successor, None, False
        return trial

    def to_stop(self) -> list[Trial]:
        """The trials of released workers, and requests for workers that there is no work for any more."""
        if self._successor is not None:
            return []
        for worker in list(self._workers.values()) if self.closing else ():
            self._dismiss(worker)
        most = 0 if self.closing else max(self.wanted, 1)
        while self._starting and len(self._workers) + len(self._starting) > most:
            self._leaving += filter(None, self._starting.popitem()[1:])
        leaving, self._leaving = self._leaving, []
        return leaving

    def heard(self, trial: Trial, hello: WorkerInfo | None, output: StepOutput | None) -> bool:
        """Take in a step's result. Returns whether the trial has another step."""
        worker = self._workers.get(trial.trial_id)
        if hello is not None:
            return self._welcome(trial, hello)
        if worker is None or output is None:  # It is being killed, and its next step will fail.
            return True
        print(output.stdout, end="")
        print(output.stderr, end="", file=sys.stderr)
        worker.heard_at = self.listening.now()
        with self.listening.paused():
            report = load_update(output.report)
            wanted = self._listener.reported(worker, report)
        if not report.done:
            if not wanted:
                worker.hello.actor.drop.remote()
            return True
        worker.parked = True
        if worker.batch is None or worker.gone:
            return False
        own, following = self._candidates[trial.trial_id], _Candidates.of(worker.batch)
        return (
            own.job == following.job
            and own.numbers >= following.numbers
            and self._feed(worker, trial.trial_id)
        )

    def _welcome(self, trial: Trial, hello: WorkerInfo) -> bool:
        if (expected := self._workers.pop(trial.trial_id, None)) is not None:
            self._candidates.pop(trial.trial_id)
            self._listener.lost(
                expected, Loss("Tune gave its trial to another worker.", blame=Blame.BYSTANDER)
            )
        self._starting[trial.trial_id] = trial
        if hello.versions is None:
            hello.actor.prepare.remote(self._provisions.setup_for(hello.node_id))
            return True
        if (problem := self._provisions.problem_with(hello.versions, hello.node)) is not None:
            self._listener.failed(self._executor, problem)
            return False
        del self._starting[trial.trial_id]
        worker = _TuneWorker(self._executor, hello, trial, self._news, self.listening)
        self._workers[trial.trial_id] = worker
        worker.parked, self.staffed, self._false_starts = True, True, 0
        with self.listening.paused():
            self._listener.joined(worker)
        return False

    def failed(self, trial: Trial, text: str) -> None:
        if (worker := self._workers.pop(trial.trial_id, None)) is not None:
            with self.listening.paused():
                reason, blame = _explain(text, worker.hello)
                self._listener.lost(worker, Loss(reason, worker.node, worker.pid, blame))
        elif self._starting.pop(trial.trial_id, None) is not None:
            self._false_starts += 1
            if self._false_starts >= _FALSE_STARTS + self.wanted or start_failure(text):
                problem = start_failure(text) or RuntimeError(f"Ray's workers cannot be started: {text}")
                self._listener.failed(self._executor, problem)

    def lose_all(self, text: str) -> None:
        """The experiment has ended with an error that Tune does not expect, such as a kill for memory."""
        for worker in self._workers.values():
            if "low on memory" in text:
                reason, blame = _explain(text, worker.hello)
            else:
                reason, blame = shorten(f"Ray Tune stopped: {text}", 300), Blame.BYSTANDER
            self._listener.lost(worker, Loss(reason, worker.node, worker.pid, blame))

    def is_of_candidates(self, trial: Trial) -> bool:
        """False for a trial that only starts a worker, and for a refit."""
        return trial.trial_id in self._candidates and min(self._candidates[trial.trial_id].numbers) >= 0

    def scores(self, trial: Trial) -> dict[str, Any]:
        if not self.is_of_candidates(trial):
            return {}
        job, numbers = self._candidates[trial.trial_id]
        with self.listening.paused():
            return self._listener.describe(job, sorted(numbers))

    def forget(self, trial: Trial) -> None:
        self._candidates.pop(trial.trial_id, None)

    def call_user(self, hook: Callable[..., Any], **info: Any) -> None:
        try:
            with self.listening.paused():
                hook(**info)
        except BaseException as error:
            self._listener.failed(self._executor, error)

    def look_ahead(self) -> None:
        """Only while every batch is under way, since a proposal holds up Tune's loop."""
        pending = (worker.trial.status == Trial.PENDING for worker in self._workers.values())
        if not self._news and not any(pending):
            with self.listening.paused():
                self._listener.look_ahead()


def _config(batch: Batch) -> dict[str, Any]:
    """A lone candidate's parameters. Where several differ in one, it has the tuple of their values."""
    candidates = {member.trial: member.params for task in batch.tasks for member in task.candidates}
    config = {}
    for name, cells in by_name(list(candidates.values())).items():
        values = tuple(map(_loggable, cells.values()))
        config[name] = values[0] if len(set(map(repr, values))) == 1 else values
    return config


def _loggable(value: Any) -> Any:
    """Tune would take a dict for more parameters, and copy an estimator several times over."""
    if isinstance(value, np.generic):
        return value.item()
    if type(value) in (tuple, list):
        return type(value)(map(_loggable, value))
    return value if isinstance(value, str | int | float | None) else label(value)


def _explain(text: str, worker: WorkerInfo) -> tuple[str, Blame]:
    if "low on memory" in text:
        # Ray kills several workers at a time, and not only the one that took the memory.
        listed = re.findall(_MEMORY_USED, text) or re.findall(_MEMORY_TABLE, text)
        sizes = {int(pid): float(size) for pid, size in listed}
        largest = sizes.get(worker.pid, 0) == max(sizes.values(), default=0)
        return "Ray ended it because its node ran out of memory.", Blame.CRASH if largest else Blame.BYSTANDER
    # A node's connections break some seconds before the cluster gives it up.
    if "is unavailable" in text or not ClusterSnapshot({"CPU": 1}).is_alive(worker.node_id):
        return "its node was lost, or stopped answering.", Blame.NODE
    if "SYSTEM_ERROR" in text or "INTENDED_USER_EXIT" in text:
        return ABRUPT_END, Blame.CRASH
    return shorten(text, 300), Blame.CRASH
