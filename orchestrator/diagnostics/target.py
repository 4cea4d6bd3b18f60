"""What predicts the target that should not: a single column, or the order of the rows."""

from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.stats import rankdata
from sklearn.model_selection import KFold, StratifiedKFold

from orchestrator.diagnostics.evidence import as_table
from orchestrator.evaluation.sklearn_private import take_rows
from orchestrator.inputs.setup import CVSetup
from orchestrator.results.records import Rows, Split
from orchestrator.scheduling.race import in_time_order

_SAMPLE_ROWS = 1000
#: On a quarter of the sample, neighbours are four times as far apart, and squared errors 16 times as large.
_SCREENED_ROWS, _SCREENED_ERROR_SHARE = 250, 0.5
_MAX_SPARSE_COLUMNS = 2000
#: A column gives the target away if it leaves at most this share of a blind guess's error.
_MAX_ERROR_SHARE = 0.01
#: With fewer blind errors, or pairs of rows, than this, one of many columns could be right by chance.
_MIN_ERRORS = 20
#: A column with this many rows for each value counts as categories.
_ROWS_PER_CATEGORY = 20
#: The share of the target's variance that the rows' order must explain, and how many times chance's share.
_MIN_ORDER_EFFECT, _MIN_F_RATIO = 0.1, 6


def giveaway_columns(X: Any, y: Any, splits: Sequence[Split], classes: bool) -> list[str]:
    """The columns of a table that each predict the target almost without error, the best first.

    A sample of the rows is sorted by each column, and each row's target is guessed from its neighbour's.
    """
    target = _as_numbers(y, classes)
    shape: Any = getattr(X, "shape", ())
    if target is None or len(shape) != 2 or shape[1] < 2:
        return []
    folds = np.full(len(target), -1)
    for fold, split in enumerate(splits):
        folds[split.test] = fold
    used = folds >= 0
    used[splits[0].train] = True
    rows, is_series = np.flatnonzero(used), in_time_order(splits)
    rows = _sample(rows[-_SAMPLE_ROWS:] if is_series and not classes else rows, target, classes)
    if (table := _table_of(X, rows)) is None:
        return []

    def errors(values: np.ndarray) -> np.ndarray:
        steps = np.diff(values)
        return np.asarray(steps != 0 if classes else steps**2)

    sampled, folds = target[rows] if classes else rankdata(target[rows]), folds[rows]
    blind = errors(sampled).mean()
    if is_series:  # There even the last value is a good guess, and an honest one.
        blind, folds = min(blind, errors(sampled[rows.argsort()]).mean()), rows
    boundaries = len(np.unique(sampled)) - 1 if classes else 0
    hopeless = _hopeless(table, lambda order: errors(sampled[order]), blind, boundaries)
    shares = {}
    for name, column in table.loc[:, ~hopeless].items():
        order, pairs = _neighbours(column)
        # Rows of one fold may be one person's, whose likeness the model cannot use.
        n_pairs = np.count_nonzero(pairs & (np.diff(folds[order]) != 0))
        if blind and n_pairs * (blind if classes else 1) >= _MIN_ERRORS:
            error = errors(sampled[order])[pairs].sum() - (boundaries if pairs.all() else 0)
            shares[str(name)] = error / (n_pairs * blind)
    return sorted((name for name in shares if shares[name] <= _MAX_ERROR_SHARE), key=shares.__getitem__)


def _hopeless(
    table: pd.DataFrame, errors: Callable[[Rows], np.ndarray], blind: float, boundaries: int
) -> np.ndarray:
    """Which columns of numbers guess badly on the first rows, both in their order and among equal values.

    They are judged all at once, since a closer look at each would show in the time of a short search.
    """
    found = np.array([dtype.kind in "iuf" for dtype in table.dtypes])
    values = table.iloc[:_SCREENED_ROWS, found].to_numpy(float, na_value=np.nan).T
    order = values.argsort()
    values = np.take_along_axis(values, order, axis=1)
    wrong, equal = errors(order), values[:, 1:] == values[:, :-1]
    allowed = _SCREENED_ERROR_SHARE * blind
    in_order = wrong.sum(axis=1) - boundaries > allowed * wrong.shape[1]
    found[found] = in_order & ((wrong * equal).sum(axis=1) >= allowed * equal.sum(axis=1))
    return found


def _table_of(X: Any, rows: Rows) -> pd.DataFrame | None:
    if sparse.issparse(X):
        return as_table(X.tocsr()[rows].toarray()) if X.shape[1] <= _MAX_SPARSE_COLUMNS else None
    return as_table(take_rows(X, rows)) if isinstance(X, np.ndarray) or hasattr(X, "columns") else None


def _sample(rows: Rows, target: np.ndarray, classes: bool) -> Rows:
    """In random order, and with an equal allowance for each class, so that a rare one is among them."""
    rng = np.random.default_rng(0)
    rows = rng.permutation(rows)
    if not classes or len(rows) <= _SAMPLE_ROWS:
        return rows[:_SAMPLE_ROWS]
    place_in_class = pd.Series(rows).groupby(target[rows]).cumcount().to_numpy()
    return rng.permutation(rows[np.argsort(place_in_class, kind="stable")[:_SAMPLE_ROWS]])


def _neighbours(column: pd.Series) -> tuple[Rows, np.ndarray]:
    """The order that sorts a column, and which of the pairs of neighbours in that order are alike."""
    ordered = column.dtype.kind in "iufmM"
    try:
        codes, values = pd.factorize(column, sort=ordered)
    except (TypeError, NotImplementedError):  # Cells that hold lists cannot be compared.
        codes, values, ordered = np.arange(len(column)), column, False
    order = np.argsort(codes, kind="stable")
    continuous = ordered and len(values) * _ROWS_PER_CATEGORY > len(column)
    pairs = (np.diff(codes[order]) == 0) | continuous
    # Where most values occur once, the few that repeat say nothing about the rest.
    return order, pairs & (pairs.mean() > 0.5)


def order_effect(setup: CVSetup, splits: Sequence[Split]) -> float:
    """The share of the target's variance that the rows' order explains, if it makes unshuffled folds differ.

    It is 0 for any other folds, and where the share is small or could be chance.
    """
    cv: Any = setup.cv
    in_blocks = (
        cv is None or isinstance(cv, Integral) or (type(cv) in (KFold, StratifiedKFold) and not cv.shuffle)
    )
    target = _as_numbers(setup.data.y, setup.classifier) if in_blocks and setup.groups is None else None
    if target is None or in_time_order(splits):
        return 0.0
    blocks = [split.test for split in splits]
    if effect := _explained(target, blocks, setup.classifier):
        return effect
    # Stratified folds share out the classes, but each still gets its own stretch of a sorted column.
    rows = np.sort(np.concatenate(blocks))
    if not setup.classifier or np.count_nonzero(np.diff(target[rows])) <= target.max():
        return 0.0
    effect = _explained(target, np.array_split(rows, len(blocks)), classes=True)
    return effect if effect and _has_sorted_column(setup.data.X) else 0.0


def _explained(target: np.ndarray, blocks: Sequence[Rows], classes: bool) -> float:
    """The share of variance that lies between the blocks, as in an ANOVA; for classes, by Gini impurity."""

    def spread(rows: Rows) -> float:
        values = target[rows]
        variance = 1 - ((np.bincount(values) / len(rows)) ** 2).sum() if classes else values.var()
        return float(len(rows) * variance)

    rows = np.concatenate(blocks)
    total, within = spread(rows), sum(map(spread, blocks))
    between = total - within
    significant = between * (len(rows) - len(blocks)) > _MIN_F_RATIO * within * (len(blocks) - 1)
    return between / total if significant and between > _MIN_ORDER_EFFECT * total else 0.0


def _has_sorted_column(X: Any) -> bool:
    if (table := as_table(X)) is None:
        return False
    columns = (column for _, column in table.items() if column.dtype.kind in "iufmM")
    return any(column.is_monotonic_increasing != column.is_monotonic_decreasing for column in columns)


def _as_numbers(y: Any, classes: bool) -> np.ndarray | None:
    """A target of one label or number a row, as class numbers or as ranks. Any other target gives None."""
    try:
        values = np.asarray(y)
        values = values[:, 0] if values.shape[1:] == (1,) else values
        if values.ndim != 1 or values.dtype.names:
            return None
        if classes:
            return np.asarray(pd.factorize(values, use_na_sentinel=False)[0])
    except (TypeError, ValueError):
        return None
    return np.asarray(rankdata(values)) if values.dtype.kind in "iuf" and np.isfinite(values).all() else None
