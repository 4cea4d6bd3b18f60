"""What the findings are drawn from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import nan
from typing import Any

import numpy as np
import pandas as pd

from orchestrator.diagnostics.assessment import Assessment
from orchestrator.protocols import ArrayLike
from orchestrator.results.records import Direction, Split, sign_of
from orchestrator.results.result import Result


@dataclass(frozen=True)
class Evidence:
    """The scores, model and data that the checks read. Whatever is not known is None or empty."""

    metric: str
    direction: Direction = "maximize"
    #: Scores by fold: of the model on its training and test rows, of the untuned model, and of a dummy.
    train: np.ndarray | None = None
    test: np.ndarray | None = None
    untuned: np.ndarray | None = None
    dummy: np.ndarray | None = None
    #: Test rows per training row.
    test_ratio: float = 0.0
    #: The share of the target's variance that the rows' order explains, where that makes the folds differ.
    order_effect: float = 0.0
    #: The scores of a model that ignores the features, and of one that makes no error.
    reference_scores: Sequence[float] = ()
    #: A learning curve's sizes, and its test scores by size and fold.
    curve: tuple[Sequence[int], np.ndarray] | None = None
    result: Result | None = None
    #: Unfitted, with the parameters that were chosen.
    model: Any = None
    X: Any = None
    y: ArrayLike | None = None
    splits: Sequence[Split] = ()
    #: The model's predictions for rows that it was not fitted on.
    held_out: Assessment | None = None
    #: Whether a check may fit the model's preprocessing.
    may_fit: bool = True

    @property
    def chance(self) -> float:
        return self.reference_scores[0] if self.reference_scores else nan

    @property
    def perfect(self) -> float:
        return self.reference_scores[1] if self.reference_scores else nan

    def skill(self, scores: np.ndarray) -> float:
        """The mean score on a scale from chance (0) to perfect (1). It is NaN if those are not known."""
        span = self.perfect - self.chance
        return float(scores.mean() - self.chance) / span if span else nan

    def gain(self, before: np.ndarray, after: np.ndarray) -> tuple[float, float]:
        """The mean improvement over the same folds, and its standard error."""
        gains = sign_of(self.direction) * (after - before)
        error = gains.std(ddof=1) / np.sqrt(len(gains)) if len(gains) > 1 else nan
        return float(gains.mean()), float(error)

    @cached_property
    def table(self) -> pd.DataFrame | None:
        """X in pandas, or None unless it is a dense table."""
        return as_table(self.X)


def as_table(X: Any) -> pd.DataFrame | None:
    X = X.to_pandas() if hasattr(X, "to_pandas") else X
    if isinstance(X, np.ndarray) and X.ndim == 2:
        return pd.DataFrame(X, columns=[f"x{column}" for column in range(X.shape[1])], copy=False)
    return X if isinstance(X, pd.DataFrame) else None
