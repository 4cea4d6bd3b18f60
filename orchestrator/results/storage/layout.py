"""What lies where in a folder, and the manifests that describe it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from orchestrator.results import files
from orchestrator.results.files import StorageError
from orchestrator.results.redaction import redact
from orchestrator.results.versions import libraries

FORMAT = "tuning-orchestrator"
VERSION = 1

MANIFEST, LOCK, ELAPSED = "manifest.json", "writer.lock", "elapsed.json"
SPLITS, SEARCHES, CLONES = "splits", "searches", "clones"
SEARCH, LOG, MODEL = "search.json", "journal.arrows", "model.pkl"

#: What an unused folder may hold: our own preliminaries, and what file systems and browsers leave.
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
    return {name: redact(text) for name, text in identity.items()}


def differences(stored: Mapping[str, str], identity: Mapping[str, str]) -> list[str]:
    """The names of all that is not as it was stored."""
    present = stored_identity(identity)
    return [name for name in {**present, **stored} if present.get(name) != stored.get(name)]
