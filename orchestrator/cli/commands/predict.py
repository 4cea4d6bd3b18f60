"""`orchestrator predict`."""

import io
import sys
from pathlib import Path
from typing import Any

import click

from orchestrator.cli.commands.options import reading_options
from orchestrator.cli.errors import InputError, counted
from orchestrator.cli.program import tell


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.argument("table")
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A .csv or .parquet file. [CSV on standard output]",
)
@click.option("--model", metavar="NAME", help="[the best]")
@click.option("--dataset", metavar="NAME", help="Whose models to use, if the sweep had several data sets.")
@click.option("--probabilities", is_flag=True, help="Add each class's probability.")
@reading_options
def predict(
    folder: Path,
    table: str,
    out: Path | None,
    model: str | None,
    dataset: str | None,
    probabilities: bool,
    **reading: Any,
) -> None:
    """Predict the rows of TABLE with a model from DIR.

    Columns are matched by name. Each output row has the input row's unused columns, such as its id, and
    then `prediction`. Loading a model runs code from DIR, so use only folders that you trust.
    """
    from orchestrator.cli.runs.outputs import write_table
    from orchestrator.cli.runs.predicting import predictions
    from orchestrator.cli.tables.features import write_rows

    if out is not None and out.suffix.lower() not in (".csv", ".parquet"):
        raise InputError(f"--out must end in .csv or .parquet, not {out.name!r}.")
    if out is not None and out.exists() and Path(table).exists() and out.samefile(table):
        raise InputError("--out is the table itself, whose features would be lost. Name another file.")
    rows, notes = predictions(folder, table, dataset, model, probabilities, reading)
    for note in notes:
        tell(note)
    if out is None:
        stream = io.TextIOWrapper(sys.stdout.buffer, encoding="utf-8", newline="")
        write_rows(rows, stream)
        stream.detach().flush()
    else:
        write_table(rows, out)
        tell(f"Wrote {counted(len(rows), 'row')} to {out}.")
