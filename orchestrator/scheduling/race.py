"""Racing: dropping a candidate's remaining folds once it cannot plausibly beat the best.

Everything here works on gains (higher is better), with the folds in the race's order.
"""

from collections.abc import Sequence
from math import ceil, sqrt
from typing import NamedTuple

import numpy as np

from orchestrator.results.estimates import estimate_mean
from orchestrator.results.records import Split

#: How many of the best complete candidates show how far folds mislead, and how many how hard each fold is.
_LEADERS = 6
_FRONT = 3
#: The standard errors by which a candidate must trail. A searcher that learns can be bolder: it soon
#: proposes a neighbour of a good candidate that was dropped.
_SIGMAS = 2.0
_ADAPTIVE_SIGMAS = 1.0
_GOLDEN = (sqrt(5) - 1) / 2
_FEW_FOLDS = 10
_ROUNDING = 1e-12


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
    #: The gain on each fold that is expected of a candidate as good as the best.
    par: np.ndarray
    #: The standard deviation, over folds, of a good candidate's distance from par.
    spread: float
    #: The step in which a fold's score moves, for a metric that counts; 0 where none is forgiven.
    quantum: float
    sigmas: float
    fewest_folds: int

    def hopeless(self, gains: Sequence[float]) -> bool:
        """Whether it trails the best by over one step, and par by more than the folds left can mend."""
        done, total = len(gains), len(self.best)
        if not self.fewest_folds <= done < total:
            return False
        row = np.asarray(gains)
        if not np.isfinite(row).all():
            return bool(row.min() == -np.inf)
        if (self.best[:done] - row).sum() <= self.quantum + _ROUNDING * np.abs(row).sum():
            return False
        behind = self.par[:done] - row
        spread = max(self.spread, behind.std(ddof=1)) if done > _FEW_FOLDS else self.spread
        return bool(behind.mean() > self.sigmas * spread * sqrt(1 / done - 1 / total))

    def estimate(self, gains: Sequence[float]) -> float:
        """The mean over all folds, corrected for how hard the folds that ran are."""
        return float(estimate_mean(np.asarray(gains), self.par))


class Race:
    """Learns from complete candidates how far folds can mislead."""

    def __init__(self, splits: Sequence[Split], adaptive: bool) -> None:
        # Early folds of a time series favour simple models, so one fold alone is never believed there.
        self._fewest_folds = max(ceil(len(splits) / _FEW_FOLDS), 2 if in_time_order(splits) else 1)
        self._sigmas = _ADAPTIVE_SIGMAS if adaptive else _SIGMAS
        # One wrong row says little. Only a searcher that learns, on folds of many rows, may act on it.
        self._forgives_a_step = not adaptive or len(splits) > _FEW_FOLDS
        self._leaders: list[np.ndarray] = []
        self.rule: Rule | None = None

    def add(self, gains: Sequence[float]) -> None:
        """Hear of a complete candidate. A copy of a leader is ignored, as it would shrink the spread."""
        row = np.asarray(gains)
        if not np.isfinite(row).all() or any(np.array_equal(row, other) for other in self._leaders):
            return
        self._leaders = sorted([*self._leaders, row], key=lambda each: -each.mean())[:_LEADERS]
        if len(self._leaders) >= _FRONT and len(row) > 1:
            self.rule = self._derive()

    def _derive(self) -> Rule:
        leaders = np.array(self._leaders)
        best, front = leaders[0], leaders[:_FRONT].mean(axis=0)
        variances = (leaders - front).var(axis=1, ddof=1)
        # The front runners are part of their own mean, so they lie nearer to it than a newcomer does.
        variances[:_FRONT] *= (_FRONT + 1) / (_FRONT - 1)
        steps = np.abs(leaders[1:] - best)
        tied = steps <= _ROUNDING * np.abs(best)
        quantum = float(steps[~tied].min()) if self._forgives_a_step and 0 < tied.mean() < 1 else 0.0
        par = front - front.mean() + best.mean()
        return Rule(best, par, sqrt(variances.mean()), quantum, self._sigmas, self._fewest_folds)
