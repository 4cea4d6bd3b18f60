"""The models of one data set in order of merit, whether fresh from a sweep or read from its folder."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf, isnan, nan, sqrt
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy.special import stdtr

from orchestrator.diagnostics.assessment import Assessment
from orchestrator.diagnostics.evidence import Evidence
from orchestrator.diagnostics.failures import is_over
from orchestrator.diagnostics.findings import find
from orchestrator.protocols import Estimator, Params
from orchestrator.results.diagnosis import Diagnosis
from orchestrator.results.parameters import label
from orchestrator.results.records import Direction, sign_of
from orchestrator.results.result import Result
from orchestrator.results.summary import has_no_finite_score

#: The name of a data set that was given without one.
UNNAMED = "data"
#: The two kinds of score on unseen rows.
HOLDOUT, NESTED = "holdout", "nested"
#: A model whose p-value against the best is at least this counts as tied with it.
SIGNIFICANCE_LEVEL = 0.05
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


class DatasetInfo(NamedTuple):
    """How the models on one data set were scored."""

    metric: str
    direction: Direction
    cv: str
    n_splits: int
    n_rows: int
    n_holdout: int
    n_outer: int
    #: Test rows per training row, over all folds.
    test_ratio: float
    #: Sentences for the report.
    notes: list[str]


def why_no_winner(result: Result) -> str | None:
    """None if some candidate was scored on every fold, or if time ran out before all had failed."""
    if has_no_finite_score(result):
        return "No candidate has a finite score: all are infinite or NaN."
    all_failed = result.counts.total() > 0 and not result.counts["pruned"]
    if result.best_index is not None or (result.stop_reason == "time_budget" and not all_failed):
        return None
    return next(iter(result.errors), None) or "No candidate has a score on every fold: its scores were NaN."


def _best_score(result: Result | None) -> float:
    return nan if result is None or result.best_index is None else result.best_score


@dataclass(frozen=True)
class ModelResult:
    """What became of one model on one data set."""

    result: Result
    #: The untuned estimator's own search, or else the labels of its candidate in `result`.
    untuned: Result | None
    untuned_labels: Mapping[str, str] | None
    assessments: Mapping[str, Assessment]
    error: str | None
    #: The fitted search; for a stored sweep, `result` again.
    search: Any
    #: Gives the refitted estimator, if there is one yet.
    load_estimator: Callable[[], Estimator] | None

    @property
    def status(self) -> str:
        return (
            "failed"
            if self.error
            else "complete"
            if is_over(self.result) and self.load_estimator
            else "unfinished"
        )

    @property
    def score(self) -> float:
        return nan if self.error else _best_score(self.result)

    @property
    def untuned_score(self) -> float:
        if self.untuned_labels is None:
            return _best_score(self.untuned)
        labels = ({name: label(value) for name, value in params.items()} for params in self.result.params)
        return next(
            (float(self.result.scores[row]) for row, x in enumerate(labels) if x == self.untuned_labels), nan
        )

    @property
    def fold_scores(self) -> np.ndarray:
        return np.asarray(self.result.fold_scores[self.result.best_index])

    def at_best(self, column: str) -> float:
        return nan if isnan(self.score) else float(self.result.cv_results[column][self.result.best_index])


class Leaderboard:
    """One data set's models, ranked. `models` are in the order in which the user gave them."""

    def __init__(
        self, name: str, info: DatasetInfo, models: Mapping[str, ModelResult], baseline: Result | None
    ) -> None:
        self.name, self.info, self.models = name, info, models
        #: The score of a dummy that ignores the features.
        self.baseline = _best_score(baseline)
        #: The best first. Ties keep their order.
        self.ranked = {name: models[name] for name in sorted(models, key=self._sort_key)}
        #: The winner's name.
        self.best = next((name for name, model in self.ranked.items() if model.status == "complete"), None)
        #: What the data and the winner's search showed when the sweep ended. Older folders hold none.
        self.winner_findings: Sequence[Diagnosis] = ()
        self._dummy = baseline

    @cached_property
    def findings(self) -> list[Diagnosis]:
        """What is wrong with the winner or the data."""
        if self.best is None:
            return []
        best, info = self.models[self.best], self.info
        evidence = Evidence(
            info.metric,
            info.direction,
            test=best.result.best_fold_scores,
            dummy=None if self._dummy is None or isnan(self.baseline) else self._dummy.best_fold_scores,
            test_ratio=info.test_ratio,
            held_out=best.assessments.get(NESTED) or best.assessments.get(HOLDOUT),
        )
        return [*self.winner_findings, *find(evidence)]

    def _sort_key(self, name: str) -> tuple[int, float]:
        model = self.models[name]
        loss = inf if isnan(model.score) else -sign_of(self.info.direction) * model.score
        return _STATUSES.index(model.status), loss

    @cached_property
    def rows(self) -> list[dict[str, Any]]:
        """A row for each model, the best first, with the columns of `SCHEMA` and any further metrics."""
        return [self._row(rank, name, model) for rank, (name, model) in enumerate(self.ranked.items(), 1)]

    def _row(self, rank: int, name: str, model: ModelResult) -> dict[str, Any]:
        result, about, scored = model.result, model.result.about, not isnan(model.score)
        held = {kind: each.score for kind, each in model.assessments.items()}
        p_value = self._p_value(model)
        others = [metric for metric in about.metrics if metric not in (about.metric, "score")]
        return {
            "dataset": self.name,
            "model": name,
            "status": model.status,
            "rank": rank if model.status == "complete" else None,
            "metric": self.info.metric,
            "mean_test_score": model.score,
            "std_test_score": model.at_best(f"std_test_{about.metric}"),
            "untuned_score": model.untuned_score,
            "baseline_score": self.baseline,
            "holdout_score": held.get(HOLDOUT, nan),
            "nested_score": held.get(NESTED, nan),
            "p_value": p_value,
            "tied_with_best": None if isnan(p_value) else p_value >= SIGNIFICANCE_LEVEL,
            "n_trials": len(result.params),
            "seconds": float(
                (result.folds["finished"].to_numpy() - result.folds["started"].to_numpy()).sum()
            ),
            "best_params": _exact_text(result.best_params) if scored else None,
            "error": model.error,
            **{f"mean_test_{metric}": model.at_best(f"mean_test_{metric}") for metric in others},
        }

    def _p_value(self, model: ModelResult) -> float:
        if self.best is None or model.status != "complete" or model.result.about.pooled:
            return nan
        best = self.models[self.best]
        return corrected_p_value(best.fold_scores - model.fold_scores, self.info.test_ratio)


def _exact_text(params: Params) -> str:
    """With every digit, so that the winner can be built again from the leaderboard."""
    return ", ".join(f"{k}={v!r}" if isinstance(v, str) else f"{k}={label(v)}" for k, v in params.items())


def corrected_p_value(differences: np.ndarray, test_ratio: float) -> float:
    """The two-sided paired t-test of Nadeau and Bengio, on two models' differences fold by fold.

    Folds share training rows, so their scores are not independent and the plain test finds differences that
    are not there. This one widens the variance by `test_ratio`, the test rows per training row.
    """
    count = len(differences)
    if count < 2 or not np.isfinite(differences).all():
        return nan
    mean, variance = float(differences.mean()), float(differences.var(ddof=1))
    if variance == 0:
        return float(mean == 0)
    return float(2 * stdtr(count - 1, -abs(mean) / sqrt(variance * (1 / count + test_ratio))))
