"""What findings are drawn from, and the few statistics that they share."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import nan
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from orchestrator.results.records import Direction, Split, sign_of
from orchestrator.results.result import Result


class Finding(NamedTuple):
    #: A short name to test for, such as "overfitting".
    kind: str
    title: str
    evidence: str
    next_step: str

    def __str__(self) -> str:
        return f"{self.title}. {self.evidence} {self.next_step}"


@dataclass(frozen=True)
class Evidence:
    """Whatever is not known is None."""

    metric: str
    direction: Direction = "maximize"
    #: Scores by fold: of the model on its training and test rows, and of the untuned model.
    train: np.ndarray | None = None
    test: np.ndarray | None = None
    untuned: np.ndarray | None = None
    #: The scores of a model that ignores the features, and of one that makes no error.
    landmarks: Sequence[float] = ()
    #: A learning curve's sizes, and its test scores by size and fold.
    curve: tuple[Sequence[int], np.ndarray] | None = None
    result: Result | None = None
    #: Unfitted, with the parameters that were chosen.
    model: Any = None
    X: Any = None
    y: Any = None
    splits: Sequence[Split] = ()

    @property
    def chance(self) -> float:
        return self.landmarks[0] if self.landmarks else nan

    @property
    def perfect(self) -> float:
        return self.landmarks[1] if self.landmarks else nan

    @property
    def skills(self) -> tuple[float, float]:
        """The training and the test score on a scale from chance, 0, to perfect, 1; NaN if unknown."""
        if self.train is None or self.test is None or self.perfect == self.chance:
            return nan, nan
        span = self.perfect - self.chance
        return float(self.train.mean() - self.chance) / span, float(self.test.mean() - self.chance) / span

    def gain(self, before: np.ndarray, after: np.ndarray) -> tuple[float, float]:
        """The mean improvement over the same folds, and its standard error."""
        gains = sign_of(self.direction) * (after - before)
        return float(gains.mean()), float(gains.std(ddof=1) / np.sqrt(len(gains))) if len(gains) > 1 else nan

    @cached_property
    def table(self) -> Any:
        """X in pandas, or None unless it is a dense table."""
        X = self.X.to_pandas() if hasattr(self.X, "to_pandas") else self.X
        if isinstance(X, np.ndarray) and X.ndim == 2:
            return pd.DataFrame(X, copy=False).rename(columns="x{}".format)
        return X if isinstance(X, pd.DataFrame) else None
