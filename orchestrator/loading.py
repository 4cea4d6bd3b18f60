"""`load`: open whatever was stored in a folder."""

import os
from contextlib import suppress
from typing import Any

from orchestrator.results.diagnosis import Diagnosis
from orchestrator.results.files import StorageError, local_path
from orchestrator.results.storage import StoreReader


def load(folder: str | os.PathLike[str]) -> Any:
    """Open the result in a `storage` folder, whether its run has finished, is running or has crashed.

    A search gives a `Result`, and any other call what it returned. Nothing is unpickled.
    """
    stored = StoreReader(local_path(folder, "The folder to load"))
    # Each reader is imported late, so that opening a plain search needs no scikit-learn.
    match stored.kind:
        case "comparison":
            from orchestrator.comparison import Comparison

            return Comparison.read(stored)
        case "learning curve":
            from orchestrator.curves.learning import LearningCurve

            return LearningCurve.read(stored)
        case "validation curves":
            from orchestrator.curves.validation import ValidationCurves

            return ValidationCurves.read(stored)
        case "nested":
            from orchestrator.diagnostics.nested import StoredNested

            return StoredNested(stored)
        case "sweep":
            from orchestrator.sweeps.stored import read

            return read(stored)
        case "ranges" | "study":
            return {name: stored.result(name) for name in stored.names}
    result = stored.result()
    with suppress(StorageError):  # An unfinished search has none, nor has an older folder.
        result.findings = [Diagnosis(*finding) for finding in stored.json("findings")]
    return result
