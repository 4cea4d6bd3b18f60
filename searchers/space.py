"""A search space: the set of parameter dicts that a search may try.

A space is kept as a union of branches. A branch is a dict of dimensions in which every parameter always
exists, so alternatives and `when=` conditions look alike to a searcher.
"""

import math
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from itertools import accumulate
from typing import Any

import numpy as np

from searchers.dimensions import Choice, Dimension
from searchers.foreign import to_dimension
from searchers.identity import is_estimator, token

Params = dict[str, Any]
Branch = Mapping[str, Dimension]
#: A parameter's name and one of its dimensions. A name can have several, under different conditions.
Entry = tuple[str, Dimension]

_MAX_BRANCHES = 10_000
_MAX_COMPARED_VALUES = 1_000_000


class Space:
    """A validated search space. Each of its points is a dict of parameters.

    Parameters
    ----------
    spec : dict, list of dict, or Space
        The values of each parameter, by name: a `Float`, `Int` or `Choice`; a list, range or array; or a
        scipy, Optuna or Tune distribution. A list of dicts is their union, and an empty dict in it is
        the point with no parameters.

    Attributes
    ----------
    names : tuple of str
        Every parameter, in order.
    branches : sequence of dict
        The space as plain dicts of dimensions, with the `when=` conditions resolved. The space is their
        union.
    all_lists : bool
        Whether every parameter is given as a list, range, array or `Choice`.
    """

    def __init__(self, spec: "Space | Mapping[str, Any] | Sequence[Mapping[str, Any]]") -> None:
        self._alternatives: list[list[Entry]] = (
            spec._alternatives if isinstance(spec, Space) else _parse(spec)
        )
        flat = [pair for entries in self._alternatives for pair in _flatten(entries)]
        entries = [entry for alternative in self._alternatives for entry in alternative]
        self.branches: Sequence[Branch] = tuple(branch for branch, _ in flat)
        self.names: tuple[str, ...] = tuple(dict.fromkeys(name for name, _ in entries))
        self.all_lists: bool = all(isinstance(dimension, Choice) for _, dimension in entries)
        self._cumulative = list(accumulate(probability / len(self._alternatives) for _, probability in flat))
        # A listed value can be slow to compare, as an estimator is, so `key` looks its token up by id.
        self._tokens = {
            id(value): token(value)
            for _, dimension in entries
            if isinstance(dimension.values, tuple)
            for value in dimension.values
        }

    @cached_property
    def size(self) -> int | None:
        """The number of distinct points, or None if it is infinite."""
        if any(branch_size(branch) is None for branch in self.branches):
            return None
        by_names: dict[frozenset[str], list[Branch]] = defaultdict(list)
        for branch in self.branches:
            by_names[frozenset(branch)].append(branch)
        return sum(
            _count_union(group, sorted(names, key=lambda name: group[0][name].size or 0))
            for names, group in by_names.items()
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
        """Tell whether this is a point of the space, with no parameter missing and no extra one."""
        return self.branch_of(params) is not None

    def canonical(self, params: Mapping[str, Any]) -> Params:
        """Return a point as it would be proposed, with the space's own objects and types.

        A point outside the space is only copied.
        """
        number = self.branch_of(params)
        return dict(params) if number is None else _canonical_point(self.branches[number], params)

    def match(self, settings: Mapping[str, Any]) -> Params | None:
        """Return the point that equals an estimator's `get_params()`, or None."""
        for branch in self.branches:
            if _covers(branch, settings):
                return _canonical_point(branch, settings)
        return None

    def sample(self, rng: np.random.Generator) -> Params:
        """Draw a point at random. Alternatives are equally likely, whatever their sizes."""
        number = bisect_right(self._cumulative, rng.random()) if len(self.branches) > 1 else 0
        return random_point(self.branches[min(number, len(self.branches) - 1)], rng)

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
    """Return a branch's point, given a position in [0, 1] for each of its dimensions."""
    pairs = zip(branch.items(), positions, strict=True)
    return {name: dimension.at(position) for (name, dimension), position in pairs}


def random_point(branch: Branch, rng: np.random.Generator) -> Params:
    return point_at(branch, rng.random(len(branch)).tolist())


def branch_size(branch: Branch) -> int | None:
    """Return the number of a branch's points, or None if it is infinite."""
    return math.prod(dimension.size or 0 for dimension in branch.values()) or None


def grid_points(branches: Sequence[Branch]) -> Iterator[Params]:
    """Yield every point of the finite branches, in the order of scikit-learn's `ParameterGrid`."""
    for branch in branches:
        names = sorted(branch)
        for index in range(branch_size(branch) or 0):
            yield _nth_point(branch, names, index)


def shuffled_points(branches: Sequence[Branch], seed: int) -> Iterator[Params]:
    """Yield every point of the finite branches in a scattered order, in constant memory.

    It steps through their indices by a long stride that is coprime to their count, so each comes once.
    """
    rng = np.random.default_rng(seed)
    starts = [0, *accumulate(branch_size(branch) or 0 for branch in branches)]
    total = starts[-1]
    offset = int(rng.random() * total)
    stride = int(rng.uniform(0.3, 0.7) * total) + 1
    while total and math.gcd(stride, total) != 1:
        stride += 1
    for step in range(total):
        index = (offset + step * stride) % total
        number = bisect_right(starts, index) - 1
        yield _nth_point(branches[number], list(branches[number]), index - starts[number])


def _nth_point(branch: Branch, names: list[str], index: int) -> Params:
    """Read `index` as a number with one digit for each name. The last name varies fastest."""
    point = dict.fromkeys(names)
    for name in reversed(names):
        index, digit = divmod(index, branch[name].size or 1)
        point[name] = branch[name].nth(digit)
    return point


def _covers(branch: Branch, settings: Mapping[str, Any]) -> bool:
    return all(name in settings and dimension.contains(settings[name]) for name, dimension in branch.items())


def _canonical_point(branch: Branch, settings: Mapping[str, Any]) -> Params:
    return {name: dimension.canonical(settings[name]) for name, dimension in branch.items()}


def _count_union(branches: Sequence[Branch], names: Sequence[str]) -> int:
    """Count the points of finite branches over the same names, shared points once."""
    if not names:
        return 1
    dimensions = [branch[names[0]] for branch in branches]
    if all(dimension is dimensions[0] or dimension == dimensions[0] for dimension in dimensions):
        return (dimensions[0].size or 0) * _count_union(branches, names[1:])
    if any((dimension.size or 0) > _MAX_COMPARED_VALUES for dimension in dimensions):
        # No search exhausts so many points, so an upper bound will do.
        return sum(_count_union([branch], names) for branch in branches)
    # Values that occur in the same branches have the same number of completions.
    branches_with = defaultdict(list)
    for number, dimension in enumerate(dimensions):
        for index in range(dimension.size or 0):
            branches_with[token(dimension.nth(index))].append(number)
    return sum(
        count * _count_union([branches[number] for number in group], names[1:])
        for group, count in Counter(map(tuple, branches_with.values())).items()
    )


def _parse(spec: Any) -> list[list[Entry]]:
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


def _flatten(entries: Sequence[Entry]) -> list[tuple[Branch, float]]:
    """Resolve one dict's `when=` conditions into branches, each with its probability in a random draw."""
    if not any(dimension.when for _, dimension in entries):
        return [(dict(entries), 1.0)]
    names = list(dict.fromkeys(name for name, _ in entries))
    branches: list[tuple[Branch, float]] = []
    for branch, probability in _expand(_parents_first(entries), entries, {}, 1.0):
        branches.append(({name: branch[name] for name in names if name in branch}, probability))
        if len(branches) > _MAX_BRANCHES:
            raise ValueError(f"The when= conditions make over {_MAX_BRANCHES:,} cases. Use fewer of them.")
    return branches


def _as_list(wanted: Any) -> list[Any]:
    return wanted if isinstance(wanted, list) else [wanted]


def _accepts(wanted: Any, value: Any) -> bool:
    """Tell whether a value meets a condition. It is compared by content, since `clone` makes copies.

    An estimator in a condition that has nothing but parameters stands for all that have those parameters.
    """
    forms = (token(value), token(value, params_only=True))
    return any(
        (is_estimator(value) and one is type(value)) or token(one) in forms for one in _as_list(wanted)
    )


def _parents_first(entries: Sequence[Entry]) -> list[str]:
    """Check every condition, and order the names so that each follows those it depends on."""
    graph: dict[str, list[str]] = {name: [] for name, _ in entries}
    for name, dimension in entries:
        for parent, wanted in (dimension.when or {}).items():
            _check_condition(name, parent, wanted, entries)
            graph[name].append(parent)
    try:
        return list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        raise ValueError(f"The when= conditions form a circle: {' -> '.join(error.args[1])}.") from None


def _check_condition(name: str, parent: str, wanted: Any, entries: Sequence[Entry]) -> None:
    parents = [dimension for other, dimension in entries if other == parent]
    if not parents:
        close = get_close_matches(parent, [other for other, _ in entries], n=1)
        fix = f"Did you mean {close[0]!r}?" if close else "Add it as a list of values."
        raise ValueError(f"{name!r} depends on {parent!r}, which is not in the same dict. {fix}")
    if not all(isinstance(dimension.values, tuple) for dimension in parents):
        raise ValueError(f"{name!r} depends on {parent!r}, which must then be a short list, not a range.")
    values = [value for dimension in parents for value in dimension.values or ()]
    for one in _as_list(wanted) or [wanted]:
        if not any(_accepts([one], value) for value in values):
            raise ValueError(
                f"{name!r} depends on {parent}={one!r}, but {parent!r} only takes {values!r}. "
                "Name one of those, or a list of them."
            )


def _expand(
    order: Sequence[str], entries: Sequence[Entry], branch: dict[str, Dimension], probability: float
) -> Iterator[tuple[Branch, float]]:
    """Add the parameters in order, forking wherever a parent's values lead to different children."""
    if not order:
        yield branch, probability
        return
    name = order[0]
    active = [dimension for other, dimension in entries if other == name and _is_active(dimension, branch)]
    if len(active) > 1:
        raise ValueError(f"{name!r} has two ranges that apply at once: {active[0]!r} and {active[1]!r}.")
    if not active:
        yield from _expand(order[1:], entries, branch, probability)
        return
    for part, share in _split_parent(name, active[0].unconditional(), entries):
        yield from _expand(order[1:], entries, {**branch, name: part}, probability * share)


def _is_active(dimension: Dimension, branch: Branch) -> bool:
    # Within a branch, all of a parent's values meet the same conditions, so checking one is enough.
    conditions = (dimension.when or {}).items()
    return all(parent in branch and _accepts(wanted, branch[parent].nth(0)) for parent, wanted in conditions)


def _split_parent(name: str, dimension: Dimension, entries: Sequence[Entry]) -> list[tuple[Dimension, float]]:
    """Group a parent's values by the conditions that they meet. Each group comes with its share of them."""
    conditions = [other.when[name] for _, other in entries if other.when and name in other.when]
    if not conditions or dimension.values is None:
        return [(dimension, 1.0)]
    groups: dict[tuple[bool, ...], list[Any]] = {}
    for value in dimension.values:
        groups.setdefault(tuple(_accepts(wanted, value) for wanted in conditions), []).append(value)
    return [(Choice(values), len(values) / len(dimension.values)) for values in groups.values()]
