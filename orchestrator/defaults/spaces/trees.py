"""Single trees, forests and bagging."""

import math

from orchestrator.defaults.spaces.data import Data
from orchestrator.defaults.spaces.model import Dimensions, Model
from searchers import Float, Int


def tree(model: Model, data: Data) -> Dimensions:
    depths = [depth for depth in (2, 3, 4, 6, 8, 12, 16) if depth <= 1.5 * math.log2(data.rows + 2)]
    space = model.unless_set("max_depth", [*depths, None])
    space |= model.count("min_samples_leaf", 1, min(data.rows / 10, 200))
    if model.is_classifier:
        space |= model.unless_set("criterion", ["gini", "entropy"])
    return space | model.class_weight(data)


def forest(model: Model, data: Data) -> Dimensions:
    """Columns per split matter most, then leaf size, which makes a limit on depth redundant."""
    space = model.unless_set("n_estimators", Int(100, 400, step=100))
    space |= _columns_per_split(model, data)
    space |= model.count("min_samples_leaf", 1, min(data.rows / 30, 30))
    if model.is_classifier:
        space |= model.unless_set("criterion", ["gini", "entropy"])
    return space | model.class_weight(data)


def bagging(model: Model, data: Data) -> Dimensions:
    space = model.unless_set("n_estimators", Int(10, 200, log=True))
    all_rows = model.default("max_samples")
    space |= model.unless_set("max_samples", [all_rows, 0.75, 0.5])
    if model["estimator"] is None:
        space |= model.unless_set("max_features", Float(0.3, 1.0))
    return space


def _columns_per_split(model: Model, data: Data) -> Dimensions:
    """The estimator's own value, and fractions that each give another number of columns."""
    own = model["max_features"]
    # On very wide data, a classifier that scans most columns is slow and seldom better.
    top = 0.2 if data.width > 1000 and model.is_classifier else 1.0
    options = {int(math.sqrt(data.width)): "sqrt"} | {
        max(1, int(share * data.width)): share
        for share in (0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1.0)
        if share <= top and int(share * data.width) != int(math.sqrt(data.width))
    }
    values = [options[columns] for columns in sorted(options)]
    return {"max_features": values if repr(own) in map(repr, values) else [*values, own]}
