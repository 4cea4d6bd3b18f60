"""The stored history of one search, and the background thread that writes it."""

import json
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from orchestrator.protocols import Params
from orchestrator.results import files
from orchestrator.results.files import StorageError
from orchestrator.results.records import FoldResult, SearchMetadata, TrialOutcome
from orchestrator.results.redaction import redact
from orchestrator.results.result import Result
from orchestrator.results.storage import layout, log, values


class Journal:
    """What earlier runs of a search stored, and the way to add to it. Get one from `Store.journal`.

    `seed`, `backend`, `elapsed`, `spent_budget`, `warnings`, `proposals` and `records` are as they were
    found, and the caller may keep them. Only one thread at a time may add to a journal. Adding is quick: it
    appends to lists, which the `BackgroundWriter` writes out.
    """

    def __init__(
        self,
        folder: Path,
        writer: "BackgroundWriter",
        codec: values.CandidateCodec,
        about: SearchMetadata,
        seed: int,
        elapsed: float,
    ) -> None:
        stored = log.read(folder / layout.LOG)
        described = json.loads(stored.about) if stored.about else {}
        before = values.decode_about(described) if described else about
        self.seed = seed
        #: The number from which all the fits of an unseeded search were seeded, if there is just one.
        self.fit_seed: int | None = described.get("fit_seed")
        self.backend = before.backend
        self.elapsed = max(elapsed, before.elapsed)
        #: The time budget that ended the last run, if one did.
        self.spent_budget = before.time_budget
        self.warnings = dict(before.warnings)
        self.proposals = _restore(stored.proposals, codec, folder)
        self.records = stored.records
        #: The caller sets this to give the seconds spent searching so far, earlier runs included.
        self.clock: Callable[[], float] = lambda: self.elapsed

        self._folder, self._writer, self._codec = folder, writer, codec
        # The whole history, to which the caller adds.
        self._proposals = list(self.proposals)
        self._records = list(map(_without_predictions, self.records))
        self._outcomes = stored.outcomes
        self._new_outcomes: list[TrialOutcome] = []
        self._about = replace(about, backend=self.backend, elapsed=self.elapsed, warnings=dict(self.warnings))
        self._flush_queued = False
        # How much of it is on disk. These change only under the writer's lock.
        self._size = stored.size
        self._written_proposals = stored.proposals
        self._n_written_records = len(self._records)
        self._n_written_outcomes = 0
        self._written_about = stored.about
        #: The object that `_written_about` was made from, to save encoding it at every flush.
        self._flushed_about: SearchMetadata | None = None
        #: The state of the history when the Parquet tables were last written.
        self._exported: tuple[int, int, str] | None = None

    def keep_fit_seed(self, seed: int) -> None:
        """Store the seed of an unseeded search's fits, unless some were made with another."""
        if not self._records:
            self.fit_seed = seed

    def propose(self, params: Params) -> None:
        """Add the candidate with the next trial number."""
        self._proposals.append(dict(params))
        self._queue_flush()

    def record_fold(self, record: FoldResult) -> None:
        self._records.append(record)
        self._queue_flush()

    def record_outcome(self, outcome: TrialOutcome) -> None:
        """Store how a trial ended, in place of any earlier outcome."""
        if self._outcomes.get(outcome.trial) != outcome:
            self._outcomes[outcome.trial] = outcome
            self._new_outcomes.append(outcome)
            self._queue_flush()

    def was_pruned(self, trial: int) -> bool:
        return trial in self._outcomes and self._outcomes[trial].status == "pruned"

    def was_cut_short(self, trial: int) -> bool:
        """Whether it was pruned for lack of time. A race prunes before the last fold."""
        return self.was_pruned(trial) and self._outcomes[trial].n_folds == self._about.n_splits

    def set_metadata(self, about: SearchMetadata) -> None:
        """Replace the metadata. If it ends the search, wait until all is on disk, Parquet tables included."""
        self._about = about
        self._queue_flush()
        if self.finished:
            with self._writer.writing():
                self._flush()
            self._export()

    def save_model(self, trial: int, payload: bytes, seconds: float, threshold: str = "") -> None:
        """Store a trial's refitted model, pickled, how long it took to fit, and what any cut-off is for."""
        with self._writer.writing():
            self._flush()
            model = layout.StoredModel(payload, trial, self._written_proposals[trial], seconds, threshold)
            layout.write_model(self._folder, model)

    def model(self, trial: int, threshold: str = "") -> tuple[bytes, float] | None:
        """What `save_model` last stored, if it was for this trial and this kind of cut-off."""
        found = layout.read_model(self._folder)
        if found is None or found.threshold != threshold:
            return None
        if found.trial != trial or trial >= len(self._written_proposals):
            return None
        if found.params != self._written_proposals[trial]:
            return None
        return found.payload, found.seconds

    @property
    def n_records(self) -> int:
        """How many fold results there are, earlier runs included. Any thread may ask."""
        return len(self._records)

    @property
    def finished(self) -> bool:
        return self._about.stop_reason != "unfinished"

    def _queue_flush(self) -> None:
        self._writer.check()
        if not self._flush_queued:
            # In this order, since the flush may run at once and clear the flag.
            self._flush_queued = True
            self._writer.queue(self._flush)

    def _flush(self) -> None:
        """Write what is new. This runs under the writer's lock, while the caller may still be adding."""
        self._flush_queued = False
        # Read in the reverse order of adding, so that no outcome is written without its records, and no
        # record without its proposal.
        about = self._about
        outcomes = self._new_outcomes[self._n_written_outcomes :]
        first_record, first_trial = self._n_written_records, len(self._written_proposals)
        records = list(map(_with_safe_error, self._records[first_record:]))
        proposals = list(map(self._codec.dumps, self._proposals[first_trial:]))

        text = self._written_about
        if about is not self._flushed_about:
            seed = {} if self.fit_seed is None else {"fit_seed": self.fit_seed}
            text = files.as_json(values.encode_about(about) | seed)
        changed = None if text == self._written_about else text
        path, numbered = self._folder / layout.LOG, list(enumerate(proposals, first_trial))
        if about.stop_reason != "unfinished" and (proposals or records or outcomes):
            # Two writes, so that damage to a finished search's results cannot pass for a torn last write.
            self._size = log.append(path, self._size, numbered, records, outcomes)
            self._size = log.append(path, self._size, about=text)
        else:
            self._size = log.append(path, self._size, numbered, records, outcomes, about=changed)

        # The tables need no predictions, which can be large.
        self._records[first_record : first_record + len(records)] = map(_without_predictions, records)
        self._written_proposals += proposals
        self._n_written_records += len(records)
        self._n_written_outcomes += len(outcomes)
        self._flushed_about, self._written_about = about, text

    def _export(self) -> None:
        """Write the Parquet tables for other tools. We never read them, and a resume makes them again."""
        # These fields do not show in the tables.
        shown = replace(self._about, chosen=None, stop_reason="", elapsed=0.0, time_budget=None, warnings={})
        state = len(self._records), len(self._new_outcomes), repr(shown)
        if state == self._exported:
            return
        latest = {(record.trial, record.fold): record for record in self._records}
        proposals = [
            params if values.is_plain(text) else values.read_params(text)
            for params, text in zip(self._proposals, self._written_proposals, strict=True)
        ]
        result = as_result(self._about, proposals, self._outcomes, list(latest.values()))
        for name, table in {"folds": result.folds, "trials": result.trials}.items():
            texts = [field.name for field in table.schema if field.type == "string"]
            with self._writer.writing():
                files.write_table(self._folder / f"{name}.parquet", table, sync=False, use_dictionary=texts)
        self._exported = state


def as_result(
    about: SearchMetadata,
    proposals: Sequence[Params],
    outcomes: Mapping[int, TrialOutcome],
    records: Sequence[FoldResult],
) -> Result:
    """The result of a stored history, whose metadata may be older or newer than its fold results."""
    about = about.with_metrics(dict.fromkeys(metric for record in records for metric in record.test))
    if about.chosen not in outcomes:
        about = replace(about, chosen=None)
    return Result(about, proposals, list(outcomes.values()), records)


def _restore(proposals: list[str], codec: values.CandidateCodec, folder: Path) -> list[dict[str, Any]]:
    try:
        return [codec.loads(text) for text in proposals]
    except StorageError as error:
        raise StorageError(
            f"The space does not hold every candidate that is stored in {folder}: {error}. "
            "A stored search can only be widened; use another folder for a different one."
        ) from None


def _with_safe_error(record: FoldResult) -> FoldResult:
    """An error can quote anything, such as credentials or a file name that is not valid Unicode."""
    if record.error is None:
        return record
    return record._replace(error=redact(record.error).encode(errors="backslashreplace").decode())


def _without_predictions(record: FoldResult) -> FoldResult:
    return record if record.predictions is None else record._replace(predictions=None)


class BackgroundWriter:
    """The one thread that writes a store's journals. Every `interval` seconds it runs the queue, then `tick`.

    It keeps the first failure, which `check` raises in the caller. After a failure nothing more is written,
    so that a half-written batch stays the last one in its file.
    """

    def __init__(self, folder: Path, interval: float, tick: Callable[[], None]) -> None:
        self._folder, self._interval, self._tick = folder, interval, tick
        self._error: Exception | None = None
        self._queue: deque[Callable[[], None]] = deque()
        self._lock = threading.RLock()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="orchestrator-storage", daemon=True)
        self._thread.start()

    def queue(self, write: Callable[[], None]) -> None:
        self._queue.append(write)

    def check(self) -> None:
        error = self._error
        if error is None:
            return
        if isinstance(error, OSError):
            advice = "What was stored is kept, and the same call resumes from it."
            message = f"Cannot write results to {self._folder}: {error.strerror or error}. {advice}"
            raise OSError(error.errno, message) from error
        raise error

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Every write to the folder, from any thread, happens inside this."""
        with self._lock:
            self.check()
            try:
                yield
            except OSError as error:
                self._error = error
                self.check()

    def stop(self) -> None:
        """End the thread, write what is still queued, and raise if any write has failed."""
        self._stopping.set()
        self._thread.join()
        self._write_queued()
        self.check()

    def refuse_writes(self) -> None:
        with self._lock:
            self._error = StorageError(f"The store in {self._folder} is closed.")

    def _write_queued(self) -> None:
        for _ in range(len(self._queue)):
            with self.writing():
                self._queue.popleft()()

    def _run(self) -> None:
        try:
            while not self._stopping.wait(self._interval):
                self._write_queued()
                self._tick()
        except Exception as error:
            self._error = self._error or error
