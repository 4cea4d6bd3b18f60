"""Finds the models inside a pipeline or a wrapper, and the data that each of them gets."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from orchestrator.defaults.spaces.data import Data, seeded
from orchestrator.defaults.spaces.lineage import known_class

# A frozen model ignores its settings; AdaBoost needs a weak model, and RANSAC fits a handful of rows.
_SEALED = ("FrozenEstimator", "BaseWeightBoosting", "RANSACRegressor")
_SPLITTING = (
    "CalibratedClassifierCV",
    "TunedThresholdClassifierCV",
    "StackingClassifier",
    "StackingRegressor",
)


def inner_models(estimator: Any, data: Data) -> list[tuple[str, Any, Data]]:
    """The parameter name, estimator and data of each model directly inside `estimator`."""
    if not hasattr(estimator, "get_params") or known_class(estimator, _SEALED):
        return []
    params = estimator.get_params(deep=False)
    if params.keys() & {"space", "param_grid", "param_distributions"}:
        return []  # A search overwrites its model's settings.
    if known_class(estimator, ("Pipeline",)):
        *earlier, (name, last) = estimator.steps
        steps = tuple(step for _, step in earlier if hasattr(step, "transform"))
        return [(name, last, replace(data, steps=data.steps + steps))]
    if known_class(estimator, ("TransformedTargetRegressor",)):
        return [("regressor", estimator.regressor, _with_transformed_target(estimator, data))]
    data = data.part(_share_of_rows(estimator, params, data))
    if (
        known_class(estimator, ("VotingClassifier", "VotingRegressor", *_SPLITTING))
        and "estimators" in params
    ):
        return [(name, member, data) for name, member in params["estimators"]]
    return [("estimator", params["estimator"], data)] if params.get("estimator") is not None else []


def _share_of_rows(estimator: Any, params: dict[str, Any], data: Data) -> float:
    """The share of its training rows that a wrapper hands to one fit of its model, at least."""
    cv = params.get("cv")
    if cv is not None or known_class(estimator, _SPLITTING):
        if isinstance(cv, float):
            return 1 - cv
        return 1 - 1 / int(cv) if isinstance(cv, Integral) else 0.8 if cv is None else 0.5
    if known_class(estimator, ("OneVsOneClassifier",)) and data.class_sizes:
        return 0.8 * sum(data.class_sizes[-2:]) / sum(data.class_sizes)
    return 0.5 if known_class(estimator, ("BaseBagging",)) else 1.0


def _with_transformed_target(wrapper: Any, data: Data) -> Data:
    if data.y is None or (wrapper.transformer is None and wrapper.func is None):
        return data
    y = np.asarray(data.y, dtype=float)
    table = y.reshape(len(y), -1)
    changed = wrapper.func(table) if wrapper.func else seeded(wrapper.transformer).fit_transform(table)
    return replace(data, y=np.asarray(changed).reshape(y.shape))
