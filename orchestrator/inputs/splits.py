"""Splits are made once, on the driver, and every candidate sees the same ones."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from numbers import Integral
from typing import Any

import numpy as np
from sklearn import model_selection
from sklearn.model_selection import (
    GroupKFold,
    PredefinedSplit,
    StratifiedGroupKFold,
    TimeSeriesSplit,
    check_cv,
)
from sklearn.utils.multiclass import type_of_target

from orchestrator.config import ConfiguredSearch
from orchestrator.evaluation.context import seeded_numpy
from orchestrator.evaluation.sklearn_private import count_rows
from orchestrator.protocols import CV, ArrayLike, Params
from orchestrator.results.fingerprint import fingerprint
from orchestrator.results.parameters import label
from orchestrator.results.records import Rows, Split
from orchestrator.results.storage import Store
from orchestrator.results.subset_split import SubsetSplit
from orchestrator.scheduling.race import in_time_order

#: Up to this many folds of a subset list their training rows.
_FEW_FOLDS = 50


def is_given(cv: CV) -> bool:
    """Whether cv is the splits themselves."""
    return isinstance(cv, Iterable) and not hasattr(cv, "split")


def is_fold_count(cv: CV) -> bool:
    """Whether cv is only a number of folds, and leaves their kind to us."""
    return cv is None or isinstance(cv, Integral)


def names_rows(cv: CV) -> bool:
    """Whether cv holds positions among all the rows, and so cannot split a subset of them afresh."""
    return is_given(cv) or isinstance(cv, PredefinedSplit)


def is_standard(cv: CV) -> bool:
    """Whether cv is a number, or a scikit-learn splitter that goes only by order, classes and groups."""
    kind = type(cv)
    return is_fold_count(cv) or (getattr(model_selection, kind.__name__, None) is kind and not names_rows(cv))


def with_fold_count(cv: CV, count: Any) -> CV:
    """A copy of a splitter that makes `count` folds (None is five), or None if it has no such setting."""
    if not isinstance(getattr(cv, "__dict__", {}).get("n_splits"), Integral):
        return None
    twin = copy(cv)
    vars(twin)["n_splits"] = 5 if count is None else count
    return twin


def repeatable(cv: CV) -> CV:
    """A generator of splits can be read only once, so it becomes a list."""
    return list(cv) if isinstance(cv, Iterator) else cv


def has_classes(y: ArrayLike | None, classifier: bool) -> bool:
    """Whether rows can be stratified."""
    try:
        return classifier and type_of_target(y) in ("binary", "multiclass")
    except ValueError:  # Each row's target is a sequence.
        return False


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
    """A plain number of folds is of the kind of a user's own splitter, and keeps the search's time order.

    `searched` is the search's `cv`, and `splits` gives its folds.
    """
    if not is_fold_count(cv) or not hasattr(searched, "split"):
        return cv
    if not is_standard(searched) and (like := with_fold_count(searched, cv)):
        return like
    if len(own := splits()) < 2 or not in_time_order(own):
        return cv
    if groups is not None:
        raise ValueError(
            "The search's folds are in time order and there are groups, and a number of folds cannot "
            "respect both. Pass a splitter for them."
        )
    splitter: CV = TimeSeriesSplit(5 if cv is None else cv, gap=widest_gap(own))
    return splitter


def widest_gap(splits: Sequence[Split]) -> int:
    """The most rows that any of these folds in time order leaves out between training and test rows."""
    return max(int(split.test.min() - split.train.max()) - 1 for split in splits)


def group_numbers(groups: ArrayLike) -> np.ndarray:
    """Each row's group as a number from 0, in the sorted order of the labels."""
    return np.unique(np.asarray(groups), return_inverse=True)[1].ravel()


def without_shared_groups(train: Rows, test: Rows, groups: np.ndarray, turn: int) -> tuple[Rows, Rows]:
    """Drop the training rows whose group is tested. `groups` are numbers, for all rows.

    Where that is most of them, only a fifth of the groups is tested, and `turn` says which.
    """
    if np.isin(groups[train], groups[test]).mean() > 0.5:
        tested = np.unique(groups[test])
        test = test[np.isin(groups[test], tested[turn % min(5, len(tested)) :: 5])]
    return train[~np.isin(groups[train], groups[test])], test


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


def restricted(splits: Sequence[Split], rows: Rows, count: int) -> Iterator[tuple[Rows, Rows]]:
    """What is left of splits of `count` rows within `rows`, as positions among those."""
    places = np.full(count, -1)
    places[rows] = np.arange(len(rows))
    left = False
    for split in splits:
        train, test = (part[part >= 0] for part in (places[split.train], places[split.test]))
        if len(train) and len(test):
            left = True
            yield train, test
    if not left:
        raise ValueError(
            "No split of cv is left once the hold-out or an outer fold has taken its rows. Those are made "
            "of cv's own folds, to keep apart what they keep apart. Give more folds, or a splitter."
        )


def among_all(splits: Sequence[Split], rows: Rows) -> list[Split]:
    """Splits of the subset `rows`, as positions among all rows."""
    compact = len(splits) > _FEW_FOLDS and all(isinstance(split.rows, int) for split in splits)
    if compact and len(np.unique(rows)) == len(rows):
        return [SubsetSplit(rows, rows[split.test]) for split in splits]
    return [Split(rows[split.train], rows[split.test]) for split in splits]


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
