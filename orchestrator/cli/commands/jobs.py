"""The commands `submit`, `fetch`, `status` and `stop`. What is slow to import waits until one is run."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from orchestrator.cli.commands.options import folder_argument
from orchestrator.cli.program import INTERRUPTED, say, tell

if TYPE_CHECKING:
    from orchestrator.cli.jobs.client import Jobs

_other_address = click.option("--address", metavar="URL", help="The Jobs address, if it has changed.")
_patience = click.option(
    "--patience",
    type=click.FloatRange(min=0),
    default=300,
    show_default=True,
    metavar="SECONDS",
    help="How long to keep trying when the cluster stops answering.",
)


@click.command()
@click.argument("sweep_file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--address", required=True, metavar="URL", help="The Jobs address, like http://127.0.0.1:8265.")
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="Where results come back to.",
)
@click.option("--detach", is_flag=True, help="Return once the job is submitted.")
@click.option("--dry-run", is_flag=True, help="List what would be sent, and contact nothing.")
@_patience
def submit(sweep_file: Path, address: str, out: Path, detach: bool, dry_run: bool, patience: float) -> None:
    """Run a sweep file on a Ray cluster.

    Sends the file with the modules and tables that it names, and brings results back as they come. Repeat
    the command to attach to its job or, if that was stopped or lost, to resume. Ctrl-C only detaches.

    The token is RAY_AUTH_TOKEN, or ~/.ray/auth_token. For a cluster without one, set RAY_AUTH_MODE=disabled.
    """
    from orchestrator.cli.jobs.following import follow, how_to_go_on
    from orchestrator.cli.jobs.ticket import is_finished, writing_to
    from orchestrator.cli.jobs.upload import gather
    from orchestrator.results.storage.layout import stored_kind

    upload = gather(sweep_file)
    stored_kind(out)  # Refuses a folder of other files, which results could overwrite.
    if dry_run:
        say("\n".join(["Would send:", *upload.listing(upload.earlier_results(out))]))
        return
    if is_finished(out, upload.digest):
        say(f"This sweep is finished. Its results are in {out}.")
        return
    from orchestrator.cli.jobs.submitting import attach_or_start  # This imports Ray.

    jobs = _connect(address)
    with writing_to(out), _detaching(out):
        ticket = attach_or_start(jobs, upload, out)
        if detach:
            say(how_to_go_on(out))
            return
        raise click.exceptions.Exit(follow(jobs, ticket, out, patience))


@click.command()
@folder_argument
@click.option("--follow", "to_the_end", is_flag=True, help="Go on until the job ends, and exit as it does.")
@_other_address
@_patience
def fetch(folder: Path, to_the_end: bool, address: str | None, patience: float) -> None:
    """Bring back what a submitted job has found so far.

    DIR is submit's --out.
    """
    from orchestrator.cli.jobs.following import collect, follow, state
    from orchestrator.cli.jobs.ticket import read_ticket, writing_to

    jobs = _connect(address or read_ticket(folder).address)
    with writing_to(folder), _detaching(folder):
        ticket = read_ticket(folder)  # Again, now that nothing else can be writing it.
        if to_the_end:
            raise click.exceptions.Exit(follow(jobs, ticket, folder, patience))
        job = collect(jobs, ticket, folder)
        say(state(ticket, job))


@click.command()
@folder_argument
@_other_address
def status(folder: Path, address: str | None) -> None:
    """Say whether a submitted job is running, and whether its results are back.

    DIR is submit's --out.
    """
    from orchestrator.cli.jobs.following import state
    from orchestrator.cli.jobs.ticket import read_ticket

    ticket = read_ticket(folder)
    if ticket.exit_code is None:
        say(state(ticket, _connect(address or ticket.address).find(ticket.job)))
    else:
        say(f"Job {ticket.job}: ended with exit code {ticket.exit_code}. All its results are here.")


@click.command()
@folder_argument
@_other_address
def stop(folder: Path, address: str | None) -> None:
    """Stop a submitted job, and bring back what it has found. Submitting again resumes it.

    DIR is submit's --out.
    """
    from orchestrator.cli.jobs.following import collect, state
    from orchestrator.cli.jobs.ticket import FolderBusyError, read_ticket, writing_to

    ticket = read_ticket(folder)
    jobs = _connect(address or ticket.address)
    job = jobs.stop(ticket.job)
    try:
        with writing_to(folder):
            collect(jobs, ticket := read_ticket(folder), folder)
        say(state(ticket, job))
    except FolderBusyError:
        say(f"The job {ticket.job} has ended. The command that follows it brings its results back.")


def _connect(address: str) -> "Jobs":
    from orchestrator.cli.jobs.client import Jobs

    return Jobs(address)


@contextmanager
def _detaching(folder: Path) -> Iterator[None]:
    from orchestrator.cli.jobs.following import how_to_go_on
    from orchestrator.cli.jobs.ticket import find_ticket

    try:
        yield
    except KeyboardInterrupt:
        if (ticket := find_ticket(folder)) and ticket.exit_code is None:
            tell(f"\nDetached. {how_to_go_on(folder)}")
        raise click.exceptions.Exit(INTERRUPTED) from None
