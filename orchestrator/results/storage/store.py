"""A folder of results, opened for writing."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self

import pyarrow as pa

from orchestrator.results import files
from orchestrator.results.files import StorageError
from orchestrator.results.fingerprint import fingerprint
from orchestrator.results.records import SearchMetadata, Split
from orchestrator.results.storage import layout, splits, values
from orchestrator.results.storage.journal import Journal
from orchestrator.results.storage.writer import INTERVAL, Writer

if TYPE_CHECKING:
    from searchers import Space

_ADVICE = "Repeat the call as it was to resume, or use another folder."


class Store:
    """The only writer of a folder, until it is closed. A call that is refused changes nothing."""

    def __init__(self, folder: str | os.PathLike[str], kind: str) -> None:
        from filelock import FileLock, Timeout

        self.folder, self.kind = Path(folder).expanduser().absolute(), kind
        self._is_begun()
        files.make_folder(self.folder)
        self._lock = FileLock(self.folder / layout.LOCK, timeout=0, thread_local=False)
        try:
            self._lock.acquire()
        except Timeout:
            raise StorageError(
                f"Another run is writing to {self.folder}. Wait for it to end, or use another folder."
            ) from None
        try:
            if not self._is_begun():
                layout.write_manifest(self.folder, kind)
            self._elapsed = layout.read_elapsed(self.folder)
        except BaseException:
            self._lock.release()
            raise
        self._journals: dict[str, Journal] = {}
        #: Fingerprints of the splits handed out since a search was last begun, by name.
        self._new_splits: dict[str, str] = {}
        self._all_splits: dict[str, str] = {}
        self._writer = Writer(self.folder, self._save_clocks)

    def _is_begun(self) -> bool:
        found = layout.stored_kind(self.folder)
        if found not in (None, self.kind):
            raise StorageError(
                f"{self.folder} holds a run of the kind {found!r}, not {self.kind!r}. Use another folder."
            )
        return found is not None

    @staticmethod
    def matches(folder: str | os.PathLike[str], identity: Mapping[str, str], recipe: str) -> bool:
        """Whether the folder holds a search with exactly this identity, on splits of this recipe."""
        path = Path(folder).expanduser()
        with suppress(StorageError):
            if layout.stored_kind(path) == "search" and (stored := layout.read_search(path)):
                folds = layout.splits_file(path, "")
                same_folds = not folds.exists() or splits.read(folds)[1] == recipe
                return same_folds and not layout.differences(stored["identity"], identity)
        return False

    def splits(self, name: str, recipe: str, make: Callable[[], list[Split]]) -> list[Split]:
        """The splits stored under a name, which `make` provides on first use."""
        path = layout.splits_file(self.folder, name)
        if path.exists():
            folds, stored_recipe = splits.read(path)
            if stored_recipe != recipe:
                raise StorageError(
                    f"The folds differ from those stored in {self.folder}: cv, the groups or the number of "
                    f"rows in X has changed. {_ADVICE}"
                )
        else:
            made = make()
            with self._writer.writing():
                splits.write(path, made, name, recipe)
            folds, _ = splits.read(path)
        self._all_splits[name] = self._new_splits[name] = fingerprint([tuple(fold) for fold in folds])
        return folds

    def journal(
        self, name: str, identity: Mapping[str, str], about: SearchMetadata, space: "Space", seed: int
    ) -> Journal:
        """Begin or resume a search. The name "" stands for the folder itself."""
        folder = layout.search_folder(self.folder, name)
        if name in self._journals and not self._journals[name].finished:
            raise StorageError(f"The search {name!r} is being written to {self.folder} already.")
        stored = layout.read_search(folder)
        if stored is not None:
            self._verify(stored, identity, folder)
            seed = stored["seed"]
        elif name in self._elapsed:
            # The search's files were deleted to start it afresh.
            with self._writer.writing():
                del self._elapsed[name]
                files.write_json(self.folder / layout.ELAPSED, self._elapsed)
        journal = Journal(
            folder, self._writer, values.Codec(space), about, seed, self._elapsed.get(name, 0.0)
        )
        if stored is None:
            manifest = {
                "name": name,
                "seed": seed,
                "identity": layout.stored_identity(identity),
                "splits": self._new_splits,
                "about": values.encode_about(about),
            }
            with self._writer.writing():
                files.write_json(folder / layout.SEARCH, manifest)
            self._new_splits = {}
        self._journals[name] = journal
        return journal

    def _verify(self, stored: Mapping[str, Any], identity: Mapping[str, str], folder: Path) -> None:
        differing = layout.differences(stored["identity"], identity)
        # A file of splits that went missing has been made again, and a shuffling splitter made other ones.
        if any(self._all_splits.get(name, then) != then for name, then in stored["splits"].items()):
            differing.append("the folds (their file was lost or replaced)")
        if differing:
            raise StorageError(
                f"{folder} holds another search. These differ: {'; '.join(differing)}. {_ADVICE}"
            )

    def save_table(self, name: str, table: pa.Table) -> None:
        with self._writer.writing():
            files.write_table(layout.summary_file(self.folder, name, "parquet"), table)

    def save_json(self, name: str, obj: Any) -> None:
        with self._writer.writing():
            files.write_json(layout.summary_file(self.folder, name, "json"), obj)

    def check(self) -> None:
        """Raise if a write in the background has failed."""
        self._writer.check()

    def _save_clocks(self, tolerance: float = 1.5 * INTERVAL) -> None:
        """One small file for all searches, so that time passing costs one write however many there are."""
        running = {name: journal for name, journal in self._journals.copy().items() if not journal.finished}
        now = {name: float(journal.clock()) for name, journal in running.items()}
        if any(now[name] - self._elapsed.get(name, running[name].elapsed) > tolerance for name in now):
            with self._writer.writing():
                self._elapsed |= now
                files.write_json(self.folder / layout.ELAPSED, self._elapsed)

    def close(self) -> None:
        """Write what is left, and give up the lock."""
        self._close(tolerance=0.0)

    def _close(self, tolerance: float) -> None:
        if not self._lock.is_locked:
            return
        try:
            self._writer.stop()
            self._writer.drain()
            self._writer.check()
            self._save_clocks(tolerance)
        finally:
            self._writer.refuse_more()
            self._lock.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._close(tolerance=float("inf") if isinstance(error, StorageError) else 0.0)
