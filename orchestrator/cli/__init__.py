"""The command line, and the tables and sweep files that it reads.

A command imports what is slow inside its own body, so that `--help` answers at once.
"""

import click

from orchestrator.cli.commands import jobs, predict, report, run
from orchestrator.cli.program import EXIT_CODES, CommandGroup, debug_option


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


main.add_command(run.run)
main.add_command(report.report)
main.add_command(predict.predict)
main.add_command(jobs.submit)
main.add_command(jobs.fetch)
main.add_command(jobs.status)
main.add_command(jobs.stop)
