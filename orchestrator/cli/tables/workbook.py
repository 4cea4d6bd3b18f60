"""Read one sheet of an xlsx workbook."""

import warnings
import zipfile
from collections.abc import Iterator, Set
from contextlib import closing
from itertools import islice, zip_longest
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet

from orchestrator.cli.errors import InputError
from orchestrator.cli.tables.options import ReadOptions
from orchestrator.cli.tables.raw import (
    HEADER_SEARCH_ROWS,
    MAX_XLSX_BYTES,
    NumberedRows,
    RawTable,
    check_bytes,
    check_shape,
    find_header,
    non_blank_rows,
)
from orchestrator.cli.tables.text import name_key
from orchestrator.wording import listed, quoted, suggestion


def read_workbook(stream: pa.NativeFile, options: ReadOptions, expected: Set[str]) -> RawTable:
    import openpyxl

    rows: NumberedRows = {}
    try:
        with zipfile.ZipFile(stream) as archive:
            size = sum(member.file_size for member in archive.infolist())
        check_bytes(size, MAX_XLSX_BYTES, "unpacked, the workbook is")
        # The warnings are about styles and extensions, never values.
        with (
            warnings.catch_warnings(action="ignore"),
            closing(openpyxl.load_workbook(stream, read_only=True, data_only=True)) as book,
        ):
            for number, row in non_blank_rows(
                _sheet_rows(_choose_sheet(book, options, expected), options), options.header
            ):
                rows[number] = row
                check_shape(len(rows), len(row))
    except InputError:
        raise
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError, OSError) as error:
        raise InputError(f"not a readable workbook ({error}). Save it as xlsx, with no password.") from None
    header = find_header(dict(islice(rows.items(), HEADER_SEARCH_ROWS)), options, expected)
    numbers = [number for number in rows if number >= header]
    check_shape(len(numbers), max(map(len, rows.values())))
    named = list(zip_longest(*(rows[number] for number in numbers), fillvalue=""))
    columns = [pa.chunked_array([[cell or None for cell in cells[1:]]], pa.large_string()) for cells in named]
    names = [cells[0] for cells in named]
    header_row = header if header > min(rows) else None
    return RawTable(names, columns, np.array(numbers[1:], int), options.decimal, header_row)


def _sheet_rows(sheet: Any, options: ReadOptions) -> Iterator[list[str]]:
    """A sheet's rows as text, with numbers written in full."""

    def text(value: Any) -> str:
        if isinstance(value, float):
            return repr(value).replace(".", options.decimal or ".")
        return "" if value is None else str(value)

    sheet.reset_dimensions()  # Some writers state them wrongly.
    return (list(map(text, row)) for row in sheet.iter_rows(values_only=True))


def _choose_sheet(book: Any, options: ReadOptions, expected: Set[str]) -> Any:
    """The named sheet, or else the only visible one with an expected column name, or with anything."""
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    if options.sheet is not None:
        if options.sheet not in sheets:
            raise InputError(
                f"there is no sheet {quoted(options.sheet)}. {suggestion(options.sheet, sheets)}"
            )
        return sheets[options.sheet]
    heads = {
        title: {
            name_key(cell)
            for row in islice(_sheet_rows(sheet, options), HEADER_SEARCH_ROWS)
            for cell in row
            if cell
        }
        for title, sheet in sheets.items()
        if sheet.sheet_state == "visible"
    }
    filled = [title for title in heads if expected & heads[title]] or [
        title for title in heads if heads[title]
    ]
    if len(filled) > 1:
        raise InputError(f"several sheets hold data: {listed(filled)}. Name one with `sheet`.")
    return sheets[filled[0]] if filled else book.worksheets[0]
