"""The command line.

`commands` declares the commands and their options. `run`, `predict` and `jobs` do their work, `sweep_file`
turns a sweep file into data sets and searches, and `tables` reads the user's data.
"""

import click

from orchestrator.cli import commands
from orchestrator.cli.console import EXIT_CODES, CommandGroup, debug_option


@click.group(cls=CommandGroup, epilog=EXIT_CODES, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="tuning-orchestrator")
@debug_option
def main() -> None:
    """Tune many models on a table, rank them, and predict with the best.

    \b
      orchestrator run table.csv --target price --out results
      orchestrator run sweep.yaml --out results
      orchestrator predict results new.csv
    """


main.add_command(commands.run)
main.add_command(commands.report)
main.add_command(commands.predict)
main.add_command(commands.submit)
main.add_command(commands.fetch)
main.add_command(commands.status)
main.add_command(commands.stop)
