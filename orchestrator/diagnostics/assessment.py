"""Held-out predictions with their scores, and their plots."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pyarrow as pa

from orchestrator.results.storage import Store, StoreReader

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

_NO_PICTURE = "The predictions are not drawn: that needs one number or one class for each row."
_WEIGHTED = "These scores are weighted. The pictures, and the figures in them, count each row once."


@dataclass(frozen=True)
class Assessment:
    """How well models predicted rows that they were not fitted on. `held_out.assess` makes one."""

    #: A row per held-out row: `row`, `index` (pandas), `fold`, `observed`, `predicted`, and for a
    #: classifier `probability_<class>` or else `decision_<class>`.
    predictions: pa.Table
    #: Computed over all the predictions together.
    metrics: dict[str, float]
    #: A row per fold: its sizes, and `test_<metric>` and `train_<metric>`.
    folds: pa.Table
    #: The name of the deciding metric among those.
    metric: str
    #: Empty unless the model is a classifier of one target.
    classes: list[Any]
    #: The one of two classes that the curves are drawn for; otherwise None.
    positive: Any
    #: Whether the metrics weight the rows.
    weighted: bool

    @property
    def weighting(self) -> str:
        return "weighted" if self.weighted else "unweighted"

    @property
    def scores(self) -> np.ndarray:
        """The deciding metric on each fold's held-out rows."""
        return np.asarray(self.folds[f"test_{self.metric}"].to_numpy())

    @property
    def score(self) -> float:
        """The mean of `scores`; or the pooled score, where a fold has no score or a single row.

        On one row RMSE is the absolute error and F1 is 0 or 1, so their means would be other metrics.
        """
        mean = float(self.scores.mean())
        has_single_row = self.folds["n_test"].to_numpy().min() == 1
        return self.metrics.get(self.metric, mean) if has_single_row or np.isnan(mean) else mean

    @property
    def plot(self) -> "AssessmentPlots":
        return AssessmentPlots(self)

    def blocks(self) -> list[Any]:
        """The metrics and every plot, for a report."""
        from orchestrator.plots.report import Facts
        from orchestrator.plots.text import number

        facts = Facts({name: number(score, 4) for name, score in self.metrics.items()})
        notes = [_WEIGHTED] if self.weighted else []
        figures = self.plot.all()
        if not figures and "observed" in self.predictions.column_names:
            notes.append(_NO_PICTURE)
        return [facts, *notes, *figures]

    def save(self, store: Store, name: str) -> None:
        store.save_table(f"{name} predictions", self.predictions)
        store.save_table(f"{name} folds", self.folds)
        row: dict[str, Any] = {"metrics": list(self.metrics.values()), "names": list(self.metrics)}
        row |= {key: getattr(self, key) for key in ("metric", "classes", "positive", "weighted")}
        store.save_table(f"{name} metrics", pa.Table.from_pylist([row]))

    @classmethod
    def read(cls, stored: StoreReader, name: str) -> Self:
        (row,) = stored.table(f"{name} metrics").to_pylist()
        return cls(
            predictions=stored.table(f"{name} predictions"),
            metrics=dict(zip(row["names"], row["metrics"], strict=True)),
            folds=stored.table(f"{name} folds"),
            metric=row["metric"],
            classes=row["classes"],
            positive=row.get("positive"),
            weighted=row.get("weighted", False),
        )

    def __repr__(self) -> str:
        pooled = ", ".join(f"{name} {value:.4g}" for name, value in self.metrics.items())
        return f"{self.predictions.num_rows:,} held-out predictions" + (f": {pooled}" if pooled else "")


class AssessmentPlots:
    """Each method returns a Plotly figure; calling the object gives the main one."""

    def __init__(self, assessment: Assessment) -> None:
        self._table, self._classes = assessment.predictions, assessment.classes
        self._positive = assessment.positive

    def __call__(self) -> "Figure":
        return self.predictions()

    def predictions(self) -> "Figure":
        """Observed against predicted or, for a classifier, the confusion matrix."""
        from orchestrator import plots

        if not self._has_pairs:
            raise ValueError("This picture needs one observed and one predicted value for each row.")
        observed, predicted = self._column("observed"), self._column("predicted")
        if self._classes:
            return plots.confusion_matrix(observed, predicted)
        labels = self._column("index" if "index" in self._table.column_names else "row")
        return plots.observed_vs_predicted(observed, predicted, labels=labels)

    def roc(self, positive: Any = None) -> "Figure":
        """ROC curves. Of two classes, `positive` chooses the one that is drawn."""
        from orchestrator.plots import roc_curves

        return self._curves(roc_curves, positive)

    def precision_recall(self, positive: Any = None) -> "Figure":
        """Precision-recall curves. Of two classes, `positive` chooses the one that is drawn."""
        from orchestrator.plots import precision_recall_curves

        return self._curves(precision_recall_curves, positive)

    def _curves(self, draw: Callable[..., "Figure"], positive: Any) -> "Figure":
        positive = self._positive if positive is None else positive
        return draw(self._column("observed"), self._class_scores(), self._classes, positive=positive)

    def all(self) -> list["Figure"]:
        """Every plot that applies to this model."""
        figures = [self.predictions()] if self._has_pairs else []
        if self._class_score_columns:
            figures += [self.roc(), self.precision_recall()]
        return figures

    @property
    def _has_pairs(self) -> bool:
        kinds = [field.type for field in self._table.schema if field.name in ("observed", "predicted")]
        if len(kinds) < 2 or any(map(pa.types.is_nested, kinds)):
            return False
        return bool(self._classes) or not any(map(pa.types.is_string, kinds))

    @property
    def _class_score_columns(self) -> list[str]:
        return [name for name in self._table.column_names if name.startswith(("probability_", "decision_"))]

    def _class_scores(self) -> np.ndarray:
        names = self._class_score_columns
        if not names:
            raise ValueError("This picture needs a classifier with predict_proba or decision_function.")
        return self._column(names[0]) if len(names) == 1 else np.column_stack(list(map(self._column, names)))

    def _column(self, name: str) -> np.ndarray:
        return np.asarray(self._table[name].to_numpy())
