"""Every private name of scikit-learn that a shortcut relies on."""

from collections.abc import Mapping
from typing import Any


def accepts(model: Any, params: Mapping[str, Any]) -> bool:
    """Whether `fit` would pass these parameter values."""
    from sklearn.utils._param_validation import InvalidParameterError, validate_parameter_constraints

    try:
        validate_parameter_constraints(model._parameter_constraints, params, type(model).__name__)
    except InvalidParameterError:
        return False
    return True


def forest_input(forest: Any, X: Any) -> Any:
    """`X`, checked and converted as a fitted forest does before it asks its trees."""
    return forest._validate_X_predict(X)


def pls_scales(pls: Any) -> tuple[Any, Any, Any]:
    """A fitted PLS model's column means of `X`, and its scales of `X` and of `y`."""
    return pls._x_mean, pls._x_std, pls._y_std
