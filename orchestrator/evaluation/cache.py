"""A worker's bounded cache of folds, fitted pipeline steps and shortcuts' matrices."""

import sys
from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping
from copy import copy, deepcopy
from itertools import islice
from types import ModuleType, NoneType
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from scipy import sparse

CACHE_BYTES = 512 * 2**20
#: `weigh` looks at this many items of a collection, and this many levels into an object.
_SAMPLE = 64
_DEPTH = 8

T = TypeVar("T")


class Cache:
    """A least-recently-used cache, limited by the size of its values.

    Many fits see the same value, so code that might write to one is given a `safe_copy`.
    """

    def __init__(self, max_bytes: int = CACHE_BYTES) -> None:
        self.max_bytes = max_bytes
        self._entries: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self._bytes = 0

    def get(self, key: Hashable) -> Any:
        """The value, or None if it is not cached."""
        if key not in self._entries:
            return None
        self._entries.move_to_end(key)
        return self._entries[key][0]

    def put(self, key: Hashable, value: object) -> None:
        size = weigh(value)
        if size > self.max_bytes or key in self._entries:
            return
        self._entries[key] = value, size
        self._bytes += size
        while self._bytes > self.max_bytes:
            _, (_, freed) = self._entries.popitem(last=False)
            self._bytes -= freed

    def memo(self, key: Hashable, build: Callable[[], T]) -> T:
        """The cached value, which is built first if it is missing."""
        value: T | None = self.get(key)
        if value is None:
            value = build()
            self.put(key, value)
        return value


def safe_copy(value: Any) -> Any:
    """A copy of some data that a fit may write to without another fit, or the user, seeing it."""
    if isinstance(value, np.ndarray):
        return value.copy(order="K")
    if sparse.issparse(value) or hasattr(value, "iloc"):
        return value.copy()
    if type(value) is dict:
        return {name: safe_copy(each) for name, each in value.items()}
    if type(value) in (list, tuple):
        nested = len(value) > 0 and isinstance(value[0], (list, dict, np.ndarray))
        return deepcopy(value) if nested else copy(value)
    if _is_polars(value) and hasattr(value, "clone"):
        return value.clone()
    return value


def copy_params(params: Mapping[str, Any]) -> dict[str, Any]:
    """Fit or score parameters for one use, so that a callback or a generator starts each from its state."""
    return {name: _copy_param(value) for name, value in params.items()}


def _copy_param(value: Any) -> Any:
    if type(value) is dict:
        return copy_params(value)
    if type(value) in (list, tuple):
        has_a_value_per_row = len(value) > _SAMPLE and np.isscalar(value[0])
        return copy(value) if has_a_value_per_row else type(value)(map(_copy_param, value))
    if (copied := safe_copy(value)) is not value:
        return copied
    try:
        return deepcopy(value)
    except Exception:  # Such as an open file, which is meant to be shared.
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
    if _is_polars(value) and hasattr(value, "estimated_size"):
        return int(value.estimated_size())
    shallow = sys.getsizeof(value)
    if depth == 0:
        return shallow
    if isinstance(value, (dict, list, tuple, set)):
        items = value.items() if isinstance(value, dict) else value
        sample = [weigh(item, depth - 1) for item in islice(items, _SAMPLE)]
        return shallow + sum(sample) * len(value) // max(len(sample), 1)
    return shallow + sum(weigh(item, depth - 1) for item in getattr(value, "__dict__", {}).values())


def _is_polars(value: object) -> bool:
    return type(value).__module__.startswith("polars.")
