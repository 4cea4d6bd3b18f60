"""Open a CSV, xlsx or Parquet file, find its header, and return the cells under it as Arrow columns."""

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
import pyarrow.fs
import pyarrow.parquet

from orchestrator.cli.errors import InputError
from orchestrator.cli.tables.options import ReadOptions, file_name, is_uri
from orchestrator.cli.tables.text import name_key
from orchestrator.wording import counted, listed, quoted, suggestion

MAX_BYTES = 2**30
MAX_XLSX_BYTES = 2**28
MAX_CELLS = 100_000_000
MAX_COLUMNS = 20_000
#: The header is looked for among this many rows.
_HEADER_SEARCH_ROWS = 100
_UNSUPPORTED_ENDINGS = {".xls", ".xlsb", ".ods", ".json", ".jsonl", ".gz", ".zip", ".feather", ".pkl"}

#: Rows that are not blank, by their numbers as a spreadsheet shows them.
_NumberedRows = dict[int, list[str]]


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


def read_raw_table(
    path: str | Path, options: ReadOptions, expected_names: Iterable[str], trained: ReadOptions | None = None
) -> RawTable:
    """Read a table whose header should have some of the expected names.

    `trained` is how the training table was written, for what neither `options` nor the file settles.
    """
    trained = trained or ReadOptions()
    decimal = options.decimal or trained.decimal or "."
    suffix = Path(file_name(path)).suffix.lower()
    if suffix in _UNSUPPORTED_ENDINGS:
        raise InputError(f"{suffix} files are not read. Save it as CSV, TSV, Parquet or xlsx.")
    expected = set(map(name_key, expected_names))
    with _open(path) as stream:
        _check_bytes(stream.size(), MAX_BYTES, "the file is")
        if suffix in (".parquet", ".pq"):
            return _read_parquet(stream)._replace(decimal=decimal)
        if suffix in (".xlsx", ".xlsm"):
            return _read_workbook(stream, options.model_copy(update={"decimal": decimal}), expected)
        return _read_delimited(stream.read(), options, expected, trained)


def _open(path: str | Path) -> pa.NativeFile:
    try:
        if is_uri(path):
            filesystem, inner = pyarrow.fs.FileSystem.from_uri(str(path))
            return filesystem.open_input_file(inner)
        return pa.OSFile(str(path))
    except (OSError, pa.ArrowException) as error:
        raise InputError(_why_unreadable(path, error)) from None


def _why_unreadable(path: str | Path, error: Exception) -> str:
    if is_uri(path):
        return "cannot open the URI: " + re.sub(r"://\S*@|\?\S+", "...", str(error).replace(str(path), "..."))
    local = Path(path)
    if local.exists():
        return f"cannot open it: {error}"
    nearby = sorted(file.name for file in local.parent.glob(f"*{local.suffix}"))
    hint = suggestion(local.name, nearby) if nearby else "Check the path."
    return f"no such file in {local.parent}. {hint}"


def _check_bytes(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise InputError(
            f"{what} {size / 2**20:,.0f} MiB, past the limit of {limit // 2**20:,} MiB. "
            "Use a sample of it, or load it yourself and call sweep() from Python."
        )


def _check_shape(rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise InputError(
            f"{rows:,} rows of {columns:,} columns are past the limit of {MAX_COLUMNS:,} columns and "
            f"{MAX_CELLS:,} cells. Use a sample of it, or load it yourself and call sweep() from Python."
        )


def _non_blank_rows(rows: Iterable[list[str]], first: int | None) -> Iterator[tuple[int, list[str]]]:
    numbered = islice(enumerate(rows, start=1), (first or 1) - 1, None)
    return ((number, row) for number, row in numbered if "".join(row).strip())


def _find_header(head: _NumberedRows, options: ReadOptions, expected: Set[str]) -> int:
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


def _read_parquet(stream: pa.NativeFile) -> RawTable:
    try:
        file = pyarrow.parquet.ParquetFile(stream)
        footer = file.metadata
        _check_shape(footer.num_rows, footer.num_columns)
        size = sum(footer.row_group(i).total_byte_size for i in range(footer.num_row_groups))
        _check_bytes(size, MAX_BYTES, "unpacked, the file is")
        table = file.read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"not a readable Parquet file ({error}). Save it again.") from None
    declared = tuple(field.name for field in table.schema if pa.types.is_dictionary(field.type))
    columns = list(map(_numbers_or_text, table.columns))
    return RawTable(table.column_names, columns, np.arange(1, len(table) + 1), None, categories=declared)


def _numbers_or_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_floating(column.type):
        return pc.if_else(pc.is_nan(column), None, column)
    try:
        return column if pa.types.is_integer(column.type) else column.cast(pa.large_string())
    except pa.ArrowException:
        if pa.types.is_timestamp(column.type):  # On Windows, Arrow may know no time zone. This gives UTC.
            return column.cast(pa.timestamp(column.type.unit)).cast(pa.large_string())
        return column  # Lists, records and bytes are an error only if the column is used.


def _read_delimited(data: bytes, options: ReadOptions, expected: Set[str], trained: ReadOptions) -> RawTable:
    usual_encoding = trained.encoding if trained.encoding and not _is_utf8(data) else "utf-8-sig"
    data = _as_utf8(data, options.encoding or usual_encoding)
    text = io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")
    lines = list(islice(text, options.header or 1)) + text.readlines(2**19)[:_HEADER_SEARCH_ROWS]
    if lines and "\0" in lines[0]:
        raise InputError("the text has NUL characters, as UTF-16 has. Set `encoding`, or save it as UTF-8.")
    separator = _choose_separator(
        options.separator or _if_it_splits(trained.separator, lines, expected), lines
    )
    try:
        head = dict(
            _non_blank_rows(csv.reader(lines, delimiter=separator, skipinitialspace=True), options.header)
        )
    except csv.Error as error:
        raise InputError(f"{error}. Check `separator`, and the quotes in the first rows.") from None
    header = _find_header(head, options, expected)
    names = _aligned_names(head[header], [row for number, row in head.items() if number > header], separator)
    line_end = lines[0][-1].encode()
    _check_shape(data.count(line_end) - header, len(names))
    if re.search(f'{re.escape(separator)} "\\w', "".join(lines)):
        # Arrow would read a quote that follows a space as text.
        data = data.replace(f'{separator} "'.encode(), f'{separator}"'.encode())
    columns, rows = _parse_csv(data, separator, header, len(names))
    decimal = "." if separator == "," else None
    return RawTable(
        names, columns, rows, decimal, header if header > min(head) else None, separator=separator
    )


def _is_utf8(data: bytes) -> bool:
    return b"\0" not in data[:100] and data.decode(errors="ignore").encode() == data


def _as_utf8(data: bytes, encoding: str) -> bytes:
    try:
        return str(data, encoding).encode()
    except LookupError:
        raise InputError(f"`encoding` {quoted(encoding)} is unknown. Try utf-8, cp1252 or cp932.") from None
    except UnicodeError:
        raise InputError(
            f"the text is not in the encoding {encoding.removesuffix('-sig')}. Set `encoding` (cp1252 for "
            "Western Windows, cp932 for Shift-JIS, utf-16 for Unicode text), or save it as CSV UTF-8."
        ) from None


def _if_it_splits(separator: str | None, lines: list[str], expected: Set[str]) -> str | None:
    """The separator, if it splits some line into all the expected names."""
    rows = (line.replace('"', "").split(separator) for line in lines)
    return separator if separator and any(expected <= set(map(name_key, row)) for row in rows) else None


def _choose_separator(given: str | None, lines: list[str]) -> str:
    if given is None:
        return max(",\t;|", key=lambda mark: _separator_score(lines, mark))
    if not re.fullmatch(r"tab|\\t|[\t !#-~]", given):
        raise InputError(f"`separator` must be one ASCII character, or tab, not {quoted(given)}.")
    return "\t" if len(given) > 1 else given


def _separator_score(lines: list[str], separator: str) -> tuple[int, bool]:
    """How many lines get the same width. A comma loses a tie, as it may be the decimal mark."""
    try:
        widths = Counter(map(len, csv.reader(lines, delimiter=separator, skipinitialspace=True)))
    except csv.Error:
        return 0, False
    most = max((rows for width, rows in widths.items() if width > 1), default=0)
    return most, most > 0 and separator != ","


def _aligned_names(names: list[str], rows: list[list[str]], separator: str) -> list[str]:
    """A name for each cell of a row, despite separators at the ends of lines, or R's unnamed row names."""
    width = Counter(map(len, rows or [names])).most_common(1)[0][0]
    if not any("".join(row[min(width, len(names)) :]).strip() for row in (names, *rows)):
        return (names + [""] * width)[:width]
    row_names = {row[0] for row in rows if len(row) == len(names) + 1}
    # An unquoted decimal comma adds a cell to each row too.
    split_numbers = all(re.search(r"(^|,)-?\d+,\d+(,|$)", separator.join(row)) for row in rows)
    has_row_names = len(row_names) == len(rows) and not (separator == "," and split_numbers)
    return ["", *names] if has_row_names else names


def _parse_csv(
    data: bytes, separator: str, header: int, width: int
) -> tuple[list[pa.ChunkedArray], np.ndarray]:
    """The cells under the header as columns of text, and each row's number."""
    malformed: list[arrow_csv.InvalidRow] = []

    def is_blank(row: arrow_csv.InvalidRow) -> bool:
        return not row.text.strip(f'{separator}" \t\0\x1a\xa0')

    def skip_if_blank(row: arrow_csv.InvalidRow) -> str:
        malformed.append(row)
        return "skip" if is_blank(row) else "error"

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
    # A blank row is added at the end. If it does not come back blank, a quote was never closed.
    line_end = "" if data.endswith(b"\n") else "\n"
    data += f"{line_end}{separator * (width - 1)}\n".encode()
    try:
        table = arrow_csv.read_csv(pa.BufferReader(data), reading, parsing, as_text)
    except pa.ArrowInvalid as error:
        if not malformed or is_blank(malformed[-1]):
            raise InputError(
                "a row runs on for over 1 MiB. Check for a quote that is never closed."
            ) from error
        row = malformed[-1]
        raise InputError(
            f"row {row.number} has {counted(row.actual_columns, 'cell')}, but the header on row {header} has "
            f"{width}: {quoted(row.text)}. Check quotes and decimal commas, or set `separator` or `header`."
        ) from None
    skipped = [row.number - header - 1 for row in malformed]
    rows = np.delete(np.arange(len(table) + len(malformed)), skipped) + header + 1
    if len(table) and table.column(width - 1)[-1].is_valid:
        raise InputError(f"row {rows[-1]}: a quote is never closed. Check the quotes in that row.")
    return table[:-1].columns, rows[:-1]


def _read_workbook(stream: pa.NativeFile, options: ReadOptions, expected: Set[str]) -> RawTable:
    import openpyxl

    rows: _NumberedRows = {}
    try:
        with zipfile.ZipFile(stream) as archive:
            size = sum(member.file_size for member in archive.infolist())
        _check_bytes(size, MAX_XLSX_BYTES, "unpacked, the workbook is")
        # The warnings are about styles and extensions, never values.
        with (
            warnings.catch_warnings(action="ignore"),
            closing(openpyxl.load_workbook(stream, read_only=True, data_only=True)) as book,
        ):
            for number, row in _non_blank_rows(
                _sheet_rows(_choose_sheet(book, options, expected), options), options.header
            ):
                rows[number] = row
                _check_shape(len(rows), len(row))
    except InputError:
        raise
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError, OSError) as error:
        raise InputError(f"not a readable workbook ({error}). Save it as xlsx, with no password.") from None
    header = _find_header(dict(islice(rows.items(), _HEADER_SEARCH_ROWS)), options, expected)
    numbers = [number for number in rows if number >= header]
    _check_shape(len(numbers), max(map(len, rows.values())))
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
            for row in islice(_sheet_rows(sheet, options), _HEADER_SEARCH_ROWS)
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
