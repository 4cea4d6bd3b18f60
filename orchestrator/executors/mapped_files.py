"""Pickles whose large arrays lie in files, so that all the workers on a machine share one copy."""

import mmap
import pickle
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle

_LEAST_BYTES = 2**20


class MappedPickle(NamedTuple):
    pickled: bytes
    files: list[str]


def put(folder: Path, value: Any) -> MappedPickle:
    files = []

    def is_small(buffer: pickle.PickleBuffer) -> bool:
        if (content := buffer.raw()).nbytes < _LEAST_BYTES:
            return True
        with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
            file.write(content)
        files.append(file.name)
        return False

    return MappedPickle(cloudpickle.dumps(value, protocol=5, buffer_callback=is_small), files)


def get(stored: MappedPickle) -> Any:
    """The large arrays are read-only."""
    return pickle.loads(stored.pickled, buffers=map(_mapped, stored.files))


def _mapped(path: str) -> mmap.mmap:
    with open(path, "rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
