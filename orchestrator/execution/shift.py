"""The Tune trial: one worker's shift, in which it runs bundle after bundle.

A bundle is fed to the actor between two steps, and each step returns what was finished in it.
"""

import os
import socket
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import ray
from ray import cloudpickle, tune

from orchestrator.evaluation.job import Bundle, Dataset, Job
from orchestrator.evaluation.surroundings import Surroundings
from orchestrator.evaluation.worker import Worker
from orchestrator.execution.libraries import Needs, Versions
from orchestrator.execution.process_state import environment
from orchestrator.execution.reports import pack_report
from orchestrator.results import pickles

_SHORTEST_NAP, _LONGEST_NAP = 0.002, 0.25


class Hello(NamedTuple):
    node_id: str
    node: str
    pid: int
    versions: Versions


class Briefing(NamedTuple):
    """What makes a worker behave as the caller's process does."""

    surroundings: Surroundings
    cpus: int
    fit_timeout: float | None
    #: How long a step may go on before it reports.
    stretch: float


class Place(NamedTuple):
    """The caller's folder, import path and environment, for workers on the caller's machine."""

    folder: str
    path: Sequence[str]
    environment: Mapping[str, str]


class Parts(NamedTuple):
    """A job in the object store. Jobs that share data or splits share those objects."""

    rest: Any
    data: Any
    splits: Any


class Shift(tune.Trainable):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        # Or Tune would leave the runtime environment's `working_dir` for an empty folder of its own.
        with environment({"RAY_CHDIR_TO_TRIAL_DIR": "0"}):
            super().__init__(*args, **kwargs)

    def setup(self, config: dict[str, Any]) -> None:
        self._needs: Needs = pickles.loads(config["needs"])
        self._briefing: bytes | None = None
        self._worker: Worker | None = None
        self._fed: tuple[bytes, Parts] | None = None
        self._busy = False
        self._idle_since = time.monotonic()
        self._fetched: dict[Any, Any] = {}
        self._jobs: dict[int, Job] = {}

    def brief(self, briefing: bytes, place: Place | None) -> None:
        self._briefing = briefing
        if place is not None:
            os.chdir(place.folder)
            sys.path[:0] = place.path
            os.environ.update(place.environment)

    def feed(self, bundle: bytes, parts: Parts) -> None:
        self._fed = bundle, parts

    def drop(self) -> None:
        self._busy, self._idle_since = False, time.monotonic()

    def step(self) -> dict[str, Any]:
        if self._briefing is None:
            node_id = ray.get_runtime_context().get_node_id()
            return {"hello": Hello(node_id, socket.gethostname(), os.getpid(), self._needs.versions(node_id))}
        try:
            self._take_up(self._briefing)
        except Exception as error:
            return {"unloadable": f"{type(error).__name__}: {error}"}
        if not self._busy or self._worker is None:
            idle = time.monotonic() - self._idle_since
            time.sleep(min(max(idle / 5, _SHORTEST_NAP), _LONGEST_NAP))
            return {"idle": idle}
        report = self._worker.advance(self._stretch)
        if report.done:
            self.drop()
        return {"report": pack_report(report, cloudpickle.dumps)}

    def _take_up(self, briefing: bytes) -> None:
        if self._fed is None:
            return
        (packed, parts), self._fed = self._fed, None
        bundle: Bundle = pickles.loads(packed)
        if bundle.job not in self._jobs:
            data: Dataset = self._fetch(parts.data)
            rest: Job = pickles.loads(ray.get(parts.rest))
            self._jobs[bundle.job] = replace(rest, data=data, splits=self._fetch(parts.splits))
        if self._worker is None:
            surroundings, cpus, fit_timeout, self._stretch = pickles.loads(briefing)
            self._worker = Worker(surroundings, cpus, cpus, fit_timeout)
        self._worker.accept(self._jobs[bundle.job], bundle)
        self._busy = True

    def _fetch(self, reference: Any) -> Any:
        if reference not in self._fetched:
            self._fetched[reference] = ray.get(reference)
        return self._fetched[reference]
