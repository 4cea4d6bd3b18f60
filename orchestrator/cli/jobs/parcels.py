"""Unpacks a parcel into the folder of results. Its files are written as bytes, and never opened."""

import os
import zipfile
import zlib
from pathlib import Path, PureWindowsPath

from pydantic import BaseModel, NonNegativeInt, ValidationError

from orchestrator.cli.errors import InputError
from orchestrator.cli.jobs import on_head
from orchestrator.results import files
from orchestrator.wording import quoted


class ChunkHeader(BaseModel):
    """What a parcel says about itself."""

    #: By file, where its bytes belong; None replaces the file.
    offsets: dict[str, NonNegativeInt | None]
    removed: list[str]
    #: What the run has printed, with a NUL in place of its folder.
    output: str
    exit_code: int | None


def unpack(parcel_file: Path, folder: Path) -> ChunkHeader:
    """Apply a parcel. After an interruption it can be applied again."""
    try:
        with zipfile.ZipFile(parcel_file) as parcel:
            note = ChunkHeader.model_validate_json(parcel.read(on_head.CHUNK_HEADER))
            paths = {name: _inside(folder, name) for name in (*note.offsets, *note.removed)}
            for name, offset in note.offsets.items():
                content = parcel.read(f"{on_head.CHUNK_FILES}/{name}")  # This verifies its checksum.
                if offset is None:
                    files.replace(paths[name], content)
                else:
                    _extend(paths[name], offset, content, folder)
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValidationError) as error:
        raise ConnectionError("Results arrived damaged.") from error
    for name in note.removed:
        paths[name].unlink(missing_ok=True)
    return note


def _inside(folder: Path, name: str) -> Path:
    plain = name.isprintable() and not PureWindowsPath(name).anchor and not set(name) & set("\\:")
    # Windows drops a name's last dots and spaces.
    if plain and all(part[-1:] not in ". " for part in name.split("/")) and on_head.is_copied(name):
        path = (folder / name).resolve()
        if path.is_relative_to(folder.resolve()):
            return path
    raise InputError(f"The cluster sent a file named {quoted(name)}, which has no place in {folder}.")


def _extend(path: Path, offset: int, content: bytes, folder: Path) -> None:
    """Add the part of `content` that the file lacks. What it has already is never overwritten."""
    files.make_folder(path.parent)
    with path.open("a+b") as file:
        size = file.tell()
        file.seek(offset)
        present = file.read(len(content))
        if size < offset or not content.startswith(present):
            raise InputError(
                f"{path} was changed here while the job ran, so the job's results do not fit it. "
                f"To go on from here, stop the job, delete {folder / on_head.HANDLE_FILE} and submit again."
            )
        file.seek(0, os.SEEK_END)
        file.write(content[len(present) :])
        file.flush()
        os.fsync(file.fileno())
