"""Checking the arrays that plots are given, and choosing which of their rows to draw."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from orchestrator.results.records import Rows

Floats = NDArray[np.float64]


def as_columns(**named: ArrayLike) -> list[NDArray[Any]]:
    """The arguments as one-dimensional arrays, which must be equally long and not empty."""
    arrays = {name: np.asarray(values) for name, values in named.items()}
    for name, array in arrays.items():
        if not array.size or array.shape not in [(array.size,), (array.size, 1)]:
            raise ValueError(f"{name} must be one column of values, but its shape is {array.shape}.")
    if len({len(array) for array in arrays.values()}) > 1:
        lengths = " and ".join(f"{name} has {len(array):,}" for name, array in arrays.items())
        raise ValueError(f"The columns must be equally long, but {lengths} rows.")
    return [array.ravel() for array in arrays.values()]


def sample_rows(count: int, limit: int, keep: ArrayLike = ()) -> Rows:
    """All `count` rows, or a seeded sample of `limit` that includes `keep`. They are in order."""
    if count <= limit:
        return np.arange(count)
    kept = np.unique(np.asarray(keep, dtype=np.intp)[:limit])
    drawn = np.random.default_rng(0).choice(count, limit, replace=False)
    return np.sort(np.r_[kept, drawn[~np.isin(drawn, kept)]][:limit])


def evenly_spaced(count: int, limit: int) -> Rows:
    """At most `limit` evenly spaced rows, with the first and the last."""
    return np.linspace(0, count - 1, min(count, limit)).round().astype(np.intp)


def new_maxima(values: Floats) -> Rows:
    """The positions of the values that are greater than all before them."""
    return np.flatnonzero(values > np.maximum.accumulate(np.r_[-np.inf, values[:-1]]))
