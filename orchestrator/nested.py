"""Nested cross-validation: an honest score for a whole search."""

import os
from collections.abc import Iterator
from copy import deepcopy
from functools import partial
from typing import Any

from sklearn.base import clone

from orchestrator.base_search import SearchEstimator
from orchestrator.diagnostics.failures import tell_failures
from orchestrator.diagnostics.held_out import assess
from orchestrator.diagnostics.nested import ALL_ROWS, NestedResult, fold_name
from orchestrator.drop_in import own_copy
from orchestrator.evaluation.context import counting_warnings
from orchestrator.evaluation.job import Dataset
from orchestrator.executors.options import Options, Ray
from orchestrator.executors.route import wants_tune
from orchestrator.inputs import data as intake
from orchestrator.inputs.scorers import resolve_scorer
from orchestrator.inputs.setup import CVSetup
from orchestrator.inputs.splits import like_the_search
from orchestrator.results.records import Rows
from orchestrator.results.storage import Store
from orchestrator.run_context import RunContext
from orchestrator.scheduling.plan import Plan, SearchOutcome


def nested_cv(
    search: Any,
    X: Any,
    y: Any = None,
    *,
    cv: Any = None,
    scoring: Any = None,
    backend: str | Ray | None = None,
    n_jobs: int | None = None,
    storage: str | os.PathLike[str] | None = None,
    **params: Any,
) -> NestedResult:
    """Repeat a search inside each outer fold, and test its winner on the rows that it never saw.

    Parameters
    ----------
    search : a `SearchCV`, `GridSearchCV` or `RandomizedSearchCV`. Its own `cv` makes the inner folds.
    cv : the outer folds, as in scikit-learn. With `groups`, a number means folds of whole groups;
        where the search's folds are in time order, it means a `TimeSeriesSplit`.
    scoring : further metrics to report. The search's own metric still chooses the winners.
    backend, n_jobs, storage : as for `SearchCV`; by default the search's own.
    params : `groups`, `sample_weight` and fit parameters, for all rows. They reach both levels.
    """
    if isinstance(search, SearchEstimator):
        search._check_groups(cv, params.get("groups"))
    storage = getattr(search, "storage", None) if storage is None else storage
    setup = CVSetup(_repeated(search, stored=storage is not None), intake.dataset(X, y), params)
    setup.search.cv = setup.cv
    options = setup.search._options(backend=backend, n_jobs=n_jobs, storage=storage)
    if scoring is not None:
        resolve_scorer(setup.estimator, scoring)
    with RunContext("nested", options) as context:
        store = context.store
        with counting_warnings(context.warned):
            # The copy keeps a splitter's generator where it is.
            cv = like_the_search(cv, search.cv, lambda: setup.splits(deepcopy(setup.cv)), setup.groups)
            outer = setup.splits(cv, store=store)
            plans = [_plan(setup, fold_name(fold), split.train, store) for fold, split in enumerate(outer)]
            # Where a later run would have to start workers again, the search on all rows joins this one.
            if store or wants_tune(options):
                plans.append(_plan(setup, ALL_ROWS, None, store))
        outcomes = context.run(plans)
        with counting_warnings(context.warned):
            searches = [_fitted(setup, *pair) for pair in zip(plans, outcomes, strict=True)]
            joined = searches.pop() if len(searches) > len(outer) else None
            assessment = assess(setup, outer, [each.best_estimator_ for each in searches], scoring)
        final = joined or partial(_search_all_rows, setup, options, setup.data.fingerprints)
        result = NestedResult(setup, outer, searches, assessment, final)
        if store:
            result.save(store)
    return result


def _repeated(given: Any, stored: bool) -> Any:
    """The search that is run in each fold: a clone that refits."""
    if isinstance(getattr(given, "cv", None), Iterator):
        raise ValueError("The search's cv has to split each outer fold: give a splitter, not its splits.")
    if (search := own_copy(given)) is None:
        raise TypeError(
            f"nested_cv needs a search, such as SearchCV(estimator, space); got {type(given).__name__}."
        )
    search = clone(search).set_params(refit=search.refit or True)
    if stored and search._sklearn_compatible and search.random_state is None:
        search.random_state = 0  # A resume has to draw the same candidates.
    return search


def _plan(setup: CVSetup, name: str, rows: Rows | None, store: Store | None) -> Plan:
    return setup.searched(name, setup.splits(setup.cv, rows, store, name), rows)


def _fitted(setup: CVSetup, plan: Plan, outcome: SearchOutcome) -> Any:
    tell_failures(outcome.result)
    return setup.search._fitted_copy(setup, plan, outcome)


def _search_all_rows(setup: CVSetup, options: Options, fingerprints: dict[str, str]) -> Any:
    if Dataset(setup.data.X, setup.data.y).fingerprints != fingerprints:
        raise ValueError("X or y was changed in place after nested_cv returned. Call nested_cv again.")
    with RunContext("nested", options) as context:
        (outcome,) = context.run([plan := _plan(setup, ALL_ROWS, None, None)])
    return _fitted(setup, plan, outcome)
