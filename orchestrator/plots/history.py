"""Each candidate's score in the order of proposal, with the best so far."""

import numpy as np
import plotly.graph_objects as go

from orchestrator.plots import style
from orchestrator.plots.trials import NO_TRIALS, TrialArrays, frame_scores, score_markers, score_window
from orchestrator.results.records import Rows

TITLE = "Search history"


def improvements(trials: TrialArrays) -> Rows:
    """The rows that beat all before them."""
    gains = np.where(np.isnan(trials.gains), -np.inf, trials.gains)
    return np.flatnonzero(gains > np.maximum.accumulate(np.r_[-np.inf, gains[:-1]]))


def draw(trials: TrialArrays) -> go.Figure:
    if not len(trials):
        return style.empty_figure(TITLE, NO_TRIALS)
    steps, x = improvements(trials), trials.numbers.astype(float)
    rows = style.sample(len(trials), style.MAX_POINTS, np.r_[trials.ranked[:10], steps[-100:]])
    note = "A line that has long been flat suggests that more trials would gain little."
    figure = style.canvas(
        TITLE,
        note * (len(trials) >= 10 and not trials.is_grid) + style.sampled(len(rows), len(trials), "trials"),
    )
    if len(steps) and len(trials) > 1:
        best = score_window(trials).clip(trials.scores[np.r_[steps, steps[-1]]])
        figure.add_trace(style.line(np.r_[x[steps], x[-1]], best, "best so far", style.ORANGE, shape="hv"))
    figure.add_traces(score_markers(trials, x, rows))
    pad = max(0.6, 0.02 * np.ptp(x))
    figure.update_xaxes(title_text="trial", range=[x[0] - pad, x[-1] + pad], tickformat=",d")
    frame_scores(figure, trials, [{}])
    return figure.update_xaxes(dtick=1 if np.ptp(x) < 10 else None)
