"""Nested cross-validation: an honest score for a whole search."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from sklearn.base import clone

from orchestrator.base_search import BaseSearchCV
from orchestrator.diagnostics.failures import warn_of_failures
from orchestrator.diagnostics.held_out import assess
from orchestrator.diagnostics.nested import ALL_ROWS, NestedResult
from orchestrator.drop_in import RandomizedSearchCV, own_copy
from orchestrator.evaluation.job import Dataset
from orchestrator.executors.options import Ray
from orchestrator.executors.route import wants_tune
from orchestrator.inputs.data import dataset
from orchestrator.inputs.guards import guarded_folds
from orchestrator.inputs.own_folds import outer_cv
from orchestrator.inputs.plans import inner_splits, nested_plans, search_plan
from orchestrator.inputs.scorers import resolve_scorer
from orchestrator.inputs.setup import CVSetup
from orchestrator.inputs.splits import check_groups, is_fold_count, with_fold_count
from orchestrator.protocols import CV, ArrayLike, Estimator
from orchestrator.results.storage import Store
from orchestrator.run_context import RunContext
from orchestrator.scheduling.plan import Plan, SearchOutcome


def nested_cv(
    search: Estimator,
    X: ArrayLike,
    y: ArrayLike | None = None,
    *,
    cv: CV = None,
    scoring: Any = None,
    backend: str | Ray | None = None,
    n_jobs: int | None = None,
    storage: str | os.PathLike[str] | None = None,
    **params: Any,
) -> NestedResult:
    """Repeat a search inside each outer fold, and test its winner on the rows that it never saw.

    Parameters
    ----------
    search
        A `SearchCV`, `GridSearchCV` or `RandomizedSearchCV`. Its own `cv` makes the inner folds.
    X, y
        All the rows.
    cv
        The outer folds, as in scikit-learn. A number means folds that keep apart what the search's own folds
        and `groups` do. They also keep copies of a row and the rows of one person together, and split a
        dated series in time order. The result's `notes` say so, and a splitter here overrules it.
    scoring
        Further metrics to report. The search's own metric still chooses the winners.
    backend, n_jobs, storage
        As for `SearchCV`; by default the search's own.
    **params
        `groups`, `sample_weight` and fit parameters, for all rows. They reach both levels.
    """
    if isinstance(search, BaseSearchCV):
        check_groups(search, cv, params.get("groups"))
    storage = getattr(search, "storage", None) if storage is None else storage
    inner_search = _inner_search(search, stored=storage is not None)
    where: dict[str, Any] = {"backend": backend, "n_jobs": n_jobs, "storage": storage}
    config = replace(inner_search.to_config(), **{k: v for k, v in where.items() if v is not None})
    setup = CVSetup(config, dataset(X, y), params)
    if scoring is not None:
        resolve_scorer(setup.estimator, scoring)  # A mistake in it is to show before the searches run.
    with RunContext("nested", config.options()) as context:
        store = context.store
        with context.counting_warnings():
            setup, cv, notes = _choose_folds(setup, cv)
            inner_search.cv = setup.cv
            outer = setup.splits(cv, store=store)
            plans = nested_plans(setup, outer, inner_splits(setup, outer, store))
            # Where a later run would have to start workers again, the search on all rows joins this one.
            if store or wants_tune(config.options()):
                plans.append(_all_rows_plan(setup, store))
        outcomes = context.run(plans)
        with context.counting_warnings():
            searches = [_fitted(inner_search, setup, *pair) for pair in zip(plans, outcomes, strict=True)]
            all_rows = searches.pop() if len(searches) > len(outer) else None
            assessment = assess(setup, outer, [each.best_estimator_ for each in searches], scoring)
        later = partial(_search_all_rows, inner_search, setup, setup.data.fingerprints)
        result = NestedResult(
            setup, outer, searches, assessment, later if all_rows is None else all_rows, notes
        )
        if store:
            result.save(store)
    return result


def _choose_folds(setup: CVSetup, cv: CV) -> tuple[CVSetup, CV, list[str]]:
    """The setup with its inner folds, the outer folds, and sentences on what we chose."""
    outer = outer_cv(setup, cv)
    if not is_fold_count(outer):
        return setup, outer, []
    guarded, notes = guarded_folds(cv, setup.data.X, setup.data.y, setup.groups, setup.classifier)
    if guarded and is_fold_count(inner := setup.config.cv):
        setup = setup.with_cv(with_fold_count(guarded, inner))
    return setup, guarded or outer, notes


def _inner_search(given: Estimator, stored: bool) -> BaseSearchCV:
    """The search that is run in each fold: a clone that refits."""
    if isinstance(getattr(given, "cv", None), Iterator):
        raise ValueError("The search's cv has to split each outer fold: give a splitter or a list of splits.")
    if (own := own_copy(given)) is None:
        raise TypeError(
            f"nested_cv needs a search, such as SearchCV(estimator, space); got {type(given).__name__}."
        )
    search: BaseSearchCV = clone(own).set_params(refit=own.refit or True)
    if stored and isinstance(search, RandomizedSearchCV) and search.random_state is None:
        search.random_state = 0  # A resume has to draw the same candidates.
    return search


def _all_rows_plan(setup: CVSetup, store: Store | None) -> Plan:
    return search_plan(setup, setup.splits(setup.cv, None, store, ALL_ROWS), name=ALL_ROWS)


def _fitted(search: BaseSearchCV, setup: CVSetup, plan: Plan, outcome: SearchOutcome) -> BaseSearchCV:
    warn_of_failures(outcome.result)
    return search.fitted_copy(setup, plan, outcome)


def _search_all_rows(search: BaseSearchCV, setup: CVSetup, fingerprints: dict[str, str]) -> BaseSearchCV:
    if Dataset(setup.data.X, setup.data.y).fingerprints != fingerprints:
        raise ValueError("X or y was changed in place after nested_cv returned. Call nested_cv again.")
    with RunContext("nested", setup.config.options()) as context:
        plan = _all_rows_plan(setup, None)
        (outcome,) = context.run([plan])
    return _fitted(search, setup, plan, outcome)
