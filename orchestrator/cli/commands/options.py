"""The options that say how to read a table."""

from collections.abc import Callable
from typing import Any

import click

_OPTIONS = [
    click.option("--encoding", metavar="NAME", help="The text's encoding, such as cp1252 or shift_jis."),
    click.option("--separator", metavar="CHAR", help="What separates the cells; 'tab' for a tab."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option("--header", type=click.IntRange(min=1), metavar="LINE", help="The line with the names."),
    click.option("--sheet", metavar="NAME", help="The workbook's sheet."),
    click.option("--date-format", metavar="FORMAT", help="How dates are written, such as %d/%m/%Y."),
    click.option("--na-values", multiple=True, metavar="TEXT", help="A word for missing. Repeatable."),
]


def reading_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command
