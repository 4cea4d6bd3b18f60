"""Test rows have exact copies among the training rows."""

import numpy as np
import pandas as pd

from orchestrator.advice.findings.evidence import Evidence, Finding

_LEAST_SHARE = 0.02
#: Rows coincide by chance unless the columns' values allow this many times more rows than there are.
_ROOM = 1000


def check(seen: Evidence) -> Finding | None:
    if (table := seen.table) is None or not seen.splits:
        return None
    try:
        codes = pd.factorize(pd.util.hash_pandas_object(table, index=False))[0]
    except TypeError:  # Cells that hold lists cannot be compared.
        return None
    if codes.max() + 1 == len(table) or _entropy(table) < np.log(_ROOM * len(table)):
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


def _entropy(table: pd.DataFrame) -> float:
    shares = (
        column.value_counts(normalize=True, dropna=False).to_numpy(float) for _, column in table.items()
    )
    return sum(float(-(share[share > 0] * np.log(share[share > 0])).sum()) for share in shares)
