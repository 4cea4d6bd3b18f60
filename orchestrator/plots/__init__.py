"""Plotly figures of searches, models and data. `orchestrator.plots.report` puts them on a page."""

from orchestrator.plots.comparison import Entry, before_after, leaderboard, score_against_time
from orchestrator.plots.confusion import confusion_matrix
from orchestrator.plots.curves import Curve, learning_curve, validation_curves
from orchestrator.plots.features import feature_scales
from orchestrator.plots.predictions import observed_vs_predicted
from orchestrator.plots.regions import decision_regions
from orchestrator.plots.search import SearchPlots
from orchestrator.plots.thresholds import precision_recall_curves, roc_curves
from orchestrator.plots.weights import coefficients

__all__ = [
    "Curve",
    "Entry",
    "SearchPlots",
    "before_after",
    "coefficients",
    "confusion_matrix",
    "decision_regions",
    "feature_scales",
    "leaderboard",
    "learning_curve",
    "observed_vs_predicted",
    "precision_recall_curves",
    "roc_curves",
    "score_against_time",
    "validation_curves",
]
