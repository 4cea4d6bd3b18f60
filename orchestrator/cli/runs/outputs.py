"""The files that the commands leave for people and other programs."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from orchestrator.cli.errors import InputError
from orchestrator.cli.tables.features import write_csv
from orchestrator.results.storage import Stored
from orchestrator.sweeps import SweepResult
from orchestrator.sweeps.stored import KIND, read


def open_sweep(folder: Path) -> SweepResult:
    stored = Stored(folder)
    if stored.kind != KIND:
        raise InputError(f"{folder} holds a run of the kind {stored.kind!r}. Open it with orchestrator.load.")
    return read(stored)


def write_outputs(result: SweepResult, folder: Path) -> Path:
    """Write the leaderboard and the report, and return the report's path."""
    folder = folder.expanduser()
    write_table(result.leaderboard, folder / "leaderboard.parquet")
    write_table(result.leaderboard, folder / "leaderboard.csv")
    return result.report(folder / "report.html")


def write_table(table: Any, path: Path) -> None:
    """An Arrow table or a DataFrame, as Parquet or CSV by the ending. No reader sees half a file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".table-", dir=path.parent) as scratch:
        draft = Path(scratch, "table.partial")
        if path.suffix.lower() == ".parquet":
            pq.write_table(pa.table(table), draft)
        else:
            write_csv(table, draft)
        draft.replace(path)
