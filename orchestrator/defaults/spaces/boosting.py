"""Boosted trees: scikit-learn's, LightGBM's and XGBoost's.

Each space has the few settings that matter (rounds, step, tree size, leaf size, sampling and L2), since
a search of 50 trials learns little about more.
"""

from sklearn.tree import BaseDecisionTree, DecisionTreeClassifier, DecisionTreeRegressor

from orchestrator.defaults.spaces.data import Data
from orchestrator.defaults.spaces.model import Dimensions, Model
from searchers import Float, Int

# LightGBM reads these before the scikit-learn names, so a user who gave one has fixed that setting.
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


def adaboost(model: Model, data: Data) -> Dimensions:
    space = _rounds(model, "n_estimators", 400) | model.log("learning_rate", 0.03, 1.5)
    if model["estimator"] is None:
        tree = DecisionTreeClassifier if model.is_classifier else DecisionTreeRegressor
        depths = (2, 3, 5) if model.is_classifier else (5, 8, 12)
        space["estimator"] = [None, *(tree(max_depth=depth) for depth in depths)]
    elif isinstance(model["estimator"], BaseDecisionTree) and model["estimator"].max_depth is None:
        space["estimator__max_depth"] = Int(1, 8)
    if not model.is_classifier:
        space |= model.unless_set("loss", ["linear", "square", "exponential"])
    return space


def gradient_boosting(model: Model, data: Data) -> Dimensions:
    return (
        _rounds(model, "n_estimators", 500)
        | model.log("learning_rate", 0.02, 0.3)
        | model.count("max_depth", 2, 8)
        | model.count("min_samples_leaf", 1, _largest_leaf(data))
        | model.linear("subsample", 0.5, 1.0)
        | model.unless_set("max_features", [None, 0.5, "sqrt"])
    )


def hist_boosting(model: Model, data: Data) -> Dimensions:
    return (
        _rounds(model, "max_iter", _most_rounds(data))
        | model.log("learning_rate", 0.02, 0.3)
        | model.count("max_leaf_nodes", 3, _most_leaves(data))
        | model.count("min_samples_leaf", 2, _largest_leaf(data))
        | model.linear("max_features", _fewest_columns(data), 1.0)
        | _l2(model, "l2_regularization")
        | model.class_weight(data)
    )


def lightgbm(model: Model, data: Data) -> Dimensions:
    space = (
        _rounds(model, "n_estimators", _most_rounds(data))
        | ({} if model["boosting_type"] == "rf" else model.log("learning_rate", 0.02, 0.3))
        | model.count("num_leaves", 3, _most_leaves(data))
        | model.count("min_child_samples", 2, _largest_leaf(data))
        | model.linear("colsample_bytree", _fewest_columns(data), 1.0)
        | _l2(model, "reg_lambda")
        | _lightgbm_rows(model)
        | model.class_weight(data)
    )
    fixed = {k for k, names in _LIGHTGBM_ALIASES.items() if any(model[n] is not None for n in names.split())}
    if "subsample_freq" in fixed:
        fixed.add("subsample")
    return {name: values for name, values in space.items() if name not in fixed}


def xgboost(model: Model, data: Data) -> Dimensions:
    rounds = _rounds(model, "n_estimators", _most_rounds(data))
    if model["booster"] == "gblinear":
        return rounds | model.log("reg_lambda", 1e-5, 10) | model.log("reg_alpha", 1e-6, 0.1)
    return (
        rounds
        | (model.log("learning_rate", 0.02, 0.3) if model["eta"] is None else {})
        | _xgboost_tree(model, data)
        | model.linear("colsample_bytree", _fewest_columns(data), 1.0)
        | model.log("reg_lambda", 0.03, 30)
    )


def xgboost_forest(model: Model, data: Data) -> Dimensions:
    """One round of many trees: the step must stay at 1, and the trees need depth."""
    return (
        _xgboost_tree(model, data)
        | model.count("max_depth", 4, 14)
        | model.linear("colsample_bynode", 0.1, 1.0)
    )


def _xgboost_tree(model: Model, data: Data) -> Dimensions:
    """A row adds 1 to a leaf's weight in regression, and at most a quarter in classification."""
    low, high = (0.1, _largest_leaf(data) / 10) if model.is_classifier else (1, _largest_leaf(data))
    space = (
        model.count("max_depth", 2, 8 if data.rows < 5000 else 10)
        | model.log("min_child_weight", low, max(high, 2))
        | model.linear("subsample", 0.5, 1.0)
    )
    if model.is_classifier and data.imbalanced and len(data.class_sizes) == 2:
        space |= model.unless_set("scale_pos_weight", [None, data.negatives_per_positive])
    return space


def _lightgbm_rows(model: Model) -> Dimensions:
    """Rows are sampled only when subsample_freq is set; goss and rf sample in their own way."""
    if {model["boosting_type"], model["boosting"], model["data_sample_strategy"]} & {"goss", "rf"}:
        return {}
    if model["subsample_freq"]:
        return model.linear("subsample", 0.5, 1.0)
    return {"subsample_freq": [0, 1], "subsample": Float(0.5, 1.0, when={"subsample_freq": 1})}


def _rounds(model: Model, name: str, most: int) -> Dimensions:
    return model.unless_set(name, Int(50, most, log=True))


def _l2(model: Model, name: str) -> Dimensions:
    """A ladder, since a log range cannot hold the default of 0. Searchers use the order of numbers."""
    return {name: sorted({model[name] or 0.0, 0.0, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0})}


def _most_rounds(data: Data) -> int:
    return 600 if data.rows < 5000 else 1000


def _most_leaves(data: Data) -> float:
    return min(max(data.rows / 30, 31), 255)


def _largest_leaf(data: Data) -> float:
    return min(data.rows / 10, 60 if data.rows < 5000 else 200)


def _fewest_columns(data: Data) -> float:
    return 0.1 if data.width >= 25 else 0.3 if data.width >= 6 else 0.5
