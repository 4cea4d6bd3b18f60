"""A `Store` for a dry run."""

import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from orchestrator.results.files import StorageError
from orchestrator.results.fingerprint import fingerprint
from orchestrator.results.records import SearchMetadata, Split
from orchestrator.results.storage import layout, values
from orchestrator.results.storage.journal import BackgroundWriter, Journal
from orchestrator.results.storage.store import MakeSplits, Store

if TYPE_CHECKING:
    from searchers import Space


class ReadOnlyStore(Store):
    """Refuses the folders, splits and searches that a `Store` refuses, and writes nothing."""

    def __init__(self, folder: str | os.PathLike[str], kind: str) -> None:
        self.folder, self.kind = Path(folder).expanduser().absolute(), kind
        self._check_kind()
        if _is_locked(self.folder):
            raise StorageError(
                f"Another run is writing to {self.folder}. Wait for it, or use another folder."
            )
        self._all_splits, self._new_splits = {}, {}
        self._writer = BackgroundWriter(self.folder, 1.0, lambda: None)
        self._writer.stop()
        self._writer.refuse_writes()

    def splits(
        self, name: str, recipe: str, make: MakeSplits, remake: MakeSplits | None = None
    ) -> list[Split]:
        if layout.splits_file(self.folder, name).exists():
            return super().splits(name, recipe, make, remake)
        folds = make()
        self._all_splits[name] = fingerprint([tuple(fold) for fold in folds])
        return folds

    def journal(
        self, name: str, identity: Mapping[str, str], about: SearchMetadata, space: "Space", seed: int
    ) -> Journal:
        folder = layout.search_folder(self.folder, name)
        if (stored := layout.read_search(folder)) is not None:
            self._verify(stored, identity, folder)
        return Journal(folder, self._writer, values.CandidateCodec(space), about, seed, 0.0)

    def close(self) -> None:
        """There is no lock to give up."""


def _is_locked(folder: Path) -> bool:
    """`FileLock` would write to the file. Windows has no way to ask without that."""
    if sys.platform != "win32":
        import fcntl

        with suppress(OSError), (folder / layout.LOCK).open("rb") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
    return False
