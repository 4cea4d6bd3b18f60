"""`load`: open whatever was stored in a folder."""

import os
from importlib import import_module
from operator import attrgetter
from typing import Any

from orchestrator.results.storage import StoreReader

#: For each kind of run but a plain search: what makes its result from a `StoreReader`.
_READERS = {
    "comparison": ("orchestrator.comparison", "Comparison.read"),
    "learning curve": ("orchestrator.curves", "LearningCurve.read"),
    "validation curves": ("orchestrator.curves", "ValidationCurves.read"),
    "nested": ("orchestrator.diagnostics.nested", "StoredNested"),
    "sweep": ("orchestrator.sweeps.stored", "read"),
}


def load(folder: str | os.PathLike[str]) -> Any:
    """The stored result, whether its run has finished, is running or has crashed. Nothing is unpickled."""
    stored = StoreReader(folder)
    if stored.kind in _READERS:
        module, name = _READERS[stored.kind]
        return attrgetter(name)(import_module(module))(stored)
    if stored.kind in ("ranges", "study"):
        return {name: stored.result(name) for name in stored.names}
    return stored.result()
