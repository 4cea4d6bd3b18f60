"""Parse and check a sweep file, with one-line errors that name the key."""

import warnings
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


class _Constructor(SafeConstructor):
    """YAML 1.2 has no dates: a class or a column called 2024-01-01 is a word."""


_Constructor.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)


def load_sweep(path: str | Path) -> SweepSpec:
    """Read and check a sweep file, without importing what it names or opening its tables."""
    path = Path(path)
    try:
        return _checked(parse_yaml(path), path.absolute().parent)
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from None


def table_sweep(path: str | Path, target: str, **settings: Any) -> SweepSpec:
    """The sweep for a table and a target alone. `settings` are any keys of a file or of its `data`."""
    given = {key: value for key, value in settings.items() if value not in (None, (), [])}
    top = {key: given.pop(key) for key in list(given) if key in SweepSpec.model_fields}
    return _checked({"data": {"path": str(path), "target": target, **given}, **top}, Path.cwd())


def _checked(content: dict[Any, Any], folder: Path) -> SweepSpec:
    try:
        return SweepSpec.model_validate(content, context=folder)
    except ValidationError as error:
        first, *others = error.errors()
        more = f" ({len(others)} more to mend after this.)" if others else ""
        raise InputError(_explained(first, content) + more) from None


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
        raise InputError(_syntax(error)) from None
    except InputError:
        raise
    except (YAMLError, RecursionError, ValueError, TypeError) as error:
        raise InputError(f"not valid YAML: {error}") from None
    if not isinstance(content, dict):
        raise InputError("expected a sweep file with the keys `data` and `models`. A table needs --target.")
    _check_expanded_size(content)
    return content


def _syntax(error: MarkedYAMLError) -> str:
    problem, fix = (
        str(error.problem),
        "Check indentation, brackets and quotes, and for tabs or no-break spaces.",
    )
    if isinstance(error, DuplicateKeyError):
        problem, fix = problem.partition(" with value")[0], "Remove or rename one."
    return f"line {error.problem_mark.line + 1}: {problem}. {fix}"


def _check_expanded_size(content: Any) -> None:
    """Aliases can make a small file stand for an endless one."""
    waiting, seen = [content], 1
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict | list | tuple):
            seen += len(value)
            if seen > MAX_VALUES:
                raise InputError(f"with its aliases expanded it has over {MAX_VALUES:,} values. Use ranges.")
            waiting += value.values() if isinstance(value, dict) else value


def _explained(error: Any, content: Any) -> str:
    key = _key(error["loc"], content)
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


def _key(location: tuple[Any, ...], content: Any) -> str:
    """Spell a place as the user wrote it: without union tags, or a position where there is no list."""
    text = ""
    for part in location:
        if isinstance(content, list) and isinstance(part, int):
            text, content = f"{text}[{part}]", content[part]
        elif isinstance(part, str) and not part.startswith(("<", "[")):
            text += f".{part}"
            content = content.get(part) if isinstance(content, dict) else None
    return text.lstrip(".")
