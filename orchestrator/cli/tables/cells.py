"""Clean a table's column names and rows, find columns by name, and settle the table's decimal mark."""

import re
from collections import Counter, defaultdict
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from orchestrator.cli.errors import InputError
from orchestrator.cli.tables.options import ReadOptions
from orchestrator.cli.tables.raw import RawTable
from orchestrator.cli.tables.text import (
    NUMBER,
    clean_text,
    matches,
    name_key,
    normalize,
    without_missing_words,
)
from orchestrator.wording import listed, quoted, suggestion

_NO_NAME = re.compile(r"|Unnamed: \d+|__index_level_\d+__")
_TOTAL = re.compile(r"(grand )?totals?:?|sum(me)?:?|gesamt|合計|合计|総計", re.IGNORECASE)
#: The table's decimal mark is looked for in about this many of its first cells.
_SAMPLE_CELLS = 20_000


class Cells:
    """A table's columns by name, without blank rows or a row of totals. The cells are not converted yet."""

    def __init__(self, raw: RawTable, options: ReadOptions) -> None:
        self.options = options
        self.separator, self.implied_mark = raw.separator, raw.decimal
        #: By column, what training says where the cells are ambiguous. A mark of None is in doubt.
        self.trained_marks: dict[str, str | None] = {}
        self.trained_day_first: dict[str, bool] = {}
        #: Each row's number in the file, for messages.
        self.rows = raw.rows
        self.columns: dict[str, pa.ChunkedArray] = {}
        #: The columns that have no real name in the header.
        self.unnamed: set[str] = set()
        #: The columns to read as categories, whatever they hold.
        self.categorical = set(map(_clean_name, raw.categories))
        #: What the user should know about how the table was read.
        self.notes: list[str] = []
        if raw.header_row:
            self.notes.append(f"The header is on row {raw.header_row}; what is above it was skipped.")
        self._name_columns(raw)
        self._drop_blank_rows()
        if not len(self.rows):
            raise InputError("there is a header, but no rows of data.")
        self._drop_totals()

    def _name_columns(self, raw: RawTable) -> None:
        names = list(map(_clean_name, raw.names))
        if repeated := [name for name, count in Counter(names).items() if count > 1 and name]:
            raise InputError(f"the header repeats {listed(repeated)}. Rename one, or set `header`.")
        for position, (name, column) in enumerate(zip(names, raw.columns, strict=True), start=1):
            if _NO_NAME.fullmatch(name):
                if _blank(column).all():
                    continue
                name = name or f"column {position}"
                self.unnamed.add(name)
            self.columns[name] = column

    def _drop_blank_rows(self) -> None:
        blank = np.arange(len(self.rows))
        for column in self.columns.values():
            blank = blank[_blank(column.take(blank))]
            if not len(blank):
                return
        self.drop_rows(blank)

    def _drop_totals(self) -> None:
        """Leave out a last row that alone says "Total", if it has blanks or a column's sum."""
        text = [column for column in self.columns.values() if is_text(column)]
        last = [(column[-1].as_py() or "").strip() for column in text]
        label = next((i for i, cell in enumerate(last) if _TOTAL.fullmatch(cell)), None)
        if len(self.rows) < 3 or label is None or last[label] in clean_text(text[label][:-1]).to_pylist():
            return
        numbers = (pd.to_numeric(each.to_pandas().str.replace(",", "."), errors="coerce") for each in text)
        if not all(last) or any(map(_ends_in_its_sum, numbers)):
            self.notes.append(f"The totals on row {self.rows[-1]} were left out.")
            self.drop_rows([len(self.rows) - 1])

    def drop_rows(self, positions: np.ndarray | list[int]) -> None:
        kept = np.delete(np.arange(len(self.rows)), positions)
        self.columns = {name: column.take(kept) for name, column in self.columns.items()}
        self.rows = self.rows[kept]

    @cached_property
    def _names_by_key(self) -> dict[str, list[str]]:
        names = defaultdict(list)
        for name in self.columns:
            names[name_key(name)].append(name)
        return names

    def find(self, name: str) -> str | None:
        """The column with this name, whatever its letter case and spaces."""
        found = [name] if name in self.columns else self._names_by_key[name_key(name)]
        if len(found) > 1:
            raise InputError(f"{quoted(name)} could be any of the columns {listed(found)}. Spell it exactly.")
        return found[0] if found else None

    def require(self, name: str, key: str) -> str:
        """The column that the setting `key` names."""
        if (found := self.find(name)) is None:
            raise InputError(f"`{key}`: there is no column {quoted(name)}. {suggestion(name, self.columns)}")
        return found

    @cached_property
    def shown_marks(self) -> dict[str, str]:
        """The decimal mark of each column whose first numbers fit one mark and not the other."""
        rows = _SAMPLE_CELLS // len(self.columns) + 1
        names = [
            name for name, each in self.columns.items() if is_text(each) and name not in self.categorical
        ]
        heads = [self.columns[name][:rows] for name in names]
        if not heads:
            return {}
        cells = pa.concat_arrays([chunk for head in heads for chunk in head.chunks])
        text = without_missing_words(clean_text(cells, self.options.na_values))
        # For each column, whether all of its first cells are numbers with that decimal mark.
        point, comma = (
            np.asarray(matches(text, NUMBER[mark]).fill_null(True)).reshape(len(heads), -1).all(axis=1)
            for mark in ".,"
        )
        return {names[i]: "." if np.take(point, i) else "," for i in np.flatnonzero(point != comma)}

    @cached_property
    def decimal_mark(self) -> str | None:
        """The table's decimal mark, unless that is in doubt."""
        if self.options.decimal:
            return self.options.decimal
        marks = {*self.shown_marks.values(), *(self.implied_mark or "")}
        return marks.pop() if len(marks) == 1 else None


def is_text(column: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_large_string(column.type))


def _blank(column: pa.ChunkedArray) -> np.ndarray:
    cells = clean_text(column) if is_text(column) else column
    return np.asarray(cells.is_null())


def _ends_in_its_sum(numbers: pd.Series) -> bool:
    return bool(numbers.iloc[-1] > 0 and np.isclose(numbers.iloc[:-1].sum(), numbers.iloc[-1]))


def _clean_name(cell: str) -> str:
    return " ".join(normalize(cell).split())
