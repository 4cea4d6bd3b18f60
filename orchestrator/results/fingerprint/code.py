"""Whether code is the user's or a library's, and a hash of a function's own source.

The source is read in its compiled form, which has no comments or docstrings. Its text may not exist, as under
`python -c` or in an unpickled class, or may have been edited since the import.
"""

import dis
import site
import sys
import sysconfig
from bisect import bisect_left
from functools import cache
from importlib import metadata
from pathlib import Path
from types import CodeType

from orchestrator.results.fingerprint.data import digest
from orchestrator.results.versions import imported_version

_OURS = {"orchestrator", "searchers"}
#: These hold the data, which is hashed by value, so that upgrading them does not end a stored search.
_UNVERSIONED = {"numpy", "pandas", "pyarrow", "polars", *_OURS, *sys.stdlib_module_names}

#: Instructions that depend on the layout of lines, or on whether an import is in the same notebook cell.
_LAYOUT = {"NOP", "EXTENDED_ARG", "PUSH_NULL"}
_JUMPS = {*dis.hasjrel, *dis.hasjabs}


def source_digest(code: CodeType) -> str:
    """What the function calls or reads counts by name only."""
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
        return source_digest(value)
    return ascii(sorted(map(ascii, value)) if isinstance(value, frozenset) else value)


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
