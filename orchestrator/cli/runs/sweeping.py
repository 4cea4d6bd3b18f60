"""From a checked sweep file to a stored sweep."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from datetime import timedelta
from pathlib import Path
from typing import Any

from orchestrator.cli.building.models import Model
from orchestrator.cli.building.sweep import Problem, build
from orchestrator.cli.errors import InputError
from orchestrator.cli.program import tell
from orchestrator.cli.runs.keepsakes import keep
from orchestrator.cli.sweep_file.schema import SweepSpec
from orchestrator.drop_in import GridSearchCV
from orchestrator.execution.options import Options, Ray
from orchestrator.results.storage import StorageError
from orchestrator.search import SearchCV
from orchestrator.sweeps import Data, Sweep, SweepResult

_PROGRESS_SECONDS = 10.0


class FileSweep:
    """Making one reads the tables and finds every mistake, without Ray and without writing."""

    def __init__(self, spec: SweepSpec, out: Path | None, jobs: int | None, inline: bool) -> None:
        self._spec, self._problems = spec, build(spec)
        datasets = {problem.data.name: _data(problem) for problem in self._problems}
        notes = {problem.data.name: problem.data.notes for problem in self._problems}
        wanted = spec.resources.model_dump(exclude={"n_jobs"}, exclude_none=True)
        try:
            backend = "inline" if inline else Ray(**wanted)
            options = Options(backend, jobs or spec.resources.n_jobs, out, spec.fit_timeout)
            self.sweep = Sweep(
                datasets, options, spec.holdout, spec.nested, spec.time_budget, spec.seed, notes
            )
        except (ValueError, TypeError) as error:
            raise InputError(str(error)) from error

    def notes(self) -> list[str]:
        """What was read and chosen."""
        several = len(self._problems) > 1
        return [
            f"{problem.data.name}: " * several + note
            for problem in self._problems
            for note in problem.data.notes
        ]

    def run(self, progress: bool) -> SweepResult:
        records = {problem.data.name: problem.data.record for problem in self._problems}
        try:
            with self._telling() if progress else nullcontext():
                return self.sweep.run(lambda store: keep(store, self._spec, records))
        except StorageError as error:
            if "estimator: " not in str(error) and "space" not in str(error):
                raise
            raise InputError(f"{error} A changed model can also run under a new name.") from error

    @contextmanager
    def _telling(self) -> Iterator[None]:
        started, over = time.monotonic(), threading.Event()

        def say() -> None:
            if line := self.sweep.progress():
                tell(f"[{timedelta(seconds=round(time.monotonic() - started))}] {line}")

        def repeat() -> None:
            while not over.wait(_PROGRESS_SECONDS):
                say()

        thread = threading.Thread(target=repeat, name="orchestrator-progress", daemon=True)
        thread.start()
        try:
            yield
        finally:
            over.set()
            thread.join()
        say()


def _data(problem: Problem) -> Data:
    data, models = problem.data, {model.name: _search(model) for model in problem.models}
    per_row = {"groups": data.groups, "sample_weight": data.sample_weight}
    return Data(data.X, data.y, cv=data.cv, scoring=data.scoring, models=models, **per_row)


def _search(model: Model) -> Any:
    if model.space != {}:
        return SearchCV(model.estimator, model.space, **model.settings)
    # A space needs a parameter, so a model with nothing to tune is a grid of one empty candidate.
    search = GridSearchCV(model.estimator, {})
    for name in model.settings.keys() & {"fit_timeout", "early_stopping"}:
        setattr(search, name, model.settings[name])
    return search
