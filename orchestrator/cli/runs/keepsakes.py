"""What `run` leaves in a folder so that `predict` works without the sweep file, and on another machine."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from orchestrator.cli.building.objects import allow_imports_from
from orchestrator.cli.errors import InputError
from orchestrator.cli.sweep_file.local_files import local_files
from orchestrator.cli.sweep_file.schema import SweepSpec
from orchestrator.results.storage import Store, Stored, files, layout

_INPUTS, _MODULES = "inputs", "modules"


def keep(store: Store, spec: SweepSpec, records: Mapping[str, Any]) -> None:
    """Store each table's columns, and a copy of the user's modules, which a pickle only names."""
    names = [module.relative_to(spec.folder).as_posix() for module in local_files(spec).modules]
    for name in names:
        files.replace(store.folder / _MODULES / name, (spec.folder / name).read_bytes())
    store.save_json(_INPUTS, {"tables": records, "modules": names, "folder": str(spec.folder)})


def recall(folder: Path, dataset: str) -> dict[str, Any]:
    """Make the user's modules importable again, and give the record of a data set's columns."""
    stored = Stored(folder)
    begun = layout.summary_file(stored.folder, _INPUTS, "json").exists()
    if not begun or dataset not in (inputs := stored.json(_INPUTS))["tables"]:
        raise InputError(
            f"{folder} was made from Python, and has no record of a table's columns. "
            "Use orchestrator.load(folder).best_estimator_."
        )
    home, copies = Path(inputs["folder"]), stored.folder / _MODULES
    # A module may read files that lie beside it, so the originals serve for as long as they are unchanged.
    unchanged = all(_content(home / name) == _content(copies / name) for name in inputs["modules"])
    if inputs["modules"]:
        allow_imports_from(home if unchanged else copies)
    return dict(inputs["tables"][dataset])


def _content(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None
