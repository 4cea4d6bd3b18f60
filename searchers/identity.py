"""When two parameter values are the same value."""

from collections.abc import Hashable, Iterator
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

import numpy as np

_COPIED_BY_REFERENCE = (type, FunctionType, BuiltinFunctionType, ModuleType)


def token(value: Any, ancestors: tuple[int, ...] = ()) -> Hashable:
    """Return a hashable stand-in that is equal for equal values and for their copies.

    Unlike `==`, it tells 1, 1.0 and True apart, since estimators do, and it takes
    arrays, dicts and estimators. `ancestors` are the enclosing objects, to stop at cycles.
    """
    kind: Any = type(value)
    if kind is float and value != value:
        return (float, "nan")
    if value is None or kind in (float, int, str, bool, bytes):
        return (kind, value)
    if isinstance(value, np.number | np.bool_ | np.str_) and not isinstance(value.item(), np.generic):
        return token(value.item())
    if isinstance(value, _COPIED_BY_REFERENCE):
        return value
    if id(value) in ancestors:
        return ancestors.index(id(value))
    return (kind, _contents(value, (*ancestors, id(value))))


def is_estimator(value: Any) -> bool:
    """Tell whether a value is an instance with scikit-learn's `get_params`."""
    return hasattr(value, "get_params") and not isinstance(value, type)


def _contents(value: Any, ancestors: tuple[int, ...]) -> Hashable:
    if isinstance(value, list | tuple):
        return tuple(token(item, ancestors) for item in value)
    if isinstance(value, dict):
        return frozenset((token(key, ancestors), token(item, ancestors)) for key, item in value.items())
    if isinstance(value, set | frozenset):
        return frozenset(token(item, ancestors) for item in value)
    if isinstance(value, np.ndarray):
        data = token(value.tolist(), ancestors) if value.dtype.hasobject else value.tobytes()
        return (value.dtype.str, value.shape, data)
    if type(value).__name__ == "FrozenEstimator":  # What was learnt survives `clone`, so it counts.
        return token([type(value.estimator), vars(value.estimator)], ancestors)
    if is_estimator(value):
        return token(value.get_params(deep=False), ancestors)
    return _state(value, ancestors)


def _state(value: Any, ancestors: tuple[int, ...]) -> Hashable:
    """Describe any other object by what `copy.deepcopy` would carry over."""
    try:
        recipe = value.__reduce_ex__(4)
    except TypeError:  # It cannot be copied, so it equals only itself.
        return id(value)
    return token([list(part) if isinstance(part, Iterator) else part for part in recipe], ancestors)
