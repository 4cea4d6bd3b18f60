"""Built-in search spaces.

To add one, write a function like `other.k_neighbours`, and add a row for it to `_CLASS_NAMES`.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

from orchestrator.defaults.spaces import linear, other, trees
from orchestrator.defaults.spaces.data import DataProfile
from orchestrator.defaults.spaces.estimators import (
    ModelSettings,
    SpaceDict,
    inner_models,
    known_class,
    round_down,
    round_up,
)
from orchestrator.evaluation.sklearn_private import count_rows
from orchestrator.protocols import ArrayLike, Estimator
from searchers import Choice, Float, Int, Space
from searchers.dimensions import is_number

__all__ = ["default_space", "has_built_in_space", "own_settings", "untuned_candidate"]

#: The classes that each function makes the space for. A subclass gets that of its nearest listed ancestor.
_CLASS_NAMES: dict[Callable[[ModelSettings, DataProfile], SpaceDict], str] = {
    linear.logistic: "LogisticRegression",
    linear.linear_svc: "LinearSVC",
    linear.linear_svr: "LinearSVR",
    linear.ridge: "Ridge RidgeClassifier",
    linear.huber: "HuberRegressor",
    linear.lasso: "Lasso LassoLars MultiTaskLasso",
    linear.elastic_net: "ElasticNet MultiTaskElasticNet",
    linear.quantile: "QuantileRegressor",
    linear.glm: "PoissonRegressor GammaRegressor TweedieRegressor",
    linear.sgd: "SGDClassifier SGDRegressor",
    linear.pls: "PLSRegression",
    trees.tree: "DecisionTreeClassifier DecisionTreeRegressor",
    trees.forest: "RandomForestClassifier RandomForestRegressor ExtraTreesClassifier ExtraTreesRegressor",
    trees.bagging: "BaggingClassifier BaggingRegressor",
    trees.adaboost: "AdaBoostClassifier AdaBoostRegressor",
    trees.gradient_boosting: "GradientBoostingClassifier GradientBoostingRegressor",
    trees.hist_boosting: "HistGradientBoostingClassifier HistGradientBoostingRegressor",
    trees.lightgbm: "LGBMClassifier LGBMRegressor LGBMRanker",
    trees.xgboost: "XGBClassifier XGBRegressor XGBRanker",
    trees.xgboost_forest: "XGBRFClassifier XGBRFRegressor",
    other.svc: "SVC",
    other.svr: "SVR",
    other.nu_svc: "NuSVC",
    other.nu_svr: "NuSVR",
    other.kernel_ridge: "KernelRidge",
    other.k_neighbours: "KNeighborsClassifier KNeighborsRegressor",
    other.gaussian_nb: "GaussianNB",
    other.discrete_nb: "MultinomialNB BernoulliNB CategoricalNB",
    other.complement_nb: "ComplementNB",
    other.linear_discriminant: "LinearDiscriminantAnalysis",
    other.mlp: "MLPClassifier MLPRegressor",
}
SPACE_BY_CLASS = {name: function for function, names in _CLASS_NAMES.items() for name in names.split()}

#: What XGBoost's tree booster uses for a parameter that is None.
_XGBOOST_DEFAULTS = {
    "n_estimators": 100,
    "learning_rate": 0.3,
    "max_depth": 6,
    "min_child_weight": 1.0,
    "subsample": 1.0,
    "colsample_bytree": 1.0,
    "reg_lambda": 1.0,
}
_NEVER_TUNED = ("random_state", "verbose", "n_jobs", "copy", "copy_X", "copy_X_train", "warm_start", "tol")


def default_space(
    estimator: Estimator, X: ArrayLike, y: ArrayLike | None = None, *, n_train: int | None = None
) -> dict[str, Any]:
    """Return the built-in search space for an estimator, with bounds that suit the data.

    Parameters
    ----------
    estimator : estimator
        The model. It may be inside pipelines, wrappers, and voting or stacking ensembles.
    X : array-like
        The training data. Its size and scale, after any earlier pipeline steps, set the bounds.
    y : array-like, optional
        The target. With it, ranges follow a numeric target's scale, and imbalanced classes add class
        weights to the space.
    n_train : int, optional
        The number of rows in the smallest training fold. The default is four fifths of `X`.

    Returns
    -------
    dict
        A `Float`, an `Int` or a list of values for each parameter. Edit it or pass it to `SearchCV`.

    Raises
    ------
    ValueError
        If the estimator has no built-in space. The message shows how to write one.
    """
    data = _profile(estimator, X, y, n_train)
    space = _space(estimator, data)
    if not space:
        raise ValueError(_no_space_message(estimator, data))
    return space


def has_built_in_space(estimator: Estimator, X: ArrayLike, y: ArrayLike | None) -> bool:
    try:
        return bool(_space(estimator, _profile(estimator, X, y, None)))
    except Exception:  # It has one that cannot be made for this data. The search will report why.
        return True


def own_settings(
    estimator: Estimator, X: ArrayLike, y: ArrayLike | None = None, *, n_train: int | None = None
) -> dict[str, Any]:
    """`get_params()`, with numbers in place of the strings and Nones that stand for one.

    A range cannot hold `gamma="scale"` or XGBoost's unset values. With the numbers, `Space.match` still
    finds the point that behaves like the untuned estimator. The number for `gamma` is only an estimate.
    """
    settings = dict(estimator.get_params())
    for prefix, model, data in _models(estimator, _profile(estimator, X, y, n_train)):
        implied = _xgboost_defaults(model) | _estimated_gamma(model, data)
        settings |= {prefix + name: value for name, value in implied.items()}
    return settings


def untuned_candidate(
    estimator: Estimator, space: Space, X: ArrayLike, y: ArrayLike | None, *, n_train: int
) -> dict[str, Any] | None:
    """The point of its built-in space that is exactly the estimator as given, or else `{}`.

    None if the estimator as given cannot be fitted on this data.
    """
    settings = dict(estimator.get_params())
    for prefix, model, data in _models(estimator, _profile(estimator, X, y, n_train)):
        if _exceeds_the_data(model, data):
            return None
        settings |= {prefix + name: value for name, value in _xgboost_defaults(model).items()}
    return space.match(settings) or {}


def _profile(estimator: Estimator, X: ArrayLike, y: ArrayLike | None, n_train: int | None) -> DataProfile:
    if isinstance(estimator, type):
        raise TypeError(f"Pass an estimator, not its class: {estimator.__name__}(), with the brackets.")
    rows = count_rows(X)
    if y is not None and count_rows(y) != rows:
        raise ValueError(f"X has {rows} rows and y has {count_rows(y)}; they must have the same number.")
    if n_train is None:
        n_train = rows * 4 // 5
    if not 1 <= n_train <= rows:
        raise ValueError(f"A training fold must have from 1 to all {rows} rows of X; got n_train={n_train}.")
    return DataProfile(X, y, n_train, most_rows=n_train)


def _space(estimator: Estimator, data: DataProfile) -> SpaceDict:
    """The estimator's own space, joined with those of the models inside it."""
    space: SpaceDict = {}
    if base := known_class(estimator, SPACE_BY_CLASS):
        # A subclass may hide some of its parent's parameters.
        settable = estimator.get_params(deep=True)
        for name, values in SPACE_BY_CLASS[base.__name__](ModelSettings(estimator, base), data).items():
            if all(needed in settable for needed in (name, *_conditions(values))):
                space[name] = values
    for prefix, inner, inner_data in inner_models(estimator, data):
        for name, values in _space(inner, inner_data).items():
            space[f"{prefix}__{name}"] = _with_prefix(values, prefix)
    return space


def _conditions(values: object) -> dict[str, Any]:
    return dict(values.when or {}) if isinstance(values, Float | Int | Choice) else {}


def _with_prefix(values: Any, prefix: str) -> Any:
    """Prefix the parameter names in a dimension's `when=`."""
    when = {f"{prefix}__{name}": wanted for name, wanted in _conditions(values).items()}
    if not when:
        return values
    if isinstance(values, Choice):
        return Choice(values.values, when=when)
    return type(values)(values.low, values.high, values.log, values.step, when=when)


def _models(estimator: Any, data: DataProfile, prefix: str = "") -> Iterator[tuple[str, Any, DataProfile]]:
    """The estimator and the models at any depth inside it, each with its parameters' prefix and its data."""
    yield prefix, estimator, data
    for name, inner, inner_data in inner_models(estimator, data):
        yield from _models(inner, inner_data, f"{prefix}{name}__")


def _xgboost_defaults(model: Any) -> dict[str, float]:
    if not known_class(model, ("XGBModel",)) or model.booster == "gblinear":
        return {}
    return {name: value for name, value in _XGBOOST_DEFAULTS.items() if getattr(model, name) is None}


def _estimated_gamma(model: Any, data: DataProfile) -> dict[str, float]:
    if not known_class(model, ("BaseLibSVM", "KernelRidge")) or model.gamma not in ("scale", "auto", None):
        return {}
    variance = data.pooled_variance if model.gamma == "scale" else 1.0
    return {"gamma": float(f"{1 / (data.n_columns * variance):.4g}")}


def _exceeds_the_data(model: Any, data: DataProfile) -> bool:
    """Whether a setting is beyond a hard limit that the data sets, and that the built-in space keeps to."""
    if known_class(model, ("KNeighborsClassifier", "KNeighborsRegressor")):
        return is_number(model.n_neighbors) and model.n_neighbors > data.most_rows
    if known_class(model, ("PLSRegression",)):
        return is_number(model.n_components) and model.n_components > min(
            data.most_rows, data.n_columns, data.most_columns
        )
    if known_class(model, ("NuSVC",)) and (sizes := data.class_sizes):
        return is_number(model.nu) and model.nu > 2 * sizes[-1] / (sizes[0] + sizes[-1])
    return False


def _no_space_message(estimator: Estimator, data: DataProfile) -> str:
    """An error message with an example space, written in the innermost model's own parameters."""
    prefix = ""
    while models := inner_models(estimator, data):
        name, inner, _ = models[0]
        if not hasattr(inner, "get_params"):
            break
        estimator = inner
        prefix += f"{name}__"
    title = type(estimator).__name__
    if not hasattr(estimator, "get_params"):
        return f"There is no built-in space for {title}, which lacks get_params. Is it an estimator?"
    own = estimator.get_params(deep=False)
    params = {prefix + name: value for name, value in own.items() if name not in _NEVER_TUNED}
    if not params:
        return f"There is no built-in space for {title}, and it has no parameters to tune."
    numbers_first = sorted(params, key=lambda name: type(params[name]) not in (int, float))
    example = ", ".join(f"{name!r}: {_example_values(params[name])}" for name in numbers_first[:3])
    return (
        f"There is no built-in space for {title} with these settings, so pass one. For example:\n\n"
        "    from orchestrator import SearchCV, Float, Int\n"
        f"    SearchCV(estimator, {{{example}}})\n\n"
        f"Use Float or Int for a range, and a list for choices. The parameters are: {', '.join(params)}."
    )


def _example_values(value: object) -> str:
    if isinstance(value, bool):
        return "[False, True]"
    if isinstance(value, int) and value > 0:
        return f"Int({max(1, value // 4)}, {value * 4})"
    if isinstance(value, float) and 0 < value < math.inf:
        return f"Float({round_down(value / 10)}, {round_up(value * 10)}, log=True)"
    return f"[{value!r}, ...]"
