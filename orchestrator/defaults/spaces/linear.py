"""Linear models. A penalty competes with the columns' variance, so each range follows their scale."""

import math

import numpy as np

from orchestrator.defaults.spaces.data import Data
from orchestrator.defaults.spaces.model import Dimensions, Model, up_to


def logistic(model: Model, data: Data) -> Dimensions:
    if model["penalty"] is None and model.changed("penalty"):
        return model.class_weight(data)
    space = _inverse_penalty(model, data, 100 if model["solver"] == "liblinear" else 1000)
    return space | _kind_of_penalty(model) | model.class_weight(data)


def _kind_of_penalty(model: Model) -> Dimensions:
    """Only saga mixes L1 with L2, and liblinear takes one or the other."""
    if model.changed("l1_ratio") and model["l1_ratio"] == 1:
        return {}
    if model.changed("penalty"):
        return model.linear("l1_ratio", 0.0, 1.0) if model["penalty"] == "elasticnet" else {}
    # Before scikit-learn 1.8 `penalty` decides, and `l1_ratio` counts only for "elasticnet".
    by_name = model.default("penalty") == "l2"
    if model["solver"] == "saga":
        if not by_name:
            return model.linear("l1_ratio", 0.0, 1.0)
        ratio = model.linear("l1_ratio", 0.0, 1.0, when={"penalty": "elasticnet"})
        return {"penalty": ["l2", "elasticnet"]} | ratio
    if model["solver"] == "liblinear" and model["dual"] is not True:
        return {"penalty": ["l2", "l1"]} if by_name else model.unless_set("l1_ratio", [0.0, 1.0])
    return {}


def linear_svc(model: Model, data: Data) -> Dimensions:
    return _inverse_penalty(model, data, 30) | model.class_weight(data)


def linear_svr(model: Model, data: Data) -> Dimensions:
    unit = data.y_scale / float(data.variances.mean())
    penalty = model.log("C", 0.1 * unit / data.rows, 30 * max(unit, data.y_scale / 100))
    return penalty | model.linear("epsilon", 0.0, float(f"{data.y_scale / 2:.1g}"))


def ridge(model: Model, data: Data) -> Dimensions:
    return _squared_penalty(model, data, 1.0) | model.class_weight(data)


def huber(model: Model, data: Data) -> Dimensions:
    """The loss is in the target's units, not their square, so the penalty is too."""
    return _squared_penalty(model, data, 1 / data.y_scale) | model.log("epsilon", 1.0, 3.0)


def lasso(model: Model, data: Data) -> Dimensions:
    return _absolute_penalty(model, data, data.y_scale)


def elastic_net(model: Model, data: Data) -> Dimensions:
    """The L2 part does not scale with the target, so the range reaches down to where it is harmless."""
    weakest = min(1.0, 10 / data.y_scale)
    return _absolute_penalty(model, data, data.y_scale, weakest) | model.linear("l1_ratio", 0.05, 1.0)


def quantile(model: Model, data: Data) -> Dimensions:
    return _absolute_penalty(model, data, 0.5)


def glm(model: Model, data: Data) -> Dimensions:
    return model.log("alpha", 1e-5 * _small_variance(data), 100 * float(data.variances.mean()))


def sgd(model: Model, data: Data) -> Dimensions:
    """The loss stays: it decides whether the model gives probabilities."""
    space = model.log("alpha", 1e-6, 1.0) if model["penalty"] is not None else {}
    if not model.changed("penalty"):
        space["penalty"] = ["l2", "elasticnet"]
        space |= model.linear("l1_ratio", 0.05, 1.0, when={"penalty": "elasticnet"})
    elif model["penalty"] == "elasticnet":
        space |= model.linear("l1_ratio", 0.05, 1.0)
    if model["learning_rate"] != "optimal":
        space |= model.log("eta0", 0.005 / data.squared_norm, 1 / data.squared_norm)
    return space | model.unless_set("average", [False, True]) | model.class_weight(data)


def pls(model: Model, data: Data) -> Dimensions:
    return {"n_components": up_to(min(data.rank, data.rows - 1, 30), log=False)}


def _small_variance(data: Data) -> float:
    """The variance of the smaller columns, within a bound so that a near-constant one cannot set a range."""
    return max(float(np.quantile(data.variances, 0.25)), 1e-6 * float(data.variances.mean()))


def _inverse_penalty(model: Model, data: Data, top: float) -> Dimensions:
    high = top / max(_small_variance(data), 0.03)
    low = min(0.3 / (max(data.rows, data.width) * float(data.variances.mean())), high / 1e4)
    # From scikit-learn 1.10, logistic regression takes alpha = 1 / C.
    takes_alpha = model.default("C") == "deprecated" and not model.changed("C")
    return model.log("alpha", 1 / high, 1 / low) if takes_alpha else model.log("C", low, high)


def _squared_penalty(model: Model, data: Data, unit: float) -> Dimensions:
    high = 10 * max(data.rows, data.width) * float(data.variances.mean())
    return model.log("alpha", 1e-3 * _small_variance(data) * unit, high * unit)


def _absolute_penalty(model: Model, data: Data, unit: float, weakest: float = 1.0) -> Dimensions:
    """At the top, no column can enter the model. Wide data interpolates, slowly, above the usual floor."""
    floor = 1e-3 if data.width > data.rows else 1e-4
    low = floor * weakest * unit * math.sqrt(_small_variance(data))
    return model.log("alpha", low, unit * math.sqrt(data.variances.max()))
