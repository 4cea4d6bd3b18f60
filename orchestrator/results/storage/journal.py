"""The stored history of one search."""

import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from orchestrator.results import files
from orchestrator.results.records import FoldResult, SearchMetadata, TrialOutcome
from orchestrator.results.redaction import redact
from orchestrator.results.storage import layout, log, model, values
from orchestrator.results.storage.reader import as_result
from orchestrator.results.storage.writer import Writer


class Journal:
    """What earlier sittings of a search stored, and the way to add to it. Get one from `Store.journal`.

    `seed`, `backend`, `elapsed`, `warnings`, `proposals` and `records` are as they were found, and are the
    caller's to keep. Appending only adds to lists, which the store's thread writes out; it takes one thread
    at a time.
    """

    def __init__(
        self,
        folder: Path,
        writer: Writer,
        codec: values.Codec,
        about: SearchMetadata,
        seed: int,
        elapsed: float,
    ) -> None:
        history = log.read(folder / layout.LOG)
        before = values.decode_about(json.loads(history.about)) if history.about else about
        self.seed, self.backend = seed, before.backend
        self.elapsed = max(elapsed, before.elapsed)
        self.spent_budget = before.time_budget
        self.warnings = dict(before.warnings)
        self.proposals = _restore(history.proposals, codec, folder)
        self.records = history.records
        #: The caller's running total of seconds spent searching, over all sittings.
        self.clock: Callable[[], float] = lambda: self.elapsed

        self._folder, self._writer, self._codec = folder, writer, codec
        self._proposals, self._records = list(self.proposals), list(map(_slim, self.records))
        self._verdicts, self._settled = history.verdicts, list[TrialOutcome]()
        self._about = replace(about, backend=self.backend, elapsed=self.elapsed, warnings=dict(self.warnings))
        self._queued = False
        # How much of the above is on disk, kept under the writer's lock.
        self._texts, self._n_records, self._n_settled = history.proposals, len(self._records), 0
        self._size, self._written_about = history.size, history.about
        self._seen_about: SearchMetadata | None = None
        self._exported: object = None

    def propose(self, params: Mapping[str, Any]) -> None:
        """Add the candidate with the next trial number."""
        self._proposals.append(dict(params))
        self._wake()

    def record(self, record: FoldResult) -> None:
        self._records.append(record)
        self._wake()

    def settle(self, verdict: TrialOutcome) -> None:
        """Say how a candidate ended, in place of anything said before."""
        if self._verdicts.get(verdict.trial) != verdict:
            self._verdicts[verdict.trial] = verdict
            self._settled.append(verdict)
            self._wake()

    def was_pruned(self, trial: int) -> bool:
        return trial in self._verdicts and self._verdicts[trial].status == "pruned"

    def describe(self, about: SearchMetadata) -> None:
        """Replace the description. One that ends the search is durable on return, with its Parquet tables."""
        self._about = about
        self._wake()
        if self.finished:
            with self._writer.writing():
                self._flush()
            self._export()

    def save_model(self, trial: int, payload: bytes, seconds: float) -> None:
        """Keep a trial's refitted model, pickled, and how long it took to fit."""
        with self._writer.writing():
            self._flush()
            model.write(self._folder / layout.MODEL, model.Model(payload, trial, self._texts[trial], seconds))

    def model(self, trial: int) -> tuple[bytes, float] | None:
        """What `save_model` last kept, if it was for this trial."""
        found = model.read(self._folder / layout.MODEL)
        if found and found.trial == trial and self._texts[trial : trial + 1] == [found.params]:
            return found.payload, found.seconds
        return None

    @property
    def n_records(self) -> int:
        """How many records there are, over all sittings. Any thread may ask."""
        return len(self._records)

    @property
    def finished(self) -> bool:
        return self._about.stop_reason != "unfinished"

    def _wake(self) -> None:
        if self._writer.error is not None:
            self._writer.check()
        if not self._queued:
            # In this order, since the flush may run at once and clear the flag.
            self._queued = True
            self._writer.queue(self._flush)

    def _flush(self) -> None:
        # The caller appends meanwhile. Looking at effects before their causes keeps the file consistent.
        self._queued = False
        about = self._about
        verdicts = self._settled[self._n_settled :]
        records = self._records[self._n_records :]
        first = len(self._texts)
        texts = [self._codec.dumps(params) for params in self._proposals[first:]]

        events: dict[str, list[Any]] = {
            "proposal": list(enumerate(texts, first)),
            "record": [record if record.error is None else _presentable(record) for record in records],
            "verdict": verdicts,
        }
        text = self._written_about if about is self._seen_about else files.as_json(values.encode_about(about))
        described = [] if text == self._written_about else [(text,)]
        if about.stop_reason == "unfinished":
            self._append(**events, about=described)
        else:
            # Two writes, so that damage to a finished search's results cannot pass for a torn last write.
            self._append(**events)
            self._append(about=[(text,)] if any(events.values()) else described)
        self._texts += texts
        # The tables do without a fold's predictions.
        self._records[self._n_records : self._n_records + len(records)] = map(_slim, events["record"])
        self._n_records += len(records)
        self._n_settled += len(verdicts)
        self._seen_about, self._written_about = about, text

    def _append(self, **events: list[Any]) -> None:
        if any(events.values()):
            self._size = log.append(self._folder / layout.LOG, self._size, **events)

    def _export(self) -> None:
        """Write the tables for other tools. Nothing of ours reads them, and a resume makes them again."""
        tabulated = replace(
            self._about, chosen=None, stop_reason="", elapsed=0.0, time_budget=None, warnings={}
        )
        state = len(self._records), len(self._settled), repr(tabulated)
        if state == self._exported:
            return
        latest = {record[:2]: record for record in self._records}
        proposals = [
            params if values.is_plain(text) else values.read_params(text)
            for params, text in zip(self._proposals, self._texts, strict=True)
        ]
        result = as_result(self._about, proposals, self._verdicts, list(latest.values()))
        for name, table in {"folds": result.folds, "trials": result.trials}.items():
            texts = [field.name for field in table.schema if field.type == "string"]
            with self._writer.writing():
                files.write_table(self._folder / f"{name}.parquet", table, sync=False, use_dictionary=texts)
        self._exported = state


def _restore(texts: list[str], codec: values.Codec, folder: Path) -> list[dict[str, Any]]:
    try:
        return [codec.loads(text) for text in texts]
    except files.StorageError as error:
        raise files.StorageError(
            f"The space does not hold every candidate that is stored in {folder}: {error}. "
            "A stored search can only be widened; use another folder for a different one."
        ) from None


def _presentable(record: FoldResult) -> FoldResult:
    """Errors quote anything: credentials, and file names that are not valid Unicode."""
    return record._replace(error=redact(str(record.error)).encode(errors="backslashreplace").decode())


def _slim(record: FoldResult) -> FoldResult:
    return record if record.predictions is None else record._replace(predictions=None)
