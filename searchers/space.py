"""A search space: the set of parameter dicts that a search may try."""

import math
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np

from searchers.conditions import Branch, Entry, flatten
from searchers.dimensions import Choice, Dimension
from searchers.foreign import to_dimension
from searchers.identity import token

Params = dict[str, Any]

_LONGEST_COMPARED = 1_000_000


class Space:
    """A validated dict of parameters, or a list of such dicts as alternatives.

    Conditions are flattened into `branches`: plain dicts of dimensions, whose union is the space.
    """

    def __init__(self, spec: "Space | Mapping[str, Any] | Sequence[Mapping[str, Any]]") -> None:
        self._alternatives: list[list[Entry]] = spec._alternatives if isinstance(spec, Space) else _read(spec)
        flat = [pair for entries in self._alternatives for pair in flatten(entries)]
        entries = [entry for alternative in self._alternatives for entry in alternative]
        self.branches: Sequence[Branch] = tuple(branch for branch, _ in flat)
        self.names: tuple[str, ...] = tuple(dict.fromkeys(name for name, _ in entries))
        self.all_lists: bool = all(isinstance(dimension, Choice) for _, dimension in entries)
        self._cumulative = list(accumulate(chance / len(self._alternatives) for _, chance in flat))
        self._tokens = {
            id(value): token(value)
            for _, dimension in entries
            if isinstance(dimension.values, tuple)
            for value in dimension.values
        }

    @cached_property
    def size(self) -> int | None:
        """The number of distinct points, or None if there is no end to them."""
        if any(branch_size(branch) is None for branch in self.branches):
            return None
        alike: dict[frozenset[str], list[Branch]] = defaultdict(list)
        for branch in self.branches:
            alike[frozenset(branch)].append(branch)
        return sum(
            _count_union(group, sorted(names, key=lambda name: group[0][name].size or 0))
            for names, group in alike.items()
        )

    def key(self, params: Mapping[str, Any]) -> Hashable:
        """Return a hashable that is equal for equal points, within this process."""
        known = self._tokens
        return frozenset([(name, known.get(id(value)) or token(value)) for name, value in params.items()])

    def branch_of(self, params: Mapping[str, Any]) -> int | None:
        """Return the number of the first branch that holds this point, or None."""
        for number, branch in enumerate(self.branches):
            if len(branch) == len(params) and _covers(branch, params):
                return number
        return None

    def contains(self, params: Mapping[str, Any]) -> bool:
        """Tell whether this is a point of the space, with no name missing and none to spare."""
        return self.branch_of(params) is not None

    def own(self, params: Mapping[str, Any]) -> Params:
        """Return a point with the space's very objects and types; one outside it is only copied."""
        number = self.branch_of(params)
        return dict(params) if number is None else _pick(self.branches[number], params)

    def match(self, settings: Mapping[str, Any]) -> Params | None:
        """Return the point that equals an estimator's `get_params()`, or None."""
        return next((_pick(branch, settings) for branch in self.branches if _covers(branch, settings)), None)

    def sample(self, rng: np.random.Generator) -> Params:
        """Draw a point at random. Alternatives are equally likely, whatever their sizes."""
        number = bisect_right(self._cumulative, rng.random()) if len(self.branches) > 1 else 0
        branch = self.branches[min(number, len(self.branches) - 1)]
        return point_at(branch, rng.random(len(branch)).tolist())

    def _spec(self) -> list[dict[str, Any]]:
        spec = []
        for entries in self._alternatives:
            grouped = defaultdict(list)
            for name, dimension in entries:
                grouped[name].append(dimension)
            spec.append({name: group[0] if len(group) == 1 else group for name, group in grouped.items()})
        return spec

    def __reduce__(self) -> tuple[Any, ...]:
        return (Space, (self._spec(),))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Space) and self._alternatives == other._alternatives

    def __hash__(self) -> int:
        return hash(self.names)

    def __repr__(self) -> str:
        spec = self._spec()
        return f"Space({spec[0] if len(spec) == 1 else spec!r})"


def point_at(branch: Branch, positions: Sequence[float]) -> Params:
    """Return a branch's point at a position in the unit cube."""
    return {name: axis.at(position) for (name, axis), position in zip(branch.items(), positions, strict=True)}


def branch_size(branch: Branch) -> int | None:
    """Return the number of a branch's points, or None if there is no end to them."""
    return math.prod(dimension.size or 0 for dimension in branch.values()) or None


def _covers(branch: Branch, settings: Mapping[str, Any]) -> bool:
    return all(name in settings and dimension.contains(settings[name]) for name, dimension in branch.items())


def _pick(branch: Branch, settings: Mapping[str, Any]) -> Params:
    return {name: dimension.own(settings[name]) for name, dimension in branch.items()}


def _count_union(branches: Sequence[Branch], names: Sequence[str]) -> int:
    """Count the points of finite branches over the same names, shared points once."""
    if not names:
        return 1
    axes = [branch[names[0]] for branch in branches]
    if all(axis is axes[0] or axis == axes[0] for axis in axes):
        return (axes[0].size or 0) * _count_union(branches, names[1:])
    if any((axis.size or 0) > _LONGEST_COMPARED for axis in axes):
        # No search exhausts these: a bound will do.
        return sum(_count_union([branch], names) for branch in branches)
    holders = defaultdict(list)
    for number, axis in enumerate(axes):
        for index in range(axis.size or 0):
            holders[token(axis.nth(index))].append(number)
    return sum(
        count * _count_union([branches[number] for number in group], names[1:])
        for group, count in Counter(map(tuple, holders.values())).items()
    )


def _read(spec: Any) -> list[list[Entry]]:
    alternatives = [spec] if isinstance(spec, Mapping) else spec
    if not isinstance(alternatives, list | tuple) or not all(
        isinstance(one, Mapping) for one in alternatives
    ):
        raise TypeError(f"A space is a dict such as {{'C': [1, 10]}}, or a list of dicts; got {spec!r}.")
    if not any(alternatives):
        raise ValueError("The space is empty. Name at least one parameter, such as {'C': [1, 10]}.")
    return [[entry for item in one.items() for entry in _entries(*item)] for one in alternatives]


def _entries(name: Any, value: Any) -> list[Entry]:
    if not isinstance(name, str):
        raise TypeError(f"A parameter's name must be a string; got {name!r}.")
    if isinstance(value, list) and value and all(isinstance(one, Dimension) and one.when for one in value):
        return [(name, dimension) for dimension in value]
    try:
        return [(name, to_dimension(value))]
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"Parameter {name!r}: {error}") from None
