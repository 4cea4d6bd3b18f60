"""The append-only file of one search: an Arrow stream of events, in which each write ends with a seal.

The seal is the last value of a batch's last column, and so the last bytes of the write. It holds the write's
length and checksum. Any Arrow reader takes the file as it is, while ours hands Arrow only verified bytes.
"""

import json
import os
import struct
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from orchestrator.results import files
from orchestrator.results.records import FoldPredictions, FoldResult, Rounds, TrialOutcome

_SCORES = pa.map_(pa.string(), pa.float64())
_TYPES = {
    "event": pa.string(),
    **dict.fromkeys(("trial", "fold"), pa.int64()),
    **dict.fromkeys(("status", "params"), pa.string()),
    **dict.fromkeys(("test", "train"), _SCORES),
    **dict.fromkeys(("fit_time", "score_time", "started", "finished"), pa.float64()),
    **dict.fromkeys(("error", "node", "extra"), pa.string()),
    **dict.fromkeys(("pid", "saved", "n_folds"), pa.int64()),
    "pooled": _SCORES,
    "about": pa.string(),
    "seal": pa.binary(),
}
_SCHEMA = pa.schema(_TYPES)
#: The first fields of a `FoldResult`, which have a column each. The others share `extra`.
_FOLD_COLUMNS = FoldResult._fields[: FoldResult._fields.index("saved") + 1]
#: By the name that an event has in the file, the columns that it fills.
_EVENTS = {
    "proposal": ("trial", "params"),
    "record": (*_FOLD_COLUMNS, "extra"),
    "verdict": TrialOutcome._fields,
    "about": ("about",),
    "seal": ("seal",),
}

#: Begins a seal. It is not valid UTF-8, so that no stored text can pass for a seal.
_MARK = b"\xfe\xc0seal\xc1\xfd"
#: The mark, the length and the CRC-32.
_SEAL = struct.Struct("<8sQQ")


@dataclass
class LogContents:
    """What a log holds. Where something was written twice, the later one counts."""

    #: Each trial's parameters, as JSON.
    proposals: list[str] = field(default_factory=list)
    records: list[FoldResult] = field(default_factory=list)
    outcomes: dict[int, TrialOutcome] = field(default_factory=dict)
    #: The search's metadata, as JSON.
    about: str | None = None
    #: How many bytes passed their checksums. Any beyond are a torn last write.
    size: int = 0


def append(
    path: Path,
    size: int,
    proposals: Sequence[tuple[int, str]] = (),
    records: Sequence[FoldResult] = (),
    outcomes: Sequence[TrialOutcome] = (),
    about: str | None = None,
) -> int:
    """Add any events after the first `size` bytes, in one durable write, and return the new size."""
    events: dict[str, Sequence[tuple[Any, ...]]] = {
        "proposal": proposals,
        "record": [(*record[: len(_FOLD_COLUMNS)], _encode_extra(record)) for record in records],
        "verdict": outcomes,
        "about": [] if about is None else [(about,)],
    }
    batches = [_batch(event, rows) for event, rows in events.items() if rows]
    if not batches:
        return size
    batches.append(_batch("seal", [(bytes(_SEAL.size),)]))  # Room for the seal.
    (batch,) = pa.Table.from_batches(batches).combine_chunks().to_batches()
    head = b"" if size else _SCHEMA.serialize().to_pybytes()
    content = head + batch.serialize().to_pybytes()[: -_SEAL.size]
    found = path.stat().st_size if path.exists() else 0
    if found < size:
        raise files.damaged(path, "it was removed or cut short during the run")
    if found > size:
        files.replace(path, path.read_bytes()[:size])  # Drop a torn write.
    with path.open("ab") as file:
        file.write(content + _SEAL.pack(_MARK, len(content), zlib.crc32(content)))
        file.flush()
        os.fsync(file.fileno())
    if not size:
        files.sync_folder(path.parent)
    return size + len(content) + _SEAL.size


def _batch(event: str, rows: Sequence[tuple[Any, ...]]) -> pa.RecordBatch:
    names = _EVENTS[event]
    filled = pa.array(rows, pa.struct([(name, _TYPES[name]) for name in names])).flatten()
    columns = dict(zip(names, filled, strict=True), event=pa.repeat(pa.scalar(event, pa.string()), len(rows)))
    arrays = [
        columns[name] if name in columns else pa.nulls(len(rows), kind) for name, kind in _TYPES.items()
    ]
    return pa.record_batch(arrays, schema=_SCHEMA)


def read(path: Path) -> LogContents:
    content = path.read_bytes() if path.exists() else b""
    size = _verified_size(content, path)
    if not size:
        return LogContents()
    table = pa.ipc.open_stream(pa.py_buffer(content)[:size]).read_all().combine_chunks()
    proposals = dict(_rows(table, "proposal"))
    records = [_decode_extra(FoldResult(*columns), extra) for *columns, extra in _rows(table, "record")]
    latest = {(record.trial, record.fold): record for record in records}
    outcomes = [TrialOutcome(*row) for row in _rows(table, "verdict")]
    abouts = [text for (text,) in _rows(table, "about")]
    return LogContents(
        proposals=list(proposals.values()),
        records=list(latest.values()),
        outcomes={outcome.trial: outcome for outcome in outcomes},
        about=abouts[-1] if abouts else None,
        size=size,
    )


def _rows(table: pa.Table, event: str) -> list[tuple[Any, ...]]:
    chosen = table.select(_EVENTS[event]).filter(pc.equal(table["event"], event))
    return list(zip(*map(_values, chosen.columns), strict=True))


def _values(column: pa.ChunkedArray) -> list[Any]:
    if column.type == _SCORES:
        return [None if pairs is None else dict(pairs) for pairs in column.to_pylist()]
    return list(column.to_pylist())


def _verified_size(content: bytes, path: Path) -> int:
    """Where the verified writes end. Only the very last write can be torn, since each was synced in turn."""
    size, view = 0, memoryview(content)
    while 0 <= (mark := content.find(_MARK, size)) <= len(content) - _SEAL.size:
        _, length, checksum = _SEAL.unpack_from(content, mark)
        end = mark + _SEAL.size
        if length != mark - size or checksum != zlib.crc32(view[size:mark]):
            # A torn write ends the file, and its seal has the right length or was left as zeros.
            if end < len(content) or length not in (0, mark - size):
                raise files.damaged(path, f"the checksum of bytes {size} to {end} is wrong")
            break
        size = end
    return size


def _encode_extra(record: FoldResult) -> str | None:
    """The fields that have no column, as JSON, or None if they all have their defaults.

    It is one flat object. A key of digits is a sub-model's size, with its scores. "row_share", "rounds"
    and "lost_worker" are those fields. The other keys are the predictions: "classes", and each method's name.
    A lost worker with nothing else to store is the string "fatal" instead.
    """
    extra: dict[str, Any] = {}
    if record.sub_model_scores:
        extra |= {str(size): scores for size, scores in record.sub_model_scores.items()}
    if record.predictions is not None:
        extra |= {"classes": record.predictions.classes, **record.predictions.responses}
    if record.row_share != 1:
        extra["row_share"] = record.row_share
    if record.rounds:
        extra["rounds"] = record.rounds._asdict()
    if record.lost_worker:
        return files.as_json(extra | {"lost_worker": True} if extra else "fatal")
    return files.as_json(extra) if extra else None


def _decode_extra(record: FoldResult, text: str | None) -> FoldResult:
    """The record, with the fields that `_encode_extra` put in the text."""
    if text is None:
        return record
    extra = json.loads(text)
    if extra == "fatal":
        return record._replace(lost_worker=True)
    row_share = extra.pop("row_share", 1.0)
    lost_worker = extra.pop("lost_worker", False)
    rounds = extra.pop("rounds", None)
    classes = extra.pop("classes", None)
    sub_model_scores = {int(key): scores for key, scores in extra.items() if key.isdigit()}
    responses = {key: np.asarray(response) for key, response in extra.items() if not key.isdigit()}
    predictions = FoldPredictions(responses, None if classes is None else np.asarray(classes))
    return record._replace(
        row_share=row_share,
        predictions=predictions if responses else None,
        sub_model_scores=sub_model_scores or None,
        lost_worker=lost_worker,
        rounds=rounds and Rounds(**rounds),
    )
