"""`orchestrator report`."""

from pathlib import Path

import click

from orchestrator.cli.commands.options import FILE, check_out, folder_argument, overwrite_option
from orchestrator.cli.program import echo


@click.command()
@folder_argument
@click.option("--out", type=FILE, help="Write the report here, and nothing in DIR.")
@overwrite_option
def report(folder: Path, out: Path | None, overwrite: bool) -> None:
    """Print the leaderboard and write the report, finished or not.

    Rebuilds report.html, leaderboard.parquet and leaderboard.csv from what is stored in DIR. It fits nothing,
    needs no data and runs no code from the folder, and the sweep may still be running.
    """
    check_out(out, overwrite, ".html", ".htm")
    from orchestrator.cli.runs.folder import open_sweep, write_outputs

    result = open_sweep(folder)
    path = write_outputs(result, folder) if out is None else result.report(out)
    echo(f"{result}\n\nReport: {path}")
