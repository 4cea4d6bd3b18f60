"""Small steps that several shortcuts take."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from numbers import Integral
from typing import Any

from orchestrator.evaluation.shortcuts.base import Inputs, Predicted

Variants = Sequence[Mapping[str, Any]]
Predictions = Iterator[tuple[int, Predicted]]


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


def draws_afresh(model: Any, inputs: Inputs) -> bool:
    """Whether each candidate owes its own random numbers, so that none may be served from another's fit."""
    return inputs.independent and model.random_state is None


def answers(model: Any, inputs: Inputs, known: Sequence[str] | None = None) -> bool:
    """Whether the model has every method that is asked for, and each is among the `known`, if given."""
    return all(hasattr(model, name) and (known is None or name in known) for name in inputs.methods)


def respond(model: Any, inputs: Inputs, call: Callable[[str, int], Any]) -> Predicted:
    """Gather `call(method, number of the query)` for every method and query."""
    responses = {name: [call(name, q) for q in range(len(inputs.queries))] for name in inputs.methods}
    return Predicted(responses, getattr(model, "classes_", None))


def ask(model: Any, inputs: Inputs, **options: Any) -> Predicted:
    """A fitted model's own answers."""
    return respond(model, inputs, lambda name, q: getattr(model, name)(inputs.queries[q], **options))


@contextmanager
def held_warnings() -> Iterator[list[warnings.WarningMessage]]:
    """Collect warnings unshown. A shortcut that gets any steps aside, and the plain fits give their own."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield caught
