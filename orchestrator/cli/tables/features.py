"""Read a table for training, read another to match it, and write one safely."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from orchestrator.cli.errors import InputError, counted, listed, quoted, suggestion
from orchestrator.cli.tables.cells import Cells, name_key, read_cells
from orchestrator.cli.tables.columns import Converter, without_missing_words
from orchestrator.cli.tables.files import file_name
from orchestrator.cli.tables.options import ReadOptions

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|idno|uuid|index|idx|no|nr|rownames|row|key)\.?$|^id[\W_])|[a-z]I[Dd]$|^#$"
)
_DATE_PARTS = {
    "days": lambda times: (times - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1),
    "month": lambda times: times.dt.month,
    "weekday": lambda times: times.dt.day_of_week,
    "hour": lambda times: times.dt.hour,
}


@dataclass(frozen=True)
class Table:
    """A table as models take it: floats and text, with NaN where a value is missing."""

    X: Any
    others: Any
    """For training, the columns with a role, under that role's name. For prediction, the unused columns."""
    record: dict[str, Any]
    """The feature columns and their kinds, as JSON can hold them, for `read_like`."""
    notes: list[str]


@contextmanager
def _naming(path: str | Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{file_name(path)}: {error}") from None


def read_table(
    path: str | Path,
    target: str,
    options: ReadOptions | None = None,
    *,
    drop: Sequence[str] = (),
    keep: Sequence[str] = (),
    groups: str | None = None,
    weights: str | None = None,
    time: str | None = None,
) -> Table:
    """Read a training table. Row ids and columns with a role are no features, unless named in `keep`."""
    options = options or ReadOptions()
    with _naming(path):
        cells = read_cells(path, options, [target])
        given = {"target": target, "groups": groups, "weights": weights, "time": time}
        roles = {role: cells.require(name, role) for role, name in given.items() if name is not None}
        dropped = {cells.require(name, "drop") for name in drop}
        kept = {cells.require(name, "keep") for name in keep} - {roles["target"]}
        for name in options.categorical:
            cells.require(name, "categorical")
        if list(roles.values()).count(roles["target"]) > 1:
            raise InputError(f"the target {quoted(target)} cannot also be `groups`, `weights` or `time`.")
        unused = dropped | (set(roles.values()) - kept)
        names = [name for name in cells.columns if name not in unused]
        _check_plain(cells, [*names, *roles.values()])
        converter = Converter(cells, options)
        _drop_rows_without(roles["target"], converter)
        others = pd.DataFrame({role: _role_column(role, name, converter) for role, name in roles.items()})
        X, columns = _features(names, kept, converter)
    carried = {"na_values": options.na_values, "date_format": options.date_format}
    record = {"target": roles["target"], "columns": columns, **carried}
    return Table(X, others, record, list(dict.fromkeys(cells.notes)))


def _check_plain(cells: Cells, names: list[str]) -> None:
    for name in names:
        kind = cells.columns[name].type
        if not (pa.types.is_large_string(kind) or pa.types.is_integer(kind) or pa.types.is_floating(kind)):
            raise InputError(f"column {quoted(name)} holds {kind}, not single values. Name it in `drop`.")


def _drop_rows_without(target: str, converter: Converter) -> None:
    cells = converter.cells
    text = cells.text(target)
    present = pc.is_valid(text if converter.kind(target) == "category" else without_missing_words(text))
    lines = cells.lines[~present.to_numpy(zero_copy_only=False)]
    if len(lines) == len(cells.lines):
        raise InputError(f"the target {quoted(target)} is empty in every row.")
    if len(lines):
        where = f"{cells.unit} {listed(lines.tolist(), 5)}"
        cells.notes.append(f"Left out {counted(len(lines), 'row')} without {quoted(target)} ({where}).")
        cells.keep_rows(present)


def _role_column(role: str, name: str, converter: Converter) -> Any:
    kind = "category" if role == "groups" else "number" if role == "weights" else converter.kind(name)
    if kind == "date" and role == "target":
        raise InputError(f"the target {quoted(name)} holds dates. Predict a number or a class instead.")
    if kind == "category" and role == "time":
        kind = "number"  # zero-padded counters have an order; words fail below
    convert = {"number": converter.numbers, "date": converter.dates, "category": converter.categories}
    values = convert[kind](name)
    bad = values.isna() | (values < 0 if role == "weights" else False)
    if bad.any():
        where = converter.cells.first(name, pa.array(bad))
        raise InputError(f"{where} cannot be used for `{role}`. Give every row a valid value.")
    return values


def _features(names: list[str], kept: set[str], converter: Converter) -> tuple[Any, list[dict[str, Any]]]:
    cells = converter.cells
    data: dict[str, Any] = {}
    columns = []
    for name in names:
        if cells.columns[name].null_count == len(cells.lines):
            cells.notes.append(f"{quoted(name)} is empty, and was left out.")
        elif name not in kept and _is_row_id(name, converter):
            cells.notes.append(
                f"{quoted(name)} looks like a row id, and was left out; `keep` makes it a feature."
            )
        else:
            column: dict[str, Any] = {"name": name, "kind": converter.kind(name)}
            data.update(_converted(name, column, converter))
            if column["kind"] == "category":
                column["levels"] = sorted(data[name].dropna().unique())
            if name not in kept and _ID_NAME.search(name):
                cells.notes.append(
                    f"{quoted(name)} is a feature. If it says whose row it is, name it in `groups`."
                )
            columns.append(column)
    if not data:
        raise InputError("no column is left to predict from. " + " ".join(cells.notes))
    for kind, sentence in (
        ("category", "Read as categories"),
        ("date", "Split into day count, month and weekday"),
    ):
        if found := [column["name"] for column in columns if column["kind"] == kind]:
            cells.notes.append(f"{sentence}: {listed(found, 30)}.")
    return pd.DataFrame(data), columns


def _is_row_id(name: str, converter: Converter) -> bool:
    """Whether a column differs in nearly every row, and is named like an id, or is words, or counts up."""
    cells = converter.cells
    text = cells.text(name)
    rows, distinct = len(text), pc.count_distinct(text).as_py()
    if name in cells.unnamed and name == next(iter(cells.columns)):
        return True  # a saved index, which repeats after tables were joined end to end
    if distinct < 0.9 * rows:
        return False
    whole = pc.all(pc.match_substring_regex(text, r"^\d{1,18}(\.0)?$")).as_py()
    fractional = (
        pc.all(pc.match_substring_regex(text, r"^-?\d*([.,]\d+)?([eE]-?\d+)?$")).as_py() and not whole
    )
    if name in cells.unnamed or (_ID_NAME.search(name) and not fractional):
        return name.startswith("__index") or not fractional
    if rows < 20 or converter.kind(name) != "number":
        return rows >= 20 and converter.kind(name) == "category"
    if not whole or distinct < rows:
        return False
    values = converter.numbers(name)
    counts_up = bool(values.max() - values.min() < 1.1 * rows)
    if not counts_up and values.is_monotonic_increasing:
        cells.notes.append(f"{quoted(name)} rises with every row. If it is an id, name it in `drop`.")
    return counts_up


def _converted(source: str, column: dict[str, Any], converter: Converter) -> dict[str, Any]:
    """The features that one column gives. For dates, notes in `column` which parts were taken."""
    name = column["name"]
    if column["kind"] != "date":
        return {
            name: converter.numbers(source) if column["kind"] == "number" else converter.categories(source)
        }
    times = converter.dates(source)
    parts = column.setdefault("parts", [p for p in _DATE_PARTS if p != "hour" or times.dt.hour.nunique() > 1])
    return {f"{name} ({part})": _DATE_PARTS[part](times).astype(float) for part in parts}


def read_like(path: str | Path, record: dict[str, Any], options: ReadOptions | None = None) -> Table:
    """Read new rows with the columns, order and kinds that `record` says a model was trained on."""
    options = options or ReadOptions()
    na_values, date_format = (
        options.na_values + record["na_values"],
        options.date_format or record["date_format"],
    )
    options = options.model_copy(update={"na_values": na_values, "date_format": date_format})
    names = [column["name"] for column in record["columns"]]
    with _naming(path):
        cells = read_cells(path, options, names)
        found = {name: source for name in names if (source := cells.find(name)) is not None}
        unused = [name for name in cells.columns if name not in set(found.values())]
        if missing := [name for name in names if name not in found]:
            hint = f" {suggestion(missing[0], unused)}" if unused else ""
            hint = hint if "mean" in hint else " Add what is missing; cells may be blank."
            raise InputError(
                f"the model needs the {'columns' if missing[1:] else 'column'} {listed(missing)}.{hint}"
            )
        _check_plain(cells, list(found.values()))
        cells.categories += [found[c["name"]] for c in record["columns"] if c["kind"] == "category"]
        converter = Converter(cells, options)
        data: dict[str, Any] = {}
        for column in record["columns"]:
            data.update(_converted(found[column["name"]], column, converter))
            if "levels" in column:
                data[column["name"]] = _as_trained(data[column["name"]], column, cells.notes)
    others = pd.DataFrame({name: cells.columns[name].to_pandas(integer_object_nulls=True) for name in unused})
    return Table(pd.DataFrame(data), others, record, list(dict.fromkeys(cells.notes)))


def _as_trained(values: Any, column: dict[str, Any], notes: list[str]) -> Any:
    """Spell categories as in training: a spreadsheet turns 007 into 7, and true into TRUE."""

    def key(level: str) -> str:
        return level.lstrip("0") if level.isdigit() else name_key(level)

    known: dict[str, list[str]] = {}
    for level in column["levels"]:
        known.setdefault(key(level), []).append(level)
    new = sorted(set(values.dropna().unique()) - set(column["levels"]))
    respelt = {level: known[key(level)][0] for level in new if len(known.get(key(level), [])) == 1}
    if unseen := [level for level in new if level not in respelt]:
        notes.append(f"{quoted(column['name'])} has values that training did not: {listed(unseen, 5)}.")
    return values.mask(values.isin(respelt), values.map(respelt))


def write_csv(table: Any, path: str | Path) -> None:
    """Write a DataFrame or an Arrow table as UTF-8 CSV in which no text can act as a formula."""
    with open(path, "w", encoding="utf-8", newline="") as file:
        write_rows(table, file)


def write_rows(table: Any, file: TextIO) -> None:
    """Text is always quoted, so that a spreadsheet with another separator cannot cut a formula out of it."""
    frame = table.to_pandas(integer_object_nulls=True) if isinstance(table, pa.Table) else table
    writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(_inert(str(name)) for name in frame.columns)
    writer.writerows(map(_inert, row) for row in frame.itertuples(index=False, name=None))


_FORMULA = re.compile(r"[\t\r\n]|[\s\0]*[-=+@\uff1d\uff0b\uff0d\uff20]")
_SIGNED_NUMBER = re.compile(r"[-+]\d*[.,]?\d+([eE][-+]?\d+)?")


def _inert(value: Any) -> Any:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    if pd.api.types.is_number(value):
        return value
    text = str(value)
    return "'" + text if _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text) else text
