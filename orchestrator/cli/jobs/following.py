"""Brings a job's output and results into its folder."""

import shlex
import tempfile
import time
from pathlib import Path
from typing import TYPE_CHECKING

from orchestrator.cli.jobs import on_head
from orchestrator.cli.jobs.parcels import unpack
from orchestrator.cli.jobs.ticket import Ticket
from orchestrator.cli.program import FAILED, say, tell

if TYPE_CHECKING:
    from ray.job_submission import JobDetails

    from orchestrator.cli.jobs.client import Jobs

_POLL = 1.0


def collect(jobs: "Jobs", ticket: Ticket, folder: Path) -> "JobDetails | None":
    """Unpack the parcels that are waiting, and give the job as it was before that; None if it is unknown."""
    job = jobs.find(ticket.job)
    with tempfile.TemporaryDirectory() as scratch:
        received = Path(scratch) / "received"
        if job is None or not jobs.download(job, on_head.COUNT, received):
            return job
        for number in range(ticket.parcels, int(received.read_bytes())):
            if not jobs.download(job, f"{number}.zip", received):
                raise ConnectionError(f"The cluster at {jobs.address} did not hand over the job's results.")
            note = unpack(received, folder)
            ticket.parcels, ticket.exit_code = number + 1, note.exit_code
            ticket.save(folder)
            say(note.output.replace("\0", str(folder)), end="")
    return job


def follow(jobs: "Jobs", ticket: Ticket, folder: Path, patience: float) -> int:
    """Collect until the run ends, and give its exit code. A cluster may be away for `patience` seconds."""
    away_since = None
    while True:
        try:
            job = collect(jobs, ticket, folder)
            if ticket.exit_code is not None:
                return _ending(ticket.exit_code, folder)
            if job is None or job.status.is_terminal():
                tell(f"Error: {loss(ticket, job)} Repeat submit to resume from {folder}.")
                return FAILED
            away_since = None
        except ConnectionError as error:
            if away_since is None:
                away_since = time.monotonic()
                tell(f"{error} Trying again for {patience:g} s.")
            if time.monotonic() - away_since >= patience:
                raise ConnectionError(
                    f"Lost touch with {jobs.address}. What came back is in {folder}. Repeat submit: it "
                    "attaches to the job if that still runs, and otherwise resumes."
                ) from None
        time.sleep(_POLL)


def _ending(code: int, folder: Path) -> int:
    if code < 0:
        tell(f"The run was ended by signal {-code}. Repeat submit to resume from {folder}.")
    return code if code >= 0 else 128 - code


def loss(ticket: Ticket, job: "JobDetails | None") -> str:
    """Why the last of a job's results will not come."""
    if job is None:
        return f"The cluster does not know the job {ticket.job}, which was sent to {ticket.address}."
    cause = (job.message or "").strip().rpartition("\n")[2][:300].rstrip(".")
    return f"The job {ticket.job} {job.status.value.lower()} before all its results came: {cause}."


def state(ticket: Ticket, job: "JobDetails | None") -> str:
    """Where a job stands, in a line."""
    back = "All its results are here." if ticket.exit_code is not None else "`fetch` brings back what is new."
    if job is None:
        return f"{loss(ticket, job)} " + ("Repeat submit to resume." if ticket.exit_code is None else back)
    return f"Job {ticket.job}: {job.status.value.lower()}. {back}"


def how_to_go_on(folder: Path) -> str:
    name = shlex.quote(str(folder))
    return (
        "The job runs on without this command.\n"
        f"  Follow it:  orchestrator fetch {name} --follow\n"
        f"  Stop it:    orchestrator stop {name}"
    )
