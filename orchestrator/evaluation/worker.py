"""Works through a bundle in short stretches, reporting after each. Every executor drives one of these."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from orchestrator.evaluation.context import Surroundings, Warned
from orchestrator.evaluation.evaluator import Evaluator
from orchestrator.evaluation.fitting import refit
from orchestrator.evaluation.job import Begin, Bundle, Event, Job, Prepared
from orchestrator.results.records import Record


class Fitted(NamedTuple):
    model: Any
    seconds: float


@dataclass
class Report:
    """What happened since the last report."""

    records: list[Record] = field(default_factory=list)
    warned: Warned = field(default_factory=Warned)
    #: What each fit of a step before the last took.
    prepared: list[float] = field(default_factory=list)
    #: The fit that comes next, when the bundle is a careful one.
    next_fit: Begin | None = None
    fitted: Fitted | None = None
    #: An error that ends the whole search.
    error: BaseException | None = None
    #: Whether the worker has let go of the bundle.
    done: bool = False


class Worker:
    def __init__(self, surroundings: Surroundings, cpus: int) -> None:
        self._surroundings, self._evaluator = surroundings, Evaluator(cpus)
        self._report, self._warned = Report(), Warned()
        #: Set at Ctrl-C, after which nothing that a fit returns is believed.
        self.interrupted = False

    def accept(self, job: Job, bundle: Bundle) -> None:
        self._bundle = bundle
        self._threads = None if bundle.all_threads else self._evaluator.cpus
        self._events = self._run(job, bundle)

    def settings(self) -> AbstractContextManager[None]:
        """The process-wide settings under which `advance` is to be called."""
        return self._surroundings.applied(self._threads, self._bundle.seed, self._warned)

    def advance(self) -> Report:
        """Work until it is time to report, or until the bundle ends."""
        try:
            self._report.done = self._work(time.perf_counter() + self._bundle.report_every)
        except Exception as error:
            self._report.error, self._report.done = error, True
        return self.hand_in()

    def hand_in(self) -> Report:
        """What is finished and not yet reported, which matters after an interrupt."""
        report, self._report = self._report, Report()
        if self._warned:
            report.warned.update(self._warned)
            self._warned.clear()
        return report

    def _work(self, until: float) -> bool:
        report = self._report
        for event in self._events:
            if self.interrupted:
                raise KeyboardInterrupt
            if isinstance(event, Record):
                report.records.append(event)
            elif isinstance(event, Prepared):
                report.prepared.append(event.seconds)
            elif isinstance(event, Fitted):
                report.fitted = event
            elif self._bundle.careful:
                report.next_fit = event
                return False
            elif report.records and time.perf_counter() >= until:
                return False
        return True

    def _run(self, job: Job, bundle: Bundle) -> Iterator[Event | Fitted]:
        start = time.perf_counter()
        if bundle.is_refit:
            model = refit(job, bundle.units[0].members[0].params, self._threads)
            yield Fitted(model, time.perf_counter() - start)
            return
        for unit in bundle.units:
            for event in self._evaluator.run(job, unit):
                yield event
                if job.seed is None and isinstance(event, Begin):
                    # What a fit draws is not to depend on who runs it, or on who needs it first.
                    np.random.seed([bundle.seed, event.fold, *(() if event.lasting else event.trials[:1])])
            if time.perf_counter() - start >= bundle.seconds:
                return
