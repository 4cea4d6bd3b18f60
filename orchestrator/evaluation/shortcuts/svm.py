"""Support vector machines: one kernel matrix serves every C, and one distance matrix every gamma.

libsvm is called directly, on data that is validated once per fold. It gets the kernel matrix where that
saves time, and otherwise the rows. Both give the same bits, so the choice never shows in a result.

libsvm's path to its solution, and the order of nearly equal decision values, both turn on the last bit of
the kernel. So each product here is one BLAS `dot`, as in libsvm, where a matrix product would add in another
order; and `exp` is the C library's, where numpy may use its own.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, special
from sklearn.utils.validation import validate_data

from orchestrator.evaluation.shortcuts import private
from orchestrator.evaluation.shortcuts.base import (
    FoldInputs,
    Outputs,
    Predicted,
    Shortcut,
    Variants,
    has_methods,
    only_weights,
    unless_warned,
    valid_variants,
)
from orchestrator.protocols import Params

#: libsvm's numbers for classification and regression.
_C_SVC, _EPSILON_SVR = 0, 3
#: Below this many rows, kernel values are too small a part of a fit to be worth keeping.
_MIN_ROWS = 200
#: The rows and columns handled at a time, few enough to stay in the processor's cache.
_TILE = 128
#: The most numbers in one temporary array of differences.
_SCRATCH_SIZE = 2**15


class KernelParams(NamedTuple):
    """A kernel, by the names of libsvm's arguments."""

    kernel: str
    gamma: float
    degree: int
    coef0: float


class Pairwise(NamedTuple):
    """Squared distances, or dot products, to the training rows: all that a kernel needs of the data."""

    #: Among the training rows, the lower triangle only, in strips of `_TILE` rows.
    strips: list[np.ndarray]
    scored: list[np.ndarray]


class _SVMData(NamedTuple):
    """One fold's data, validated and converted as `fit` and `predict` do."""

    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    X_scored: list[np.ndarray]
    variance: float
    classes: np.ndarray | None
    class_weight: np.ndarray

    @property
    def svm_type(self) -> int:
        return _EPSILON_SVR if self.classes is None else _C_SVC


@dataclass
class KernelCosts:
    """Learns from the fits on one fold whether a kernel matrix saves time. Costs are in rough nanoseconds."""

    #: The share of support vectors in the last fit. libsvm works out little more than their kernel rows.
    support_share: float = 0.0
    #: What the `Pairwise` values would have saved so far, had they been computed.
    missed_savings: float = 0.0
    has_pairwise: bool = False

    def should_precompute(self, data: _SVMData, fits: int) -> bool:
        """Whether to build the matrix for the next fits. The first one waits until it would have paid."""
        rows, columns = data.X.shape
        train_cells, scored_cells = rows * rows, rows * sum(map(len, data.X_scored))
        all_kernel_rows = train_cells * (15 + 0.25 * columns) + scored_cells * (30 + 0.6 * columns)
        saving = fits * self.support_share * all_kernel_rows - 8 * (train_cells + scored_cells)
        pairwise_cost = train_cells * (6 + 0.06 * columns) + scored_cells * (8 + 0.6 * columns)
        if saving > 0 and (self.has_pairwise or self.missed_savings + saving > pairwise_cost):
            self.has_pairwise = True
            return True
        self.missed_savings += max(saving, 0) / fits
        return False


class _SVMShortcut(Shortcut):
    """Solves once for each candidate, on shared data or a shared kernel matrix."""

    divisible = True
    uses_cache = True

    def share(self, model: Any, variants: Variants, inputs: FoldInputs) -> Outputs:
        valid = valid_variants(model, variants)
        if not valid or not _applies(model, inputs):
            return
        key = ("data", type(model).__name__, repr(getattr(model, "class_weight", None)))
        data = inputs.memo(key, lambda: unless_warned(lambda: _validate(model, inputs)))
        if data is None:
            return
        kernel = KernelParams(model.kernel, _gamma(model.gamma, data), int(model.degree), float(model.coef0))
        costs = inputs.memo(("costs", kernel.kernel == "rbf"), KernelCosts)
        can_precompute = _can_precompute(data, kernel, inputs.max_bytes)
        for done, (i, variant) in enumerate(valid.items()):
            if can_precompute and costs.should_precompute(data, fits=len(valid) - done):
                data = _precompute(data, kernel, inputs)
                kernel = kernel._replace(kernel="precomputed")
                can_precompute = False
            solution = _solve(model, variant, data, kernel)
            if solution is not None:
                costs.support_share = len(solution[0]) / len(data.X)
                with inputs.stopwatch.charging("own score"):
                    output = _predict(model, solution, data, kernel, inputs.methods)
                yield i, output


class SVCShortcut(_SVMShortcut):
    classes = ("sklearn.SVC",)
    axes = ("C",)


class SVRShortcut(_SVMShortcut):
    classes = ("sklearn.SVR",)
    axes = ("C", "epsilon")


def _applies(model: Any, inputs: FoldInputs) -> bool:
    if model.kernel not in ("rbf", "linear", "poly", "sigmoid") or sparse.issparse(inputs.X):
        return False
    # Where `probability` is deprecated, even False makes a plain fit warn.
    sets_probability = hasattr(model, "probability") and model.probability != type(model)().probability
    if sets_probability or model.verbose or getattr(model, "break_ties", False):
        return False
    known_methods = inputs.methods <= {"predict", "decision_function"}
    return known_methods and has_methods(model, inputs) and only_weights(inputs)


def _validate(model: Any, inputs: FoldInputs) -> _SVMData | None:
    X, y = validate_data(model, inputs.X, inputs.y, dtype=np.float64, order="C")
    y = private.svm_targets(model, y)
    given = inputs.fit_params.get("sample_weight")
    weights = np.asarray([] if given is None else given, dtype=np.float64)
    # libsvm drops rows without weight, and then misnumbers the columns of a kernel matrix.
    if given is not None and (weights.shape != y.shape or not (weights > 0).all()):
        return None
    X_scored = [
        validate_data(model, each, dtype=np.float64, order="C", reset=False) for each in inputs.X_scored
    ]
    classes, class_weight = getattr(model, "classes_", None), getattr(model, "class_weight_", np.empty(0))
    return _SVMData(X, y, weights, X_scored, X.var(), classes, class_weight)


def _gamma(gamma: Any, data: _SVMData) -> float:
    columns = data.X.shape[1]
    if gamma == "scale":
        return float(1.0 / (columns * data.variance)) if data.variance != 0 else 1.0
    return float(1.0 / columns if gamma == "auto" else gamma)


def _solve(model: Any, variant: Params, data: _SVMData, kernel: KernelParams) -> list[Any] | None:
    """libsvm's fitted model; None where a plain fit has a warning or an error to give."""
    libsvm = private.libsvm()
    libsvm.set_verbosity_wrap(0)
    *solution, stopped_early, _ = libsvm.fit(
        data.X,
        data.y,
        svm_type=data.svm_type,
        sample_weight=data.weights,
        class_weight=data.class_weight,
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


def _predict(
    model: Any, solution: list[Any], data: _SVMData, kernel: KernelParams, methods: frozenset[str]
) -> Predicted:
    classes = data.classes

    def response(method: str, X: np.ndarray) -> Any:
        raw = getattr(private.libsvm(), method)(X, *solution, svm_type=data.svm_type, **kernel._asdict())
        if classes is None:
            return raw
        if method == "predict":
            return classes.take(raw.astype(np.intp))
        if len(classes) == 2:
            return -raw.ravel()
        return private.one_versus_rest(raw, len(classes)) if model.decision_function_shape == "ovr" else raw

    return Predicted({name: [response(name, X) for X in data.X_scored] for name in methods}, classes)


def _can_precompute(data: _SVMData, kernel: KernelParams, max_bytes: int) -> bool:
    rows, columns = data.X.shape
    matrix_bytes = 8 * rows * (rows + sum(map(len, data.X_scored)))
    return rows >= _MIN_ROWS and matrix_bytes <= max_bytes and matches_libsvm(kernel.kernel, columns)


def _precompute(data: _SVMData, kernel: KernelParams, inputs: FoldInputs) -> _SVMData:
    """The fold with kernel values in place of its rows."""
    distances = kernel.kernel == "rbf"
    compare = _squared_distances if distances else _dots

    def build() -> Pairwise:
        strips = _strips(data.X, distances)
        with inputs.stopwatch.charging("shared score"):
            return Pairwise(strips, [compare(rows, data.X) for rows in data.X_scored])

    pairwise = inputs.memo(("pairwise", distances), build)
    with inputs.stopwatch.charging("shared fit"):
        train = _train_kernel(pairwise.strips, kernel)
    with inputs.stopwatch.charging("shared score"):
        scored = [apply_kernel(kernel, each) for each in pairwise.scored]
    return data._replace(X=train, X_scored=scored)


@cache
def matches_libsvm(name: str, columns: int) -> bool:
    """Whether, with this machine's libraries, our kernel matrices give libsvm's results on a sample."""
    from sklearn.svm import SVR

    if name not in ("rbf", "linear", "poly"):
        return False
    random = np.random.default_rng(0)
    X, X_test = random.normal(size=(2, 24, columns)) / np.sqrt(columns)
    y = random.normal(size=len(X))
    kernel = KernelParams(name, gamma=0.7, degree=3, coef0=0.3)
    train = _train_kernel(_strips(X, distances=name == "rbf"), kernel)
    test = apply_kernel(kernel, (_squared_distances if name == "rbf" else _dots)(X_test, X))
    ours = SVR(kernel="precomputed").fit(train, y).predict(test)
    return np.array_equal(ours, SVR(**kernel._asdict()).fit(X, y).predict(X_test))


def _strips(X: np.ndarray, distances: bool) -> list[np.ndarray]:
    """Compare the training rows with each other."""
    squares = _row_dots(X, X, np.empty(len(X)))
    strips = []
    for start in range(0, len(X), _TILE):
        stop = start + _TILE
        dots = _dots(X[start:stop], X[:stop])
        strips.append(squares[start:stop, None] + squares[:stop] - 2 * dots if distances else dots)
    return strips


def _row_dots(left: np.ndarray, right: np.ndarray, out: np.ndarray) -> np.ndarray:
    """Dot products along the last axis. numpy multiplies a single row by a single column with BLAS `dot`."""
    np.matmul(left[..., None, :], right[..., :, None], out=out[..., None, None])
    return out


def _dots(rows: np.ndarray, X: np.ndarray) -> np.ndarray:
    out = np.empty((len(rows), len(X)))
    for start in range(0, len(X), _TILE):
        _row_dots(rows[:, None], X[start : start + _TILE], out[:, start : start + _TILE])
    return out


def _squared_distances(rows: np.ndarray, X: np.ndarray) -> np.ndarray:
    """From differences, as libsvm takes them to predict, though not to fit."""
    out = np.empty((len(rows), len(X)))
    step = max(1, _SCRATCH_SIZE // X.shape[1])
    for start in range(0, len(X), step):
        block = X[start : start + step]
        differences = np.empty_like(block)
        for row, target in zip(rows, out[:, start : start + step], strict=True):
            np.subtract(row, block, out=differences)
            _row_dots(differences, differences, target)
    return out


def _train_kernel(strips: list[np.ndarray], kernel: KernelParams) -> np.ndarray:
    """The kernel among the training rows."""
    size = strips[-1].shape[1]
    train = np.empty((size, size))
    for strip in strips:
        stop = strip.shape[1]
        start = stop - len(strip)
        values = apply_kernel(kernel, strip)
        train[start:stop, :stop] = values
        train[:start, start:stop] = values[:, :start].T
    return train


def apply_kernel(kernel: KernelParams, values: np.ndarray) -> Any:
    """Kernel values, from squared distances for RBF and from dot products for the others."""
    if kernel.kernel == "rbf":
        exponents = -kernel.gamma * values
        return special.inv_boxcox(exponents, 0.0, out=exponents)  # At zero, this is the C library's `exp`.
    if kernel.kernel == "poly":
        return _power(kernel.gamma * values + kernel.coef0, kernel.degree)
    return values


def _power(base: np.ndarray, degree: int) -> np.ndarray:
    """By repeated squaring, which rounds as libsvm does. Overflow is silent there too."""
    result = np.ones_like(base)
    with np.errstate(over="ignore", invalid="ignore"):
        for bit in reversed(f"{degree:b}"):
            if bit == "1":
                result *= base
            base = base * base
    return result
