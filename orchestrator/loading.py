"""`load`: open whatever was stored in a folder."""

import os
from typing import Any

from orchestrator.results.storage import Stored


def load(folder: str | os.PathLike[str]) -> Any:
    """The stored result, whether its run has finished, is running or has crashed. Nothing is unpickled."""
    return Stored(folder).result()
