"""The score over two parameters, in panels over a third and a fourth."""

from collections.abc import Sequence
from itertools import product
from math import ceil
from typing import Any, NamedTuple

import numpy as np
import plotly.graph_objects as go

from orchestrator.plots import style
from orchestrator.plots.arrays import sample_rows
from orchestrator.plots.parameters import draw_slices, most_important
from orchestrator.plots.scales import Scale, ScoreRange, score_range
from orchestrator.plots.text import column_format, plain, sample_note, shorten
from orchestrator.plots.trials import NO_PARAMETERS, STATUS_COLORS, TrialArrays, best_marker, status_markers
from orchestrator.results.records import Rows

_MAX_CELLS = 12_000
#: A parameter with more values than this gets a panel per third of them, and not one per value.
_MAX_FACET_VALUES = 6


class Landscape(NamedTuple):
    x: Scale
    y: Scale
    #: Each panel's heading, line by line, and its rows from best to worst.
    panels: list[tuple[list[str], Rows]]
    #: How many panels stand side by side; None leaves that to `style.panels`.
    columns: int | None
    is_heatmap: bool


def landscape_of(trials: TrialArrays, scales: Sequence[Scale]) -> Landscape:
    """The first two parameters are the axes. The others are facets, which split the rows into panels."""
    x, y, *facets = scales
    groups = [_facet_groups(scale) for scale in facets]
    panels = []
    for combination in product(*groups[::-1]):
        rows = trials.ranked
        for _, is_member in combination:
            rows = rows[is_member[rows]]
        panels.append(([heading for heading, _ in combination[::-1]], rows))
    filled = [(heading, rows) for heading, rows in panels if len(rows)]
    aligned = len(groups) == 2 and len(groups[0]) <= 4 and len(filled) == len(panels)
    columns = len(groups[0]) if aligned else None
    n_cells = len(x.levels) * len(y.levels)
    is_grid = trials.is_grid or len(set(zip(x.positions, y.positions, strict=True))) == n_cells
    return Landscape(x, y, filled, columns, is_grid and n_cells * len(filled) <= _MAX_CELLS)


def _facet_groups(scale: Scale) -> list[tuple[str, np.ndarray]]:
    """The heading of each panel along a facet, and a mask of its rows."""
    levels = scale.levels
    chunks = [[at] for at in levels]
    if len(levels) > _MAX_FACET_VALUES:
        separate = [] if len(scale.slots) > 3 else list(scale.slots)
        thirds = np.array_split([at for at in levels if at not in separate], 3)
        chunks = sorted([third.tolist() for third in thirds] + [[at] for at in separate])
    groups = []
    for chunk in chunks:
        span = " to ".join(shorten(levels[at], 18) for at in sorted({chunk[0], chunk[-1]}))
        groups.append((f"{shorten(scale.name, 18)} = {span}", np.isin(scale.positions, chunk)))
    return groups


def _default_scales(trials: TrialArrays) -> list[Scale]:
    if not 2 < len(trials.varied) <= 4:
        return most_important(trials, trials.varied, 2)
    # Those with the most values become the axes, which leaves the fewest panels.
    return sorted(trials.varied, key=lambda scale: -min(len(scale.levels), 12))


def draw_landscape(trials: TrialArrays, params: str | Sequence[str] | None = None) -> go.Figure:
    title = "Score landscape"
    scales = _default_scales(trials) if params is None else trials.select(params, 4)
    if not scales:
        return style.empty_figure(title, NO_PARAMETERS)
    if len(scales) == 1:
        return draw_slices(trials, scales[0].name)
    plan, facets = landscape_of(trials, scales), scales[2:]
    view = score_range(trials.scores, trials.metadata.direction, reach=5)
    shown = np.arange(len(trials)) if plan.is_heatmap else trials.sample(style.MAX_POINTS)
    note = "Darker is better."
    if len(scales) < len(trials.varied) or any(len(scale.levels) > _MAX_FACET_VALUES for scale in facets):
        note += " Each cell shows its best candidate." if plan.is_heatmap else " Other parameters vary too."
    figure, cells = style.panels(
        title,
        note + sample_note(len(shown), len(trials), "trials"),
        len(plan.panels),
        columns=plan.columns,
        gap=(135 if plan.x.crowded else 85) + 14 * len(facets),
        headings=["<br>".join(map(plain, heading)) for heading, _ in plan.panels if heading],
        shared_yaxes="all",
    )
    for (_, rows), cell in zip(plan.panels, cells, strict=True):
        if plan.is_heatmap:
            traces = _heatmap(trials, plan, rows, panel_columns=max(each["col"] for each in cells))
        else:
            traces = _scatter(trials, plan, view, rows[np.isin(rows, shown)])
        figure.add_traces(traces, *cell.values())

    x, y = (_heatmap_axis(scale) if plan.is_heatmap else scale.axis() for scale in (plan.x, plan.y))
    figure.update_xaxes(**x, matches="x")
    figure.update_yaxes(**y | {"title_text": None}).update_yaxes(title_text=y["title_text"], col=1)
    figure.layout.meta["min_width"] = max(figure.layout.meta["min_width"], 560 if plan.is_heatmap else 480)
    if len(plan.panels) == 1:
        figure.layout.height += 60
    figure.update_layout(
        coloraxis=view.color_axis(trials.score_title) | {"showscale": trials.best is not None}
    )
    return style.one_legend(figure)


def _heatmap_axis(scale: Scale) -> dict[str, Any]:
    texts = list(scale.levels.values())
    ticks = range(0, len(texts), ceil(len(texts) / 14))
    return {
        "title_text": plain(scale.name, 36),
        "tickvals": list(ticks),
        "ticktext": [plain(texts[tick], 18) for tick in ticks],
        "range": [-0.5, len(texts) - 0.5],
        "showgrid": False,
        "showline": False,
    }


def _best_in_cells(plan: Landscape, rows: Rows) -> Rows:
    """A y-by-x matrix of the best row in each cell, and -1 where there is none."""
    shape = len(plan.y.levels), len(plan.x.levels)
    y, x = (np.searchsorted(list(scale.levels), scale.positions[rows]) for scale in (plan.y, plan.x))
    cells, first = np.unique(np.ravel_multi_index((y, x), shape), return_index=True)
    matrix = np.full(shape, -1)
    matrix.flat[cells] = rows[first]
    return matrix


def _heatmap(
    trials: TrialArrays, plan: Landscape, rows: Rows, panel_columns: int
) -> list[go.Heatmap | go.Scatter]:
    matrix = _best_in_cells(plan, rows)
    filled = matrix >= 0
    scores = np.where(filled, trials.scores[matrix], np.nan)
    hover = np.full(matrix.shape, "", dtype=object)
    hover[filled] = trials.hover(matrix[filled], _hover_scales(trials, plan))
    heatmap = go.Heatmap(
        z=np.nan_to_num(scores, nan=np.nan, posinf=1e300, neginf=-1e300),
        hovertext=hover.tolist(),
        hoverinfo="text",
        hoverongaps=False,
        coloraxis="coloraxis",
        xgap=0,
        ygap=0,
    )
    cells_across = matrix.shape[1] * panel_columns
    annotated = len(matrix) <= 20 and cells_across <= 24
    if annotated:
        form = column_format(trials.scores, 4 if cells_across <= 12 else 3)
        text = [["" if np.isnan(score) else format(score, form) for score in line] for line in scores]
        heatmap.update(text=text, texttemplate="%{text}", xgap=1, ygap=1)

    y, x = np.nonzero(filled & np.isnan(scores))
    drawn = sample_rows(len(x), style.MAX_POINTS)
    traces = [
        heatmap,
        *_unscored_markers(trials, matrix[y, x][drawn], x[drawn], y[drawn], 7 if annotated else 4),
    ]
    for y, x in np.argwhere(matrix == trials.best):
        if annotated:  # A star would hide the number.
            corners = x + np.array([-1, 1, 1, -1, -1]) / 2, y + np.array([-1, -1, 1, 1, -1]) / 2
            traces.append(style.line(*corners, "best", style.ORANGE, showlegend=True, width=3))
        else:
            traces.append(best_marker(trials, x, y))
    return traces


def _hover_scales(trials: TrialArrays, plan: Landscape) -> list[Scale]:
    """The axes' parameters, then the others. A large heatmap leaves those out, to keep the figure small."""
    if plan.is_heatmap and len(trials) > style.MAX_POINTS:
        return [plan.x, plan.y]
    return [
        plan.x,
        plan.y,
        *(scale for scale in trials.varied if scale is not plan.x and scale is not plan.y),
    ]


def _scatter(trials: TrialArrays, plan: Landscape, view: ScoreRange, rows: Rows) -> list[go.Scatter]:
    x, y = plan.x.jittered(), plan.y.jittered()
    size = 10 if len(rows) <= 200 else 6
    unscored = rows[np.isnan(trials.scores[rows])]
    scored = rows[~np.isnan(trials.scores[rows])][::-1]
    marker = {"color": view.clip(trials.scores[scored]), "coloraxis": "coloraxis", "size": size}
    marker["line"] = {"color": style.GREY, "width": 0.5}
    hover = trials.hover(scored, _hover_scales(trials, plan))
    traces = _unscored_markers(trials, unscored, x[unscored], y[unscored], size - 2)
    traces.append(style.markers(x[scored], y[scored], "complete", hover, marker, showlegend=False))
    if trials.best is not None and trials.best in rows:
        traces.append(best_marker(trials, x[trials.best], y[trials.best]))
    return traces


def _unscored_markers(
    trials: TrialArrays, rows: Rows, x: np.ndarray, y: np.ndarray, size: int
) -> list[go.Scatter]:
    groups = {status: trials.status[rows] == status for status in STATUS_COLORS}
    return [
        status_markers(trials, status, rows[group], x[group], y[group], size)
        for status, group in groups.items()
        if group.any()
    ]
