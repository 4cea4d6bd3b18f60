"""Pickling of models and reports, which may be of classes defined in a script or a notebook."""

import io
import pickle
from types import FunctionType
from typing import Any

import cloudpickle


def dumps(value: Any) -> bytes:
    return bytes(cloudpickle.dumps(value))


def loads(payload: bytes) -> Any:
    return _Unpickler(io.BytesIO(payload)).load()


class _Unpickler(pickle.Unpickler):
    """Leaves the classes that this process already has as they are.

    cloudpickle recognises a class that comes home, but then overwrites its methods with the copies that
    travelled, and those no longer see the script's globals.
    """

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        if name != "_class_setstate" or "cloudpickle" not in module:
            return found

        def fill_if_empty(kind: type, state: Any) -> Any:
            defined = any(isinstance(value, FunctionType) for value in vars(kind).values())
            return kind if defined else found(kind, state)

        return fill_if_empty
