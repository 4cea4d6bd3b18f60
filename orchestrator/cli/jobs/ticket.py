"""What a folder of results knows about the job that fills it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import BaseModel, Field, ValidationError

from orchestrator.cli.errors import InputError
from orchestrator.cli.jobs.on_head import HANDLE_FILE
from orchestrator.results import files
from orchestrator.results.storage import layout


class FolderBusyError(InputError):
    """Another process holds the folder's lock."""


class JobHandle(BaseModel):
    """The latest job of a folder. It holds no token."""

    address: str
    job: str = Field(pattern=r"^[a-z0-9-]+$")
    #: A hash of the sweep file, its modules and its tables.
    inputs: str
    #: How many parcels have been unpacked.
    parcels: int = 0
    #: The run's, once its last parcel has come.
    exit_code: int | None = None

    def save(self, folder: Path) -> None:
        files.write_json(folder / HANDLE_FILE, self.model_dump())


def find_handle(folder: Path) -> JobHandle | None:
    if not (folder / HANDLE_FILE).is_file():
        return None
    try:
        return JobHandle.model_validate_json((folder / HANDLE_FILE).read_bytes())
    except ValidationError:
        raise InputError(f"{folder / HANDLE_FILE} is damaged. Delete it, and submit again.") from None


def read_handle(folder: Path) -> JobHandle:
    if (ticket := find_handle(folder)) is None:
        raise InputError(f"No job was submitted for {folder}. Name the folder given to submit as --out.")
    return ticket


def is_finished(folder: Path, inputs: str) -> bool:
    """Whether a job with these very inputs has succeeded, and all its results are in the folder."""
    ticket = find_handle(folder)
    done = ticket is not None and ticket.exit_code == 0 and ticket.inputs == inputs
    return done and (folder / "leaderboard.parquet").exists()


@contextmanager
def lock_folder(folder: Path) -> Iterator[None]:
    """Hold the lock that a local run holds, so that the folder has one writer."""
    files.make_folder(folder)
    try:
        with FileLock(folder / layout.LOCK, timeout=0):
            yield
    except Timeout:
        raise FolderBusyError(f"Another command is writing to {folder}. Wait for it, or end it.") from None
