"""Test rows have exact copies among the training rows."""

from typing import Any

import numpy as np
import pandas as pd

from orchestrator.diagnostics.findings.evidence import Evidence, Finding

_LEAST_SHARE = 0.02
#: Rows coincide by chance unless the columns' values allow this many times more rows than there are.
_ROOM = 1000


def check(seen: Evidence) -> Finding | None:
    texts = _texts(seen.X)
    if (table := seen.table if texts is None else texts) is None or not seen.splits:
        return None
    try:
        codes = pd.factorize(pd.util.hash_pandas_object(table, index=False))[0]
    except TypeError:  # Cells that hold lists cannot be compared.
        return None
    distinct, count = codes.max() + 1, len(table)
    varied = _entropy(table) >= np.log(_ROOM * count) if texts is None else distinct > count / 2
    if distinct == count or not varied:
        return None
    splits = [split for split in seen.splits if not np.isin(split.test, split.train).any()]
    leaked = sum(int(np.isin(codes[split.test], codes[split.train]).sum()) for split in splits)
    tested = sum(len(split.test) for split in splits)
    if leaked <= _LEAST_SHARE * tested:
        return None
    return Finding(
        "duplicates",
        "Duplicate rows leak across folds",
        f"{leaked:,} of {tested:,} validation rows have an exact copy among their fold's training rows, "
        "so the score rewards memory.",
        "Drop the copies, or keep them in one fold with groups= and GroupKFold.",
    )


def _texts(X: Any) -> pd.DataFrame | None:
    """Documents as a table of one column; None for any other X."""
    flat = isinstance(X, list | tuple) or getattr(X, "ndim", None) == 1
    return pd.DataFrame({"text": list(X)}) if flat and all(isinstance(row, str) for row in X) else None


def _entropy(table: pd.DataFrame) -> float:
    shares = (
        column.value_counts(normalize=True, dropna=False).to_numpy(float) for _, column in table.items()
    )
    return sum(float(-(share[share > 0] * np.log(share[share > 0])).sum()) for share in shares)
