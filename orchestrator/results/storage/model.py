"""The fitted model's file: a pickle, then a line of JSON that `pickle.load` never reaches."""

import json
import zlib
from pathlib import Path
from typing import NamedTuple

from orchestrator.results import files


class Model(NamedTuple):
    payload: bytes
    trial: int
    #: The trial's stored parameters. A copy of a running folder may hold a model that is ahead of its log.
    params: str
    seconds: float


def write(path: Path, model: Model) -> None:
    note = {"trial": model.trial, "params": model.params, "seconds": model.seconds}
    files.replace(
        path, model.payload, b"\n", files.as_json(note | {"crc32": zlib.crc32(model.payload)}).encode()
    )


def read(path: Path) -> Model | None:
    """The model, unless its file is missing, cut short or altered: it can always be fitted again."""
    try:
        payload, _, line = path.read_bytes().rpartition(b"\n")
        note = json.loads(line)
        sound = note.pop("crc32") == zlib.crc32(payload)
    except (FileNotFoundError, ValueError, KeyError, AttributeError):
        return None
    return Model(payload, **note) if sound else None
