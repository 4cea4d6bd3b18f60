"""`orchestrator run`: from a checked sweep file to a stored sweep, or to a dry run's count of its fits."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from copy import deepcopy
from datetime import timedelta
from pathlib import Path

from orchestrator.cli.console import FAILED, SOME_FAILED, echo, echo_stderr
from orchestrator.cli.errors import InputError, as_input_error
from orchestrator.cli.outputs import open_sweep, write_outputs
from orchestrator.cli.predict import save_inputs
from orchestrator.cli.sweep_file.datasets import PreparedDataset
from orchestrator.cli.sweep_file.loading import local_files
from orchestrator.cli.sweep_file.schema import SweepSpec
from orchestrator.cli.sweep_file.searches import build_datasets
from orchestrator.evaluation.sklearn_private import validate_params
from orchestrator.executors.options import Options, Ray
from orchestrator.results.storage import StorageError
from orchestrator.results.summary import text_table
from orchestrator.scheduling.plan import Plan
from orchestrator.scheduling.search import Search
from orchestrator.sweeps import Data, Sweep, SweepResult
from orchestrator.wording import quoted

_PROGRESS_SECONDS = 10.0
#: This much of a time budget is kept for writing the report and exiting.
_REPORT_SECONDS = 1.0


def run_sweep(
    spec: SweepSpec, out: Path, jobs: int | None, backend: str, progress: bool, started: float
) -> int:
    """Run or resume a sweep in the folder `out`, print its leaderboard, and return the exit code.

    The time budget counts from `started`, by `time.monotonic`.
    """
    datasets = build_datasets(spec)
    sweep = plan_sweep(spec, datasets, out, jobs, backend, started - _REPORT_SECONDS)
    echo_stderr("\n".join([*_notes(datasets), ""]))
    schemas = {data.name: data.schema for data in datasets}
    modules = local_files(spec).modules
    try:
        with _printing_progress(sweep) if progress else nullcontext():
            sweep.run(lambda store: save_inputs(store, spec.folder, modules, schemas))
    except StorageError as error:
        model_changed = "estimator: " in str(error) or "space" in str(error)
        if not model_changed:
            raise
        raise InputError(f"{error} A changed model can also run under a new name.") from error
    result = open_sweep(out)  # The stored result is shown, because its secrets are hidden.
    echo(f"{result}\n")
    echo(f"Report: {write_outputs(result, out)}")
    return _report_failures(result)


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


def _notes(datasets: list[PreparedDataset]) -> list[str]:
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


def _report_failures(result: SweepResult) -> int:
    """Print an error for the first data set that has no model, if any, and return the exit code."""
    for leaderboard in result.leaderboards:
        if leaderboard.best is not None:
            continue
        name = repr(leaderboard.name)
        if all(model.error for model in leaderboard.models.values()):
            echo_stderr(f"Error: every model failed on {name}. The report has the tracebacks.")
        else:
            echo_stderr(f"Error: no model was completed on {name} in time. Repeat with a larger budget.")
        return FAILED
    return SOME_FAILED if "failed" in result.leaderboard["status"].to_pylist() else 0


def dry_run_sweep(spec: SweepSpec, jobs: int | None, backend: str) -> None:
    """Check everything that can be checked without a fit, and print how many fits the sweep would make."""
    datasets = build_datasets(spec)
    sweep = plan_sweep(spec, datasets, None, jobs, backend)
    rows: list[tuple[str, ...]] = [("data set", "model", "searcher", "candidates", "folds", "fits")]
    all_plans = []
    for dataset in sweep.datasets:
        all_plans += dataset.baseline
        for name, run in dataset.runs.items():
            all_plans += run.plans
            plan = run.plans[0]
            _check_first_candidate(name, plan)
            counts = Search(plan).size, plan.about.n_splits, _count_fits(run.plans)
            cells = ["open" if count is None else f"{count:,}" for count in counts]
            rows.append((dataset.name, name, plan.about.searcher.partition("(")[0], *cells))
    total = _count_fits(all_plans)
    if total is None:
        summary = "The time budget decides how many fits there are."
    else:
        summary = (
            f"At most {total:,} fits, with the untuned models, the baseline and the refits. "
            "Races and shared work make it fewer."
        )
    echo("\n".join([*_notes(datasets), "", *text_table(rows), "", f"{summary} Nothing was run."]))


def _count_fits(plans: list[Plan]) -> int | None:
    """The most fits that these plans make, or None if only a time budget limits one of them."""
    total = 0
    for plan in plans:
        n_candidates = Search(plan).size
        if n_candidates is None:
            return None
        total += n_candidates * plan.about.n_splits
        if plan.refit:
            total += 1
    return total


def _check_first_candidate(name: str, plan: Plan) -> None:
    """Run scikit-learn's parameter validation, which otherwise happens only in `fit`."""
    first = plan.searcher.start(plan.problem).ask() or {}
    estimator = deepcopy(plan.job.estimator).set_params(**deepcopy(first))
    for part in (estimator, *estimator.get_params().values()):
        if type(part).__module__.startswith("sklearn."):
            with as_input_error(f"the model {quoted(name)} would fail"):
                validate_params(part)
