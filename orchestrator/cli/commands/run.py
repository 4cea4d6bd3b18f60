"""`orchestrator run`."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from orchestrator.cli.commands.options import reading_options
from orchestrator.cli.errors import InputError
from orchestrator.cli.program import EXIT_CODES, FAILED, SOME_FAILED, echo, echo_stderr

if TYPE_CHECKING:
    from orchestrator.cli.sweep_file.schema import SweepSpec

_TABLE_ENDINGS = (".csv", ".tsv", ".txt", ".parquet", ".xlsx", ".gz")


@click.command(epilog=EXIT_CODES)
@click.argument("source", metavar="FILE")
@click.option("--out", type=click.Path(path_type=Path), metavar="DIR", help="The folder for results.")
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
@click.option("--cv", type=int, metavar="FOLDS", help="[5]")
@click.option("--holdout", type=float, metavar="SHARE", help="Rows kept for a final score, such as 0.2.")
@click.option("--nested", type=int, metavar="FOLDS", help="Outer folds for a nested score.")
@click.option("--time-budget", metavar="TIME", help="For the whole sweep, such as 90s, 10m or 2h.")
@click.option("--fit-timeout", metavar="TIME", help="For one fit.")
@click.option("--seed", type=int, metavar="N", help="[0]")
@reading_options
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
    try:
        backend = "inline" if inline else "ray" if ray else "auto"
        code = _run(_spec(source, settings), _usable(out, dry_run), jobs, backend, progress, started)
    except KeyboardInterrupt:
        if dry_run:
            raise
        raise KeyboardInterrupt(f"What was finished is in {out}; repeat the command to resume.") from None
    raise click.exceptions.Exit(0 if code == SOME_FAILED and not strict else code)


def _run(
    spec: "SweepSpec", out: Path | None, jobs: int | None, backend: str, progress: bool, started: float
) -> int:
    from orchestrator.cli.runs.counting import count_fits
    from orchestrator.cli.runs.folder import open_sweep, write_outputs
    from orchestrator.cli.runs.sweeping import FileSweep

    sweep = FileSweep(spec, out, jobs, backend, started)
    if out is None:
        echo("\n".join([*sweep.notes(), "", *count_fits(sweep.sweep)]))
        return 0
    echo_stderr("\n".join([*sweep.notes(), ""]))
    sweep.run(progress)
    result = open_sweep(out)  # What is stored has had secrets taken out.
    echo(f"{result}\n")
    echo(f"Report: {write_outputs(result, out)}")
    if lost := [leaderboard for leaderboard in result.leaderboards if leaderboard.best is None]:
        if all(entrant.error for entrant in lost[0].models.values()):
            echo_stderr(f"Error: every model failed on {lost[0].name!r}. The report has the tracebacks.")
        else:
            echo_stderr(
                f"Error: no model was completed on {lost[0].name!r} in time. Repeat with a larger budget."
            )
        return FAILED
    return SOME_FAILED if "failed" in result.leaderboard["status"].to_pylist() else 0


def _usable(out: Path | None, dry_run: bool) -> Path | None:
    """Refuse a folder of other files before any table is read. A dry run has none to write to."""
    from orchestrator.results.storage.layout import stored_kind

    if out is not None:
        stored_kind(out.expanduser())
    return None if dry_run else out


def _spec(source: str, settings: dict[str, Any]) -> "SweepSpec":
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
