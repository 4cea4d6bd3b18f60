"""The options that several commands take."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from orchestrator.cli.errors import InputError

_READING = [
    click.option("--encoding", metavar="NAME", help="The text's encoding, such as cp1252 or shift_jis."),
    click.option("--separator", metavar="CHAR", help="What separates the cells; 'tab' for a tab."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option("--header", type=click.IntRange(min=1), metavar="ROW", help="The row with the names."),
    click.option("--sheet", metavar="NAME", help="The workbook's sheet."),
    click.option("--date-format", metavar="FORMAT", help="How dates are written, such as %d/%m/%Y."),
    click.option("--na-values", multiple=True, metavar="TEXT", help="A word for missing. Repeatable."),
]
FILE = click.Path(dir_okay=False, path_type=Path)
folder_argument = click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
overwrite_option = click.option("--overwrite", is_flag=True, help="Replace the --out file if it exists.")


def reading_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(_READING):
        command = option(command)
    return command


def check_out(out: Path | None, overwrite: bool, *endings: str) -> None:
    if out is not None and out.suffix.lower() not in endings:
        raise InputError(f"--out must end in {' or '.join(endings)}, not {out.name!r}.")
    if out is not None and out.expanduser().exists() and not overwrite:
        raise InputError(f"{out} exists. Name another file, or add --overwrite.")
