"""What a Gaussian process makes of a search: its mean, its uncertainty, and where it would look next."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import plotly.graph_objects as go

from orchestrator.plots import importance, style
from orchestrator.plots.scales import Scale, window
from orchestrator.plots.style import Floats
from orchestrator.plots.text import plain
from orchestrator.plots.trials import TrialArrays, score_markers, score_window
from orchestrator.results.records import Rows, sign_of
from searchers import GP, Choice, Dimension, Float, Space

TITLE = "Gaussian process"
_MAX_HISTORY = 200
_STEPS = {1: 150, 2: 40}


class Surface(NamedTuple):
    #: The candidates that the model was fitted to.
    rows: Rows
    #: The coordinates along each drawn parameter. The arrays below have an axis for each, in that order.
    mesh: list[Floats]
    #: In the score's own units and sign.
    mean: Floats
    std: Floats
    improvement: Floats


def _history(trials: TrialArrays) -> Rows:
    """The candidates with the same parameters as the best; of many, a sample with the best.

    Pruned ones count with their estimates, or the places that the race rejected would look unexplored.
    """
    rows = [row for row in trials.ranked if np.isfinite(trials.heights[row])]
    alike = np.array([row for row in rows if trials.params[row].keys() == trials.params[rows[0]].keys()], int)
    return alike[style.sample(len(alike), _MAX_HISTORY, range(_MAX_HISTORY // 4))]


def _ends(trials: TrialArrays, scale: Scale, rows: Rows) -> tuple[float, float]:
    """The searched range, where it is known and finite, and every value that was tried."""
    axis = trials.about.axes.get(scale.name, {})
    stated = np.array([axis.get("low"), axis.get("high")], dtype=float)
    ends = np.r_[scale.at[rows], stated[np.isfinite(stated) & ((stated > 0) | (scale.kind != "log"))]]
    return float(ends.min()), float(ends.max())


def surface_of(trials: TrialArrays, scales: Sequence[Scale], rows: Rows) -> Surface:
    """Fit the GP searcher's model anew, on axis coordinates, so that a stored result is enough."""
    modelled = [scale for scale in trials.varied if np.ptp(scale.at[rows]) > 0]
    space: dict[str, Dimension] = {
        scale.name: Choice(np.unique(scale.at[rows]).tolist())
        if scale.kind == "category"
        else Float(*_ends(trials, scale, rows), log=scale.kind == "log")
        for scale in modelled
    }
    sign = sign_of(trials.about.direction)
    gains = sign * score_window(trials).clip(trials.heights)
    history = [({s.name: float(s.at[row]) for s in modelled}, float(gains[row])) for row in rows]
    mesh = [
        (np.geomspace if scale.kind == "log" else np.linspace)(
            *_ends(trials, scale, rows), _STEPS[len(scales)]
        )
        for scale in scales
    ]
    names, held = [scale.name for scale in scales], history[0][0]
    points = [held | dict(zip(names, map(float, at), strict=True)) for at in product(*mesh)]
    shape = [len(axis) for axis in mesh]
    mean, std, improvement = (part.reshape(shape) for part in GP().surrogate(Space(space), history, points))
    return Surface(rows, mesh, sign * mean, std, improvement)


def draw(trials: TrialArrays, params: str | Sequence[str] | None = None) -> go.Figure:
    scales, rows = None if params is None else trials.named(params, 2), _history(trials)
    if trials.best is None or len(np.unique(score_window(trials).clip(trials.heights[rows]))) < 2:
        return style.empty_figure(TITLE, "This needs at least two candidates whose scores differ.")
    numeric = [scale for scale in trials.varied if scale.kind != "category" and np.ptp(scale.at[rows]) > 0]
    if unfit := [scale.name for scale in scales or () if scale.name not in [s.name for s in numeric]]:
        raise ValueError(
            f"gp() draws numeric parameters that vary around the best, and {unfit[0]!r} is not one. "
            f"Choose from {[scale.name for scale in numeric]}, or use slices()."
        )
    if not (scales := scales or importance.leading(trials, 2, among=numeric)):
        return style.empty_figure(TITLE, "This needs a numeric parameter that varies.")
    surface = surface_of(trials, scales, rows)
    note = f"Fitted after the search, to {len(rows):,} of its candidates."
    note += " Other parameters are held at the best's values." * (len(trials.varied) > len(scales))
    return (
        _line(trials, scales[0], surface, note) if len(scales) == 1 else _maps(trials, scales, surface, note)
    )


def _line(trials: TrialArrays, scale: Scale, surface: Surface, note: str) -> go.Figure:
    rows, (x,), mean, std, improvement = surface
    figure = style.canvas(TITLE, note, height=500)
    figure.set_subplots(2, 1, shared_xaxes=True, row_heights=[0.68, 0.32], vertical_spacing=0.05)
    doubt = style.band(x, mean - 2 * std, mean + 2 * std, "two standard deviations", style.BLUE)
    middle = style.line(x, mean, "mean", style.BLUE).update(hoverinfo="x+y")
    figure.add_traces([doubt.update(showlegend=True), middle, *score_markers(trials, scale.at, rows)], 1, 1)
    worth = style.line(x, improvement, "acquisition", style.GREEN)
    figure.add_trace(worth.update(fill="tozeroy", showlegend=False, hoverinfo="x+y"), 2, 1)
    figure.update_xaxes(**scale.axis()).update_xaxes(title_text="", row=1)
    figure.update_yaxes(title_text=plain(trials.title), row=1)
    return figure.update_yaxes(title_text="expected<br>improvement", row=2, showticklabels=False, ticks="")


def _maps(trials: TrialArrays, scales: Sequence[Scale], surface: Surface, note: str) -> go.Figure:
    (x, y), rows = scales, surface.rows
    view = window(surface.mean.ravel(), trials.about.direction, reach=5)
    layers = {
        plain(f"mean {trials.title}", 40): (view.clip(surface.mean), style.SHADES[:: view.sign]),
        "uncertainty (standard deviation)": (surface.std, ("#f7f5fb", style.PURPLE)),
        "acquisition (expected improvement)": (surface.improvement, ("#f3faf7", style.GREEN)),
    }
    figure, cells = style.panels(
        TITLE, note, 3, height=260, gap=130, headings=list(layers), shared_yaxes="all"
    )
    tried = {"size": 5, "color": style.INK, "line": {"color": "white", "width": 0.7}}
    for (z, colors), cell in zip(layers.values(), cells, strict=True):
        left, right = figure.get_subplot(**cell).xaxis.domain
        bar = {"orientation": "h", "x": (left + right) / 2, "len": right - left, "y": -0.2, "yanchor": "top"}
        figure.add_contour(
            x=surface.mesh[0],
            y=surface.mesh[1],
            z=z.T,
            colorscale=colors,
            ncontours=12,
            line_width=0,
            hoverinfo="x+y+z",
            colorbar=bar
            | {"thickness": 10, "outlinewidth": 0, "nticks": 4, "tickangle": 0, "exponentformat": "e"},
            **cell,
        )
        marks = style.markers(x.at[rows], y.at[rows], "tried", trials.hover(rows), tried)
        figure.add_traces([marks, trials.star(x.at[rows[0]], y.at[rows[0]])], *cell.values())
    spans = [
        np.log10(at[[0, -1]]) if s.kind == "log" else at[[0, -1]]
        for s, at in zip(scales, surface.mesh, strict=True)
    ]
    # Without a rim, the candidates on a bound can be rounded out of the picture.
    spans = [span + np.ptp(span) * np.array([-0.02, 0.02]) for span in spans]
    figure.update_xaxes(**x.axis(), range=spans[0], matches="x")
    figure.update_yaxes(**y.axis() | {"title_text": None}, range=spans[1])
    figure.update_yaxes(title_text=plain(y.name, 36), col=1)
    figure.update_xaxes(showgrid=False).update_yaxes(showgrid=False)
    return figure.update_layout(showlegend=False)
