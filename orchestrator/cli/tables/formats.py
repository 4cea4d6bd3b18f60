"""Find the header of a CSV, xlsx or Parquet file, and give the cells under it as Arrow columns."""

import csv
import io
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Set
from contextlib import closing
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
import pyarrow.parquet

from orchestrator.cli.errors import InputError
from orchestrator.cli.tables import files
from orchestrator.cli.tables.options import ReadOptions
from orchestrator.cli.tables.spelling import name_key
from orchestrator.wording import counted, listed, quoted, suggestion

#: The header is among this many rows.
_HEAD = 100
_NOT_READ = {".xls", ".xlsb", ".ods", ".json", ".jsonl", ".gz", ".zip", ".feather", ".pkl"}

#: Rows that are not blank, by their numbers as a spreadsheet shows them.
Rows = dict[int, list[str]]


class RawTable(NamedTuple):
    names: list[str]
    #: Text, but for Parquet's numbers and nested values.
    columns: list[Any]
    #: Each row's number. Blank rows of a CSV file may be among them.
    rows: Any
    #: The decimal mark that the format implies, if any.
    decimal: str | None
    #: The header's row, if anything stands above it.
    late_header: int | None = None
    #: The names of the columns that the file declares to be categories.
    categories: tuple[str, ...] = ()


def read_raw_table(path: str | Path, options: ReadOptions, expected: Iterable[str]) -> RawTable:
    """Read a table whose header should have some of the `expected` names."""
    suffix, keys = Path(files.file_name(path)).suffix.lower(), set(map(name_key, expected))
    if suffix in _NOT_READ:
        raise InputError(f"{suffix} files are not read. Save it as CSV, TSV, Parquet or xlsx.")
    with files.opened(path) as stream:
        if suffix in (".parquet", ".pq"):
            return _parquet(stream)
        return (_workbook if suffix in (".xlsx", ".xlsm") else _delimited)(stream, options, keys)


def _filled(rows: Iterable[list[str]], first: int | None) -> Iterator[tuple[int, list[str]]]:
    numbered = islice(enumerate(rows, start=1), (first or 1) - 1, None)
    return ((number, row) for number, row in numbered if "".join(row).strip())


def _header(head: Rows, options: ReadOptions, keys: Set[str]) -> int:
    """The first row that is about as full as any, among those with an expected name if there are any."""
    if not head:
        raise InputError(
            "there are no rows" + (" from the `header` row on." if options.header else " in it.")
        )
    if options.header:
        return min(head)
    filled = {number: sum(map(bool, map(str.strip, row))) for number, row in head.items()}
    most = max(filled.values())
    named = (number for number, row in head.items() if filled[number] > 1 and keys & set(map(name_key, row)))
    if (found := next(named, None)) and filled[found] > most / 2:
        return found
    return next(named, next(number for number in head if filled[number] >= max(most - 1, min(most, 2))))


def _parquet(stream: Any) -> RawTable:
    try:
        file = pyarrow.parquet.ParquetFile(stream)
        footer = file.metadata
        files.check_shape(footer.num_rows, footer.num_columns)
        size = sum(footer.row_group(i).total_byte_size for i in range(footer.num_row_groups))
        files.check_bytes(size, files.MAX_BYTES, "unpacked, the file is")
        table = file.read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"not a readable Parquet file ({error}). Save it again.") from None
    declared = tuple(field.name for field in table.schema if pa.types.is_dictionary(field.type))
    columns = list(map(_numbers_or_text, table.columns))
    return RawTable(table.column_names, columns, np.arange(1, len(table) + 1), ".", categories=declared)


def _numbers_or_text(column: Any) -> Any:
    if pa.types.is_floating(column.type):
        return pc.if_else(pc.is_nan(column), None, column)
    try:
        return column if pa.types.is_integer(column.type) else column.cast(pa.large_string())
    except pa.ArrowException:
        if pa.types.is_timestamp(column.type):  # On Windows, Arrow may know no time zone. This gives UTC.
            return column.cast(pa.timestamp(column.type.unit)).cast(pa.large_string())
        return column  # lists, records and bytes: an error only if the column is used


def _delimited(stream: Any, options: ReadOptions, keys: Set[str]) -> RawTable:
    data = _as_utf8(stream, options.encoding or "utf-8-sig")
    text = io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")
    lines = list(islice(text, options.header or 1)) + text.readlines(2**19)[:_HEAD]
    if lines and "\0" in lines[0]:
        raise InputError("the text has NUL characters, as UTF-16 has. Set `encoding`, or save it as UTF-8.")
    separator = _separator(options.separator, lines)
    try:
        head = dict(_filled(csv.reader(lines, delimiter=separator, skipinitialspace=True), options.header))
    except csv.Error as error:
        raise InputError(f"{error}. Check `separator`, and the quotes in the first rows.") from None
    header = _header(head, options, keys)
    names = _aligned(head[header], [row for number, row in head.items() if number > header], separator)
    files.check_shape(data.count(lines[0][-1].encode()) - header, len(names))
    if re.search(f'{re.escape(separator)} "\\w', "".join(lines)):  # Arrow takes such a quote for text
        data = data.replace(f'{separator} "'.encode(), f'{separator}"'.encode())
    columns, rows = _parsed(data, separator, header, len(names))
    return RawTable(
        names, columns, rows, "." if separator == "," else None, header if header > min(head) else None
    )


def _as_utf8(stream: Any, encoding: str) -> bytes:
    try:
        return str(stream.read(), encoding).encode()
    except LookupError:
        raise InputError(f"`encoding` {quoted(encoding)} is unknown. Try utf-8, cp1252 or cp932.") from None
    except UnicodeError:
        raise InputError(
            f"the text is not in the encoding {encoding.removesuffix('-sig')}. Set `encoding` (cp1252 for "
            "Western Windows, cp932 for Shift-JIS, utf-16 for Unicode text), or save it as CSV UTF-8."
        ) from None


def _separator(given: str | None, lines: list[str]) -> str:
    if given is None:
        return max(",\t;|", key=lambda mark: _regular_rows(lines, mark))
    if not re.fullmatch(r"tab|\\t|[\t !#-~]", given):
        raise InputError(f"`separator` must be one ASCII character, or tab, not {quoted(given)}.")
    return "\t" if given[1:] else given


def _regular_rows(lines: list[str], separator: str) -> tuple[int, bool]:
    """How many lines this separator splits alike. A comma loses a tie, as it may be the decimal mark."""
    try:
        widths = Counter(map(len, csv.reader(lines, delimiter=separator, skipinitialspace=True)))
    except csv.Error:
        return 0, False
    most = max((rows for width, rows in widths.items() if width > 1), default=0)
    return most, most > 0 and separator != ","


def _aligned(names: list[str], rows: list[list[str]], separator: str) -> list[str]:
    """A name for each cell of a row, despite separators at the ends of lines, or R's unnamed row names."""
    width = Counter(map(len, rows or [names])).most_common(1)[0][0]
    if not any("".join(row[min(width, len(names)) :]).strip() for row in (names, *rows)):
        return (names + [""] * width)[:width]
    row_names = {row[0] for row in rows if len(row) == len(names) + 1}
    # An unquoted decimal comma adds a cell to each row too.
    split_numbers = all(re.search(r"(^|,)-?\d+,\d+(,|$)", separator.join(row)) for row in rows)
    return ["", *names] if len(row_names) == len(rows) and not (separator == "," and split_numbers) else names


def _parsed(data: bytes, separator: str, header: int, width: int) -> tuple[list[Any], Any]:
    odd: list[Any] = []

    def skip_if_blank(row: Any) -> str:
        odd.append(row)
        return "error" if row.text.strip(f'{separator}" \t\0\x1a\xa0') else "skip"

    names = [str(position) for position in range(width)]
    reading = arrow_csv.ReadOptions(
        use_threads=False,
        block_size=max(2**20, 2**13 * width),
        column_names=names,
        skip_rows_after_names=header,
    )
    parsing = arrow_csv.ParseOptions(
        delimiter=separator,
        newlines_in_values=True,
        ignore_empty_lines=False,
        invalid_row_handler=skip_if_blank,
    )
    as_text = arrow_csv.ConvertOptions(
        column_types=dict.fromkeys(names, pa.large_string()), null_values=[""], strings_can_be_null=True
    )
    # A quote that is never closed swallows this last, blank row.
    data += b"\n" * (not data.endswith(b"\n")) + f"{separator * (width - 1)}\n".encode()
    try:
        table = arrow_csv.read_csv(pa.BufferReader(data), reading, parsing, as_text)
    except pa.ArrowInvalid as error:
        if not odd or skip_if_blank(row := odd[-1]) == "skip":
            raise InputError(
                "a row runs on for over 1 MiB. Check for a quote that is never closed."
            ) from error
        raise InputError(
            f"row {row.number} has {counted(row.actual_columns, 'cell')}, but the header on row {header} has "
            f"{width}: {quoted(row.text)}. Check quotes and decimal commas, or set `separator` or `header`."
        ) from None
    skipped = [row.number - header - 1 for row in odd]
    rows = np.delete(np.arange(len(table) + len(odd)), skipped) + header + 1
    if len(table) and table.column(width - 1)[-1].is_valid:
        raise InputError(f"row {rows[-1]}: a quote is never closed. Check the quotes in that row.")
    return table[:-1].columns, rows[:-1]


def _workbook(stream: Any, options: ReadOptions, keys: Set[str]) -> RawTable:
    import openpyxl

    rows: Rows = {}
    try:
        with zipfile.ZipFile(stream) as archive:
            size = sum(member.file_size for member in archive.infolist())
        files.check_bytes(size, files.MAX_XLSX_BYTES, "unpacked, the workbook is")
        # The warnings are about styles and extensions, never values.
        with (
            warnings.catch_warnings(action="ignore"),
            closing(openpyxl.load_workbook(stream, read_only=True, data_only=True)) as book,
        ):
            for number, row in _filled(_texts(_sheet(book, options, keys), options), options.header):
                rows[number] = row
                files.check_shape(len(rows), len(row))
    except InputError:
        raise
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError, OSError) as error:
        raise InputError(f"not a readable workbook ({error}). Save it as xlsx, with no password.") from None
    header = _header(dict(islice(rows.items(), _HEAD)), options, keys)
    numbers = [number for number in rows if number >= header]
    files.check_shape(len(numbers), max(map(len, rows.values())))
    named = list(zip_longest(*(rows[number] for number in numbers), fillvalue=""))
    columns = [pa.chunked_array([[cell or None for cell in cells[1:]]], pa.large_string()) for cells in named]
    late = header if header > min(rows) else None
    return RawTable([cells[0] for cells in named], columns, np.array(numbers[1:], int), ".", late)


def _texts(sheet: Any, options: ReadOptions) -> Iterator[list[str]]:
    """A sheet's rows as text, with numbers written in full."""

    def text(value: Any) -> str:
        if isinstance(value, float):
            return repr(value).replace(".", options.decimal or ".")
        return "" if value is None else str(value)

    sheet.reset_dimensions()  # some writers state them wrongly
    return (list(map(text, row)) for row in sheet.iter_rows(values_only=True))


def _sheet(book: Any, options: ReadOptions, keys: Set[str]) -> Any:
    """The named sheet, or else the only visible one with an expected column name, or with anything."""
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    if options.sheet is not None:
        if options.sheet not in sheets:
            raise InputError(
                f"there is no sheet {quoted(options.sheet)}. {suggestion(options.sheet, sheets)}"
            )
        return sheets[options.sheet]
    heads = {
        title: {name_key(cell) for row in islice(_texts(sheet, options), _HEAD) for cell in row if cell}
        for title, sheet in sheets.items()
        if sheet.sheet_state == "visible"
    }
    filled = [title for title in heads if keys & heads[title]] or [title for title in heads if heads[title]]
    if len(filled) > 1:
        raise InputError(f"several sheets hold data: {listed(filled)}. Name one with `sheet`.")
    return sheets[filled[0]] if filled else book.worksheets[0]
