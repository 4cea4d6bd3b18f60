"""Works through a bundle in short stretches, reporting after each. Every backend drives one of these."""

import faulthandler
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from orchestrator.evaluation.evaluator import Evaluator
from orchestrator.evaluation.fitting import refit
from orchestrator.evaluation.job import REFIT, Begin, Bundle, Event, Job, Prepared
from orchestrator.evaluation.surroundings import Surroundings, Warned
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
    def __init__(
        self, surroundings: Surroundings, cpus: int, refit_cpus: int | None, fit_timeout: float | None = None
    ) -> None:
        self._surroundings, self._refit_cpus, self._timeout = surroundings, refit_cpus, fit_timeout
        self._evaluator = Evaluator(cpus)
        self._report, self._warned = Report(), Warned()
        #: Set at Ctrl-C, after which nothing that a fit returns is believed.
        self.interrupted = False
        self._alarm_output = None if fit_timeout is None else os.open(os.devnull, os.O_WRONLY)

    def accept(self, job: Job, bundle: Bundle) -> None:
        self._bundle = bundle
        self._events = self._run(job, bundle)
        self._next_fit: Begin | None = None

    def advance(self, seconds: float, pass_on: Callable[[Report], bool] | None = None) -> Report:
        """Work until a fit ends after `seconds` have passed, or until the bundle does.

        `pass_on` gets what is finished before each further fit, and says whether to go on.
        """
        final = self._bundle.units[0].fold == REFIT
        threads = self._refit_cpus if final else self._evaluator.cpus
        with self._surroundings.applied(threads, self._bundle.seed, self._warned):
            try:
                self._arm()
                done = self._work(time.perf_counter() + seconds, pass_on)
                self._report.done = done
            except Exception as error:
                self._report.error, self._report.done = error, True
            finally:
                if self._timeout is not None:
                    faulthandler.cancel_dump_traceback_later()
        return self.hand_in()

    def hand_in(self) -> Report:
        """What is finished and not yet reported, which matters after an interrupt."""
        report, self._report = self._report, Report()
        if self._warned:
            report.warned.update(self._warned)
            self._warned.clear()
        return report

    def _work(self, until: float, pass_on: Callable[[Report], bool] | None) -> bool:
        for event in self._events:
            report = self._report
            if self.interrupted:
                raise KeyboardInterrupt
            if isinstance(event, Record):
                report.records.append(event)
            elif isinstance(event, Prepared):
                report.prepared.append(event.seconds)
            elif isinstance(event, Fitted):
                report.fitted = event
            elif self._bundle.careful:
                report.next_fit = self._next_fit = event
                return False
            elif report.records and (
                time.perf_counter() >= until or (pass_on and not pass_on(self.hand_in()))
            ):
                return False
        return True

    def _arm(self) -> None:
        """Have the process ended when the next fit overruns. The watchdog is a C thread and needs no GIL."""
        if self._timeout is not None and self._next_fit is not None and self._alarm_output is not None:
            seconds = max(self._timeout - self._next_fit.spent, 1e-3)
            faulthandler.dump_traceback_later(seconds, exit=True, file=self._alarm_output)

    def _run(self, job: Job, bundle: Bundle) -> Iterator[Event | Fitted]:
        start = time.perf_counter()
        for unit in bundle.units:
            if unit.fold == REFIT:
                model = refit(job, unit.members[0].params, self._refit_cpus)
                yield Fitted(model, time.perf_counter() - start)
            else:
                for event in self._evaluator.run(job, unit):
                    yield event
                    if job.seed is None and isinstance(event, Begin):
                        # What a fit draws is not to depend on who runs it, or on who needs it first.
                        np.random.seed([bundle.seed, event.fold, *(() if event.lasting else event.trials)])
            if time.perf_counter() - start >= bundle.seconds:
                return
