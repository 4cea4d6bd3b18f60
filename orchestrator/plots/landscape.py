"""The score over two parameters, in panels over a third and a fourth."""

from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import plotly.graph_objects as go

from orchestrator.plots import importance, slices, style
from orchestrator.plots.scales import Scale, ScoreRange, window
from orchestrator.plots.text import column_format, plain, shorten
from orchestrator.plots.trials import NO_PARAMETERS, STATUS_COLORS, STATUS_SYMBOLS, TrialArrays
from orchestrator.results.records import Rows

TITLE = "Score landscape"
_MAX_CELLS = 12_000
_MAX_GROUPS = 6


class Landscape(NamedTuple):
    x: Scale
    y: Scale
    #: Each panel's heading, line by line, and its rows from best to worst.
    panels: list[tuple[list[str], Rows]]
    columns: int | None
    heatmap: bool


def arrange(trials: TrialArrays, scales: Sequence[Scale]) -> Landscape:
    """The first two parameters are the axes, and the others split the candidates into panels."""
    x, y, *facets = scales
    groups = [_groups(scale) for scale in facets]
    panels = []
    for combination in product(*groups[::-1]):
        member = np.logical_and.reduce([np.ones(len(trials), bool), *(mask for _, mask in combination)])
        panels.append(([text for text, _ in combination[::-1]], trials.ranked[member[trials.ranked]]))
    filled = [panel for panel in panels if len(panel[1])]
    aligned = len(groups) == 2 and len(groups[0]) <= 4 and len(filled) == len(panels)
    columns = len(groups[0]) if aligned else None
    cells = len(x.levels) * len(y.levels)
    is_grid = trials.is_grid or len(set(zip(x.at, y.at, strict=True))) == cells
    return Landscape(x, y, filled, columns, is_grid and cells * len(filled) <= _MAX_CELLS)


def _groups(scale: Scale) -> list[tuple[str, np.ndarray]]:
    """A panel per value or, for many values, per third of them."""
    levels, name = scale.levels, shorten(scale.name, 18)
    chunks = [[at] for at in levels]
    if len(levels) > _MAX_GROUPS:
        apart = [] if len(scale.slots) > 3 else list(scale.slots)
        thirds = np.array_split([at for at in levels if at not in apart], 3)
        chunks = sorted([third.tolist() for third in thirds] + [[at] for at in apart])
    return [
        (
            f"{name} = " + " to ".join(shorten(levels[at], 18) for at in sorted({chunk[0], chunk[-1]})),
            np.isin(scale.at, chunk),
        )
        for chunk in chunks
    ]


def best_in_cells(plan: Landscape, rows: Rows) -> Rows:
    """A y-by-x matrix of the best row in each cell, and -1 where there is none."""
    shape = len(plan.y.levels), len(plan.x.levels)
    j, i = (np.searchsorted(list(scale.levels), scale.at[rows]) for scale in (plan.y, plan.x))
    cells, first = np.unique(np.ravel_multi_index((j, i), shape), return_index=True)
    matrix = np.full(shape, -1)
    matrix.flat[cells] = rows[first]
    return matrix


def draw(trials: TrialArrays, params: str | Sequence[str] | None = None) -> go.Figure:
    if params is None:
        scales = importance.leading(trials, 4 if len(trials.varied) <= 4 else 2)
        scales = sorted(scales, key=lambda scale: -min(len(scale.levels), 12)) if len(scales) > 2 else scales
    else:
        scales = trials.named(params, 4)
    if len(scales) < 2:
        return slices.draw(trials, scales) if scales else style.empty_figure(TITLE, NO_PARAMETERS)
    plan, view = arrange(trials, scales), window(trials.scores, trials.about.direction, reach=5)
    shown = np.arange(len(trials)) if plan.heatmap else trials.shown(style.MAX_POINTS)
    note = "Darker is better."
    if len(scales) < len(trials.varied) or any(len(scale.levels) > _MAX_GROUPS for scale in scales[2:]):
        note += " Each cell shows its best candidate." if plan.heatmap else " Other parameters vary too."
    figure, cells = style.panels(
        TITLE,
        note + style.sampled(len(shown), len(trials), "trials"),
        len(plan.panels),
        columns=plan.columns,
        gap=(135 if plan.x.crowded else 85) + 14 * len(scales[2:]),
        headings=["<br>".join(map(plain, heading)) for heading, _ in plan.panels if heading],
        shared_yaxes="all",
    )
    for (_, rows), cell in zip(plan.panels, cells, strict=True):
        if plan.heatmap:
            _heatmap(figure, cell, trials, plan, rows, columns=max(c["col"] for c in cells))
        else:
            figure.add_traces(_scatter(trials, plan, view, rows[np.isin(rows, shown)]), *cell.values())
    _finish(figure, plan)
    figure.update_layout(coloraxis=view.colors(trials.title) | {"showscale": trials.best is not None})
    return style.one_legend(figure)


def _finish(figure: go.Figure, plan: Landscape) -> None:
    x, y = (_cell_axis(scale) if plan.heatmap else scale.axis() for scale in (plan.x, plan.y))
    figure.update_xaxes(**x, matches="x")
    figure.update_yaxes(**y | {"title_text": None}).update_yaxes(title_text=y["title_text"], col=1)
    figure.layout.meta["min_width"] = max(figure.layout.meta["min_width"], 560 if plan.heatmap else 480)
    if len(plan.panels) == 1:
        figure.layout.height += 60


def _cell_axis(scale: Scale) -> dict[str, Any]:
    texts = list(scale.levels.values())
    ticks = range(0, len(texts), -(-len(texts) // 14))
    return {
        "title_text": plain(scale.name, 36),
        "tickvals": list(ticks),
        "ticktext": [plain(texts[tick], 18) for tick in ticks],
        "range": [-0.5, len(texts) - 0.5],
        "showgrid": False,
        "showline": False,
    }


def _heatmap(
    figure: go.Figure, cell: dict[str, int], trials: TrialArrays, plan: Landscape, rows: Rows, columns: int
) -> None:
    matrix = best_in_cells(plan, rows)
    scores = np.where(matrix >= 0, trials.scores[matrix], np.nan)
    hover = np.full(matrix.shape, "", dtype=object)
    hover[matrix >= 0] = trials.hover(matrix[matrix >= 0], _hovered(trials, plan))
    small = len(matrix) <= 20 and matrix.shape[1] * columns <= 24
    form = column_format(trials.scores, 4 if matrix.shape[1] * columns <= 12 else 3)
    figure.add_heatmap(
        z=np.nan_to_num(scores, nan=np.nan, posinf=1e300, neginf=-1e300),
        text=[["" if np.isnan(s) else format(s, form) for s in line] for line in scores] if small else None,
        texttemplate="%{text}" if small else None,
        hovertext=hover.tolist(),
        hoverinfo="text",
        hoverongaps=False,
        coloraxis="coloraxis",
        xgap=int(small),
        ygap=int(small),
        **cell,
    )
    j, i = np.nonzero((matrix >= 0) & np.isnan(scores))
    gaps = style.sample(len(i), style.MAX_POINTS)
    figure.add_traces(
        _unscored(trials, matrix[j, i][gaps], i[gaps], j[gaps], 7 if small else 4), *cell.values()
    )
    for j, i in np.argwhere((matrix == trials.best) & (matrix >= 0)):
        frame = i + np.array([-1, 1, 1, -1, -1]) / 2, j + np.array([-1, -1, 1, 1, -1]) / 2
        outline = style.line(*frame, "best", style.ORANGE, width=3).update(showlegend=True)
        figure.add_trace(outline if small else trials.star(i, j), **cell)


def _hovered(trials: TrialArrays, plan: Landscape) -> list[Scale]:
    """The axes' parameters, then the others unless the heatmap is so large that they would weigh it down."""
    others = [scale for scale in trials.varied if scale is not plan.x and scale is not plan.y]
    return [plan.x, plan.y] + ([] if plan.heatmap and len(trials) > style.MAX_POINTS else others)


def _scatter(trials: TrialArrays, plan: Landscape, view: ScoreRange, rows: Rows) -> list[go.Scatter]:
    x, y, size = plan.x.scattered(), plan.y.scattered(), 10 if len(rows) <= 200 else 6
    unscored = rows[np.isnan(trials.scores[rows])]
    scored = rows[~np.isnan(trials.scores[rows])][::-1]
    marker = {"color": view.clip(trials.scores[scored]), "coloraxis": "coloraxis", "size": size}
    marker["line"] = {"color": style.GREY, "width": 0.5}
    traces = [
        *_unscored(trials, unscored, x[unscored], y[unscored], size - 2),
        style.markers(
            x[scored],
            y[scored],
            "complete",
            trials.hover(scored, _hovered(trials, plan)),
            marker,
            showlegend=False,
        ),
    ]
    return [*traces, trials.star(x[trials.best], y[trials.best])] if trials.best in rows else traces


def _unscored(trials: TrialArrays, rows: Rows, x: Any, y: Any, size: int) -> list[go.Scatter]:
    traces = []
    for status, color in STATUS_COLORS.items():
        if (own := trials.status[rows] == status).any():
            marker = {"color": color, "size": size, "symbol": STATUS_SYMBOLS[status]}
            traces.append(style.markers(x[own], y[own], status, trials.hover(rows[own]), marker))
    return traces
