"""The models of one data set in order of merit, whether fresh from a run or read from a folder."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from math import inf, isnan, nan
from typing import Any

import numpy as np
import pyarrow as pa

from orchestrator.diagnostics.assessment import Assessment
from orchestrator.diagnostics.failures import is_over
from orchestrator.results.parameters import label
from orchestrator.results.records import sign_of
from orchestrator.results.result import Result
from orchestrator.sweeps.roster import HOLDOUT, NESTED, Roll
from orchestrator.sweeps.significance import LEVEL, corrected_p_value

_STATUSES = ("complete", "unfinished", "failed")
SCHEMA = pa.schema(
    {
        "dataset": pa.string(),
        "model": pa.string(),
        "status": pa.string(),
        "rank": pa.int64(),
        "metric": pa.string(),
        "mean_test_score": pa.float64(),
        "std_test_score": pa.float64(),
        "untuned_score": pa.float64(),
        "baseline_score": pa.float64(),
        "holdout_score": pa.float64(),
        "nested_score": pa.float64(),
        "p_value": pa.float64(),
        "tied_with_best": pa.bool_(),
        "n_trials": pa.int64(),
        "seconds": pa.float64(),
        "best_params": pa.string(),
        "error": pa.string(),
    }
)


def cause_of(error: BaseException) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())


def why_no_winner(result: Result) -> str | None:
    """None if some candidate was scored on every fold, or if time ran out before all had failed."""
    all_failed = result.counts.total() > 0 and not result.counts["pruned"]
    if result.best_index is not None or (result.stop_reason == "time_budget" and not all_failed):
        return None
    return next(iter(result.errors), None) or "No candidate has a score on every fold: its scores were NaN."


def _best_score(result: Result | None) -> float:
    return nan if result is None or result.best_index is None else result.best_score


@dataclass(frozen=True)
class Entrant:
    result: Result
    #: The untuned estimator's own search, or else the labels of its candidate in `result`.
    untuned: Result | None
    own: Mapping[str, str] | None
    assessments: Mapping[str, Assessment]
    error: str | None
    #: The fitted search; for a stored sweep, `result` again.
    search: Any
    #: Gives the refitted estimator, if there is one yet.
    model: Callable[[], Any] | None

    @property
    def status(self) -> str:
        return "failed" if self.error else "complete" if is_over(self.result) and self.model else "unfinished"

    @property
    def score(self) -> float:
        return nan if self.error else _best_score(self.result)

    @property
    def untuned_score(self) -> float:
        if self.own is None:
            return _best_score(self.untuned)
        labels = ({name: label(value) for name, value in params.items()} for params in self.result.params)
        return next((float(self.result.scores[row]) for row, x in enumerate(labels) if x == self.own), nan)

    @property
    def fold_scores(self) -> np.ndarray:
        return np.asarray(self.result.fold_scores[self.result.best_index])

    def at_best(self, column: str) -> float:
        return nan if isnan(self.score) else float(self.result.cv_results[column][self.result.best_index])


class Leaderboard:
    def __init__(
        self, name: str, roll: Roll, entrants: Mapping[str, Entrant], baseline: Result | None
    ) -> None:
        def merit(model: str) -> tuple[int, float]:
            score = entrants[model].score
            return _STATUSES.index(entrants[model].status), inf if isnan(score) else -sign * score

        self.name, self.manifest, self.baseline = name, roll, _best_score(baseline)
        sign = sign_of(roll["direction"])
        #: The best first. Ties keep the order in which the models were given.
        self.models = {model: entrants[model] for model in sorted(entrants, key=merit)}
        self.best = next((model for model, each in self.models.items() if each.status == "complete"), None)

    @cached_property
    def rows(self) -> list[dict[str, Any]]:
        """The leaderboard's."""
        return [self._row(rank, model, each) for rank, (model, each) in enumerate(self.models.items(), 1)]

    def _row(self, rank: int, model: str, entrant: Entrant) -> dict[str, Any]:
        result, about, scored = entrant.result, entrant.result.about, not isnan(entrant.score)
        held = {kind: each.score for kind, each in entrant.assessments.items()}
        p_value = self._p_value(entrant)
        others = [metric for metric in about.metrics if metric not in (about.metric, "score")]
        return {
            "dataset": self.name,
            "model": model,
            "status": entrant.status,
            "rank": rank if entrant.status == "complete" else None,
            "metric": self.manifest["metric"],
            "mean_test_score": entrant.score,
            "std_test_score": entrant.at_best(f"std_test_{about.metric}"),
            "untuned_score": entrant.untuned_score,
            "baseline_score": self.baseline,
            "holdout_score": held.get(HOLDOUT, nan),
            "nested_score": held.get(NESTED, nan),
            "p_value": p_value,
            "tied_with_best": None if isnan(p_value) else p_value >= LEVEL,
            "n_trials": len(result.params),
            "seconds": float(
                (result.folds["finished"].to_numpy() - result.folds["started"].to_numpy()).sum()
            ),
            "best_params": _written(result.best_params) if scored else None,
            "error": entrant.error,
            **{f"mean_test_{metric}": entrant.at_best(f"mean_test_{metric}") for metric in others},
        }

    def _p_value(self, entrant: Entrant) -> float:
        if self.best is None or entrant.status != "complete" or entrant.result.about.pooled:
            return nan
        best = self.models[self.best]
        return corrected_p_value(best.fold_scores - entrant.fold_scores, self.manifest["test_ratio"])


def _written(params: Mapping[str, Any]) -> str:
    """With every digit, so that the winner can be built again from the leaderboard."""
    return ", ".join(f"{k}={v!r}" if isinstance(v, str) else f"{k}={label(v)}" for k, v in params.items())
