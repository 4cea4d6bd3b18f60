"""The Gaussian process: scikit-learn's regressor, with bayesian-optimization's acquisition functions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from bayes_opt import acquisition
from scipy.optimize import minimize
from scipy.special import ndtri
from scipy.stats import rankdata
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

from searchers.features import Array

import os, json

X = json.loads(os.environ.get("GPX", "{}"))

_MOST_POINTS = 256
_MOST_POINTS_FOR_KERNEL = 96
_REFIT_GROWTH = 1.25


def warp(scores: Array) -> Array:
    """Map scores to a standard scale, in order, such that no outlier or failure can flatten the rest."""
    finite = scores[np.isfinite(scores)]
    scores = (
        np.clip(scores, finite.min(), finite.max()) / (np.abs(finite).max() or 1)
        if len(finite)
        else np.zeros(len(scores))
    )
    gaps = scores.max() - scores
    if not gaps.any():
        return gaps
    mode = X.get("warp", "log")
    if mode == "rank":
        warped = ndtri((rankdata(scores) - 0.5) / len(scores))
    elif mode == "half":
        q = (rankdata(scores) - 0.5) / len(scores)
        med = np.median(scores)
        up = scores[scores > med] - med
        s = np.sqrt(np.mean(up**2)) if len(up) else 1
        warped = np.where(scores >= med, (scores - med) / s, ndtri(q))
    else:
        warped = -np.log1p(gaps / np.quantile(gaps[gaps > 0], X.get("q", 0.5)))
        if X.get("twice"):
            warped = -np.log1p(-warped)
    return np.asarray((warped - warped.mean()) / warped.std())


class KernelFitter:
    """Fits the length scales, amplitude and noise, which is the dear part of a suggestion.

    They are fitted on a prefix of the history that grows in jumps. So most suggestions reuse
    the last fit, and yet depend on nothing but the history.
    """

    def __init__(self, groups: Sequence[int]) -> None:
        self._ties = np.array([0, *(group + 1 for group in groups), max(groups) + 2])
        count = max(groups) + 1
        # Log-normal priors on amplitude, length scales and noise keep a fit on ten points sane.
        self._centre = np.log([1.0, *[X.get("ls", 0.35) * np.sqrt(count)] * count, X.get("nz", 0.01)])
        self._spread = np.array([1.0, *[X.get("lsd", 1.0)] * count, 2.0])
        self._bounds = np.log([(0.05, 20), *[(0.03, 30)] * count, (1e-5, 1)])
        self._kernel = ConstantKernel() * Matern(np.ones(len(groups)), nu=X.get("nu", 2.5)) + WhiteKernel()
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
            self._last = (key, self._most_probable(rows, targets))
        return self._last[1]

    def _most_probable(self, rows: Array, targets: Array) -> Any:
        process = GaussianProcessRegressor(self._kernel, optimizer=None).fit(rows, targets)

        def loss(theta: Array) -> tuple[float, Array]:
            value, slope = process.log_marginal_likelihood(theta[self._ties], True, clone_kernel=False)
            distance = (theta - self._centre) / self._spread
            return distance @ distance / 2 - value, distance / self._spread - np.bincount(self._ties, slope)

        options = {"maxfun": 25, "ftol": 1e-3}
        found = minimize(
            loss, self._centre, jac=True, method="L-BFGS-B", bounds=self._bounds, options=options
        )
        return self._kernel.clone_with_theta(found.x[self._ties])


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
        rows, self.scores = rows[kept], scores[kept]
        self.targets = warp(self.scores)
        self._offset = X.get("off", 0.0)
        noise = kernel.k2.noise_level
        self._process = _posterior(kernel.k1, rows, self.targets - self._offset, np.full(len(rows), noise))
        believed = self._process.predict(np.vstack([rows, pending]))
        self.best = float(believed.max()) + self._offset
        if X.get("inc") == "obs":
            self.best = max(self.best, self.targets.max())
        if len(pending):
            # Believing the model about pending points removes the doubt around them, and so the appeal.
            targets = np.concatenate([self.targets - self._offset, believed[len(rows) :]])
            noises = np.concatenate([np.full(len(rows), noise), np.full(len(pending), 1e-6)])
            self._process = _posterior(kernel.k1, np.vstack([rows, pending]), targets, noises)

    def predict(self, rows: Array) -> tuple[Array, Array]:
        """Return the mean and standard deviation, on the warped scale."""
        mean, std = self._process.predict(rows, return_std=True)
        return mean + self._offset, np.maximum(std, 1e-9)

    def worth(self, rows: Array, name: str, exploration: float | None) -> Array:
        """Return the acquisition function's values."""
        function: Any
        if name == "ucb":
            function = acquisition.UpperConfidenceBound(kappa=1.5 if exploration is None else exploration)
        else:
            kind = acquisition.ExpectedImprovement if name == "ei" else acquisition.ProbabilityOfImprovement
            function = kind(xi=(0.0 if name == "ei" else 0.05) if exploration is None else exploration)
            function.y_max = self.best
        return np.asarray(function.base_acq(*self.predict(rows)))

    def unwarp(self, targets: Array) -> Array:
        """Map values on the warped scale back to scores."""
        from scipy.interpolate import make_interp_spline

        finite = np.isfinite(self.scores)
        knots, first = np.unique(self.targets[finite], return_index=True)
        return np.asarray(make_interp_spline(knots, self.scores[finite][first], k=1)(targets))


def _posterior(kernel: Any, rows: Array, targets: Array, noise: Array) -> Any:
    return GaussianProcessRegressor(kernel, alpha=noise, optimizer=None, copy_X_train=False).fit(
        rows, targets
    )
