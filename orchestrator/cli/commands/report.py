"""`orchestrator report`."""

from pathlib import Path

import click

from orchestrator.cli.errors import InputError
from orchestrator.cli.program import printable


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the report here, and nothing in DIR.",
)
def report(folder: Path, out: Path | None) -> None:
    """Print the leaderboard and write the report, finished or not.

    Rebuilds report.html, leaderboard.parquet and leaderboard.csv from what is stored in DIR. It fits nothing,
    needs no data and runs no code from the folder, and the sweep may still be running.
    """
    from orchestrator.cli.runs.outputs import open_sweep, write_outputs

    if out is not None and out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--out must end in .html, not {out.name!r}: the report is a web page.")
    result = open_sweep(folder)
    path = write_outputs(result, folder) if out is None else result.report(out)
    click.echo(printable(f"{result}\n\nReport: {path}"))
