"""What a model sees of the data: its size, width and scale, after any earlier pipeline steps."""

import warnings
from dataclasses import dataclass, replace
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

_SAMPLE_ROWS = 1000
_SAMPLE_CELLS = 2_000_000


@dataclass(frozen=True)
class Data:
    """Facts about the training data. Each is worked out on first use, those of X from a fixed sample."""

    X: Any
    y: Any
    rows: int
    """Rows in the smallest training fold."""
    steps: tuple[Any, ...] = ()
    """Unfitted transformers that stand between X and the model."""

    def part(self, share: float) -> "Data":
        """The data of a model that a wrapper fits on only this share of the rows."""
        return replace(self, rows=max(1, int(self.rows * share)))

    @property
    def width(self) -> int:
        return int(self._matrix.shape[1])

    @property
    def is_sparse(self) -> bool:
        return bool(sparse.issparse(self._matrix))

    @property
    def rank(self) -> int:
        """Independent directions in the centred columns, counted up to 200."""
        block = self._matrix[:201]
        if self.is_sparse:
            block = block[:, np.unique(block.indices)[:5000]].toarray()
        block = np.nan_to_num(block, posinf=0, neginf=0)
        return int(np.linalg.matrix_rank(StandardScaler().fit_transform(block))) if block.size else 0

    @cached_property
    def variances(self) -> Any:
        """The variances of the columns that vary."""
        varying = self._moments[1][self._moments[1] > 1e-24]
        return varying if len(varying) else np.ones(1)

    @property
    def spread(self) -> float:
        """The mean squared distance of a row from the centre."""
        return float(self.variances.sum())

    @property
    def squared_norm(self) -> float:
        """The mean squared distance of a row from the origin."""
        return self.spread + float(np.square(self._moments[0]).sum())

    @property
    def cell_variance(self) -> float:
        """The variance of all values taken together."""
        return self.spread / self.width + float(self._moments[0].var())

    @cached_property
    def y_scale(self) -> float:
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
        """Rows of the lower of two labels for each row of the higher, to two digits."""
        counts = class_counts(self.y)
        return float(f"{counts[min(counts)] / counts[max(counts)]:.2g}")

    @property
    def imbalanced(self) -> bool:
        return self.y is not None and imbalance(self.y) is not None

    @cached_property
    def _moments(self) -> tuple[Any, Any]:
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
        affordable = _SAMPLE_ROWS if sparse.issparse(self.X) else max(200, _SAMPLE_CELLS // max(width, 1))
        rows = min(self.rows, count_rows(self.X), _SAMPLE_ROWS, affordable)
        try:
            with warnings.catch_warnings(action="ignore"):
                return check_array(
                    self._sample(rows), accept_sparse="csr", dtype=float, ensure_all_finite=False
                )
        except Exception:
            # Text that the model reads itself, or a step that needs all the rows or a fit parameter. Such
            # columns count as standardised; a real fault shows in the first fit, with its own message.
            return np.random.default_rng(0).standard_normal((max(rows, 2), width))

    def _sample(self, rows: int) -> Any:
        drawn = resample(np.arange(count_rows(self.X)), replace=False, n_samples=rows, random_state=0)
        X, y = (None if each is None else take_rows(each, drawn) for each in indexable(self.X, self.y))
        return make_pipeline(*map(seeded, self.steps), "passthrough").fit_transform(X, y)


def seeded(step: Any) -> Any:
    """A clone whose unset seeds are fixed, so that the same call always gives the same space."""
    return build(Step("", step, {}), seed=0)
