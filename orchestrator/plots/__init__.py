"""Plotly figures of searches, models and data. `orchestrator.plots.report` puts them on a page.

Most plots take two steps: a pure function computes a small record of what to show, and a thin one draws it.
The plots of a search are listed in `search`. The others take plain arrays, and are exported here.
"""

from orchestrator.plots.comparison import Entry, before_after, leaderboard, score_against_time
from orchestrator.plots.curves import Curve, learning_curve, validation_curves
from orchestrator.plots.features import coefficients, decision_regions, feature_scales
from orchestrator.plots.predictions import (
    confusion_matrix,
    observed_vs_predicted,
    precision_recall_curves,
    roc_curves,
)
from orchestrator.plots.search import SearchPlots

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
