"""A Gaussian process fitted to a search's candidates: its mean, uncertainty and expected improvement."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import plotly.graph_objects as go

from orchestrator.plots import style
from orchestrator.plots.arrays import Floats, sample_rows
from orchestrator.plots.parameters import most_important
from orchestrator.plots.scales import Scale, score_range
from orchestrator.plots.text import plain
from orchestrator.plots.trials import TrialArrays, best_marker, score_markers
from orchestrator.results.records import Rows, sign_of
from searchers import GP, Choice, Dimension, Float, Space

_TITLE = "Gaussian process"
_MAX_HISTORY = 200
#: The points along each axis of the mesh, by the number of axes.
_MESH_POINTS = {1: 150, 2: 40}


class Surface(NamedTuple):
    """The model's predictions over a mesh of one or two parameters."""

    #: The candidates that the model was fitted to.
    rows: Rows
    #: The positions along each drawn parameter. The arrays below have an axis for each, in that order.
    mesh: list[Floats]
    #: In the score's own units and sign.
    mean: Floats
    std: Floats
    improvement: Floats


def _training_rows(trials: TrialArrays) -> Rows:
    """The candidates that have the same parameter names as the best, or a sample of them. The best is first.

    Pruned ones count with their estimates, or the regions that the race rejected would look unexplored.
    """
    rows = [row for row in trials.ranked if np.isfinite(trials.estimates[row])]
    alike = np.array([row for row in rows if trials.params[row].keys() == trials.params[rows[0]].keys()], int)
    return alike[sample_rows(len(alike), _MAX_HISTORY, range(_MAX_HISTORY // 4))]


def _bounds(trials: TrialArrays, scale: Scale, rows: Rows) -> tuple[float, float]:
    """Bounds around every value that was tried and, where it is known and finite, the searched range."""
    axis = trials.metadata.axes.get(scale.name, {})
    stated = np.array([axis.get("low"), axis.get("high")], dtype=float)
    usable = np.isfinite(stated) & ((stated > 0) | (scale.kind != "log"))
    positions = np.r_[scale.positions[rows], stated[usable]]
    return float(positions.min()), float(positions.max())


def _dimension(trials: TrialArrays, scale: Scale, rows: Rows) -> Dimension:
    if scale.kind == "category":
        return Choice(np.unique(scale.positions[rows]).tolist())
    return Float(*_bounds(trials, scale, rows), log=scale.kind == "log")


def surface_of(trials: TrialArrays, scales: Sequence[Scale], rows: Rows) -> Surface:
    """Fit the GP searcher's model anew. It is fitted to axis positions, so that a stored result is enough."""
    modelled = [scale for scale in trials.varied if np.ptp(scale.positions[rows]) > 0]
    space = Space({scale.name: _dimension(trials, scale, rows) for scale in modelled})
    sign = sign_of(trials.metadata.direction)
    gains = sign * trials.score_range.clip(trials.estimates)
    history = [({s.name: float(s.positions[row]) for s in modelled}, float(gains[row])) for row in rows]
    mesh = []
    for scale in scales:
        spacing = np.geomspace if scale.kind == "log" else np.linspace
        mesh.append(spacing(*_bounds(trials, scale, rows), _MESH_POINTS[len(scales)]))
    names = [scale.name for scale in scales]
    best_point, _ = history[0]
    points = [best_point | dict(zip(names, map(float, at), strict=True)) for at in product(*mesh)]
    shape = [len(axis) for axis in mesh]
    mean, std, improvement = (part.reshape(shape) for part in GP().surrogate(space, history, points))
    return Surface(rows, mesh, sign * mean, std, improvement)


def draw_gp(trials: TrialArrays, params: str | Sequence[str] | None = None) -> go.Figure:
    requested = [] if params is None else trials.select(params, 2)
    rows = _training_rows(trials)
    if trials.best is None or len(np.unique(trials.score_range.clip(trials.estimates[rows]))) < 2:
        return style.empty_figure(_TITLE, "This needs at least two candidates whose scores differ.")
    numeric = {s.name: s for s in trials.varied if s.kind != "category" and np.ptp(s.positions[rows]) > 0}
    for scale in requested:
        if scale.name not in numeric:
            raise ValueError(
                f"gp() draws numeric parameters that vary around the best, and {scale.name!r} is not one. "
                f"Choose from {list(numeric)}, or use slices()."
            )
    scales = requested or most_important(trials, list(numeric.values()), 2)
    if not scales:
        return style.empty_figure(_TITLE, "This needs a numeric parameter that varies.")
    surface = surface_of(trials, scales, rows)
    note = f"Fitted after the search, to {len(rows):,} of its candidates."
    if len(trials.varied) > len(scales):
        note += " Other parameters are held at the best's values."
    if len(scales) == 1:
        return _draw_curves(trials, scales[0], surface, note)
    return _draw_contours(trials, scales, surface, note)


def _draw_curves(trials: TrialArrays, scale: Scale, surface: Surface, note: str) -> go.Figure:
    rows, (x,), mean, std, improvement = surface
    figure = style.canvas(_TITLE, note, height=500)
    figure.set_subplots(2, 1, shared_xaxes=True, row_heights=[0.68, 0.32], vertical_spacing=0.05)
    band = style.band(x, mean - 2 * std, mean + 2 * std, "two standard deviations", style.BLUE)
    mean_line = style.line(x, mean, "mean", style.BLUE).update(hoverinfo="x+y")
    candidates = score_markers(trials, scale.positions, rows)
    figure.add_traces([band.update(showlegend=True), mean_line, *candidates], 1, 1)
    acquisition = style.line(x, improvement, "acquisition", style.GREEN, showlegend=False)
    figure.add_trace(acquisition.update(fill="tozeroy", hoverinfo="x+y"), 2, 1)
    figure.update_xaxes(**scale.axis()).update_xaxes(title_text="", row=1)
    figure.update_yaxes(title_text=plain(trials.score_title), row=1)
    return figure.update_yaxes(title_text="expected<br>improvement", row=2, showticklabels=False, ticks="")


def _draw_contours(trials: TrialArrays, scales: Sequence[Scale], surface: Surface, note: str) -> go.Figure:
    (x, y), (x_mesh, y_mesh), rows = scales, surface.mesh, surface.rows
    view = score_range(surface.mean.ravel(), trials.metadata.direction, reach=5)
    layers = {
        plain(f"mean {trials.score_title}", 40): (view.clip(surface.mean), style.SHADES[:: view.sign]),
        "uncertainty (standard deviation)": (surface.std, ("#f7f5fb", style.PURPLE)),
        "acquisition (expected improvement)": (surface.improvement, ("#f3faf7", style.GREEN)),
    }
    figure, cells = style.panels(
        _TITLE, note, 3, height=260, gap=130, headings=list(layers), shared_yaxes="all"
    )
    marker = {"size": 5, "color": style.INK, "line": {"color": "white", "width": 0.7}}
    tried = style.markers(x.positions[rows], y.positions[rows], "tried", trials.hover(rows), marker)
    star = best_marker(trials, x.positions[rows[0]], y.positions[rows[0]])
    for (z, colors), cell in zip(layers.values(), cells, strict=True):
        left, right = figure.get_subplot(**cell).xaxis.domain
        bar = {"orientation": "h", "x": (left + right) / 2, "len": right - left, "y": -0.2, "yanchor": "top"}
        bar |= {"thickness": 10, "outlinewidth": 0, "nticks": 4, "tickangle": 0, "exponentformat": "e"}
        look = {"colorscale": colors, "colorbar": bar, "ncontours": 12, "line_width": 0}
        contour = go.Contour(x=x_mesh, y=y_mesh, z=z.T, hoverinfo="x+y+z", **look)
        figure.add_traces([contour, tried, star], *cell.values())
    figure.update_xaxes(**x.axis(), range=_padded_range(x, x_mesh), matches="x")
    figure.update_yaxes(**y.axis() | {"title_text": None}, range=_padded_range(y, y_mesh))
    figure.update_yaxes(title_text=plain(y.name, 36), col=1)
    figure.update_xaxes(showgrid=False).update_yaxes(showgrid=False)
    return figure.update_layout(showlegend=False)


def _padded_range(scale: Scale, mesh: Floats) -> Floats:
    """Without padding, rounding can push the candidates on a bound out of the picture."""
    ends = np.log10(mesh[[0, -1]]) if scale.kind == "log" else mesh[[0, -1]]
    return np.asarray(ends + np.ptp(ends) * np.array([-0.02, 0.02]))
