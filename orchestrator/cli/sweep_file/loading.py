"""Read and check a sweep file, and list the local files that it needs. Nothing that it names is imported."""

import ast
import sys
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.constructor import DuplicateKeyError, SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from orchestrator.cli.errors import InputError
from orchestrator.cli.sweep_file.schema import SweepSpec
from orchestrator.wording import quoted, suggestion

MAX_FILE_BYTES = 2**20
MAX_VALUES = 200_000
#: The keys whose values are import paths.
_IMPORT_KEYS = ("estimator", "function", "splitter")


class _Constructor(SafeConstructor):
    """Reads a class or a column called 2024-01-01 as text, since YAML 1.2 has no dates."""


_Constructor.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)


def load_sweep(path: str | Path) -> SweepSpec:
    """Read and check a sweep file, without importing what it names or opening its tables."""
    path = Path(path)
    try:
        return _validate(parse_yaml(path), path.absolute().parent)
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from None


def table_sweep(path: str | Path, target: str, **settings: Any) -> SweepSpec:
    """The sweep for a table and a target alone. `settings` are any keys of a file or of its `data`."""
    given = {key: value for key, value in settings.items() if value not in (None, (), [])}
    for_sweep = {key: value for key, value in given.items() if key in SweepSpec.model_fields}
    for_data = {key: value for key, value in given.items() if key not in for_sweep}
    return _validate({"data": {"path": str(path), "target": target, **for_data}, **for_sweep}, Path.cwd())


def _validate(content: dict[Any, Any], folder: Path) -> SweepSpec:
    try:
        return SweepSpec.model_validate(content, context=folder)
    except ValidationError as error:
        first, *others = error.errors()
        more = f" ({len(others)} more to mend after this.)" if others else ""
        raise InputError(_validation_message(first, content) + more) from None


def parse_yaml(path: Path) -> Any:
    """A sweep file's content as plain values, not yet checked."""
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _Constructor
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError("a sweep file may have at most 1 MiB. If this is a table, give --target.")
        with warnings.catch_warnings(action="ignore"):
            content = yaml.load(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}. Check the path.") from None
    except UnicodeError:
        raise InputError("the text is not in the encoding UTF-8. Save it as UTF-8.") from None
    except MarkedYAMLError as error:
        raise InputError(_syntax_message(error)) from None
    except InputError:
        raise
    except (YAMLError, RecursionError, ValueError, TypeError) as error:
        raise InputError(f"not valid YAML: {error}") from None
    if not isinstance(content, dict):
        raise InputError("expected a sweep file with the keys `data` and `models`. A table needs --target.")
    _check_expanded_size(content)
    return content


def _syntax_message(error: MarkedYAMLError) -> str:
    problem = str(error.problem)
    fix = "Check indentation, brackets and quotes, and for tabs or no-break spaces."
    if isinstance(error, DuplicateKeyError):
        problem, fix = problem.partition(" with value")[0], "Remove or rename one."
    return f"line {error.problem_mark.line + 1}: {problem}. {fix}"


def _check_expanded_size(content: Any) -> None:
    """Refuse a small file that YAML aliases make huge or infinite."""
    pending, n_values = [content], 1
    while pending:
        value = pending.pop()
        if isinstance(value, dict | list | tuple):
            n_values += len(value)
            if n_values > MAX_VALUES:
                raise InputError(f"with its aliases expanded it has over {MAX_VALUES:,} values. Use ranges.")
            pending += value.values() if isinstance(value, dict) else value


def _validation_message(error: Any, content: Any) -> str:
    """Reword one of pydantic's errors, with its key and a fix."""
    key = _key_path(error["loc"], content)
    value, kind = error["input"], error["type"]
    if kind == "value_error":
        text = str(error["ctx"]["error"])
    elif kind == "missing":
        text = "this key is required. Add it."
    elif kind == "too_short" or value is None:
        text = "this is empty. Give it a value."
    elif kind == "literal_error" and str(value).isalpha():
        choices = error["ctx"]["expected"].replace(" or ", ", ").replace("'", "").split(", ")
        text = f"{quoted(value)} is unknown. {suggestion(value, choices)}"
    elif kind in ("model_type", "dict_type"):
        text = f"expected `key: value` pairs, not {quoted(value)}. Check the indentation."
    elif kind == "int_type":
        text = f"expected a whole number without quotes, not {quoted(value)}."
    elif kind == "bool_type":
        text = f"expected true or false, not {quoted(value)}."
    else:
        text = f"{error['msg'].replace('Input should be', 'expected')}, not {quoted(value)}."
    return f"{key}: {text}" if key else text


def _key_path(location: tuple[Any, ...], content: Any) -> str:
    """Write pydantic's location as a key, without union tags or indexes into lists that the file lacks."""
    text = ""
    for part in location:
        if isinstance(content, list) and isinstance(part, int):
            text, content = f"{text}[{part}]", content[part]
        elif isinstance(part, str) and not part.startswith(("<", "[")):
            text += f".{part}"
            content = content.get(part) if isinstance(content, dict) else None
    return text.lstrip(".")


@dataclass(frozen=True)
class LocalFiles:
    """The files on this machine that a sweep needs. All paths are absolute."""

    #: Python files under the sweep's folder.
    modules: list[Path]
    #: Tables, by their `path` as written. They may lie outside the folder. URIs are not listed.
    data: dict[str, Path]
    #: The other top-level packages that the file or its modules import.
    packages: list[str]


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
    pending = [*_import_paths(spec.model_dump()), *metrics]
    modules: set[Path] = set()
    packages = set()
    while pending:
        name = pending.pop()
        top = name.partition(".")[0]
        if not _is_local(top, spec.folder):
            packages.add(top)
            continue
        for file in set(_module_files(name, spec.folder)) - modules:
            modules.add(file)
            pending += _imports_of(file, spec.folder)
    return LocalFiles(sorted(modules), data, sorted(packages))


def _import_paths(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            if key in _IMPORT_KEYS and isinstance(item, str) and "." in item:
                yield item
            yield from _import_paths(item)
    elif isinstance(value, list):
        for item in value:
            yield from _import_paths(item)


def _is_local(top: str, folder: Path) -> bool:
    """Whether importing `top` runs a file in the folder. An installed module takes precedence."""
    if not top or top in (*sys.stdlib_module_names, "orchestrator", "searchers"):
        return False
    if not ((folder / f"{top}.py").is_file() or any(folder.glob(f"{top}/**/*.py"))):
        return False
    other_paths = [entry for entry in sys.path if Path(entry).resolve() != folder.resolve()]
    found = PathFinder.find_spec(top, other_paths)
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
    """The absolute dotted names that a module imports."""
    try:
        tree = ast.parse(file.read_bytes(), file.name)
    except SyntaxError as error:
        raise InputError(f"{file.relative_to(folder)}, line {error.lineno}: {error.msg}.") from None
    names = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            package = file.relative_to(folder).parts[: -node.level] if node.level else ()
            names += [".".join(filter(None, (*package, node.module, alias.name))) for alias in node.names]
    return names
