"""Open a CSV, xlsx or Parquet file, and return its header and cells as Arrow columns."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.fs
import pyarrow.parquet

from orchestrator.cli.errors import InputError
from orchestrator.cli.tables.delimited import read_delimited
from orchestrator.cli.tables.options import ReadOptions, file_name, is_uri
from orchestrator.cli.tables.raw import MAX_BYTES, RawTable, check_bytes, check_shape
from orchestrator.cli.tables.text import name_key
from orchestrator.cli.tables.workbook import read_workbook
from orchestrator.wording import suggestion

_UNSUPPORTED_ENDINGS = {".xls", ".xlsb", ".ods", ".json", ".jsonl", ".gz", ".zip", ".feather", ".pkl"}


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
        check_bytes(stream.size(), MAX_BYTES, "the file is")
        if suffix in (".parquet", ".pq"):
            return _read_parquet(stream)._replace(decimal=decimal)
        if suffix in (".xlsx", ".xlsm"):
            return read_workbook(stream, options.model_copy(update={"decimal": decimal}), expected)
        return read_delimited(stream.read(), options, expected, trained)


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


def _read_parquet(stream: pa.NativeFile) -> RawTable:
    try:
        file = pyarrow.parquet.ParquetFile(stream)
        footer = file.metadata
        check_shape(footer.num_rows, footer.num_columns)
        size = sum(footer.row_group(i).total_byte_size for i in range(footer.num_row_groups))
        check_bytes(size, MAX_BYTES, "unpacked, the file is")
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
