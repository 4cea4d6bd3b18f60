"""A folder of results, opened for reading."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from orchestrator.results import files, pickles
from orchestrator.results.files import StorageError
from orchestrator.results.records import FoldResult, SearchMetadata, Split, TrialOutcome
from orchestrator.results.result import Result
from orchestrator.results.storage import layout, log, model, splits, values


class StoreReader:
    """A finished, running or crashed run. Reading takes no lock, and only `load_model` unpickles."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder).expanduser().absolute()
        kind = layout.stored_kind(self.folder)
        if kind is None:
            raise StorageError(_why_nothing(self.folder))
        self.kind = kind

    @property
    def names(self) -> list[str]:
        """The searches in the folder, sorted. The name "" stands for the folder itself."""
        folders = [self.folder, *(self.folder / layout.SEARCHES).glob("*/")]
        return sorted(search["name"] for search in map(layout.read_search, folders) if search)

    def result(self, name: str = "") -> Result:
        """A search as it stands now. Objects among parameter values are placeholders."""
        folder = layout.search_folder(self.folder, name)
        search = layout.read_search(folder)
        if search is None:
            wanted = f"no search named {name!r}" if name else "no search of its own"
            raise StorageError(
                f"{self.folder} holds {wanted}. Its searches: {self.names[:20] or 'none yet'}."
            )
        history = log.read(folder / layout.LOG)
        about = values.decode_about(json.loads(history.about) if history.about else search["about"])
        if about.stop_reason == "unfinished":
            about = replace(
                about, elapsed=max(about.elapsed, layout.read_elapsed(self.folder).get(name, 0.0))
            )
        proposals = [values.read_params(text) for text in history.proposals]
        return as_result(about, proposals, history.verdicts, history.records)

    def splits(self, name: str = "") -> list[Split]:
        return splits.read(self._existing(layout.splits_file(self.folder, name), f"splits named {name!r}"))[0]

    def table(self, name: str) -> pa.Table:
        path = layout.summary_file(self.folder, name, "parquet")
        return files.read_table(self._existing(path, f"table named {name!r}"))

    def json(self, name: str) -> Any:
        path = layout.summary_file(self.folder, name, "json")
        return files.read_json(self._existing(path, f"summary named {name!r}"))

    def load_model(self, name: str = "") -> Any:
        """Unpickle a search's refitted model. That runs code from the folder, so it must be one you trust."""
        result, folder = self.result(name), layout.search_folder(self.folder, name)
        found = model.read(folder / layout.MODEL)
        if found is None or (result.best_index is not None and found.trial != result.best_trial):
            raise StorageError(
                f"{folder} holds no fitted model of its best candidate: the search is unfinished, did not "
                "refit, or its model file is damaged. Run the search again, with refit on, to resume it."
            )
        return pickles.loads(found.payload)

    def _existing(self, path: Path, what: str) -> Path:
        if not path.exists():
            raise StorageError(f"{self.folder} holds no {what}. The run may not have got that far.")
        return path


def _why_nothing(folder: Path) -> str:
    if not folder.exists():
        return f"There is no folder {folder}."
    if clones := sorted((folder / layout.CLONES).glob("*/")):
        return (
            f"{folder} holds only the results of clones of a search, as made by an outer cross-validation. "
            f"Open one of the {len(clones)} folders in {layout.CLONES}/, such as {clones[0]}."
        )
    return f"{folder} holds no results yet."


def as_result(
    about: SearchMetadata,
    proposals: Sequence[Mapping[str, Any]],
    verdicts: Mapping[int, TrialOutcome],
    records: Sequence[FoldResult],
) -> Result:
    """The result of a history whose description may be older or newer than its records."""
    about = about.with_metrics(dict.fromkeys(metric for record in records for metric in record.test))
    if about.chosen not in verdicts:
        about = replace(about, chosen=None)
    return Result(about, proposals, list(verdicts.values()), records)
