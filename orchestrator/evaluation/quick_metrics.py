"""The arithmetic of the commonest metrics, without scikit-learn's checks of their arguments.

Those checks take up to two milliseconds, which is more than a shared fit does. A formula is used on a
fold only after scikit-learn has accepted that fold's targets and given the very same number.
"""

from collections.abc import Callable
from math import isfinite
from typing import Any

import numpy as np
from sklearn import metrics

from orchestrator.evaluation import sklearn_private

Formula = Callable[[np.ndarray, np.ndarray], Any]


def _accuracy(y: np.ndarray, predicted: np.ndarray) -> Any:
    return np.mean(y == predicted)


def _squared_error(y: np.ndarray, predicted: np.ndarray) -> Any:
    return np.mean((y - predicted) ** 2)


def _r2(y: np.ndarray, predicted: np.ndarray) -> Any:
    return 1 - np.sum((y - predicted) ** 2) / np.sum((y - y.mean()) ** 2)


# Each metric function, with the arguments that its scorer must have.
_OF_LABELS: list[tuple[Any, dict[str, Any], Formula]] = [
    (metrics.accuracy_score, {}, _accuracy),
    (metrics.f1_score, {"average": "micro", "pos_label": None}, _accuracy),
]
_OF_NUMBERS: list[tuple[Any, dict[str, Any], Formula]] = [
    (metrics.r2_score, {}, _r2),
    (metrics.mean_squared_error, {}, _squared_error),
    (metrics.root_mean_squared_error, {}, lambda y, predicted: np.sqrt(_squared_error(y, predicted))),
    (metrics.mean_absolute_error, {}, lambda y, predicted: np.mean(np.abs(predicted - y))),
]


def quick_score(scorer: Any, y: Any, predicted: Any, labels: bool) -> float | None:
    """An unweighted score, or None where only scikit-learn can say."""
    function, (arguments, sign) = sklearn_private.metric_function(scorer), sklearn_private.settings(scorer)
    for known, its_arguments, formula in _OF_LABELS if labels else _OF_NUMBERS:
        if function is known and arguments.keys() == its_arguments.keys() and arguments == its_arguments:
            y = np.asarray(y)
            if type(predicted) is not np.ndarray or y.ndim != 1 or predicted.shape != y.shape:
                return None
            if predicted.dtype != (y.dtype if labels else np.float64) or not (
                labels or y.dtype.kind in "iuf"
            ):
                return None
            with np.errstate(all="ignore"):
                score = sign * float(formula(y if labels else y.astype(np.float64, copy=False), predicted))
            return score if isfinite(score) else None
    return None
