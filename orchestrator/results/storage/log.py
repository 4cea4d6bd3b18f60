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
from orchestrator.results.records import FoldPredictions, FoldResult, TrialOutcome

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
#: The fields of a `FoldResult` that have a column each. The others share `extra`, as JSON.
_PLAIN_FIELDS = FoldResult._fields[: FoldResult._fields.index("row_share")]
#: The columns that each event fills, in the order of its tuple. Events are written in this order.
_EVENTS = {
    "proposal": ("trial", "params"),
    "record": (*_PLAIN_FIELDS, "extra"),
    "verdict": TrialOutcome._fields,
    "about": ("about",),
    "seal": ("seal",),
}

# Not valid UTF-8, so that no stored text can pass for a seal.
_MARK = b"\xfe\xc0seal\xc1\xfd"
_SEAL = struct.Struct("<8sQQ")


@dataclass
class History:
    """What a log holds. Where something was written twice, the later one counts."""

    proposals: list[str] = field(default_factory=list)
    records: list[FoldResult] = field(default_factory=list)
    verdicts: dict[int, TrialOutcome] = field(default_factory=dict)
    about: str | None = None
    #: How many bytes are sound. Any beyond are a torn last write.
    size: int = 0


def append(path: Path, size: int, **events: Sequence[tuple[Any, ...]]) -> int:
    """Add events after the first `size` bytes, durably, and return the new size."""
    batches = [_batch(event, rows) for event, rows in events.items() if rows]
    batches.append(_batch("seal", [(bytes(_SEAL.size),)]))
    (batch,) = pa.Table.from_batches(batches).combine_chunks().to_batches()
    head = b"" if size else _SCHEMA.serialize().to_pybytes()
    content = head + batch.serialize().to_pybytes()[: -_SEAL.size]
    found = path.stat().st_size if path.exists() else 0
    if found < size:
        raise files.damaged(path, "it was removed or cut short during the run")
    if found > size:
        files.replace(path, path.read_bytes()[:size])
    with path.open("ab") as file:
        file.write(content + _SEAL.pack(_MARK, len(content), zlib.crc32(content)))
        file.flush()
        os.fsync(file.fileno())
    if not size:
        files.sync_folder(path.parent)
    return size + len(content) + _SEAL.size


def _batch(event: str, rows: Sequence[tuple[Any, ...]]) -> pa.RecordBatch:
    names = _EVENTS[event]
    rows = list(map(_fold_row, rows)) if event == "record" else rows
    filled = pa.array(rows, pa.struct([(name, _TYPES[name]) for name in names])).flatten()
    columns = dict(zip(names, filled, strict=True), event=pa.repeat(pa.scalar(event, pa.string()), len(rows)))
    arrays = [
        columns[name] if name in columns else pa.nulls(len(rows), kind) for name, kind in _TYPES.items()
    ]
    return pa.record_batch(arrays, schema=_SCHEMA)


def read(path: Path) -> History:
    content = path.read_bytes() if path.exists() else b""
    size = _sound_size(content, path)
    if not size:
        return History()
    table = pa.ipc.open_stream(pa.py_buffer(content)[:size]).read_all().combine_chunks()
    proposals = dict(_rows(table, "proposal"))
    records = {(row[0], row[1]): _fold_result(*row) for row in _rows(table, "record")}
    verdicts = {row[0]: TrialOutcome(*row) for row in _rows(table, "verdict")}
    about = [text for (text,) in _rows(table, "about")]
    return History(
        list(proposals.values()), list(records.values()), verdicts, about[-1] if about else None, size
    )


def _fold_row(fold: Any) -> tuple[Any, ...]:
    """`extra` is "fatal", or an object with the predictions by method, or the sub-models' scores by size."""
    extra: dict[Any, Any] = dict(fold.sub_model_scores or {})
    if fold.predictions is not None:
        arrays = {"classes": fold.predictions.classes, **fold.predictions.responses}
        extra |= {name: None if array is None else array.tolist() for name, array in arrays.items()}
    if fold.row_share != 1:
        extra["row_share"] = fold.row_share
    text = '"fatal"' if fold.lost_worker else json.dumps(extra) if extra else None
    return (*fold[: len(_PLAIN_FIELDS)], text)


def _fold_result(*row: Any) -> FoldResult:
    fold, text = FoldResult(*row[:-1]), row[-1]
    if text is None:
        return fold
    if (extra := json.loads(text)) == "fatal":
        return fold._replace(lost_worker=True)
    row_share = extra.pop("row_share", 1.0)
    sub_models = {int(size): extra.pop(size) for size in list(extra) if size.isdigit()}
    arrays = {name: np.asarray(values) for name, values in extra.items() if values is not None}
    classes = arrays.pop("classes", None)
    predictions = FoldPredictions(arrays, classes) if arrays else None
    return fold._replace(row_share=row_share, predictions=predictions, sub_model_scores=sub_models or None)


def _rows(table: pa.Table, event: str) -> list[tuple[Any, ...]]:
    chosen = table.select(_EVENTS[event]).filter(pc.equal(table["event"], event))
    return list(zip(*map(_values, chosen.columns), strict=True))


def _values(column: pa.ChunkedArray) -> list[Any]:
    if column.type == _SCORES:
        return [None if pairs is None else dict(pairs) for pairs in column.to_pylist()]
    return list(column.to_pylist())


def _sound_size(content: bytes, path: Path) -> int:
    """Where the verified writes end. Only the very last write can be torn, since each was synced in turn."""
    size, view = 0, memoryview(content)
    while 0 <= (mark := content.find(_MARK, size)) <= len(content) - _SEAL.size:
        _, length, checksum = _SEAL.unpack_from(content, mark)
        end = mark + _SEAL.size
        if length != mark - size or checksum != zlib.crc32(view[size:mark]):
            if end < len(content) or (length and length != mark - size):
                raise files.damaged(path, f"the checksum of bytes {size} to {end} is wrong")
            break
        size = end
    return size
