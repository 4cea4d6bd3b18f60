"""Validation curves and learning curves, from scores by point and fold."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import plotly.graph_objects as go
from numpy.typing import ArrayLike

from orchestrator.plots import style
from orchestrator.plots.scales import gap_below, is_finite_number, scale_of, score_title, window
from orchestrator.plots.style import Floats
from orchestrator.plots.text import lines, number, plain, shorten
from orchestrator.results.records import Direction, sign_of


class Curve(NamedTuple):
    """The scores of one parameter's values, with the other parameters held."""

    name: str
    #: Of any type and in any order.
    values: Sequence[Any]
    #: Scores with a row per value and a column per fold; NaN where a fold failed.
    test: ArrayLike
    train: ArrayLike | None = None
    #: The position in `values` to mark; None marks the best mean validation score.
    best: int | None = None
    #: None chooses from the values.
    log: bool | None = None


class Spread(NamedTuple):
    """Means and standard deviations over folds. As in a search, one failed fold makes both NaN."""

    mean: Floats
    std: Floats

    @classmethod
    def of(cls, scores: ArrayLike, count: int) -> "Spread":
        matrix = np.asarray(scores, dtype=float)
        if matrix.ndim != 2 or len(matrix) != count or not matrix.size:
            raise ValueError(
                f"Scores need a row for each of {count} points and a column per fold, not {matrix.shape}."
            )
        matrix = np.where(np.isfinite(matrix), matrix, np.nan)
        return cls(matrix.mean(axis=1), matrix.std(axis=1))

    def text(self, row: int) -> str:
        return f"{number(self.mean[row])} ± {number(self.std[row], 2)}"


_COLORS = {"training": style.GREEN, "validation": style.BLUE}
_BANDS = "Means over the folds, with one standard deviation either side."


def _spreads(test: ArrayLike, train: ArrayLike | None, count: int) -> dict[str, Spread]:
    parts = {"training": train, "validation": test}
    return {name: Spread.of(scores, count) for name, scores in parts.items() if scores is not None}


def _traces(x: Floats, labels: Sequence[str], spreads: dict[str, Spread], apart: Any) -> list[go.Scatter]:
    """Lines with bands; the points in `apart` have no neighbours, and get error bars instead."""
    hover = np.array(
        [
            lines([text, *(f"{n} {s.text(row)}" for n, s in spreads.items())])
            for row, text in enumerate(labels)
        ]
    )
    order, traces = np.argsort(x, kind="stable"), []
    joined, single = order[~apart[order]], order[apart[order]]
    for name, (mean, std) in spreads.items():
        color = _COLORS[name]
        marker = {"color": color, "size": 6, "symbol": "square" if name == "training" else "circle"}
        if len(joined):
            traces.append(style.band(x[joined], (mean - std)[joined], (mean + std)[joined], name, color))
            look = {"mode": "lines+markers", "line_color": color}
            traces.append(style.markers(x[joined], mean[joined], name, hover[joined], marker, **look))
        if len(single):
            bars = {"array": std[single], "color": style.faded(color, 0.5), "width": 5}
            traces.append(style.markers(x[single], mean[single], name, hover[single], marker, error_y=bars))
    return [trace.update(cliponaxis=True) for trace in traces]


def _limit(figure: go.Figure, spreads: Sequence[Spread], direction: Direction) -> go.Figure:
    """Let a diverged point run off the axis rather than flatten the rest."""
    means, stds = (np.concatenate(part) for part in zip(*spreads, strict=True))
    view = window(means, direction, reach=100)
    if view.cut:
        pad = view.margin + stds[view.clip(means) == means].max()
        figure.update_yaxes(range=[view.low - pad, view.high + pad])
        figure.layout.title.subtitle.text += " Some are off the scale."
    return figure


def validation_curves(
    curves: Sequence[Curve], *, metric: str = "score", direction: Direction = "maximize"
) -> go.Figure:
    """A panel per parameter: training and validation scores, with the best value marked."""
    if not curves:
        return style.empty_figure("Validation curves", "No parameter was varied.")
    scales = [scale_of(curve.name, curve.values, curve.log) for curve in curves]
    figure, cells = style.panels(
        "Validation curves", _BANDS, len(curves), gap=gap_below(scales), shared_yaxes="all"
    )
    everything: list[Spread] = []
    for curve, scale, cell in zip(curves, scales, cells, strict=True):
        spreads = _spreads(curve.test, curve.train, len(scale.at))
        everything += spreads.values()
        labels = [f"{shorten(curve.name, 36)} = {text}" for text in scale.labels]
        numeric = np.array([is_finite_number(value) for value in curve.values])
        traces = _traces(scale.at, labels, spreads, ~numeric | (numeric.sum() == 1))
        mean = spreads["validation"].mean
        if not np.isnan(mean).all():
            best = int(np.nanargmax(sign_of(direction) * mean)) if curve.best is None else curve.best
            hover = lines([labels[best], f"validation {spreads['validation'].text(best)}"])
            traces.append(style.markers([scale.at[best]], [mean[best]], "best", [hover], style.STAR))
        figure.add_traces(traces, *cell.values())
        figure.update_xaxes(**scale.axis(), **cell)
    figure.update_yaxes(title_text=plain(score_title(metric, direction), 40), col=1)
    return style.one_legend(_limit(figure, everything, direction))


def learning_curve(
    sizes: ArrayLike,
    test: ArrayLike,
    train: ArrayLike | None = None,
    *,
    metric: str = "score",
    direction: Direction = "maximize",
    target: float | None = None,
) -> go.Figure:
    """Scores against training rows. `test` and `train` have a row per size and a column per fold."""
    x = np.asarray(sizes, dtype=float)
    spreads = _spreads(test, train, len(x))
    figure = style.canvas("Learning curve", _BANDS)
    figure.add_traces(_traces(x, [f"{size:,.0f} rows" for size in x], spreads, np.full(len(x), len(x) == 1)))
    last = int(x.argmax())
    if not np.isnan(final := spreads["validation"].mean[last]):
        look = {"showarrow": False, "xanchor": "left", "xshift": 6, "font": {"color": style.BLUE}}
        figure.add_annotation(x=x[last], y=final, text=f"<b>{number(final)}</b>", **look)
    if target is not None:
        goal = style.line(
            [x.min(), x.max()], [target] * 2, f"target {number(target)}", style.MUTED, dash="dash"
        )
        figure.add_trace(goal)
    figure.update_xaxes(title_text="training rows", tickformat=",d")
    figure.update_yaxes(title_text=plain(score_title(metric, direction), 40))
    return _limit(figure, list(spreads.values()), direction)
