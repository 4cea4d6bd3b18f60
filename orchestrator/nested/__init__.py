"""Nested cross-validation: an honest score for a whole search."""

import os
from typing import Any

from orchestrator.execution.options import Ray
from orchestrator.execution.run import run
from orchestrator.nested.nesting import Nesting
from orchestrator.nested.result import NestedResult
from orchestrator.preparation import intake
from orchestrator.preparation.case import opened
from orchestrator.preparation.telling import repeat_warnings
from orchestrator.subject import like_the_search

__all__ = ["NestedResult", "Nesting", "nested_cv"]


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
    # A frame read from a file keeps each column apart, and slices several times faster once copied.
    X = X.copy() if hasattr(X, "iloc") else X
    nesting = Nesting(search, intake.dataset(X, y), params, scoring)
    cv = like_the_search(cv, search.cv, nesting.own_splits, params)
    storage = getattr(search, "storage", None) if storage is None else storage
    options = nesting.case.options(backend, n_jobs, storage)
    with opened(options, "nested") as store:
        # Where a later run would have to start workers again, the search on all rows joins this one.
        plans = nesting.plans(
            nesting.case.splits(cv, store), store, final=options.mode() == "ray" or bool(store)
        )
        try:
            result = nesting.result(run(plans, options, store), options)
        finally:
            repeat_warnings(nesting.warned)
        if store:
            result.save(store)
    return result
