"""Where each file of a stored run is, and the formats of its manifests, its splits and its model."""

import json
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from orchestrator.results import files
from orchestrator.results.files import StorageError
from orchestrator.results.records import Rows, Split
from orchestrator.results.redaction import redact
from orchestrator.results.subset_split import SubsetSplit
from orchestrator.results.versions import libraries

FORMAT = "tuning-orchestrator"
VERSION = 1

MANIFEST, LOCK, ELAPSED = "manifest.json", "writer.lock", "elapsed.json"
SPLITS, SEARCHES, CLONES = "splits", "searches", "clones"
SEARCH, LOG, MODEL = "search.json", "journal.arrows", "model.pkl"

#: What an unused folder may hold: what we write before the manifest, and what other programs leave.
_NO_CONTENT = {CLONES, LOCK, "job.json", f".job.json{files.PARTIAL}", f".{MANIFEST}{files.PARTIAL}"}
_NO_CONTENT |= {".DS_Store", "Thumbs.db", "desktop.ini", ".ipynb_checkpoints", "lost+found"}


def search_folder(folder: Path, name: str) -> Path:
    return folder / SEARCHES / files.safe_name(name) if name else folder


def splits_file(folder: Path, name: str) -> Path:
    return folder / SPLITS / f"{files.safe_name(name)}.parquet" if name else folder / f"{SPLITS}.parquet"


def summary_file(folder: Path, name: str, ending: str) -> Path:
    return folder / "summaries" / f"{files.safe_name(name)}.{ending}"


def write_manifest(folder: Path, kind: str) -> None:
    where = {
        "splits": [f"{SPLITS}.parquet", f"{SPLITS}/*.parquet"],
        "fingerprints": [SEARCH, f"{SEARCHES}/*/{SEARCH}"],
    }
    manifest = {"format": FORMAT, "format_version": VERSION, "kind": kind, "libraries": libraries()}
    files.write_json(folder / MANIFEST, manifest | where)


def stored_kind(folder: Path) -> str | None:
    """The kind of run in a folder, or None when the folder is missing or unused."""
    if not folder.exists():
        return None
    if not folder.is_dir():
        raise StorageError(f"{folder} is a file. Results are stored in a folder.")
    content = {path.name for path in folder.iterdir()} - _NO_CONTENT
    if not content:
        return None
    manifest = files.read_json(folder / MANIFEST) if MANIFEST in content else None
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise StorageError(
            f"{folder} is not a folder of stored results: it holds {min(content)!r}, and no {MANIFEST} of "
            "ours. Name a folder of results, or a new or empty one for a new run."
        )
    found = files.read_object(folder / MANIFEST, format_version=int)["format_version"]
    if found > VERSION:
        raise StorageError(
            f"{folder} has the newer format {found}; this release knows {VERSION}. Upgrade {FORMAT}."
        )
    return str(files.read_object(folder / MANIFEST, kind=str)["kind"])


def read_search(folder: Path) -> dict[str, Any] | None:
    """The manifest of the search in a folder, if one was begun."""
    # In this order, since a running search writes its manifest before the others.
    has_results = (folder / LOG).exists() or (folder / MODEL).exists()
    if (folder / SEARCH).exists():
        return files.read_object(folder / SEARCH, name=str, seed=int, identity=dict, splits=dict, about=dict)
    if has_results:
        raise files.damaged(folder, f"its {SEARCH} is missing")
    return None


def read_elapsed(folder: Path) -> dict[str, float]:
    """Seconds of searching, by the search's name."""
    return files.read_object(folder / ELAPSED) if (folder / ELAPSED).exists() else {}


def stored_identity(identity: Mapping[str, str]) -> dict[str, str]:
    """A search's fingerprints and settings, by name, as its manifest holds them."""
    return {name: redact(text) for name, text in identity.items()}


def differences(stored: Mapping[str, str], identity: Mapping[str, str]) -> list[str]:
    """The names of the fingerprints and settings that are not as they were stored."""
    present, again = stored_identity(identity), stored_identity(stored)  # Earlier releases hid less.
    return [
        name for name in {**present, **stored} if present.get(name) not in (stored.get(name), again.get(name))
    ]


def write_splits(path: Path, splits: Sequence[Split], name: str, recipe: str) -> None:
    """Write the rows of each fold as Parquet. `recipe` is a fingerprint of how they were made."""
    counts = [split.rows if isinstance(split.rows, int) else None for split in splits]
    listed = [None if isinstance(s.rows, int) or isinstance(s, SubsetSplit) else s.rows for s in splits]
    columns = {
        "fold": pa.array(range(len(splits)), pa.int64()),
        "n_rows": pa.array(counts, pa.int64()),
        "train": _row_lists(listed),
        "test": _row_lists([split.test for split in splits]),
    }
    if splits and isinstance(splits[0], SubsetSplit):
        columns["subset"] = _row_lists([np.asarray(splits[0].rows), *[None] * (len(splits) - 1)])
    table = pa.table(columns, metadata={"name": json.dumps(name), "recipe": recipe})
    # Row numbers mostly ascend in small steps, which this encoding stores in a few bits each.
    encoding = {f"{column}.list.element": "DELTA_BINARY_PACKED" for column in ("train", "test")}
    files.write_table(path, table, use_dictionary=False, column_encoding=encoding)


def _row_lists(rows: Sequence[Rows | None]) -> pa.Array:
    return pa.array([None if r is None else np.asarray(r, np.int64) for r in rows], pa.large_list(pa.int64()))


def read_splits(path: Path) -> tuple[list[Split], str]:
    """The splits, and the recipe by which they were made."""
    table = files.read_table(path)
    recipe = table.schema.metadata[b"recipe"].decode()
    if "subset" in table.column_names:
        subset = _rows(table["subset"][0])
        return [SubsetSplit(subset, _rows(test)) for test in table["test"]], recipe
    splits = [
        Split(_rows(train) if count is None else count, _rows(test))
        for count, train, test in zip(table["n_rows"].to_pylist(), table["train"], table["test"], strict=True)
    ]
    return splits, recipe


def _rows(cell: pa.LargeListScalar) -> Rows:
    return np.array(cell.values.to_numpy(), np.intp)


class StoredModel(NamedTuple):
    """A refitted model, and the trial that it belongs to."""

    #: The pickle.
    payload: bytes
    trial: int
    #: The trial's stored parameters. A copy of a running folder may hold a model that is ahead of its log.
    params: str
    seconds: float
    #: What its cut-off was chosen for, if it has one.
    threshold: str = ""


def write_model(folder: Path, model: StoredModel) -> None:
    """Write the pickle, then a line of JSON that `pickle.load` never reaches."""
    checksum = zlib.crc32(model.payload)
    footer = {"trial": model.trial, "params": model.params, "seconds": model.seconds, "crc32": checksum}
    footer |= {"threshold": model.threshold} if model.threshold else {}
    files.replace(folder / MODEL, model.payload, b"\n", files.as_json(footer).encode())


def read_model(folder: Path) -> StoredModel | None:
    """The model, unless its file is missing, cut short or altered: it can always be fitted again."""
    try:
        payload, _, line = (folder / MODEL).read_bytes().rpartition(b"\n")
        footer = json.loads(line)
        intact = footer.pop("crc32") == zlib.crc32(payload)
    except (FileNotFoundError, ValueError, KeyError, AttributeError):
        return None
    return StoredModel(payload, **footer) if intact else None
