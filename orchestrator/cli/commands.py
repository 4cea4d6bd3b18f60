"""The commands and their options.

Each command imports what is slow inside its own body, so that `--help` answers at once.
"""

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from orchestrator.cli.console import EXIT_CODES, FAILED, SOME_FAILED, echo, echo_stderr
from orchestrator.cli.errors import InputError
from orchestrator.wording import counted

if TYPE_CHECKING:
    from orchestrator.cli.sweep_file.schema import SweepSpec

_TABLE_ENDINGS = (".csv", ".tsv", ".txt", ".parquet", ".xlsx", ".gz")

_READING_OPTIONS = [
    click.option("--encoding", metavar="NAME", help="The text's encoding, such as cp1252 or shift_jis."),
    click.option("--separator", metavar="CHAR", help="What separates the cells; 'tab' for a tab."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option("--header", type=click.IntRange(min=1), metavar="ROW", help="The row with the names."),
    click.option("--sheet", metavar="NAME", help="The workbook's sheet."),
    click.option("--date-format", metavar="FORMAT", help="How dates are written, such as %d/%m/%Y."),
    click.option("--na-values", multiple=True, metavar="TEXT", help="A word for missing. Repeatable."),
]


class _LocalPath(click.Path):
    """A `Path` with `~` expanded. A URL is refused."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        from orchestrator.results.files import local_path

        name = param.opts[0] if isinstance(param, click.Option) else "DIR"
        return super().convert(local_path(value, name), param, ctx)


_FOLDER = _LocalPath(path_type=Path)
_OUT_FILE = _LocalPath(dir_okay=False, path_type=Path)
_folder_argument = click.argument("folder", metavar="DIR", type=_FOLDER)
_overwrite_option = click.option("--overwrite", is_flag=True, help="Replace the --out file if it exists.")
_address_option = click.option("--address", metavar="URL", help="The Jobs address, if it has changed.")
_patience_option = click.option(
    "--patience",
    type=click.FloatRange(min=0),
    default=300,
    show_default=True,
    metavar="SECONDS",
    help="How long to keep trying when the cluster stops answering.",
)


def _reading_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(_READING_OPTIONS):
        command = option(command)
    return command


@click.command(epilog=EXIT_CODES)
@click.argument("source", metavar="FILE")
@click.option("--out", type=_FOLDER, metavar="DIR", help="The folder for results.")
@click.option("--dry-run", is_flag=True, help="Check everything and count the fits; write nothing.")
@click.option("--progress", is_flag=True, help="Print a plain line of progress every 10 seconds.")
@click.option("--strict", is_flag=True, help="Exit with 3 if any model failed.")
@click.option("--jobs", type=click.IntRange(min=1), metavar="N", help="Most trials at once. [all that fit]")
@click.option("--inline", is_flag=True, help="Fit in this process, as for a debugger.")
@click.option("--ray", is_flag=True, help="Run on Ray Tune from the start, however short the job.")
@click.option("--target", metavar="COLUMN", help="The column to predict. What follows is for a table.")
@click.option("--drop", multiple=True, metavar="COLUMN", help="Leave this column out. Repeatable.")
@click.option("--keep", multiple=True, metavar="COLUMN", help="Use what looks like an id. Repeatable.")
@click.option("--categorical", multiple=True, metavar="COLUMN", help="Its numbers are codes. Repeatable.")
@click.option("--groups", metavar="COLUMN", help="Keep rows with equal values in one fold.")
@click.option("--time", metavar="COLUMN", help="Order the rows by it, and train on earlier ones only.")
@click.option("--weights", metavar="COLUMN", help="Sample weights.")
@click.option("--task", type=click.Choice(["classification", "regression"]), help="[told from the target]")
@click.option("--scoring", multiple=True, metavar="METRIC", help="Repeatable; the first ranks. [chosen]")
@click.option("--positive", metavar="CLASS", help="The class that f1 and its kin count as positive.")
@click.option(
    "--tune-threshold/--no-tune-threshold", default=None, help="Tune the cut-off. [for a rare class]"
)
@click.option("--cv", type=int, metavar="FOLDS", help="[5]")
@click.option("--holdout", type=float, metavar="SHARE", help="Rows kept for a final score, such as 0.2.")
@click.option("--nested", type=int, metavar="FOLDS", help="Outer folds for a nested score.")
@click.option("--time-budget", metavar="TIME", help="For the whole sweep, such as 90s, 10m or 2h.")
@click.option("--fit-timeout", metavar="TIME", help="For one fit.")
@click.option("--seed", type=int, metavar="N", help="[0]")
@_reading_options
def run(
    source: str,
    out: Path | None,
    dry_run: bool,
    progress: bool,
    strict: bool,
    jobs: int | None,
    inline: bool,
    ray: bool,
    **settings: Any,
) -> None:
    """Tune and rank models, from a sweep file or for a table.

    FILE is a sweep file or, with --target, a CSV, TSV, Parquet or xlsx table. Results are stored in DIR as
    they arrive, and end in leaderboard.parquet, leaderboard.csv and report.html. Repeat the command to
    resume; after adding a model to the file, that runs only the new one.
    """
    started = time.monotonic()
    if inline and ray:
        raise click.UsageError("Give --inline or --ray, not both.")
    if out is None and not dry_run:
        raise click.UsageError("Missing option '--out', the folder for results.")
    backend = "auto"
    if inline or ray:
        backend = "inline" if inline else "ray"
    try:
        spec = _sweep_spec(source, settings)
        if out is not None:
            _check_out_folder(out)
        if out is None or dry_run:
            from orchestrator.cli.dry_run import dry_run_sweep

            dry_run_sweep(spec, out, jobs, backend)
            return
        from orchestrator.cli.run import run_sweep

        code = run_sweep(spec, out, jobs, backend, progress, started)
    except KeyboardInterrupt:
        if dry_run:
            raise
        raise KeyboardInterrupt(f"What was finished is in {out}; repeat the command to resume.") from None
    raise click.exceptions.Exit(0 if code == SOME_FAILED and not strict else code)


def _sweep_spec(source: str, settings: dict[str, Any]) -> "SweepSpec":
    """Load the sweep file `source`, or describe a sweep of the table `source` from the command's options."""
    from orchestrator.cli.sweep_file.loading import load_sweep, table_sweep

    if (target := settings.pop("target")) is not None:
        if source.lower().endswith((".yaml", ".yml")):
            raise InputError("--target is for a table. A sweep file names its target under `data`.")
        return table_sweep(source, target, **settings)
    if source.lower().endswith(_TABLE_ENDINGS):
        raise InputError("a table needs --target, the name of the column to predict.")
    if given := [name for name, value in settings.items() if value not in (None, ())]:
        raise InputError(
            f"--{given[0].replace('_', '-')} goes with --target. Set `{given[0]}` in the sweep file."
        )
    return load_sweep(source)


@click.command()
@_folder_argument
@click.option("--out", type=_OUT_FILE, help="Write the report here, and nothing in DIR.")
@_overwrite_option
def report(folder: Path, out: Path | None, overwrite: bool) -> None:
    """Print the leaderboard and write the report, finished or not.

    Rebuilds report.html, leaderboard.parquet and leaderboard.csv from what is stored in DIR. It fits nothing,
    needs no data and runs no code from the folder, and the sweep may still be running.
    """
    _check_out_file(out, overwrite, ".html", ".htm")
    from orchestrator.cli.outputs import open_sweep, report_failure, write_outputs

    result = open_sweep(folder)
    path = write_outputs(result, folder) if out is None else result.report(out)
    echo(f"{result}\n\nReport: {path}")
    raise click.exceptions.Exit(FAILED if report_failure(result) else 0)


@click.command()
@_folder_argument
@click.argument("table")
@click.option("--out", type=_OUT_FILE, help="A .csv or .parquet file. [CSV on standard output]")
@_overwrite_option
@click.option("--model", metavar="NAME", help="[the best]")
@click.option("--dataset", metavar="NAME", help="Whose models to use, if the sweep had several data sets.")
@click.option("--probabilities", is_flag=True, help="Add each class's probability.")
@_reading_options
def predict(folder: Path, table: str, out: Path | None, overwrite: bool, **choices: Any) -> None:
    """Predict the rows of TABLE with a model from DIR.

    Columns are matched by name. Each output row has the input row's unused columns, such as its id, and
    then `prediction`. Loading a model runs code from DIR, so use only folders that you trust.
    """
    if out is not None and out.exists() and Path(table).exists() and out.samefile(table):
        raise InputError("--out is the table itself, whose features would be lost. Name another file.")
    _check_out_file(out, overwrite, ".csv", ".parquet")
    from orchestrator.cli.outputs import as_csv, write_table
    from orchestrator.cli.predict import predict_table

    rows = predict_table(folder, table, **choices)
    if out is None:
        click.echo(as_csv(rows), nl=False)
    else:
        write_table(rows, out)
        echo_stderr(f"Wrote {counted(len(rows), 'row')} to {out}.")


def _check_out_file(out: Path | None, overwrite: bool, *endings: str) -> None:
    if out is None:
        return
    if out.suffix.lower() not in endings:
        raise InputError(f"--out must end in {' or '.join(endings)}, not {out.name!r}.")
    if out.exists() and not overwrite:
        raise InputError(f"{out} exists. Name another file, or add --overwrite.")


def _check_out_folder(out: Path) -> None:
    """Refuse a folder that cannot be written to, or that holds other files, which could be overwritten."""
    from orchestrator.results.storage.layout import stored_kind

    stored_kind(out)
    nearest = next(path for path in (out, *out.absolute().parents) if path.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise InputError(f"--out: {nearest} is not a folder that you can write to. Name another.")


@click.command()
@click.argument("sweep_file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--address", required=True, metavar="URL", help="The Jobs address, like http://127.0.0.1:8265.")
@click.option("--out", required=True, type=_FOLDER, metavar="DIR", help="Where results come back to.")
@click.option("--detach", is_flag=True, help="Return once the job is submitted.")
@click.option("--dry-run", is_flag=True, help="Check the sweep and list its files; contact nothing.")
@_patience_option
def submit(sweep_file: Path, address: str, out: Path, detach: bool, dry_run: bool, patience: float) -> None:
    """Run a sweep file on a Ray cluster.

    Sends the file with the modules and tables that it names, and brings results back as they come. Repeat
    the command to attach to its job or, if that was stopped or lost, to resume. Ctrl-C only detaches.

    The token is RAY_AUTH_TOKEN, or ~/.ray/auth_token. For a cluster without one, set RAY_AUTH_MODE=disabled.
    """
    from orchestrator.cli.jobs import control
    from orchestrator.cli.jobs.upload import prepare_upload

    upload = prepare_upload(sweep_file)
    _check_out_folder(out)
    if dry_run:
        control.dry_run(upload, address, out)
    else:
        raise click.exceptions.Exit(control.submit(upload, address, out, None if detach else patience))


@click.command()
@_folder_argument
@click.option("--follow", is_flag=True, help="Go on until the job ends, and exit as it does.")
@_address_option
@_patience_option
def fetch(folder: Path, follow: bool, address: str | None, patience: float) -> None:
    """Bring back what the job submitted for DIR has found so far.

    The exit code is 0 while the job runs, and then the job's own.
    """
    from orchestrator.cli.jobs import control

    raise click.exceptions.Exit(control.fetch(folder, address, patience if follow else None))


@click.command()
@_folder_argument
@_address_option
def status(folder: Path, address: str | None) -> None:
    """Say whether the job submitted for DIR is running, and whether its results are back.

    The exit code is 0 while the job runs, and then the job's own.
    """
    from orchestrator.cli.jobs import control

    raise click.exceptions.Exit(control.status(folder, address))


@click.command()
@_folder_argument
@_address_option
def stop(folder: Path, address: str | None) -> None:
    """Stop the job submitted for DIR, and bring back what it has found. Submitting again resumes it."""
    from orchestrator.cli.jobs import control

    raise click.exceptions.Exit(control.stop(folder, address))
