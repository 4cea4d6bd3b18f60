"""Brings a job's output and results into its folder."""

import shlex
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from orchestrator.cli.jobs import on_head
from orchestrator.cli.jobs.client import JobDetails, JobsClient
from orchestrator.cli.jobs.parcels import unpack
from orchestrator.cli.jobs.ticket import FolderBusyError, JobHandle, lock_folder, read_handle
from orchestrator.cli.program import FAILED, echo, echo_stderr

_POLL = 1.0


def fetch(folder: Path, address: str | None, patience: float | None) -> int:
    """Bring back what is new or, with `patience`, all until the job ends. Gives an exit code."""
    jobs = JobsClient(address or read_handle(folder).address)
    with lock_folder(folder):
        ticket = read_handle(folder)  # Again, now that nothing else can be writing it.
        if patience is not None:
            return follow(jobs, ticket, folder, patience)
        echo(state(ticket, collect(jobs, ticket, folder)))
    return 0


def status(folder: Path, address: str | None) -> None:
    ticket = read_handle(folder)
    if ticket.exit_code is None:
        echo(state(ticket, JobsClient(address or ticket.address).find(ticket.job)))
    else:
        echo(f"Job {ticket.job}: ended with exit code {ticket.exit_code}. All its results are here.")


def stop(folder: Path, address: str | None) -> None:
    ticket = read_handle(folder)
    JobsClient(address or ticket.address).stop(ticket.job)
    with suppress(FolderBusyError):
        fetch(folder, address, None)
        return
    echo(f"The job {ticket.job} has ended. The command that follows it brings its results back.")


def collect(jobs: JobsClient, ticket: JobHandle, folder: Path) -> JobDetails | None:
    """Unpack the parcels that are waiting, and give the job as it was before that; None if it is unknown."""
    job = jobs.find(ticket.job)
    with tempfile.TemporaryDirectory() as scratch:
        received = Path(scratch) / "received"
        if job is None or not jobs.download(job, on_head.CHUNK_COUNT, received):
            return job
        for number in range(ticket.parcels, int(received.read_bytes())):
            if not jobs.download(job, f"{number}.zip", received):
                raise ConnectionError(f"The cluster at {jobs.address} did not hand over the job's results.")
            note = unpack(received, folder)
            ticket.parcels, ticket.exit_code = number + 1, note.exit_code
            ticket.save(folder)
            echo(note.output.replace("\0", str(folder)), end="")
    return job


def follow(jobs: JobsClient, ticket: JobHandle, folder: Path, patience: float) -> int:
    """Collect until the run ends, and give its exit code."""
    try:
        job = _collect_patiently(jobs, ticket, folder, patience)
        while ticket.exit_code is None and job is not None and not job.status.is_terminal():
            time.sleep(_POLL)
            job = _collect_patiently(jobs, ticket, folder, patience)
    except KeyboardInterrupt:
        raise KeyboardInterrupt(how_to_go_on(folder)) from None
    if (code := ticket.exit_code) is not None and code >= 0:
        return code
    cause = loss(ticket, job) if code is None else f"The run was ended by signal {-code}."
    echo_stderr(f"Error: {cause} Repeat submit to resume from {folder}.")
    return FAILED if code is None else 128 - code


def _collect_patiently(
    jobs: JobsClient, ticket: JobHandle, folder: Path, patience: float
) -> JobDetails | None:
    deadline = None
    while deadline is None or time.monotonic() < deadline:
        try:
            return collect(jobs, ticket, folder)
        except ConnectionError as error:
            if deadline is None:
                deadline = time.monotonic() + patience
                echo_stderr(f"{error} Trying again for {patience:g} s.")
        time.sleep(_POLL)
    raise ConnectionError(
        f"Lost touch with {jobs.address}. What came back is in {folder}. Repeat submit: it attaches to the "
        "job if that still runs, and otherwise resumes."
    )


def loss(ticket: JobHandle, job: JobDetails | None) -> str:
    """Why the last of a job's results will not come."""
    if job is None:
        return f"The cluster does not know the job {ticket.job}, which was sent to {ticket.address}."
    cause = (job.message or "").strip().rpartition("\n")[2][:300].rstrip(".")
    return f"The job {ticket.job} {job.status.value.lower()} before all its results came: {cause}."


def state(ticket: JobHandle, job: JobDetails | None) -> str:
    """Where a job stands, in a line."""
    back = "All its results are here." if ticket.exit_code is not None else "`fetch` brings back what is new."
    if job is None:
        return f"{loss(ticket, job)} " + ("Repeat submit to resume." if ticket.exit_code is None else back)
    return f"Job {ticket.job}: {job.status.value.lower()}. {back}"


def how_to_go_on(folder: Path) -> str:
    name = f'"{folder}"' if sys.platform == "win32" else shlex.quote(str(folder))
    return (
        "The job runs on without this command.\n"
        f"  Follow it:  orchestrator fetch {name} --follow\n"
        f"  Stop it:    orchestrator stop {name}"
    )
