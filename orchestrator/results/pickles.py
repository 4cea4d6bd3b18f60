"""Pickling of models and workers' messages, whose classes may be defined in a script or a notebook.

This module uses a private name of cloudpickle, which `tests/integration/test_private_names.py` checks.
"""

import io
import pickle
from functools import partial
from types import FunctionType
from typing import Any

import cloudpickle

from searchers.identity import is_estimator


def dumps(value: Any) -> bytes:
    return bytes(cloudpickle.dumps(value))


def dumps_unfitted(value: Any) -> bytes:
    """Like `dumps`, but also takes an estimator whose constructor makes a lock, a connection or the like."""
    try:
        return dumps(value)
    except Exception:
        file = io.BytesIO()
        _RebuildingPickler(file).dump(value)
        return file.getvalue()


class _RebuildingPickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Leaves out an estimator's unpicklable attributes if its constructor makes them again, as in `clone`."""

    def reducer_override(self, value: Any) -> Any:
        if not is_estimator(value):
            return super().reducer_override(value)
        params = value.get_params(deep=False)
        state = vars(value)
        left_out = {name for name in state if name not in params and not _can_pickle(state[name])}
        kind: Any = type(value)
        construct = partial(kind, **params)
        if not left_out or not left_out <= vars(construct()).keys():
            return super().reducer_override(value)
        return construct, (), {name: state[name] for name in state if name not in left_out}


def _can_pickle(value: Any) -> bool:
    try:
        dumps(value)
    except Exception:
        return False
    return True


def loads(payload: bytes) -> Any:
    return _Unpickler(io.BytesIO(payload)).load()


class _Unpickler(pickle.Unpickler):
    """Leaves the classes that this process already has as they are.

    cloudpickle recognises a class that this process pickled by value, but overwrites its methods with the
    unpickled copies, which do not see the script's globals.
    """

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        if name != "_class_setstate" or "cloudpickle" not in module:
            return found

        def fill_if_empty(kind: type, state: Any) -> Any:
            defined = any(isinstance(value, FunctionType) for value in vars(kind).values())
            return kind if defined else found(kind, state)

        return fill_if_empty
