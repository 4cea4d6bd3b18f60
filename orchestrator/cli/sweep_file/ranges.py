"""Decide whether a sweep file's range without a `type` gives integers or floats."""

import inspect
import re
from copy import copy
from typing import Any

from orchestrator.cli.errors import InputError
from orchestrator.cli.sweep_file.schema import DimensionSpec
from orchestrator.evaluation.sklearn_private import validate_params

#: For these parameters an int is a count and a float is a share, whatever the type of the default.
_COUNT_OR_SHARE = ("max_features", "max_samples", "max_df")


def _numbers(spec: DimensionSpec) -> list[float]:
    return [number for number in (spec.low, spec.high, spec.step) if number is not None]


def is_whole(spec: DimensionSpec) -> bool:
    return not any(number % 1 for number in _numbers(spec))


def gives_integers(spec: DimensionSpec, owner: Any, name: str, key: str, notes: list[str]) -> bool:
    """Whether the range for the parameter `name` of the estimator `owner` is one of integers.

    A guess is added to `notes`. It is refused where it would leave only the ends of a range like 0 to 1.
    """
    if spec.type:
        return spec.type == "int"
    if not is_whole(spec):
        return False
    numbers = _numbers(spec)
    low, high = numbers[:2]
    declared = _validated_type(owner, name, high) or _annotated_type(owner, name)
    own = owner.get_params(deep=False).get(name) if hasattr(owner, "get_params") else None
    is_count = type(own) is int and low >= 1
    written_as_integers = all(isinstance(number, int) for number in numbers)
    if declared is int or (is_count and declared is None):
        return True
    # A parameter that takes fractions may still be meant for integers, as a distance's `p` or a `degree` is.
    if declared is float and not (is_count and type(getattr(_parameter(owner, name), "default", 0)) is int):
        return False
    if not written_as_integers or (isinstance(own, float) and name not in _COUNT_OR_SHARE):
        return False
    if spec.step is not None:
        return True
    if low >= -1 and high <= 1:
        raise InputError(
            f"{key}: {low} to {high} could mean only whole numbers, or every number between. "
            "Add `type: float` or `type: int`."
        )
    notes.append(f"{key} takes whole numbers only. For every number from {low} to {high}, add `type: float`.")
    return True


def _validated_type(owner: Any, name: str, high: float) -> type | None:
    """What scikit-learn's rules for the parameter allow near `high`: often a share up to 1, then a count."""

    def allows(value: object) -> bool:
        probe = copy(owner)
        try:
            setattr(probe, name, value)
            validate_params(probe)
        except (ValueError, TypeError, AttributeError):
            return False
        return True

    if allows(object()):
        return None
    if allows(high - 0.5):
        return float
    return int if allows(int(high)) else None


def _annotated_type(owner: Any, name: str) -> type | None:
    """`int` or `float`, if the constructor's type hint names just one of them."""
    hint = str(getattr(_parameter(owner, name), "annotation", ""))
    named = [kind for kind in (int, float) if re.search(rf"\b{kind.__name__}\b", hint)]
    return named[0] if len(named) == 1 else None


def _parameter(owner: Any, name: str) -> inspect.Parameter | None:
    """A constructor may pass its keywords on to a base class's, as XGBoost's do."""
    constructors = (vars(base)["__init__"] for base in type(owner).__mro__ if "__init__" in vars(base))
    found = (inspect.signature(constructor).parameters.get(name) for constructor in constructors)
    return next(filter(None, found), None)
