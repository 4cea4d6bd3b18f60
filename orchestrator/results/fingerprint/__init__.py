"""Content hashes that are the same in every process, by which a stored search recognises its inputs.

Values, parameters, the source of the user's classes and functions, and library versions count. Addresses,
memory layout, line numbers, comments, `n_jobs` and `verbose` do not. Nor does what the user's code calls or
reads as it runs: `executors/resume_check.py` finds a change there by redoing a stored fold.

To compare values within one process, use `searchers.identity.token`. It is much quicker, because it takes
classes and functions by identity, whereas a fingerprint must read their code. It is also free to change.
Fingerprints are stored in users' folders, and a search whose fingerprints change cannot be resumed: keep
every argument of `digest` in this package as it is.
"""

import inspect
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from enum import Enum
from functools import cached_property
from pathlib import PurePath
from types import FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from orchestrator.moved import STORED_NAMES
from orchestrator.results.fingerprint import code, estimators
from orchestrator.results.fingerprint.data import PLAIN, digest, of_data, of_items
from searchers.identity import is_estimator, pickle_recipe, survives_cloning

#: An instance of a subclass of these holds more than its `__dict__`.
_BUILT_IN = (list, tuple, set, frozenset, *PLAIN)
#: Objects from these modules belong to the running process, and say nothing about a model.
_RUNTIME_MODULES = {"logging", "os", "tempfile", "tqdm"}
_RUNTIME_MODULES |= {"threading", "queue", "multiprocessing", "concurrent", "ray"}
#: Begins a fingerprint that involves the user's code. Release 0.1.0 computed those otherwise, and unmarked.
USERS_MARK = "user:"


def fingerprint(obj: Any) -> str:
    """A hash of data, an estimator, a splitter, a scorer, or any container of those."""
    hasher = _Hasher()
    found = hasher.whole(obj)
    if hasher.met_callable:
        return f"{USERS_MARK}{_Hasher(with_held_values=False).whole(obj)}/{found}"
    return USERS_MARK + found if hasher.users_code else found


def without_held_values(found: str) -> str:
    """The part of a fingerprint that ignores what the user's functions enclose and callable objects hold."""
    return found.partition("/")[0]


def parts(estimator: Any) -> dict[str, str]:
    """A hash of each part, by names such as "parameter svc__C", "step svc" and "source of class Scaler"."""
    hasher = _Hasher()
    return hasher.parts(estimator) | hasher.dependencies()


def users_code(obj: Any) -> set[object]:
    """The user's own classes and functions that an object holds, at any depth."""
    hasher = _Hasher()
    hasher.visit(obj)
    return set(hasher.users_code)


class _Hasher:
    """Hashes objects, and gathers the classes and libraries that they refer to by name."""

    def __init__(self, with_held_values: bool = True) -> None:
        self._with_held_values = with_held_values
        #: Whether a function or a callable object of the user's was met.
        self.met_callable = False
        #: The user's classes and the code of the user's functions. It grows whenever one is met, even again.
        self.users_code: list[object] = []
        #: The ids of the objects that enclose the one being visited, to stop at cycles.
        self._path: list[int] = []
        #: The hashes of functions and classes, which are kept alive so that their ids stay theirs, and the
        #: user's code in each.
        self._seen: dict[int, tuple[str, Any, list[object]]] = {}
        #: Hashes by a name such as "source of class Scaler". Several things can have one name.
        self._named: dict[str, set[str]] = {}

    def whole(self, obj: Any) -> str:
        return digest(self.visit(obj), sorted(self.dependencies().items()))

    def visit(self, obj: Any, fitted: bool = False) -> str:
        """`fitted` says that cloning does not reach here, so what an estimator has learnt counts too."""
        if type(obj) in PLAIN:
            return digest(obj)
        if id(obj) in self._seen:
            found, _, inside = self._seen[id(obj)]
            self.users_code += inside[:1]
            return found
        if isinstance(obj, (type, FunctionType)):
            n_before = len(self.users_code)
            self._seen[id(obj)] = digest("recursion", obj.__name__), obj, []  # For code that holds itself.
            found = self._class(obj) if isinstance(obj, type) else self._function(obj)
            self._seen[id(obj)] = found, obj, self.users_code[n_before:]
            return found
        if id(obj) in self._path:
            return digest("cycle", len(self._path) - self._path.index(id(obj)))
        self._path.append(id(obj))
        try:
            return self._value(obj, fitted)
        finally:
            self._path.pop()

    def parts(self, obj: Any, fitted: bool = False, path: str = "", title: str = "class") -> dict[str, str]:
        """An estimator's class and each of its parameters, down through the estimators that it holds."""
        if not is_estimator(obj):
            return {title if path else "definition": self._marked(obj, fitted)}
        found = {title: self.visit(type(obj))}
        prefix = f"{path}__" if path else ""
        owner = f" of {path}" if path else ""
        if survives_cloning(obj):
            return found | {f"fitted state{owner}": self._marked(vars(obj), fitted=True)}
        for name, value in estimators.parameters(obj).items():
            if steps := estimators.named_steps(value):
                found[f"parameter {prefix}{name}"] = self._marked([(step[0], *step[2:]) for step in steps])
                for step, inner, *_ in steps:
                    found |= self.parts(inner, fitted, prefix + step, f"step {prefix}{step}")
            else:
                found |= self.parts(value, fitted, prefix + name, f"parameter {prefix}{name}")
        for name, value in estimators.state(obj, fitted).items():
            found[name + owner] = self._marked(value, fitted=True)
        return found

    def _marked(self, obj: Any, fitted: bool = False) -> str:
        n_before = len(self.users_code)
        found = self.visit(obj, fitted)
        return USERS_MARK + found if len(self.users_code) > n_before else found

    def dependencies(self) -> dict[str, str]:
        """The user's classes, and the libraries, that were met so far."""
        return {
            name: min(found) if len(found) == 1 else digest(sorted(found))
            for name, found in self._named.items()
        }

    def _note(self, name: str, found: str) -> None:
        self._named.setdefault(name, set()).add(found)

    def _value(self, obj: Any, fitted: bool) -> str:
        def visit(inner: Any) -> str:
            return self.visit(inner, fitted)

        if type(obj).__module__.partition(".")[0] in _RUNTIME_MODULES or obj is estimators.global_generator():
            return digest(type(obj).__name__)
        if type(obj) in (list, tuple):
            return digest(type(obj).__name__, of_items(obj, visit))
        if isinstance(obj, (set, frozenset)):
            return digest("set", sorted(map(visit, obj)))
        if isinstance(obj, Mapping) and (isinstance(obj, dict) or not code.is_users(type(obj).__module__)):
            fallback = visit(_missing_key_handler(obj))
            return digest("dict", fallback, sorted((visit(k), visit(v)) for k, v in obj.items()))
        if isinstance(obj, ModuleType):
            if not code.is_users(obj.__name__):
                return self._library(obj.__name__, "")
            self.users_code.append(obj)
            return "module"
        if isinstance(obj, MethodType):
            return digest(visit(obj.__func__), self.visit(obj.__self__, fitted=True))
        if found := of_data(obj, visit):
            return found
        if is_estimator(obj):
            return digest(sorted(self.parts(obj, fitted).items()))
        return self._object(obj)

    def _object(self, obj: Any) -> str:
        kind = type(obj)
        if isinstance(obj, Enum):
            return digest(kind.__name__, self.visit(obj.value))
        if isinstance(obj, PurePath):
            return digest(kind.__name__, obj.as_posix())
        if kind is SimpleNamespace or code.is_users(kind.__module__):
            has_more = isinstance(obj, _BUILT_IN) or not hasattr(obj, "__dict__") or hasattr(obj, "__slots__")
            state = _pickled_state(obj) if has_more else vars(obj)
            state = self._held(state) if callable(obj) and not has_more else state
            return digest(self.visit(kind), self.visit(state, fitted=True))
        if estimators.is_request(obj):
            return self.visit(estimators.requests(obj))
        if hasattr(kind, "get_n_splits"):
            # No version: the folds that a splitter made are stored.
            return digest(kind.__name__, self.visit(vars(obj)))
        if hasattr(kind, "__array__"):
            with suppress(TypeError, ValueError, RuntimeError):
                return digest(self.visit(kind), self.visit(np.asarray(obj)))
        return digest(self.visit(kind), self.visit(_pickled_state(obj), fitted=True))

    def _library(self, module: str, name: str) -> str:
        module, name = STORED_NAMES.get((module, name), (module, name))
        top = module.partition(".")[0]
        if version := code.library_version(top):
            self._note(f"version of {top}", version)
        # A library's private modules move from release to release, so only its top-level name counts.
        return digest(top, name) if name and "._" in module else digest(module, name)

    def _class(self, cls: type) -> str:
        if not code.is_users(cls.__module__):
            return self._library(cls.__module__, cls.__qualname__)
        self.users_code.append(cls)
        methods = [
            (name, [self._method(function) for function in functions])
            for name, member in sorted(vars(cls).items())
            if (functions := _functions(member))
        ]
        self._note(f"source of class {cls.__name__}", digest(list(map(self.visit, cls.__bases__)), methods))
        return digest("class", cls.__name__)

    def _method(self, function: FunctionType) -> str:
        """Its source, under any decorators. Like a global, what it encloses may be a log or a counter."""
        inner = inspect.unwrap(function)
        if not isinstance(inner, FunctionType) or not _is_users(inner):
            return self.visit(function)
        return self._source(inner)

    def _function(self, function: FunctionType) -> str:
        """What it encloses counts, since that tells apart the functions that one factory makes."""
        if not _is_users(function):
            return self._library_function(function)
        self.users_code.append(function.__code__)
        return digest(self._source(function), self.visit(self._held(dict(_cells(function))), fitted=True))

    def _held(self, values: dict[str, Any]) -> dict[str, Any]:
        self.met_callable = True
        return {name: value for name, value in values.items() if self._with_held_values or callable(value)}

    def _source(self, function: FunctionType) -> str:
        self._note("version of Python", f"{sys.version_info.major}.{sys.version_info.minor}")
        defaults = self.visit([function.__defaults__, function.__kwdefaults__], fitted=True)
        return digest(code.source_digest(function.__code__), defaults)

    def _library_function(self, function: FunctionType) -> str:
        """Its name, and what it wraps: a library's decorator may hold the user's code."""
        inside = [getattr(function, "__wrapped__", None)]
        if inside == [None] and "<locals>" in function.__code__.co_qualname:
            inside += [value for _, value in _cells(function)]
        name = self._library(function.__globals__["__name__"], function.__qualname__.rpartition(".")[2])
        return digest(name, self.visit(inside, fitted=True))


def _is_users(function: FunctionType) -> bool:
    return code.is_users(function.__globals__.get("__name__"), function.__globals__.get("__file__"))


def _missing_key_handler(mapping: Mapping[Any, Any]) -> list[Any]:
    """What answers for the keys that a mapping such as a `defaultdict` does not hold."""
    if not hasattr(type(mapping), "__missing__"):
        return []
    return [type(mapping), getattr(mapping, "default_factory", None)]


def _functions(member: Any) -> list[FunctionType]:
    """The functions behind an attribute of a class."""
    if isinstance(member, property):
        return [f for f in (member.fget, member.fset) if isinstance(f, FunctionType)]
    if isinstance(member, cached_property):
        member = member.func
    while not isinstance(member, FunctionType) and hasattr(member, "__wrapped__"):
        member = member.__wrapped__
    return [member] if isinstance(member, FunctionType) else []


def _cells(function: FunctionType) -> Iterator[tuple[str, Any]]:
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not assigned yet
            yield name, cell.cell_contents


def _pickled_state(obj: Any) -> Any:
    """What pickling would keep. Locks, files, generators and such count only by their attributes."""
    recipe = pickle_recipe(obj)
    if recipe is None:
        return getattr(obj, "__dict__", None)
    if isinstance(recipe, str):
        return recipe, getattr(obj, "__wrapped__", None)
    return recipe[1:]  # Without the function that rebuilds the object, since its class is hashed.
