"""The commands `submit`, `fetch`, `status` and `stop`."""

from pathlib import Path

import click

from orchestrator.cli.commands.options import folder_argument
from orchestrator.cli.program import echo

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
@click.option("--out", required=True, type=Path, metavar="DIR", help="Where results come back to.")
@click.option("--detach", is_flag=True, help="Return once the job is submitted.")
@click.option("--dry-run", is_flag=True, help="List what would be sent, and contact nothing.")
@_patience
def submit(sweep_file: Path, address: str, out: Path, detach: bool, dry_run: bool, patience: float) -> None:
    """Run a sweep file on a Ray cluster.

    Sends the file with the modules and tables that it names, and brings results back as they come. Repeat
    the command to attach to its job or, if that was stopped or lost, to resume. Ctrl-C only detaches.

    The token is RAY_AUTH_TOKEN, or ~/.ray/auth_token. For a cluster without one, set RAY_AUTH_MODE=disabled.
    """
    from orchestrator.cli.jobs.ticket import is_finished
    from orchestrator.cli.jobs.upload import prepare_upload
    from orchestrator.results.storage.layout import stored_kind

    upload = prepare_upload(sweep_file)
    stored_kind(out)  # Refuses a folder of other files, which results could overwrite.
    if dry_run:
        echo(f"Would send:\n{upload.listing(upload.earlier_results(out))}")
    elif is_finished(out, upload.digest):
        echo(f"This sweep is finished. Its results are in {out}.")
    else:
        from orchestrator.cli.jobs import submitting

        raise click.exceptions.Exit(submitting.submit(upload, address, out, None if detach else patience))


@click.command()
@folder_argument
@click.option("--follow", "to_the_end", is_flag=True, help="Go on until the job ends, and exit as it does.")
@_other_address
@_patience
def fetch(folder: Path, to_the_end: bool, address: str | None, patience: float) -> None:
    """Bring back what the job submitted for DIR has found so far."""
    from orchestrator.cli.jobs import following

    raise click.exceptions.Exit(following.fetch(folder, address, patience if to_the_end else None))


@click.command()
@folder_argument
@_other_address
def status(folder: Path, address: str | None) -> None:
    """Say whether the job submitted for DIR is running, and whether its results are back."""
    from orchestrator.cli.jobs import following

    following.status(folder, address)


@click.command()
@folder_argument
@_other_address
def stop(folder: Path, address: str | None) -> None:
    """Stop the job submitted for DIR, and bring back what it has found. Submitting again resumes it."""
    from orchestrator.cli.jobs import following

    following.stop(folder, address)
