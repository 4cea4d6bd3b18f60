"""Spaces for linear models. The effect of a penalty depends on the columns' scale, so its range does too."""

import math

import numpy as np

from orchestrator.defaults.spaces.data import DataProfile
from orchestrator.defaults.spaces.estimators import ModelSettings, SpaceDict, up_to


def logistic(model: ModelSettings, data: DataProfile) -> SpaceDict:
    if model["penalty"] is None and model.changed("penalty"):
        return model.class_weight(data)
    space = _inverse_penalty(model, data, 100 if model["solver"] == "liblinear" else 1000)
    return space | _kind_of_penalty(model) | model.class_weight(data)


def _kind_of_penalty(model: ModelSettings) -> SpaceDict:
    """Only saga mixes L1 with L2, and liblinear takes one or the other."""
    if model.changed("l1_ratio") and model["l1_ratio"] == 1:
        return {}
    if model.changed("penalty"):
        return model.linear_range("l1_ratio", 0.0, 1.0) if model["penalty"] == "elasticnet" else {}
    # Before scikit-learn 1.8 `penalty` decides, and `l1_ratio` counts only for "elasticnet".
    uses_penalty = model.default("penalty") == "l2"
    if model["solver"] == "saga":
        if not uses_penalty:
            return model.linear_range("l1_ratio", 0.0, 1.0)
        ratio = model.linear_range("l1_ratio", 0.0, 1.0, when={"penalty": "elasticnet"})
        return {"penalty": ["l2", "elasticnet"]} | ratio
    if model["solver"] == "liblinear" and model["dual"] is not True:
        return {"penalty": ["l2", "l1"]} if uses_penalty else model.unless_set("l1_ratio", [0.0, 1.0])
    return {}


def linear_svc(model: ModelSettings, data: DataProfile) -> SpaceDict:
    return _inverse_penalty(model, data, 30) | model.class_weight(data)


def linear_svr(model: ModelSettings, data: DataProfile) -> SpaceDict:
    unit = data.y_std / float(data.variances.mean())
    penalty = model.log_range("C", 0.1 * unit / data.n_rows, 30 * max(unit, data.y_std / 100))
    return penalty | model.linear_range("epsilon", 0.0, float(f"{data.y_std / 2:.1g}"))


def ridge(model: ModelSettings, data: DataProfile) -> SpaceDict:
    return _l2_penalty(model, data, 1.0) | model.class_weight(data)


def huber(model: ModelSettings, data: DataProfile) -> SpaceDict:
    """The loss grows with the target's scale, not with its square, so alpha is divided by that scale."""
    return _l2_penalty(model, data, 1 / data.y_std) | model.log_range("epsilon", 1.0, 3.0)


def lasso(model: ModelSettings, data: DataProfile) -> SpaceDict:
    return _l1_penalty(model, data, data.y_std)


def elastic_net(model: ModelSettings, data: DataProfile) -> SpaceDict:
    """The L2 part does not scale with the target, so the range reaches down to where it is harmless."""
    weakest = min(1.0, 10 / data.y_std)
    return _l1_penalty(model, data, data.y_std, weakest) | model.linear_range("l1_ratio", 0.05, 1.0)


def quantile(model: ModelSettings, data: DataProfile) -> SpaceDict:
    return _l1_penalty(model, data, 0.5)


def glm(model: ModelSettings, data: DataProfile) -> SpaceDict:
    return model.log_range("alpha", 1e-5 * _small_variance(data), 100 * float(data.variances.mean()))


def sgd(model: ModelSettings, data: DataProfile) -> SpaceDict:
    """The loss is not tuned, since it decides whether the model gives probabilities."""
    space = model.log_range("alpha", 1e-6, 1.0) if model["penalty"] is not None else {}
    if not model.changed("penalty"):
        space["penalty"] = ["l2", "elasticnet"]
        space |= model.linear_range("l1_ratio", 0.05, 1.0, when={"penalty": "elasticnet"})
    elif model["penalty"] == "elasticnet":
        space |= model.linear_range("l1_ratio", 0.05, 1.0)
    if model["learning_rate"] != "optimal":
        space |= model.log_range("eta0", 0.005 / data.squared_norm, 1 / data.squared_norm)
    return space | model.unless_set("average", [False, True]) | model.class_weight(data)


def pls(model: ModelSettings, data: DataProfile) -> SpaceDict:
    return {"n_components": up_to(min(data.rank, data.n_rows - 1, 30), log=False)}


def _small_variance(data: DataProfile) -> float:
    """The lower quartile of the variances, with a floor so that near-constant columns cannot set a range."""
    return max(float(np.quantile(data.variances, 0.25)), 1e-6 * float(data.variances.mean()))


def _inverse_penalty(model: ModelSettings, data: DataProfile, top: float) -> SpaceDict:
    high = top / max(_small_variance(data), 0.03)
    low = min(0.3 / (max(data.n_rows, data.n_columns) * float(data.variances.mean())), high / 1e4)
    # From scikit-learn 1.10, logistic regression takes alpha = 1 / C.
    takes_alpha = model.default("C") == "deprecated" and not model.changed("C")
    return model.log_range("alpha", 1 / high, 1 / low) if takes_alpha else model.log_range("C", low, high)


def _l2_penalty(model: ModelSettings, data: DataProfile, unit: float) -> SpaceDict:
    high = 10 * max(data.n_rows, data.n_columns) * float(data.variances.mean())
    return model.log_range("alpha", 1e-3 * _small_variance(data) * unit, high * unit)


def _l1_penalty(model: ModelSettings, data: DataProfile, unit: float, weakest: float = 1.0) -> SpaceDict:
    """At the top of the range, every coefficient is zero."""
    # With more columns than rows, a weak penalty only fits the noise, and converges slowly.
    floor = 1e-3 if data.n_columns > data.n_rows else 1e-4
    low = floor * weakest * unit * math.sqrt(_small_variance(data))
    return model.log_range("alpha", low, unit * math.sqrt(data.variances.max()))
