"""Turn a table into features to train on, and a later table into the same features to predict from."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from orchestrator.cli.errors import InputError
from orchestrator.cli.tables.cells import Cells, is_text
from orchestrator.cli.tables.columns import Column
from orchestrator.cli.tables.conventions import apply_conventions, conventions_of, trained_options
from orchestrator.cli.tables.formats import read_raw_table
from orchestrator.cli.tables.guards import Guards
from orchestrator.cli.tables.ids import find_group_id, group_codes, is_feature
from orchestrator.cli.tables.options import ReadOptions, file_name
from orchestrator.cli.tables.text import clean_text, name_key
from orchestrator.wording import counted, listed, quoted, suggestion

_DATE_PARTS = {
    "days": lambda times: (times - pd.Timestamp("1970-01-01", tz="UTC")).dt.total_seconds() / 86_400,
    "month": lambda times: times.dt.month,
    "weekday": lambda times: times.dt.day_of_week,
    "hour": lambda times: times.dt.hour,
}
_NOTE_BY_KIND = {
    "category": "Read as categories",
    "date": "Split into day count, month and weekday",
    "month": "Read as months, and split into day count and month",
    "clock": "Read as times of day, in hours",
}


#: What a model was trained on, in values that JSON can hold: the `target`'s name; the `columns`, each with
#: its `name`, `kind`, and `levels` or date `parts`; and the keys of `conventions_of`.
TableSchema = dict[str, Any]


@dataclass(frozen=True)
class TrainingTable:
    """A table's features, and its columns that have another role."""

    #: Floats and text, with NaN where a value is missing.
    X: pd.DataFrame
    #: The column "target", and whichever of "groups", "weights" and "time" the table has.
    roles: pd.DataFrame
    #: For each of those roles, the column's name in the file. Groups that are only copies have none.
    role_names: dict[str, str]
    schema: TableSchema
    #: Sentences that tell the user how the table was read.
    notes: list[str]
    #: Whether the time was found from the values, and not named by the user.
    found_time: bool = False


@dataclass(frozen=True)
class PredictionTable:
    """New rows, with the features that a model was trained on."""

    X: pd.DataFrame
    #: The columns that the model does not take.
    unused: dict[str, pa.ChunkedArray]
    notes: list[str]


@contextmanager
def _reading(
    path: str | Path, options: ReadOptions, expected: Sequence[str], trained: ReadOptions | None = None
) -> Iterator[Cells]:
    """Read a table's cells, and put the file's name before any error in the block."""
    try:
        yield Cells(read_raw_table(path, options, expected, trained), options)
    except InputError as error:
        raise InputError(f"{file_name(path)}: {error}") from None


def read_for_training(
    path: str | Path,
    target: str,
    options: ReadOptions | None = None,
    *,
    drop: Sequence[str] = (),
    keep: Sequence[str] = (),
    guard: bool = True,
    **other_roles: str | None,
) -> TrainingTable:
    """Read a table to train on.

    `other_roles` names the columns for `groups`, `weights` and `time`. Those, and columns that look like ids,
    are left out of the features unless they are in `keep`. With `guard`, groups and a time are also
    looked for in the values, for folds that we draw.
    """
    options = options or ReadOptions()
    with _reading(path, options, [target]) as cells:
        given = {"target": target, **other_roles}
        names = {role: cells.require(name, role) for role, name in given.items() if name}
        if list(names.values()).count(names["target"]) > 1:
            raise InputError(f"the target {quoted(target)} cannot also be `groups`, `weights` or `time`.")
        kept = {cells.require(name, "keep") for name in keep} - {names["target"]}
        unused = {cells.require(name, "drop") for name in drop} | (set(names.values()) - kept)
        cells.categorical |= {cells.require(name, "categorical") for name in options.categorical}
        _drop_rows_without(names["target"], cells)
        roles = pd.DataFrame({role: _role_values(role, Column(cells, name)) for role, name in names.items()})
        columns = [Column(cells, name) for name in cells.columns if name not in unused]
        if "groups" not in names and "time" not in names:
            candidates = [column for column in columns if column.name not in kept]
            if group_id := find_group_id(candidates, roles["target"], cells.notes):
                roles["groups"] = group_codes(group_id)
                names["groups"] = group_id.name
                columns.remove(group_id)
        features = [column for column in columns if is_feature(column, kept, cells)]
        if guard and "time" not in names:
            guards = Guards(features, kept, roles, names, cells.notes)
            guards.keep_copies_together()
            if not other_roles.get("groups"):
                guards.keep_people_together()
                guards.keep_time_order()
            features = guards.features
        X, entries = _build_features(features, cells.notes)
        schema = {"target": names["target"], "columns": entries, **conventions_of(cells, features)}
    return TrainingTable(X, roles, names, schema, cells.notes, "time" in names and not given.get("time"))


def _drop_rows_without(target: str, cells: Cells) -> None:
    gaps = np.flatnonzero(Column(cells, target).missing())
    if len(gaps) == len(cells.rows):
        raise InputError(f"the target {quoted(target)} is empty in every row.")
    if len(gaps):
        where = listed(cells.rows[gaps].tolist(), 5)
        cells.notes.append(f"Left out {counted(len(gaps), 'row')} without {quoted(target)} (row {where}).")
        cells.drop_rows(gaps)


def _role_values(role: str, column: Column) -> pd.Series:
    if role == "target" and column.kind == "date":
        raise InputError(
            f"the target {quoted(column.name)} holds dates. Predict a number or a class instead."
        )
    if role == "groups" or (role == "target" and column.kind != "number"):
        values = column.categories
    elif role == "time" and column.kind in ("date", "month"):
        values = column.dates
    else:
        # Zero-padded codes convert too, so they can order the rows. Other text is an error.
        values = pd.Series(column.numbers)
    invalid = values.isna()
    if role == "weights":
        invalid |= values < 0
    if invalid.any():
        raise InputError(
            f"{column.describe_first(invalid)} cannot be used for `{role}`. Give every row a valid value."
        )
    return values


def _build_features(columns: list[Column], notes: list[str]) -> tuple[pd.DataFrame, list[dict[str, Any]]]:
    """The features, and each column's entry in the schema."""
    if not columns:
        raise InputError("no column is left to predict from. " + " ".join(notes))
    features: dict[str, Any] = {}
    entries = []
    for column in columns:
        entry: dict[str, Any] = {"name": column.name, "kind": column.kind}
        if column.kind == "category":
            entry["levels"] = sorted(column.categories.dropna().unique())
        elif column.kind == "date":
            entry["parts"] = [
                part for part in _DATE_PARTS if part != "hour" or column.dates.dt.hour.std() > 0
            ]
        elif column.kind == "month":
            entry["parts"] = ["days", "month"]
        features |= _features_of(column, entry)
        entries.append(entry)
    for kind, sentence in _NOTE_BY_KIND.items():
        if found := [column.name for column in columns if column.kind == kind]:
            notes.append(f"{sentence}: {listed(found, 30)}.")
    return pd.DataFrame(features), entries


def _features_of(column: Column, entry: dict[str, Any]) -> dict[str, Any]:
    """The features that a column gives, by its entry in the schema."""
    name, kind = entry["name"], entry["kind"]
    if "parts" in entry:
        return {f"{name} ({part})": _DATE_PARTS[part](column.dates).astype(float) for part in entry["parts"]}
    if kind == "clock":
        return {name: column.hours}
    return {name: column.numbers if kind == "number" else column.categories}


def read_for_prediction(
    path: str | Path, schema: TableSchema, options: ReadOptions | None = None
) -> PredictionTable:
    """Read new rows with the columns, order and kinds that a model was trained on."""
    options = options or ReadOptions()
    options = options.model_copy(update={"na_values": options.na_values + schema["na_values"]})
    entries = {entry["name"]: entry for entry in schema["columns"]}
    with _reading(path, options, list(entries), trained_options(schema)) as cells:
        # For each name in training, this table's spelling of it.
        sources = {name: source for name in entries if (source := cells.find(name)) is not None}
        used = set(sources.values())
        unused = {name: column for name, column in cells.columns.items() if name not in used}
        if missing := [name for name in entries if name not in sources]:
            noun = "column" if len(missing) == 1 else "columns"
            hint = suggestion(missing[0], unused, otherwise="Add what is missing; cells may be blank.")
            raise InputError(f"the model needs the {noun} {listed(missing)}. {hint}")
        cells.categorical |= {sources[name] for name, entry in entries.items() if "levels" in entry}
        apply_conventions(cells, schema)
        features: dict[str, Any] = {}
        for name, entry in entries.items():
            features |= _features_of(Column(cells, sources[name]), entry)
            if "levels" in entry:
                features[name] = _spelled_as_in_training(features[name], entry, cells.notes)
    unused = {name: clean_text(column) if is_text(column) else column for name, column in unused.items()}
    return PredictionTable(pd.DataFrame(features), unused, cells.notes)


def _spelled_as_in_training(values: pd.Series, entry: dict[str, Any], notes: list[str]) -> pd.Series:
    """Spell categories as in training: a spreadsheet turns 007 into 7, and true into TRUE."""

    def key(level: str) -> str:
        return level.lstrip("0") if level.isdigit() else name_key(level)

    new = sorted(set(values.dropna().unique()) - set(entry["levels"]))
    if not new:
        return values
    known: dict[str, list[str]] = {}
    for level in entry["levels"]:
        known.setdefault(key(level), []).append(level)
    respelt = {level: known[key(level)][0] for level in new if len(known.get(key(level), [])) == 1}
    if unseen := [level for level in new if level not in respelt]:
        notes.append(f"{quoted(entry['name'])} has values that training did not: {listed(unseen, 5)}.")
    return values.mask(values.isin(respelt), values.map(respelt))
