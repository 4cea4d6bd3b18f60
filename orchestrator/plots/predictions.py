"""A regression's predictions against the observed values."""

from typing import Any

import numpy as np
import plotly.graph_objects as go
from numpy.typing import ArrayLike

from orchestrator.plots import inputs, style
from orchestrator.plots.style import Floats
from orchestrator.plots.text import lines, number, plain, shorten
from orchestrator.results.parameters import readable
from orchestrator.results.records import Rows

TITLE = "Observed against predicted"
_SHARE = 0.85


def rows_to_draw(observed: Floats, predicted: Floats) -> Rows:
    """All rows, or a sample that keeps the largest errors."""
    errors = np.abs(observed - predicted)
    worst = np.argpartition(-errors, min(20, len(errors) - 1))[:20]
    return style.sample(len(errors), style.MAX_POINTS, worst)


def observed_vs_predicted(
    observed: ArrayLike, predicted: ArrayLike, *, target: str = "", labels: Any = None
) -> go.Figure:
    """A square scatter with the diagonal, and a histogram along each axis.

    `target` names the quantity, and `labels` names each row in the hover text (by default, its position).
    Rows with a missing or infinite value are left out, and counted.
    """
    labels = np.arange(np.size(observed)) if labels is None else labels
    x, y, names = inputs.columns(observed=observed, predicted=predicted, labels=labels)
    x, y = x.astype(float), y.astype(float)
    known = np.isfinite(x) & np.isfinite(y)
    if not known.any():
        return style.empty_figure(TITLE, "No row has both an observed and a predicted value.")
    x, y, names = x[known], y[known], names[known]
    rows = rows_to_draw(x, y)
    note = f"MAE {number(np.abs(x - y).mean())}, RMSE {number(np.sqrt(np.mean((x - y) ** 2)))}."
    note += style.sampled(len(rows), len(x), "rows, with the largest errors")
    note += "" if known.all() else f" Left out for a missing value: {(~known).sum():,}."
    low, high = min(x.min(), y.min()), max(x.max(), y.max())
    pad = 0.04 * (high - low or abs(high) or 1)
    span = [low - pad, high + pad]

    figure = style.canvas(TITLE, note, height=520)
    hover = [
        lines([f"row {readable(names[i])}", f"observed {number(x[i])}", f"predicted {number(y[i])}"])
        for i in rows
    ]
    marker = {"color": style.faded(style.BLUE, 0.5), "size": 7 if len(rows) <= 300 else 4}
    figure.add_trace(style.markers(x[rows], y[rows], "rows", hover, marker))
    figure.add_trace(style.line(span, span, "perfect", style.MUTED, dash="dash", width=1))
    edges = np.linspace(span[0], span[1], int(np.clip(np.sqrt(len(x)), 10, 40)) + 1)
    middles = (edges[1:] + edges[:-1]) / 2
    bars = {"marker_color": style.faded(style.BLUE, 0.35), "width": 0.92 * (edges[1] - edges[0])}
    top, side = (np.histogram(values, edges)[0] for values in (x, y))
    figure.add_bar(x=middles, y=top, yaxis="y2", hovertemplate="%{y:,} observed<extra></extra>", **bars)
    figure.add_bar(
        y=middles,
        x=side,
        xaxis="x2",
        orientation="h",
        hovertemplate="%{x:,} predicted<extra></extra>",
        **bars,
    )
    main = {"range": span, "domain": [0, _SHARE], "constrain": "domain"}
    margin = {"domain": [_SHARE + 0.01, 1], "visible": False, "fixedrange": True}
    name = shorten(target, 30)
    figure.update_layout(
        xaxis=main | {"title_text": plain(f"observed {name}".strip()), "constraintoward": "right"},
        yaxis=main | {"title_text": plain(f"predicted {name}".strip()), "constraintoward": "top"},
        xaxis2=margin,
        yaxis2=margin,
        showlegend=False,
    )
    return figure.update_layout(yaxis_scaleanchor="x", width=530)
