"""Predictions against observed values: a scatter, a confusion matrix, ROC and precision-recall curves."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from numpy.typing import ArrayLike
from sklearn import metrics

from orchestrator.plots import style
from orchestrator.plots.arrays import Floats, as_columns, sample_rows
from orchestrator.plots.text import lines, number, plain, sample_note, shorten, width
from orchestrator.results.parameters import readable
from orchestrator.results.records import Rows

#: The share of the figure's width and height that the scatter takes. The histograms have the rest.
_SCATTER_SHARE = 0.85
_MAX_CLASSES, _MAX_ANNOTATED_CLASSES = 40, 15
_MAX_VERTICES = 300
_ONE_CLASS = "This needs rows both in and outside a class."


def observed_vs_predicted(
    observed: ArrayLike, predicted: ArrayLike, *, target: str = "", labels: ArrayLike | None = None
) -> go.Figure:
    """A square scatter with the diagonal, and a histogram along each axis.

    `target` names the quantity, and `labels` names each row in the hover text (by default, its position).
    Rows with a missing or infinite value are left out, and counted.
    """
    title = "Observed against predicted"
    labels = np.arange(np.size(observed)) if labels is None else labels
    x, y, names = as_columns(observed=observed, predicted=predicted, labels=labels)
    x, y = x.astype(float), y.astype(float)
    known = np.isfinite(x) & np.isfinite(y)
    if not known.any():
        return style.empty_figure(title, "No row has both an observed and a predicted value.")
    x, y, names = x[known], y[known], names[known]
    errors = np.abs(x - y)
    rows = _sample_with_largest(errors)
    note = f"MAE {number(errors.mean())}, RMSE {number(np.sqrt(np.mean(errors**2)))}."
    note += sample_note(len(rows), len(x), "rows, with the largest errors")
    if not known.all():
        note += f" Left out for a missing value: {(~known).sum():,}."
    low, high = min(x.min(), y.min()), max(x.max(), y.max())
    pad = 0.04 * (high - low or abs(high) or 1)
    span = [low - pad, high + pad]

    figure = style.canvas(title, note, height=520)
    hover = [
        lines([f"row {readable(names[i])}", f"observed {number(x[i])}", f"predicted {number(y[i])}"])
        for i in rows
    ]
    marker = {"color": style.faded(style.BLUE, 0.5), "size": 7 if len(rows) <= 300 else 4}
    figure.add_trace(style.markers(x[rows], y[rows], "rows", hover, marker))
    figure.add_trace(style.line(span, span, "perfect", style.MUTED, dash="dash", width=1))
    figure.add_traces(_marginal_histograms(x, y, span))
    main = {"range": span, "domain": [0, _SCATTER_SHARE], "constrain": "domain"}
    margin = {"domain": [_SCATTER_SHARE + 0.01, 1], "visible": False, "fixedrange": True}
    name = shorten(target, 30)
    figure.update_layout(
        xaxis=main | {"title_text": plain(f"observed {name}".strip()), "constraintoward": "right"},
        yaxis=main | {"title_text": plain(f"predicted {name}".strip()), "constraintoward": "top"},
        xaxis2=margin,
        yaxis2=margin,
    )
    return figure.update_layout(yaxis_scaleanchor="x", width=530, showlegend=False)


def _sample_with_largest(errors: Floats) -> Rows:
    largest = np.argpartition(-errors, min(20, len(errors) - 1))[:20]
    return sample_rows(len(errors), style.MAX_POINTS, largest)


def _marginal_histograms(observed: Floats, predicted: Floats, span: list[float]) -> list[go.Bar]:
    n_bins = int(np.clip(np.sqrt(len(observed)), 10, 40))
    edges = np.linspace(span[0], span[1], n_bins + 1)
    centres = (edges[1:] + edges[:-1]) / 2
    look = {"marker_color": style.faded(style.BLUE, 0.35), "width": 0.92 * (edges[1] - edges[0])}
    top = go.Bar(x=centres, y=np.histogram(observed, edges)[0], yaxis="y2", **look)
    side = go.Bar(y=centres, x=np.histogram(predicted, edges)[0], xaxis="x2", orientation="h", **look)
    top.hovertemplate = "%{y:,} observed<extra></extra>"
    side.hovertemplate = "%{x:,} predicted<extra></extra>"
    return [top, side]


class Confusion(NamedTuple):
    classes: list[str]
    #: Rows by observed class, columns by predicted class.
    counts: np.ndarray


def confusion_of(observed: ArrayLike, predicted: ArrayLike) -> Confusion:
    """Counts by class. If there are very many classes, the rarest are counted together."""
    both = np.concatenate(as_columns(observed=observed, predicted=predicted))
    codes, values = pd.factorize(both, sort=True, use_na_sentinel=False)
    classes = [readable(value) for value in values]
    if len(classes) > _MAX_CLASSES:
        common = np.sort(np.argsort(-np.bincount(codes), kind="stable")[: _MAX_CLASSES - 1])
        codes = np.where(np.isin(codes, common), np.searchsorted(common, codes), len(common))
        classes = [*(classes[code] for code in common), f"({len(classes) - len(common):,} others)"]
    rows, columns = np.split(codes, 2)
    size = len(classes)
    return Confusion(classes, np.bincount(rows * size + columns, minlength=size**2).reshape(size, size))


def confusion_matrix(observed: ArrayLike, predicted: ArrayLike) -> go.Figure:
    """Counts of rows by observed and predicted class, shaded by their share of the observed class."""
    classes, counts = confusion_of(observed, predicted)
    share = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    side = int(np.clip(46 * len(classes), 260, 640))
    room = 6 * min(max(map(width, classes)), 20)
    note = "Shaded by the share of each observed class."
    if classes[-1].endswith(" others)"):
        note += " Mistakes among the others lie on the diagonal."
    figure = style.canvas("Confusion matrix", note, height=side + 90 + room // 2, min_width=side + room + 40)

    def hover(row: int, column: int) -> str:
        amount = f"{counts[row, column]:,} rows ({share[row, column]:.1%})"
        return lines([f"observed {classes[row]}", f"predicted {classes[column]}", amount])

    positions = list(range(len(classes)))
    figure.add_heatmap(
        z=share,
        zmin=0,
        zmax=1,
        colorscale=["#f4f7fb", style.BLUE],
        showscale=False,
        text=[[f"{count:,}" for count in row] for row in counts],
        texttemplate="%{text}" if len(classes) <= _MAX_ANNOTATED_CLASSES else None,
        hovertext=[[hover(row, column) for column in positions] for row in positions],
        hoverinfo="text",
        xgap=1,
        ygap=1,
    )
    labels = [plain(name, 20) for name in classes]
    axis = {"tickvals": positions, "ticktext": labels, "showgrid": False, "showline": False}
    figure.update_xaxes(title_text="predicted", ticklabeloverflow="allow", **axis)
    figure.update_yaxes(title_text="observed", autorange="reversed", **axis)
    return figure.update_layout(width=side + room + 130)


class OneVsRest(NamedTuple):
    """One class against the others."""

    name: str
    #: Whether each row is of this class, and how strongly the model believes that it is.
    is_positive: np.ndarray
    scores: Floats


def one_vs_rest(
    observed: ArrayLike, scores: ArrayLike, classes: Sequence[Any], positive: Any
) -> list[OneVsRest]:
    """The classes to draw a curve for, the commonest first. Each has rows both in and outside it."""
    (truth,) = as_columns(observed=observed)
    matrix, classes = np.asarray(scores, float), list(classes)
    if matrix.ndim == 1 and len(classes) == 2:
        are_probabilities = 0 <= matrix.min() <= matrix.max() <= 1
        matrix = np.column_stack([1 - matrix if are_probabilities else -matrix, matrix])
    if matrix.shape != (len(truth), len(classes)):
        raise ValueError(
            f"scores needs a row per observed value and a column per class, {(len(truth), len(classes))}, "
            f"but its shape is {matrix.shape}."
        )
    if positive is None:
        wanted = classes[1:] if len(classes) == 2 else classes
    elif positive in classes:
        wanted = [positive]
    else:
        raise ValueError(f"positive is {positive!r}, which is not one of the classes {classes}.")
    problems = [
        OneVsRest(readable(value), truth == value, matrix[:, classes.index(value)]) for value in wanted
    ]
    problems = [problem for problem in problems if 0 < problem.is_positive.sum() < len(truth)]
    return sorted(problems, key=lambda problem: -problem.is_positive.sum())


def roc_curves(
    observed: ArrayLike, scores: ArrayLike, classes: Sequence[Any], *, positive: Any = None
) -> go.Figure:
    """The ROC curve of the positive class or, of more than two classes, of each.

    `scores` is what `predict_proba` or `decision_function` gives, and `classes` is the model's `classes_`.
    Of two classes the second is positive, unless `positive` names the other.
    """
    title, axes = "ROC", ("false positive rate", "true positive rate")
    problems = one_vs_rest(observed, scores, classes, positive)
    if not problems:
        return style.empty_figure(title, _ONE_CLASS)
    figure = _unit_square(title, len(problems), axes)
    for problem, color in zip(problems, style.SERIES, strict=False):
        x, y, thresholds = metrics.roc_curve(problem.is_positive, problem.scores)
        name = f"{shorten(problem.name, 20)} (AUC {metrics.auc(x, y):.3f})"
        figure.add_trace(_threshold_curve(name, x, y, thresholds, color, axes))
    return figure.add_trace(_chance_line([0, 1]))


def precision_recall_curves(
    observed: ArrayLike, scores: ArrayLike, classes: Sequence[Any], *, positive: Any = None
) -> go.Figure:
    """Precision against recall, with the average precision. The arguments are those of `roc_curves`."""
    title, axes = "Precision and recall", ("recall", "precision")
    problems = one_vs_rest(observed, scores, classes, positive)
    if not problems:
        return style.empty_figure(title, _ONE_CLASS)
    figure = _unit_square(title, len(problems), axes)
    for problem, color in zip(problems, style.SERIES, strict=False):
        precision, recall, thresholds = metrics.precision_recall_curve(problem.is_positive, problem.scores)
        average_precision = -np.diff(recall) @ precision[:-1]
        name = f"{shorten(problem.name, 20)} (AP {average_precision:.3f})"
        curve = _threshold_curve(name, recall, precision, np.r_[thresholds, np.inf], color, axes)
        figure.add_trace(curve.update(line_shape="hv"))
    if len(problems) == 1:
        figure.add_trace(_chance_line([problems[0].is_positive.mean()] * 2))
    return figure


def _unit_square(title: str, n_classes: int, axes: tuple[str, str]) -> go.Figure:
    shown = min(n_classes, len(style.SERIES))
    note = "The dashed line is chance." if n_classes == 1 else "Each class against the rest."
    figure = style.canvas(title, note + sample_note(shown, n_classes, "classes"), height=450 + 10 * shown)
    unit = {"range": [-0.02, 1.02], "constrain": "domain", "dtick": 0.2}
    figure.update_xaxes(title_text=axes[0], **unit)
    figure.update_yaxes(title_text=axes[1], scaleanchor="x", constraintoward="top", **unit)
    return figure.update_layout(showlegend=True, width=480)


def _threshold_curve(
    name: str, x: Floats, y: Floats, thresholds: Floats, color: str, axes: tuple[str, str]
) -> go.Scatter:
    keep = np.arange(len(x))
    if len(x) > _MAX_VERTICES:
        # Thinning the vertices evenly along the curve's length keeps its corners.
        length = np.r_[0, np.cumsum(np.abs(np.diff(x)) + np.abs(np.diff(y)))]
        marks = np.searchsorted(length, np.linspace(0, length[-1], _MAX_VERTICES // 2))
        keep = np.unique(np.r_[marks, marks - 1, len(x) - 1].clip(0, len(x) - 1))
    hover = [
        lines([name, f"{axes[0]} {x[i]:.3f}", f"{axes[1]} {y[i]:.3f}", f"threshold {number(thresholds[i])}"])
        for i in keep
    ]
    return style.markers(x[keep], y[keep], plain(name), hover, {}, mode="lines", line_color=color)


def _chance_line(y: list[float]) -> go.Scatter:
    return style.line([0, 1], y, "chance", style.GREY, showlegend=False, dash="dash", width=1)
