"""Estimates the relative cost of a fit from a candidate's parameters, so that cheap candidates go first.

These are fixed formulas, because measured times would make a seeded search unrepeatable. A cost of 1 is
about one decision tree on a few thousand rows, but only ratios matter.
"""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from orchestrator.defaults.spaces.estimators import known_class
from orchestrator.protocols import Estimator, Params
from searchers.identity import is_estimator

#: Looks up a parameter in the candidate, or failing that in the estimator.
_Lookup = Callable[[str], Any]

_REFERENCE_ROWS = 3000
#: Their cost is quadratic in the number of rows. That of other models is about linear.
_KERNEL_MODELS = ("BaseLibSVM", "KernelRidge", "GaussianProcessRegressor", "GaussianProcessClassifier")


def cost_model(estimator: Estimator) -> Callable[[Params], float] | None:
    """A function from a candidate's parameters to a positive relative cost, or None if nothing is known."""
    root = _CostNode(estimator, "")
    if not root.known:
        return None
    return lambda params: max(root.cost(params), 1e-3)


def fit_cost(estimator: Estimator, n_rows: int) -> float:
    """The cost of one fit with the estimator's own parameters, to compare models on the same rows."""
    estimate = cost_model(estimator)
    cost = estimate({}) if estimate else 1.0
    nested = estimator.get_params().values() if is_estimator(estimator) else ()
    if any(known_class(part, _KERNEL_MODELS) for part in (estimator, *nested)):
        cost *= max(n_rows / _REFERENCE_ROWS, 1)
    return cost


class _CostNode:
    """The cost formula and the parameters of one estimator, with a node for each estimator inside it."""

    def __init__(self, estimator: Any, prefix: str) -> None:
        self.prefix = prefix
        everything = estimator.get_params(deep=True) if is_estimator(estimator) else {}
        self.own = {name: value for name, value in everything.items() if "__" not in name}
        base = known_class(estimator, _FORMULAS)
        self.formula = _FORMULAS[base.__name__] if base else None
        # An ensemble's `estimator` gets a node even if it is None, since a candidate may set it.
        self.children = {
            prefix + name: _CostNode(value, f"{prefix}{name}__")
            for name, value in self.own.items()
            if is_estimator(value) or (name == "estimator" and base)
        }
        self.known: bool = base is not None or any(child.known for child in self.children.values())

    def cost(self, params: Params) -> float:
        """Steps of a pipeline add up; an ensemble multiplies the cost of its member."""
        children = [
            _CostNode(params[name], child.prefix) if name in params else child
            for name, child in self.children.items()
        ]
        inner = sum(child.cost(params) for child in children)
        if self.formula is None:
            return inner
        return self.formula(lambda name: params.get(self.prefix + name, self.own.get(name))) * (inner or 1.0)


def _positive(value: Any, otherwise: float) -> float:
    """The value, clipped so that its powers cannot overflow. None, -1 or "auto" give `otherwise`."""
    if isinstance(value, float | int | np.integer | np.floating) and value > 0:
        return max(float(value), 1e-9) if value < 1e9 else 1e9
    return otherwise


def _fraction(value: Any) -> float:
    """The share of rows or columns in use. The data is not known here, so a count is read as a percentage."""
    if isinstance(value, str):
        return 0.25 if value in ("sqrt", "log2") else 1.0
    size = _positive(value, 1.0)
    return min(size / 100 if size > 1 else size, 1.0)


def _leaves(leaves: Any, depth: Any, most: float) -> float:
    return min(_positive(leaves, most), math.pow(2, min(_positive(depth, 30), 30)))


def _tree(get: _Lookup) -> float:
    """An exact tree scans its rows once per level."""
    most = max(4096 / max(_positive(get("min_samples_leaf"), 1), 1), 2)
    levels = math.log2(1 + _leaves(get("max_leaf_nodes"), get("max_depth"), most))
    return 0.1 + levels / 12 * _fraction(get("max_features"))


def _forest(get: _Lookup) -> float:
    return _positive(get("n_estimators"), 100) * _tree(get) * (0.3 + 0.7 * _fraction(get("max_samples")))


def _gradient_boosting(get: _Lookup) -> float:
    return _positive(get("n_estimators"), 100) * _tree(get) * _fraction(get("subsample"))


def _histogram_rounds(rounds: Any, leaves: float, leaf_rows: Any, columns: Any) -> float:
    """A histogram tree costs a pass over the rows, and then a fixed amount per leaf."""
    grown = min(leaves, 4096 / max(_positive(leaf_rows, 1), 1))
    return _positive(rounds, 100) * (4 + grown) / 300 * (0.4 + 0.6 * _fraction(columns))


def _hist_boosting(get: _Lookup) -> float:
    leaves = _leaves(get("max_leaf_nodes"), get("max_depth"), 1024)
    return 2 * _histogram_rounds(get("max_iter"), leaves, get("min_samples_leaf"), get("max_features"))


def _lightgbm(get: _Lookup) -> float:
    leaves = _leaves(_positive(get("num_leaves"), 31), get("max_depth"), 31)
    return _histogram_rounds(get("n_estimators"), leaves, get("min_child_samples"), get("colsample_bytree"))


def _xgboost(get: _Lookup) -> float:
    depth = 6 if get("max_depth") is None else _positive(get("max_depth"), 16)
    # Depth-wise trees rarely fill their deep levels.
    leaves = _leaves(get("max_leaves"), 0.75 * depth, 1024)
    return _histogram_rounds(get("n_estimators"), leaves, get("min_child_weight"), get("colsample_bytree"))


def _bagging(get: _Lookup) -> float:
    return _positive(get("n_estimators"), 10) * _fraction(get("max_samples")) * _fraction(get("max_features"))


def _adaboost(get: _Lookup) -> float:
    """The default member is a very shallow tree."""
    return _positive(get("n_estimators"), 50) * (0.2 if get("estimator") is None else 1)


def _svc(get: _Lookup) -> float:
    """A large C takes more iterations; a small C or a narrow kernel keeps more support vectors."""
    penalty = _positive(get("C"), 1)
    if str(get("kernel")) == "linear":
        return 3 * (1 + math.pow(penalty, 0.8))
    narrowness = math.pow(_positive(get("gamma"), 0.03) / 0.03, 0.15)
    return 3 * (math.pow(penalty, -0.1) + math.sqrt(penalty / 200)) * narrowness


def _svr(get: _Lookup) -> float:
    """Most rows are support vectors whatever the kernel, so only the number of iterations varies."""
    return 3 * (1 + math.pow(_positive(get("C"), 1) / 10, 0.8 if str(get("kernel")) == "linear" else 0.5))


def _linear(get: _Lookup) -> float:
    return 0.3 * (1 + math.pow(_positive(get("C"), 1), 0.25))


def _coordinate_descent(get: _Lookup) -> float:
    return 0.1 * (1 + math.pow(_positive(get("alpha"), 1e-6), -0.25))


def _mlp(get: _Lookup) -> float:
    layers = get("hidden_layer_sizes")
    if not isinstance(layers, tuple | list) and getattr(layers, "ndim", 0) != 1:
        layers = [layers]
    widths = [30.0, *(_positive(width, 100) for width in layers)]
    weights = sum(a * b for a, b in pairwise(widths))
    batches = 200 / _positive(get("batch_size"), 200)
    return _positive(get("max_iter"), 200) * (0.1 * batches * len(widths) + weights / 20_000)


#: By class name. An estimator gets the formula of its nearest listed ancestor.
_FORMULAS: dict[str, Callable[[_Lookup], float]] = {
    "BaseDecisionTree": _tree,
    "BaseForest": _forest,
    "BaseGradientBoosting": _gradient_boosting,
    "BaseHistGradientBoosting": _hist_boosting,
    "BaseBagging": _bagging,
    "BaseWeightBoosting": _adaboost,
    "LGBMModel": _lightgbm,
    "XGBModel": _xgboost,
    "BaseSVC": _svc,
    "BaseLibSVM": _svr,
    "LinearSVC": _linear,
    "LinearSVR": _linear,
    "LogisticRegression": _linear,
    "ElasticNet": _coordinate_descent,
    "BaseMultilayerPerceptron": _mlp,
    "PLSRegression": lambda get: 0.05 * (2 + _positive(get("n_components"), 2)),
}
