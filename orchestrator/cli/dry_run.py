"""`--dry-run`: the checks that a run makes before its first fit. It starts no worker and writes nothing."""

from copy import deepcopy
from importlib.util import find_spec
from pathlib import Path

from orchestrator.cli.console import echo, echo_stderr
from orchestrator.cli.errors import as_input_error
from orchestrator.cli.run import advising_a_new_name, notes_of, plan_sweep
from orchestrator.cli.sweep_file.loading import local_files
from orchestrator.cli.sweep_file.schema import SweepSpec
from orchestrator.cli.sweep_file.searches import build_datasets, check_estimators
from orchestrator.cli.uris import is_remote
from orchestrator.evaluation.sklearn_private import validate_params
from orchestrator.results.storage.read_only import ReadOnlyStore
from orchestrator.results.summary import text_table
from orchestrator.scheduling.plan import Plan
from orchestrator.scheduling.search import Search
from orchestrator.sweeps import Sweep
from orchestrator.sweeps.stored import KIND, SweepStore
from orchestrator.wording import listed, quoted


class _ReadOnlySweepStore(SweepStore, ReadOnlyStore):
    """A sweep's checks of its folder, without the writes."""


def dry_run_sweep(spec: SweepSpec, out: Path | None, jobs: int | None, backend: str) -> None:
    """Check the sweep and its folder, and print how many fits it would make."""
    datasets = build_datasets(spec)
    sweep = plan_sweep(spec, datasets, None, jobs, backend)
    local_files(spec)
    _check(sweep, out)
    rows: list[tuple[str, ...]] = [("data set", "model", "searcher", "candidates", "folds", "fits")]
    all_plans = []
    for dataset in sweep.datasets:
        all_plans += dataset.baseline
        for name, run in dataset.runs.items():
            all_plans += run.plans
            plan = run.plans[0]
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
    echo("\n".join([*notes_of(datasets), "", *text_table(rows), "", f"{summary} Nothing was run."]))


def dry_run_job(spec: SweepSpec, packages: list[str], out: Path) -> None:
    """Check a sweep that is to be submitted, and say what only the cluster can check.

    `packages` are the libraries that it imports, which this machine need not have.
    """
    missing = [name for name in packages if name and find_spec(name) is None]
    if missing:
        echo_stderr(f"Not checked, since this machine lacks {listed(missing)}: the tables and the searches.")
        return
    if remote := [table for table in spec.data if is_remote(table.path)]:
        check_estimators(spec)
        names = listed(table.label for table in remote)
        echo_stderr(f"Not checked, since a dry run contacts nothing: the table and the searches of {names}.")
    if here := [table for table in spec.data if table not in remote]:
        spec = spec.model_copy(update={"data": here})
        _check(plan_sweep(spec, build_datasets(spec), backend="ray"), out)


def _check(sweep: Sweep, out: Path | None) -> None:
    for dataset in sweep.datasets:
        for name, run in dataset.runs.items():
            _check_first_candidate(name, run.plans[0])
    if out is not None:
        with advising_a_new_name():
            sweep.admit(_ReadOnlySweepStore(out, KIND))


def _count_fits(plans: list[Plan]) -> int | None:
    """The most fits that these plans make, or None if only a time budget limits one of them."""
    total = 0
    for plan in plans:
        n_candidates = Search(plan).size
        if n_candidates is None:
            return None
        total += n_candidates * plan.about.n_splits
        if plan.refit:
            total += 1 + plan.threshold_fits
    return total


def _check_first_candidate(name: str, plan: Plan) -> None:
    """Run scikit-learn's parameter validation, which otherwise happens only in `fit`."""
    first = plan.searcher.start(plan.problem).ask() or {}
    estimator = deepcopy(plan.job.estimator).set_params(**deepcopy(first))
    for part in (estimator, *estimator.get_params().values()):
        if type(part).__module__.startswith("sklearn."):
            with as_input_error(f"the model {quoted(name)} would fail"):
                validate_params(part)
