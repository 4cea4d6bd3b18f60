"""Read a table for training, and read another to match it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from orchestrator.cli.errors import InputError
from orchestrator.cli.tables import ids
from orchestrator.cli.tables.cells import Cells, is_text
from orchestrator.cli.tables.columns import Column, is_whole
from orchestrator.cli.tables.files import file_name
from orchestrator.cli.tables.formats import read_raw_table
from orchestrator.cli.tables.options import ReadOptions
from orchestrator.cli.tables.spelling import clean_text, name_key
from orchestrator.wording import counted, listed, quoted, suggestion

_DATE_PARTS = {
    "days": lambda times: (times - pd.Timestamp("1970-01-01", tz="UTC")).dt.total_seconds() / 86_400,
    "month": lambda times: times.dt.month,
    "weekday": lambda times: times.dt.day_of_week,
    "hour": lambda times: times.dt.hour,
}
_KINDS_NOTED = {"category": "Read as categories", "date": "Split into day count, month and weekday"}


@dataclass(frozen=True)
class Table:
    #: Floats and text, with NaN where a value is missing.
    X: Any
    #: For training, a DataFrame with a column for each role. For prediction, the unused Arrow columns.
    others: Any
    #: The feature columns and their kinds, as JSON can hold them, for `read_for_prediction`.
    record: dict[str, Any]
    notes: list[str]
    #: The name of the column that has each role.
    roles: dict[str, str] = field(default_factory=dict)


@contextmanager
def _reading(path: str | Path, options: ReadOptions, expected: Sequence[str]) -> Iterator[Cells]:
    try:
        yield Cells(read_raw_table(path, options, expected), options)
    except InputError as error:
        raise InputError(f"{file_name(path)}: {error}") from None


def read_for_training(
    path: str | Path,
    target: str,
    options: ReadOptions | None = None,
    *,
    drop: Sequence[str] = (),
    keep: Sequence[str] = (),
    **given: str | None,
) -> Table:
    """`given` names the `groups`, `weights` and `time`. They and ids are no features, unless in `keep`."""
    options = options or ReadOptions()
    with _reading(path, options, [target]) as cells:
        roles = {
            role: cells.require(name, role) for role, name in {"target": target, **given}.items() if name
        }
        if list(roles.values()).count(roles["target"]) > 1:
            raise InputError(f"the target {quoted(target)} cannot also be `groups`, `weights` or `time`.")
        kept = {cells.require(name, "keep") for name in keep} - {roles["target"]}
        unused = {cells.require(name, "drop") for name in drop} | (set(roles.values()) - kept)
        cells.categorical |= {cells.require(name, "categorical") for name in options.categorical}
        _drop_rows_without(roles["target"], cells)
        others = pd.DataFrame({role: _for_role(role, Column(cells, name)) for role, name in roles.items()})
        columns = [Column(cells, name) for name in cells.columns if name not in unused]
        free = (
            [] if roles.keys() & {"groups", "time"} else [each for each in columns if each.name not in kept]
        )
        if owner := _owner(free, others["target"], cells.notes):
            # A row without an id is a group of its own.
            codes = owner.categories.factorize(sort=True)[0]
            others["groups"] = np.where(codes < 0, len(codes) + np.arange(len(codes)), codes)
            roles["groups"] = owner.name
            columns.remove(owner)
        X, entries = _features([each for each in columns if _is_feature(each, kept, cells)], cells.notes)
    carried = options.model_dump(include={"na_values", "date_format"})
    return Table(X, others, {"target": roles["target"], "columns": entries, **carried}, cells.notes, roles)


def _drop_rows_without(target: str, cells: Cells) -> None:
    gaps = np.flatnonzero(Column(cells, target).missing())
    if len(gaps) == len(cells.rows):
        raise InputError(f"the target {quoted(target)} is empty in every row.")
    if len(gaps):
        where = listed(cells.rows[gaps].tolist(), 5)
        cells.notes.append(f"Left out {counted(len(gaps), 'row')} without {quoted(target)} (row {where}).")
        cells.drop_rows(gaps)


def _for_role(role: str, column: Column) -> Any:
    if role == "target" and column.kind == "date":
        raise InputError(
            f"the target {quoted(column.name)} holds dates. Predict a number or a class instead."
        )
    if role == "groups" or (role == "target" and column.kind == "category"):
        values = column.categories
    else:  # zero-padded counters have an order, and words fail here
        values = column.dates if role == "time" and column.kind == "date" else pd.Series(column.numbers)
    if (bad := values.isna() | (values < 0 if role == "weights" else False)).any():
        raise InputError(f"{column.place(bad)} cannot be used for `{role}`. Give every row a valid value.")
    return values


def _owner(columns: list[Column], target: Any, notes: list[str]) -> Column | None:
    """The column that has to group the folds, though the user has not said so."""
    owners = [column for column in columns if ids.is_group_id(column, target)]
    if len(owners) > 1:
        raise InputError(
            f"{listed(owner.name for owner in owners)} look like ids that repeat, and one id's rows in "
            "several folds would inflate the scores. Name the one that new rows will not share in `groups`, "
            "or name real categories in `keep`."
        )
    for owner in owners:
        notes.append(
            f"{quoted(owner.name)} looks like an id that repeats, so it groups the folds and is no feature. "
            "If new rows will have the same ids, name it in `keep`."
        )
    return owners[0] if owners else None


def _is_feature(column: Column, kept: set[str], cells: Cells) -> bool:
    name, unnamed = quoted(column.name), column.name in cells.unnamed
    if column.name not in kept:
        # A saved index repeats after tables were joined end to end.
        index = unnamed and (column.name == next(iter(cells.columns)) or column.name.startswith("__index"))
        if index or ids.is_row_id(column, unnamed):
            cells.notes.append(f"{name} looks like a row id, and was left out; `keep` makes it a feature.")
            return False
        if ids.has_id_name(column):
            cells.notes.append(f"{name} is a feature. If it says whose row it is, name it in `groups`.")
        elif column.kind == "number" and _rises(column.numbers):
            cells.notes.append(f"{name} rises with every row. If it is an id, name it in `drop`.")
    if empty := column.missing().all():
        cells.notes.append(f"{name} is empty, and was left out.")
    return not empty


def _rises(values: Any) -> bool:
    return len(values) >= 20 and bool((values[1:] > values[:-1]).all()) and is_whole(values)


def _features(columns: list[Column], notes: list[str]) -> tuple[Any, list[dict[str, Any]]]:
    if not columns:
        raise InputError("no column is left to predict from. " + " ".join(notes))
    data: dict[str, Any] = {}
    entries = []
    for column in columns:
        entry: dict[str, Any] = {"name": column.name, "kind": column.kind}
        if column.kind == "category":
            entry["levels"] = sorted(column.categories.dropna().unique())
        elif column.kind == "date":
            entry["parts"] = [
                part for part in _DATE_PARTS if part != "hour" or column.dates.dt.hour.std() > 0
            ]
        data |= _converted(column, entry)
        entries.append(entry)
    for kind, sentence in _KINDS_NOTED.items():
        if found := [column.name for column in columns if column.kind == kind]:
            notes.append(f"{sentence}: {listed(found, 30)}.")
    return pd.DataFrame(data), entries


def _converted(column: Column, entry: dict[str, Any]) -> dict[str, Any]:
    """The features that a column gives, by its entry in the record."""
    name, kind = entry["name"], entry["kind"]
    if kind == "date":
        return {f"{name} ({part})": _DATE_PARTS[part](column.dates).astype(float) for part in entry["parts"]}
    return {name: column.numbers if kind == "number" else column.categories}


def read_for_prediction(
    path: str | Path, record: dict[str, Any], options: ReadOptions | None = None
) -> Table:
    """Read new rows with the columns, order and kinds that `record` says a model was trained on."""
    options, entries = options or ReadOptions(), record["columns"]
    na_values, date_format = options.na_values + record["na_values"], options.date_format
    carried = {"na_values": na_values, "date_format": date_format or record["date_format"]}
    with _reading(path, options.model_copy(update=carried), [entry["name"] for entry in entries]) as cells:
        found = {entry["name"]: cells.find(entry["name"]) for entry in entries}
        sources = set(found.values())
        unused = {name: column for name, column in cells.columns.items() if name not in sources}
        if missing := [name for name, source in found.items() if source is None]:
            hint = suggestion(missing[0], unused, otherwise="Add what is missing; cells may be blank.")
            raise InputError(f"the model needs the column{'s' * bool(missing[1:])} {listed(missing)}. {hint}")
        cells.categorical |= {str(found[entry["name"]]) for entry in entries if "levels" in entry}
        data: dict[str, Any] = {}
        for entry in entries:
            data |= _converted(Column(cells, str(found[entry["name"]])), entry)
            if "levels" in entry:
                data[entry["name"]] = _as_trained(data[entry["name"]], entry, cells.notes)
    others = {name: clean_text(column) if is_text(column) else column for name, column in unused.items()}
    return Table(pd.DataFrame(data), others, record, cells.notes)


def _as_trained(values: Any, entry: dict[str, Any], notes: list[str]) -> Any:
    """Spell categories as in training: a spreadsheet turns 007 into 7, and true into TRUE."""

    def key(level: str) -> str:
        return level.lstrip("0") if level.isdigit() else name_key(level)

    if not (new := sorted(set(values.dropna().unique()) - set(entry["levels"]))):
        return values
    known: dict[str, list[str]] = {}
    for level in entry["levels"]:
        known.setdefault(key(level), []).append(level)
    respelt = {level: known[key(level)][0] for level in new if len(known.get(key(level), [])) == 1}
    if unseen := [level for level in new if level not in respelt]:
        notes.append(f"{quoted(entry['name'])} has values that training did not: {listed(unseen, 5)}.")
    return values.mask(values.isin(respelt), values.map(respelt))
