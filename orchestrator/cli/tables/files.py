"""Open a CSV, TSV, xlsx or Parquet file within the size limits, and give its rows or columns."""

import csv
import io
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet

from orchestrator.cli.errors import InputError, listed, quoted, suggestion
from orchestrator.cli.tables.options import ReadOptions

MAX_BYTES = 2**30
MAX_XLSX_BYTES = 2**28
MAX_CELLS = 100_000_000
MAX_COLUMNS = 20_000
HEAD_LINES = 100

Row = tuple[int, list[str]]
"""A row's line number in the file, and its cells."""


def is_uri(path: str | Path) -> bool:
    """Tell `s3://bucket/key` and its like from a local path."""
    return re.match(r"[A-Za-z][\w+.-]+://", str(path)) is not None


def file_name(path: str | Path) -> str:
    """The last part of a path or URI: safe to print, since it has none of a URI's credentials."""
    return Path(str(path).partition("?")[0].rpartition("@")[2] if is_uri(path) else path).name


@contextmanager
def opened(path: str | Path) -> Iterator[Any]:
    """Open a local file or a URI for reading bytes."""
    try:
        if is_uri(path):
            filesystem, inner = pyarrow.fs.FileSystem.from_uri(str(path))
            stream = filesystem.open_input_file(inner)
        else:
            stream = pa.OSFile(str(path))
    except (OSError, pa.ArrowException) as error:
        raise InputError(_why_unreadable(path, error)) from None
    with stream:
        _check_bytes(stream.size(), MAX_BYTES, "the file is")
        yield stream


def _why_unreadable(path: str | Path, error: Exception) -> str:
    if is_uri(path):
        return "cannot open the URI: " + re.sub(r"://\S*@|\?\S+", "...", str(error).replace(str(path), "..."))
    local = Path(path)
    if local.exists():
        return f"cannot open it: {error}"
    nearby = sorted(file.name for file in local.parent.glob(f"*{local.suffix}"))
    return f"no such file in {local.parent}. " + (
        suggestion(local.name, nearby) if nearby else "Check the path."
    )


def _check_bytes(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise InputError(
            f"{what} {size / 2**20:,.0f} MiB, past the limit of {limit // 2**20:,} MiB. "
            "Use a sample of it, or load it yourself and call sweep() from Python."
        )


def check_shape(rows: int, columns: int) -> None:
    """Refuse a table with too many columns or cells."""
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise InputError(
            f"{rows:,} rows of {columns:,} columns are past the limit of {MAX_COLUMNS:,} columns and "
            f"{MAX_CELLS:,} cells. Use a sample of it, or load it yourself and call sweep() from Python."
        )


def parquet_table(stream: Any) -> Any:
    """Read a Parquet file, after checking its size from the footer."""
    try:
        file = pyarrow.parquet.ParquetFile(stream)
        footer = file.metadata
        check_shape(footer.num_rows, footer.num_columns)
        size = sum(footer.row_group(i).total_byte_size for i in range(footer.num_row_groups))
        _check_bytes(size, MAX_BYTES, "unpacked, the file is")
        return file.read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"not a readable Parquet file ({error}). Save it again.") from None


def csv_rows(stream: Any, options: ReadOptions) -> tuple[Iterator[Row], str]:
    """Give the rows of a text file, and its separator."""
    lines = _lines(stream, options.encoding or "utf-8-sig")
    head = list(islice(lines, HEAD_LINES))
    if head and "\0" in head[0]:
        raise InputError(
            "this is not UTF-8 text. Set `encoding` (utf-16-le, perhaps), or save it as CSV UTF-8."
        )
    separator = options.separator or max("\t;|,", key=lambda mark: _regular_rows(head, mark))
    if not options.separator and not _regular_rows(head, separator):
        separator = ","
    return _split(chain(head, lines), separator), separator


def _lines(stream: Any, encoding: str) -> Iterator[str]:
    try:
        yield from io.TextIOWrapper(stream, encoding=encoding, newline="")
    except LookupError:
        raise InputError(f"`encoding` {quoted(encoding)} is unknown. Try utf-8, cp1252 or cp932.") from None
    except UnicodeError:
        raise InputError(
            f"the text is not in the encoding {encoding.removesuffix('-sig')}. Set `encoding` (cp1252 for "
            "Western Windows, cp932 for Shift-JIS, utf-16 for Unicode text), or save it as CSV UTF-8."
        ) from None


def _regular_rows(head: list[str], separator: str) -> int:
    """How many of the first rows this separator splits into the same number of cells."""
    try:
        widths = Counter(len(row) for row in csv.reader(head, delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return 0
    return max((count for width, count in widths.items() if width > 1), default=0)


def _split(lines: Iterator[str], separator: str) -> Iterator[Row]:
    # The last line is a mark, which a quote that is never closed would swallow with all the rows after it.
    end = "\0end"
    reader = csv.reader(chain(lines, [end]), delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if cells == [end]:
                return
            if cells and cells[-1].endswith(end):
                raise csv.Error("a quote is never closed")
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"line {line}: {error}. Check the quotes in that row.") from None


def xlsx_rows(stream: Any, options: ReadOptions, is_expected: Callable[[str], bool]) -> Iterator[Row]:
    """Give the rows of one sheet as text, with numbers written in full."""
    import openpyxl

    try:
        with zipfile.ZipFile(stream) as archive:
            size = sum(member.file_size for member in archive.infolist())
        _check_bytes(size, MAX_XLSX_BYTES, "unpacked, the workbook is")
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, never values
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
        with closing(book):
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # some writers state them wrongly
            sheet = _sheet(book, options.sheet, is_expected)
            for line, values in enumerate(sheet.iter_rows(values_only=True), start=1):
                yield line, [_cell_text(value, options.decimal or ".") for value in values]
    except InputError:
        raise
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError, OSError) as error:
        raise InputError(f"not a readable workbook ({error}). Save it as xlsx, with no password.") from None


def _sheet(book: Any, name: str | None, is_expected: Callable[[str], bool]) -> Any:
    """The named sheet, or else the only visible one with an expected column name, or with anything."""
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    if name is not None:
        if name not in sheets:
            raise InputError(f"there is no sheet {quoted(name)}. {suggestion(name, sheets)}")
        return sheets[name]
    heads = {
        title: [str(v) for row in sheet.iter_rows(max_row=HEAD_LINES, values_only=True) for v in row if v]
        for title, sheet in sheets.items()
        if sheet.sheet_state == "visible"
    }
    filled = [title for title, head in heads.items() if any(map(is_expected, head))]
    filled = filled or [title for title, head in heads.items() if head]
    if len(filled) > 1:
        raise InputError(f"several sheets hold data: {listed(filled)}. Name one with `sheet`.")
    return sheets[filled[0]] if filled else book.worksheets[0]


def _cell_text(value: Any, decimal: str) -> str:
    if isinstance(value, float):
        return repr(value).replace(".", decimal)
    return "" if value is None else str(value)
