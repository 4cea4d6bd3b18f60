"""The size and scale of the data that a model is fitted on, after any earlier pipeline steps."""

import sys
import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_array, indexable, resample
from sklearn.utils.sparsefuncs import mean_variance_axis

from orchestrator.defaults.metrics import class_counts, imbalance
from orchestrator.evaluation.sklearn_private import count_rows, take_rows
from orchestrator.evaluation.steps import Step, build
from orchestrator.protocols import ArrayLike, Estimator

_SAMPLE_ROWS = 1000
_SAMPLE_CELLS = 2_000_000


@dataclass(frozen=True)
class DataProfile:
    """Statistics of a model's training data, computed on first use. Those of X come from a fixed sample."""

    X: ArrayLike
    y: ArrayLike | None
    #: The number of rows in the smallest training fold.
    n_rows: int
    #: The unfitted transformers that X passes through before it reaches the model.
    steps: tuple[Estimator, ...] = ()
    #: The most rows and columns that one fit on that fold sees. In a wrapper, `n_rows` errs low.
    most_rows: int = sys.maxsize
    most_columns: int = sys.maxsize

    @property
    def n_columns(self) -> int:
        return int(self._matrix.shape[1])

    @property
    def is_sparse(self) -> bool:
        return bool(sparse.issparse(self._matrix))

    @property
    def rank(self) -> int:
        """The rank of the centred columns, counted up to 200."""
        block = self._matrix[:201]
        if self.is_sparse:
            block = block[:, np.unique(block.indices)[:5000]].toarray()
        block = np.nan_to_num(block, posinf=0, neginf=0)
        rank = np.linalg.matrix_rank(StandardScaler().fit_transform(block)) if block.size else 0
        return int(min(rank, self.most_columns))

    @cached_property
    def variances(self) -> np.ndarray:
        """The variances of the columns that are not constant."""
        _, variances = self._moments
        varying: np.ndarray = variances[variances > 1e-24]
        return varying if len(varying) else np.ones(1)

    @property
    def total_variance(self) -> float:
        """The mean squared distance of a row from the centre."""
        return float(self.variances.sum())

    @property
    def squared_norm(self) -> float:
        """The mean squared distance of a row from the origin."""
        means, _ = self._moments
        return self.total_variance + float(np.square(means).sum())

    @property
    def pooled_variance(self) -> float:
        """The variance of all values taken together."""
        means, _ = self._moments
        return self.total_variance / self.n_columns + float(means.var())

    @cached_property
    def y_std(self) -> float:
        """The standard deviation of a numeric target; 1 without one."""
        if self.y is None:
            return 1.0
        return float(np.ma.masked_invalid(np.asarray(self.y, dtype=float)).std() or 1.0)

    @property
    def class_sizes(self) -> list[int]:
        """Rows per class in all the data, largest first; empty without labels."""
        return [] if self.y is None else list(class_counts(self.y).values())

    @property
    def negatives_per_positive(self) -> float:
        """The ratio of the lower label's rows to the higher label's, to two digits."""
        counts = class_counts(self.y)
        return float(f"{counts[min(counts)] / counts[max(counts)]:.2g}")

    @property
    def imbalanced(self) -> bool:
        return self.y is not None and imbalance(self.y) is not None

    @cached_property
    def _moments(self) -> tuple[np.ndarray, np.ndarray]:
        """The means and the variances of the columns."""
        if self.is_sparse:
            means, variances = mean_variance_axis(self._matrix, axis=0)
            return np.nan_to_num(means), np.nan_to_num(variances)
        finite = np.ma.masked_invalid(self._matrix)
        return finite.mean(axis=0).filled(0), finite.var(axis=0).filled(0)

    @cached_property
    def _matrix(self) -> Any:
        """A sample of rows as the model gets them."""
        shape: Any = getattr(self.X, "shape", ())
        width = shape[1] if len(shape) > 1 else 1
        max_rows = _SAMPLE_ROWS if sparse.issparse(self.X) else max(200, _SAMPLE_CELLS // max(width, 1))
        rows = min(self.n_rows, count_rows(self.X), _SAMPLE_ROWS, max_rows)
        try:
            with warnings.catch_warnings(action="ignore"):
                return check_array(
                    self._sample(rows), accept_sparse="csr", dtype=float, ensure_all_finite=False
                )
        except Exception:
            # X may be text that the model reads itself, or a step may need all rows or a fit parameter.
            # Assume standardised columns. A real fault shows in the first fit, with its own message.
            return np.random.default_rng(0).standard_normal((max(rows, 2), width))

    def _sample(self, rows: int) -> Any:
        drawn = resample(np.arange(count_rows(self.X)), replace=False, n_samples=rows, random_state=0)
        X, y = (None if each is None else take_rows(each, drawn) for each in indexable(self.X, self.y))
        return make_pipeline(*map(seeded_clone, self.steps), "passthrough").fit_transform(X, y)


def seeded_clone(step: Estimator) -> Any:
    """A clone whose unset seeds are fixed, so that the same call always gives the same space."""
    return build(Step("", step, {}), seed=0)
