"""Find the header and the rows of data in a file, and give its columns as clean text."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from orchestrator.cli.errors import InputError, counted, listed, quoted, suggestion
from orchestrator.cli.tables import files
from orchestrator.cli.tables.files import Row
from orchestrator.cli.tables.options import ReadOptions

_NO_NAME = re.compile(r"|Unnamed: \d+|__index_level_\d+__")
_TOTAL = re.compile(r"(grand )?totals?:?|sum(me)?:?|gesamt|合計|合计|総計", re.IGNORECASE)
_CELLS_PER_BATCH = 500_000


@dataclass
class Cells:
    """A table before its columns have kinds: Arrow arrays of text, null where blank.

    Only Parquet's columns of numbers are not text.
    """

    columns: dict[str, Any]
    lines: Any
    unit: str = "line"
    decimal: str | None = None
    """The decimal mark that the file's format implies, if any."""
    unnamed: list[str] = field(default_factory=list)
    categories: list[str] = field(default_factory=list)
    """The columns that the file itself declares to be categories."""
    notes: list[str] = field(default_factory=list)

    def find(self, name: str) -> str | None:
        """The column with this name, whatever its letter case and spaces."""
        if name in self.columns:
            return name
        matches = [column for column in self.columns if name_key(column) == name_key(name)]
        if len(matches) > 1:
            raise InputError(
                f"{quoted(name)} could be any of the columns {listed(matches)}. Spell it exactly."
            )
        return matches[0] if matches else None

    def require(self, name: str, key: str) -> str:
        """The column that the setting `key` names."""
        found = self.find(name)
        if found is None:
            raise InputError(f"`{key}`: there is no column {quoted(name)}. {suggestion(name, self.columns)}")
        return found

    def text(self, name: str) -> Any:
        """A column as text."""
        return self.columns[name].cast(pa.large_string())

    def first(self, name: str, mask: Any) -> str:
        """Say where the first marked cell of a column is, and what it holds."""
        row = pc.index(mask, True).as_py()
        value = quoted(self.columns[name][row].as_py())
        return f"column {quoted(name)}, {self.unit} {self.lines[row]}: {value}"

    def keep_rows(self, mask: Any) -> None:
        """Leave out the rows that are not marked."""
        self.columns = {name: column.filter(mask) for name, column in self.columns.items()}
        self.lines = self.lines[np.asarray(mask)]


def name_key(name: str) -> str:
    """What two spellings of one column's name have in common."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().split()).lstrip("\ufeff")


def read_cells(path: str | Path, options: ReadOptions, expected: Sequence[str]) -> Cells:
    """Read a table whose header should have some of the `expected` names."""
    suffix = Path(files.file_name(path)).suffix.lower()
    if suffix in {".xls", ".xlsb", ".ods", ".json", ".jsonl", ".gz", ".zip", ".feather", ".pkl"}:
        raise InputError(f"{suffix} files are not read. Save it as CSV, TSV, Parquet or xlsx.")
    with files.opened(path) as stream:
        if suffix in {".parquet", ".pq"}:
            cells = _from_arrow(files.parquet_table(stream), options)
        elif suffix in {".xlsx", ".xlsm"}:
            keys = set(map(name_key, expected))
            rows = files.xlsx_rows(stream, options, lambda text: name_key(text) in keys)
            cells = _from_rows(rows, options, expected, "row")
            cells.decimal = "."
        else:
            rows, separator = files.csv_rows(stream, options)
            cells = _from_rows(rows, options, expected, "line")
            cells.decimal = "." if separator == "," else None
    if not len(cells.lines):
        raise InputError("there is a header, but no rows of data.")
    return cells


def _from_arrow(table: Any, options: ReadOptions) -> Cells:
    columns = []
    for column in table.columns:
        if pa.types.is_floating(column.type):
            column = pc.if_else(pc.is_nan(column), None, column)
        elif not pa.types.is_integer(column.type):
            try:
                column = column.cast(pa.large_string())
            except pa.ArrowException:  # lists, records and bytes: an error only if the column is used
                columns.append(column.combine_chunks())
                continue
        columns.append(_cleaned(column.combine_chunks(), options.na_values))
    cells = _named(table.column_names, columns, np.arange(1, table.num_rows + 1), "row")
    cells.decimal = "."
    cells.categories = [_tidy(item.name) for item in table.schema if pa.types.is_dictionary(item.type)]
    return cells


def _from_rows(rows: Iterator[Row], options: ReadOptions, expected: Sequence[str], unit: str) -> Cells:
    rows = (row for row in rows if row[0] >= (options.header or 1) and "".join(row[1]).strip())
    head = list(islice(rows, files.HEAD_LINES))
    if not head:
        raise InputError(
            "there are no rows" + (" from the `header` line on." if options.header else " in it.")
        )
    start = 0 if options.header else _header_position(head, expected)
    (line, names), body = head[start], head[start + 1 :]
    if unit == "row":
        names = names + [""] * (max(len(row) for _, row in head) - len(names))
    elif _has_row_names(names, [row for _, row in body]):
        names = ["", *names]
    lines, columns = _transposed(chain(body, rows), names, line, unit)
    cells = _named(names, [_cleaned(column, options.na_values) for column in columns], lines, unit)
    if start:
        cells.notes.append(f"The header is on {unit} {line}; what is above it was skipped.")
    _drop_totals(cells)
    return cells


def _has_row_names(names: list[str], rows: list[list[str]]) -> bool:
    """R writes row names with no header cell above them."""
    one_more = all(len(row) == len(names) + 1 for row in rows)
    return one_more and any(row[-1].strip() for row in rows) and len({row[0] for row in rows}) == len(rows)


def _header_position(head: list[Row], expected: Sequence[str]) -> int:
    """The first row that is about as full as any, among those with an expected name if there are any."""
    keys = {name_key(name) for name in expected}
    filled = {i: sum(bool(cell.strip()) for cell in row) for i, (_, row) in enumerate(head)}
    named = (i for i, (_, row) in enumerate(head) if filled[i] > 1 and keys & set(map(name_key, row)))
    found = next(named, None)
    if found is not None and filled[found] > max(filled.values()) / 2:
        return found
    most = max(filled.values())
    fullest = (i for i, count in filled.items() if count >= max(most - 1, min(most, 2)))
    return next(named, next(fullest))


def _transposed(rows: Iterator[Row], names: list[str], header: int, unit: str) -> tuple[Any, list[Any]]:
    """Turn rows into Arrow columns a batch at a time, so that few cells are ever Python objects."""
    width = len(names)
    files.check_shape(1, width)
    least = 0 if unit == "row" else max(i + 1 for i, name in enumerate(names) if name.strip())
    lines: list[int] = []
    batches = []
    while batch := list(islice(rows, _CELLS_PER_BATCH // width)):
        flat: list[str] = []
        for line, row in batch:
            if len(row) != width:
                if len(row) < least or "".join(row[width:]).strip():
                    raise InputError(
                        f"{unit} {line} has {counted(len(row), 'cell')}, starting {quoted(row[0])}, "
                        f"but the header on {unit} {header} has {width}. "
                        f"Mend or remove that {unit}, or set `header` or `separator`."
                    )
                row = (row + [""] * width)[:width]
            flat += row
            lines.append(line)
        files.check_shape(len(lines), width)
        batches.append(pa.array(flat, pa.large_string()))
    columns = [
        pa.chunked_array(
            [batch.take(np.arange(i, len(batch), width)) for batch in batches], pa.large_string()
        )
        for i in range(width)
    ]
    return np.array(lines), [column.combine_chunks() for column in columns]


def _cleaned(column: Any, na_values: list[str]) -> Any:
    """Trim and normalise text, and make blanks and the user's marks for missing values null."""
    if not pa.types.is_large_string(column.type):
        marks = pd.to_numeric(pd.Series(na_values, dtype=object), errors="coerce").dropna().tolist()
        return (
            pc.if_else(np.isin(column.to_numpy(zero_copy_only=False), marks), None, column)
            if marks
            else column
        )
    if pc.all(pc.string_is_ascii(column)).as_py() is False:
        column = pa.array([value and _tidy(value) for value in column.to_pylist()], column.type)
    column = pc.utf8_trim(column, " \t\r\n\0")
    return pc.if_else(pc.is_in(column, pa.array(["", *na_values], column.type)), None, column)


def _tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).replace("\ufeff", "").split())


def _named(header: list[str], columns: list[Any], lines: Any, unit: str) -> Cells:
    cells = Cells({}, lines, unit)
    names = [_tidy(name) for name in header]
    repeated = [name for name, count in Counter(names).items() if count > 1 and name]
    if repeated:
        raise InputError(
            f"the header repeats {listed(repeated)}. Rename one, or set `header` to the right {unit}."
        )
    for position, (name, column) in enumerate(zip(names, columns, strict=True), start=1):
        if _NO_NAME.fullmatch(name):
            if column.null_count == len(column):
                continue
            name = name or f"column {position}"
            cells.unnamed.append(name)
        cells.columns[name] = column
    return cells


def _drop_totals(cells: Cells) -> None:
    """Leave out a last row that says "Total" where no other row does, and has gaps or a column's sum."""
    if len(cells.lines) < 3:
        return
    last = {name: column[-1].as_py() for name, column in cells.columns.items()}
    label = next((name for name, value in last.items() if _TOTAL.fullmatch(value or "")), None)
    if label is None or last[label] in cells.columns[label][:-1].to_pylist():
        return
    numbers = (
        pd.to_numeric(column.to_pandas().str.replace(",", "."), errors="coerce")
        for column in cells.columns.values()
    )
    if None in last.values() or any(
        n.iloc[-1] > 0 and np.isclose(n.iloc[:-1].sum(), n.iloc[-1]) for n in numbers
    ):
        cells.notes.append(f"The totals on {cells.unit} {cells.lines[-1]} were left out.")
        cells.keep_rows(cells.lines != cells.lines[-1])
