"""Guesses the relative cost of a fit from a candidate's parameters, so that cheap ones can go first.

Measured times would make a seeded search unrepeatable; these guesses never change. A unit is about one
decision tree on a few thousand rows, though only ratios within one search matter.
"""

import math
from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from orchestrator.defaults.spaces.lineage import known_class

CostModel = Callable[[Mapping[str, Any]], float]
_Get = Callable[[str], Any]

_USUAL_ROWS = 3000
#: Their cost grows with the square of the rows, where other models' grows in step with them.
_KERNEL_MODELS = ("BaseLibSVM", "KernelRidge", "GaussianProcessRegressor", "GaussianProcessClassifier")


def cost_model(estimator: Any) -> CostModel | None:
    """A function from a candidate's parameters to a positive relative cost, or None if nothing is known."""
    part = _Part(estimator, "")
    if not part.known:
        return None
    return lambda params: max(part.cost(params), 1e-3)


def fit_cost(estimator: Any, n_rows: int) -> float:
    """The cost of one fit with the estimator's own settings, beside other models' on the same rows."""
    guess = cost_model(estimator)
    parts = [estimator, *(estimator.get_params().values() if _is_estimator(estimator) else ())]
    quadratic = any(known_class(part, _KERNEL_MODELS) for part in parts)
    return (guess({}) if guess else 1.0) * (max(n_rows / _USUAL_ROWS, 1) if quadratic else 1)


class _Part:
    """An estimator, or one nested in it, with its own settings read once."""

    def __init__(self, estimator: Any, prefix: str) -> None:
        self.prefix = prefix
        everything = estimator.get_params(deep=True) if _is_estimator(estimator) else {}
        self.own = {name: value for name, value in everything.items() if "__" not in name}
        base = known_class(estimator, _FORMULAS)
        self.formula = _FORMULAS[base.__name__] if base else None
        self.parts = {
            prefix + name: _Part(value, f"{prefix}{name}__")
            for name, value in self.own.items()
            if _is_estimator(value) or (name == "estimator" and base)
        }
        self.known: bool = base is not None or any(part.known for part in self.parts.values())

    def cost(self, params: Mapping[str, Any]) -> float:
        """Steps of a pipeline add up; an ensemble multiplies the cost of its member."""
        inner = sum(
            (_Part(params[name], part.prefix) if name in params else part).cost(params)
            for name, part in self.parts.items()
        )
        if self.formula is None:
            return inner
        return self.formula(lambda name: params.get(self.prefix + name, self.own.get(name))) * (inner or 1.0)


def _is_estimator(value: Any) -> bool:
    return hasattr(value, "get_params") and not isinstance(value, type)


def _size(value: Any, otherwise: float) -> float:
    """A positive number, kept where powers of it are safe; None, -1, "auto" and the like give `otherwise`."""
    if isinstance(value, float | int | np.integer | np.floating) and value > 0:
        return max(float(value), 1e-9) if value < 1e9 else 1e9
    return otherwise


def _fraction(value: Any) -> float:
    """The share of rows or columns in use. A count is unknown without the data, so it is taken of 100."""
    if isinstance(value, str):
        return 0.25 if value in ("sqrt", "log2") else 1.0
    size = _size(value, 1.0)
    return min(size / 100 if size > 1 else size, 1.0)


def _leaves(leaves: Any, depth: Any, most: float) -> float:
    return min(_size(leaves, most), math.pow(2, min(_size(depth, 30), 30)))


def _tree(get: _Get) -> float:
    """An exact tree scans its rows once per level."""
    most = max(4096 / max(_size(get("min_samples_leaf"), 1), 1), 2)
    levels = math.log2(1 + _leaves(get("max_leaf_nodes"), get("max_depth"), most))
    return 0.1 + levels / 12 * _fraction(get("max_features"))


def _forest(get: _Get) -> float:
    return _size(get("n_estimators"), 100) * _tree(get) * (0.3 + 0.7 * _fraction(get("max_samples")))


def _gradient_boosting(get: _Get) -> float:
    return _size(get("n_estimators"), 100) * _tree(get) * _fraction(get("subsample"))


def _histogram_rounds(rounds: Any, leaves: float, leaf_rows: Any, columns: Any) -> float:
    """A histogram tree costs a pass over the rows, and then a fixed amount per leaf."""
    grown = min(leaves, 4096 / max(_size(leaf_rows, 1), 1))
    return _size(rounds, 100) * (4 + grown) / 300 * (0.4 + 0.6 * _fraction(columns))


def _hist_boosting(get: _Get) -> float:
    leaves = _leaves(get("max_leaf_nodes"), get("max_depth"), 1024)
    return 2 * _histogram_rounds(get("max_iter"), leaves, get("min_samples_leaf"), get("max_features"))


def _lightgbm(get: _Get) -> float:
    leaves = _leaves(_size(get("num_leaves"), 31), get("max_depth"), 31)
    return _histogram_rounds(get("n_estimators"), leaves, get("min_child_samples"), get("colsample_bytree"))


def _xgboost(get: _Get) -> float:
    depth = 6 if get("max_depth") is None else _size(get("max_depth"), 16)
    # Depth-wise trees rarely fill their deep levels.
    leaves = _leaves(get("max_leaves"), 0.75 * depth, 1024)
    return _histogram_rounds(get("n_estimators"), leaves, get("min_child_weight"), get("colsample_bytree"))


def _members(get: _Get) -> float:
    return _size(get("n_estimators"), 10) * _fraction(get("max_samples")) * _fraction(get("max_features"))


def _svc(get: _Get) -> float:
    """A large C takes more steps; a small C or a narrow kernel keeps more support vectors."""
    penalty = _size(get("C"), 1)
    if str(get("kernel")) == "linear":
        return 3 * (1 + math.pow(penalty, 0.8))
    narrowness = math.pow(_size(get("gamma"), 0.03) / 0.03, 0.15)
    return 3 * (math.pow(penalty, -0.1) + math.sqrt(penalty / 200)) * narrowness


def _svr(get: _Get) -> float:
    """Most rows are support vectors whatever the kernel, so only the steps vary."""
    return 3 * (1 + math.pow(_size(get("C"), 1) / 10, 0.8 if str(get("kernel")) == "linear" else 0.5))


def _linear(get: _Get) -> float:
    return 0.3 * (1 + math.pow(_size(get("C"), 1), 0.25))


def _coordinate_descent(get: _Get) -> float:
    return 0.1 * (1 + math.pow(_size(get("alpha"), 1e-6), -0.25))


def _mlp(get: _Get) -> float:
    layers = get("hidden_layer_sizes")
    widths = [30.0, *(_size(width, 100) for width in (layers if _is_sized(layers) else [layers]))]
    weights = sum(a * b for a, b in pairwise(widths))
    batches = 200 / _size(get("batch_size"), 200)
    return _size(get("max_iter"), 200) * (0.1 * batches * len(widths) + weights / 20_000)


def _is_sized(value: Any) -> bool:
    return isinstance(value, tuple | list) or getattr(value, "ndim", 0) == 1


_FORMULAS: dict[str, Callable[[_Get], float]] = {
    "BaseDecisionTree": _tree,
    "BaseForest": _forest,
    "BaseGradientBoosting": _gradient_boosting,
    "BaseHistGradientBoosting": _hist_boosting,
    "BaseBagging": _members,
    "BaseWeightBoosting": lambda get: (
        _size(get("n_estimators"), 50) * (1 if get("estimator") is not None else 0.2)
    ),
    "LGBMModel": _lightgbm,
    "XGBModel": _xgboost,
    "BaseSVC": _svc,
    "BaseLibSVM": _svr,
    "LinearSVC": _linear,
    "LinearSVR": _linear,
    "LogisticRegression": _linear,
    "ElasticNet": _coordinate_descent,
    "BaseMultilayerPerceptron": _mlp,
    "PLSRegression": lambda get: 0.05 * (2 + _size(get("n_components"), 2)),
}
