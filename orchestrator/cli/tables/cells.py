"""A table before its columns have kinds: named columns, without blank rows or a row of totals."""

import re
from collections import Counter, defaultdict
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from orchestrator.cli.errors import InputError
from orchestrator.cli.tables.formats import RawTable
from orchestrator.cli.tables.options import ReadOptions
from orchestrator.cli.tables.spelling import (
    NUMBER,
    clean_text,
    matches,
    name_key,
    normal,
    without_missing_words,
)
from orchestrator.wording import listed, quoted, suggestion

_NO_NAME = re.compile(r"|Unnamed: \d+|__index_level_\d+__")
_TOTAL = re.compile(r"(grand )?totals?:?|sum(me)?:?|gesamt|合計|合计|総計", re.IGNORECASE)
#: The table's decimal mark is looked for in about this many of its first cells.
_SAMPLE = 20_000


class Cells:
    def __init__(self, grid: RawTable, options: ReadOptions) -> None:
        self.options, self.rows, self.implied_mark = options, grid.rows, grid.decimal
        self.columns: dict[str, Any] = {}
        self.unnamed: set[str] = set()
        self.categorical = set(map(_name, grid.categories))
        #: What the user should know about how the table was read.
        self.notes: list[str] = []
        if grid.late_header:
            self.notes.append(f"The header is on row {grid.late_header}; what is above it was skipped.")
        self._name_columns(grid)
        self._drop_blank_rows()
        if not len(self.rows):
            raise InputError("there is a header, but no rows of data.")
        self._drop_totals()

    def _name_columns(self, grid: RawTable) -> None:
        names = list(map(_name, grid.names))
        if repeated := [name for name, count in Counter(names).items() if count > 1 and name]:
            raise InputError(f"the header repeats {listed(repeated)}. Rename one, or set `header`.")
        for position, (name, column) in enumerate(zip(names, grid.columns, strict=True), start=1):
            if _NO_NAME.fullmatch(name):
                if _blank(column).all():
                    continue
                self.unnamed.add(name := name or f"column {position}")
            self.columns[name] = column

    def _drop_blank_rows(self) -> None:
        blank = np.arange(len(self.rows))
        for column in self.columns.values():
            if not len(blank := blank[_blank(column.take(blank))]):
                return
        self.drop_rows(blank)

    def _drop_totals(self) -> None:
        """Leave out a last row that says "Total" where no other row does, and has gaps or a column's sum."""
        text = [column for column in self.columns.values() if is_text(column)]
        last = [(column[-1].as_py() or "").strip() for column in text]
        label = next((i for i, cell in enumerate(last) if _TOTAL.fullmatch(cell)), None)
        if len(self.rows) < 3 or label is None or last[label] in clean_text(text[label][:-1]).to_pylist():
            return
        numbers = (pd.to_numeric(each.to_pandas().str.replace(",", "."), errors="coerce") for each in text)
        sums = (each.iloc[-1] > 0 and np.isclose(each.iloc[:-1].sum(), each.iloc[-1]) for each in numbers)
        if not all(last) or any(sums):
            self.notes.append(f"The totals on row {self.rows[-1]} were left out.")
            self.drop_rows([len(self.rows) - 1])

    def drop_rows(self, positions: Any) -> None:
        kept = np.delete(np.arange(len(self.rows)), positions)
        self.columns = {name: column.take(kept) for name, column in self.columns.items()}
        self.rows = self.rows[kept]

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        names = defaultdict(list)
        for name in self.columns:
            names[name_key(name)].append(name)
        return names

    def find(self, name: str) -> str | None:
        """The column with this name, whatever its letter case and spaces."""
        found = [name] if name in self.columns else self._by_key[name_key(name)]
        if len(found) > 1:
            raise InputError(f"{quoted(name)} could be any of the columns {listed(found)}. Spell it exactly.")
        return found[0] if found else None

    def require(self, name: str, key: str) -> str:
        """The column that the setting `key` names."""
        if (found := self.find(name)) is None:
            raise InputError(f"`{key}`: there is no column {quoted(name)}. {suggestion(name, self.columns)}")
        return found

    @cached_property
    def marks_shown(self) -> set[str]:
        """The decimal marks of the columns that begin with numbers in which only one mark makes sense."""
        rows = _SAMPLE // len(self.columns) + 1
        heads = [each[:rows] for name, each in self.columns.items() if name not in self.categorical]
        if not (heads := list(filter(is_text, heads))):
            return set()
        cells = pa.concat_arrays([chunk for head in heads for chunk in head.chunks])
        text = without_missing_words(clean_text(cells, self.options.na_values))
        point, comma = (
            np.asarray(matches(text, NUMBER[mark]).fill_null(True)).reshape(len(heads), -1).all(axis=1)
            for mark in ".,"
        )
        return {mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()}

    @cached_property
    def mark(self) -> str | None:
        """The table's decimal mark, unless that is in doubt."""
        if self.options.decimal:
            return self.options.decimal
        marks = self.marks_shown | set(self.implied_mark or "")
        return marks.pop() if len(marks) == 1 else None


def is_text(column: Any) -> bool:
    return bool(pa.types.is_large_string(column.type))


def _blank(column: Any) -> Any:
    return (clean_text(column) if is_text(column) else column).is_null().to_numpy(zero_copy_only=False)


def _name(cell: str) -> str:
    return " ".join(normal(cell).split())
