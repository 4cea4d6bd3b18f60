"""What the commands add to a sweep's folder: the leaderboard, the report, and what `predict` needs."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from orchestrator.cli.building.objects import allow_imports_from
from orchestrator.cli.errors import InputError
from orchestrator.cli.tables.writing import write_table
from orchestrator.results import files
from orchestrator.results.storage import Store, StoreReader, layout
from orchestrator.sweeps import SweepResult
from orchestrator.sweeps.stored import KIND, read

_INPUTS, _MODULES = "inputs", "modules"


def open_sweep(folder: Path) -> SweepResult:
    stored = StoreReader(folder)
    if stored.kind != KIND:
        raise InputError(f"{folder} holds a run of the kind {stored.kind!r}. Open it with orchestrator.load.")
    return read(stored)


def write_outputs(result: SweepResult, folder: Path) -> Path:
    """Write the leaderboard and the report, and return the report's path."""
    folder = folder.expanduser()
    write_table(result.leaderboard, folder / "leaderboard.parquet")
    write_table(result.leaderboard, folder / "leaderboard.csv")
    return result.report(folder / "report.html")


def save_inputs(store: Store, home: Path, modules: list[Path], records: Mapping[str, Any]) -> None:
    """Store what `predict` needs: each table's columns, and the user's modules, which a pickle only names."""
    names = [module.relative_to(home).as_posix() for module in modules]
    for name in names:
        files.replace(store.folder / _MODULES / name, (home / name).read_bytes())
    store.save_json(_INPUTS, {"tables": records, "modules": names, "folder": str(home)})


def load_inputs(folder: Path, dataset: str) -> dict[str, Any]:
    """Make the user's modules importable again, and give the record of a data set's columns."""
    stored = StoreReader(folder)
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
