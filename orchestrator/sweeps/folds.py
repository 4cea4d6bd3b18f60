"""Which rows of a data set are held out, and how the others are folded."""

from math import ceil
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import (
    GroupShuffleSplit,
    KFold,
    ShuffleSplit,
    StratifiedKFold,
    StratifiedShuffleSplit,
)

from orchestrator.diagnostics.leaderboard import HOLDOUT
from orchestrator.inputs.dependence import neighbours_are_related
from orchestrator.inputs.guards import GuardedFolds, places
from orchestrator.inputs.own_folds import holdout_of, is_window, outer_cv
from orchestrator.inputs.plans import inner_splits
from orchestrator.inputs.setup import CVSetup
from orchestrator.inputs.splits import (
    digest,
    group_numbers,
    has_classes,
    is_fold_count,
    is_standard,
    names_rows,
    stored_splits,
    widest_gap,
    with_fold_count,
)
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
    #: How the hold-out was chosen, where that is not as asked or not at random.
    notes: list[str]

    @property
    def searched_rows(self) -> Rows | None:
        return self.holdout[0].train if self.holdout else None

    def digests(self) -> list[str]:
        return list(map(digest, (self.holdout, self.splits, self.outer, *self.inner)))


def make_folds(
    dataset: str, setup: CVSetup, share: float | None, nested: Any, store: Store | None
) -> SweepFolds:
    """`share` is the hold-out's. With a store, the folds are those that the sweep's first run saved."""
    holdout, notes = [], []
    if share is not None:
        chosen = _holdout(setup, share)
        holdout, notes = [chosen.split], [chosen.note] if chosen.note else []
        if store:
            recipe = fingerprint((share, setup.n_rows, setup.groups, *filter(None, [chosen.method])))
            holdout = stored_splits(store, key(dataset, HOLDOUT), recipe, holdout)
    searched_rows = holdout[0].train if holdout else None
    if holdout and _has_one_class(setup, holdout[0].test):
        notes.append("The hold-out has rows of only one class, so its score says little.")
    cv: Any = setup.cv
    if names_rows(cv) and not holdout:  # As pairs, they are stored under a fingerprint of their rows.
        cv = ((split.train, split.test) for split in setup.splits(cv))
    splits = setup.splits(cv, searched_rows, store, key(dataset, ""))
    if nested is None:
        return SweepFolds(holdout, splits, [], [], notes)
    outer = setup.splits(_outer(setup, nested, searched_rows), searched_rows, store, key(dataset, "outer"))
    inner = list(inner_splits(setup, outer, store, key(dataset, "")))
    return SweepFolds(holdout, splits, outer, inner, notes)


def _has_one_class(setup: CVSetup, rows: Rows) -> bool:
    y: Any = setup.data.y
    return has_classes(y, setup.classifier) and len(np.unique(np.ravel(y)[rows])) == 1


def _outer(setup: CVSetup, nested: Any, rows: Rows | None) -> Any:
    """A number means that many folds of cv's own kind, so that they shuffle or keep time as it does."""
    if isinstance(nested, Integral) and is_standard(setup.cv):
        return with_fold_count(setup.cv, int(nested)) or outer_cv(setup, nested, rows)
    return outer_cv(setup, nested, rows)


class _Holdout(NamedTuple):
    split: Split
    #: Set where a random draw or a plain cut would leak, so that a folder that holds one is refused.
    method: str = ""
    note: str = ""


def _holdout(setup: CVSetup, share: float) -> _Holdout:
    """Rows that are as far from the others as each fold of cv is from its training rows."""
    cv, X, y = setup.cv, setup.data.X, setup.data.y
    if isinstance(cv, GuardedFolds):
        if not (pairs := list(cv.holdout(X, y, setup.groups, share, setup.seed))):
            raise ValueError(f"Related rows stay together, and no such rows make a hold-out of {share:.0%}.")
        return _Holdout(Split(*pairs[0]), "guarded")
    folds = setup.splits(cv)
    if in_time_order(folds) and (last := _last_rows(setup, folds, share)):
        return last
    if not is_standard(cv):
        split = holdout_of(setup, folds, share)
        note = f"The hold-out is made of cv's own folds: {len(split.test) / setup.n_rows:.0%} of the rows."
        return _Holdout(split, "own folds", note)
    if setup.groups is None and (block := _last_block(setup, share)):
        return block
    (drawn,) = setup.splits(_random_splitter(setup, share)(1, test_size=share))
    return _Holdout(Split(np.sort(drawn.train), np.sort(drawn.test)))


def _last_block(setup: CVSetup, share: float) -> _Holdout | None:
    """Unshuffled folds keep neighbouring rows together. A number of folds does so only if that matters."""
    cv, y, counted = setup.cv, setup.data.y, is_fold_count(setup.cv)
    if not counted and (not isinstance(cv, KFold | StratifiedKFold) or cv.shuffle):
        return None
    related = neighbours_are_related(y)
    if counted and not related:
        return None
    stratified = has_classes(y, setup.classifier) and not isinstance(cv, KFold)
    held = places(np.arange(setup.n_rows), y if stratified else None) >= 1 - share
    if held.all() or not held.any():
        return None
    note = f"The hold-out is the last rows{' of each class' * stratified}, since the folds are not shuffled"
    note += " and neighbouring rows have related targets." if counted else "."
    note += " For a random one, give a splitter that shuffles as cv."
    return _Holdout(Split(np.flatnonzero(~held), np.flatnonzero(held)), "block" * related, note)


def _random_splitter(setup: CVSetup, share: float) -> Any:
    if setup.groups is not None:
        return GroupShuffleSplit
    if not has_classes(setup.data.y, setup.classifier):
        return ShuffleSplit
    counts = np.unique(np.asarray(setup.data.y), return_counts=True)[1]
    room = min(share, 1 - share) * setup.n_rows >= len(counts)
    return StratifiedShuffleSplit if room and counts.min() > 1 else ShuffleSplit


def _last_rows(setup: CVSetup, folds: list[Split], share: float) -> _Holdout | None:
    """For folds in time order. None if only the folds themselves show where the rows may be cut."""
    count, gap = setup.n_rows, widest_gap(folds)
    cut, between = max(count - ceil(share * count), 1), _between_groups(setup.groups)
    by_groups = len(between) and not gap and not names_rows(setup.cv) and all(map(is_window, folds))
    if not is_standard(setup.cv) and not by_groups:
        return None
    cut = int(between[abs(between - cut).argmin()]) if len(between) else cut
    if cut <= gap:
        raise ValueError(f"A hold-out of {share:.0%} and cv's gap of {gap:,} rows leave no rows to train on.")
    return _Holdout(Split(np.arange(cut - gap), np.arange(cut, count)), "gap" if gap else "")


def _between_groups(groups: Any) -> Rows:
    """The rows before which every group that has begun has ended."""
    if groups is None:
        return np.empty(0, np.intp)
    codes = group_numbers(groups)
    ends = np.zeros(codes.max() + 1, np.intp)
    np.maximum.at(ends, codes, np.arange(len(codes)))
    return np.flatnonzero(np.maximum.accumulate(ends[codes]) == np.arange(len(codes)))[:-1] + 1
