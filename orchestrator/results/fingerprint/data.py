"""Hashes of arrays and tables, taken a block at a time so that nothing large is copied."""

import hashlib
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

#: Hashes any object, such as a cell of a table.
Visit = Callable[[Any], str]

#: Types whose repr is exact and the same everywhere.
PLAIN = frozenset({type(None), bool, int, float, complex, str, bytes})

_BLOCK_BYTES = 1 << 20
_BLOCK_ITEMS = 1 << 12


def digest(*items: Any) -> str:
    """A hash of plain values, and of lists and tuples of them."""
    return hashlib.sha256(ascii(items).encode()).hexdigest()[:32]


def of_items(items: Any, visit: Visit) -> str:
    """A hash of a sequence. A block of only text and numbers is hashed at once, which is quicker."""
    blocks = []
    for block in _blocks(items, _BLOCK_ITEMS):
        plain = PLAIN.issuperset(map(type, block))
        blocks.append(digest(plain, list(block if plain else map(visit, block))))
    return digest(blocks)


def of_data(obj: Any, visit: Visit) -> str | None:
    """A hash of an array or a table, or None for anything else."""
    if isinstance(obj, np.ma.MaskedArray):
        return digest(_array(np.asarray(obj.data), visit), _array(np.ma.getmaskarray(obj), visit))
    if isinstance(obj, (np.ndarray, np.generic)):
        return digest(isinstance(obj, np.generic), _array(np.asarray(obj), visit))
    if isinstance(obj, (pa.Table, pa.RecordBatch)):
        return digest("arrow", obj.column_names, [_arrow(column, visit) for column in obj.columns])
    if isinstance(obj, (pa.Array, pa.ChunkedArray)):
        return _arrow(obj, visit)
    # A library that has not been imported cannot have made the object.
    for module, hasher in (("pandas", _pandas), ("polars", _polars), ("scipy.sparse", _sparse)):
        if module in sys.modules and (found := hasher(sys.modules[module], obj, visit)):
            return found
    return None


def _blocks(rows: Any, size: int) -> Iterator[Any]:
    length = rows.shape[0] if hasattr(rows, "shape") else len(rows)
    return (rows[start : start + size] for start in range(0, length, size))


def _array(array: np.ndarray, visit: Visit) -> str:
    if array.dtype.names:
        # Field by field, since the padding between fields holds arbitrary bytes.
        return digest([(name, _array(array[name], visit)) for name in array.dtype.names])
    content, rows = hashlib.sha256(), np.atleast_1d(array)
    for block in _blocks(rows, max(1, _BLOCK_BYTES // max(1, rows[:1].nbytes))):
        if array.dtype.hasobject or array.dtype.kind == "T":
            content.update(of_items(block.ravel().tolist(), visit).encode())
        else:
            content.update(np.ascontiguousarray(block).reshape(-1).view(np.uint8).data)
    return digest(str(array.dtype), array.shape, content.hexdigest())


def _arrow(column: Any, visit: Visit) -> str:
    """By value, so that chunking, offsets and the bytes under nulls do not count."""
    blocks = []
    for block in _blocks(column, _BLOCK_ITEMS * 16):
        if pa.types.is_primitive(column.type):
            present = block.drop_null().to_numpy(zero_copy_only=False)
            blocks += [_array(block.is_null().to_numpy(zero_copy_only=False), visit), _array(present, visit)]
        else:
            blocks += [of_items(part.to_pylist(), visit) for part in _blocks(block, _BLOCK_ITEMS)]
    return digest(str(column.type), blocks)


def _pandas(pd: Any, obj: Any, visit: Visit) -> str | None:
    """The index counts: a transformer can read it, and the user's code may look rows up by it."""
    if isinstance(obj, pd.DataFrame):
        columns = [(visit(name), _pandas_column(pd, column, visit)) for name, column in obj.items()]
        return digest("pandas", visit(obj.index), columns)
    if isinstance(obj, pd.MultiIndex):
        return _pandas(pd, obj.to_frame(index=False, allow_duplicates=True), visit)
    if isinstance(obj, (pd.Series, pd.Index, pd.api.extensions.ExtensionArray)):
        labels = [visit(getattr(obj, name, None)) for name in ("name", "index")]
        return digest("pandas", labels, _pandas_column(pd, obj, visit))
    return None


def _pandas_column(pd: Any, column: Any, visit: Visit) -> str:
    dtype = column.dtype
    if isinstance(dtype, np.dtype):
        return _array(np.asarray(column), visit)
    array = getattr(column, "array", column)
    if isinstance(dtype, pd.CategoricalDtype):
        return digest(dtype.ordered, _pandas_column(pd, dtype.categories, visit), _array(array.codes, visit))
    if isinstance(dtype, pd.SparseDtype):
        return digest(str(dtype), _array(np.asarray(array), visit))
    return digest(str(dtype), [_arrow(pa.array(block), visit) for block in _blocks(array, _BLOCK_ITEMS * 16)])


def _polars(pl: Any, obj: Any, visit: Visit) -> str | None:
    if isinstance(obj, pl.DataFrame):
        return digest([_polars(pl, column, visit) for column in obj.get_columns()])
    if isinstance(obj, pl.Series):
        blocks = [_arrow(block.to_arrow(), visit) for block in _blocks(obj, _BLOCK_ITEMS * 16)]
        return digest("polars", obj.name, str(obj.dtype), blocks)
    return None


def _sparse(sparse: Any, obj: Any, visit: Visit) -> str | None:
    """The order and the integer type of the indices do not count, since scipy changes them in place."""
    if not sparse.issparse(obj):
        return None
    rows = obj.T if obj.format == "csc" else sparse.csr_array(obj if obj.ndim == 2 else obj.reshape(1, -1))
    blocks = []
    for block in _blocks(rows, _BLOCK_ITEMS):
        block = block.copy()
        block.sum_duplicates()
        arrays = block.data, block.indices.astype(np.int64), block.indptr.astype(np.int64)
        blocks += [_array(array, visit) for array in arrays]
    return digest("sparse", obj.format, tuple(map(int, obj.shape)), blocks)
