"""The local folder of a job's results: its handle on the job, its lock, and the chunks unpacked into it."""

import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath

from filelock import FileLock, Timeout
from pydantic import BaseModel, Field, NonNegativeInt, ValidationError

from orchestrator.cli.errors import InputError
from orchestrator.cli.jobs import on_head
from orchestrator.cli.jobs.on_head import HANDLE_FILE
from orchestrator.results import files
from orchestrator.results.storage import layout
from orchestrator.wording import quoted


class FolderBusyError(InputError):
    """Another process holds the folder's lock."""


class JobHandle(BaseModel):
    """How to find a folder's latest job, and how much of its results has arrived. It holds no token."""

    address: str
    job: str = Field(pattern=r"^[a-z0-9-]+$")
    #: A hash of the sweep file, its modules and its tables.
    inputs: str
    #: How many chunks have been unpacked. The alias is its key on disk.
    n_chunks: int = Field(default=0, alias="parcels")
    #: The run's exit code, once its last chunk has arrived.
    exit_code: int | None = None

    def save(self, folder: Path) -> None:
        files.write_json(folder / HANDLE_FILE, self.model_dump(by_alias=True))


def find_handle(folder: Path) -> JobHandle | None:
    if not (folder / HANDLE_FILE).is_file():
        return None
    try:
        return JobHandle.model_validate_json((folder / HANDLE_FILE).read_bytes())
    except ValidationError:
        raise InputError(f"{folder / HANDLE_FILE} is damaged. Delete it, and submit again.") from None


def read_handle(folder: Path) -> JobHandle:
    handle = find_handle(folder)
    if handle is None:
        raise InputError(f"No job was submitted for {folder}. Name the folder given to submit as --out.")
    return handle


def is_finished(folder: Path, inputs: str) -> bool:
    """Whether a job with exactly these inputs has succeeded, and all its results are in the folder."""
    handle = find_handle(folder)
    done = handle is not None and handle.exit_code == 0 and handle.inputs == inputs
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


class ChunkHeader(BaseModel):
    """What to do with a chunk's files, and how the run is going."""

    #: By file, the offset at which its bytes belong. None means that they replace the file.
    offsets: dict[str, NonNegativeInt | None]
    removed: list[str]
    #: What the run has printed, with `FOLDER_PLACEHOLDER` in place of its folder.
    output: str
    exit_code: int | None


def unpack_chunk(chunk_file: Path, folder: Path) -> ChunkHeader:
    """Apply a chunk. Its files are copied, never loaded. After an interruption it can be applied again."""
    try:
        with zipfile.ZipFile(chunk_file) as chunk:
            header = ChunkHeader.model_validate_json(chunk.read(on_head.CHUNK_HEADER))
            paths = {name: _safe_path(folder, name) for name in (*header.offsets, *header.removed)}
            for name, offset in header.offsets.items():
                content = chunk.read(f"{on_head.CHUNK_FILES}/{name}")  # This verifies its checksum.
                if offset is None:
                    files.replace(paths[name], content)
                else:
                    _append(paths[name], offset, content, folder)
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValidationError) as error:
        raise ConnectionError("Results arrived damaged.") from error
    for name in header.removed:
        paths[name].unlink(missing_ok=True)
    return header


def _safe_path(folder: Path, name: str) -> Path:
    """Where a file from the cluster goes. A name that could reach outside the results is refused."""
    plain = name.isprintable() and not PureWindowsPath(name).anchor and not set(name) & set("\\:")
    # Windows drops a name's last dots and spaces.
    unaltered = all(part and not part.endswith((".", " ")) for part in name.split("/"))
    if plain and unaltered and on_head.is_copied(name):
        path = (folder / name).resolve()
        if path.is_relative_to(folder.resolve()):
            return path
    raise InputError(f"The cluster sent a file named {quoted(name)}, which has no place in {folder}.")


def _append(path: Path, offset: int, content: bytes, folder: Path) -> None:
    """Add the part of `content` that the file lacks. What it has already is never overwritten."""
    files.make_folder(path.parent)
    with path.open("a+b") as file:
        size = file.tell()
        file.seek(offset)
        present = file.read(len(content))
        if size < offset or not content.startswith(present):
            raise InputError(
                f"{path} was changed here while the job ran, so the job's results do not fit it. "
                f"To go on from here, stop the job, delete {folder / HANDLE_FILE} and submit again."
            )
        file.seek(0, os.SEEK_END)
        file.write(content[len(present) :])
        file.flush()
        os.fsync(file.fileno())
