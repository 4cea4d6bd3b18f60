"""The dry run: how many fits a sweep would make, and whether its estimators accept their parameters."""

from copy import deepcopy

from orchestrator.cli.errors import as_input_error
from orchestrator.evaluation.sklearn_private import validate_params
from orchestrator.results.summary import text_table
from orchestrator.scheduling.plan import Plan
from orchestrator.scheduling.search import Search
from orchestrator.sweeps import Sweep
from orchestrator.wording import quoted


def count_fits(sweep: Sweep) -> list[str]:
    rows: list[tuple[str, ...]] = [("data set", "model", "searcher", "candidates", "folds", "fits")]
    counts = []
    for dataset in sweep.datasets:
        counts += [_fits(plan) for plan in dataset.baseline]
        for name, member in dataset.runs.items():
            plan, fits = member.plans[0], [_fits(plan) for plan in member.plans]
            _check_values(name, plan)
            counts += fits
            size, total = Search(plan).size, None if None in fits else sum(filter(None, fits))
            cells = map(_written, (size, plan.about.n_splits, total))
            rows.append((dataset.name, name, plan.about.searcher.partition("(")[0], *cells))
    if None in counts:
        return [*text_table(rows), "", "The time budget decides how many fits there are. Nothing was run."]
    return [
        *text_table(rows),
        "",
        f"At most {sum(filter(None, counts)):,} fits, with the untuned models, the baseline and the refits. "
        "Races and shared work make it fewer. Nothing was run.",
    ]


def _fits(plan: Plan) -> int | None:
    size = Search(plan).size
    return None if size is None else size * plan.about.n_splits + plan.refit


def _written(count: int | None) -> str:
    return "open" if count is None else f"{count:,}"


def _check_values(name: str, plan: Plan) -> None:
    """scikit-learn checks values only in `fit`. Try its checks on the first candidate."""
    first = plan.searcher.start(plan.problem).ask() or {}
    estimator = deepcopy(plan.job.estimator).set_params(**deepcopy(first))
    for part in (estimator, *estimator.get_params().values()):
        if type(part).__module__.startswith("sklearn."):
            with as_input_error(f"the model {quoted(name)} would fail"):
                validate_params(part)
