"""Which rows of a data set are held out, and how the others are folded."""

from copy import copy
from math import ceil
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import GroupShuffleSplit, PredefinedSplit, ShuffleSplit, StratifiedShuffleSplit

from orchestrator.diagnostics.leaderboard import HOLDOUT
from orchestrator.inputs.plans import inner_splits
from orchestrator.inputs.setup import CVSetup
from orchestrator.inputs.splits import digest, has_classes, is_given, stored_splits, time_ordered_like
from orchestrator.results.fingerprint import fingerprint
from orchestrator.results.records import Rows, Split
from orchestrator.results.storage import Store
from orchestrator.scheduling.race import in_time_order
from orchestrator.sweeps.stored import key


class SweepFolds(NamedTuple):
    """One data set's splits, as positions among all its rows."""

    #: The rows that models may see and those that they may not: one split, or none without a hold-out.
    holdout: list[Split]
    splits: list[Split]
    #: For a nested score: the outer folds, and the folds inside each.
    outer: list[Split]
    inner: list[list[Split]]

    @property
    def searched_rows(self) -> Rows | None:
        return self.holdout[0].train if self.holdout else None

    def digests(self) -> list[str]:
        return list(map(digest, (self.holdout, self.splits, self.outer, *self.inner)))


def make_folds(
    dataset: str, setup: CVSetup, share: float | None, nested: Any, store: Store | None
) -> SweepFolds:
    """`share` is the hold-out's. With a store, the folds are those that the sweep's first run saved."""
    holdout = [] if share is None else [_holdout(setup, share)]
    if holdout and store:
        recipe = fingerprint((share, setup.n_rows, setup.groups))
        holdout = stored_splits(store, key(dataset, HOLDOUT), recipe, holdout)
    searched_rows = holdout[0].train if holdout else None
    if isinstance(setup.cv, PredefinedSplit) or is_given(setup.cv):
        if nested is not None:
            raise ValueError("With nested, cv has to split each outer fold: give a splitter, not its splits.")
        return SweepFolds(
            holdout, setup.splits(_restricted_to(setup, searched_rows), None, store, key(dataset, "")), [], []
        )
    splits = setup.splits(setup.cv, searched_rows, store, key(dataset, ""))
    if nested is None:
        return SweepFolds(holdout, splits, [], [])
    outer = setup.splits(_outer(setup, nested, splits), searched_rows, store, key(dataset, "outer"))
    inner = list(inner_splits(setup, outer, store, key(dataset, "")))
    return SweepFolds(holdout, splits, outer, inner)


def _outer(setup: CVSetup, nested: Any, splits: list[Split]) -> Any:
    """A number means that many folds of cv's own kind, so that they shuffle or keep time as it does."""
    if not isinstance(nested, Integral) or not isinstance(getattr(setup.cv, "n_splits", None), Integral):
        return time_ordered_like(nested, setup.cv, lambda: splits, setup.groups)
    outer: Any = copy(setup.cv)
    outer.n_splits = nested
    return outer


def _restricted_to(setup: CVSetup, rows: Rows | None) -> list[tuple[Rows, Rows]]:
    """A cv that names its rows cannot be applied to fewer, so its splits lose those that are held out."""
    pairs = [(split.train, split.test) for split in setup.splits(setup.cv)]
    if rows is None:
        return pairs
    cut = ((train[np.isin(train, rows)], test[np.isin(test, rows)]) for train, test in pairs)
    if not (pairs := [(train, test) for train, test in cut if len(train) and len(test)]):
        raise ValueError("The hold-out takes all the test rows of cv. Use a smaller holdout.")
    return pairs


def _holdout(setup: CVSetup, share: float) -> Split:
    if in_time_order(setup.splits(setup.cv)):
        cut = _last_cut(setup.n_rows, share, setup.groups)
        return Split(np.arange(cut), np.arange(cut, setup.n_rows))
    (drawn,) = setup.splits(_random_splitter(setup, share)(1, test_size=share))
    return Split(np.sort(drawn.train), np.sort(drawn.test))


def _random_splitter(setup: CVSetup, share: float) -> Any:
    if setup.groups is not None:
        return GroupShuffleSplit
    if not has_classes(setup.data.y, setup.classifier):
        return ShuffleSplit
    counts = np.unique(np.asarray(setup.data.y), return_counts=True)[1]
    room = min(share, 1 - share) * setup.n_rows >= len(counts)
    return StratifiedShuffleSplit if room and counts.min() > 1 else ShuffleSplit


def _last_cut(count: int, share: float, groups: Any) -> int:
    """Where the last rows begin: between two groups, unless groups run through the whole period."""
    cut = max(count - ceil(share * count), 1)
    if groups is None:
        return cut
    codes = np.unique(np.asarray(groups), return_inverse=True)[1].ravel()
    ends = np.zeros(codes.max() + 1, np.intp)
    np.maximum.at(ends, codes, np.arange(count))
    between = np.flatnonzero(np.maximum.accumulate(ends[codes]) == np.arange(count))[:-1] + 1
    return int(between[abs(between - cut).argmin()]) if len(between) else cut
