"""The Gaussian process behind `GP`: its input matrix, its kernel and its posterior.

The constants were chosen on tabulated cross-validation scores of SVMs, LightGBM and forests.
"""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from bayes_opt.acquisition import ExpectedImprovement, ProbabilityOfImprovement, UpperConfidenceBound
from numpy.typing import NDArray
from scipy.interpolate import make_interp_spline
from scipy.optimize import minimize
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Kernel, Matern, WhiteKernel

from searchers.base import Study
from searchers.dimensions import Choice, Dimension
from searchers.model_based import Array, EncodedPoint, Observations
from searchers.space import Space

_MAX_POINTS = 256
_MAX_PENDING = 128
_MAX_POINTS_FOR_KERNEL = 96
_REFIT_GROWTH = 1.25
#: Gaps to the best score are measured in units of this quantile of them, and capped at `_MAX_GAP`.
_UNIT_QUANTILE = 0.15
_MAX_GAP = 1e4
#: Unseen regions are mostly worse than those that a search has chosen to visit.
_PRIOR_MEAN = -0.8
_DEFAULT_EXPLORATION = {"ei": 0.0, "pi": 0.05, "ucb": 1.5}
#: A range with more values than this is treated as continuous.
_MAX_DISCRETE_VALUES = 256
_MAX_CATEGORY_COLUMNS = 12


class Surrogate:
    """The posterior over a study's warped scores. Its methods take rows from its `encoder`."""

    def __init__(self, study: Study, observed: Observations) -> None:
        self.encoder = study.derived("encoder", lambda: FeatureEncoder(study.space))
        fitter = study.derived("kernel fitter", lambda: KernelFitter(self.encoder.groups))
        scored = observed.finished + observed.hinted
        rows = self.encoder.rows([point for point, _ in scored])
        scores = np.array([score for _, score in scored])
        n_trials = len(observed.finished)
        kernel = fitter.fit(rows[:n_trials], scores[:n_trials])
        signal, white_noise = kernel.k1, kernel.k2

        kept = _subsample(scores, _MAX_POINTS)
        rows, self._scores = rows[kept], scores[kept]
        self._targets = _warp(self._scores) - _PRIOR_MEAN
        noise = np.full(len(rows), white_noise.noise_level)
        self._process = _posterior(signal, rows, self._targets, noise)

        pending = self.encoder.rows(observed.pending[-_MAX_PENDING:])
        all_rows = np.vstack([rows, pending])
        predicted = self._process.predict(all_rows)
        self._best = float(predicted.max())
        if len(pending):
            # Kriging believer: pending points get the predicted mean, so parallel suggestions spread out.
            targets = np.concatenate([self._targets, predicted[len(rows) :]])
            noise = np.concatenate([noise, np.full(len(pending), 1e-6)])
            self._process = _posterior(signal, all_rows, targets, noise)

    def acquisition(self, rows: Array, name: str, exploration: float | None) -> Array:
        """Return the values of bayesian-optimization's acquisition function of that name."""
        if exploration is None:
            exploration = _DEFAULT_EXPLORATION[name]
        function: Any
        if name == "ucb":
            function = UpperConfidenceBound(kappa=exploration)
        else:
            kind = ExpectedImprovement if name == "ei" else ProbabilityOfImprovement
            function = kind(xi=exploration)
            function.y_max = self._best
        mean, std = self._process.predict(rows, return_std=True)
        return np.asarray(function.base_acq(mean, np.maximum(std, 1e-9)))

    def predict(self, rows: Array) -> tuple[Array, Array]:
        """Return the mean and the standard deviation, mapped back to the score's units."""
        finite = np.flatnonzero(np.isfinite(self._scores))
        best_first = finite[np.argsort(-self._scores[finite])]
        knots, first = np.unique(self._targets[best_first], return_index=True)
        unwarp = make_interp_spline(knots, self._scores[best_first][first], k=1)
        mean, std = self._process.predict(rows, return_std=True)
        return unwarp(mean), (unwarp(mean + std) - unwarp(mean - std)) / 2


def _posterior(kernel: Kernel, rows: Array, targets: Array, noise: Array) -> GaussianProcessRegressor:
    process = GaussianProcessRegressor(kernel, alpha=noise, optimizer=None, copy_X_train=False)
    return process.fit(rows, targets)


def _warp(scores: Array) -> Array:
    """Replace each score by minus the capped log of its gap to the best, standardised.

    Differences among the best scores then count most, and no outlier or failure can flatten them.
    """
    finite = scores[np.isfinite(scores)]
    if not len(finite) or finite.min() == finite.max():
        return np.zeros(len(scores))
    gaps = finite.max() / 2 - np.clip(scores, finite.min(), finite.max()) / 2  # Halves cannot overflow.
    unit = np.quantile(gaps[gaps > 0], _UNIT_QUANTILE)
    with np.errstate(over="ignore"):
        warped = -np.log1p(np.minimum(gaps / unit, _MAX_GAP))
    return np.asarray((warped - warped.mean()) / warped.std())


def _subsample(scores: Array, limit: int) -> NDArray[np.intp]:
    """Return at most `limit` indices: half for the best scores, and half spread evenly over the rest."""
    if len(scores) <= limit:
        return np.arange(len(scores))
    order = np.argsort(-scores, kind="stable")
    rest = np.linspace(limit // 2, len(scores) - 1, limit - limit // 2).astype(int)
    return np.concatenate([order[: limit // 2], order[rest]])


class KernelFitter:
    """Fits the kernel's amplitude, length scales and noise, which is the expensive part of a proposal.

    They are fitted on a prefix of the trials that grows by a quarter at a time. So most proposals reuse
    the last fit, and yet depend on nothing but the study's history.
    """

    def __init__(self, groups: Sequence[int]) -> None:
        n_scales = max(groups) + 1
        # We fit one length scale for each group of columns, and scikit-learn's theta has one for each
        # column. Indexing our vector with this gives theirs.
        self._to_theta = np.array([0, *(group + 1 for group in groups), n_scales + 1])
        # Log-normal priors on amplitude, length scales and noise keep a fit on ten points sensible.
        self._prior_mean = np.log([1.0, *[0.25 * np.sqrt(n_scales)] * n_scales, 0.002])
        self._prior_std = np.array([1.0, *[0.65] * n_scales, 2.0])
        self._bounds = np.log([(0.05, 20), *[(0.03, 30)] * n_scales, (1e-5, 1)])
        self._template = ConstantKernel() * Matern(np.ones(len(groups)), nu=1.5) + WhiteKernel()
        self._fitted = self._template
        self._fitted_on = b""

    def fit(self, rows: Array, scores: Array) -> Kernel:
        """Return the kernel for these trials."""
        prefix = 1
        while (longer := int(prefix * _REFIT_GROWTH) + 1) <= len(scores):
            prefix = longer
        kept = _subsample(scores[:prefix], _MAX_POINTS_FOR_KERNEL)
        rows, targets = rows[kept], _warp(scores[kept])
        data = rows.tobytes() + targets.tobytes()
        if data != self._fitted_on:
            log_params = self._maximum_a_posteriori(rows, targets) if targets.any() else self._prior_mean
            self._fitted = self._template.clone_with_theta(log_params[self._to_theta])
            self._fitted_on = data
        return self._fitted

    def _maximum_a_posteriori(self, rows: Array, targets: Array) -> Array:
        process = GaussianProcessRegressor(self._template, optimizer=None).fit(rows, targets)

        def loss_and_gradient(log_params: Array) -> tuple[float, Array]:
            theta = log_params[self._to_theta]
            likelihood, gradient = process.log_marginal_likelihood(theta, True, clone_kernel=False)
            z = (log_params - self._prior_mean) / self._prior_std
            return z @ z / 2 - likelihood, z / self._prior_std - np.bincount(self._to_theta, gradient)

        options = {"maxfun": 25, "ftol": 1e-3}
        found = minimize(
            loss_and_gradient,
            self._prior_mean,
            jac=True,
            method="L-BFGS-B",
            bounds=self._bounds,
            options=options,
        )
        return np.asarray(found.x)


class FeatureEncoder:
    """Turns points of any branch into rows of one numeric matrix.

    A number takes one column and a category several, one-hot. Branches share a parameter's columns, so
    what is learnt in one carries over to the others. Indicator columns mark which parameters a branch
    has. `groups` numbers the columns so that those of one parameter share a length scale.
    """

    def __init__(self, space: Space) -> None:
        self.groups: list[int] = []
        self._space = space
        #: What each column holds where its parameter is absent.
        self._defaults: list[float] = []
        self._columns: dict[Hashable, slice] = {}
        self._tables: dict[tuple[int, str], tuple[Array, Array]] = {}
        self._rows: dict[EncodedPoint, Array] = {}
        self._listed = {name: _all_listed_values(space, name) for name in space.names}
        for branch in space.branches:
            for name, dimension in branch.items():
                key, shared = self._shared(name, dimension)
                if key not in self._columns:
                    self._columns[key] = self._add_columns(_width(shared), 0.5 if shared.ordered else 0.0)
        self._indicators = self._add_indicators()

    def encode(self, number: int, positions: Array) -> Array:
        """Return the rows for positions in branch `number`. Discrete ones snap to the nearest value."""
        rows = np.tile(self._defaults, (len(positions), 1))
        for along, (name, dimension) in zip(positions.T, self._space.branches[number].items(), strict=True):
            key, shared = self._shared(name, dimension)
            if shared.size == 1:
                continue
            is_list = isinstance(shared.values, tuple)
            if shared.size is None or (shared.size > _MAX_DISCRETE_VALUES and not is_list):
                rows[:, self._columns[key]] = along[:, None]
            else:
                borders, codes = self._lookup_table(number, name, shared)
                rows[:, self._columns[key]] = codes[np.searchsorted(borders, along)]
        for present, column in self._indicators.items():
            rows[:, column] = present[number]
        return rows

    def rows(self, points: Sequence[EncodedPoint]) -> Array:
        """Return the rows for a study's points, which are cached."""
        for point in points:
            if point not in self._rows:
                self._rows[point] = self.encode(point.branch, np.array([point.positions]))[0]
        return np.array([self._rows[point] for point in points]).reshape(len(points), len(self._defaults))

    def _shared(self, name: str, dimension: Dimension) -> tuple[Hashable, Dimension]:
        """Return the key of the columns that a dimension uses, and the dimension that they span.

        All lists of one parameter share their columns. Ranges do so only if they are equal.
        """
        listed = self._listed[name]
        if listed is not None and isinstance(dimension.values, tuple):
            return name, listed
        return (name, dimension), dimension

    def _add_columns(self, width: int, default: float) -> slice:
        start = len(self._defaults)
        self._defaults += [default] * width
        self.groups += [max(self.groups, default=-1) + 1] * width
        return slice(start, start + width)

    def _add_indicators(self) -> dict[tuple[bool, ...], slice]:
        """Add a column for each distinct set of branches in which some parameter exists."""
        used = [{self._shared(*item)[0] for item in branch.items()} for branch in self._space.branches]
        patterns = dict.fromkeys(tuple(key in keys for keys in used) for key in self._columns)
        return {present: self._add_columns(1, 0.0) for present in patterns if not all(present)}

    def _lookup_table(self, number: int, name: str, shared: Dimension) -> tuple[Array, Array]:
        """Return the positions that divide a discrete dimension's values, and each value's columns."""
        if (number, name) not in self._tables:
            dimension = self._space.branches[number][name]
            values = sorted(map(dimension.nth, range(dimension.size or 0)), key=dimension.position)
            centres = np.array([dimension.position(value) for value in values])
            codes = np.array([shared.position(value) for value in values])[:, None]
            if not shared.ordered:
                size = shared.size or 1
                codes = _category_codes(size)[(codes[:, 0] * size).astype(int)]
            self._tables[number, name] = ((centres[1:] + centres[:-1]) / 2, codes)
        return self._tables[number, name]


def _all_listed_values(space: Space, name: str) -> Choice | None:
    """Join a parameter's lists of values, over all branches."""
    lists = [branch[name].values for branch in space.branches if name in branch]
    values = [value for listed in lists if isinstance(listed, tuple) for value in listed]
    return Choice(values) if values else None


def _width(dimension: Dimension) -> int:
    if dimension.size == 1:
        return 0
    return 1 if dimension.ordered else min(dimension.size or 1, _MAX_CATEGORY_COLUMNS)


def _category_codes(size: int) -> Array:
    """Return rows about 1 apart: one-hot, or fixed random directions when that would be too wide."""
    if size <= _MAX_CATEGORY_COLUMNS:
        codes = np.eye(size)
    else:
        codes = np.random.default_rng(0).normal(size=(size, _MAX_CATEGORY_COLUMNS))
    return np.asarray(codes / np.linalg.norm(codes, axis=1, keepdims=True) / np.sqrt(2))
