"""Content hashes that are the same in every process, by which a stored search recognises its inputs.

What can change a result counts: values, parameters, the user's own code, and library versions. Addresses,
memory layout, line numbers, comments, call counters, `n_jobs` and `verbose` do not.

To compare values within one process, use `searchers.identity.token`. It is much quicker, because it takes
classes and functions by identity, whereas a fingerprint must read their code. It is also free to change.
Fingerprints are stored in users' folders, and a search whose fingerprints change cannot be resumed: keep
every argument of `digest` in this package as it is.
"""

import importlib
import importlib.util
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
_CODE = (type, FunctionType, ModuleType)
#: Objects from these modules belong to the running process, and say nothing about a model.
_RUNTIME_MODULES = {"logging", "os", "tempfile", "tqdm"}
_RUNTIME_MODULES |= {"threading", "queue", "multiprocessing", "concurrent", "ray"}


def fingerprint(obj: Any) -> str:
    """A hash of data, an estimator, a splitter, a scorer, or any container of those."""
    hasher = _Hasher()
    return digest(hasher.visit(obj), sorted(hasher.dependencies().items()))


def parts(estimator: Any) -> dict[str, str]:
    """A hash of each part, by names such as "parameter svc__C", "step svc" and "source of class Scaler"."""
    hasher = _Hasher()
    return hasher.parts(estimator) | hasher.dependencies()


class _Hasher:
    """Hashes objects, and gathers the classes, constants and libraries that they refer to by name."""

    def __init__(self) -> None:
        #: The ids of the objects that enclose the one being visited, to stop at cycles.
        self._path: list[int] = []
        #: The hashes of functions and classes, which are kept alive so that their ids stay theirs.
        self._seen: dict[int, tuple[str, Any]] = {}
        #: Hashes by a name such as "source of class Scaler". Several things can have one name.
        self._named: dict[str, set[str]] = {}
        #: The global values and class attributes that the user's code reads, by name and id.
        self._constants: dict[tuple[str, int], Any] = {}
        #: The variables that the user's code changes, written as in `CodeSummary.changed`.
        self._changed: set[str] = set()
        #: For an object that functions refer to by name, the methods that they may call on it.
        self._called: dict[int, set[str]] = {}

    def visit(self, obj: Any, fitted: bool = False) -> str:
        """`fitted` says that cloning does not reach here, so what an estimator has learnt counts too."""
        if type(obj) in PLAIN:
            return digest(obj)
        if id(obj) in self._seen:
            return self._seen[id(obj)][0]
        if isinstance(obj, (type, FunctionType)):
            self._seen[id(obj)] = digest("recursion", obj.__name__), obj  # For code that refers to itself.
            found = self._class(obj) if isinstance(obj, type) else self._function(obj)
            self._seen[id(obj)] = found, obj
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
            return {title if path else "definition": self.visit(obj, fitted)}
        found = {title: self.visit(type(obj))}
        prefix = f"{path}__" if path else ""
        owner = f" of {path}" if path else ""
        if survives_cloning(obj):
            return found | {f"fitted state{owner}": self.visit(vars(obj), fitted=True)}
        for name, value in estimators.parameters(obj).items():
            if steps := estimators.named_steps(value):
                found[f"parameter {prefix}{name}"] = self.visit([(step[0], *step[2:]) for step in steps])
                for step, inner, *_ in steps:
                    found |= self.parts(inner, fitted, prefix + step, f"step {prefix}{step}")
            else:
                found |= self.parts(value, fitted, prefix + name, f"parameter {prefix}{name}")
        for name, value in estimators.state(obj, fitted).items():
            found[name + owner] = self.visit(value, fitted=True)
        return found

    def dependencies(self) -> dict[str, str]:
        """The user's classes, functions and constants, and the libraries, that were met so far."""
        hashes: dict[tuple[str, int], str] = {}
        # A constant can lead to more code, and that to more constants.
        while waiting := [key for key in self._constants if key not in hashes and self._is_constant(key)]:
            hashes |= {key: self.visit(self._constants[key], fitted=True) for key in waiting}
        for key in filter(self._is_constant, hashes):
            self._note(f"value of {key[0]}", hashes[key])
        return {
            name: min(found) if len(found) == 1 else digest(sorted(found))
            for name, found in self._named.items()
        }

    def _is_constant(self, key: tuple[str, int]) -> bool:
        owner, _, last = key[0].rpartition(".")
        names = [f".{last}", f"self.{last}"] if owner else [last]
        return self._changed.isdisjoint(names) or _always_counts(self._constants[key])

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
            return "module" if code.is_users(obj.__name__) else self._library(obj.__name__, "")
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
            return digest(self.visit(kind), self.visit(self._lasting_state(obj), fitted=True))
        if estimators.is_request(obj):
            return self.visit(estimators.requests(obj))
        if hasattr(kind, "get_n_splits"):
            # No version: the folds that a splitter made are stored.
            return digest(kind.__name__, self.visit(vars(obj)))
        if hasattr(kind, "__array__"):
            with suppress(TypeError, ValueError, RuntimeError):
                return digest(self.visit(kind), self.visit(np.asarray(obj)))
        return digest(self.visit(kind), self.visit(_pickled_state(obj), fitted=True))

    def _lasting_state(self, obj: Any) -> Any:
        """What an object of the user's holds, without the counters and logs that using it changes."""
        if isinstance(obj, _BUILT_IN) or not hasattr(obj, "__dict__") or hasattr(obj, "__slots__"):
            return _pickled_state(obj)
        self.visit(type(obj))
        changed = code.changed_by(type(obj), {"__call__", "split", *self._called.get(id(obj), ())})
        return {
            name: value
            for name, value in vars(obj).items()
            if _always_counts(value) or (name not in changed and f".{name}" not in self._changed)
        }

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
        members = {name: _functions(member) for name, member in sorted(vars(cls).items())}
        for functions in members.values():
            for function in functions:
                self._changed |= code.summarize(inspect.unwrap(function).__code__).changed
        methods = [
            (name, list(map(self.visit, functions))) for name, functions in members.items() if functions
        ]
        for name, member in vars(cls).items():
            if not members[name] and not name.startswith(("__", "_abc_")):
                self._refer(f"{cls.__name__}.{name}", member)
        self._note(f"source of class {cls.__name__}", digest(list(map(self.visit, cls.__bases__)), methods))
        return digest("class", cls.__name__)

    def _function(self, function: FunctionType) -> str:
        namespace = function.__globals__
        if not code.is_users(namespace.get("__name__"), namespace.get("__file__")):
            return self._library_function(function)
        summary = code.summarize(function.__code__)
        self._changed |= summary.changed
        self._note("version of Python", f"{sys.version_info.major}.{sys.version_info.minor}")
        enclosed = {
            k: value for k, value in _cells(function) if k not in self._changed or _always_counts(value)
        }
        for name, value in vars(function).items():
            self._refer(f"{function.__name__}.{name}", value)
        used = {name: namespace[name] for name in sorted(summary.globals) if name in namespace}
        for value in [*used.values(), *enclosed.values()]:
            self._called.setdefault(id(value), set()).update(summary.attributes - {"__init__"})
        referred = [(name, self._refer(name, value)) for name, value in used.items()]
        for module in [*used.values(), *enclosed.values(), *_users_modules(summary.imports)]:
            referred += self._members(module, summary.attributes, set())
        defaults = self.visit([function.__defaults__, function.__kwdefaults__], fitted=True)
        found = digest(summary.digest, defaults, self.visit(enclosed, fitted=True), referred)
        is_method = "." in function.__qualname__.rpartition("<locals>.")[2]
        if not is_method:  # A method is named by its class.
            self._note(f"source of function {function.__name__}", summary.digest)
        return found

    def _library_function(self, function: FunctionType) -> str:
        """Its name, and what it wraps: a library's decorator may hold the user's code."""
        inside = [getattr(function, "__wrapped__", None)]
        if inside == [None] and "<locals>" in function.__code__.co_qualname:
            inside += [value for _, value in _cells(function)]
        name = self._library(function.__globals__["__name__"], function.__qualname__.rpartition(".")[2])
        return digest(name, self.visit(inside, fitted=True))

    def _refer(self, name: str, value: Any) -> str:
        """Code is hashed in place. A value waits until it is known whether some code changes it."""
        if isinstance(value, _CODE):
            return self.visit(value)
        if not name.endswith("__") and not isinstance(value, Iterator) and not _is_library_descriptor(value):
            self._constants[name, id(value)] = value
        return "value"

    def _members(self, module: Any, names: frozenset[str], seen: set[str]) -> list[tuple[str, str]]:
        """What code reaches as `module.name` in the user's own modules."""
        is_users_module = isinstance(module, ModuleType) and code.is_users(module.__name__)
        if not is_users_module or module.__name__ in seen:
            return []
        seen.add(module.__name__)
        found = []
        for name in sorted(names & vars(module).keys()):
            member = vars(module)[name]
            found.append((name, self._refer(f"{module.__name__}.{name}", member)))
            found += self._members(member, names, seen)
        return found


def _always_counts(value: Any) -> bool:
    """Code and pandas tables are never taken for counters or logs: a table's `add`, for one, only reads."""
    return isinstance(value, _CODE) or hasattr(type(value), "iloc")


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


def _is_library_descriptor(value: Any) -> bool:
    """A descriptor that Python or a library put on a class, such as scikit-learn's `set_fit_request`."""
    return (
        hasattr(type(value), "__get__") and not callable(value) and not code.is_users(type(value).__module__)
    )


def _cells(function: FunctionType) -> Iterator[tuple[str, Any]]:
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not assigned yet
            yield name, cell.cell_contents


def _users_modules(names: frozenset[str]) -> Iterator[ModuleType]:
    """The user's modules that a function imports as it runs."""
    for name in sorted(names):
        with suppress(ImportError, ValueError):
            spec = importlib.util.find_spec(name.partition(".")[0])
            if spec and spec.has_location and code.is_users(spec.name, spec.origin):
                yield importlib.import_module(name)


def _pickled_state(obj: Any) -> Any:
    """What pickling would keep. Locks, files, generators and such count only by their attributes."""
    recipe = pickle_recipe(obj)
    if recipe is None:
        return getattr(obj, "__dict__", None)
    if isinstance(recipe, str):
        return recipe, getattr(obj, "__wrapped__", None)
    return recipe[1:]  # Without the function that rebuilds the object, since its class is hashed.
