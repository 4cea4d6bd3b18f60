"""`orchestrator predict`."""

from pathlib import Path
from typing import Any

import click

from orchestrator.cli.commands.options import (
    FILE,
    check_out,
    folder_argument,
    overwrite_option,
    reading_options,
)
from orchestrator.cli.errors import InputError
from orchestrator.cli.program import echo_stderr
from orchestrator.wording import counted


@click.command()
@folder_argument
@click.argument("table")
@click.option("--out", type=FILE, help="A .csv or .parquet file. [CSV on standard output]")
@overwrite_option
@click.option("--model", metavar="NAME", help="[the best]")
@click.option("--dataset", metavar="NAME", help="Whose models to use, if the sweep had several data sets.")
@click.option("--probabilities", is_flag=True, help="Add each class's probability.")
@reading_options
def predict(folder: Path, table: str, out: Path | None, overwrite: bool, **choices: Any) -> None:
    """Predict the rows of TABLE with a model from DIR.

    Columns are matched by name. Each output row has the input row's unused columns, such as its id, and
    then `prediction`. Loading a model runs code from DIR, so use only folders that you trust.
    """
    if out is not None and out.exists() and Path(table).exists() and out.samefile(table):
        raise InputError("--out is the table itself, whose features would be lost. Name another file.")
    check_out(out, overwrite, ".csv", ".parquet")
    from orchestrator.cli.runs.predicting import predictions
    from orchestrator.cli.tables.writing import as_csv, write_table

    rows = predictions(folder, table, **choices)
    if out is None:
        click.echo(as_csv(rows), nl=False)
    else:
        write_table(rows, out)
        echo_stderr(f"Wrote {counted(len(rows), 'row')} to {out}.")
