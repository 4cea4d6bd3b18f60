"""Folds in time order for a table that has several rows for one time."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.model_selection import TimeSeriesSplit


class WholeTimesSplit:
    """`TimeSeriesSplit` over the distinct times, which come as `groups`, so no time is on both sides."""

    def __init__(self, n_splits: int) -> None:
        self.n_splits = n_splits

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Any, Any]]:
        times, codes = np.unique(groups, return_inverse=True)
        if len(times) <= self.n_splits:
            raise ValueError(
                f"{self.n_splits} folds in time order need {self.n_splits + 1} different times, "
                f"and the rows to split have {len(times)}."
            )
        for train, test in TimeSeriesSplit(self.n_splits).split(times):
            yield np.flatnonzero(np.isin(codes, train)), np.flatnonzero(np.isin(codes, test))

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits

    def __repr__(self) -> str:
        return f"{type(self).__name__}(n_splits={self.n_splits})"
