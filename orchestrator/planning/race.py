"""Racing: dropping a candidate's remaining folds once it cannot plausibly beat the best.

Everything here works on gains (higher is better), with the folds in the race's order.
"""

from collections.abc import Sequence
from math import ceil, sqrt
from typing import NamedTuple

import numpy as np

from orchestrator.results.records import Split

_LEADERS = 8
_FEWEST_LEADERS = 3
_SIGMAS = 2.0
#: A lead of less than this many standard errors of a paired difference is not worth a searcher's folds.
_MARGIN = 0.5
_GOLDEN = (sqrt(5) - 1) / 2
_FEW_FOLDS = 10


def in_time_order(splits: Sequence[Split]) -> bool:
    """Whether every fold is tested on rows that come after all of its training rows."""
    return len(splits) > 0 and all(
        split.n_train and len(split.test) and split.train.max() < split.test.min() for split in splits
    )


def fold_order(splits: Sequence[Split]) -> tuple[int, ...]:
    """An order of which every beginning is spread over the data, which may be sorted by time or class."""
    count = len(splits)
    if count <= _FEW_FOLDS and not in_time_order(splits):
        return tuple(range(count))
    ranks = np.argsort(np.argsort(np.arange(count) * _GOLDEN % 1))
    return tuple((count - 1 - ranks).tolist())


class Rule(NamedTuple):
    """What one candidate is held against. It is fixed when the candidate is proposed."""

    best: np.ndarray
    #: The standard deviation, over folds, of the difference between two good candidates.
    spread: float
    #: The step in which a fold's score moves, for a metric that counts.
    quantum: float
    margin: float
    fewest_folds: int

    def hopeless(self, gains: Sequence[float]) -> bool:
        done, total = len(gains), len(self.best)
        if not self.fewest_folds <= done < total:
            return False
        differences = np.asarray(gains) - self.best[:done]
        if not np.isfinite(differences).all():
            return bool(differences.min() == -np.inf)
        spread = max(self.spread, differences.std(ddof=1)) if done > _FEW_FOLDS else self.spread
        doubt = max(_SIGMAS * spread * sqrt(1 / done - 1 / total), self.quantum / done)
        return bool(differences.mean() + doubt < self.margin and differences.mean() < 0)

    def estimate(self, gains: Sequence[float]) -> float:
        """The mean over all folds, corrected for how hard the folds that ran are."""
        return float(self.best.mean() + np.mean(np.asarray(gains) - self.best[: len(gains)]))


class Race:
    """Learns from complete candidates how far folds can mislead."""

    def __init__(self, splits: Sequence[Split], adaptive: bool) -> None:
        self._adaptive = adaptive
        # Early folds of a time series favour simple models, so one fold alone is never believed there.
        self._fewest_folds = max(ceil(len(splits) / _FEW_FOLDS), 2 if in_time_order(splits) else 1)
        self._leaders: list[np.ndarray] = []
        self.rule: Rule | None = None

    def add(self, gains: Sequence[float]) -> None:
        row = np.asarray(gains)
        if not np.isfinite(row).all() or any(np.array_equal(row, other) for other in self._leaders):
            return
        self._leaders = sorted([*self._leaders, row], key=lambda each: -each.mean())[:_LEADERS]
        if len(self._leaders) >= _FEWEST_LEADERS and len(row) > 1:
            self.rule = self._derive()

    def _derive(self) -> Rule:
        best, *others = self._leaders
        differences = np.array(others) - best
        spread = sqrt(differences.var(axis=1, ddof=1).mean())
        tied = np.isclose(differences, 0, rtol=0, atol=1e-12)
        quantum = float(np.abs(differences[~tied]).min()) * (1 + 1e-9) if 0 < tied.mean() < 1 else 0.0
        margin = _MARGIN * spread / sqrt(len(best)) if self._adaptive else 0.0
        return Rule(best, spread, quantum, margin, self._fewest_folds)
