"""What a family's function is given, and the helpers with which it writes a space."""

import math
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

from sklearn.base import is_classifier

from orchestrator.defaults.spaces.data import Data
from searchers import Float, Int

Dimensions = dict[str, Any]


class Model:
    """One estimator's settings. Its methods each give a piece of a space, to be joined with `|`."""

    def __init__(self, estimator: Any, base: type) -> None:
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

    def unless_set(self, name: str, values: Any) -> Dimensions:
        """A choice of method or size: tuned only if the user has not made it."""
        return {} if self.changed(name) else {name: values}

    def log(self, name: str, low: float, high: float) -> Dimensions:
        """A log range with round ends, stretched to the estimator's own value if that is within 100 times."""
        low, high = round_down(low), round_up(high)
        own = self[name]
        if isinstance(own, Real) and low / 100 <= float(own) <= high * 100:
            low, high = min(low, float(own)), max(high, float(own))
        return {name: Float(low, high, log=True)}

    def linear(self, name: str, low: float, high: float, when: Dimensions | None = None) -> Dimensions:
        """A linear range, stretched to the estimator's own value."""
        own = self[name]
        if isinstance(own, float):
            low, high = min(low, own), max(high, own)
        return {name: Float(low, high, when=when)}

    def count(self, name: str, low: int, high: float) -> Dimensions:
        """A log range of whole numbers, stretched to the estimator's own value."""
        own, top = self[name], max(int(high), low + 1)
        if isinstance(own, Integral) and int(own) > 0:
            low, top = min(low, int(own)), max(top, int(own))
        return {name: Int(low, top, log=True)}

    def class_weight(self, data: Data) -> Dimensions:
        """Reweighting is a choice to test: it helps recall and macro F1, and harms log loss."""
        if self.is_classifier and data.imbalanced:
            return self.unless_set("class_weight", [None, "balanced"])
        return {}


Family = Callable[[Model, Data], Dimensions]


def up_to(high: int, *, log: bool) -> Any:
    """The whole numbers from 1 to a limit that the data sets, and that no setting may stretch."""
    return Int(1, high, log=log) if high > 1 else [1]


def round_down(value: float) -> float:
    return _one_digit(value * (1 + 1e-6), math.floor)


def round_up(value: float) -> float:
    return _one_digit(value * (1 - 1e-6), math.ceil)


def _one_digit(value: float, direction: Callable[[float], int]) -> float:
    exponent = math.floor(math.log10(value))
    return float(f"{direction(value / 10.0**exponent)}e{exponent}")
