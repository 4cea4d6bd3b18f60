"""The compact form of a split of some of the rows."""

import numpy as np

from orchestrator.results.records import Rows, Split


class SubsetSplit(Split):
    """A fold that trains on all of `rows` that it does not test.

    All the folds of a subset share one `rows`, which keeps leave-one-out linear in memory.
    """

    __slots__ = ()

    @property
    def train(self) -> Rows:
        return np.asarray(self.rows)[~np.isin(self.rows, self.test)]

    @property
    def n_train(self) -> int:
        return np.size(self.rows) - len(self.test)
