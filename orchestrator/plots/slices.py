"""The score against each parameter."""

from collections.abc import Sequence

import plotly.graph_objects as go

from orchestrator.plots import importance, style
from orchestrator.plots.scales import Scale, gap_below
from orchestrator.plots.trials import NO_PARAMETERS, TrialArrays, frame_scores, score_markers

TITLE = "Score against each parameter"
MAX_PANELS = 12
_ALL_POINTS = 6000


def draw(trials: TrialArrays, scales: Sequence[Scale] | None = None) -> go.Figure:
    note = "The other parameters vary too, so read the best scores at each value."
    if scales is None:
        scales = importance.leading(trials, MAX_PANELS)
        note += style.sampled(len(scales), len(trials.varied), "parameters, the most important")
    if not scales:
        return style.empty_figure(TITLE, NO_PARAMETERS)
    rows = trials.shown(min(style.MAX_POINTS, _ALL_POINTS // len(scales)))
    note = note * (len(trials.varied) > 1) + style.sampled(len(rows), len(trials), "trials")
    figure, cells = style.panels(TITLE, note, len(scales), gap=gap_below(scales), shared_yaxes="all")
    for scale, cell in zip(scales, cells, strict=True):
        figure.add_traces(score_markers(trials, scale.scattered(), rows, [scale]), *cell.values())
        figure.update_xaxes(**scale.axis(), **cell)
    frame_scores(figure, trials, cells)
    return style.one_legend(figure)
