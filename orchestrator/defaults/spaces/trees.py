"""Spaces for trees, forests, bagging and boosting.

A booster's space has only the parameters that matter most (rounds, learning rate, tree size, leaf size,
sampling and L2), since a search of 50 trials can learn little about more.
"""

import math

from sklearn.tree import BaseDecisionTree, DecisionTreeClassifier, DecisionTreeRegressor

from orchestrator.defaults.spaces.data import DataProfile
from orchestrator.defaults.spaces.estimators import ModelSettings, SpaceDict
from searchers import Float, Int

#: LightGBM prefers these aliases to the scikit-learn names, so a user who set one has fixed that parameter.
_LIGHTGBM_ALIASES = {
    "n_estimators": "num_iterations num_iteration n_iter num_tree num_trees num_round num_rounds nrounds "
    "num_boost_round max_iter",
    "learning_rate": "eta shrinkage_rate",
    "num_leaves": "num_leaf max_leaves max_leaf max_leaf_nodes",
    "min_child_samples": "min_data_in_leaf min_data_per_leaf min_data min_samples_leaf",
    "colsample_bytree": "feature_fraction sub_feature",
    "reg_lambda": "lambda_l2 lambda l2_regularization",
    "subsample": "bagging_fraction sub_row bagging",
    "subsample_freq": "bagging_fraction sub_row bagging bagging_freq",
    "class_weight": "is_unbalance unbalance unbalanced_sets scale_pos_weight",
}


def tree(model: ModelSettings, data: DataProfile) -> SpaceDict:
    depths = [depth for depth in (2, 3, 4, 6, 8, 12, 16) if depth <= 1.5 * math.log2(data.n_rows + 2)]
    space = model.unless_set("max_depth", [*depths, None])
    space |= model.int_range("min_samples_leaf", 1, min(data.n_rows / 10, 200))
    if model.is_classifier:
        space |= model.unless_set("criterion", ["gini", "entropy"])
    return space | model.class_weight(data)


def forest(model: ModelSettings, data: DataProfile) -> SpaceDict:
    """`max_features` matters most, then the leaf size. That makes a limit on depth redundant."""
    space = model.unless_set("n_estimators", Int(100, 400, step=100))
    space |= _max_features(model, data)
    space |= model.int_range("min_samples_leaf", 1, min(data.n_rows / 30, 30))
    if model.is_classifier:
        space |= model.unless_set("criterion", ["gini", "entropy"])
    return space | model.class_weight(data)


def bagging(model: ModelSettings, data: DataProfile) -> SpaceDict:
    space = model.unless_set("n_estimators", Int(10, 200, log=True))
    all_rows = model.default("max_samples")
    space |= model.unless_set("max_samples", [all_rows, 0.75, 0.5])
    if model["estimator"] is None:
        space |= model.unless_set("max_features", Float(0.3, 1.0))
    return space


def _max_features(model: ModelSettings, data: DataProfile) -> SpaceDict:
    """The estimator's own value, and fractions that each give another number of columns."""
    own = model["max_features"]
    # On very wide data, a classifier that scans most columns is slow and seldom better.
    top = 0.2 if data.n_columns > 1000 and model.is_classifier else 1.0
    root = int(math.sqrt(data.n_columns))
    by_count: dict[int, str | float] = {root: "sqrt"}
    for share in (0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1.0):
        count = int(share * data.n_columns)
        if share <= top and count != root:
            by_count[max(1, count)] = share
    values = [by_count[count] for count in sorted(by_count)]
    return {"max_features": values if repr(own) in map(repr, values) else [*values, own]}


def adaboost(model: ModelSettings, data: DataProfile) -> SpaceDict:
    space = _rounds(model, "n_estimators", 400) | model.log_range("learning_rate", 0.03, 1.5)
    if model["estimator"] is None:
        tree = DecisionTreeClassifier if model.is_classifier else DecisionTreeRegressor
        depths = (2, 3, 5) if model.is_classifier else (5, 8, 12)
        space["estimator"] = [None, *(tree(max_depth=depth) for depth in depths)]
    elif isinstance(model["estimator"], BaseDecisionTree) and model["estimator"].max_depth is None:
        space["estimator__max_depth"] = Int(1, 8)
    if not model.is_classifier:
        space |= model.unless_set("loss", ["linear", "square", "exponential"])
    return space


def gradient_boosting(model: ModelSettings, data: DataProfile) -> SpaceDict:
    return (
        _rounds(model, "n_estimators", 500)
        | model.log_range("learning_rate", 0.02, 0.3)
        | model.int_range("max_depth", 2, 8)
        | model.int_range("min_samples_leaf", 1, _max_leaf_size(data))
        | model.linear_range("subsample", 0.5, 1.0)
        | model.unless_set("max_features", [None, 0.5, "sqrt"])
    )


def hist_boosting(model: ModelSettings, data: DataProfile) -> SpaceDict:
    return (
        _rounds(model, "max_iter", _max_rounds(data))
        | model.log_range("learning_rate", 0.02, 0.3)
        | model.int_range("max_leaf_nodes", 3, _max_leaves(data))
        | model.int_range("min_samples_leaf", 2, _max_leaf_size(data))
        | model.linear_range("max_features", _min_column_share(data), 1.0)
        | _l2(model, "l2_regularization")
        | model.class_weight(data)
    )


def lightgbm(model: ModelSettings, data: DataProfile) -> SpaceDict:
    space = (
        _rounds(model, "n_estimators", _max_rounds(data))
        | ({} if _lightgbm_boosting(model) == "rf" else model.log_range("learning_rate", 0.02, 0.3))
        | model.int_range("num_leaves", 3, _max_leaves(data))
        | model.int_range("min_child_samples", 2, _max_leaf_size(data))
        | _lightgbm_columns(model, data)
        | _l2(model, "reg_lambda")
        | _lightgbm_subsample(model)
        | model.class_weight(data)
    )
    fixed = {
        name
        for name, aliases in _LIGHTGBM_ALIASES.items()
        if any(model[alias] is not None for alias in aliases.split())
    }
    if "subsample_freq" in fixed:
        fixed.add("subsample")
    return {name: values for name, values in space.items() if name not in fixed}


def xgboost(model: ModelSettings, data: DataProfile) -> SpaceDict:
    rounds = _rounds(model, "n_estimators", _max_rounds(data))
    if model["booster"] == "gblinear":
        return rounds | model.log_range("reg_lambda", 1e-5, 10) | model.log_range("reg_alpha", 1e-6, 0.1)
    return (
        rounds
        | (model.log_range("learning_rate", 0.02, 0.3) if model["eta"] is None else {})
        | _xgboost_tree(model, data)
        | model.linear_range("colsample_bytree", _min_column_share(data), 1.0)
        | model.log_range("reg_lambda", 0.03, 30)
    )


def xgboost_forest(model: ModelSettings, data: DataProfile) -> SpaceDict:
    """This is one round of many trees, so the learning rate must stay at 1, and the trees must be deep."""
    return (
        _xgboost_tree(model, data)
        | model.int_range("max_depth", 4, 14)
        | model.linear_range("colsample_bynode", 0.1, 1.0)
    )


def _xgboost_tree(model: ModelSettings, data: DataProfile) -> SpaceDict:
    """A row adds 1 to a leaf's weight in regression, and at most a quarter in classification."""
    low, high = (0.1, _max_leaf_size(data) / 10) if model.is_classifier else (1, _max_leaf_size(data))
    space = (
        model.int_range("max_depth", 2, 8 if data.n_rows < 5000 else 10)
        | model.log_range("min_child_weight", low, max(high, 2))
        | model.linear_range("subsample", 0.5, 1.0)
    )
    if model.is_classifier and data.imbalanced and len(data.class_sizes) == 2:
        space |= model.unless_set("scale_pos_weight", [None, data.negatives_per_positive])
    return space


def _lightgbm_boosting(model: ModelSettings) -> str:
    """The kind of boosting, under whichever of its names LightGBM prefers."""
    kind = str(model["boosting"] or model["boost"] or model["boosting_type"]).lower()
    return "rf" if kind == "random_forest" else kind


def _lightgbm_columns(model: ModelSettings, data: DataProfile) -> SpaceDict:
    """A random forest must sample its rows or its columns."""
    space = model.linear_range("colsample_bytree", _min_column_share(data), 1.0)
    samples_rows = model["subsample_freq"] and model["subsample"] < 1
    if _lightgbm_boosting(model) == "rf" and not samples_rows:
        return {"colsample_bytree": Float(space["colsample_bytree"].low, 0.999)}
    return space


def _lightgbm_subsample(model: ModelSettings) -> SpaceDict:
    """Rows are sampled only when subsample_freq is set; goss and rf sample in their own way."""
    if {_lightgbm_boosting(model), str(model["data_sample_strategy"]).lower()} & {"goss", "rf"}:
        return {}
    if model["subsample_freq"]:
        return model.linear_range("subsample", 0.5, 1.0)
    return {"subsample_freq": [0, 1], "subsample": Float(0.5, 1.0, when={"subsample_freq": 1})}


def _rounds(model: ModelSettings, name: str, most: int) -> SpaceDict:
    return model.unless_set(name, Int(50, most, log=True))


def _l2(model: ModelSettings, name: str) -> SpaceDict:
    """A list, since a log range cannot hold the default of 0. GP and TPE make use of its order."""
    return {name: sorted({model[name] or 0.0, 0.0, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0})}


def _max_rounds(data: DataProfile) -> int:
    return 600 if data.n_rows < 5000 else 1000


def _max_leaves(data: DataProfile) -> float:
    return min(max(data.n_rows / 30, 31), 255)


def _max_leaf_size(data: DataProfile) -> float:
    return min(data.n_rows / 10, 60 if data.n_rows < 5000 else 200)


def _min_column_share(data: DataProfile) -> float:
    if data.n_columns >= 25:
        return 0.1
    return 0.3 if data.n_columns >= 6 else 0.5
