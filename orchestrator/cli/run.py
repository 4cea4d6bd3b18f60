"""`orchestrator run`: from a checked sweep file to a stored sweep, or to a dry run's count of its fits."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from datetime import timedelta
from pathlib import Path

from orchestrator.cli import uris
from orchestrator.cli.console import FAILED, SOME_FAILED, echo, echo_stderr
from orchestrator.cli.errors import InputError, as_input_error
from orchestrator.cli.outputs import open_sweep, report_failure, write_outputs
from orchestrator.cli.predict import save_inputs
from orchestrator.cli.sweep_file.datasets import PreparedDataset
from orchestrator.cli.sweep_file.loading import local_files
from orchestrator.cli.sweep_file.schema import SweepSpec
from orchestrator.cli.sweep_file.searches import build_datasets
from orchestrator.executors.options import Options, Ray
from orchestrator.results.redaction import redact
from orchestrator.results.storage import StorageError, Store
from orchestrator.sweeps import Data, Sweep, SweepResult

_PROGRESS_SECONDS = 10.0
#: This much of a time budget is kept for writing the report and exiting.
_REPORT_SECONDS = 1.0


def run_sweep(
    spec: SweepSpec, out: Path, jobs: int | None, backend: str, progress: bool, started: float
) -> int:
    """Run or resume a sweep in the folder `out`, print its leaderboard, and return the exit code.

    The time budget counts from `started`, by `time.monotonic`.
    """
    tables = uris.versions(spec)  # Before they are read, so that no later change passes for the one read.
    datasets = build_datasets(spec)
    sweep = plan_sweep(spec, datasets, out, jobs, backend, started - _REPORT_SECONDS)
    echo_stderr("\n".join([*notes_of(datasets), ""]))
    schemas = {data.name: data.schema for data in datasets}
    modules = local_files(spec).modules

    def on_start(store: Store) -> None:
        save_inputs(store, spec.folder, modules, schemas)
        if tables:
            store.save_json(uris.SUMMARY, tables)

    with advising_a_new_name(), _printing_progress(sweep) if progress else nullcontext():
        sweep.run(on_start)
    result = open_sweep(out)  # The stored result is shown, because its secrets are hidden.
    printed = [redact(note) for data in datasets for note in data.notes]
    echo(f"{result.summary(said=printed)}\n")
    echo(f"Report: {write_outputs(result, out)}")
    return _exit_code(result)


@contextmanager
def advising_a_new_name() -> Iterator[None]:
    """Add the way out to a folder's refusal of a changed model."""
    try:
        yield
    except StorageError as error:
        model_changed = "estimator: " in str(error) or "space" in str(error)
        if not model_changed:
            raise
        raise InputError(f"{error} A changed model can also run under a new name.") from error


def plan_sweep(
    spec: SweepSpec,
    datasets: list[PreparedDataset],
    out: Path | None = None,
    jobs: int | None = None,
    backend: str = "auto",
    started: float | None = None,
) -> Sweep:
    """Check the remaining settings and make the folds. This starts no Ray and writes nothing."""
    by_name = {data.name: _sweep_data(data) for data in datasets}
    notes = {data.name: data.notes for data in datasets}
    with as_input_error():
        ray = Ray(**spec.resources.model_dump(exclude={"n_jobs"}, exclude_none=True))
        # Only Ray can reserve resources for a trial.
        use_ray = ray != Ray() and backend != "inline"
        options = Options(ray if use_ray else backend, jobs or spec.resources.n_jobs, out, spec.fit_timeout)
        return Sweep(by_name, options, spec.holdout, spec.nested, spec.time_budget, spec.seed, notes, started)


def _sweep_data(data: PreparedDataset) -> Data:
    scoring = data.metrics if len(data.metrics) > 1 else next(iter(data.metrics.values()))
    return Data(
        data.X,
        data.y,
        cv=data.cv,
        scoring=scoring,
        models=data.searches,
        groups=data.groups,
        sample_weight=data.sample_weight,
    )


def notes_of(datasets: list[PreparedDataset]) -> list[str]:
    """What was read and chosen. Among several data sets, each note starts with its data set's name."""
    if len(datasets) == 1:
        return datasets[0].notes
    return [f"{data.name}: {note}" for data in datasets for note in data.notes]


@contextmanager
def _printing_progress(sweep: Sweep) -> Iterator[None]:
    """Print a line of progress at intervals, and once more if the block ends without an error."""
    started = time.monotonic()
    finished = threading.Event()

    def print_line() -> None:
        if line := sweep.progress():
            echo_stderr(f"[{timedelta(seconds=round(time.monotonic() - started))}] {line}")

    def repeat() -> None:
        while not finished.wait(_PROGRESS_SECONDS):
            print_line()

    thread = threading.Thread(target=repeat, name="orchestrator-progress", daemon=True)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()
    print_line()


def _exit_code(result: SweepResult) -> int:
    """Print an error for the first data set that has no model, if any, and return the exit code."""
    if report_failure(result):
        return FAILED
    for leaderboard in result.leaderboards:
        if leaderboard.best is None:
            name = repr(leaderboard.name)
            echo_stderr(f"Error: no model was completed on {name} in time. Repeat with a larger budget.")
            return FAILED
    return SOME_FAILED if "failed" in result.leaderboard["status"].to_pylist() else 0
