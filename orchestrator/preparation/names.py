"""Catching a misspelt parameter before any trial."""

from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from inspect import Parameter, signature
from itertools import islice, product
from typing import Any

from orchestrator.evaluation.steps import Step, build
from searchers import Space

_MOST_COMBINATIONS = 200
#: LightGBM and XGBoost take any name, so only one that is this like a real one is held to be a slip.
_SLIP = 0.83


def check_space(estimator: Any, space: Space) -> None:
    for params in _shapes(space):
        check_names(estimator, params)


def _shapes(space: Space) -> Iterator[dict[str, Any]]:
    """A point for each way in which the space's choices can change what its other names refer to."""
    for branch in space.branches:
        parents = {name for name in branch if any(other.startswith(f"{name}__") for other in branch)}
        axes = [
            (axis.values or [None]) if name in parents else axis.points(1)[:1]
            for name, axis in branch.items()
        ]
        for values in islice(product(*axes), _MOST_COMBINATIONS):
            yield dict(zip(branch, values, strict=True))


def check_names(estimator: Any, params: Mapping[str, Any]) -> None:
    parents = {
        name: value for name, value in params.items() if any(p.startswith(f"{name}__") for p in params)
    }
    known = build(Step("", estimator, parents), None).get_params(deep=True)
    for name in (name for name in params if name not in known):
        path, _, leaf = name.rpartition("__")
        owner = known.get(path) if path else estimator
        takes_any = hasattr(owner, "get_params") and any(
            each.kind is Parameter.VAR_KEYWORD for each in signature(type(owner).__init__).parameters.values()
        )
        if hasattr(owner, "get_params") and leaf in signature(type(owner).__init__).parameters:
            continue
        if takes_any and not get_close_matches(leaf, list(owner.get_params()), cutoff=_SLIP):
            continue
        close = [each for each in known if each.rpartition("__")[2].lower() == leaf.lower()]
        close = close or get_close_matches(name, list(known), n=2)
        if path in parents:
            hint = f" {parents[path]!r} does not have it: make it conditional with when={{{path!r}: ...}}."
        else:
            hint = f" Did you mean {' or '.join(map(repr, close))}?" if close else f" It has {sorted(known)}."
        raise ValueError(f"Invalid parameter {name!r} for estimator {type(estimator).__name__}.{hint}")
