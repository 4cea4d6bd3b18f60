"""Splits are made once, on the driver, and every candidate sees the same ones."""

from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, check_cv
from sklearn.utils.multiclass import type_of_target

from orchestrator.evaluation.sklearn_private import count_rows
from orchestrator.evaluation.surroundings import seeded_numpy
from orchestrator.results.fingerprint import fingerprint
from orchestrator.results.parameters import label
from orchestrator.results.records import Rows, Split
from orchestrator.results.storage import Store


def grouped(cv: Any, groups: Any, y: Any, classifier: bool) -> Any:
    """With groups, a bare number of folds means folds that keep each group together."""
    if groups is None or not (cv is None or isinstance(cv, Integral)):
        return cv
    by_class = classifier and type_of_target(y) in ("binary", "multiclass")
    return (StratifiedGroupKFold if by_class else GroupKFold)(5 if cv is None else cv)


def make_splits(
    cv: Any, X: Any, y: Any, params: Mapping[str, Any], classifier: bool, seed: int | None = None
) -> list[Split]:
    """`seed` decides the shuffling of a splitter that has no seed of its own."""
    count = count_rows(X)
    with seeded_numpy(seed):
        pairs = cv if _is_given(cv) else check_cv(cv, y, classifier=classifier).split(X, y, **params)
        splits = [compact(_positions(train, count), _positions(test, count), count) for train, test in pairs]
    if not splits:
        raise ValueError("No fits were performed. Was the CV iterator empty? Were there no candidates?")
    return splits


def keep_splits(
    store: Store, name: str, cv: Any, params: Mapping[str, Any], splits: list[Split]
) -> list[Split]:
    """The splits made when the run was first stored, which an unseeded splitter cannot repeat."""
    return store.splits(name, recipe_of(cv, params, splits), lambda: splits)


def recipe_of(cv: Any, params: Mapping[str, Any], splits: list[Split]) -> str:
    """A fingerprint of how the splits were made, or of the splits themselves if they were given."""
    recipe = [tuple(split) for split in splits] if _is_given(cv) else (5 if cv is None else cv, dict(params))
    return fingerprint(recipe)


def describe_cv(cv: Any, y: Any, classifier: bool) -> str:
    return "given splits" if _is_given(cv) else label(check_cv(cv, y, classifier=classifier))


def _is_given(cv: Any) -> bool:
    return isinstance(cv, Iterable) and not hasattr(cv, "split")


def compact(train: Rows, test: Rows, count: int) -> Split:
    split = Split(count, test)
    return (
        split
        if len(train) + len(test) == count and np.array_equal(split.train, train)
        else Split(train, test)
    )


def _positions(rows: Any, count: int) -> Rows:
    """Slices, masks and negative indices, all as plain positions."""
    if not isinstance(rows, slice):
        rows = np.asarray(rows)
        rows = rows if rows.size else rows.astype(np.intp)
    try:
        return np.asarray(np.arange(count)[rows])
    except IndexError as error:
        raise ValueError(f"A split of cv does not fit the {count} rows of X: {error}") from None
