"""Runs a batch of tasks, pausing to report from time to time. Every executor drives a `Worker`."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from orchestrator.evaluation.context import FitContext, WarningCounts
from orchestrator.evaluation.evaluator import Evaluator
from orchestrator.evaluation.folds import refit
from orchestrator.evaluation.job import Batch, Event, FitStart, Job, StepCached
from orchestrator.results.records import FoldResult


class FittedModel(NamedTuple):
    """The outcome of a refit."""

    model: Any
    seconds: float


@dataclass
class WorkerUpdate:
    """What happened on a worker since its last update."""

    results: list[FoldResult] = field(default_factory=list)
    warned: WarningCounts = field(default_factory=WarningCounts)
    #: The seconds of each `StepCached` event.
    step_seconds: list[float] = field(default_factory=list)
    #: The fit that comes next, if the batch reports before every fit.
    next_fit: FitStart | None = None
    fitted: FittedModel | None = None
    #: An error that ends the whole search.
    error: BaseException | None = None
    #: Whether this is the last update of the batch.
    done: bool = False


class Worker:
    """Runs one batch at a time. After `accept`, call `advance` under `settings` until an update is `done`."""

    def __init__(self, fit_context: FitContext, cpus: int) -> None:
        self._fit_context, self._cpus = fit_context, cpus
        self._evaluator = Evaluator(cpus)
        self._update = WorkerUpdate()
        self._warned = WarningCounts()
        #: Set at Ctrl-C. No later result counts, since an estimator may catch it and return half fitted.
        self.interrupted = False

    def accept(self, job: Job, batch: Batch) -> None:
        self._batch = batch
        self._threads = None if batch.all_threads else self._cpus
        self._events = self._run(job, batch)

    def settings(self) -> AbstractContextManager[None]:
        """The process-wide settings under which `advance` is to be called."""
        return self._fit_context.applied(self._threads, self._batch.seed, self._warned)

    def advance(self) -> WorkerUpdate:
        """Work until it is time to report, or until the batch ends."""
        try:
            self._update.done = self._work(time.perf_counter() + self._batch.report_every)
        except Exception as error:
            self._update.error = error
            self._update.done = True
        return self.take_update()

    def take_update(self) -> WorkerUpdate:
        """Take what is finished and not yet reported. After an interrupt, the executor calls this itself."""
        update, self._update = self._update, WorkerUpdate()
        if self._warned:
            update.warned.update(self._warned)
            self._warned.clear()
        return update

    def _work(self, until: float) -> bool:
        """Collect events until it is time to report. Returns whether the batch has ended."""
        update = self._update
        for event in self._events:
            if self.interrupted:
                raise KeyboardInterrupt
            if isinstance(event, FoldResult):
                update.results.append(event)
            elif isinstance(event, StepCached):
                update.step_seconds.append(event.seconds)
            elif isinstance(event, FittedModel):
                update.fitted = event
            elif self._batch.report_each_fit:
                update.next_fit = event
                return False
            elif update.results and time.perf_counter() >= until:
                return False
        return True

    def _run(self, job: Job, batch: Batch) -> Iterator[Event | FittedModel]:
        start = time.perf_counter()
        if batch.is_refit:
            model = refit(job, batch.tasks[0].candidates[0].params, self._threads)
            yield FittedModel(model, time.perf_counter() - start)
            return
        for task in batch.tasks:
            for event in self._evaluator.run(job, task):
                yield event
                if job.seed is None and isinstance(event, FitStart):
                    # A fit's random numbers must not depend on the worker that runs it. Those of a cached
                    # step must not depend on which candidate needs it first, either.
                    trials = () if event.cached else event.trials[:1]
                    np.random.seed([batch.seed, event.fold, *trials])
            if time.perf_counter() - start >= batch.seconds:
                return
