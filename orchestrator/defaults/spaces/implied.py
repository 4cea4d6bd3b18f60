"""The numbers that an estimator means by a word or by None."""

from typing import Any

from orchestrator.defaults.spaces.data import Data
from orchestrator.defaults.spaces.lineage import known_class
from orchestrator.defaults.spaces.wrappers import inner_models

_XGBOOST_TREES = {
    "n_estimators": 100,
    "learning_rate": 0.3,
    "max_depth": 6,
    "min_child_weight": 1.0,
    "subsample": 1.0,
    "colsample_bytree": 1.0,
    "reg_lambda": 1.0,
}


def implied_values(estimator: Any, data: Data) -> dict[str, Any]:
    """By parameter name, through pipelines and wrappers."""
    values = _of_one(estimator, data)
    for prefix, inner, its_data in inner_models(estimator, data):
        values |= {f"{prefix}__{name}": value for name, value in implied_values(inner, its_data).items()}
    return values


def _of_one(estimator: Any, data: Data) -> dict[str, Any]:
    if known_class(estimator, ("XGBModel",)) and estimator.booster != "gblinear":
        return {name: value for name, value in _XGBOOST_TREES.items() if getattr(estimator, name) is None}
    if known_class(estimator, ("BaseLibSVM", "KernelRidge")) and estimator.gamma in ("scale", "auto", None):
        variance = data.cell_variance if estimator.gamma == "scale" else 1.0
        return {"gamma": float(f"{1 / (data.width * variance):.4g}")}
    return {}
