"""Parameter values of any type, as text and as columns for Arrow, pandas and scikit-learn."""

import re
import sys
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from orchestrator.protocols import Params

if TYPE_CHECKING:
    from searchers import Space

#: Up to here, a float holds every integer exactly.
_EXACT_INTEGER = 2**53
_MOST_LABELS = 1000


def label(value: Any) -> str:
    """One line of text for a value, the same in every process."""
    if isinstance(value, str):
        return value
    if isinstance(value, np.generic):
        return repr(value.item())
    if isinstance(value, np.ndarray):
        return np.array2string(value, max_line_width=sys.maxsize, separator=", ").replace("\n", "")
    if callable(value) and hasattr(value, "__name__"):
        return str(value.__name__)
    return re.sub(r" at 0x[0-9a-f]+", "", re.sub(r"\n\s*", " ", repr(value)))


def readable(value: Any) -> str:
    """Like `label`, but floats are rounded, unless they are short like 0.99999. The text is not escaped.

    A whole float keeps its point: to scikit-learn, 1 is a count and 1.0 a share.
    """
    if not isinstance(value, float | np.floating) or (abs(float(value)) < 1e6 and value % 1 == 0):
        return label(value)
    short = f"{value:.6g}"
    return short if float(short) == value else f"{value:.4g}"


def axes_of(space: "Space") -> dict[str, dict[str, Any]]:
    """What each parameter could take, over all the space's branches.

    `values` are the labels of its lists, or None. `ranged` says whether it has any range; `low` and `high`,
    None where unbounded, and `log` describe those.
    """
    axes = {}
    for name in space.names:
        dimensions = [branch[name] for branch in space.branches if name in branch]
        ranges = [each for each in dimensions if each.values is None]
        values = [label(value) for each in dimensions for value in (each.values or ())[:_MOST_LABELS]]
        axes[name] = {
            "ranged": bool(ranges),
            "low": _bound(min, [each.low for each in ranges]),
            "high": _bound(max, [each.high for each in ranges]),
            "log": any(each.log for each in ranges),
            "integer": all(each.integer for each in ranges or dimensions),
            "values": list(dict.fromkeys(values)) or None,
        }
    return axes


def _bound(outermost: Callable[..., float], bounds: list[float | None]) -> float | None:
    """The outermost of the ranges' bounds, or None if there is no range or one is unbounded."""
    return outermost(bounds) if bounds and None not in bounds else None


def by_name(params: Sequence[Params]) -> dict[str, dict[int, Any]]:
    """For each parameter, its value in each row that has it."""
    columns: dict[str, dict[int, Any]] = {}
    for row, candidate in enumerate(params):
        for name, value in candidate.items():
            columns.setdefault(name, {})[row] = value
    return columns


def native_type(values: Sequence[Any]) -> pa.DataType | None:
    """The Arrow type that keeps all of these values apart, if there is one."""
    kinds = set(map(type, values))
    if all(issubclass(kind, str) for kind in kinds):
        return pa.string()
    if kinds <= {bool, np.bool_}:
        return pa.bool_()
    if bool in kinds or not all(issubclass(kind, Real) for kind in kinds):
        return None
    whole = {kind for kind in kinds if issubclass(kind, Integral)}
    integers = {value for value in values if type(value) in whole}
    if any(abs(value) > _EXACT_INTEGER for value in integers):
        return None
    if whole == kinds:
        return pa.int64()
    floats = {value for value in values if type(value) not in whole}
    return pa.float64() if integers.isdisjoint(floats) else None  # 1 and 1.0 must stay apart.


def arrow_column(cells: Mapping[int, Any], length: int) -> pa.Array:
    """Null means absent. A column that no Arrow type can hold is text, in which None reads "None"."""
    kind = native_type(list(cells.values()))
    if kind is None:
        cells, kind = _as_text(cells), pa.string()
    elif kind == pa.float64():
        cells = {row: float(value) for row, value in cells.items()}
    return pa.array([cells.get(row) for row in range(length)], kind)


def _as_text(cells: Mapping[int, Any]) -> dict[int, str]:
    """Each value's label. A string that reads like another value, such as "None", is quoted."""
    distinct = {id(value): value for value in cells.values()}
    labels = {key: label(value) for key, value in distinct.items()}
    taken = {labels[key] for key, value in distinct.items() if not isinstance(value, str)}
    for key, value in distinct.items():
        if isinstance(value, str) and value in taken:
            labels[key] = repr(value)
    return {row: labels[id(value)] for row, value in cells.items()}


def object_column(cells: Mapping[int, Any], length: int, absent: Any = None) -> np.ndarray:
    """The values themselves, with no conversion of tuples or arrays."""
    return np.fromiter((cells.get(row, absent) for row in range(length)), dtype=object, count=length)


def masked_column(cells: Mapping[int, Any], length: int) -> np.ma.MaskedArray:
    """A `param_` entry of `cv_results_`: numeric where every value is, and masked where absent."""
    rows, values = list(cells), list(cells.values())
    if all(isinstance(value, (int, float, np.number, np.bool_)) for value in values):
        present = np.array(values)
        data = np.zeros(length, present.dtype)
        data[rows] = present
    else:
        data = object_column(cells, length)
    mask = np.ones(length, dtype=bool)
    mask[rows] = False
    return np.ma.MaskedArray(data, mask=mask)
