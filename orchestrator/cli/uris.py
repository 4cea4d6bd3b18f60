"""Whether the tables behind URIs are still those that a folder's sweep read, going by size and time."""

from pathlib import Path

import pyarrow as pa
import pyarrow.fs

from orchestrator.cli.sweep_file.schema import SweepSpec
from orchestrator.cli.tables.options import is_uri
from orchestrator.results import files
from orchestrator.results.storage import layout

#: The summary that holds what `versions` gave just before the run read its tables.
SUMMARY = "uris"

#: By data set, its table's size and time of modification, or None if this machine cannot tell.
Versions = dict[str, list[int] | None]


def versions(spec: SweepSpec) -> Versions:
    return {table.label: _version(table.path) for table in spec.data if is_uri(table.path)}


def _version(uri: str) -> list[int] | None:
    try:
        filesystem, inner = pyarrow.fs.FileSystem.from_uri(uri)
        info = filesystem.get_file_info(inner)
    except (OSError, ValueError, pa.ArrowException):
        return None
    return None if info.size is None or info.mtime_ns is None else [info.size, info.mtime_ns]


def is_remote(path: str) -> bool:
    """Whether a table is on another machine. A `file://` URI may name a file that only a cluster has."""
    return is_uri(path) and not (path.startswith("file:///") and _version(path))


def unchanged(spec: SweepSpec, folder: Path) -> dict[str, bool | None]:
    """By data set with a URI: whether its table is as the run found it, or None if that is unknown."""
    path = layout.summary_file(folder, SUMMARY, "json")
    then = files.read_object(path) if path.exists() else {}
    return {
        name: now == then[name] if now and then.get(name) else None for name, now in versions(spec).items()
    }
