"""Points of any branch as rows of one numeric matrix, for the Gaussian process."""

from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import NDArray

from searchers.cube import Spot
from searchers.dimensions import Choice, Dimension
from searchers.space import Space

Array = NDArray[np.float64]

_MOST_CELLS = 256  # A dimension with more values than this is as good as continuous.
_WIDEST_CODE = 12


class Features:
    """Lays the parameters out as columns in [0, 1].

    A number takes one column and a category several, one-hot. Branches share the columns of a
    parameter, so what is learnt in one carries over; a further column marks where a number is
    absent. `groups` numbers the columns that belong together and so share a length scale.
    """

    def __init__(self, space: Space) -> None:
        self._space = space
        self._blank: list[float] = []
        self.groups: list[int] = []
        self._columns: dict[Hashable, tuple[slice, Dimension]] = {}
        self._tables: dict[tuple[int, str], tuple[Array, Array]] = {}
        self._rows: dict[Spot, Array] = {}
        self._lists = {name: _merged(space, name) for name in space.names}
        for branch in space.branches:
            for name, axis in branch.items():
                self._add(*self._shared(name, axis))
        self._flags = self._add_flags()

    def _shared(self, name: str, axis: Dimension) -> tuple[Hashable, Dimension]:
        """Return the key of the columns that a dimension uses, and the dimension that they span."""
        merged = self._lists[name]
        return (
            (name, merged) if merged is not None and isinstance(axis.values, tuple) else ((name, axis), axis)
        )

    def _add(self, key: Hashable, axis: Dimension) -> None:
        if key not in self._columns:
            width = 0 if axis.size == 1 else 1 if axis.ordered else min(axis.size or 1, _WIDEST_CODE)
            self._columns[key] = (self._widen(width, 0.5 if axis.ordered else 0.0), axis)

    def _widen(self, width: int, blank: float) -> slice:
        start = len(self._blank)
        self._blank += [blank] * width
        self.groups += [max(self.groups, default=-1) + 1] * width
        return slice(start, start + width)

    def _add_flags(self) -> dict[tuple[bool, ...], slice]:
        """Add a column for each distinct set of branches in which some parameter exists."""
        used = [{self._shared(*item)[0] for item in branch.items()} for branch in self._space.branches]
        patterns = dict.fromkeys(tuple(key in keys for keys in used) for key in self._columns)
        return {pattern: self._widen(1, 0.0) for pattern in patterns if not all(pattern)}

    def encode(self, number: int, positions: Array) -> Array:
        """Return the rows of one branch's positions, each moved onto a value that exists."""
        rows = np.tile(self._blank, (len(positions), 1))
        for along, (name, axis) in zip(positions.T, self._space.branches[number].items(), strict=True):
            columns, shared = self._columns[self._shared(name, axis)[0]]
            if shared.size == 1:
                continue
            if shared.size is None or (shared.size > _MOST_CELLS and not isinstance(shared.values, tuple)):
                rows[:, columns] = along[:, None]
            else:
                edges, codes = self._table(number, name, shared)
                rows[:, columns] = codes[np.searchsorted(edges, along)]
        for pattern, columns in self._flags.items():
            rows[:, columns] = pattern[number]
        return rows

    def rows(self, spots: Sequence[Spot]) -> Array:
        """Return the rows of known points, each of which is encoded once."""
        for spot in spots:
            if spot not in self._rows:
                self._rows[spot] = self.encode(spot.branch, np.array([spot.positions]))[0]
        return np.array([self._rows[spot] for spot in spots]).reshape(len(spots), len(self._blank))

    def _table(self, number: int, name: str, shared: Dimension) -> tuple[Array, Array]:
        """Return the borders between a finite dimension's values, and each value's columns."""
        if (number, name) not in self._tables:
            axis = self._space.branches[number][name]
            values = sorted(map(axis.nth, range(axis.size or 0)), key=axis.position)
            centres = np.array([axis.position(value) for value in values])
            codes = np.array([shared.position(value) for value in values])[:, None]
            if not shared.ordered:
                size = shared.size or 1
                codes = _category_codes(size)[(codes[:, 0] * size).astype(int)]
            self._tables[number, name] = ((centres[1:] + centres[:-1]) / 2, codes)
        return self._tables[number, name]


def _merged(space: Space, name: str) -> Choice | None:
    """Return all the listed values of a parameter, over all branches."""
    lists = [branch[name].values for branch in space.branches if name in branch]
    values = [value for listed in lists if isinstance(listed, tuple) for value in listed]
    return Choice(values) if values else None


def _category_codes(size: int) -> Array:
    """Return rows about 1 apart: one-hot, or fixed random directions when that would be too wide."""
    codes = (
        np.eye(size) if size <= _WIDEST_CODE else np.random.default_rng(0).normal(size=(size, _WIDEST_CODE))
    )
    return np.asarray(codes / np.linalg.norm(codes, axis=1, keepdims=True) / np.sqrt(2))
