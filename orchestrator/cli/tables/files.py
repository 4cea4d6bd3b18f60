"""Open a path or a URI, and hold it to the limits on size."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.fs

from orchestrator.cli.errors import InputError
from orchestrator.wording import suggestion

MAX_BYTES = 2**30
MAX_XLSX_BYTES = 2**28
MAX_CELLS = 100_000_000
MAX_COLUMNS = 20_000


def is_uri(path: str | Path) -> bool:
    """Tell `s3://bucket/key` and its like from a local path."""
    return re.match(r"[A-Za-z][\w+.-]+://", str(path)) is not None


def file_name(path: str | Path) -> str:
    """The last part of a path or URI: safe to print, since it has none of a URI's credentials."""
    return Path(str(path).partition("?")[0].rpartition("@")[2] if is_uri(path) else path).name


@contextmanager
def opened(path: str | Path) -> Iterator[Any]:
    """Open a local file or a URI for reading bytes."""
    try:
        if is_uri(path):
            filesystem, inner = pyarrow.fs.FileSystem.from_uri(str(path))
            stream = filesystem.open_input_file(inner)
        else:
            stream = pa.OSFile(str(path))
    except (OSError, pa.ArrowException) as error:
        raise InputError(_why_unreadable(path, error)) from None
    with stream:
        check_bytes(stream.size(), MAX_BYTES, "the file is")
        yield stream


def _why_unreadable(path: str | Path, error: Exception) -> str:
    if is_uri(path):
        return "cannot open the URI: " + re.sub(r"://\S*@|\?\S+", "...", str(error).replace(str(path), "..."))
    local = Path(path)
    if local.exists():
        return f"cannot open it: {error}"
    nearby = sorted(file.name for file in local.parent.glob(f"*{local.suffix}"))
    return f"no such file in {local.parent}. " + (
        suggestion(local.name, nearby) if nearby else "Check the path."
    )


def check_bytes(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise InputError(
            f"{what} {size / 2**20:,.0f} MiB, past the limit of {limit // 2**20:,} MiB. "
            "Use a sample of it, or load it yourself and call sweep() from Python."
        )


def check_shape(rows: int, columns: int) -> None:
    """Refuse a table with too many columns or cells."""
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise InputError(
            f"{rows:,} rows of {columns:,} columns are past the limit of {MAX_COLUMNS:,} columns and "
            f"{MAX_CELLS:,} cells. Use a sample of it, or load it yourself and call sweep() from Python."
        )
