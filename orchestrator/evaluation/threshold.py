"""Chooses the cut-off of a classifier of two classes from its out-of-fold scores."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics import precision_recall_curve
from sklearn.model_selection import FixedThresholdClassifier

from orchestrator.evaluation.scoring import is_builtin, score_response
from orchestrator.evaluation.sklearn_private import accepts_weights, settings
from orchestrator.protocols import Estimator, Params, Scorer
from orchestrator.results.records import Direction, sign_of

#: The methods that give scores, the preferred one first, and the cut-off that `predict` applies to each.
DEFAULT_CUTS = {"predict_proba": 0.5, "decision_function": 0.0}
#: F1 is computed at every cut-off, and any other metric at this many at most.
_MOST_CUTS = 100


@dataclass(frozen=True, eq=False)
class ThresholdRule:
    """What a cut-off is chosen for."""

    positive: Any
    #: The deciding metric's name, and its scorer if it is a metric of labels. None stands for F1.
    metric: str
    scorer: Scorer | None
    #: The deciding metric's weights and other metadata, for all rows.
    params: Params
    direction: Direction

    def __str__(self) -> str:
        """What must be equal, beside the search's identity, for a stored model to be used again."""
        return f"{self.positive!r}, to {self.direction} {self.metric}"

    def scores(self, model: Any, X: Any) -> np.ndarray:
        """How strongly the model takes each row for the positive class."""
        column = list(model.classes_).index(self.positive)
        if hasattr(model, "predict_proba"):
            return np.asarray(model.predict_proba(X), dtype=float)[:, column]
        decision = np.asarray(model.decision_function(X), dtype=float).ravel()
        return decision if column else -decision

    def apply(self, model: Any, y: np.ndarray, scores: np.ndarray, params: Params) -> Any:
        """The fitted model, with the best cut-off for these out-of-fold rows."""
        method = next(name for name in DEFAULT_CUTS if hasattr(model, name))
        cut = self.best_cut(y, scores, params, DEFAULT_CUTS[method])
        final = FixedThresholdClassifier(
            model, threshold=cut, pos_label=self.positive, response_method=method
        )
        # Its own `fit` would fit the model again, and takes weights only under metadata routing.
        final.estimator_ = model
        for name in ("n_features_in_", "feature_names_in_"):
            if hasattr(model, name):
                setattr(final, name, getattr(model, name))
        return final

    def best_cut(self, y: np.ndarray, scores: np.ndarray, params: Params, default: float) -> float:
        """Of equally good cut-offs, the nearest to the default."""
        is_positive = y == self.positive
        if is_positive.all() or not is_positive.any():
            warnings.warn("The cut-off is not tuned: the folds do not test both classes.", stacklevel=2)
            return default
        cuts = _cuts(is_positive, scores)
        if self.scorer is not None and len(cuts) > _MOST_CUTS:
            cuts = cuts[np.linspace(0, len(cuts) - 1, _MOST_CUTS, dtype=int)]
        cuts = np.union1d(cuts, [default])
        if self.scorer is None:
            gains = _f1(is_positive, scores, cuts, params.get("sample_weight"))
        else:
            gains = sign_of(self.direction) * np.array(self._metric(self.scorer, y, scores, cuts, params))
        return float(cuts[np.lexsort((np.abs(cuts - default), -gains))[0]])

    def _metric(
        self, scorer: Scorer, y: np.ndarray, scores: np.ndarray, cuts: np.ndarray, params: Params
    ) -> Sequence[float]:
        classes = np.unique(y)
        column = list(classes).index(self.positive)
        if is_builtin(scorer) and accepts_weights(scorer) and "sample_weight" not in settings(scorer)[0]:
            # Rows of one class between two cut-offs count as one heavy row, so a large table is no slower.
            cells = 2 * np.searchsorted(cuts, scores, side="right") + (y == self.positive)
            _, first, cells = np.unique(cells, return_index=True, return_inverse=True)
            y, scores = y[first], scores[first]
            params = {"sample_weight": np.bincount(cells, params.get("sample_weight"))}
        labels = (classes[np.where(scores >= cut, column, 1 - column)] for cut in cuts)
        with warnings.catch_warnings(action="ignore"):  # Some metrics are undefined at the extremes.
            return [score_response(scorer, "predict", each, classes, y, params) for each in labels]


def _cuts(is_positive: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Halfway from each negative row up to a positive one. Any other cut-off could move and only gain."""
    values = np.unique(scores)
    below, above = values[:-1], values[1:]
    useful = np.isin(below, scores[~is_positive]) & np.isin(above, scores[is_positive])
    return np.asarray((below[useful] + above[useful]) / 2)


def _f1(is_positive: np.ndarray, scores: np.ndarray, cuts: np.ndarray, weights: Any) -> np.ndarray:
    precision, recall, thresholds = precision_recall_curve(is_positive, scores, sample_weight=weights)
    f1 = 2 * precision * recall / np.maximum(precision + recall, np.finfo(float).tiny)
    return np.asarray(f1[np.searchsorted(thresholds, cuts)])


def without_threshold(model: Estimator) -> Any:
    """The fitted classifier inside a model with a cut-off, or else the model itself."""
    return getattr(model, "estimator_", model) if isinstance(model, FixedThresholdClassifier) else model
