"""Pickling of models and reports, which may be of classes defined in a script or a notebook."""

import io
import pickle
from functools import partial
from types import FunctionType
from typing import Any

import cloudpickle

from orchestrator.results.moved import PRESENT_NAMES


def dumps(value: Any) -> bytes:
    return bytes(cloudpickle.dumps(value))


def dumps_unfitted(value: Any) -> bytes:
    """Also for estimators whose constructor makes what cannot be pickled, such as a lock or a connection."""
    try:
        return dumps(value)
    except Exception:
        _Rebuilder(file := io.BytesIO()).dump(value)
        return file.getvalue()


class _Rebuilder(cloudpickle.Pickler):  # type: ignore[misc]
    """Has such an estimator constructed again, as `clone` does."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type) or not hasattr(type(value), "get_params"):
            return super().reducer_override(value)
        params = value.get_params(deep=False)
        made = {name for name, each in vars(value).items() if name not in params and not _can_pickle(each)}
        kind: Any = type(value)
        construct = partial(kind, **params)
        if not made or not made <= vars(construct()).keys():
            return super().reducer_override(value)
        return construct, (), {name: each for name, each in vars(value).items() if name not in made}


def _can_pickle(value: Any) -> bool:
    try:
        dumps(value)
    except Exception:
        return False
    return True


def loads(payload: bytes) -> Any:
    return _Unpickler(io.BytesIO(payload)).load()


class _Unpickler(pickle.Unpickler):
    """Finds our classes that have moved, and leaves the classes that this process already has as they are.

    cloudpickle recognises a class that comes home, but then overwrites its methods with the copies that
    travelled, and those no longer see the script's globals.
    """

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(*PRESENT_NAMES.get((module, name), (module, name)))
        if name != "_class_setstate" or "cloudpickle" not in module:
            return found

        def fill_if_empty(kind: type, state: Any) -> Any:
            defined = any(isinstance(value, FunctionType) for value in vars(kind).values())
            return kind if defined else found(kind, state)

        return fill_if_empty
