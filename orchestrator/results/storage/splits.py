"""The rows of each fold, as Parquet."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from orchestrator.results import files
from orchestrator.results.records import Rows, Split


def write(path: Path, splits: Sequence[Split], name: str, recipe: str) -> None:
    counts = [split.rows if isinstance(split.rows, int) else None for split in splits]
    columns = {
        "fold": pa.array(range(len(splits)), pa.int64()),
        "n_rows": pa.array(counts, pa.int64()),
        "train": _lists([None if isinstance(split.rows, int) else split.rows for split in splits]),
        "test": _lists([split.test for split in splits]),
    }
    table = pa.table(columns, metadata={"name": json.dumps(name), "recipe": recipe})
    # Row numbers mostly ascend in small steps, which this encoding stores in a few bits each.
    encoding = {f"{column}.list.element": "DELTA_BINARY_PACKED" for column in ("train", "test")}
    files.write_table(path, table, use_dictionary=False, column_encoding=encoding)


def _lists(rows: Sequence[Rows | None]) -> pa.Array:
    return pa.array([None if r is None else np.asarray(r, np.int64) for r in rows], pa.large_list(pa.int64()))


def read(path: Path) -> tuple[list[Split], str]:
    """The splits, and the recipe by which they were made."""
    table = files.read_table(path)
    splits = [
        Split(_rows(train) if count is None else count, _rows(test))
        for count, train, test in zip(table["n_rows"].to_pylist(), table["train"], table["test"], strict=True)
    ]
    return splits, table.schema.metadata[b"recipe"].decode()


def _rows(cell: pa.LargeListScalar) -> Rows:
    return np.array(cell.values.to_numpy(), np.intp)
