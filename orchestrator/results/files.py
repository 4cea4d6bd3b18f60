"""Atomic writes of whole files, JSON and Parquet on top of them, and safe file names."""

import errno
import hashlib
import json
import os
import re
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

#: The ending of a file that is still being written.
PARTIAL = ".partial"
#: Seconds to wait for a file to be closed. Only Windows refuses to replace one that is open.
_REPLACE_TIMEOUT = 5.0 if sys.platform == "win32" else 0.0
#: `Path` turns `s3://bucket` into `s3:/bucket`, with a backslash on Windows. One letter is a drive there.
_URL = re.compile(r"([A-Za-z][\w+.:-]+):[/\\]")


class StorageError(ValueError):
    """A folder cannot be used as was asked."""


def damaged(path: Path, cause: object) -> StorageError:
    return StorageError(
        f"{path} is damaged ({cause}). Restore it from a copy, or start again in another folder."
    )


def local_path(path: str | os.PathLike[str], argument: str) -> Path:
    """The path that a user gave, with `~` expanded. A URL is refused, under the name `argument`."""
    # `str` comes first, since a cloud library's path object downloads its file in `os.fspath`.
    if url := _URL.match(str(path)) or _URL.match(os.fspath(path)):
        raise StorageError(
            f"{argument} must be a local path, not a URL ({url[1]}://...). "
            "Name a place on a local or mounted disk, and copy the files yourself."
        )
    return Path(path).expanduser()


def safe_name(name: str) -> str:
    """A file name for any text, distinct even on a file system that ignores case."""
    reserved_on_windows = re.fullmatch(r"con|prn|aux|nul|(com|lpt)\d", name)
    if re.fullmatch(r"[a-z0-9_][a-z0-9_-]{0,39}", name) and not reserved_on_windows:
        return name
    readable = re.sub(r"[^a-z0-9]+", "-", name.lower())[:40].strip("-") or "name"
    return f"{readable}+{hashlib.sha256(ascii(name).encode()).hexdigest()[:16]}"


def sync_folder(folder: Path) -> None:
    """Make a folder's list of files durable. Windows and some network file systems do not offer this."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOTSUP):
                raise
        finally:
            os.close(descriptor)


def make_folder(folder: Path) -> None:
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        sync_folder(folder.parent)


def replace(path: Path, *pieces: bytes, sync: bool = True, timeout: float = _REPLACE_TIMEOUT) -> None:
    """Write a file atomically: a reader sees the old one or the new one, even after a crash.

    With `sync`, that holds after a power cut too.
    """
    make_folder(path.parent)
    partial = path.with_name(f".{path.name}{PARTIAL}")
    try:
        with partial.open("wb") as file:
            file.writelines(pieces)
            if sync:
                file.flush()
                os.fsync(file.fileno())
        _rename(partial, path, timeout)
    finally:
        partial.unlink(missing_ok=True)
    if sync:
        sync_folder(path.parent)


def _rename(source: Path, target: Path, timeout: float) -> None:
    """Replace `target`, waiting for a reader or a virus scanner that has either file open for a moment."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            source.replace(target)
            return
        except PermissionError:
            if time.monotonic() >= deadline:
                raise
            time.sleep(0.02)


def as_json(value: Any, indent: int | None = None) -> str:
    """JSON that takes numpy's numbers and arrays too."""
    return json.dumps(value, indent=indent, default=_as_builtin)


def _as_builtin(value: Any) -> Any:
    if isinstance(value, (np.generic, np.ndarray)):
        return value.tolist()
    raise TypeError(f"A {type(value).__name__} cannot be stored as JSON.")


def write_json(path: Path, value: Any) -> None:
    replace(path, as_json(value, indent=2).encode(), b"\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise damaged(path, error) from error


def read_object(path: Path, **fields: type) -> dict[str, Any]:
    """A JSON object that must have these fields."""
    found = read_json(path)
    for name, kind in fields.items():
        if not isinstance(found, dict) or not isinstance(found.get(name), kind):
            raise damaged(path, f"{name!r} is missing, or is no {kind.__name__}")
    return dict(found)


def write_table(path: Path, table: pa.Table, sync: bool = True, **options: Any) -> None:
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, write_page_checksum=True, **options)
    replace(path, sink.getvalue(), sync=sync)


def read_table(path: Path) -> pa.Table:
    content = pa.BufferReader(path.read_bytes())
    try:
        return pq.ParquetFile(content, page_checksum_verification=True).read()
    except (pa.ArrowException, OSError) as error:
        raise damaged(path, error) from error
