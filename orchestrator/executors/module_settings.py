"""Reads the settings that one of the user's modules holds, and gives a worker's copy the caller's values.

A setting is a variable of the module, an attribute of one of its classes, or a function's default arguments.
"""

import pickle
from argparse import Namespace
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum
from pathlib import PurePath
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from orchestrator.results import pickles
from orchestrator.results.fingerprint import fingerprint
from orchestrator.results.fingerprint.code import is_users
from searchers.identity import is_estimator

#: Each setting's pickle, by the names that lead to it from the module. A table is not sent, and has its
#: fingerprint here. Anything else that cannot be sent has None.
Settings = dict[tuple[str, ...], bytes | str | None]

_ATOMS = (type(None), int, float, str, bytes, range, PurePath, Enum, np.bool_, np.number, np.ufunc)
_CONTAINERS = (tuple, list, set, frozenset, dict)
#: Classes and functions, numpy's included.
_NAMED = (type, FunctionType, type(np.mean))
#: A value with more elements than this is data, and not a setting.
_MAX_SIZE = 10_000
_ABSENT = object()

#: In a worker, by module: each owner, name and value that an earlier call's settings have replaced.
_replaced: dict[str, list[tuple[Any, str, Any]]] = {}


def read(module: ModuleType) -> Settings:
    variables = _variables(module, module.__name__, ())
    return {path: _pickled(value) or _table_fingerprint(path[-1], value) for path, value in variables}


def write(module: ModuleType, callers: Settings) -> list[str]:
    """Give the module the caller's values, in place of those of any earlier call.

    Returns the names of the tables that both have, but with other contents.
    """
    replaced = _replaced.setdefault(module.__name__, [])
    while replaced:
        owner, name, value = replaced.pop()
        setattr(owner, name, value)
        if value is _ABSENT:
            delattr(owner, name)
    own = read(module)
    # Private names often go together, as a flag `_loaded` does with a `_model` that cannot be sent.
    unsent = [path for path, value in callers.items() if not isinstance(value, bytes)]
    incomplete = any(isinstance(own.get(path, b""), bytes) for path in unsent)
    for path, pickled in callers.items():
        *parents, name = path
        if not isinstance(pickled, bytes) or own.get(path) == pickled or (incomplete and _is_private(name)):
            continue
        owner = module
        for parent in parents:
            owner = getattr(owner, parent, None)
        if owner is not None:
            owner = getattr(owner, "__func__", owner)
            old = getattr(owner, name) if name.startswith("__") else vars(owner).get(name, _ABSENT)
            setattr(owner, name, pickles.loads(pickled))
            replaced.append((owner, name, old))
    tables = [path for path in unsent if callers[path] and isinstance(own.get(path), str)]
    return [".".join(path) for path in tables if own[path] != callers[path]]


def _table_fingerprint(name: str, value: object) -> str | None:
    """A private table may be a buffer or a cache, which differs between processes without harm."""
    libraries = ("numpy", "pandas", "polars", "pyarrow", "scipy")
    if _is_private(name) or type(value).__module__.partition(".")[0] not in libraries:
        return None
    return fingerprint(value) if hasattr(value, "shape") and not isinstance(value, np.memmap) else None


def _is_private(name: str) -> bool:
    return name.startswith("_") and not name.endswith("__")


def _variables(owner: Any, module: str, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    for name, value in dict(vars(owner)).items():
        here = (*path, name)
        inner = value.__func__ if type(value) in (staticmethod, classmethod) else value
        is_definition = type(inner) is FunctionType or issubclass(type(inner), type)
        if is_definition and (inner.__module__, inner.__qualname__) == (module, ".".join(here)):
            if isinstance(inner, FunctionType):
                yield (*here, "__defaults__"), inner.__defaults__
                yield (*here, "__kwdefaults__"), inner.__kwdefaults__
            elif not issubclass(inner, Enum):
                yield from _variables(inner, module, here)
        elif not name.endswith("__") and type(value) is not ModuleType:
            yield here, value


def _pickled(value: object) -> bytes | None:
    with suppress(Exception):
        if not _is_small(value):
            return None
        # Plain pickle is much quicker, but can only name what a script or a notebook defines.
        with suppress(pickle.PicklingError, AttributeError):
            if b"__main__" not in (pickled := pickle.dumps(value)):
                return pickled
        return pickles.dumps(value)
    return None


def _is_small(value: object) -> bool:
    """Whether it is made only of a few numbers, strings, paths and named functions."""
    pending: list[Any] = [value]
    size = 0
    while pending and size <= _MAX_SIZE:
        each = pending.pop()
        kind = type(each)
        if issubclass(kind, _ATOMS):
            continue
        if kind is np.ndarray and not each.dtype.hasobject:
            size += each.size
        elif issubclass(kind, _CONTAINERS):
            size += len(each)
            if size <= _MAX_SIZE:
                pending += [*each, *each.values()] if isinstance(each, dict) else each
        elif issubclass(kind, _NAMED):
            # A lambda or a local function is sent by value, and would lose touch with its module's variables.
            if "<" in each.__qualname__ and each.__module__ != "__main__":
                return False
        elif kind in (SimpleNamespace, Namespace) or is_users(kind.__module__) or is_estimator(each):
            size += 1
            pending.append(vars(each))
        else:
            return False
    return size <= _MAX_SIZE
