"""From a `SearchCV`'s settings to its plan."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import searchers
from orchestrator.defaults.cost import cost_model
from orchestrator.defaults.spaces import default_space, own_settings
from orchestrator.evaluation.early_stopping import EarlyStopping
from orchestrator.evaluation.job import Job
from orchestrator.executors.options import check_positive
from orchestrator.inputs import plans
from orchestrator.inputs.checks import check_names, check_space, kinds_of_model
from orchestrator.inputs.setup import CVSetup
from orchestrator.results.parameters import axes_of
from orchestrator.results.records import Rows, Split
from orchestrator.results.selection import OneStandardError
from orchestrator.scheduling.plan import Budget, Plan
from orchestrator.scheduling.race import fold_order
from searchers import GP, Grid, Problem, Searcher, Space

_DEFAULT_TRIALS = 50
_CHOICES = {
    "direction": ("maximize", "minimize"),
    "aggregate": ("auto", "mean", "pooled"),
    "race": ("auto", True, False),
    "shortcuts": (True, False),
    "return_train_score": (True, False),
}


def check_settings(search: Any) -> None:
    if isinstance(search.estimator, type) or not hasattr(search.estimator, "fit"):
        raise TypeError(
            f"estimator must be an instance with a fit method, such as SVC(); got {search.estimator!r}."
        )
    for name, allowed in _CHOICES.items():
        if getattr(search, name) not in allowed:
            raise ValueError(f"{name} must be one of {list(allowed)}, not {getattr(search, name)!r}.")
    for name in ("n_trials", "patience", "window"):
        check_positive(name, getattr(search, name), whole=True)
    check_positive("time_budget", search.time_budget)
    if search.target_score is not None and not isinstance(search.target_score, Real):
        raise ValueError(f"target_score must be a number, not {search.target_score!r}.")
    if search.error_score != "raise" and not isinstance(search.error_score, Real):
        raise ValueError(f"error_score must be 'raise' or a number, not {search.error_score!r}.")
    if not isinstance(search.early_stopping, (bool, EarlyStopping)):
        raise ValueError(
            f"early_stopping must be True, False or EarlyStopping(...), not {search.early_stopping!r}."
        )


def search_plan(setup: CVSetup, splits: Sequence[Split], rows: Rows | None) -> Plan:
    search, problem = setup.search, _problem(setup, splits, rows)
    job = setup.job(splits, rows, problem.space, search.return_train_score)
    searcher = _searcher(search, problem.space)
    raced = _races(search, searcher, job)
    order = fold_order(splits) if raced else ()
    about = setup.about(job, searcher=repr(searcher), axes=axes_of(problem.space), race_order=order)
    strategy = {
        "searcher": "Grid" if isinstance(searcher, Grid) else searcher,
        "race": raced,
        "window": search.window if raced or searcher.adaptive else None,
        "direction": search.direction,
        "deciding metric": about.metric if raced or searcher.adaptive else None,
    }
    budget, identity = _budget(search, searcher, problem), partial(plans.job_identity, job, strategy)
    return Plan(job, problem, searcher, about, budget, search.window, identity=identity)


def _problem(setup: CVSetup, splits: Sequence[Split], rows: Rows | None) -> Problem:
    search, estimator = setup.search, setup.unfitted
    spec, settings = search.space, estimator.get_params()
    if spec is None:
        (X, y), n_train = setup.rows(rows), min(split.n_train for split in splits)
        spec = default_space(estimator, X, y, n_train=n_train)
        settings = own_settings(estimator, X, y, n_train=n_train)
    space = Space(spec)
    check_space(estimator, space)
    setup.check_metric(kinds_of_model(space), splits)
    if isinstance(search.refit, OneStandardError):
        search.refit.check(space)
    start = [search.start] if isinstance(search.start, Mapping) else search.start or ()
    first = [space.match(settings | dict(point)) or dict(point) for point in start]
    for point, given in zip(first, start, strict=True):
        check_names(estimator, given)
        if outside := set(given) - set(point) | set(given) - set(space.names):
            raise ValueError(f"start names {sorted(outside)}, which the space does not have for that point.")
        if not space.contains(point):
            raise ValueError(
                f"start has {dict(given)}, which is not a point of the space. Give each value, in range."
            )
    if (own := space.match(settings)) is not None:
        first.append(own)
    seed = plans.any_seed() if setup.seed is None else setup.seed
    return Problem(space, seed, first, cost_model(estimator))


def _searcher(search: Any, space: Space) -> Searcher:
    if search.searcher != "auto":
        return searchers.resolve(search.searcher)
    return Grid() if space.all_lists and search.n_trials is None else GP()


def _races(search: Any, searcher: Searcher, job: Job) -> bool:
    if search.race is True and job.scoring.pooled:
        raise ValueError("A race compares scores fold by fold, so race=True cannot go with pooled scoring.")
    if search.race != "auto":
        return bool(search.race)
    # A race keeps only the best on one metric, which is not enough for a choice that weighs anything else.
    one_aim = not callable(search.refit) and (len(job.scoring.metrics) == 1 or isinstance(search.refit, str))
    return searcher.adaptive and one_aim and not job.scoring.pooled and len(job.splits) > 1


def _budget(search: Any, searcher: Searcher, problem: Problem) -> Budget:
    budget = Budget(search.n_trials, search.time_budget, search.patience, search.target_score)
    if not isinstance(searcher, Grid):
        open_ended = budget.n_trials is None and budget.seconds is None and budget.patience is None
        return replace(budget, n_trials=_DEFAULT_TRIALS) if open_ended else budget
    size = searcher.start(problem).size or 0
    if min(size, budget.n_trials or size) > plans.LARGEST_GRID:
        raise ValueError(
            f"The grid has {size:,} candidates, and the limit is {plans.LARGEST_GRID:,}. "
            "Use fewer values, or give n_trials and let a model-based searcher pick among them."
        )
    return budget
