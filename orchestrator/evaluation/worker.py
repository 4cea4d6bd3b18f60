"""Works through a batch in short stretches, reporting after each. Every executor drives one of these."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from orchestrator.evaluation.context import FitContext, WarningCounts
from orchestrator.evaluation.evaluator import Evaluator
from orchestrator.evaluation.fitting import refit
from orchestrator.evaluation.job import Batch, Event, FitStart, Job, StepCached
from orchestrator.results.records import FoldResult


class FittedModel(NamedTuple):
    model: Any
    seconds: float


@dataclass
class WorkerUpdate:
    """What happened since the last report."""

    records: list[FoldResult] = field(default_factory=list)
    warned: WarningCounts = field(default_factory=WarningCounts)
    #: What each fit of a step before the last took.
    prepared: list[float] = field(default_factory=list)
    #: The fit that comes next, when the batch is a careful one.
    next_fit: FitStart | None = None
    fitted: FittedModel | None = None
    #: An error that ends the whole search.
    error: BaseException | None = None
    #: Whether the worker has let go of the batch.
    done: bool = False


class Worker:
    def __init__(self, fit_context: FitContext, cpus: int) -> None:
        self._fit_context, self._evaluator = fit_context, Evaluator(cpus)
        self._report, self._warned = WorkerUpdate(), WarningCounts()
        #: Set at Ctrl-C, after which nothing that a fit returns is believed.
        self.interrupted = False

    def accept(self, job: Job, batch: Batch) -> None:
        self._batch = batch
        self._threads = None if batch.all_threads else self._evaluator.cpus
        self._events = self._run(job, batch)

    def settings(self) -> AbstractContextManager[None]:
        """The process-wide settings under which `advance` is to be called."""
        return self._fit_context.applied(self._threads, self._batch.seed, self._warned)

    def advance(self) -> WorkerUpdate:
        """Work until it is time to report, or until the batch ends."""
        try:
            self._report.done = self._work(time.perf_counter() + self._batch.report_every)
        except Exception as error:
            self._report.error, self._report.done = error, True
        return self.hand_in()

    def hand_in(self) -> WorkerUpdate:
        """What is finished and not yet reported, which matters after an interrupt."""
        report, self._report = self._report, WorkerUpdate()
        if self._warned:
            report.warned.update(self._warned)
            self._warned.clear()
        return report

    def _work(self, until: float) -> bool:
        report = self._report
        for event in self._events:
            if self.interrupted:
                raise KeyboardInterrupt
            if isinstance(event, FoldResult):
                report.records.append(event)
            elif isinstance(event, StepCached):
                report.prepared.append(event.seconds)
            elif isinstance(event, FittedModel):
                report.fitted = event
            elif self._batch.careful:
                report.next_fit = event
                return False
            elif report.records and time.perf_counter() >= until:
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
                    # What a fit draws is not to depend on who runs it, or on who needs it first.
                    np.random.seed([batch.seed, event.fold, *(() if event.lasting else event.trials[:1])])
            if time.perf_counter() - start >= batch.seconds:
                return
