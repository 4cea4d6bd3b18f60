"""Linear models: ridge, partial least squares, and naive Bayes on counts."""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse
from sklearn.utils.validation import validate_data

from orchestrator.evaluation.cache import safe_copy
from orchestrator.evaluation.shortcuts import private
from orchestrator.evaluation.shortcuts.base import (
    FoldInputs,
    Outputs,
    Predicted,
    Shortcut,
    Variants,
    fit,
    group_by_size,
    has_methods,
    only_weights,
    predict,
    unless_warned,
    valid_variants,
)


class RidgeShortcut(Shortcut):
    """Forms the normal equations once, and solves them for each `alpha` as a plain fit does.

    One eigendecomposition would be quicker still, but differs from a plain fit by the condition number
    times the rounding error, which is far above 1e-9 for one-hot columns, a small `alpha` or float32.
    """

    classes = ("sklearn.Ridge", "sklearn.RidgeClassifier")
    axes = ("alpha",)
    uses_cache = True

    def share(self, model: Any, variants: Variants, inputs: FoldInputs) -> Outputs:
        valid = valid_variants(model, variants)
        if not valid or not self._applies(model, inputs):
            return
        key = (type(model).__name__, model.fit_intercept, repr(getattr(model, "class_weight", None)))
        equations = inputs.memo(key, lambda: unless_warned(lambda: _normal_equations(model, inputs)))
        if equations is None:
            return
        for i, variant in valid.items():
            if not isinstance(variant["alpha"], Real):  # An array, with one for each target.
                continue
            coef = equations.solve(variant["alpha"])
            if coef is not None:
                with inputs.stopwatch.charging("own score"):
                    output = equations.predict(coef, model.fit_intercept, inputs.methods)
                yield i, output

    def _applies(self, model: Any, inputs: FoldInputs) -> bool:
        if model.solver not in ("auto", "cholesky") or model.positive or not model.copy_X:
            return False
        multilabel = hasattr(model, "class_weight") and np.asarray(inputs.y).ndim != 1
        if multilabel or sparse.issparse(inputs.X):
            return False
        gram_bytes = 8 * min(np.shape(inputs.X)) ** 2
        return gram_bytes <= inputs.max_bytes and only_weights(inputs) and has_methods(model, inputs)


class _NormalEquations(NamedTuple):
    """One fold's normal equations, without the penalty, and what it takes to predict from their solution."""

    gram: np.ndarray
    right_side: np.ndarray
    #: With more columns than rows the dual is solved, and this maps its solution back. Otherwise None.
    dual_X: np.ndarray | None
    x_mean: np.ndarray
    y_mean: np.ndarray
    X_scored: list[np.ndarray]
    classes: np.ndarray | None

    def solve(self, alpha: Real) -> Any:
        """The coefficients; None for singular or ill-conditioned equations, which a plain fit reports."""
        matrix = self.gram.copy()
        matrix.flat[:: len(matrix) + 1] += matrix.dtype.type(alpha)
        try:
            solution = unless_warned(
                lambda: linalg.solve(matrix, self.right_side, assume_a="pos", overwrite_a=True)
            )
        except linalg.LinAlgError:
            return None
        if solution is None:
            return None
        coef = solution.T if self.dual_X is None else (self.dual_X.T @ solution).T
        return coef.ravel() if len(coef) == 1 else coef

    def predict(self, coef: np.ndarray, fit_intercept: bool, methods: frozenset[str]) -> Predicted:
        intercept = self.y_mean - self.x_mean @ coef.T if fit_intercept else 0.0
        scores = [X @ coef.T + intercept for X in self.X_scored]
        if self.classes is None:
            return Predicted({"predict": scores})
        winners = [each.argmax(axis=1) if each.ndim > 1 else (each > 0).astype(int) for each in scores]
        labels = [self.classes.take(each) for each in winners]
        return Predicted({name: labels if name == "predict" else scores for name in methods}, self.classes)


def _normal_equations(model: Any, inputs: FoldInputs) -> _NormalEquations | None:
    weights = inputs.fit_params.get("sample_weight")
    if hasattr(model, "class_weight"):
        X, y, weights = private.ridge_classifier_data(model, inputs.X, inputs.y, weights)
        if X.dtype == np.float16:  # A plain fit centers in that type, and then solves in a wider one.
            return None
    else:
        floats = [np.float64, np.float32]
        X, y = validate_data(
            model, inputs.X, inputs.y, dtype=floats, force_writeable=True, multi_output=True, y_numeric=True
        )
    X, y, x_mean, y_mean = private.center_and_weight(X, y, weights, model.fit_intercept)
    with inputs.stopwatch.charging("shared score"):
        X_scored = [validate_data(model, safe_copy(each), reset=False) for each in inputs.X_scored]
    classes = getattr(model, "classes_", None)
    if X.shape[1] > X.shape[0]:
        return _NormalEquations(X @ X.T, y, X, x_mean, y_mean, X_scored, classes)
    return _NormalEquations(X.T @ X, X.T @ y, None, x_mean, y_mean, X_scored, classes)


class PLSShortcut(Shortcut):
    """Fits the most components. They are found one after another, so a smaller model has the first ones."""

    classes = ("sklearn.PLSRegression",)
    axes = ("n_components",)
    sub_model_parameter = "n_components"

    def share(self, model: Any, variants: Variants, inputs: FoldInputs) -> Outputs:
        sizes = group_by_size(variants, "n_components", most=min(np.shape(inputs.X)))
        if not sizes or model.copy is not True or not has_methods(model, inputs):
            return
        model.set_params(n_components=max(sizes))
        centered = unless_warned(lambda: self._fit_and_center(model, inputs))
        if centered is None:
            return
        flat = np.ndim(inputs.y) == 1
        for size, indices in sizes.items():
            coef = self._coefficients(model, size)
            with inputs.stopwatch.charging("own score"):
                columns = [X @ coef.T + model.intercept_ for X in centered]
            output = Predicted({"predict": [each.ravel() if flat else each for each in columns]})
            for i in indices:
                yield i, output

    def _fit_and_center(self, model: Any, inputs: FoldInputs) -> list[np.ndarray]:
        """Fit, and return the scored rows as `predict` has them before it applies the coefficients."""
        from sklearn.utils.validation import FLOAT_DTYPES

        fit(model, inputs)
        x_mean, _, _ = private.pls_scales(model)
        with inputs.stopwatch.charging("shared score"):
            copies = [
                validate_data(model, X, copy=True, dtype=FLOAT_DTYPES, reset=False) for X in inputs.X_scored
            ]
            for X in copies:
                X -= x_mean
        return copies

    def _coefficients(self, model: Any, size: int) -> Any:
        """The `coef_` of a fit with `size` components. Laid out in memory as there, it rounds the same."""
        _, x_scale, y_scale = private.pls_scales(model)
        weights, x_loadings, y_loadings = (
            matrix[:, :size].copy() for matrix in (model.x_weights_, model.x_loadings_, model.y_loadings_)
        )
        rotations = np.dot(weights, linalg.pinv(np.dot(x_loadings.T, weights), check_finite=False))
        return (np.dot(rotations, y_loadings.T) * y_scale).T / x_scale


class NaiveBayesShortcut(Shortcut):
    """Counts once, and smooths the counts for each `alpha`."""

    classes = ("sklearn.MultinomialNB", "sklearn.ComplementNB", "sklearn.BernoulliNB")
    axes = ("alpha",)

    def share(self, model: Any, variants: Variants, inputs: FoldInputs) -> Outputs:
        valid = valid_variants(model, variants)
        if not valid or not has_methods(model, inputs):
            return
        fit(model.set_params(alpha=1.0), inputs)
        for i, variant in valid.items():
            model.alpha = variant["alpha"]
            private.smooth_counts(model)
            yield i, predict(model, inputs)
