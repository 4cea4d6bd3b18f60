"""Results on disk, in the format that docs/storage-format.md describes.

- `store`: `Store` writes a folder, and `StoreReader` reads one.
- `journal`: the stored history of one search, and the thread that writes it.
- `log`: the journal's file, an Arrow stream.
- `layout`: the names of all files, and the formats of the others: manifests, splits and the model.
- `values`: parameter values and a search's metadata as JSON.
"""

from orchestrator.results.files import StorageError
from orchestrator.results.storage.journal import Journal
from orchestrator.results.storage.store import Store, StoreReader

__all__ = ["Journal", "StorageError", "Store", "StoreReader"]
