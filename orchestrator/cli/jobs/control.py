"""The work of `submit`, `fetch`, `status` and `stop`: start a folder's job, and bring its results back."""

import secrets
import shlex
import sys
import tempfile
import time
from pathlib import Path

from orchestrator.cli import uris
from orchestrator.cli.console import FAILED, INTERRUPTED, echo, echo_stderr
from orchestrator.cli.errors import InputError
from orchestrator.cli.jobs import on_head
from orchestrator.cli.jobs.client import JobDetails, JobsClient, JobStatus, check_settings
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
from orchestrator.wording import quoted

_POLL_SECONDS = 1.0


def dry_run(upload: Upload, address: str, folder: Path) -> None:
    """Make the checks of `submit` and of its job that need no connection, and list what would be sent."""
    from orchestrator.cli.dry_run import dry_run_job  # It imports scikit-learn, which the rest does without.

    check_settings(address)
    find_handle(folder)
    listing = upload.listing(upload.earlier_results(folder))
    dry_run_job(upload.spec, upload.packages, folder)
    echo(f"Would send:\n{listing}")


def submit(upload: Upload, address: str, folder: Path, patience: float | None) -> int:
    """Start the job or attach to it, and return an exit code.

    `patience` is how many seconds to keep retrying a silent cluster while following the job. None detaches.
    """
    if _is_current(upload, folder):
        echo(f"This sweep is finished. Its results are in {folder}.")
        return 0
    client = JobsClient(address)
    with lock_folder(folder):
        handle = _attach_or_start(client, upload, folder)
        if patience is not None:
            return _follow(client, handle, folder, patience)
    echo(_detached_message(folder))
    return 0


def _is_current(upload: Upload, folder: Path) -> bool:
    """Whether the folder's job has succeeded, on inputs that are known to be the present ones."""
    if not is_finished(folder, upload.digest):
        return False
    tables = uris.unchanged(upload.spec, folder)
    for name in (name for name, same in tables.items() if not same):
        doubt = "cannot be checked from here" if tables[name] is None else "has another size or time"
        echo_stderr(f"The table of {quoted(name)} {doubt}, so a job has to compare it with the results.")
    return all(tables.values())


def _attach_or_start(client: JobsClient, upload: Upload, folder: Path) -> JobHandle:
    """The folder's job if it runs or has just succeeded, and otherwise a new one that resumes from there."""
    handle = find_handle(folder)
    if handle is None or handle.exit_code is not None:
        return _start(client, upload, folder)
    job = _collect(client, handle, folder)
    if job is not None and handle.exit_code is None and not job.status.is_terminal():
        if handle.inputs != upload.digest or False in uris.unchanged(upload.spec, folder).values():
            raise InputError(
                f"The job {handle.job} still runs, with an earlier version of the sweep file, its modules or "
                "its tables. Wait for it with `orchestrator fetch --follow`, or stop it."
            )
        echo(f"Attached to the job {handle.job}.")
        handle.address = client.address
        handle.save(folder)
        return handle
    if _is_current(upload, folder):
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
    if read_handle(folder).exit_code is not None:
        return status(folder, address)
    client = JobsClient(address or read_handle(folder).address)
    with lock_folder(folder):
        handle = read_handle(folder)  # Read again under the lock, since another command may have changed it.
        if patience is not None:
            return _follow(client, handle, folder, patience)
        job = _collect(client, handle, folder)
    if handle.exit_code is None and (job is None or job.status in (JobStatus.SUCCEEDED, JobStatus.FAILED)):
        return _report_ending(handle, job, folder)
    echo(_status_message(handle, job))
    return _exit_code(handle, job)


def status(folder: Path, address: str | None) -> int:
    """Say how the job stands, and return an exit code."""
    handle, job = read_handle(folder), None
    if handle.exit_code is None:
        job = JobsClient(address or handle.address).find(handle.job)
    echo(_status_message(handle, job))
    return _exit_code(handle, job)


def stop(folder: Path, address: str | None) -> int:
    """Stop the job. The exit code is 0, unless the job had failed or was lost."""
    handle = read_handle(folder)
    if handle.exit_code is None:
        JobsClient(address or handle.address).stop(handle.job)
    try:
        code = fetch(folder, address, None)
    except FolderBusyError:
        code = status(folder, address)
        echo("The command that follows the job brings its results back.")
    return 0 if code == INTERRUPTED else code


def _exit_code(handle: JobHandle, job: JobDetails | None) -> int:
    """The run's own code once that has arrived, and until then one for the cluster's word on the job."""
    if (code := handle.exit_code) is not None:
        return code if code >= 0 else 128 - code
    if job is None or job.status == JobStatus.FAILED:
        return FAILED
    return INTERRUPTED if job.status == JobStatus.STOPPED else 0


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
    return _report_ending(handle, job, folder)


def _report_ending(handle: JobHandle, job: JobDetails | None, folder: Path) -> int:
    """Return the code of a job that will send no more, after an error if its run was cut short."""
    code = handle.exit_code
    if code is not None and code >= 0:
        return code
    cause = _lost_message(handle, job) if code is None else f"The run was ended by signal {-code}."
    echo_stderr(f"Error: {cause} Repeat submit to resume from {folder}.")
    return _exit_code(handle, job) or FAILED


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
    if job is None and handle.exit_code is None:
        return f"{_lost_message(handle, job)} Repeat submit to resume."
    advice = "`fetch` brings back what is new." if handle.exit_code is None else "All its results are here."
    # The run's last results can arrive just before the cluster knows that it has ended.
    if job is None or (handle.exit_code is not None and not job.status.is_terminal()):
        return f"Job {handle.job}: ended with exit code {handle.exit_code}. {advice}"
    return f"Job {handle.job}: {job.status.value.lower()}. {advice}"


def _detached_message(folder: Path) -> str:
    name = f'"{folder}"' if sys.platform == "win32" else shlex.quote(str(folder))
    return (
        "The job runs on without this command.\n"
        f"  Follow it:  orchestrator fetch {name} --follow\n"
        f"  Stop it:    orchestrator stop {name}"
    )
