"""A folder of results, opened for writing or for reading."""

import json
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pyarrow as pa

from orchestrator.results import files, pickles
from orchestrator.results.files import StorageError
from orchestrator.results.fingerprint import USERS_MARK, fingerprint, without_held_values
from orchestrator.results.records import SearchMetadata, Split
from orchestrator.results.result import Result
from orchestrator.results.storage import layout, log, values
from orchestrator.results.storage.journal import BackgroundWriter, Journal, as_result

if TYPE_CHECKING:
    from searchers import Space

#: A crash may cost one second of results. Half of it passes between writes, and half is left for the disk.
_WRITE_INTERVAL = 0.5
_ADVICE = "Repeat the call as it was to resume, or use another folder."
#: The version of the fingerprints in a search's manifest. Those of release 0.1.0 have none.
_FINGERPRINTS = 2

MakeSplits = Callable[[], list[Split]]


class Store:
    """The only writer of a folder, until it is closed. A call that is refused changes nothing.

    `kind` names the call whose results the folder holds, such as "search" or "sweep". Journals are written
    in the background, every `interval` seconds.
    """

    def __init__(self, folder: str | os.PathLike[str], kind: str, interval: float = _WRITE_INTERVAL) -> None:
        from filelock import FileLock, Timeout

        self.folder, self.kind = Path(folder).expanduser().absolute(), kind
        self._check_kind()  # Before anything is made in a folder that may be someone else's.
        files.make_folder(self.folder)
        self._lock = FileLock(self.folder / layout.LOCK, timeout=0, thread_local=False)
        try:
            self._lock.acquire()
        except Timeout:
            raise StorageError(
                f"Another run is writing to {self.folder}. Wait for it to end, or use another folder."
            ) from None
        try:
            if self._check_kind() is None:
                layout.write_manifest(self.folder, kind)
            self._elapsed = layout.read_elapsed(self.folder)
        except BaseException:
            self._lock.release()
            raise
        self._journals: dict[str, Journal] = {}
        #: The fingerprints of the splits that were handed out, by name.
        self._all_splits: dict[str, str] = {}
        #: Those handed out since a search was last begun. The next search's manifest lists them.
        self._new_splits: dict[str, str] = {}
        self._writer = BackgroundWriter(self.folder, interval, lambda: self._save_elapsed(1.5 * interval))

    def _check_kind(self) -> str | None:
        """Refuse a folder that holds something else. Returns the stored kind, or None if it is unused."""
        found = layout.stored_kind(self.folder)
        if found not in (None, self.kind):
            raise StorageError(
                f"{self.folder} holds a run of the kind {found!r}, not {self.kind!r}. Use another folder."
            )
        return found

    @staticmethod
    def matches(folder: str | os.PathLike[str], identity: Mapping[str, str], recipe: str) -> bool:
        """Whether the folder holds a search with exactly this identity, on splits of this recipe."""
        path = Path(folder).expanduser()
        with suppress(StorageError):
            if layout.stored_kind(path) == "search" and (stored := layout.read_search(path)):
                folds = layout.splits_file(path, "")
                same_folds = not folds.exists() or layout.read_splits(folds)[1] == recipe
                return same_folds and not _differences(stored, identity)
        return False

    def splits(
        self, name: str, recipe: str, make: MakeSplits, remake: MakeSplits | None = None
    ) -> list[Split]:
        """The splits stored under a name, which `make` provides on first use.

        `remake` runs the splitter again, to tell whether one of the user's own is random or has changed.
        """
        path = layout.splits_file(self.folder, name)
        if path.exists():
            folds, stored_recipe = layout.read_splits(path)
            if not _same_splits(folds, stored_recipe, recipe, make, remake):
                raise StorageError(
                    f"The folds differ from those stored in {self.folder}: cv, the groups or the number of "
                    f"rows in X has changed. {_ADVICE}"
                )
        else:
            made = make()
            with self._writer.writing():
                layout.write_splits(path, made, name, recipe)
            folds, _ = layout.read_splits(path)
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
        elapsed = self._elapsed.get(name, 0.0)
        journal = Journal(folder, self._writer, values.CandidateCodec(space), about, seed, elapsed)
        if stored is None:
            manifest = {
                "name": name,
                "seed": seed,
                "identity": layout.stored_identity(identity),
                "fingerprint_version": _FINGERPRINTS,
                "splits": self._new_splits,
                "about": values.encode_about(about),
            }
            with self._writer.writing():
                files.write_json(folder / layout.SEARCH, manifest)
            self._new_splits = {}
        self._journals[name] = journal
        return journal

    def holds(self, name: str) -> bool:
        """Whether a search of this name has been begun."""
        return (layout.search_folder(self.folder, name) / layout.SEARCH).exists()

    def holds_same_scorer(self, name: str, identity: Mapping[str, str]) -> bool:
        """Whether a search was begun with this very scorer, down to the values that it holds or encloses."""
        stored = layout.read_search(layout.search_folder(self.folder, name))
        return stored is not None and stored["identity"].get("scorer") == identity.get("scorer")

    def preview(
        self, name: str, identity: Mapping[str, str], about: SearchMetadata, space: "Space"
    ) -> Journal:
        """What a resume of a search that the folder `holds` would find. It is for reading only."""
        folder = layout.search_folder(self.folder, name)
        stored = layout.read_search(folder)
        assert stored is not None
        self._verify(stored, identity, folder)
        return Journal(folder, self._writer, values.CandidateCodec(space), about, stored["seed"], 0.0)

    def _verify(self, stored: Mapping[str, Any], identity: Mapping[str, str], folder: Path) -> None:
        differing = _differences(stored, identity)
        # A scorer may count its calls or keep a cache, so what it holds is left to the redone fold.
        if len({without_held_values(each.get("scorer", "")) for each in (stored["identity"], identity)}) == 1:
            differing = [name for name in differing if name != "scorer"]
        # A file of splits that went missing has been made again, and a shuffling splitter made other ones.
        if any(self._all_splits.get(name, then) != then for name, then in stored["splits"].items()):
            differing.append("the folds (their file was lost or replaced)")
        stopped_early = stored["identity"].get("early_stopping", "None") != "None"
        if stopped_early and "fingerprint_version" not in stored:
            raise StorageError(
                f"{folder} holds a search of release 0.1.0, whose early stopping gave other scores, so it "
                "cannot be resumed. orchestrator.load still opens the run, and pickle.load its model.pkl. "
                "To search again, use another folder."
            )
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

    def _save_elapsed(self, tolerance: float) -> None:
        """Store each running search's time, if any has advanced by more than `tolerance` seconds.

        They share one small file, so that this costs one write however many searches there are.
        """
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
            self._save_elapsed(tolerance)
        finally:
            self._writer.refuse_writes()
            self._lock.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        refused = isinstance(error, StorageError)
        # A refused call changes nothing, not even the time spent.
        self._close(tolerance=float("inf") if refused else 0.0)


def _differences(stored: Mapping[str, Any], identity: Mapping[str, str]) -> list[str]:
    """The entries in which a call differs from a search's manifest.

    Release 0.1.0's fingerprints of the user's code cannot be computed any more, so they are passed over.
    """
    then = stored["identity"]
    differing = layout.differences(then, identity)
    if "fingerprint_version" in stored:
        return differing

    def is_comparable(name: str) -> bool:
        if name.startswith("estimator: version of "):  # It also listed the libraries that the code calls.
            return name in identity and name in then
        analysed = name.startswith(("estimator: source of ", "estimator: value of "))
        return not analysed and not (name in then and identity.get(name, "").startswith(USERS_MARK))

    return list(filter(is_comparable, differing))


def _same_splits(
    stored: list[Split], then: str, now: str, make: MakeSplits, remake: MakeSplits | None
) -> bool:
    """Whether stored splits stand for a call's. `then` and `now` are the two recipes."""
    if not now.startswith(USERS_MARK):
        return then == now
    if (made := _splits_digest(make())) == _splits_digest(stored):
        return True
    return then == now and (remake is None or _splits_digest(remake()) != made)


def _splits_digest(splits: list[Split]) -> str:
    return fingerprint([(np.asarray(rows, np.int64), np.asarray(test, np.int64)) for rows, test in splits])


class StoreReader:
    """A finished, running or crashed run. Reading takes no lock, and only `load_model` unpickles."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder).expanduser().absolute()
        kind = layout.stored_kind(self.folder)
        if kind is None:
            raise StorageError(_why_empty(self.folder))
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
        stored = log.read(folder / layout.LOG)
        about = values.decode_about(json.loads(stored.about) if stored.about else search["about"])
        if about.stop_reason == "unfinished":
            elapsed = layout.read_elapsed(self.folder).get(name, 0.0)
            about = replace(about, elapsed=max(about.elapsed, elapsed))
        proposals = [values.read_params(text) for text in stored.proposals]
        return as_result(about, proposals, stored.outcomes, stored.records)

    def splits(self, name: str = "") -> list[Split]:
        path = layout.splits_file(self.folder, name)
        folds, _ = layout.read_splits(self._existing(path, f"splits named {name!r}"))
        return folds

    def table(self, name: str) -> pa.Table:
        path = layout.summary_file(self.folder, name, "parquet")
        return files.read_table(self._existing(path, f"table named {name!r}"))

    def json(self, name: str) -> Any:
        path = layout.summary_file(self.folder, name, "json")
        return files.read_json(self._existing(path, f"summary named {name!r}"))

    def load_model(self, name: str = "") -> Any:
        """Unpickle a search's refitted model. That runs code from the folder, so it must be one you trust."""
        result, folder = self.result(name), layout.search_folder(self.folder, name)
        found = layout.read_model(folder)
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


def _why_empty(folder: Path) -> str:
    if not folder.exists():
        return f"There is no folder {folder}."
    if clones := sorted((folder / layout.CLONES).glob("*/")):
        return (
            f"{folder} holds only the results of clones of a search, as made by an outer cross-validation. "
            f"Open one of the {len(clones)} folders in {layout.CLONES}/, such as {clones[0]}."
        )
    return f"{folder} holds no results yet."
