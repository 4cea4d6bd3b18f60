"""The look of every figure: colours, empty figures to draw on, and the traces that several plots share.

Only SVG traces are used: a browser keeps few WebGL canvases alive, and none without a graphics driver.
"""

from collections.abc import Iterable, Sequence
from math import ceil
from textwrap import wrap
from typing import Any

import numpy as np
import plotly.graph_objects as go
import plotly.io as pio
from numpy.typing import ArrayLike
from plotly.colors import hex_to_rgb

from orchestrator.plots.arrays import Floats
from orchestrator.plots.text import escape_markup, plain, width

#: A panel's `row` and `col`, as Plotly's methods take them.
Cell = dict[str, int]

INK, MUTED, GREY, RULE = "#1f2933", "#5f6b7a", "#98a2b0", "#e6e9ee"
BLUE, ORANGE, RED, GREEN, PURPLE = "#2368a2", "#e8830c", "#c23b4b", "#1b8a6b", "#8458b3"
SERIES = (BLUE, ORANGE, GREEN, RED, PURPLE, "#4fb0dc", "#8c5a3c", "#d878b4", "#8f9a1e", MUTED)
#: Scores, from worse to better.
SHADES = ("#f1f3c2", "#b5dfb4", "#5cbcc0", "#2782b8", "#1b2f7a")
#: The marker of the best candidate, in every plot.
STAR = {"symbol": "star", "size": 16, "color": ORANGE, "line": {"color": "white", "width": 1}}
#: The most markers that one panel draws.
MAX_POINTS = 2000

_AXIS = {
    "automargin": True,
    "gridcolor": RULE,
    "linecolor": GREY,
    "showline": True,
    "zeroline": False,
    "ticks": "outside",
    "ticklen": 3,
    "tickcolor": GREY,
    "tickfont": {"size": 11, "color": MUTED},
    "title": {"standoff": 8, "font": {"size": 12}},
    "exponentformat": "power",
    "minexponent": 4,
}
_TEMPLATE = {
    "layout": {
        "font": {"family": "system-ui, Helvetica, Arial, sans-serif", "size": 12, "color": INK},
        "colorway": SERIES,
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "xaxis": _AXIS | {"autotickangles": [0, 35, 90]},
        "yaxis": _AXIS,
        "hovermode": "closest",
        "hoverlabel": {"bgcolor": "white", "bordercolor": GREY, "font": {"color": INK}, "align": "left"},
        "legend": {"orientation": "h", "x": 0, "yref": "container", "y": 0, "yanchor": "bottom"},
        "coloraxis": {
            "colorbar": {"thickness": 12, "outlinewidth": 0, "title": {"side": "right", "font": {"size": 12}}}
        },
    }
}


class Figure(go.Figure):  # type: ignore[misc]
    """A Plotly figure that names the extra to install when a notebook cannot show it."""

    def show(self, *args: Any, **options: Any) -> Any:
        try:
            return super().show(*args, **options)
        except ValueError as error:
            if "nbformat" not in str(error):
                raise
            raise ImportError(
                "Showing a figure in a notebook needs tuning-orchestrator's `notebook` extra. "
                "Run `pip install '.[notebook]'` in its clone, or `pip install nbformat`; restart the kernel."
            ) from None

    def _ipython_display_(self) -> None:
        """IPython calls this for the last value of a cell."""
        if pio.renderers.render_on_display and pio.renderers.default:
            self.show()
        else:
            print(repr(self))


def canvas(title: str, note: str = "", *, height: int = 400, min_width: int = 0) -> go.Figure:
    """A figure to draw on. The title and the note under it are raw text.

    `layout.meta` is for reports. `heading` is the height of the title and note, which a page replaces with
    its own text. Below `min_width`, the figure scrolls rather than shrinks.
    """
    note_lines = [escape_markup(line) for line in wrap(note, 100)]
    heading = 34 + 17 * len(note_lines)
    subtitle = {"text": "<br>".join(note_lines), "font": {"size": 12, "color": MUTED}}
    place = {"x": 0, "y": 1, "yanchor": "top", "pad": {"l": 12, "t": 16}}
    return Figure(
        layout={
            "template": _TEMPLATE,
            "title": {"text": plain(title, 80), "font": {"size": 16}, "subtitle": subtitle, **place},
            "height": height + heading,
            "margin": {"t": heading + 30, "l": 56, "r": 20, "b": 44},
            "meta": {"heading": heading, "min_width": min_width},
        }
    )


def empty_figure(title: str, reason: str) -> go.Figure:
    """What a plot returns when there is nothing to draw. It has no traces, and a report leaves it out."""
    figure = canvas(title, reason, height=90)
    return figure.update_layout(xaxis_visible=False, yaxis_visible=False)


def panels(
    title: str,
    note: str,
    count: int,
    *,
    columns: int | None = None,
    height: int = 230,
    gap: int = 75,
    headings: Sequence[str] = (),
    **options: Any,
) -> tuple[go.Figure, list[Cell]]:
    """A figure of `count` panels, and their cells. Sizes are in pixels. `headings` are already escaped."""
    if columns is None:
        columns = 2 if count == 4 else min(count, 3)
    rows = ceil(count / columns)
    height = 300 if count == 1 else height
    inner = rows * height + (rows - 1) * gap
    figure = canvas(title, note, height=inner + 50 + gap, min_width=270 * columns if columns > 1 else 0)
    specs: list[list[Any]] = [
        [{} if r * columns + c < count else None for c in range(columns)] for r in range(rows)
    ]
    options = {"horizontal_spacing": 0.12 / columns} | options
    figure.set_subplots(
        rows, columns, specs=specs, vertical_spacing=gap / inner, subplot_titles=list(headings), **options
    )
    figure.update_annotations(font_size=12, yshift=3)
    figure.layout.margin.t += 14 * max((heading.count("<br>") + 1 for heading in headings), default=0)
    return figure, [{"row": i // columns + 1, "col": i % columns + 1} for i in range(count)]


def listing(title: str, note: str, names: Sequence[str], *, pitch: int = 26) -> go.Figure:
    """A figure with a named row at y = 0, 1, ... from the top. `pitch` is a row's height in pixels."""
    room = min(max(map(width, names)), 34)
    min_width = 300 + 7 * room if room > 12 else 300
    figure = canvas(title, note, height=130 + pitch * len(names), min_width=min_width)
    return figure.update_yaxes(
        tickvals=list(range(len(names))),
        ticktext=[plain(name, 34) for name in names],
        tickfont={"size": 12, "color": INK},
        range=[len(names) - 0.4, -0.6],
        ticks="",
        ticklabelstandoff=6,
        showline=False,
    )


def markers(
    x: ArrayLike, y: ArrayLike, name: str, hover: Iterable[str], marker: dict[str, Any], **more: Any
) -> go.Scatter:
    """Markers with their own hover text. The name and the hover text are already escaped."""
    options = {"mode": "markers", "hoverinfo": "text", "legendgroup": name, "cliponaxis": False} | more
    return go.Scatter(x=x, y=y, name=name, hovertext=list(hover), marker=marker, **options)


def line(
    x: ArrayLike, y: ArrayLike, name: str, color: str, showlegend: bool | None = None, **look: Any
) -> go.Scatter:
    """A line without hover text; `look` is its width, dash or shape."""
    options = {"mode": "lines", "hoverinfo": "skip", "legendgroup": name, "showlegend": showlegend}
    return go.Scatter(x=x, y=y, name=name, line={"color": color, **look}, **options)


def many_lines(x: Floats, y: Floats, name: str, color: str, **look: Any) -> go.Scatter:
    """A line for each row of `x` and `y`. They are one trace, in which NaN separates them."""
    gaps = np.full(len(x), np.nan)
    x, y = (np.column_stack([matrix, gaps]).ravel() for matrix in (x, y))
    return line(x, y, name, color, showlegend=False, **look)


def band(x: Floats, low: Floats, high: Floats, name: str, color: str) -> go.Scatter:
    """The area between two curves, broken where they are NaN."""
    known = np.flatnonzero(np.isfinite(low) & np.isfinite(high))
    runs = np.split(known, np.flatnonzero(np.diff(known) > 1) + 1)
    outline_x = np.concatenate([np.r_[x[run], x[run][::-1], np.nan] for run in runs])
    outline_y = np.concatenate([np.r_[low[run], high[run][::-1], np.nan] for run in runs])
    outline = line(outline_x, outline_y, name, color, showlegend=False, width=0)
    return outline.update(fill="toself", fillcolor=faded(color, 0.16))


def bars(
    lengths: ArrayLike, rows: ArrayLike, hover: Sequence[str], width: float = 0.65, **more: Any
) -> go.Bar:
    """Horizontal bars in the rows of a `listing`."""
    return go.Bar(x=lengths, y=rows, orientation="h", width=width, hovertext=hover, hoverinfo="text", **more)


def faded(color: str, opacity: float) -> str:
    return "rgba({}, {}, {}, {})".format(*hex_to_rgb(color), opacity)


def one_legend(figure: go.Figure) -> go.Figure:
    """List each name once, however many panels repeat it."""
    seen = set()
    for trace in figure.data:
        if trace.type != "heatmap" and trace.showlegend is not False:
            trace.showlegend = trace.name not in seen
            seen.add(trace.name)
    return figure
