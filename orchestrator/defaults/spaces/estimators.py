"""What a space needs to know about an estimator: its class, its parameters, and the models inside it."""

import math
from collections.abc import Callable, Container
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from orchestrator.defaults.spaces.data import DataProfile, seeded_clone
from orchestrator.protocols import Estimator
from searchers import Float, Int

#: A space as users write it: a dimension or a list of values, by parameter name.
SpaceDict = dict[str, Any]

_LIBRARIES = ("sklearn", "lightgbm", "xgboost")
#: Wrappers whose inner model is not tuned. A frozen model ignores its parameters, AdaBoost needs a weak
#: model, and RANSAC fits only a handful of rows.
_OPAQUE_WRAPPERS = ("FrozenEstimator", "BaseWeightBoosting", "RANSACRegressor")
#: Wrappers that cross-validate their model even with `cv=None`.
_CV_WRAPPERS = (
    "CalibratedClassifierCV",
    "TunedThresholdClassifierCV",
    "StackingClassifier",
    "StackingRegressor",
)
_ENSEMBLES = ("VotingClassifier", "VotingRegressor", "StackingClassifier", "StackingRegressor")


class ModelSettings:
    """One estimator's parameters, beside the defaults of its library class `base`.

    The methods that return a `SpaceDict` each give a part of a space. Join those with `|`.
    """

    def __init__(self, estimator: Estimator, base: type) -> None:
        self.is_classifier: bool = is_classifier(estimator)
        self._defaults = base().get_params(deep=False)
        self._params = self._defaults | estimator.get_params(deep=False)

    def __getitem__(self, name: str) -> Any:
        return self._params.get(name)

    def default(self, name: str) -> Any:
        """The installed library's default for this setting."""
        return self._defaults.get(name)

    def changed(self, name: str) -> bool:
        """Whether the user gave this setting a value other than the library's default."""
        return repr(self[name]) != repr(self.default(name))

    def unless_set(self, name: str, values: Any) -> SpaceDict:
        """Tune a parameter only if the user left it at its default. This suits methods and sizes."""
        return {} if self.changed(name) else {name: values}

    def log_range(self, name: str, low: float, high: float) -> SpaceDict:
        """A log range with round bounds, widened up to 100-fold to include the estimator's own value."""
        low, high = round_down(low), round_up(high)
        own = self[name]
        if isinstance(own, Real) and low / 100 <= float(own) <= high * 100:
            low, high = min(low, float(own)), max(high, float(own))
        return {name: Float(low, high, log=True)}

    def linear_range(self, name: str, low: float, high: float, when: SpaceDict | None = None) -> SpaceDict:
        """A linear range, widened to include the estimator's own value."""
        own = self[name]
        if isinstance(own, float):
            low, high = min(low, own), max(high, own)
        return {name: Float(low, high, when=when)}

    def int_range(self, name: str, low: int, high: float) -> SpaceDict:
        """A log range of integers, widened to include the estimator's own value."""
        own, top = self[name], max(int(high), low + 1)
        if isinstance(own, Integral) and int(own) > 0:
            low, top = min(low, int(own)), max(top, int(own))
        return {name: Int(low, top, log=True)}

    def class_weight(self, data: DataProfile) -> SpaceDict:
        """Try with and without class weights, which help recall and macro F1 but harm log loss."""
        if self.is_classifier and data.imbalanced:
            return self.unless_set("class_weight", [None, "balanced"])
        return {}


def up_to(high: int, *, log: bool) -> Int | list[int]:
    """The integers from 1 to a hard limit that the data sets. The range is never widened."""
    return Int(1, high, log=log) if high > 1 else [1]


def round_down(value: float) -> float:
    return _one_digit(value * (1 + 1e-6), math.floor)


def round_up(value: float) -> float:
    return _one_digit(value * (1 - 1e-6), math.ceil)


def _one_digit(value: float, direction: Callable[[float], int]) -> float:
    exponent = math.floor(math.log10(value))
    return float(f"{direction(value / 10.0**exponent)}e{exponent}")


def known_class(estimator: object, names: Container[str]) -> type | None:
    """The estimator's nearest ancestor among the named classes of scikit-learn, LightGBM and XGBoost.

    Classes are matched by name, so that the optional libraries are never imported.
    """
    for cls in type(estimator).__mro__:
        if cls.__name__ in names and cls.__module__.partition(".")[0] in _LIBRARIES:
            return cls
    return None


def inner_models(estimator: Any, data: DataProfile) -> list[tuple[str, Any, DataProfile]]:
    """The parameter name, estimator and data of each model directly inside `estimator`."""
    if not hasattr(estimator, "get_params") or known_class(estimator, _OPAQUE_WRAPPERS):
        return []
    params = estimator.get_params(deep=False)
    if params.keys() & {"space", "param_grid", "param_distributions"}:
        return []  # A search overwrites its model's parameters.
    if known_class(estimator, ("Pipeline",)):
        *earlier, (name, last) = estimator.steps
        steps = tuple(step for _, step in earlier if hasattr(step, "transform"))
        return [(name, last, replace(data, steps=data.steps + steps))]
    if known_class(estimator, ("TransformedTargetRegressor",)):
        return [("regressor", estimator.regressor, _with_transformed_target(estimator, data))]
    if known_class(estimator, ("BaseBagging",)):
        data = _in_one_bag(estimator, data)
    else:
        data = replace(data, n_rows=max(1, int(data.n_rows * _share_of_rows(estimator, params, data))))
    if known_class(estimator, _ENSEMBLES) and "estimators" in params:
        return [(name, member, data) for name, member in params["estimators"]]
    return [("estimator", params["estimator"], data)] if params.get("estimator") is not None else []


def _share_of_rows(estimator: Estimator, params: dict[str, Any], data: DataProfile) -> float:
    """The smallest share of its training rows that a wrapper gives to one fit of its model."""
    cv = params.get("cv")
    if isinstance(cv, float):
        return 1 - cv
    if isinstance(cv, Integral):
        return 1 - 1 / int(cv)
    if cv is not None:
        return 0.5
    if known_class(estimator, _CV_WRAPPERS):
        return 0.8
    if known_class(estimator, ("OneVsOneClassifier",)) and data.class_sizes:
        return 0.8 * sum(data.class_sizes[-2:]) / sum(data.class_sizes)
    return 1.0


def _in_one_bag(bagging: Any, data: DataProfile) -> DataProfile:
    """The data of one member. The built-in space may halve its rows, and the user may have left it fewer."""
    n_rows = max(1, min(_count(bagging.max_samples, data.n_rows), data.n_rows // 2))
    data = replace(data, n_rows=n_rows, most_rows=_count(bagging.max_samples, data.most_rows))
    if isinstance(bagging.max_features, Integral) or bagging.max_features != 1:
        columns = _count(bagging.max_features, data.n_columns)
        data = replace(data, most_columns=min(columns, data.most_columns))
    return data


def _count(size: Any, total: int) -> int:
    """To scikit-learn an integer is a count, a float is a share, and None is all."""
    if isinstance(size, Integral):
        return int(size)
    return max(1, int(float(size) * total)) if isinstance(size, Real) else total


def _with_transformed_target(wrapper: Any, data: DataProfile) -> DataProfile:
    if data.y is None or (wrapper.transformer is None and wrapper.func is None):
        return data
    y = np.asarray(data.y, dtype=float)
    table = y.reshape(len(y), -1)
    changed = wrapper.func(table) if wrapper.func else seeded_clone(wrapper.transformer).fit_transform(table)
    return replace(data, y=np.asarray(changed).reshape(y.shape))
