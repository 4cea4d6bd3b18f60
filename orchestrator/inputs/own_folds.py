"""A hold-out and outer folds made of the search's own folds, so that they keep apart what those do."""

from collections.abc import Sequence
from copy import deepcopy
from itertools import pairwise
from typing import Any

import numpy as np

from orchestrator.inputs.setup import CVSetup
from orchestrator.inputs.splits import (
    group_numbers,
    is_fold_count,
    is_standard,
    names_rows,
    time_ordered_like,
    with_fold_count,
    without_shared_groups,
)
from orchestrator.protocols import CV
from orchestrator.results.records import Rows, Split


def own_folds(setup: CVSetup, rows: Rows | None = None) -> list[Split]:
    """The search's folds. The copy leaves a splitter's random generator where it is."""
    return setup.splits(setup.cv if names_rows(setup.cv) else deepcopy(setup.cv), rows)


def outer_cv(setup: CVSetup, cv: Any, rows: Rows | None = None) -> CV:
    """What `cv` means as outer folds of `rows`: a number is that many folds like the search's own.

    There are fewer where the search has fewer, and its splitter has no `n_splits` to change.
    """
    if not is_fold_count(cv):
        return cv  # type: ignore[no-any-return]
    if is_standard(setup.cv):
        return time_ordered_like(cv, setup.cv, lambda: own_folds(setup, rows), setup.groups)
    count = 5 if cv is None else cv
    if count < 2:
        raise ValueError(f"Nested cross-validation needs at least 2 outer folds; got {count}.")
    splitter = with_fold_count(setup.cv, count)
    if splitter is not None and setup.groups is None:
        return splitter
    folds = own_folds(setup, rows) if splitter is None else setup.splits(deepcopy(splitter), rows)
    forward = _in_forward_order(folds, setup.n_rows)
    if splitter is not None and (forward or not any(_parts_a_group(fold, setup.groups) for fold in folds)):
        return splitter
    if forward:
        later = forward[names_rows(setup.cv) :]  # Given splits have no fold inside their first.
        parts = np.array_split(np.arange(len(later)), count)
        outer = [_joined([later[i] for i in part], setup.n_rows) for part in parts if len(part)]
    else:
        overlap = np.bincount(np.concatenate([fold.test for fold in folds])).max() > 1
        folds = folds[:count] if overlap else folds
        outer = [_joined(folds[i::count], setup.n_rows) for i in range(min(count, len(folds)))]
        outer = [_with_groups_apart(fold, setup.groups, i) for i, fold in enumerate(outer)]
    if not outer or not all(fold.n_train for fold in outer):
        raise ValueError("cv has too few folds to make outer folds of. Give more, or a splitter for those.")
    return [(fold.train, fold.test) for fold in outer]


def holdout_of(setup: CVSetup, folds: Sequence[Split], share: float) -> Split:
    """The test rows of as many folds as come closest to `share`: the last, if the folds move forward."""
    forward = _in_forward_order(folds, setup.n_rows)
    order = forward or [folds[i] for i in np.random.default_rng(setup.seed).permutation(len(folds))]
    windows = all(map(is_window, order))
    held, trained, misses = np.zeros(setup.n_rows, bool), np.ones(setup.n_rows, bool), []
    for fold in order[:0:-1] or order:
        held[fold.test] = True
        trained &= np.bincount(fold.train, minlength=setup.n_rows) > 0
        misses.append(abs(held.sum() / (setup.n_rows if windows else (held | trained).sum()) - share))
    holdout = _joined(order[-1 - int(np.argmin(misses)) :], setup.n_rows)
    holdout = holdout if forward else _with_groups_apart(holdout, setup.groups, 0)
    if not holdout.n_train:
        raise ValueError(
            "The hold-out is made of cv's folds, and leaves no rows to train on. Use a smaller one."
        )
    return holdout


def _in_forward_order(folds: Sequence[Split], n_rows: int) -> list[Split]:
    """The folds from first to last, if none trains on rows that a later one tests; otherwise nothing."""
    for order in (folds, folds[::-1]):
        trained = np.zeros(n_rows, bool)
        for fold, later in pairwise(order):
            trained[fold.train] = True
            if trained[later.test].any():
                break
        else:
            return list(order)
    return []


def is_window(fold: Split) -> bool:
    """Whether a fold trains on an unbroken run of rows, and tests on a later one."""
    train, test = fold.train, fold.test
    unbroken = all(len(rows) and (np.diff(rows) == 1).all() for rows in (train, test))
    return bool(unbroken and train[-1] < test[0])


def _joined(folds: Sequence[Split], n_rows: int) -> Split:
    """A fold that tests on the rows of all these folds, and trains on rows that each of them may train on."""
    test = np.unique(np.concatenate([fold.test for fold in folds]))
    if all(map(is_window, folds)):  # Rows before a sliding window are only further from the test rows.
        return Split(np.arange(min(fold.train[-1] for fold in folds) + 1), test)
    trainings = np.zeros(n_rows, np.intp)
    for fold in folds:
        trainings[fold.train] += 1
    return Split(np.setdiff1d(np.flatnonzero(trainings == len(folds)), test), test)


def _with_groups_apart(fold: Split, groups: Any, turn: int) -> Split:
    """The search's folds may ignore the call's groups."""
    if groups is None or not fold.n_train:
        return fold
    codes = group_numbers(groups)
    return Split(*without_shared_groups(fold.train, fold.test, codes, turn))


def _parts_a_group(fold: Split, groups: Any) -> bool:
    return not set(np.ravel(groups)[fold.test]).isdisjoint(np.ravel(groups)[fold.train])
