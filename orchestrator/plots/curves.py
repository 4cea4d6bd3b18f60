"""Validation curves and learning curves, from scores by point and fold."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import plotly.graph_objects as go
from numpy.typing import ArrayLike

from orchestrator.plots import style
from orchestrator.plots.arrays import Floats
from orchestrator.plots.scales import gap_below, is_finite_number, scale_of, score_range
from orchestrator.plots.text import lines, number, plain, score_title, shorten
from orchestrator.results.records import Direction, sign_of

_COLORS = {"training": style.GREEN, "validation": style.BLUE}
_NOTE = "Means over the folds, with one standard deviation either side."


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


class MeanAndStd(NamedTuple):
    """Each point's mean and standard deviation over folds. As in a search, one failed fold makes both NaN."""

    mean: Floats
    std: Floats

    def text(self, row: int) -> str:
        return f"{number(self.mean[row])} ± {number(self.std[row], 2)}"


def _summarize(test: ArrayLike, train: ArrayLike | None, n_points: int) -> dict[str, MeanAndStd]:
    """The validation scores and any training scores, by their name in the legend."""
    series = {}
    for name, scores in [("training", train), ("validation", test)]:
        if scores is None:
            continue
        matrix = np.asarray(scores, dtype=float)
        if matrix.ndim != 2 or len(matrix) != n_points or not matrix.size:
            raise ValueError(
                f"Scores need a row for each of {n_points} points and a column per fold, not {matrix.shape}."
            )
        matrix = np.where(np.isfinite(matrix), matrix, np.nan)
        series[name] = MeanAndStd(matrix.mean(axis=1), matrix.std(axis=1))
    return series


def _traces(
    x: Floats, labels: Sequence[str], series: dict[str, MeanAndStd], isolated: np.ndarray
) -> list[go.Scatter]:
    """Lines with bands. The `isolated` points have no neighbours to join, and get error bars instead."""
    texts = [
        lines([label, *(f"{name} {scores.text(row)}" for name, scores in series.items())])
        for row, label in enumerate(labels)
    ]
    hover, order = np.array(texts), np.argsort(x, kind="stable")
    joined, single = order[~isolated[order]], order[isolated[order]]
    traces = []
    for name, (mean, std) in series.items():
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


def _cut_outliers(figure: go.Figure, series: Sequence[MeanAndStd], direction: Direction) -> go.Figure:
    """Let a diverged point run off the axis rather than flatten the rest."""
    means, stds = (np.concatenate(part) for part in zip(*series, strict=True))
    view = score_range(means, direction, reach=100)
    if view.has_outliers:
        pad = view.margin + stds[view.clip(means) == means].max()
        figure.update_yaxes(range=[view.low - pad, view.high + pad])
        figure.layout.title.subtitle.text += " Some are off the scale."
    return figure


def validation_curves(
    curves: Sequence[Curve], *, metric: str = "score", direction: Direction = "maximize"
) -> go.Figure:
    """A panel per parameter: training and validation scores, with the best value marked."""
    title = "Validation curves"
    if not curves:
        return style.empty_figure(title, "No parameter was varied.")
    scales = [scale_of(curve.name, curve.values, curve.log) for curve in curves]
    figure, cells = style.panels(title, _NOTE, len(curves), gap=gap_below(scales), shared_yaxes="all")
    all_series: list[MeanAndStd] = []
    for curve, scale, cell in zip(curves, scales, cells, strict=True):
        series = _summarize(curve.test, curve.train, len(scale.positions))
        all_series += series.values()
        labels = [f"{shorten(curve.name, 36)} = {text}" for text in scale.labels]
        numeric = np.array([is_finite_number(value) for value in curve.values])
        traces = _traces(scale.positions, labels, series, isolated=~numeric | (numeric.sum() == 1))
        mean = series["validation"].mean
        if not np.isnan(mean).all():
            best = int(np.nanargmax(sign_of(direction) * mean)) if curve.best is None else curve.best
            hover = lines([labels[best], f"validation {series['validation'].text(best)}"])
            traces.append(style.markers([scale.positions[best]], [mean[best]], "best", [hover], style.STAR))
        figure.add_traces(traces, *cell.values())
        figure.update_xaxes(**scale.axis(), **cell)
    figure.update_yaxes(title_text=plain(score_title(metric, direction), 40), col=1)
    return style.one_legend(_cut_outliers(figure, all_series, direction))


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
    series = _summarize(test, train, len(x))
    figure = style.canvas("Learning curve", _NOTE)
    labels = [f"{size:,.0f} rows" for size in x]
    figure.add_traces(_traces(x, labels, series, isolated=np.full(len(x), len(x) == 1)))
    last = int(x.argmax())
    final = series["validation"].mean[last]
    if not np.isnan(final):
        look = {"showarrow": False, "xanchor": "left", "xshift": 6, "font": {"color": style.BLUE}}
        figure.add_annotation(x=x[last], y=final, text=f"<b>{number(final)}</b>", **look)
    if target is not None:
        name = f"target {number(target)}"
        figure.add_trace(style.line([x.min(), x.max()], [target] * 2, name, style.MUTED, dash="dash"))
    figure.update_xaxes(title_text="training rows", tickformat=",d")
    figure.update_yaxes(title_text=plain(score_title(metric, direction), 40))
    return _cut_outliers(figure, list(series.values()), direction)
