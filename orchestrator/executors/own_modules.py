"""Keeps workers in step with the user's own modules, which are those from outside the Python installation.

A worker imports them from disk, and a warm one may have done so for an earlier call. Either way it could run
other code than the caller has loaded, or see other values in the module's variables.
"""

import inspect
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import psutil

from orchestrator.executors import module_settings
from orchestrator.executors.process_state import installation_folders

_NOT_THE_USERS = ("__main__", "__mp_main__", "orchestrator", "searchers")
#: The start time of a process is accurate to about this many seconds.
_START_TIME_ERROR = 2.0
#: A modification time that matches no real one, for a file whose imported version is not known.
_UNKNOWN_VERSION = 0.0


class OutdatedModuleError(RuntimeError):
    """A worker's import of a module does not give the code or the tables that the caller has."""


class SourceFile(NamedTuple):
    """One version of a module's file."""

    path: str
    #: When the file was last changed. None if it has gone.
    modified: float | None

    @classmethod
    def at(cls, path: str) -> "SourceFile":
        with suppress(OSError):
            return cls(path, os.path.getmtime(path))
        return cls(path, None)

    def imported_after(self, moment: float) -> "SourceFile":
        """The version that a process has if it imported the file at some time after `moment`."""
        if self.changed_since(moment):  # The import may have come before the change or after it.
            return self._replace(modified=_UNKNOWN_VERSION)
        return self

    def changed_since(self, moment: float) -> bool:
        return self.modified is not None and self.modified >= moment


class ModuleState(NamedTuple):
    """A module as the caller has it."""

    source: SourceFile
    settings: module_settings.Settings
    #: Whether its file has been edited since it was imported, so that the code there is different.
    is_outdated: bool


def source_files() -> dict[str, SourceFile]:
    """The files of the user's modules that this process has imported."""
    return {name: SourceFile.at(path) for name, _, path in _own_modules()}


def are_current(imported: Mapping[str, SourceFile], callers: Mapping[str, ModuleState]) -> bool:
    """Whether a worker has `imported` only the versions that the caller has, or would get by importing."""
    return all(source == _callers_source(name, source, callers) for name, source in imported.items())


def _callers_source(name: str, workers: SourceFile, callers: Mapping[str, ModuleState]) -> SourceFile | None:
    if name in callers:
        return callers[name].source
    if "." in name:  # `find_spec` would import its package. That package is checked under its own name.
        return SourceFile.at(workers.path)
    spec = None if name in sys.modules else find_spec(name)
    return SourceFile.at(spec.origin) if spec and spec.origin else None


def snapshot() -> dict[str, ModuleState]:
    """The state of the user's modules in this process, by name."""
    started = psutil.Process().create_time() - _START_TIME_ERROR
    states = {}
    for name, module, path in _own_modules():
        source = SourceFile.at(path)
        # Another loader, such as pytest's, may have rewritten the code, which then never equals its file's.
        may_be_edited = type(module.__loader__) is SourceFileLoader and source.changed_since(started)
        is_outdated = may_be_edited and _differs_from_file(module, path)
        states[name] = ModuleState(source, module_settings.read(module), is_outdated)
    return states


def copy_settings(name: str, callers: ModuleState) -> None:
    """Set the variables of a module that this worker has imported to the caller's values."""
    if callers.is_outdated:
        raise OutdatedModuleError(
            f"{callers.source.path} has been edited since it was imported, so a worker would run other code "
            f"than your process. Call importlib.reload({name}), or restart Python."
        )
    if tables := module_settings.write(sys.modules[name], callers.settings):
        raise OutdatedModuleError(
            f"{name}.{tables[0]} is not the table that importing {name} gives, so a worker would use other "
            "data than your process. Pass it as a parameter of the estimator or the scorer."
        )


def _own_modules() -> Iterator[tuple[str, ModuleType, str]]:
    installed = tuple(folder + os.sep for folder in installation_folders())
    for name, module in sys.modules.copy().items():
        path = getattr(module, "__dict__", {}).get("__file__")
        is_outside = isinstance(path, str) and not path.startswith(installed)
        if is_outside and name.split(".")[0] not in _NOT_THE_USERS:
            yield name, module, str(path)


def _differs_from_file(module: ModuleType, path: str) -> bool:
    """Whether one of the module's functions or methods differs from its definition in the file.

    Values need not be compared, since a worker is given the caller's.
    """
    try:
        on_disk = set(_instructions_within(compile(Path(path).read_bytes(), path, "exec", dont_inherit=True)))
    except (OSError, SyntaxError, ValueError):
        return True
    members = list(vars(module).values())
    members += [value for kind in members if isinstance(kind, type) for value in vars(kind).values()]
    members += [each.fget for each in members if type(each) is property]
    members += [each.__wrapped__ for each in members if type(each) in (staticmethod, classmethod)]
    functions = [each for each in members if isinstance(each, FunctionType)]
    inner = [each for each in map(inspect.unwrap, functions) if isinstance(each, FunctionType)]
    loaded = [each.__code__ for each in functions + inner]
    names = {name for name, *_ in on_disk}
    # A reload leaves behind the functions that the file no longer has, so only those that it has count.
    current = [code for code in loaded if code.co_filename == path and code.co_qualname in names]
    return any(not on_disk.issuperset(_instructions_within(code)) for code in current)


def _instructions_within(code: CodeType) -> Iterator[tuple[Any, ...]]:
    """The bytecode of `code` and of everything nested in it, without line numbers."""
    constants = tuple(each for each in code.co_consts if not isinstance(each, CodeType))
    yield code.co_qualname, code.co_code, code.co_names, constants
    for each in code.co_consts:
        if isinstance(each, CodeType):
            yield from _instructions_within(each)
