"""The Gaussian process: scikit-learn's regressor, with bayesian-optimization's acquisition functions.

The constants were chosen on tabulated cross-validation scores of SVMs, LightGBM and forests.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from bayes_opt import acquisition
from scipy.interpolate import make_interp_spline
from scipy.optimize import minimize
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

from searchers.features import Array

_MOST_POINTS = 256
_MOST_POINTS_FOR_KERNEL = 96
_REFIT_GROWTH = 1.25
_CLOSE_QUANTILE = 0.15
_WIDEST_GAP = 1e4
_PRIOR_MEAN = -0.8  # Unseen regions are mostly worse than those that a search has chosen to visit.
_EXPLORATION = {"ei": 0.0, "pi": 0.05, "ucb": 1.5}


def warp(scores: Array) -> Array:
    """Map scores, in order, to a standard scale: the log of the gap to the best, with a cap.

    Differences among the leaders then count for most, and no outlier or failure flattens them.
    """
    finite = scores[np.isfinite(scores)]
    if not len(finite) or finite.min() == finite.max():
        return np.zeros(len(scores))
    gaps = finite.max() / 2 - np.clip(scores, finite.min(), finite.max()) / 2  # Halves cannot overflow.
    close = np.quantile(gaps[gaps > 0], _CLOSE_QUANTILE)
    with np.errstate(over="ignore"):
        warped = -np.log1p(np.minimum(gaps / close, _WIDEST_GAP))
    return np.asarray((warped - warped.mean()) / warped.std())


class KernelFitter:
    """Fits the length scales, amplitude and noise, which is the dear part of a suggestion.

    They are fitted on a prefix of the history that grows in jumps. So most suggestions reuse
    the last fit, and yet depend on nothing but the history.
    """

    def __init__(self, groups: Sequence[int]) -> None:
        count = max(groups) + 1
        self._ties = np.array([0, *(group + 1 for group in groups), count + 1])
        # Log-normal priors on amplitude, length scales and noise keep a fit on ten points sane.
        self._centre = np.log([1.0, *[0.25 * np.sqrt(count)] * count, 0.002])
        self._spread = np.array([1.0, *[0.65] * count, 2.0])
        self._bounds = np.log([(0.05, 20), *[(0.03, 30)] * count, (1e-5, 1)])
        self._kernel = ConstantKernel() * Matern(np.ones(len(groups)), nu=1.5) + WhiteKernel()
        self._last: tuple[bytes, Any] = (b"", None)

    def fit(self, rows: Array, scores: Array) -> Any:
        """Return the kernel for this history."""
        length = 1
        while (longer := int(length * _REFIT_GROWTH) + 1) <= len(scores):
            length = longer
        kept = _subset(scores[:length], _MOST_POINTS_FOR_KERNEL)
        rows, targets = rows[kept], warp(scores[kept])
        key = rows.tobytes() + targets.tobytes()
        if key != self._last[0]:
            theta = self._most_probable(rows, targets) if targets.any() else self._centre
            self._last = (key, self._kernel.clone_with_theta(theta[self._ties]))
        return self._last[1]

    def _most_probable(self, rows: Array, targets: Array) -> Array:
        process = GaussianProcessRegressor(self._kernel, optimizer=None).fit(rows, targets)

        def loss(theta: Array) -> tuple[float, Array]:
            value, slope = process.log_marginal_likelihood(theta[self._ties], True, clone_kernel=False)
            distance = (theta - self._centre) / self._spread
            return distance @ distance / 2 - value, distance / self._spread - np.bincount(self._ties, slope)

        options = {"maxfun": 25, "ftol": 1e-3}
        found = minimize(
            loss, self._centre, jac=True, method="L-BFGS-B", bounds=self._bounds, options=options
        )
        return np.asarray(found.x)


def _subset(scores: Array, limit: int) -> Any:
    """Return at most `limit` indices: the best half, and an even sample of the rest."""
    if len(scores) <= limit:
        return np.arange(len(scores))
    order = np.argsort(-scores, kind="stable")
    rest = np.linspace(limit // 2, len(scores) - 1, limit - limit // 2).astype(int)
    return np.concatenate([order[: limit // 2], order[rest]])


class Surrogate:
    """The posterior over warped scores, and the worth of trying a point next."""

    def __init__(self, kernel: Any, rows: Array, scores: Array, pending: Array) -> None:
        kept = _subset(scores, _MOST_POINTS)
        rows, self._scores = rows[kept], scores[kept]
        self._targets = warp(self._scores) - _PRIOR_MEAN
        noise = np.full(len(rows), kernel.k2.noise_level)
        self._process = _posterior(kernel.k1, rows, self._targets, noise)
        everywhere = np.vstack([rows, pending])
        believed = self._process.predict(everywhere)
        self._best = float(believed.max())
        if len(pending):
            # Believing the model about pending points removes the doubt around them, and so the appeal.
            targets = np.concatenate([self._targets, believed[len(rows) :]])
            noise = np.concatenate([noise, np.full(len(pending), 1e-6)])
            self._process = _posterior(kernel.k1, everywhere, targets, noise)

    def worth(self, rows: Array, name: str, exploration: float | None) -> Array:
        """Return the named acquisition function's values."""
        exploration = _EXPLORATION[name] if exploration is None else exploration
        function: Any
        if name == "ucb":
            function = acquisition.UpperConfidenceBound(kappa=exploration)
        else:
            kind = acquisition.ExpectedImprovement if name == "ei" else acquisition.ProbabilityOfImprovement
            function = kind(xi=exploration)
            function.y_max = self._best
        mean, std = self._process.predict(rows, return_std=True)
        return np.asarray(function.base_acq(mean, np.maximum(std, 1e-9)))

    def predict(self, rows: Array) -> tuple[Array, Array]:
        """Return the mean and the standard deviation, mapped back to the score's units."""
        scored = np.flatnonzero(np.isfinite(self._scores))
        scored = scored[np.argsort(-self._scores[scored])]
        knots, first = np.unique(self._targets[scored], return_index=True)
        unwarp = make_interp_spline(knots, self._scores[scored][first], k=1)
        mean, std = self._process.predict(rows, return_std=True)
        return unwarp(mean), (unwarp(mean + std) - unwarp(mean - std)) / 2


def _posterior(kernel: Any, rows: Array, targets: Array, noise: Array) -> Any:
    return GaussianProcessRegressor(kernel, alpha=noise, optimizer=None, copy_X_train=False).fit(
        rows, targets
    )
