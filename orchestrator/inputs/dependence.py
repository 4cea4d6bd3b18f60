"""Signs that a table's rows are not independent: copies, repeated people or things, and a series in time.

Each function is pure, takes about linear time, and returns None for data that it cannot read. X may be an
array, a sparse matrix, a table or a list of texts.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import entr

#: Equal rows can be chance, unless the columns' values allow this many times more rows than there are.
_POSSIBLE_ROWS_RATIO = 1000
#: Correlated columns allow fewer rows than they seem to. Near that limit, copies must also agree in the
#: target: they differ by at most this share of what any two rows do.
_MAX_DISAGREEMENT = 0.2
#: Equal texts can be chance, unless most texts are distinct or they have this many words.
_MIN_WORDS = 4
#: Copies count from this share of all rows, or of one class. A few equal rows turn up in any table.
_MIN_COPIES, _MIN_COPIES_OF_CLASS = 0.01, 0.1
#: A row that makes up more of the table than this, such as an empty text, will be among new rows too.
_COMMON_ROW = 0.1
#: How many values an identifier has at least: if the target never varies within one, if each has few rows,
#: and otherwise. A column with fewer is a category.
_VALUES_IF_CONSTANT, _VALUES_IF_SMALL, _VALUES = 20, 30, 60
#: The share of the target's variance that an identifier explains, and that a neighbour in time does.
_MIN_IDENTIFIED, _MIN_AUTOCORRELATION = 0.3, 0.1
_MIN_STANDARD_ERRORS = 4
_MIN_TIMES = 10
_CELLS_AT_ONCE = 1_000_000


class Column(NamedTuple):
    """A column that ties rows together."""

    name: Any
    #: A number for each row: that of its group, or the rank of its time.
    codes: np.ndarray


def copied_rows(X: Any, y: Any = None) -> np.ndarray | None:
    """A group number for each row, which its exact copies share.

    None if there are next to no copies, or if the columns are so few that copies are chance. With `y`, the
    copies of a rare class count even if they are a small part of the table.
    """
    table = _projected(X) if sparse.issparse(X) else _table(X)
    if table is None or table.empty:
        return None
    groups = _equal_rows(table)
    surplus = pd.Series(groups).duplicated().to_numpy()
    if not _are_many(surplus, y):
        return None
    if not sparse.issparse(X) and table.shape[1] == 1 and pd.api.types.is_string_dtype(table.iloc[:, 0]):
        words = np.median([len(str(text).split()) for text in table.iloc[surplus, 0]])
        return groups if words >= _MIN_WORDS or 2 * table.iloc[:, 0].nunique() > len(table) else None
    variety = _row_entropy(X, table) / np.log(_POSSIBLE_ROWS_RATIO * len(table))
    return groups if variety >= 2 or (variety >= 1 and _agree(groups, surplus, y)) else None


def identifier(X: Any, y: Any) -> Column | None:
    """The column, or the index, that identifies a person or thing. Missing values form no group.

    It has many small groups, whose rows share the target far more than chance. A number with a real effect
    is no identifier, since rows with the next higher value have much the same target.
    """
    table, target = _table(X), _ranks(y)
    if table is None or target is None or len(target) != len(table):
        return None
    found = []
    for name, column in _with_index(table, _may_repeat(table)):
        if _times(column) is None and (codes := _codes(column)) is not None:
            groups = _apart_if_missing(codes)
            if share := _identified_share(groups, target, ordered=column.dtype.kind in "iuf"):
                found.append((share, Column(name, groups)))
    # Of a household and its members, the household keeps both apart.
    best = max((share for share, _ in found), default=0)
    close = [column for share, column in found if share >= 0.7 * best]
    return min(close, key=lambda column: column.codes.max(), default=None)


def time_column(X: Any, y: Any) -> Column | None:
    """The column of dates, or the index, in whose order neighbouring rows have related targets.

    The table may hold several series, such as one for each shop. A missing date has the rank -1.
    """
    table, target = _table(X), _ranks(y)
    if table is None or target is None or len(target) != len(table):
        return None
    found = []
    for name, column in _with_index(table, [dtype.kind not in "biuf" for dtype in table.dtypes]):
        if (times := _times(column)) is None:
            continue
        ranks = pd.factorize(times, sort=True)[0]
        if ranks.max() + 1 >= _MIN_TIMES and (ranks < 0).mean() < 0.5:
            related = max(_autocorrelation(ranks, series, target) for series in _series(table, ranks))
            found += [(related, Column(name, ranks))] if related >= _MIN_AUTOCORRELATION else []
    return max(found, key=lambda pair: pair[0])[1] if found else None


def neighbours_are_related(y: Any) -> bool:
    """Whether rows that follow each other have related targets, other than by being sorted by them."""
    if (target := _ranks(y)) is None:
        return False
    steps, rows = np.diff(target[:, 0]), np.arange(len(target))
    if np.count_nonzero(steps) < _MIN_TIMES or (steps >= 0).all() or (steps <= 0).all():
        return False
    return _autocorrelation(rows, np.zeros_like(rows), target) >= _MIN_AUTOCORRELATION


def equal_rows(X: Any) -> np.ndarray:
    """The groups of `copied_rows`, for any rows of an X in which it found some."""
    return _equal_rows(_projected(X) if sparse.issparse(X) else pd.DataFrame(_table(X)))


def groups_by(X: Any, name: Any) -> np.ndarray:
    """The codes of `identifier`, for any rows of an X in which it found the column `name`."""
    return _apart_if_missing(pd.factorize(_named(X, name))[0])


def time_ranks(X: Any, name: Any) -> np.ndarray:
    """The codes of `time_column`, for any rows of an X in which it found the column `name`."""
    column = _named(X, name)
    times = _times(column)
    return np.asarray(pd.factorize(column if times is None else times, sort=True)[0])


def merged_groups(parts: list[np.ndarray]) -> np.ndarray:
    """Group numbers, in the order of the rows, for the rows that any of the groupings connects."""
    count = len(parts[0])
    firsts = [np.unique(part, return_index=True, return_inverse=True)[1:] for part in parts]
    ends = np.tile(np.arange(count), len(parts)), np.concatenate([first[codes] for first, codes in firsts])
    links = sparse.coo_matrix((np.ones(len(ends[0])), ends), shape=(count, count))
    return np.asarray(pd.factorize(connected_components(links, directed=False)[1])[0])


def _named(X: Any, name: Any) -> pd.Series:
    columns = dict(_with_index(pd.DataFrame(_table(X))))
    if name not in columns:
        raise ValueError(f"These folds follow the column {name!r}, which X does not have. Give another cv.")
    return columns[name]


def _with_index(table: pd.DataFrame, wanted: Sequence[bool] | None = None) -> Iterator[tuple[Any, pd.Series]]:
    """The index's levels and the columns. Folds find them by name, so a repeated name gets a number."""
    levels = [
        (
            name or ("index" if level == 0 else f"level_{level}"),
            pd.Series(table.index.get_level_values(level)),
        )
        for level, name in enumerate(table.index.names)
    ]
    for name, column in levels:
        yield f"{name} (the index)" if name in table.columns else name, column
    seen: Counter[Any] = Counter()
    for place, name in enumerate(table.columns):
        if wanted is None or wanted[place]:
            yield f"{name}.{seen[name]}" if seen[name] else name, table.iloc[:, place]
        seen[name] += 1


def _may_repeat(table: pd.DataFrame) -> list[bool]:
    """Rules out, many at a time, the columns of numbers with too few repeats or values for an identifier."""
    possible = np.ones(table.shape[1], bool)
    plain = np.flatnonzero([isinstance(dtype, np.dtype) and dtype.kind in "bif" for dtype in table.dtypes])
    width = _CELLS_AT_ONCE // len(table) + 1
    for start in range(0, len(plain), width):
        block = plain[start : start + width]
        values = np.sort(table.iloc[:, block].to_numpy(float), axis=0)
        repeats = (values[1:] == values[:-1]).sum(axis=0)
        inexact = (abs(values) >= 2**53).any(axis=0)
        varied = inexact | (len(table) - repeats >= _VALUES_IF_CONSTANT)
        possible[block] = varied & (2 * repeats >= _MIN_IDENTIFIED * len(table))
    return list(possible)


def _apart_if_missing(codes: np.ndarray) -> np.ndarray:
    return np.where(codes < 0, codes.max() + np.cumsum(codes < 0), codes)


def _table(X: Any) -> pd.DataFrame | None:
    if isinstance(X, pd.DataFrame):
        return X
    if hasattr(X, "to_pandas"):
        return pd.DataFrame(X.to_pandas())
    if isinstance(X, pd.Series) or (isinstance(X, list | tuple) and all(isinstance(row, str) for row in X)):
        return pd.DataFrame({"text": X})
    if not isinstance(X, np.ndarray | list | tuple):
        return None
    try:
        cells = np.asarray(X).reshape(len(X), -1)
        return pd.DataFrame(cells, copy=False).rename(columns="x{}".format)
    except (ValueError, TypeError):  # Rows of different lengths, or records.
        return None


def _projected(X: Any) -> pd.DataFrame:
    """Two random sums of each sparse row, which only its copies share."""
    rows = sparse.csr_array(X).sorted_indices()
    rows.data = np.nan_to_num(rows.data, nan=np.pi)  # Or all rows with a missing value would have one sum.
    return pd.DataFrame(rows @ np.random.default_rng(0).random((rows.shape[1], 2)))


def _codes(column: pd.Series) -> np.ndarray | None:
    """Number the values, and numbers in their order. A missing one is -1. None if cells hold lists."""
    try:
        return np.asarray(pd.factorize(column, sort=column.dtype.kind in "iuf")[0], np.int64)
    except (TypeError, ValueError, NotImplementedError):
        return None


def _equal_rows(table: pd.DataFrame) -> np.ndarray:
    """Each column is read only in the rows that are still equal to another."""
    count = len(table)
    rows, codes, groups = np.arange(count), np.zeros(count, np.int64), np.arange(count)
    for _, column in table.items():
        if not len(rows) or (values := _codes(column.iloc[rows])) is None:
            return groups
        codes = pd.factorize(codes * (count + 1) + values + 1)[0]
        repeated = np.bincount(codes)[codes] > 1
        rows, codes = rows[repeated], codes[repeated]
    rare = np.bincount(codes)[codes] <= _COMMON_ROW * count
    groups[rows[rare]] = count + codes[rare]
    return np.asarray(pd.factorize(groups)[0])


def _are_many(surplus: np.ndarray, y: Any) -> bool:
    if surplus.sum() < 2 or surplus.mean() >= _MIN_COPIES:
        return bool(surplus.sum() >= 2)
    if (target := _ranks(y)) is None or len(target) != len(surplus):
        return False
    classes = pd.Series(surplus).groupby(target[:, 0]).agg(["sum", "mean"])
    return bool(((classes["sum"] >= 5) & (classes["mean"] >= _MIN_COPIES_OF_CLASS)).any())


def _agree(groups: np.ndarray, surplus: np.ndarray, y: Any) -> bool:
    """Whether copies have nearly the target of the row that they copy, or there is none to compare."""
    if (target := _ranks(y)) is None or len(target) != len(groups):
        return True
    originals = np.flatnonzero(~surplus)[groups[surplus]]
    return bool(_distances(target, np.flatnonzero(surplus), originals).mean() <= _MAX_DISAGREEMENT)


def _row_entropy(X: Any, table: pd.DataFrame) -> float:
    """The logarithm of how many rows the columns' values allow."""
    if not sparse.issparse(X):
        shares = (column.value_counts(normalize=True, dropna=False) for _, column in table.items())
        return float(sum(entr(each.to_numpy(float)).sum() for each in shares))
    cells = sparse.coo_array(X)
    counts = pd.DataFrame({"column": cells.col, "value": cells.data}).value_counts().to_numpy()
    zeros = len(table) - np.bincount(cells.col)
    return float(entr(np.concatenate([counts, zeros]) / len(table)).sum())


def _ranks(y: Any) -> np.ndarray | None:
    """The target as ranks with a total variance of 1: classes count as numbers, and outliers little."""
    if (table := _table(y)) is None or table.empty:
        return None
    columns = [_codes(column) for _, column in table.items()]
    if any(codes is None for codes in columns):
        return None
    ranks = pd.DataFrame(dict(enumerate(columns))).rank().to_numpy()
    spread = np.sqrt(ranks.var(axis=0).sum())
    return ranks / spread if spread else None


def _distances(target: np.ndarray, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Half the squared difference in each pair of rows, which is 1 on average for unrelated rows."""
    return np.asarray(((target[rows] - target[others]) ** 2).sum(axis=1) / 2)


def _beyond_chance(near: np.ndarray, far: np.ndarray) -> float:
    """By how much the `near` distances are smaller on average; 0 if chance could explain it."""
    gain = float(far.mean() - near.mean())
    error = np.sqrt(2 * max(near.var(), far.var()) / len(near))
    return gain if gain > _MIN_STANDARD_ERRORS * error else 0.0


def _identified_share(groups: np.ndarray, target: np.ndarray, ordered: bool) -> float:
    """The share of the target's variance that a row's own group explains and the next group does not."""
    count, sizes = len(groups), np.bincount(groups)
    repeated = sizes[groups] > 1
    typical_size = sizes[groups].mean()
    n_values = count / typical_size  # Rare values count for little.
    if repeated.mean() < _MIN_IDENTIFIED or n_values < max(_VALUES_IF_CONSTANT, typical_size / 4):
        return 0.0
    rng = np.random.default_rng(0)
    order = np.lexsort((rng.random(count), groups))
    starts, places = np.cumsum(sizes) - sizes, np.flatnonzero(repeated[order])
    rows = order[places]
    own = groups[rows]
    other = np.where(own + 1 < len(sizes), own + 1, own - 1) if ordered else rng.choice(groups, len(rows))
    near = _distances(target, rows, order[starts[own] + (places - starts[own] + 1) % sizes[own]])
    far = _distances(target, rows, order[starts[other] + rng.integers(sizes[other])])
    enough = min(max(_VALUES_IF_SMALL, 3 * typical_size), max(_VALUES, typical_size))
    if near.mean() > 0.01 and n_values < enough:
        return 0.0
    share = _beyond_chance(near, far) * float(repeated.mean())
    return share if share >= _MIN_IDENTIFIED else 0.0


def _times(column: pd.Series) -> pd.Series | None:
    """The column as times, if it holds dates, periods or text in ISO 8601."""
    if column.dtype.kind == "M" or isinstance(column.dtype, pd.PeriodDtype):
        return column
    if column.dtype.kind not in "OU":
        return None
    values = column.dropna().head(20).astype(object)
    if values.empty or not all(isinstance(value, date | str) for value in values):
        return None
    if not values.astype(str).str.match(r"\d{4}-\d\d-\d\d($|[T ])").all():
        return None
    return pd.to_datetime(column.astype(str), format="ISO8601", errors="coerce", utc=True)


def _series(table: pd.DataFrame, ranks: np.ndarray) -> Iterator[np.ndarray]:
    """Ways to tell which series a row is in: there is only one, or a column with few values names it."""
    yield np.zeros(len(ranks), np.int64)
    for _, column in _with_index(table):
        codes = None if column.dtype.kind in "fM" else _codes(column)
        if codes is not None and 1 < codes.max() + 1 <= len(ranks) / 5:
            yield codes


def _autocorrelation(ranks: np.ndarray, series: np.ndarray, target: np.ndarray) -> float:
    """How much more alike the targets of neighbours in time are than those of any two rows of a series."""
    rows = np.random.default_rng(0).permutation(np.flatnonzero(ranks >= 0))
    shuffled = rows[np.argsort(series[rows], kind="stable")]
    timed = rows[np.lexsort((ranks[rows], series[rows]))]
    same = series[timed[1:]] == series[timed[:-1]]
    near, far = (_distances(target, order[1:][same], order[:-1][same]) for order in (timed, shuffled))
    gain = _beyond_chance(near, far)
    return gain / float(far.mean()) if gain else 0.0
