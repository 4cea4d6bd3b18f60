"""From a checked sweep file to a stored sweep."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from datetime import timedelta
from pathlib import Path

from orchestrator.cli.building.datasets import PreparedDataset
from orchestrator.cli.building.sweep import build
from orchestrator.cli.errors import InputError, as_input_error
from orchestrator.cli.program import echo_stderr
from orchestrator.cli.runs.folder import save_inputs
from orchestrator.cli.sweep_file.local_files import local_files
from orchestrator.cli.sweep_file.schema import SweepSpec
from orchestrator.executors.options import Options, Ray
from orchestrator.results.storage import StorageError
from orchestrator.sweeps import Data, Sweep

_PROGRESS_SECONDS = 10.0
#: Of a time budget, this much is kept for writing the report and for the program's end.
_REPORT_SECONDS = 1.0


class FileSweep:
    """Making one reads the tables and finds every mistake, without Ray and without writing."""

    def __init__(
        self, spec: SweepSpec, out: Path | None, jobs: int | None, backend: str, started: float | None = None
    ) -> None:
        started = (started or time.monotonic()) - _REPORT_SECONDS
        self._spec, self._datasets = spec, build(spec)
        datasets = {data.name: _data(data) for data in self._datasets}
        notes = {data.name: data.notes for data in self._datasets}
        wanted = spec.resources.model_dump(exclude={"n_jobs"}, exclude_none=True)
        with as_input_error():
            ray = Ray(**wanted)
            where = backend if backend == "inline" or ray == Ray() else ray
            options = Options(where, jobs or spec.resources.n_jobs, out, spec.fit_timeout)
            self.sweep = Sweep(
                datasets,
                options,
                spec.holdout,
                spec.nested,
                spec.time_budget,
                spec.seed,
                notes,
                started,
            )

    def notes(self) -> list[str]:
        """What was read and chosen."""
        several = len(self._datasets) > 1
        return [f"{data.name}: " * several + note for data in self._datasets for note in data.notes]

    def run(self, progress: bool) -> None:
        records = {data.name: data.record for data in self._datasets}
        modules = local_files(self._spec).modules
        try:
            with self._telling() if progress else nullcontext():
                self.sweep.run(lambda store: save_inputs(store, self._spec.folder, modules, records))
        except StorageError as error:
            if "estimator: " not in str(error) and "space" not in str(error):
                raise
            raise InputError(f"{error} A changed model can also run under a new name.") from error

    @contextmanager
    def _telling(self) -> Iterator[None]:
        started, over = time.monotonic(), threading.Event()

        def echo() -> None:
            if line := self.sweep.progress():
                echo_stderr(f"[{timedelta(seconds=round(time.monotonic() - started))}] {line}")

        def repeat() -> None:
            while not over.wait(_PROGRESS_SECONDS):
                echo()

        thread = threading.Thread(target=repeat, name="orchestrator-progress", daemon=True)
        thread.start()
        try:
            yield
        finally:
            over.set()
            thread.join()
        echo()


def _data(data: PreparedDataset) -> Data:
    scoring = data.metrics if len(data.metrics) > 1 else next(iter(data.metrics.values()))
    per_row = {"groups": data.groups, "sample_weight": data.sample_weight}
    return Data(data.X, data.y, cv=data.cv, scoring=scoring, models=data.searches, **per_row)
