"""Hashes of compiled code, the names that it uses, and whether it is the user's or a library's.

Bytecode is read rather than source, because it is what runs: a notebook or a pickled class has no source
file, and a file may have been edited since it was imported.
"""

import dis
import inspect
import site
import sys
import sysconfig
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from importlib import metadata
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any, NamedTuple

from orchestrator.results.fingerprint.data import digest
from orchestrator.results.versions import imported_version

_OURS = {"orchestrator", "searchers"}
#: These hold the data, which is hashed by value, so that upgrading them does not end a stored search.
_UNVERSIONED = {"numpy", "pandas", "pyarrow", "polars", *_OURS, *sys.stdlib_module_names}

#: Instructions that depend on the layout of lines, or on whether an import is in the same notebook cell.
_LAYOUT = {"NOP", "EXTENDED_ARG", "PUSH_NULL"}
_JUMPS = {*dis.hasjrel, *dis.hasjabs}
#: Methods that change a container.
_MUTATORS = {"append", "appendleft", "extend", "insert", "add", "update", "setdefault", "clear", "put"}
_MUTATORS |= {"pop", "popleft", "popitem", "remove", "discard"}


class CodeSummary(NamedTuple):
    """The hash of a function's code and the names that it uses, nested functions included."""

    digest: str
    globals: frozenset[str]
    attributes: frozenset[str]
    imports: frozenset[str]
    #: The counters, logs and caches that the code changes: "name" for a global or enclosed variable,
    #: ".name" for an attribute of one or of a class, "self.name" for a container held by `self`, and
    #: "self.name=" for an assignment on `self`.
    changed: frozenset[str]


@lru_cache(maxsize=1024)
def summarize(code: CodeType) -> CodeSummary:
    steps = [step for inner in _nested(code) for step in dis.get_instructions(inner)]

    def names(*operations: str) -> frozenset[str]:
        return frozenset(step.argval for step in steps if step.opname in operations)

    changes = {change for inner in _nested(code) for change in _changes(inner, code.co_freevars)}
    rebound = names("STORE_GLOBAL") | (names("STORE_DEREF") & set(code.co_freevars))
    return CodeSummary(
        _digest(code),
        names("LOAD_GLOBAL", "LOAD_NAME"),
        names("LOAD_ATTR", "LOAD_METHOD", "IMPORT_FROM"),
        names("IMPORT_NAME"),
        rebound | changes,
    )


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _digest(code: CodeType) -> str:
    steps = [step for step in dis.get_instructions(code) if step.opname not in _LAYOUT]
    offsets = [step.offset for step in steps]
    program = [
        (
            step.opname.replace("LOAD_METHOD", "LOAD_ATTR"),
            bisect_left(offsets, step.argval) if step.opcode in _JUMPS else _argument(step, code),
        )
        for step in steps
    ]
    handlers = [
        [bisect_left(offsets, offset) for offset in (entry.start, entry.end, entry.target)]
        for entry in getattr(dis.Bytecode(code), "exception_entries", ())
    ]
    return digest(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount], program, handlers)


def _argument(step: dis.Instruction, code: CodeType) -> str:
    value = code.co_consts[step.arg or 0] if step.opcode in dis.hasconst else step.argval
    if isinstance(value, CodeType):
        return _digest(value)
    return ascii(sorted(map(ascii, value)) if isinstance(value, frozenset) else value)


def _changes(code: CodeType, enclosed: tuple[str, ...]) -> Iterator[str]:
    """What `a.b.append(x)`, `a.b[i] = x` and `a.b = x` change, unless `a` is a local variable.

    The instructions of one such expression all start at the same place in the source, which links them.
    """
    chains: dict[Any, list[dis.Instruction]] = {}
    for step in dis.get_instructions(code):
        start = (step.positions.lineno, step.positions.col_offset) if step.positions else None
        chain = chains.setdefault(start, [])
        assigns = step.opname == "STORE_ATTR"
        mutates = step.opname in ("LOAD_ATTR", "LOAD_METHOD") and step.argval in _MUTATORS
        if chain and (assigns or mutates or step.opname in ("STORE_SUBSCR", "DELETE_SUBSCR")):
            root, *path = [link.argval for link in chain]
            if assigns:
                path.append(step.argval)
            if root == "self" and "__class__" not in path:
                if path:
                    yield f"self.{path[0]}=" if assigns else f"self.{path[0]}"
            elif chain[0].opname == "LOAD_GLOBAL" or root in (*enclosed, "cls", "self"):
                yield f".{path[-1]}" if path else root
        elif step.opname.startswith("LOAD_") and step.opname != "LOAD_CONST" and isinstance(step.argval, str):
            chain.append(step)


def changed_by(cls: type, methods: Iterable[str]) -> set[str]:
    """The attributes of an instance that calling these methods changes."""
    members = [inspect.getattr_static(cls, name, None) for name in methods]
    functions = [member for member in members if isinstance(member, FunctionType)]
    changes = {name for function in functions for name in summarize(function.__code__).changed}
    return {name.removeprefix("self.").rstrip("=") for name in changes if name.startswith("self.")}


def is_users(module: str | None, file: str | None = None) -> bool:
    """Whether a module is the user's own, rather than Python's or an installed library's."""
    top = (module or "").partition(".")[0]
    if top == "__main__":
        return True
    if top in _OURS:
        return False
    if file := file or getattr(sys.modules.get(module or ""), "__file__", None):
        return not _is_installed(file)
    if file := getattr(sys.modules.get(top), "__file__", None):
        return not _is_installed(file)
    return top not in sys.stdlib_module_names


@cache
def _is_installed(file: str) -> bool:
    path = Path(file).resolve()
    roots = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    in_root = any(
        path.is_relative_to(Path(root).resolve()) for root in roots if Path(root) != Path(sys.prefix)
    )
    return in_root or not {"site-packages", "dist-packages"}.isdisjoint(path.parts)


def library_version(top: str) -> str | None:
    """The version of the installed library with this import name, or None if it does not count."""
    if top in _UNVERSIONED:
        return None
    if (version := imported_version(top)) is not None:
        return version
    return ", ".join(sorted({metadata.version(name) for name in _distributions().get(top, ())})) or None


_distributions = cache(metadata.packages_distributions)
