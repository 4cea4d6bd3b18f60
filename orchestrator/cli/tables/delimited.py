"""Read a CSV file, or a text file with another separator."""

import csv
import io
import re
from collections import Counter
from collections.abc import Set
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv
import pyarrow.fs
import pyarrow.parquet

from orchestrator.cli.errors import InputError
from orchestrator.cli.tables.options import ReadOptions
from orchestrator.cli.tables.raw import (
    HEADER_SEARCH_ROWS,
    RawTable,
    check_shape,
    find_header,
    non_blank_rows,
)
from orchestrator.cli.tables.text import name_key
from orchestrator.wording import counted, quoted


def read_delimited(data: bytes, options: ReadOptions, expected: Set[str], trained: ReadOptions) -> RawTable:
    usual_encoding = trained.encoding if trained.encoding and not _is_utf8(data) else "utf-8-sig"
    data = _as_utf8(data, options.encoding or usual_encoding)
    text = io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")
    lines = list(islice(text, options.header or 1)) + text.readlines(2**19)[:HEADER_SEARCH_ROWS]
    if lines and "\0" in lines[0]:
        raise InputError("the text has NUL characters, as UTF-16 has. Set `encoding`, or save it as UTF-8.")
    separator = _choose_separator(
        options.separator or _if_it_splits(trained.separator, lines, expected), lines
    )
    try:
        head = dict(
            non_blank_rows(csv.reader(lines, delimiter=separator, skipinitialspace=True), options.header)
        )
    except csv.Error as error:
        raise InputError(f"{error}. Check `separator`, and the quotes in the first rows.") from None
    header = find_header(head, options, expected)
    names = _aligned_names(head[header], [row for number, row in head.items() if number > header], separator)
    line_end = lines[0][-1].encode()
    check_shape(data.count(line_end) - header, len(names))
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
