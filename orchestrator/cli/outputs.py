"""The files that the commands write: a stored sweep's leaderboard and report, and tables of predictions."""

from math import isfinite
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from orchestrator.cli.console import echo_stderr
from orchestrator.cli.errors import InputError
from orchestrator.cli.tables.text import matches
from orchestrator.results import files
from orchestrator.results.storage import StoreReader
from orchestrator.sweeps import SweepResult
from orchestrator.sweeps.stored import KIND, read

_FORMULA = r"^([\t\r\n]|[\s\pZ\x00]*[-=+@\x{ff1d}\x{ff0b}\x{ff0d}\x{ff20}])"
_SIGNED_NUMBER = r"[-+]\d*[.,]?\d+([eE][-+]?\d+)?"


def open_sweep(folder: Path) -> SweepResult:
    """Read the sweep that is stored in a folder, finished or not."""
    stored = StoreReader(folder)
    if stored.kind != KIND:
        raise InputError(f"{folder} holds a run of the kind {stored.kind!r}. Open it with orchestrator.load.")
    return read(stored)


def report_failure(result: SweepResult) -> bool:
    """Print an error if all of some data set's models have ended, and none with a finite score."""
    for leaderboard in result.leaderboards:
        models, name = leaderboard.models.values(), repr(leaderboard.name)
        if all(model.error for model in models):
            echo_stderr(f"Error: every model failed on {name}. The report has the causes.")
            return True
        if not any(model.status == "unfinished" or isfinite(model.score) for model in models):
            echo_stderr(f"Error: no model has a finite score on {name}. Check the metric and the target.")
            return True
    return False


def write_outputs(result: SweepResult, folder: Path) -> Path:
    """Write the leaderboard and the report, and return the report's path."""
    write_table(result.leaderboard, folder / "leaderboard.parquet")
    write_table(result.leaderboard, folder / "leaderboard.csv")
    return result.report(folder / "report.html")


def write_table(table: pa.Table, path: Path) -> None:
    """Write Parquet or CSV, depending on the ending. The file is replaced atomically."""
    if path.suffix.lower() == ".parquet":
        files.write_table(path, table, sync=False)
    else:
        files.replace(path, as_csv(table), sync=False)


def as_csv(table: pa.Table) -> bytes:
    """CSV in which no text can act as a spreadsheet formula.

    Text is always quoted, so that a spreadsheet with another separator cannot cut a formula out of a cell.
    """
    names = _csv_column(pa.array(table.column_names)).to_pylist()
    columns = [_csv_column(column) for column in table.columns]
    sink = pa.BufferOutputStream()
    pyarrow.csv.write_csv(pa.table(columns, names), sink)
    return bytes(sink.getvalue())


def _csv_column(column: pa.Array) -> pa.Array:
    """Make NaN a blank, and put an apostrophe before text that a spreadsheet would take for a formula."""
    if pa.types.is_floating(column.type):
        return pc.if_else(pc.is_nan(column), None, column)
    if pa.types.is_primitive(column.type):
        return column
    if column.type not in (pa.string(), pa.large_string()):
        column = pa.array([None if cell is None else str(cell) for cell in column.to_pylist()], pa.string())
    is_formula = pc.and_not(pc.match_substring_regex(column, _FORMULA), matches(column, _SIGNED_NUMBER))
    return pc.if_else(is_formula, pc.utf8_replace_slice(column, 0, 0, "'"), column)
