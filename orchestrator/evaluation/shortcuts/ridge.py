"""Ridge: the costly product of `X` with itself does not depend on the penalty."""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from orchestrator.evaluation.folds import own
from orchestrator.evaluation.shortcuts import private
from orchestrator.evaluation.shortcuts.base import Inputs, Predicted, Shortcut
from orchestrator.evaluation.shortcuts.common import (
    Predictions,
    Variants,
    accepted,
    answers,
    unless_warned,
    weights_at_most,
)


class _Equations(NamedTuple):
    """One fold's normal equations, without the penalty, and what it takes to predict from their solution."""

    gram: Any
    right: Any
    #: With more columns than rows the equations are in the rows, and this maps back; otherwise `None`.
    rows: Any
    x_mean: Any
    y_mean: Any
    queries: list[Any]
    classes: Any


class Ridge(Shortcut):
    """Forms the normal equations once, and solves them for each `alpha` as the plain fit does.

    One eigendecomposition would be quicker still, but differs from the plain fit by the condition number
    times the rounding error, which is far above 1e-9 for one-hot columns, a small `alpha` or float32.
    """

    classes = ("sklearn.Ridge", "sklearn.RidgeClassifier")
    axes = ("alpha",)
    alone = True

    def share(self, model: Any, variants: Variants, inputs: Inputs) -> Predictions:
        valid = accepted(model, variants)
        if not valid or not _solves_directly(model, inputs):
            return
        key = (type(model).__name__, model.fit_intercept, repr(getattr(model, "class_weight", None)))
        equations = inputs.memo(key, lambda: unless_warned(lambda: _equations(model, inputs)))
        if equations is None:
            return
        for i, variant in valid.items():
            coef = _solve(equations, variant["alpha"]) if isinstance(variant["alpha"], Real) else None
            if coef is not None:
                yield i, _output(equations, coef, model.fit_intercept, inputs)


def _solves_directly(model: Any, inputs: Inputs) -> bool:
    from scipy.sparse import issparse

    if model.solver not in ("auto", "cholesky") or model.positive or not model.copy_X or issparse(inputs.X):
        return False
    several_labels = hasattr(model, "class_weight") and np.asarray(inputs.y).ndim != 1
    fits = 8 * min(np.shape(inputs.X)) ** 2 <= inputs.max_bytes
    return fits and not several_labels and weights_at_most(inputs) and answers(model, inputs)


def _equations(model: Any, inputs: Inputs) -> _Equations:
    from sklearn.utils.validation import validate_data

    weights = inputs.fit_params.get("sample_weight")
    if hasattr(model, "class_weight"):
        X, y, weights = private.ridge_classifier_data(model, inputs.X, inputs.y, weights)
    else:
        floats = [np.float64, np.float32]
        X, y = validate_data(
            model, inputs.X, inputs.y, dtype=floats, force_writeable=True, multi_output=True, y_numeric=True
        )
    X, y, x_mean, y_mean = private.centre_and_weigh(X, y, weights, model.fit_intercept)
    queries = [validate_data(model, own(query), reset=False) for query in inputs.queries]
    gram, right, rows = (X @ X.T, y, X) if X.shape[1] > X.shape[0] else (X.T @ X, X.T @ y, None)
    return _Equations(gram, right, rows, x_mean, y_mean, queries, getattr(model, "classes_", None))


def _solve(equations: _Equations, alpha: Any) -> Any:
    """The coefficients; `None` for singular or ill-conditioned equations, which the plain fit reports."""
    from scipy import linalg

    matrix = equations.gram.copy()
    matrix.flat[:: len(matrix) + 1] += matrix.dtype.type(alpha)
    try:
        solution = unless_warned(
            lambda: linalg.solve(matrix, equations.right, assume_a="pos", overwrite_a=True)
        )
    except linalg.LinAlgError:
        return None
    if solution is None:
        return None
    coef = (solution if equations.rows is None else equations.rows.T @ solution).T
    return coef.ravel() if len(coef) == 1 else coef


def _output(equations: _Equations, coef: Any, intercept: bool, inputs: Inputs) -> Predicted:
    offset = equations.y_mean - equations.x_mean @ coef.T if intercept else 0.0
    scores = [X @ coef.T + offset for X in equations.queries]
    classes = equations.classes
    if classes is None:
        return Predicted({"predict": scores})
    labels = [
        classes.take(each.argmax(axis=1) if each.ndim > 1 else (each > 0).astype(int)) for each in scores
    ]
    return Predicted({name: labels if name == "predict" else scores for name in inputs.methods}, classes)
