"""Judging a candidate fold by fold. A race prunes it once it cannot plausibly beat the best.

Everything here works on gains, which are scores signed so that higher is better, with the folds in the
order in which they are read.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import ceil, isnan, nan, sqrt
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from orchestrator.results.estimates import estimate_mean
from orchestrator.results.records import FoldResult, Split, Status, TrialOutcome

#: The spread of fold scores is estimated from the best `_N_LEADERS` complete candidates. A fold's reference
#: score is the mean of the best `_N_REFERENCE` on that fold.
_N_LEADERS = 6
_N_REFERENCE = 3
#: The standard errors by which a candidate must trail. An adaptive searcher can be bolder: it soon
#: proposes a neighbour of a good candidate that was pruned.
_SIGMAS = 2.0
_ADAPTIVE_SIGMAS = 1.0
_GOLDEN_RATIO = (sqrt(5) - 1) / 2
_FEW_FOLDS = 10
_ROUNDING = 1e-12


def in_time_order(splits: Sequence[Split]) -> bool:
    """Whether every fold is tested on rows that come after all of its training rows."""
    return len(splits) > 0 and all(
        split.n_train and len(split.test) and split.train.max() < split.test.min() for split in splits
    )


def fold_order(splits: Sequence[Split]) -> tuple[int, ...]:
    """An order of which every prefix is spread over the data, which may be sorted by time or class."""
    count = len(splits)
    if count <= _FEW_FOLDS and not in_time_order(splits):
        return tuple(range(count))
    ranks = np.argsort(np.argsort(np.arange(count) * _GOLDEN_RATIO % 1))
    return tuple((count - 1 - ranks).tolist())


class PruningRule(NamedTuple):
    """What one candidate is compared with. It is fixed when the candidate is proposed."""

    #: The best complete candidate's gain on each fold.
    best: np.ndarray
    #: The gain on each fold that is expected of a candidate as good as the best.
    reference: np.ndarray
    #: The standard deviation, over folds, of a good candidate's distance from the reference.
    spread: float
    #: A metric such as accuracy moves in steps, one for each row. A candidate that trails the best by no more
    #: than this step is not pruned. It is 0 where the race allows no such margin.
    score_step: float
    sigmas: float
    min_folds: int

    def should_prune(self, gains: Sequence[float]) -> bool:
        """Whether it trails the best by over one step, and the reference by too much to catch up."""
        done, total = len(gains), len(self.best)
        if not self.min_folds <= done < total:
            return False
        row = np.asarray(gains)
        if not np.isfinite(row).all():
            return bool(row.min() == -np.inf)
        if (self.best[:done] - row).sum() <= self.score_step + _ROUNDING * np.abs(row).sum():
            return False
        behind = self.reference[:done] - row
        spread = max(self.spread, behind.std(ddof=1)) if done > _FEW_FOLDS else self.spread
        return bool(behind.mean() > self.sigmas * spread * sqrt(1 / done - 1 / total))

    def estimate(self, gains: Sequence[float]) -> float:
        """The mean over all folds, corrected for how hard the folds that ran are."""
        return float(estimate_mean(np.asarray(gains), self.reference))


class Race:
    """Derives the pruning rule from the best complete candidates, which show how far a fold can mislead."""

    def __init__(self, splits: Sequence[Split], adaptive: bool) -> None:
        # Early folds of a time series favour simple models, so one fold alone never decides there.
        self._min_folds = max(ceil(len(splits) / _FEW_FOLDS), 2 if in_time_order(splits) else 1)
        self._sigmas = _ADAPTIVE_SIGMAS if adaptive else _SIGMAS
        # One wrong row says little. Only an adaptive searcher, on folds of many rows, may act on it.
        self._forgives_a_step = not adaptive or len(splits) > _FEW_FOLDS
        self._leaders: list[np.ndarray] = []
        #: None until enough candidates are complete.
        self.rule: PruningRule | None = None

    def add(self, gains: Sequence[float]) -> None:
        """Learn from a complete candidate. A copy of a leader is ignored, as it would shrink the spread."""
        row = np.asarray(gains)
        if not np.isfinite(row).all() or any(np.array_equal(row, other) for other in self._leaders):
            return
        self._leaders = sorted([*self._leaders, row], key=lambda each: -each.mean())[:_N_LEADERS]
        if len(self._leaders) >= _N_REFERENCE and len(row) > 1:
            self.rule = self._derive_rule()

    def _derive_rule(self) -> PruningRule:
        leaders = np.array(self._leaders)
        best, top_mean = leaders[0], leaders[:_N_REFERENCE].mean(axis=0)
        variances = (leaders - top_mean).var(axis=1, ddof=1)
        # The top candidates are part of their own mean, so they lie nearer to it than a newcomer does.
        variances[:_N_REFERENCE] *= (_N_REFERENCE + 1) / (_N_REFERENCE - 1)
        # Exact ties on some folds show that the metric moves in steps.
        differences = np.abs(leaders[1:] - best)
        tied = differences <= _ROUNDING * np.abs(best)
        step = float(differences[~tied].min()) if self._forgives_a_step and 0 < tied.mean() < 1 else 0.0
        reference = top_mean - top_mean.mean() + best.mean()
        return PruningRule(best, reference, sqrt(variances.mean()), step, self._sigmas, self._min_folds)


@dataclass(eq=False, slots=True)
class Trial:
    """One candidate, the results of its folds so far, and the outcome that they lead to."""

    number: int
    params: dict[str, Any]
    #: The folds in the order in which they are read.
    order: Sequence[int]
    #: None where every fold is to run.
    rule: PruningRule | None = None
    folds: dict[int, FoldResult] = field(default_factory=dict)
    #: The gains of the folds that have been read.
    gains: list[float] = field(default_factory=list)
    #: In a sequential search, how many folds of `order` have been queued.
    n_queued: int = 0
    outcome: TrialOutcome | None = None
    #: What a searcher is told: the mean gain, an estimate of it, or None for a failure.
    gain: float | None = None

    @property
    def complete(self) -> bool:
        return self.outcome is not None and self.outcome.status == "complete"

    def needs(self, fold: int) -> bool:
        return self.outcome is None and fold not in self.folds

    def read_folds(self, metric: str, sign: int, raced: bool) -> Status | None:
        """Read on through the folds that are in, always in the same order. None: it is too early to say."""
        while len(self.gains) < len(self.order):
            result = self.folds.get(self.order[len(self.gains)])
            if result is None:
                return None
            self.gains.append(sign * result.test.get(metric, nan))
            if raced and isnan(self.gains[-1]):
                return "failed"
            if self.rule is not None and self.rule.should_prune(self.gains):
                return "pruned"
        return "failed" if isnan(sum(self.gains)) else "complete"

    def mean_gain(self, gains: Sequence[float]) -> float:
        """The mean over all folds, which is an estimate if `gains` has only the first few."""
        if len(gains) == len(self.order) or self.rule is None:
            return sum(gains) / len(gains)
        return self.rule.estimate(gains)

    def sub_model_gains(self, metric: str, sign: int) -> dict[int, float]:
        """By size, the gain of each sub-model that was scored on every fold that was read."""
        folds = [self.folds[fold].sub_model_scores or {} for fold in self.order[: len(self.gains)]]
        gains = {
            size: self.mean_gain([sign * scores.get(size, {}).get(metric, nan) for scores in folds])
            for size in folds[0]
        }
        return {size: gain for size, gain in gains.items() if not isnan(gain)}

    def mean_scores(self, metrics: Sequence[str]) -> dict[str, float]:
        """As in the tables, they are NaN unless the trial is complete."""
        unknown = dict.fromkeys(metrics, nan)
        if self.outcome is None or not self.complete:
            return unknown
        if self.outcome.pooled:
            return {**unknown, **self.outcome.pooled}
        return {name: fmean(fold.test.get(name, nan) for fold in self.folds.values()) for name in metrics}
