"""From a `CVSetup` to plans, which are all that the scheduler knows of a call."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from math import nan
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import ParameterGrid
from sklearn.utils import get_tags

import searchers
from orchestrator.config import SearchConfig
from orchestrator.defaults.cost import cost_model
from orchestrator.defaults.spaces import default_space, own_settings, untuned_candidate
from orchestrator.evaluation.job import Job
from orchestrator.inputs import checks
from orchestrator.inputs.data import step_params
from orchestrator.inputs.early_stopping import early_stopping_for, without_rounds
from orchestrator.inputs.scorers import check_refit, make_scoring, routing_enabled
from orchestrator.inputs.setup import CVSetup, draw_seed
from orchestrator.inputs.splits import digest
from orchestrator.inputs.threshold import with_threshold
from orchestrator.inputs.untuned import with_untuned
from orchestrator.protocols import Params
from orchestrator.results.fingerprint import fingerprint, parts
from orchestrator.results.parameters import axes_of, by_name, label
from orchestrator.results.records import SINGLE_METRIC, Rows, SearchMetadata, Split
from orchestrator.results.result import Result
from orchestrator.results.selection import OneStandardError
from orchestrator.results.storage import Store
from orchestrator.scheduling.plan import Budget, ListedCandidates, Plan
from orchestrator.scheduling.race import fold_order
from searchers import GP, Grid, Problem, Searcher, Space

_DEFAULT_TRIALS = 50
#: A search of more candidates than this is taken for a mistake.
_MOST_CANDIDATES = 1_000_000


def search_plan(setup: CVSetup, splits: Sequence[Split], rows: Rows | None = None, name: str = "") -> Plan:
    """The search that the config describes. It may see only `rows`, and its winner is refitted on them."""
    config = setup.config
    if config.candidates is not None:
        return drop_in_plan(setup, list_candidates(config), splits, rows, name)
    problem, untuned = _problem(setup, splits, rows)
    job = _job(setup, splits, rows, problem.space, config.return_train_score)
    job = with_threshold(job, setup, checks.kinds_of_model(problem.space))
    searcher = _searcher(config, problem.space)
    raced = _races(config, searcher, job)
    about = _metadata(setup, job, repr(searcher))
    about = replace(about, axes=axes_of(problem.space), race_order=fold_order(splits) if raced else ())
    if untuned is not None:
        problem = with_untuned(problem, untuned, searcher, _limits(config), raced)
    uses_scores = raced or searcher.adaptive
    strategy = {
        "searcher": "Grid" if isinstance(searcher, Grid) else searcher,
        "race": raced,
        "window": config.window if uses_scores else None,
        "direction": config.direction,
        "deciding metric": about.metric if uses_scores else None,
    }
    return Plan(
        job,
        problem,
        searcher,
        about,
        budget=_budget(config, searcher, problem),
        window=config.window,
        choose=partial(_choose, config),
        refit=bool(config.refit),
        name=name,
        identity=partial(_identity, job, strategy),
    )


def listed_plan(
    setup: CVSetup,
    name: str,
    candidates: Sequence[dict[str, Any]],
    splits: Sequence[Split],
    rows: Rows | None = None,
    train_scores: bool = True,
) -> Plan:
    """A plan that scores each of these candidates on each split, and refits none."""
    searcher = ListedCandidates(candidates)
    problem = setup.checked_problem(searcher, splits)
    job = _job(setup, splits, rows, problem.space, train_scores)
    identity = partial(listed_identity, job, candidates)
    return Plan(job, problem, searcher, _metadata(setup, job, repr(searcher)), name=name, identity=identity)


def drop_in_plan(
    setup: CVSetup,
    candidates: list[dict[str, Any]],
    splits: Sequence[Split],
    rows: Rows | None = None,
    name: str = "",
) -> Plan:
    """The search of a `GridSearchCV` or a `RandomizedSearchCV`, over `list_candidates(setup.config)`."""
    config = setup.config
    plan = listed_plan(setup, name, candidates, splits, rows, config.return_train_score)
    axes = {key: _axis(config, key, list(cells.values())) for key, cells in by_name(candidates).items()}
    searcher = "Grid()" if isinstance(config.candidates, ParameterGrid) else "Random()"
    return replace(
        plan,
        job=with_threshold(plan.job, setup, candidates),
        about=replace(plan.about, searcher=searcher, axes=axes),
        budget=Budget(seconds=config.time_budget),
        choose=partial(_choose, config),
        refit=bool(config.refit),
    )


def list_candidates(config: SearchConfig) -> list[dict[str, Any]]:
    assert config.candidates is not None
    if (count := config.candidates.__len__()) > _MOST_CANDIDATES:  # `len` would overflow for a huge grid.
        raise ValueError(f"There are {count:,} candidates, and the limit is {_MOST_CANDIDATES:,}.")
    if count == 0:
        raise ValueError("No fits were performed. Was the CV iterator empty? Were there no candidates?")
    return list(config.candidates)


def _axis(config: SearchConfig, name: str, values: list[Any]) -> dict[str, Any]:
    """What `axes_of` says of a space's parameter, for one of a drop-in."""
    branches = [config.space] if isinstance(config.space, Mapping) else config.space
    sources = [branch[name] for branch in branches if name in branch]
    if all(hasattr(source, "dist") for source in sources):
        log = all(source.dist.name in ("loguniform", "reciprocal") for source in sources)
        integer = all(hasattr(source, "pmf") for source in sources)
        low, high = float(min(values)), float(max(values))
        return {"ranged": True, "low": low, "high": high, "log": log, "integer": integer, "values": None}
    distinct = {id(value): value for value in values}.values()
    labels = list(dict.fromkeys(map(label, distinct)))
    return {"ranged": False, "low": None, "high": None, "log": False, "integer": False, "values": labels}


def outer_fold_name(fold: int) -> str:
    return f"outer {fold}"


def inner_splits(
    setup: CVSetup, outer: Sequence[Split], store: Store | None, prefix: str = ""
) -> Iterable[list[Split]]:
    """For a nested cross-validation: the search's folds within each outer fold's training rows."""
    for fold, split in enumerate(outer):
        yield setup.splits(setup.cv, split.train, store, prefix + outer_fold_name(fold))


def nested_plans(
    setup: CVSetup, outer: Sequence[Split], inner: Iterable[Sequence[Split]], prefix: str = ""
) -> list[Plan]:
    """For a nested cross-validation: the whole search again in each outer fold."""
    return [
        search_plan(setup, splits, split.train, prefix + outer_fold_name(fold))
        for fold, (split, splits) in enumerate(zip(outer, inner, strict=True))
    ]


def _problem(setup: CVSetup, splits: Sequence[Split], rows: Rows | None) -> tuple[Problem, Params | None]:
    """The problem and, for a built-in space, the candidate that is the estimator as given."""
    config, estimator = setup.config, setup.unfitted
    untuned = None
    if config.space is None:
        X, y = setup.rows(rows)
        n_train = min(split.n_train for split in splits)
        space = Space(default_space(estimator, X, y, n_train=n_train))
        settings = own_settings(estimator, X, y, n_train=n_train)
        untuned = untuned_candidate(estimator, space, X, y, n_train=n_train)
    else:
        space, settings = Space(config.space), estimator.get_params()
    checks.check_space(estimator, space)
    setup.check_metric(checks.kinds_of_model(space), splits)
    if isinstance(config.refit, OneStandardError):
        config.refit.check(space)
    start = [config.start] if isinstance(config.start, Mapping) else config.start or ()
    if config.early_stopping:
        start = [without_rounds(given, space) for given in start]
    first = [checks.starting_point(estimator, space, settings, given) for given in start]
    if (nearest := space.match(settings)) is not None:
        first.append(nearest)
    seed = draw_seed() if setup.seed is None else setup.seed
    return Problem(space, seed, first, cost_model(estimator)), untuned


def _searcher(config: SearchConfig, space: Space) -> Searcher:
    if config.searcher != "auto":
        return searchers.resolve(config.searcher)
    return Grid() if space.all_lists and config.n_trials is None else GP()


def _races(config: SearchConfig, searcher: Searcher, job: Job) -> bool:
    if config.race is True and job.scoring.pooled:
        raise ValueError("A race compares scores fold by fold, so race=True cannot go with pooled scoring.")
    if config.race != "auto":
        return bool(config.race)
    # A race keeps only the best on one metric, which is not enough for a choice that weighs anything else.
    one_aim = not callable(config.refit) and (len(job.scoring.metrics) == 1 or isinstance(config.refit, str))
    return searcher.adaptive and one_aim and not job.scoring.pooled and len(job.splits) > 1


def _limits(config: SearchConfig) -> Budget:
    return Budget(config.n_trials, config.time_budget, config.patience, config.target_score)


def _budget(config: SearchConfig, searcher: Searcher, problem: Problem) -> Budget:
    budget = _limits(config)
    if not isinstance(searcher, Grid):
        if budget.seconds is not None or budget.patience is not None:
            return budget
        n_trials = budget.n_trials or _DEFAULT_TRIALS
        if n_trials > _MOST_CANDIDATES and (problem.space.size or n_trials) > _MOST_CANDIDATES:
            raise ValueError(
                f"n_trials is {n_trials:,}, and the limit is {_MOST_CANDIDATES:,}. "
                "To search for as long as you can wait, give time_budget."
            )
        return replace(budget, n_trials=n_trials)
    size = searcher.start(problem).size or 0
    if min(size, budget.n_trials or size) > _MOST_CANDIDATES:
        raise ValueError(
            f"The grid has {size:,} candidates, and the limit is {_MOST_CANDIDATES:,}. "
            "Use fewer values, or give n_trials and let a model-based searcher pick among them."
        )
    return budget


def _choose(config: SearchConfig, result: Result) -> int:
    """The row of the winner: the best score, or what a callable `refit` picks."""
    if result.about.metrics != (SINGLE_METRIC,):
        check_refit(config.refit, result.about.metrics)
    index = config.refit(result.cv_results) if callable(config.refit) else result.best_index or 0
    if not isinstance(index, Integral):
        raise TypeError("best_index_ returned is not an integer")
    if not 0 <= int(index) < len(result.params):
        raise IndexError("best_index_ index out of range")
    if np.isnan(result.scores[index]) and not config.sklearn_compatible:
        raise ValueError(
            f"refit chose row {index}, which was not scored on every fold and so cannot win. "
            "Skip rows whose mean score is NaN, for example with np.nanargmax."
        )
    return int(index)


def _job(setup: CVSetup, splits: Sequence[Split], rows: Rows | None, space: Space, train_scores: bool) -> Job:
    config, estimator, metadata = setup.config, setup.estimator, setup.metadata
    if hasattr(estimator, "__sklearn_tags__") and get_tags(estimator).input_tags.pairwise:
        checks.check_kernel(setup.data.X)
    job = Job(
        estimator=setup.unfitted,
        data=setup.data,
        splits=splits,
        scoring=make_scoring(estimator, setup.scorer, metadata.score, splits, config.aggregate),
        fit_params=metadata.fit,
        step_params=step_params(estimator, metadata.fit),
        routed=routing_enabled() and bool(metadata.fit),
        refit_rows=rows,
        seed=setup.seed,
        train_scores=train_scores,
        raises=config.error_score == "raise",
        sklearn_compatible=config.sklearn_compatible,
        shortcuts=config.shortcuts,
    )
    return replace(job, early_stopping=early_stopping_for(setup, job, space))


def _metadata(setup: CVSetup, job: Job, searcher: str) -> SearchMetadata:
    config, (estimator, cv) = setup.config, setup.descriptions
    return SearchMetadata(
        estimator=estimator,
        searcher=searcher,
        cv=cv,
        n_splits=len(job.splits),
        n_samples=setup.n_rows if job.refit_rows is None else len(job.refit_rows),
        axes={},
        metrics=tuple(metric.name for metric in job.scoring.metrics),
        metric=setup.metric,
        metric_label=setup.metric_label,
        direction=config.direction,
        train_scores=job.train_scores,
        pooled=job.scoring.pooled,
        random_state=setup.seed,
        error_score=nan if isinstance(config.error_score, str) else config.error_score,
        sklearn_compatible=config.sklearn_compatible,
    )


def listed_identity(job: Job, candidates: Sequence[Params]) -> dict[str, str]:
    rows = fingerprint((digest(job.splits), job.refit_rows))
    return _identity(job, {"the values tried": fingerprint(list(candidates)), "the rows": rows})


def _identity(job: Job, settings: Mapping[str, Any]) -> dict[str, str]:
    """What must be equal, beside the splits, for a stored search to resume. `settings` compare as text."""
    metrics = job.scoring.metrics
    texts = {
        "random_state": job.seed,
        "return_train_score": job.train_scores,
        "aggregate": "pooled" if job.scoring.pooled else "mean",
        "early_stopping": job.early_stopping,
        **settings,
    }
    return {
        **job.data.fingerprints,
        "fit parameters": fingerprint(dict(job.fit_params)),
        "scorer": fingerprint([(metric.name, metric.scorer) for metric in metrics]),
        "scorer's parameters": fingerprint([dict(metric.params) for metric in metrics]),
        **{f"estimator: {name}": value for name, value in parts(job.estimator).items()},
        **{name: str(value) for name, value in texts.items()},
    }
