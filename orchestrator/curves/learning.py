"""Learning curves: would more data help?"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pyarrow as pa

from orchestrator.curves.scores import landmarks, matrix, summary
from orchestrator.curves.subsets import sizes_of, subsets
from orchestrator.diagnostics.failures import tell_curve_failures
from orchestrator.diagnostics.findings import Evidence, find
from orchestrator.results.records import Split
from orchestrator.results.result import Result
from orchestrator.results.storage import StoreReader
from orchestrator.run_context import RunContext
from orchestrator.scheduling.plan import Plan
from orchestrator.subject import Subject

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

SHARES = (0.1, 0.325, 0.55, 0.775, 1.0)


@dataclass(frozen=True, repr=False)
class LearningCurve:
    sizes: Sequence[int]
    #: For each size, the record of its folds.
    results: Sequence[Result]
    landmarks: Sequence[float]
    #: The rows that were used, by size and fold. A stored curve does not hold them.
    splits: Sequence[Sequence[Split]] = ()

    @classmethod
    def read(cls, stored: StoreReader) -> Self:
        layout = stored.json("layout")
        results = [stored.result(f"{size} rows") for size in layout["sizes"]]
        return cls(layout["sizes"], results, layout["landmarks"])

    def scores(self, part: str = "test") -> np.ndarray:
        """By size and fold. `part` is "test" or "train"."""
        return np.vstack([matrix(result, part, 1) for result in self.results])

    @property
    def table(self) -> pa.Table:
        return pa.table({"train_size": self.sizes, **summary(self.scores(), self.scores("train"))})

    @property
    def verdict(self) -> str:
        about, test = self.results[0].about, self.scores()
        if np.isnan(test[-1]).any():
            return "No verdict: the largest size was not scored on every fold."
        seen = Evidence(
            *(about.metric_label, about.direction, self.scores("train")[-1], test[-1]),
            curve=(self.sizes, test),
            landmarks=self.landmarks,
        )
        found = find(seen)
        final = f"With {self.sizes[-1]:,} rows, {about.metric_label} is {test[-1].mean():.4g}"
        rises = any(finding.kind == "more_data" for finding in found)
        # One size, or one score for each, as under leave-one-out, cannot tell a rise from noise.
        level = not rises and min(test.shape) > 1
        return " ".join(
            [final + (", and is not clearly still improving." if level else "."), *map(str, found)]
        )

    def plot(self, target: float | None = None) -> "Figure":
        """`target` draws a line at the score that you need."""
        from orchestrator.plots import learning_curve as draw

        about, scores = self.results[0].about, (self.scores(), self.scores("train"))
        return draw(self.sizes, *scores, metric=about.metric_label, direction=about.direction, target=target)

    def __repr__(self) -> str:
        return self.verdict


def learning_curve(
    estimator: Any, X: Any, y: Any = None, *, train_sizes: Any = SHARES, **settings: Any
) -> LearningCurve:
    """Training and validation scores at several numbers of training rows.

    `estimator` may be a fitted search, which lends its best parameters, folds, metric and backend.
    `train_sizes` are shares or numbers of rows. `settings` are `cv`, `scoring`, `direction`, `random_state`,
    `backend`, `n_jobs` and `storage`, as for `SearchCV`, and `groups`, `sample_weight` and fit parameters.
    """
    setup = Subject(estimator, X, y, settings)
    marks = landmarks(setup)
    with RunContext("learning curve", setup.options) as context:
        sizes, plans = learning_plans(setup, setup.folds(context.store), train_sizes)
        outcomes = context.run(plans, layout={"sizes": sizes, "landmarks": marks})
    results = [outcome.result for outcome in outcomes]
    tell_curve_failures(results)
    return LearningCurve(sizes, results, marks, [plan.job.splits for plan in plans])


def learning_plans(setup: Subject, splits: Sequence[Split], wanted: Any) -> tuple[list[int], list[Plan]]:
    sizes = sizes_of(wanted, splits)
    pairs = zip(sizes, subsets(setup, splits, sizes), strict=True)
    return sizes, [setup.listed(f"{size} rows", [setup.best], folds) for size, folds in pairs]
