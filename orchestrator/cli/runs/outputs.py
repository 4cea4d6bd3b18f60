"""The files that the commands leave for people and other programs."""

from pathlib import Path

from orchestrator.cli.errors import InputError
from orchestrator.cli.tables.writing import write_table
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
