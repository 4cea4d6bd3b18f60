"""The user's own modules: those from outside the Python installation.

A worker imports them from disk, and may have done so for an earlier call. What is here keeps it from running
other code, or with other settings, than the caller would.
"""

import os
import pickle
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from importlib.util import find_spec
from pathlib import Path, PurePath
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np
import psutil

_NOT_THE_USERS = ("__main__", "__mp_main__", "orchestrator", "searchers")
_SCALARS = (type(None), bool, int, float, str, bytes, np.bool_)
#: A variable with more elements than this is data, and not a setting.
_LARGEST_SETTING = 10_000
#: The start of a process is known to about this many seconds.
_CLOCK_ERROR = 2.0


class OutdatedModuleError(RuntimeError):
    """The file of a module is not the code that the caller has loaded."""


class SourceFile(NamedTuple):
    path: str
    #: When the file was last changed. None if it has gone.
    modified: float | None

    @classmethod
    def at(cls, path: str) -> "SourceFile":
        with suppress(OSError):
            return cls(path, os.path.getmtime(path))
        return cls(path, None)


class ModuleState(NamedTuple):
    """A module as the caller has it."""

    source: SourceFile
    #: Its public variables that hold plain data, each pickled.
    settings: dict[str, bytes]
    #: Whether its file has been edited since it was imported, so that the code there is different.
    is_outdated: bool


def sources() -> dict[str, SourceFile]:
    return {name: SourceFile.at(path) for name, _, path in _own_modules()}


def present_source(name: str, earlier: SourceFile) -> SourceFile | None:
    """What a module that the caller has not imported would be loaded from now."""
    if "." in name:  # Looking it up would import its package, which is checked itself.
        return SourceFile.at(earlier.path)
    spec = None if name in sys.modules else find_spec(name)
    return SourceFile.at(spec.origin) if spec and spec.origin else None


def snapshot() -> dict[str, ModuleState]:
    started, found = psutil.Process().create_time() - _CLOCK_ERROR, {}
    for name, module, path in _own_modules():
        source = SourceFile.at(path)
        # Another loader may have rewritten the code, which then never equals its file's.
        may_be_edited = type(module.__loader__) is SourceFileLoader and (source.modified or 0) > started
        found[name] = ModuleState(
            source, _settings(module), may_be_edited and _differs_from_file(module, path)
        )
    return found


def adopt(name: str, callers: ModuleState) -> None:
    """Give a module that this worker has imported the caller's settings."""
    if callers.is_outdated:
        raise OutdatedModuleError(
            f"{callers.source.path} has been edited since it was imported, so a worker would run other code "
            f"than your process. Call importlib.reload({name}), or restart Python."
        )
    module = sys.modules[name]
    own = _settings(module)
    for variable, value in callers.settings.items():
        if own.get(variable) != value:
            setattr(module, variable, pickle.loads(value))


def _own_modules() -> Iterator[tuple[str, ModuleType, str]]:
    folders = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    installed = tuple(folder + os.sep for folder in folders)
    for name, module in sys.modules.copy().items():
        path = getattr(module, "__dict__", {}).get("__file__")
        is_outside = isinstance(path, str) and not path.startswith(installed)
        if is_outside and name.split(".")[0] not in _NOT_THE_USERS:
            yield name, module, str(path)


def _settings(module: ModuleType) -> dict[str, bytes]:
    public = {name: value for name, value in vars(module).copy().items() if not name.startswith("_")}
    return {name: pickle.dumps(value) for name, value in public.items() if _is_plain(value)}


def _is_plain(value: Any) -> bool:
    """Whether it is a number, a text, a path, or a small array or container of such."""
    pending, size = [value], 0
    while pending and size <= _LARGEST_SETTING:
        each = pending.pop()
        if type(each) is np.ndarray and not each.dtype.hasobject:
            size += each.size
        elif type(each) in (tuple, list, set, frozenset, dict):
            size += len(each)
            if size <= _LARGEST_SETTING:
                pending += [*each, *each.values()] if type(each) is dict else each
        elif type(each) not in _SCALARS and not isinstance(each, PurePath | np.number):
            return False
    return size <= _LARGEST_SETTING


def _differs_from_file(module: ModuleType, path: str) -> bool:
    """Whether one of its functions or methods is no longer what the file says."""
    try:
        on_disk = set(_instructions_within(compile(Path(path).read_bytes(), path, "exec", dont_inherit=True)))
    except (OSError, SyntaxError, ValueError):
        return True
    members = list(vars(module).values())
    members += [value for kind in members if isinstance(kind, type) for value in vars(kind).values()]
    loaded = [each.__code__ for each in members if isinstance(each, FunctionType)]
    names = {name for name, *_ in on_disk}
    # A reload leaves behind the functions that the file no longer has, so only those that it has count.
    current = [code for code in loaded if code.co_filename == path and code.co_qualname in names]
    return any(not on_disk.issuperset(_instructions_within(code)) for code in current)


def _instructions_within(code: CodeType) -> Iterator[tuple[Any, ...]]:
    """What a piece of code and each piece nested in it does, whichever lines it is on."""
    constants = tuple(each for each in code.co_consts if not isinstance(each, CodeType))
    yield code.co_qualname, code.co_code, code.co_names, constants
    for each in code.co_consts:
        if isinstance(each, CodeType):
            yield from _instructions_within(each)
