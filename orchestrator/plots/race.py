"""How candidates' mean scores settle fold by fold, and where the race dropped them."""

import numpy as np
import plotly.graph_objects as go

from orchestrator.plots import style
from orchestrator.plots.scales import window
from orchestrator.plots.style import Floats
from orchestrator.plots.text import plain
from orchestrator.plots.trials import NO_SCORES, STATUS_COLORS, STATUS_SYMBOLS, TrialArrays
from orchestrator.results.records import Rows

TITLE = "The race"
_MAX_LINES, _MAX_FOLDS = 200, 60


def running_means(trials: TrialArrays, rows: Rows) -> Floats:
    """Each candidate's mean over the race's first k folds; NaN from the first fold that has no score."""
    fold_scores = trials.fold_scores[rows][:, list(trials.about.race_order) or slice(None)]
    with np.errstate(invalid="ignore"):
        return np.cumsum(fold_scores, axis=1) / np.arange(1, fold_scores.shape[1] + 1)


def draw(trials: TrialArrays) -> go.Figure:
    rows = trials.shown(_MAX_LINES)
    means = running_means(trials, rows)
    if not np.isfinite(means).any():
        return style.empty_figure(TITLE, NO_SCORES)
    pruned = trials.status == "pruned"
    skipped = np.isnan(trials.fold_scores[pruned]).sum()
    note = (
        f"{pruned.sum():,} of {len(trials):,} candidates were dropped early, which skipped {skipped:,} folds."
    )
    note = note if pruned.any() else "No candidate was dropped early."
    figure = style.canvas(TITLE, note + style.sampled(len(rows), len(trials), "candidates"))
    ran = (~np.isnan(means)).sum(axis=1)
    folds = np.union1d(style.spaced(means.shape[1], _MAX_FOLDS), ran[ran > 0] - 1)
    x, y = np.tile(folds + 1.0, (len(rows), 1)), means[:, folds]
    for status, color in STATUS_COLORS.items():
        if not (own := (trials.status[rows] == status) & (ran > 0)).any():
            continue
        path = style.strands(x[own]), style.strands(y[own])
        figure.add_trace(
            style.line(*path, status, style.faded(color, 0.45), width=1).update(showlegend=False)
        )
        marker = {"color": color, "size": 6, "symbol": STATUS_SYMBOLS[status]}
        figure.add_trace(
            style.markers(ran[own], means[own, ran[own] - 1], status, trials.hover(rows[own]), marker)
        )
    view = window(means.ravel(), trials.about.direction)
    for best in np.flatnonzero(rows == trials.best):
        figure.add_trace(style.line(x[best], y[best], "best", style.ORANGE, width=3).update(showlegend=False))
        figure.add_trace(trials.star(x[best, -1], y[best, -1]))
    figure.update_yaxes(range=[view.low - view.margin, view.high + view.margin])
    count = means.shape[1]
    figure.update_xaxes(title_text="folds scored", dtick=1 if count <= 12 else None)
    figure.update_xaxes(range=[1 - 0.03 * count, 1.03 * count])
    return figure.update_yaxes(title_text="running mean of " + plain(trials.title))
