"""Small steps that several shortcuts take."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from numbers import Integral
from typing import Any, TypeVar

from orchestrator.evaluation.folds import own
from orchestrator.evaluation.shortcuts import private
from orchestrator.evaluation.shortcuts.base import Inputs, Predicted, Transformed

Built = TypeVar("Built")
Variants = Sequence[Mapping[str, Any]]
Predictions = Iterator[tuple[int, Predicted]]
Transforms = Iterator[tuple[int, Transformed]]


def is_count(value: Any) -> bool:
    """Whether this is a whole number from 1 up."""
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= 1


def rungs(variants: Variants, axis: str, most: float = float("inf")) -> dict[int, list[int]]:
    """For each count up to `most` that the axis takes, smallest first, the variants that ask for it."""
    found: dict[int, list[int]] = {}
    for i, variant in enumerate(variants):
        if is_count(variant[axis]) and variant[axis] <= most:
            found.setdefault(int(variant[axis]), []).append(i)
    return dict(sorted(found.items()))


def accepted(model: Any, variants: Variants) -> dict[int, Mapping[str, Any]]:
    """By number, the variants whose values `fit` would pass; none if it would refuse another parameter."""
    if not variants:
        return {}
    fixed = {name: value for name, value in model.get_params(deep=False).items() if name not in variants[0]}
    if not private.accepts(model, fixed):
        return {}
    return {i: variant for i, variant in enumerate(variants) if private.accepts(model, variant)}


def weights_at_most(inputs: Inputs) -> bool:
    """Whether there is no fit parameter other than `sample_weight`."""
    return inputs.fit_params.keys() <= {"sample_weight"}


def draws_afresh(model: Any, inputs: Inputs) -> bool:
    """Whether each candidate owes its own random numbers, so that none may be served from another's fit."""
    return inputs.sklearn_compatible and model.random_state is None


def answers(model: Any, inputs: Inputs, known: Sequence[str] | None = None) -> bool:
    """Whether the model has every method that is asked for, and each is among the `known`, if given."""
    return all(hasattr(model, name) and (known is None or name in known) for name in inputs.methods)


def fit(model: Any, inputs: Inputs, **options: Any) -> None:
    """Fit on copies, as the plain fit does: a model, or a part of it, may write to what it is given."""
    model.fit(own(inputs.X), own(inputs.y), **own(dict(inputs.fit_params)), **options)


def ask(model: Any, inputs: Inputs, **options: Any) -> Predicted:
    """A fitted model's own answers."""
    responses = {
        name: [getattr(model, name)(own(X), **options) for X in inputs.queries] for name in inputs.methods
    }
    return Predicted(responses, getattr(model, "classes_", None))


def unless_warned(build: Callable[[], Built]) -> Built | None:
    """`build()`, or `None` if it warns: the shortcut then steps aside, and plain fits give the warning."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        built = build()
    return None if caught else built
