"""List the files on this machine that a sweep needs, without importing any of them."""

import ast
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from orchestrator.cli.errors import InputError
from orchestrator.cli.sweep_file.schema import SweepSpec

_IMPORTING_KEYS = ("estimator", "function", "splitter")


@dataclass(frozen=True)
class LocalFiles:
    """What has to travel with a sweep file. All paths are absolute."""

    modules: list[Path]
    """Python files under the sweep's folder."""
    data: dict[str, Path]
    """Tables, by their `path` as written; they may lie outside the folder. URIs are not listed."""
    packages: list[str]
    """The other top-level packages that the file or its modules import."""


def local_files(spec: SweepSpec) -> LocalFiles:
    """Find the tables and modules that the file names, and the local modules that those import."""
    data = {}
    for table in spec.data:
        location = spec.location(table)
        if isinstance(location, Path):
            if not location.is_file():
                raise InputError(f"data.path: there is no file {location}. Paths start at the sweep file.")
            data[table.path] = location
    scorings = [spec.scoring, *(table.scoring for table in spec.data)]
    metrics = [name for names in scorings for name in names or () if "." in name]
    waiting = [*_import_paths(spec.model_dump()), *metrics]
    modules: set[Path] = set()
    packages = set()
    while waiting:
        name = waiting.pop()
        top = name.partition(".")[0]
        if not _is_local(top, spec.folder):
            packages.add(top)
            continue
        for file in set(_module_files(name, spec.folder)) - modules:
            modules.add(file)
            waiting += _imports_of(file, spec.folder)
    return LocalFiles(sorted(modules), data, sorted(packages))


def _import_paths(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            if key in _IMPORTING_KEYS and isinstance(item, str) and "." in item:
                yield item
            yield from _import_paths(item)
    elif isinstance(value, list):
        for item in value:
            yield from _import_paths(item)


def _is_local(top: str, folder: Path) -> bool:
    """An installed module comes before a file of its name, which then is neither run nor sent."""
    if not top or top in (*sys.stdlib_module_names, "orchestrator", "searchers"):
        return False
    if not ((folder / f"{top}.py").is_file() or any(folder.glob(f"{top}/**/*.py"))):
        return False
    found = PathFinder.find_spec(top, [each for each in sys.path if Path(each).resolve() != folder.resolve()])
    return found is None or {"site-packages", "dist-packages"}.isdisjoint(Path(found.origin or "").parts)


def _module_files(name: str, folder: Path) -> list[Path]:
    """The files that importing a dotted name runs: each package's `__init__.py`, then the module."""
    files = []
    for part in name.split("."):
        package, module = folder / part / "__init__.py", folder / f"{part}.py"
        if package.is_file():
            files.append(package)
        elif module.is_file():
            return [*files, module]
        folder /= part
    return files


def _imports_of(file: Path, folder: Path) -> list[str]:
    try:
        tree = ast.parse(file.read_bytes(), file.name)
    except SyntaxError as error:
        raise InputError(f"{file.relative_to(folder)}, line {error.lineno}: {error.msg}.") from None
    names = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            start = file.relative_to(folder).parts[: -node.level] if node.level else ()
            names += [".".join(filter(None, (*start, node.module, alias.name))) for alias in node.names]
    return names
