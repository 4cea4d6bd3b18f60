"""Support vector machines: one kernel matrix serves every C, and one distance matrix every gamma.

libsvm is called directly, on data checked once per fold. It gets the kernel matrix where that pays, and
otherwise the rows; both give the same bits, so the choice never shows in a result.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from orchestrator.evaluation.shortcuts import kernels, private
from orchestrator.evaluation.shortcuts.base import Inputs, Predicted, Shortcut
from orchestrator.evaluation.shortcuts.common import (
    Predictions,
    Variants,
    accepted,
    answers,
    unless_warned,
    weights_at_most,
)
from orchestrator.evaluation.shortcuts.kernels import Kernel

#: libsvm's numbers for its problems.
CLASSIFY, REGRESS = 0, 3
#: Below this many rows, kernel values are too small a part of a fit to be worth keeping.
FEWEST_ROWS = 200


class _Fold(NamedTuple):
    """One fold's data, checked and converted as `fit` and `predict` do."""

    X: Any
    y: Any
    weights: Any
    queries: list[Any]
    variance: float
    classes: Any
    class_weight: Any


@dataclass
class _Ledger:
    """What the fits on one fold have shown about the worth of a kernel matrix, in rough nanoseconds."""

    #: The share of support vectors in the last fit. libsvm works out little more than their kernel rows.
    support: float = 0.0
    #: What the distances would have saved so far, had they been measured.
    forgone: float = 0.0
    measured: bool = False

    def worth_it(self, fold: _Fold, fits: int) -> bool:
        """Whether to build the matrix for the next fits; measuring waits until it would have paid."""
        rows, columns = fold.X.shape
        fitted, queried = rows * rows, rows * sum(map(len, fold.queries))
        own = self.support * (fitted * (15 + 0.25 * columns) + queried * (30 + 0.6 * columns))
        gain = fits * own - 8 * (fitted + queried)
        price = fitted * (6 + 0.06 * columns) + queried * (8 + 0.6 * columns)
        if gain > 0 and (self.measured or self.forgone + gain > price):
            self.measured = True
            return True
        self.forgone += max(gain, 0) / fits
        return False


class _Machine(Shortcut):
    """What SVC and SVR have in common."""

    divisible = True
    alone = True

    def share(self, model: Any, variants: Variants, inputs: Inputs) -> Predictions:
        valid = accepted(model, variants)
        if not valid or not _is_ordinary(model, inputs):
            return
        key = ("svm", type(model).__name__, repr(getattr(model, "class_weight", None)))
        fold = inputs.memo(key, lambda: unless_warned(lambda: _check(model, inputs)))
        if fold is None:
            return
        kernel = Kernel(model.kernel, _gamma(model.gamma, fold), int(model.degree), float(model.coef0))
        ledger = inputs.memo(("svm ledger", kernel.kernel == "rbf"), _Ledger)
        possible = _can_precompute(fold, kernel, inputs.max_bytes)
        for done, (i, variant) in enumerate(valid.items()):
            if possible and ledger.worth_it(fold, len(valid) - done):
                fold = _precompute(fold, kernel, inputs)
                kernel, possible = kernel._replace(kernel="precomputed"), False
            solution = _solve(model, variant, fold, kernel)
            if solution is not None:
                ledger.support = len(solution[0]) / len(fold.X)
                yield i, _output(model, solution, fold, kernel, inputs)


class SVC(_Machine):
    """`SVC` over `C`."""

    classes = ("sklearn.SVC",)
    axes = ("C",)


class SVR(_Machine):
    """`SVR` over `C` and `epsilon`."""

    classes = ("sklearn.SVR",)
    axes = ("C", "epsilon")


def _is_ordinary(model: Any, inputs: Inputs) -> bool:
    from scipy.sparse import issparse

    if model.kernel not in ("rbf", "linear", "poly", "sigmoid") or model.verbose or issparse(inputs.X):
        return False
    if getattr(model, "break_ties", False) or _sets_probability(model):
        return False
    return weights_at_most(inputs) and answers(model, inputs, ("predict", "decision_function"))


def _sets_probability(model: Any) -> bool:
    """Where the parameter is deprecated, even `False` makes the plain fit warn."""
    return hasattr(model, "probability") and model.probability != type(model)().probability


def _check(model: Any, inputs: Inputs) -> _Fold | None:
    from sklearn.utils.validation import validate_data

    X, y = validate_data(model, inputs.X, inputs.y, dtype=np.float64, order="C")
    y = private.svm_targets(model, y)
    given = inputs.fit_params.get("sample_weight")
    weights = np.asarray([] if given is None else given, dtype=np.float64)
    # libsvm drops rows without weight, and then misnumbers the columns of a kernel matrix.
    if given is not None and (weights.shape != y.shape or not (weights > 0).all()):
        return None
    queries = [
        validate_data(model, each, dtype=np.float64, order="C", reset=False) for each in inputs.queries
    ]
    classes, class_weight = getattr(model, "classes_", None), getattr(model, "class_weight_", np.empty(0))
    return _Fold(X, y, weights, queries, X.var(), classes, class_weight)


def _gamma(gamma: Any, fold: _Fold) -> float:
    columns = fold.X.shape[1]
    if gamma == "scale":
        return float(1.0 / (columns * fold.variance)) if fold.variance != 0 else 1.0
    return float(1.0 / columns if gamma == "auto" else gamma)


def _can_precompute(fold: _Fold, kernel: Kernel, max_bytes: int) -> bool:
    rows, columns = fold.X.shape
    fits = 8 * rows * (rows + sum(map(len, fold.queries))) <= max_bytes
    return rows >= FEWEST_ROWS and fits and kernels.reproducible(kernel.kernel, columns)


def _precompute(fold: _Fold, kernel: Kernel, inputs: Inputs) -> _Fold:
    """The fold with kernel values in place of its rows."""
    distances = kernel.kernel == "rbf"
    geometry = inputs.memo(
        ("svm geometry", distances), lambda: kernels.measure(fold.X, fold.queries, distances)
    )
    train, queries = kernels.matrices(geometry, kernel)
    return fold._replace(X=train, queries=queries)


def _solve(model: Any, variant: Mapping[str, Any], fold: _Fold, kernel: Kernel) -> list[Any] | None:
    """libsvm's fitted model; `None` where the plain fit has a warning or an error to give."""
    libsvm = private.libsvm()
    libsvm.set_verbosity_wrap(0)
    *solution, stopped_early, _ = libsvm.fit(
        fold.X,
        fold.y,
        svm_type=REGRESS if fold.classes is None else CLASSIFY,
        sample_weight=fold.weights,
        class_weight=fold.class_weight,
        C=variant["C"],
        epsilon=variant.get("epsilon", 0.0),
        shrinking=model.shrinking,
        tol=model.tol,
        cache_size=model.cache_size,
        max_iter=model.max_iter,
        **kernel._asdict(),
    )
    coefficients, intercepts = solution[3:5]
    finite = np.isfinite(coefficients).all() and np.isfinite(intercepts).all()
    return solution if finite and not stopped_early else None


def _output(model: Any, solution: list[Any], fold: _Fold, kernel: Kernel, inputs: Inputs) -> Predicted:
    classes = fold.classes

    def answer(method: str, X: Any) -> Any:
        problem = REGRESS if classes is None else CLASSIFY
        raw = getattr(private.libsvm(), method)(X, *solution, svm_type=problem, **kernel._asdict())
        if method == "predict":
            return raw if classes is None else classes.take(raw.astype(np.intp))
        if len(classes) == 2:
            return -raw.ravel()
        return private.one_versus_rest(raw, len(classes)) if model.decision_function_shape == "ovr" else raw

    return Predicted({name: [answer(name, X) for X in fold.queries] for name in inputs.methods}, classes)
