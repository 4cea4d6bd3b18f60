"""Results on disk. `Store` writes a folder and `StoreReader` reads one; see docs/storage-format.md."""

from orchestrator.results.files import StorageError
from orchestrator.results.storage.journal import Journal
from orchestrator.results.storage.reader import StoreReader
from orchestrator.results.storage.store import Store

__all__ = ["Journal", "StorageError", "Store", "StoreReader"]
