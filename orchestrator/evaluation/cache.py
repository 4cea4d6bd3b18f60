"""A worker's bounded memory of folds, fitted prefixes and shortcuts' matrices."""

import sys
from collections import OrderedDict
from collections.abc import Callable, Hashable
from itertools import islice
from types import ModuleType, NoneType
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from scipy import sparse

CACHE_BYTES = 512 * 2**20
_SAMPLE = 64
_DEPTH = 8

T = TypeVar("T")


class Cache:
    """Drops what was used longest ago."""

    def __init__(self, max_bytes: int = CACHE_BYTES) -> None:
        self.max_bytes = max_bytes
        self._entries: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self._bytes = 0

    def get(self, key: Hashable) -> Any:
        if key not in self._entries:
            return None
        self._entries.move_to_end(key)
        return self._entries[key][0]

    def put(self, key: Hashable, value: Any) -> None:
        size = weigh(value)
        if size > self.max_bytes or key in self._entries:
            return
        self._entries[key] = value, size
        self._bytes += size
        while self._bytes > self.max_bytes:
            self._bytes -= self._entries.popitem(last=False)[1][1]

    def memo(self, key: Hashable, build: Callable[[], T]) -> T:
        value: T | None = self.get(key)
        if value is None:
            self.put(key, value := build())
        return value


def weigh(value: Any, depth: int = _DEPTH) -> int:
    """About how many bytes a value holds. Long collections are judged by their first items."""
    if isinstance(value, (str, bytes, int, float, type, ModuleType, NoneType)):
        return sys.getsizeof(value)
    if isinstance(value, np.ndarray):
        return max(value.nbytes, getattr(value.base, "nbytes", 0))
    if sparse.issparse(value):
        return int(value.nnz) * 16
    if isinstance(value, (pd.DataFrame, pd.Series)):
        return int(value.size) * 16
    if type(value).__module__.startswith("polars.") and hasattr(value, "estimated_size"):
        return int(value.estimated_size())
    own = sys.getsizeof(value)
    if depth == 0:
        return own
    items = value.items() if isinstance(value, dict) else value
    if isinstance(value, (dict, list, tuple, set)):
        sample = [weigh(item, depth - 1) for item in islice(items, _SAMPLE)]
        return own + sum(sample) * len(value) // max(len(sample), 1)
    return own + sum(weigh(item, depth - 1) for item in getattr(value, "__dict__", {}).values())
