"""Built-in search spaces. To add one, write a function like those in `neighbours.py`, and list it below."""

from typing import Any

from orchestrator.defaults.spaces import bayes, boosting, kernels, linear, neighbours, neural, trees
from orchestrator.defaults.spaces.data import Data
from orchestrator.defaults.spaces.implied import implied_values
from orchestrator.defaults.spaces.lineage import known_class
from orchestrator.defaults.spaces.model import Dimensions, Family, Model
from orchestrator.defaults.spaces.unknown import no_space_message
from orchestrator.defaults.spaces.wrappers import inner_models
from orchestrator.evaluation.sklearn_private import count_rows
from searchers import Choice, Float, Int

__all__ = ["default_space", "has_built_in_space", "own_settings"]

# Class names; a subclass gets the space of its nearest listed ancestor.
_LISTED: dict[Family, str] = {
    kernels.svc: "SVC",
    kernels.svr: "SVR",
    kernels.nu_svc: "NuSVC",
    kernels.nu_svr: "NuSVR",
    kernels.kernel_ridge: "KernelRidge",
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
    neighbours.k_neighbours: "KNeighborsClassifier KNeighborsRegressor",
    bayes.gaussian: "GaussianNB",
    bayes.counts: "MultinomialNB BernoulliNB CategoricalNB",
    bayes.complement: "ComplementNB",
    bayes.linear_discriminant: "LinearDiscriminantAnalysis",
    trees.tree: "DecisionTreeClassifier DecisionTreeRegressor",
    trees.forest: "RandomForestClassifier RandomForestRegressor ExtraTreesClassifier ExtraTreesRegressor",
    trees.bagging: "BaggingClassifier BaggingRegressor",
    boosting.adaboost: "AdaBoostClassifier AdaBoostRegressor",
    boosting.gradient_boosting: "GradientBoostingClassifier GradientBoostingRegressor",
    boosting.hist_boosting: "HistGradientBoostingClassifier HistGradientBoostingRegressor",
    boosting.lightgbm: "LGBMClassifier LGBMRegressor LGBMRanker",
    boosting.xgboost: "XGBClassifier XGBRegressor XGBRanker",
    boosting.xgboost_forest: "XGBRFClassifier XGBRFRegressor",
    neural.mlp: "MLPClassifier MLPRegressor",
}
FAMILIES = {name: family for family, names in _LISTED.items() for name in names.split()}


def default_space(estimator: Any, X: Any, y: Any = None, *, n_train: int | None = None) -> dict[str, Any]:
    """The built-in space for an estimator, with bounds that fit the data, as a dict to print or edit.

    The model may be inside pipelines and wrappers. `y` adds class weights and the target's scale.
    `n_train` is the number of rows in the smallest training fold; by default, that of five folds.
    """
    data = _data(estimator, X, y, n_train)
    space = _space(estimator, data)
    if not space:
        raise ValueError(no_space_message(estimator, data))
    return space


def has_built_in_space(estimator: Any, X: Any, y: Any) -> bool:
    try:
        return bool(_space(estimator, _data(estimator, X, y, None)))
    except Exception:  # It has one, and the search will report why that cannot be made.
        return True


def own_settings(estimator: Any, X: Any, y: Any = None, *, n_train: int | None = None) -> dict[str, Any]:
    """`get_params()`, with numbers in place of the words and Nones that stand for one.

    A range cannot hold `gamma="scale"` or XGBoost's unset values. With these, `Space.match` still finds
    the point that behaves like the untuned estimator.
    """
    return dict(estimator.get_params()) | implied_values(estimator, _data(estimator, X, y, n_train))


def _data(estimator: Any, X: Any, y: Any, n_train: int | None) -> Data:
    if isinstance(estimator, type):
        raise TypeError(f"Pass an estimator, not its class: {estimator.__name__}(), with the brackets.")
    rows = count_rows(X)
    if y is not None and count_rows(y) != rows:
        raise ValueError(f"X has {rows} rows and y has {count_rows(y)}; they must have the same number.")
    if n_train is None:
        n_train = rows * 4 // 5
    if not 1 <= n_train <= rows:
        raise ValueError(f"A training fold must have from 1 to all {rows} rows of X; got n_train={n_train}.")
    return Data(X, y, n_train)


def _space(estimator: Any, data: Data) -> Dimensions:
    space: Dimensions = {}
    if base := known_class(estimator, FAMILIES):
        # A subclass may hide some of its parent's parameters.
        settable = estimator.get_params(deep=True)
        whole = FAMILIES[base.__name__](Model(estimator, base), data)
        space = {k: v for k, v in whole.items() if all(name in settable for name in (k, *_parents(v)))}
    for prefix, inner, its_data in inner_models(estimator, data):
        space |= {f"{prefix}__{k}": _prefixed(v, prefix) for k, v in _space(inner, its_data).items()}
    return space


def _parents(values: Any) -> Dimensions:
    return dict(values.when or {}) if isinstance(values, Float | Int | Choice) else {}


def _prefixed(values: Any, prefix: str) -> Any:
    """A conditional dimension names its parent, which moves under the same prefix."""
    when = {f"{prefix}__{name}": wanted for name, wanted in _parents(values).items()}
    if not when:
        return values
    if isinstance(values, Choice):
        return Choice(values.values, when=when)
    return type(values)(values.low, values.high, values.log, values.step, when=when)
