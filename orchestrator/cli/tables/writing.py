"""Write an Arrow table as Parquet, or as CSV in which no text can act as a formula."""

from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from orchestrator.cli.tables.spelling import matches
from orchestrator.results import files

_FORMULA = r"^([\t\r\n]|[\s\pZ\x00]*[-=+@\x{ff1d}\x{ff0b}\x{ff0d}\x{ff20}])"
_SIGNED_NUMBER = r"[-+]\d*[.,]?\d+([eE][-+]?\d+)?"


def write_table(table: Any, path: Path) -> None:
    """The ending decides the format. No reader sees half a file."""
    if path.suffix.lower() == ".parquet":
        files.write_table(path, table, sync=False)
    else:
        files.replace(path, as_csv(table), sync=False)


def as_csv(table: Any) -> bytes:
    """Text is always quoted, so that a spreadsheet with another separator cannot cut a formula out of it."""
    sink, names = pa.BufferOutputStream(), _inert(pa.array(table.column_names)).to_pylist()
    pyarrow.csv.write_csv(pa.table(list(map(_inert, table.columns)), names), sink)
    return bytes(sink.getvalue())


def _inert(column: Any) -> Any:
    if pa.types.is_floating(column.type):
        return pc.if_else(pc.is_nan(column), None, column)
    if pa.types.is_primitive(column.type):
        return column
    if column.type not in (pa.string(), pa.large_string()):
        column = pa.array([None if cell is None else str(cell) for cell in column.to_pylist()], pa.string())
    active = pc.and_not(pc.match_substring_regex(column, _FORMULA), matches(column, _SIGNED_NUMBER))
    return pc.if_else(active, pc.utf8_replace_slice(column, 0, 0, "'"), column)
