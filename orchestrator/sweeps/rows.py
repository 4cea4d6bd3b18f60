"""Which rows of a data set are held out, and how the others are folded."""

from copy import copy
from math import ceil
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import GroupShuffleSplit, PredefinedSplit, ShuffleSplit, StratifiedShuffleSplit
from sklearn.utils.multiclass import type_of_target

from orchestrator.planning.race import in_time_order
from orchestrator.preparation.case import Case
from orchestrator.preparation.splitting import keep_splits
from orchestrator.results.fingerprint import fingerprint
from orchestrator.results.records import Rows, Split
from orchestrator.results.storage import Store
from orchestrator.sweeps.roster import key


class Folds(NamedTuple):
    """All positions are among the data set's own rows."""

    #: The rows that models may see and those that they may not, if there is a hold-out.
    holdout: Split | None
    splits: list[Split]
    #: For a nested score: the outer folds, and the folds inside each.
    outer: list[Split]
    inner: list[list[Split]]

    @property
    def seen(self) -> Rows | None:
        return None if self.holdout is None else self.holdout.train


class Folder:
    """Makes a data set's folds. With a store, they are those of the sweep's first sitting."""

    def __init__(self, name: str, case: Case, seed: int | None, store: Store | None) -> None:
        self._name, self._case, self._seed, self._store = name, case, seed, store
        self._cv = case.splitter(case.search.cv)
        #: Whether cv names rows, and so cannot be applied to fewer.
        self._fixed = isinstance(self._cv, PredefinedSplit) or not (
            self._cv is None or isinstance(self._cv, Integral) or hasattr(self._cv, "split")
        )

    def folds(self, share: float | None, nested: Any) -> Folds:
        holdout = None if share is None else self._holdout(share)
        seen = None if holdout is None else holdout.train
        splits = self._within(self._cv, seen, "")
        if nested is None:
            return Folds(holdout, splits, [], [])
        if self._fixed:
            raise ValueError("With nested, cv has to split each outer fold: give a splitter, not its splits.")
        outer = self._within(self._outer(nested), seen, "outer")
        inner = [self._within(self._cv, split.train, f"outer {fold}") for fold, split in enumerate(outer)]
        return Folds(holdout, splits, outer, inner)

    def _outer(self, nested: Any) -> Any:
        """A number means that many folds of cv's own kind, so that they shuffle or keep time as it does."""
        if not isinstance(nested, Integral):
            return nested
        if not isinstance(getattr(self._cv, "n_splits", None), Integral):
            return self._case.splitter(nested)
        outer = copy(self._cv)
        outer.n_splits = nested
        return outer

    def _split(self, cv: Any, rows: Rows | None) -> list[Split]:
        return self._case.splits_within(cv, rows, self._seed)

    def _within(self, cv: Any, rows: Rows | None, part: str) -> list[Split]:
        if rows is None or not self._fixed:
            splits = self._split(cv, rows)
        else:
            cut = ([side[np.isin(side, rows)] for side in (s.train, s.test)] for s in self._split(cv, None))
            splits = [Split(train, test) for train, test in cut if len(train) and len(test)]
            if not splits:
                raise ValueError("The hold-out takes all the test rows of cv. Use a smaller holdout.")
        if self._store is None:
            return splits
        params = {**self._case.metadata.split, "rows": rows}
        cv = [(each.train, each.test) for each in splits] if self._fixed else cv
        return keep_splits(self._store, key(self._name, part), cv, params, splits)

    def _holdout(self, share: float) -> Split:
        case, groups = self._case, self._case.params.get("groups")
        if in_time_order(self._split(self._cv, None)):
            cut = _last_cut(case.count, share, groups)
            made = Split(np.arange(cut), np.arange(cut, case.count))
        else:
            (drawn,) = self._split(self._drawer(share)(1, test_size=share), None)
            made = Split(np.sort(drawn.train), np.sort(drawn.test))
        if self._store is None:
            return made
        recipe = fingerprint((share, case.count, groups))
        return self._store.splits(key(self._name, "holdout"), recipe, lambda: [made])[0]

    def _drawer(self, share: float) -> Any:
        case = self._case
        if "groups" in case.params:
            return GroupShuffleSplit
        if not case.classifier or type_of_target(case.data.y) not in ("binary", "multiclass"):
            return ShuffleSplit
        counts = np.unique(np.asarray(case.data.y), return_counts=True)[1]
        room = min(share, 1 - share) * case.count >= len(counts)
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
