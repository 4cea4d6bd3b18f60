"""One candidate's folds, and the verdict that they lead to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import isnan, nan
from typing import Any

from orchestrator.results.records import FoldResult, Status, TrialOutcome
from orchestrator.scheduling.race import Rule


@dataclass(eq=False, slots=True)
class Trial:
    number: int
    params: dict[str, Any]
    #: The folds in the order in which they are read.
    order: Sequence[int]
    rule: Rule | None = None
    records: dict[int, FoldResult] = field(default_factory=dict)
    #: The gains of the folds that have been read.
    gains: list[float] = field(default_factory=list)
    #: How many folds, in order, have been queued.
    issued: int = 0
    verdict: TrialOutcome | None = None
    #: What a searcher is told: the mean gain, an estimate of it, or None for a failure.
    gain: float | None = None

    def read(self, metric: str, sign: int, raced: bool) -> Status | None:
        """Read on through the folds that are in, always in the same order. None: it is too early to say."""
        while len(self.gains) < len(self.order):
            record = self.records.get(self.order[len(self.gains)])
            if record is None:
                return None
            self.gains.append(sign * record.test.get(metric, nan))
            if raced and isnan(self.gains[-1]):
                return "failed"
            if self.rule is not None and self.rule.hopeless(self.gains):
                return "pruned"
        return "failed" if isnan(sum(self.gains)) else "complete"

    def estimate(self, gains: Sequence[float]) -> float:
        whole = len(gains) == len(self.order)
        return sum(gains) / len(gains) if whole or self.rule is None else self.rule.estimate(gains)

    def free_gains(self, metric: str, sign: int) -> Mapping[int, float]:
        """The gain of each sub-model that was scored on every fold that was read."""
        folds = [self.records[fold].sub_model_scores or {} for fold in self.order[: len(self.gains)]]
        gains = {
            rung: self.estimate([sign * scores.get(rung, {}).get(metric, nan) for scores in folds])
            for rung in folds[0]
        }
        return {rung: gain for rung, gain in gains.items() if not isnan(gain)}
