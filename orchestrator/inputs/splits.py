"""Splits are made once, on the driver, and every candidate sees the same ones."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, TimeSeriesSplit, check_cv
from sklearn.utils.multiclass import type_of_target

from orchestrator.config import ConfiguredSearch
from orchestrator.evaluation.context import seeded_numpy
from orchestrator.evaluation.sklearn_private import count_rows
from orchestrator.protocols import CV, ArrayLike, Params
from orchestrator.results.fingerprint import fingerprint
from orchestrator.results.parameters import label
from orchestrator.results.records import Rows, Split
from orchestrator.results.storage import Store
from orchestrator.scheduling.race import in_time_order


def is_given(cv: CV) -> bool:
    """Whether cv is the splits themselves."""
    return isinstance(cv, Iterable) and not hasattr(cv, "split")


def is_fold_count(cv: CV) -> bool:
    """Whether cv is only a number of folds, and leaves their kind to us."""
    return cv is None or isinstance(cv, Integral)


def repeatable(cv: CV) -> CV:
    """A generator of splits can be read only once, so it becomes a list."""
    return list(cv) if isinstance(cv, Iterator) else cv


def has_classes(y: ArrayLike | None, classifier: bool) -> bool:
    """Whether rows can be stratified."""
    return classifier and type_of_target(y) in ("binary", "multiclass")


def grouped(cv: CV, groups: ArrayLike | None, y: ArrayLike | None, classifier: bool) -> CV:
    """With groups, a plain number of folds means folds that keep each group together."""
    if groups is None or not is_fold_count(cv):
        return cv
    kind = StratifiedGroupKFold if has_classes(y, classifier) else GroupKFold
    splitter: CV = kind(5 if cv is None else cv)
    return splitter


def time_ordered_like(
    cv: CV, searched: CV, splits: Callable[[], Sequence[Split]], groups: ArrayLike | None
) -> CV:
    """A plain number of folds never trains on the future where the search's own folds do not.

    `searched` is the search's `cv`, and `splits` gives its folds.
    """
    if not is_fold_count(cv) or not hasattr(searched, "split"):
        return cv
    if len(own := splits()) < 2 or not in_time_order(own):
        return cv
    if groups is not None:
        raise ValueError(
            "The search's folds are in time order and there are groups, and a number of folds cannot "
            "respect both. Pass a splitter for them."
        )
    splitter: CV = TimeSeriesSplit(5 if cv is None else cv, gap=getattr(searched, "gap", 0))
    return splitter


def check_groups(search: ConfiguredSearch, cv: CV, groups: ArrayLike | None) -> None:
    """Refuse to make new folds for a search without the groups that it was fitted with."""
    if search.training_data().grouped and groups is None and is_fold_count(cv):
        raise ValueError(
            "The search was fitted with groups, and new folds without them would put a group on both "
            "sides. Pass groups=, or a splitter as cv if these rows have none."
        )


def make_splits(
    cv: Any, X: ArrayLike, y: ArrayLike | None, params: Params, classifier: bool, seed: int | None = None
) -> list[Split]:
    """`seed` decides the shuffling of a splitter that has no seed of its own."""
    count = count_rows(X)
    with seeded_numpy(seed):
        pairs = cv if is_given(cv) else check_cv(cv, y, classifier=classifier).split(X, y, **params)
        splits = [_compact(_positions(train, count), _positions(test, count), count) for train, test in pairs]
    if not splits:
        raise ValueError("No fits were performed. Was the CV iterator empty? Were there no candidates?")
    return splits


def stored_splits(store: Store, name: str, recipe: str, splits: list[Split]) -> list[Split]:
    """The splits made when the run was first stored, which an unseeded splitter cannot repeat."""
    return store.splits(name, recipe, lambda: splits)


def digest(splits: Sequence[Split]) -> str:
    return fingerprint([tuple(split) for split in splits])


def describe_cv(cv: CV, y: ArrayLike | None, classifier: bool) -> str:
    return "given splits" if is_given(cv) else label(check_cv(cv, y, classifier=classifier))


def _compact(train: Rows, test: Rows, count: int) -> Split:
    """A split that trains on all other rows need not list them."""
    compact = Split(count, test)
    if len(train) + len(test) == count and np.array_equal(compact.train, train):
        return compact
    return Split(train, test)


def _positions(rows: Any, count: int) -> Rows:
    """Slices, masks and negative indices, all as plain positions."""
    if not isinstance(rows, slice):
        rows = np.asarray(rows)
        rows = rows if rows.size else rows.astype(np.intp)
    try:
        return np.asarray(np.arange(count, dtype=np.intp)[rows])
    except IndexError as error:
        raise ValueError(f"A split of cv does not fit the {count} rows of X: {error}") from None
