"""Recognises an estimator by the names of its classes, so that optional libraries are never imported."""

from collections.abc import Container
from typing import Any

_LIBRARIES = ("sklearn", "lightgbm", "xgboost")


def known_class(estimator: Any, names: Container[str]) -> type | None:
    """The estimator's nearest class in `names`. A stranger's class that only shares a name is not one."""
    for cls in type(estimator).__mro__:
        if cls.__name__ in names and cls.__module__.partition(".")[0] in _LIBRARIES:
            return cls
    return None
