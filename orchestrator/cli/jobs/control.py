"""The work of `submit`, `fetch`, `status` and `stop`: start a folder's job, and bring its results back."""

import secrets
import shlex
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from orchestrator.cli.console import FAILED, echo, echo_stderr
from orchestrator.cli.errors import InputError
from orchestrator.cli.jobs import on_head
from orchestrator.cli.jobs.client import JobDetails, JobsClient
from orchestrator.cli.jobs.folder import (
    FolderBusyError,
    JobHandle,
    find_handle,
    is_finished,
    lock_folder,
    read_handle,
    unpack_chunk,
)
from orchestrator.cli.jobs.upload import Upload

_POLL_SECONDS = 1.0


def submit(upload: Upload, address: str, folder: Path, patience: float | None) -> int:
    """Start the job or attach to it, and return an exit code.

    `patience` is how many seconds to keep retrying a silent cluster while following the job. None detaches.
    """
    client = JobsClient(address)
    with lock_folder(folder):
        handle = _attach_or_start(client, upload, folder)
        if patience is not None:
            return _follow(client, handle, folder, patience)
    echo(_detached_message(folder))
    return 0


def _attach_or_start(client: JobsClient, upload: Upload, folder: Path) -> JobHandle:
    """The folder's job if it runs or has just succeeded, and otherwise a new one that resumes from there."""
    handle = find_handle(folder)
    if handle is None or handle.exit_code is not None:
        return _start(client, upload, folder)
    job = _collect(client, handle, folder)
    if job is not None and handle.exit_code is None and not job.status.is_terminal():
        if handle.inputs != upload.digest:
            raise InputError(
                f"The job {handle.job} still runs, with an earlier version of the sweep file, its modules or "
                "its tables. Wait for it with `orchestrator fetch --follow`, or stop it."
            )
        echo(f"Attached to the job {handle.job}.")
        handle.address = client.address
        handle.save(folder)
        return handle
    if is_finished(folder, upload.digest):
        return handle
    if handle.exit_code is None:
        echo(f"{_lost_message(handle, job)} Resuming from what came back.")
    return _start(client, upload, folder)


def _start(client: JobsClient, upload: Upload, folder: Path) -> JobHandle:
    earlier = upload.earlier_results(folder)
    echo(f"Sending to {client.address}:\n{upload.listing(earlier)}")
    handle = JobHandle(
        address=client.address, job=f"orchestrator-{secrets.token_hex(6)}", inputs=upload.digest
    )
    with tempfile.TemporaryDirectory() as scratch:
        upload.write(archive := Path(scratch) / "upload.zip", earlier)
        # Saved first, so that the job is found again even if the cluster's answer never arrives.
        handle.save(folder)
        client.start(handle.job, archive)
    echo(f"Started the job {handle.job}.")
    return handle


def fetch(folder: Path, address: str | None, patience: float | None) -> int:
    """Bring back the new results, and return an exit code. With `patience`, follow the job to its end."""
    client = JobsClient(address or read_handle(folder).address)
    with lock_folder(folder):
        handle = read_handle(folder)  # Read again under the lock, since another command may have changed it.
        if patience is not None:
            return _follow(client, handle, folder, patience)
        echo(_status_message(handle, _collect(client, handle, folder)))
    return 0


def status(folder: Path, address: str | None) -> None:
    handle = read_handle(folder)
    if handle.exit_code is None:
        echo(_status_message(handle, JobsClient(address or handle.address).find(handle.job)))
    else:
        echo(f"Job {handle.job}: ended with exit code {handle.exit_code}. All its results are here.")


def stop(folder: Path, address: str | None) -> None:
    handle = read_handle(folder)
    JobsClient(address or handle.address).stop(handle.job)
    with suppress(FolderBusyError):
        fetch(folder, address, None)
        return
    echo(f"The job {handle.job} has ended. The command that follows it brings its results back.")


def _collect(client: JobsClient, handle: JobHandle, folder: Path) -> JobDetails | None:
    """Unpack the new chunks. Return the job's state from before that, or None if it is unknown."""
    job = client.find(handle.job)
    with tempfile.TemporaryDirectory() as scratch:
        received = Path(scratch) / "received"
        if job is None or not client.download(job, on_head.CHUNK_COUNT, received):
            return job
        for number in range(handle.n_chunks, int(received.read_bytes())):
            if not client.download(job, f"{number}.zip", received):
                raise ConnectionError(f"The cluster at {client.address} did not hand over the job's results.")
            header = unpack_chunk(received, folder)
            handle.n_chunks = number + 1
            handle.exit_code = header.exit_code
            handle.save(folder)
            echo(header.output.replace(on_head.FOLDER_PLACEHOLDER, str(folder)), end="")
    return job


def _follow(client: JobsClient, handle: JobHandle, folder: Path, patience: float) -> int:
    """Collect results until the run ends, and return its exit code."""
    try:
        job = _collect_with_retries(client, handle, folder, patience)
        while handle.exit_code is None and job is not None and not job.status.is_terminal():
            time.sleep(_POLL_SECONDS)
            job = _collect_with_retries(client, handle, folder, patience)
    except KeyboardInterrupt:
        raise KeyboardInterrupt(_detached_message(folder)) from None
    code = handle.exit_code
    if code is not None and code >= 0:
        return code
    cause = _lost_message(handle, job) if code is None else f"The run was ended by signal {-code}."
    echo_stderr(f"Error: {cause} Repeat submit to resume from {folder}.")
    return FAILED if code is None else 128 - code


def _collect_with_retries(
    client: JobsClient, handle: JobHandle, folder: Path, patience: float
) -> JobDetails | None:
    deadline = None
    while deadline is None or time.monotonic() < deadline:
        try:
            return _collect(client, handle, folder)
        except ConnectionError as error:
            if deadline is None:
                deadline = time.monotonic() + patience
                echo_stderr(f"{error} Trying again for {patience:g} s.")
        time.sleep(_POLL_SECONDS)
    raise ConnectionError(
        f"Lost touch with {client.address}. What came back is in {folder}. Repeat submit: it attaches to the "
        "job if that still runs, and otherwise resumes."
    )


def _lost_message(handle: JobHandle, job: JobDetails | None) -> str:
    """Say why the rest of a job's results will not arrive."""
    if job is None:
        return f"The cluster does not know the job {handle.job}, which was sent to {handle.address}."
    cause = (job.message or "").strip().rpartition("\n")[2][:300].rstrip(".")
    return f"The job {handle.job} {job.status.value.lower()} before all its results came: {cause}."


def _status_message(handle: JobHandle, job: JobDetails | None) -> str:
    if handle.exit_code is not None:
        advice = "All its results are here."
    elif job is None:
        advice = "Repeat submit to resume."
    else:
        advice = "`fetch` brings back what is new."
    if job is None:
        return f"{_lost_message(handle, job)} {advice}"
    return f"Job {handle.job}: {job.status.value.lower()}. {advice}"


def _detached_message(folder: Path) -> str:
    name = f'"{folder}"' if sys.platform == "win32" else shlex.quote(str(folder))
    return (
        "The job runs on without this command.\n"
        f"  Follow it:  orchestrator fetch {name} --follow\n"
        f"  Stop it:    orchestrator stop {name}"
    )
