"""Partial least squares: components are found one after another, so fewer are the first of more."""

from typing import Any

import numpy as np

from orchestrator.evaluation.shortcuts import private
from orchestrator.evaluation.shortcuts.base import Inputs, Predicted, Shortcut
from orchestrator.evaluation.shortcuts.common import Predictions, Variants, answers, fit, rungs, unless_warned


class PLS(Shortcut):
    """Fits the most components, and works out the coefficients of each smaller model from them."""

    classes = ("sklearn.PLSRegression",)
    axes = ("n_components",)
    sub_model_parameter = "n_components"

    def share(self, model: Any, variants: Variants, inputs: Inputs) -> Predictions:
        sizes = rungs(variants, "n_components", most=min(np.shape(inputs.X)))
        if not sizes or model.copy is not True or not answers(model, inputs):
            return
        centred = unless_warned(lambda: _fit_and_centre(model.set_params(n_components=max(sizes)), inputs))
        if centred is None:
            return
        flat = np.ndim(inputs.y) == 1
        for size, members in sizes.items():
            coef = _coefficients(model, size)
            columns = [X @ coef.T + model.intercept_ for X in centred]
            output = Predicted({"predict": [each.ravel() if flat else each for each in columns]})
            for i in members:
                yield i, output


def _fit_and_centre(model: Any, inputs: Inputs) -> list[Any]:
    """Fit, and give the queries as `predict` has them before it applies the coefficients."""
    from sklearn.utils.validation import FLOAT_DTYPES, validate_data

    fit(model, inputs)
    queries = [validate_data(model, X, copy=True, dtype=FLOAT_DTYPES, reset=False) for X in inputs.queries]
    for X in queries:
        X -= private.pls_scales(model)[0]
    return queries


def _coefficients(model: Any, size: int) -> Any:
    """The `coef_` of a fit with `size` components. Laid out in memory as there, it rounds the same."""
    from scipy.linalg import pinv

    _, x_scale, y_scale = private.pls_scales(model)
    weights, x_loadings, y_loadings = (
        matrix[:, :size].copy() for matrix in (model.x_weights_, model.x_loadings_, model.y_loadings_)
    )
    rotations = np.dot(weights, pinv(np.dot(x_loadings.T, weights), check_finite=False))
    return (np.dot(rotations, y_loadings.T) * y_scale).T / x_scale
