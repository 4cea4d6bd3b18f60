"""What the readers of all formats share: the table that they return, its size limits, and its header."""

from collections.abc import Iterable, Iterator, Set
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet

from orchestrator.cli.errors import InputError
from orchestrator.cli.tables.options import ReadOptions
from orchestrator.cli.tables.text import name_key

MAX_BYTES = 2**30
MAX_XLSX_BYTES = 2**28
MAX_CELLS = 100_000_000
MAX_COLUMNS = 20_000
#: The header is looked for among this many rows.
HEADER_SEARCH_ROWS = 100

#: Rows that are not blank, by their numbers as a spreadsheet shows them.
NumberedRows = dict[int, list[str]]


class RawTable(NamedTuple):
    """A file's header and the cells under it, before any cleaning."""

    names: list[str]
    #: Text, except for Parquet's numbers and nested values.
    columns: list[pa.ChunkedArray]
    #: Each row's number. Blank rows of a CSV file may be among them.
    rows: np.ndarray
    #: The decimal mark that the format implies, if any.
    decimal: str | None
    #: The header's row, if anything stands above it.
    header_row: int | None = None
    #: The names of the columns that the file declares to be categories.
    categories: tuple[str, ...] = ()
    #: None for a workbook or a Parquet file.
    separator: str | None = None


def check_bytes(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise InputError(
            f"{what} {size / 2**20:,.0f} MiB, past the limit of {limit // 2**20:,} MiB. "
            "Use a sample of it, or load it yourself and call sweep() from Python."
        )


def check_shape(rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise InputError(
            f"{rows:,} rows of {columns:,} columns are past the limit of {MAX_COLUMNS:,} columns and "
            f"{MAX_CELLS:,} cells. Use a sample of it, or load it yourself and call sweep() from Python."
        )


def non_blank_rows(rows: Iterable[list[str]], first: int | None) -> Iterator[tuple[int, list[str]]]:
    numbered = islice(enumerate(rows, start=1), (first or 1) - 1, None)
    return ((number, row) for number, row in numbered if "".join(row).strip())


def find_header(head: NumberedRows, options: ReadOptions, expected: Set[str]) -> int:
    """The header's row: one with an expected name if there is any, else the first about as full as any."""
    if not head:
        where = "from the `header` row on" if options.header else "in it"
        raise InputError(f"there are no rows {where}.")
    if options.header:
        return min(head)
    n_cells = {number: sum(1 for cell in row if cell.strip()) for number, row in head.items()}
    most = max(n_cells.values())
    named = (
        number for number, row in head.items() if n_cells[number] > 1 and expected & set(map(name_key, row))
    )
    first_named = next(named, None)
    if first_named and n_cells[first_named] > most / 2:
        return first_named
    # A short row with an expected name is a title, so the next such row is taken.
    nearly_full = max(most - 1, min(most, 2))
    first_full = next(number for number in head if n_cells[number] >= nearly_full)
    return next(named, first_full)
