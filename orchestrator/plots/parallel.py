"""Parallel coordinates: a line per candidate, across its parameters to its score.

Plotly's own parallel coordinates need WebGL and have no hover text, so these are plain lines.
"""

from typing import NamedTuple

import numpy as np
import plotly.graph_objects as go
from plotly.colors import sample_colorscale

from orchestrator.plots import importance, style
from orchestrator.plots.scales import Scale, scale_of, window
from orchestrator.plots.style import Floats
from orchestrator.plots.text import plain, two_lines
from orchestrator.plots.trials import NO_PARAMETERS, NO_SCORES, TrialArrays, score_window
from orchestrator.results.records import Rows

TITLE = "Parallel coordinates"
_MAX_AXES, _MAX_LINES, _COLORS = 8, 300, 12


class Lines(NamedTuple):
    #: The parameters, then the score.
    axes: list[Scale]
    #: The candidates from worst to best, and the height of each on each axis, from 0 to 1.
    rows: Rows
    heights: Floats


def lines_of(trials: TrialArrays) -> Lines:
    scored = trials.ranked[~np.isnan(trials.scores[trials.ranked])]
    rows = scored[style.sample(len(scored), _MAX_LINES, range(10))][::-1]
    scales = importance.leading(trials, _MAX_AXES)
    score = scale_of(trials.title, score_window(trials).clip(trials.scores[rows]).tolist(), log=False)
    heights = np.column_stack([*(scale.unit(scale.at[rows]) for scale in scales), score.unit(score.at)])
    return Lines([*scales, score], rows, heights)


def draw(trials: TrialArrays) -> go.Figure:
    if not trials.varied or np.isnan(trials.scores).all():
        return style.empty_figure(TITLE, NO_SCORES if trials.varied else NO_PARAMETERS)
    axes, rows, heights = lines_of(trials)
    note = "A line per complete candidate; darker is better."
    note += style.sampled(len(rows), int((~np.isnan(trials.scores)).sum()), "candidates")
    note += style.sampled(len(axes) - 1, len(trials.varied), "parameters")
    note += " Outliers are at the end of the score axis." * score_window(trials).cut
    figure = style.canvas(TITLE, note, height=440, min_width=110 * len(axes) + 60)
    view = window(trials.scores, trials.about.direction, reach=5)
    merit = 1 - abs(view.clip(trials.scores[rows]) - (view.low + view.high - view.worst)) / (
        view.high - view.low or 1
    )
    shade, x = (merit * (_COLORS - 1)).round(), np.tile(np.arange(len(axes), dtype=float), (len(rows), 1))
    for step, color in enumerate(sample_colorscale(list(style.SHADES), np.linspace(0.15, 1, _COLORS))):
        if (own := shade == step).any():
            trace = style.line(style.strands(x[own]), style.strands(heights[own]), "", color, width=1.2)
            figure.add_trace(trace.update(showlegend=False, opacity=0.8 if len(rows) < 100 else 0.5))
    figure.add_trace(style.line(x[-1], heights[-1], "best", style.ORANGE, width=3).update(showlegend=True))
    ends = {"size": 5, "color": style.faded(style.INK, 0.4)}
    figure.add_trace(style.markers(x[:, -1], heights[:, -1], "", trials.hover(rows), ends, showlegend=False))
    return _label(figure, axes)


def _label(figure: go.Figure, axes: list[Scale]) -> go.Figure:
    room = max(14, 110 // len(axes))
    look = {"showarrow": False, "xanchor": "left", "xshift": 3, "font": {"size": 11}, "borderpad": 0}
    notes = [
        {"x": x, "y": y, "text": plain(text, room), "bgcolor": "rgba(255,255,255,0.8)", **look}
        for x, scale in enumerate(axes)
        for y, text in zip(scale.unit(list(scale.ticks())), scale.ticks().values(), strict=True)
    ]
    figure.update_layout(annotations=notes)
    figure.update_xaxes(
        tickvals=list(range(len(axes))),
        ticktext=[two_lines(scale.name, room) for scale in axes],
        tickfont={"size": 12, "color": style.INK},
        range=[-0.5, len(axes) - 0.5],
        ticklabeloverflow="allow",
        gridcolor=style.MUTED,
        showline=False,
        ticks="",
    )
    return figure.update_yaxes(visible=False, range=[-0.05, 1.05]).update_layout(margin_l=20)
