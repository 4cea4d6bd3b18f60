"""Flatten `when=` conditions into branches, in each of which every parameter always exists."""

from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from graphlib import CycleError, TopologicalSorter
from typing import Any

from searchers.dimensions import Choice, Dimension
from searchers.identity import is_estimator, token

Branch = Mapping[str, Dimension]
Entry = tuple[str, Dimension]

_MOST_BRANCHES = 10_000


def flatten(entries: Sequence[Entry]) -> list[tuple[Branch, float]]:
    """Return one dict's branches, each with the chance that a random draw falls into it."""
    if not any(dimension.when for _, dimension in entries):
        return [(dict(entries), 1.0)]
    names = list(dict.fromkeys(name for name, _ in entries))
    branches: list[tuple[Branch, float]] = []
    for branch, chance in _expand(_parents_first(entries), entries, {}, 1.0):
        branches.append(({name: branch[name] for name in names if name in branch}, chance))
        if len(branches) > _MOST_BRANCHES:
            raise ValueError(f"The when= conditions make over {_MOST_BRANCHES:,} cases. Use fewer of them.")
    return branches


def _accepted(wanted: Any) -> list[Any]:
    return wanted if isinstance(wanted, list) else [wanted]


def _accepts(wanted: Any, value: Any) -> bool:
    """Match by structure, not identity, which `clone` does not keep."""
    return any(
        (is_estimator(value) and one is type(value)) or token(one) == token(value)
        for one in _accepted(wanted)
    )


def _parents_first(entries: Sequence[Entry]) -> list[str]:
    """Check every condition, and order the names so that each follows those it depends on."""
    graph: dict[str, list[str]] = {name: [] for name, _ in entries}
    for name, dimension in entries:
        for parent, wanted in (dimension.when or {}).items():
            _check(name, parent, wanted, entries)
            graph[name].append(parent)
    try:
        return list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        raise ValueError(f"The when= conditions form a circle: {' -> '.join(error.args[1])}.") from None


def _check(name: str, parent: str, wanted: Any, entries: Sequence[Entry]) -> None:
    parents = [dimension for other, dimension in entries if other == parent]
    if not parents:
        close = get_close_matches(parent, [other for other, _ in entries], n=1)
        fix = f"Did you mean {close[0]!r}?" if close else "Add it as a list of values."
        raise ValueError(f"{name!r} depends on {parent!r}, which is not in the same dict. {fix}")
    if not all(isinstance(dimension.values, tuple) for dimension in parents):
        raise ValueError(f"{name!r} depends on {parent!r}, which must then be a short list, not a range.")
    values = [value for dimension in parents for value in dimension.values or ()]
    for one in _accepted(wanted) or [wanted]:
        if not any(_accepts([one], value) for value in values):
            raise ValueError(
                f"{name!r} depends on {parent}={one!r}, but {parent!r} only takes {values!r}. "
                "Name one of those, or a list of them."
            )


def _expand(
    order: Sequence[str], entries: Sequence[Entry], branch: dict[str, Dimension], chance: float
) -> Iterator[tuple[Branch, float]]:
    """Add the parameters in order, forking wherever a parent's values lead to different children."""
    if not order:
        yield branch, chance
        return
    name = order[0]
    active = [dimension for other, dimension in entries if other == name and _holds(dimension, branch)]
    if len(active) > 1:
        raise ValueError(f"{name!r} has two ranges that apply at once: {active[0]!r} and {active[1]!r}.")
    if not active:
        yield from _expand(order[1:], entries, branch, chance)
        return
    for part, share in _split(name, active[0].unconditional(), entries):
        yield from _expand(order[1:], entries, {**branch, name: part}, chance * share)


def _holds(dimension: Dimension, branch: Branch) -> bool:
    # A parent's values in one branch all agree on every condition, so the first speaks for them.
    conditions = (dimension.when or {}).items()
    return all(parent in branch and _accepts(wanted, branch[parent].nth(0)) for parent, wanted in conditions)


def _split(name: str, dimension: Dimension, entries: Sequence[Entry]) -> list[tuple[Dimension, float]]:
    conditions = [other.when[name] for _, other in entries if other.when and name in other.when]
    if not conditions or dimension.values is None:
        return [(dimension, 1.0)]
    groups: dict[tuple[bool, ...], list[Any]] = {}
    for value in dimension.values:
        groups.setdefault(tuple(_accepts(wanted, value) for wanted in conditions), []).append(value)
    return [(Choice(values), len(values) / len(dimension.values)) for values in groups.values()]
