"""Decides between attaching to a folder's job and starting one."""

import secrets
import tempfile
from pathlib import Path

from orchestrator.cli.errors import InputError
from orchestrator.cli.jobs.client import JobsClient
from orchestrator.cli.jobs.following import collect, follow, how_to_go_on, loss
from orchestrator.cli.jobs.ticket import JobHandle, find_handle, is_finished, lock_folder
from orchestrator.cli.jobs.upload import Upload
from orchestrator.cli.program import echo


def submit(upload: Upload, address: str, folder: Path, patience: float | None) -> int:
    """See that the job runs and, with `patience`, follow it. Gives an exit code."""
    jobs = JobsClient(address)
    with lock_folder(folder):
        ticket = _attach_or_start(jobs, upload, folder)
        if patience is not None:
            return follow(jobs, ticket, folder, patience)
    echo(how_to_go_on(folder))
    return 0


def _attach_or_start(jobs: JobsClient, upload: Upload, folder: Path) -> JobHandle:
    """The folder's job if it runs or has just succeeded, and otherwise a new one that resumes from there."""
    ticket = find_handle(folder)
    if ticket is None or ticket.exit_code is not None:
        return _start(jobs, upload, folder)
    job = collect(jobs, ticket, folder)
    if job is not None and ticket.exit_code is None and not job.status.is_terminal():
        if ticket.inputs != upload.digest:
            raise InputError(
                f"The job {ticket.job} still runs, with an earlier version of the sweep file, its modules or "
                "its tables. Wait for it with `orchestrator fetch --follow`, or stop it."
            )
        echo(f"Attached to the job {ticket.job}.")
        ticket.address = jobs.address
        ticket.save(folder)
        return ticket
    if is_finished(folder, upload.digest):
        return ticket
    if ticket.exit_code is None:
        echo(f"{loss(ticket, job)} Resuming from what came back.")
    return _start(jobs, upload, folder)


def _start(jobs: JobsClient, upload: Upload, folder: Path) -> JobHandle:
    earlier = upload.earlier_results(folder)
    echo(f"Sending to {jobs.address}:\n{upload.listing(earlier)}")
    ticket = JobHandle(address=jobs.address, job=f"orchestrator-{secrets.token_hex(6)}", inputs=upload.digest)
    with tempfile.TemporaryDirectory() as scratch:
        upload.write(archive := Path(scratch) / "upload.zip", earlier)
        # Saved first, so that the job is found again even if the cluster's answer never arrives.
        ticket.save(folder)
        jobs.start(ticket.job, archive)
    echo(f"Started the job {ticket.job}.")
    return ticket
