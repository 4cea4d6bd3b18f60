"""The folds that we draw where a table's rows depend on each other and the user gave no splitter."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from orchestrator.evaluation.sklearn_private import take_rows
from orchestrator.inputs import dependence
from orchestrator.inputs.splits import group_numbers, has_classes, without_shared_groups
from orchestrator.protocols import ArrayLike
from orchestrator.results.records import Rows

#: With fewer groups than this, folds of whole groups say too little.
_MIN_GROUPS = 10
_FEW_UNITS = 30


@dataclass(repr=False)
class GuardedFolds:
    """Unshuffled folds that keep related rows together, or that train on earlier rows only.

    It reads all that it needs from X, and so can split any subset of the rows. Stored fingerprints hold the
    names of this class and of its fields.
    """

    n_splits: int
    #: Whether the copies of a row stay together.
    copies: bool = False
    #: The column whose values stay together, and the one whose dates order the folds.
    identifier: Any = None
    time: Any = None
    stratified: bool = False
    #: Whether a fold in time order needs two classes on each side, to be fitted and ranked.
    mixed: bool = False

    def split(self, X: ArrayLike, y: Any = None, groups: Any = None) -> Iterator[tuple[Rows, Rows]]:
        """In time order, the first of `n_splits + 1` periods is only trained on."""
        first, count, merged = int(self.time is not None), self.n_splits, self.groups(X, groups)
        if self.stratified and merged is not None and (labels := _labels(y)).max() == 1:
            # Each fold needs a group of the rarer class, or its scores cannot be ranked.
            count = min(count, max(2, int(pd.Series(merged).groupby(labels).nunique().min())))
        folds = self._folds(X, y, merged, np.linspace(0, 1, count + first + 1)[first:-1])
        if not self.mixed:
            return folds
        labels = _labels(y)
        if usable := [fold for fold in folds if _is_mixed(fold, labels)]:
            return iter(usable)
        # The rare class is all in one period, so the only fold starts in the middle of its rows.
        rare = places(dependence.time_ranks(X, self.time))[labels == np.bincount(labels).argmin()]
        return self._folds(X, y, merged, np.median(rare, keepdims=True))

    def holdout(
        self, X: ArrayLike, y: Any, groups: Any, share: float, seed: int | None = None
    ) -> Iterator[tuple[Rows, Rows]]:
        """One fold, which tests on that share of the rows: random groups, unless the order matters."""
        merged = self.groups(X, groups)
        if self.time is None and merged is not None:
            first_rows = np.unique(merged, return_index=True)[1]
            if y is None or not dependence.neighbours_are_related(take_rows(y, first_rows)):
                merged = np.random.default_rng(seed).permutation(len(first_rows))[merged]
        return self._folds(X, y, merged, np.array([1 - share]))

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The classes may allow fewer folds than were asked for."""
        return self.n_splits if X is None or y is None else sum(1 for _ in self.split(X, y, groups))

    def groups(self, X: ArrayLike, given: Any) -> np.ndarray | None:
        """The smallest groups that keep together copies, the identifier's values and the given groups."""
        parts = [] if given is None else [group_numbers(given)]
        parts += [dependence.equal_rows(X)] if self.copies else []
        parts += [] if self.identifier is None else [dependence.groups_by(X, self.identifier)]
        return dependence.merged_groups(parts) if parts else None

    def _folds(self, X: ArrayLike, y: Any, groups: Any, starts: np.ndarray) -> Iterator[tuple[Rows, Rows]]:
        """The rows are laid out from 0 to 1, and each fold tests on those from its start to the next."""
        units = groups if self.time is None else dependence.time_ranks(X, self.time) + 1
        assert units is not None
        folds = np.searchsorted(starts, places(units, y if self.stratified else None), side="right") - 1
        for fold in range(len(starts)):
            train = np.flatnonzero(folds != fold if self.time is None else folds < fold)
            test = np.flatnonzero(folds == fold)
            if groups is not None and len(train) and len(test):
                train, test = without_shared_groups(train, test, groups, fold)
            if len(train) and len(test):
                yield train, test

    def __repr__(self) -> str:
        given = (f"{k}={v!r}" for k, v in vars(self).items() if v is not None and v is not False)
        return f"GuardedFolds({', '.join(given)})"


def guarded_folds(
    count: Any, X: ArrayLike, y: Any, groups: Any, classifier: bool
) -> tuple[GuardedFolds | None, list[str]]:
    """The splitter to use in place of a number of folds, if the table needs one, and sentences that say why.

    Whoever gives `groups` has said how the rows are related, so then only copies are looked for.
    """
    if count is not None and count < 2:
        return None, []  # scikit-learn says what is wrong with that.
    classes = y is not None and has_classes(y, classifier)
    copies = dependence.copied_rows(X, y)
    person = dependence.identifier(X, y) if groups is None else None
    time = dependence.time_column(X, y) if groups is None else None
    if person and classes and person.codes.max() < 2 * len(pd.unique(np.ravel(y))):
        person = None  # Its values are the classes themselves, so no fold can do without any.
    if (
        person
        and copies is not None
        and dependence.merged_groups([copies, person.codes]).max() == copies.max()
    ):
        person = None  # It repeats only in the copies.
    notes = []
    if time and classes:
        in_time = GuardedFolds(count or 5, time=time.name).split(X)
        if not any(_is_mixed(fold, _labels(y)) for fold in in_time):
            notes.append(f"The classes follow each other in {time.name!r}, so no folds can keep time order.")
            time = None
    if copies is not None:
        notes.append(
            f"{len(copies) - copies.max() - 1:,} rows are copies, and stay with the row that they copy."
        )
    if person:
        notes.append(f"{person.name!r} identifies a person or thing, so rows that share it stay together.")
    if time:
        notes.append(
            f"Rows close in {time.name!r} have related targets, so folds train on earlier rows only."
        )
    if copies is None and not person and not time:
        return None, notes
    folds = GuardedFolds(
        5 if count is None else count,
        copies=copies is not None,
        identifier=person.name if person else None,
        time=time.name if time else None,
        stratified=classes and not time,
        mixed=bool(classes and time),
    )
    if (merged := folds.groups(X, groups)) is not None and merged.max() + 1 < _MIN_GROUPS and not time:
        return None, ["Related rows link nearly all of the table, so no folds can keep them apart."]
    if classes and (usable := folds.get_n_splits(X, y, groups)) < folds.n_splits:
        notes.append(f"A class is too rare for {folds.n_splits} such folds, so the number is {usable}.")
    return folds, [*notes, "To choose the folds yourself, give a splitter as cv."]


def places(units: np.ndarray, y: Any = None) -> np.ndarray:
    """For each row, where its unit lies from 0 to 1, with the units of each class laid out in their order."""
    _, codes, sizes = np.unique(units, return_inverse=True, return_counts=True)
    classes = np.zeros(len(sizes), np.intp)
    if y is not None:
        # A unit counts for its rarest class. The few units of a class are spaced evenly, to reach every fold.
        labels = _labels(y)
        rarest_first = np.argsort(np.bincount(labels)[labels], kind="stable")
        classes = labels[rarest_first[np.unique(codes[rarest_first], return_index=True)[1]]]
        sizes = np.where(np.bincount(classes)[classes] < _FEW_UNITS, 1, sizes)
    by_class = pd.Series(sizes).groupby(classes)
    # Any point within a unit will do. It differs by class, or all classes of one unit would share a fold.
    within = (0.5 + 0.618 * classes) % 1
    return np.asarray((by_class.cumsum() - within * sizes) / by_class.transform("sum"))[codes]


def _labels(y: Any) -> np.ndarray:
    return np.asarray(pd.factorize(np.ravel(y), use_na_sentinel=False)[0])


def _is_mixed(fold: tuple[Rows, Rows], labels: np.ndarray) -> bool:
    return all(np.ptp(labels[rows]) for rows in fold)
