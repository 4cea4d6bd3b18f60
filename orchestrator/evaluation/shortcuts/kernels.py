"""Kernel matrices that equal libsvm's own values to the last bit.

libsvm's path to its solution, and the order of nearly equal decision values, both turn on that bit. So
each product is one BLAS `dot`, as in libsvm, where a matrix product would add in another order; and `exp`
is the C library's, where numpy may use its own.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

#: The rows and columns handled at a time, few enough to stay in the processor's cache.
TILE = 128
#: The most numbers in one temporary array of differences.
SCRATCH = 2**15


class Kernel(NamedTuple):
    """A kernel, in libsvm's words."""

    kernel: str
    gamma: float
    degree: int
    coef0: float


class Geometry(NamedTuple):
    """Squared distances, or dot products, to the training rows: all that a kernel needs of the data."""

    #: Among the training rows, the lower triangle only, in strips of `TILE` rows.
    strips: list[Any]
    queries: list[Any]


def measure(X: Any, queries: Sequence[Any], distances: bool) -> Geometry:
    """Compare every training and query row with every training row."""
    squares = _row_dots(X, X, np.empty(len(X)))
    strips = []
    for start in range(0, len(X), TILE):
        stop = start + TILE
        dots = _dots(X[start:stop], X[:stop])
        strips.append(squares[start:stop, None] + squares[:stop] - 2 * dots if distances else dots)
    return Geometry(strips, [(_distances if distances else _dots)(query, X) for query in queries])


def matrices(geometry: Geometry, kernel: Kernel) -> tuple[Any, list[Any]]:
    """The kernel among the training rows, and between each query and those."""
    size = geometry.strips[-1].shape[1]
    train = np.empty((size, size))
    for strip in geometry.strips:
        stop = strip.shape[1]
        start = stop - len(strip)
        values = _apply(kernel, strip)
        train[start:stop, :stop] = values
        train[:start, start:stop] = values[:, :start].T
    return train, [_apply(kernel, query) for query in geometry.queries]


@cache
def reproducible(name: str, columns: int) -> bool:
    """Whether, with this machine's libraries, these matrices give libsvm's results on a sample."""
    from sklearn.svm import SVR

    if name not in ("rbf", "linear", "poly"):
        return False
    random = np.random.default_rng(0)
    X, query = random.normal(size=(2, 24, columns)) / np.sqrt(columns)
    y = random.normal(size=len(X))
    kernel = Kernel(name, gamma=0.7, degree=3, coef0=0.3)
    train, (test,) = matrices(measure(X, [query], name == "rbf"), kernel)
    ours = SVR(kernel="precomputed").fit(train, y).predict(test)
    return np.array_equal(ours, SVR(**kernel._asdict()).fit(X, y).predict(query))


def _row_dots(left: Any, right: Any, out: Any) -> Any:
    """Dot products along the last axis. numpy multiplies a single row by a single column with BLAS `dot`."""
    np.matmul(left[..., None, :], right[..., :, None], out=out[..., None, None])
    return out


def _dots(rows: Any, X: Any) -> Any:
    out = np.empty((len(rows), len(X)))
    for start in range(0, len(X), TILE):
        _row_dots(rows[:, None], X[start : start + TILE], out[:, start : start + TILE])
    return out


def _distances(rows: Any, X: Any) -> Any:
    """Squared distances from differences, as libsvm takes them to predict, though not to fit."""
    out = np.empty((len(rows), len(X)))
    step = max(1, SCRATCH // X.shape[1])
    for start in range(0, len(X), step):
        block = X[start : start + step]
        differences = np.empty_like(block)
        for row, target in zip(rows, out[:, start : start + step], strict=True):
            np.subtract(row, block, out=differences)
            _row_dots(differences, differences, target)
    return out


def _apply(kernel: Kernel, values: Any) -> Any:
    from scipy.special import inv_boxcox

    if kernel.kernel == "rbf":
        exponents = -kernel.gamma * values
        return inv_boxcox(exponents, 0.0, out=exponents)  # At zero, this is the C library's `exp`.
    if kernel.kernel == "poly":
        return _power(kernel.gamma * values + kernel.coef0, kernel.degree)
    return values


def _power(base: Any, degree: int) -> Any:
    """By repeated squaring, which rounds as libsvm does. Overflow is silent there too."""
    result = np.ones_like(base)
    with np.errstate(over="ignore", invalid="ignore"):
        for bit in reversed(f"{degree:b}"):
            if bit == "1":
                result *= base
            base = base * base
    return result
