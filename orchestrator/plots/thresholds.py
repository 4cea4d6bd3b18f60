"""ROC and precision-recall curves: a classifier at every threshold, each class against the rest."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import plotly.graph_objects as go
from numpy.typing import ArrayLike
from sklearn import metrics

from orchestrator.plots import inputs, style
from orchestrator.plots.style import Floats
from orchestrator.plots.text import lines, number, plain, shorten
from orchestrator.results.parameters import readable

_MAX_VERTICES = 300


class OneVsRest(NamedTuple):
    """One class against the rest."""

    name: str
    truth: np.ndarray
    scores: Floats


def tasks_of(
    observed: ArrayLike, scores: ArrayLike, classes: Sequence[Any], positive: Any
) -> list[OneVsRest]:
    """The classes that can be scored, which have rows both in and outside them; the commonest first."""
    (truth,), matrix, known = inputs.columns(observed=observed), np.asarray(scores, float), list(classes)
    if matrix.ndim == 1 and len(known) == 2:
        matrix = np.column_stack([1 - matrix if 0 <= matrix.min() <= matrix.max() <= 1 else -matrix, matrix])
    if matrix.shape != (len(truth), len(known)):
        raise ValueError(
            f"scores needs a row per observed value and a column per class, {(len(truth), len(known))}, "
            f"but its shape is {matrix.shape}."
        )
    if positive is not None and positive not in known:
        raise ValueError(f"positive is {positive!r}, which is not one of the classes {known}.")
    wanted = [positive] if positive is not None else known[1:] if len(known) == 2 else known
    tasks = [OneVsRest(readable(value), truth == value, matrix[:, known.index(value)]) for value in wanted]
    return sorted((t for t in tasks if 0 < t.truth.sum() < len(truth)), key=lambda task: -task.truth.sum())


def _curve(name: str, x: Floats, y: Floats, cuts: Floats, color: str, axes: tuple[str, str]) -> go.Scatter:
    """The vertices are thinned evenly along the curve's length, which keeps its corners."""
    length = np.r_[0, np.cumsum(np.abs(np.diff(x)) + np.abs(np.diff(y)))]
    keep = np.arange(len(x))
    if len(x) > _MAX_VERTICES:
        marks = np.searchsorted(length, np.linspace(0, length[-1], _MAX_VERTICES // 2))
        keep = np.unique(np.r_[marks, marks - 1, len(x) - 1].clip(0, len(x) - 1))
    hover = [
        lines([name, f"{axes[0]} {x[i]:.3f}", f"{axes[1]} {y[i]:.3f}", f"threshold {number(cuts[i])}"])
        for i in keep
    ]
    return style.markers(x[keep], y[keep], plain(name), hover, {}, mode="lines", line_color=color)


def _square(title: str, tasks: Sequence[OneVsRest], axes: tuple[str, str]) -> go.Figure:
    shown = min(len(tasks), len(style.SERIES))
    note = "The dashed line is chance." if len(tasks) == 1 else "Each class against the rest."
    figure = style.canvas(title, note + style.sampled(shown, len(tasks), "classes"), height=450 + 10 * shown)
    unit = {"range": [-0.02, 1.02], "constrain": "domain", "dtick": 0.2}
    figure.update_xaxes(title_text=axes[0], **unit)
    figure.update_yaxes(title_text=axes[1], scaleanchor="x", constraintoward="top", **unit)
    return figure.update_layout(showlegend=True, width=480)


def roc_curves(
    observed: ArrayLike, scores: ArrayLike, classes: Sequence[Any], *, positive: Any = None
) -> go.Figure:
    """The ROC curve of the positive class or, of more than two classes, of each.

    `scores` is what `predict_proba` or `decision_function` gives, and `classes` is the model's `classes_`.
    Of two classes the second is positive, unless `positive` names the other.
    """
    if not (tasks := tasks_of(observed, scores, classes, positive)):
        return style.empty_figure("ROC", "This needs rows both in and outside a class.")
    axes = "false positive rate", "true positive rate"
    figure = _square("ROC", tasks, axes)
    for task, color in zip(tasks, style.SERIES, strict=False):
        x, y, cuts = metrics.roc_curve(task.truth, task.scores)
        name = f"{shorten(task.name, 20)} (AUC {metrics.auc(x, y):.3f})"
        figure.add_trace(_curve(name, x, y, cuts, color, axes))
    chance = style.line([0, 1], [0, 1], "chance", style.GREY, dash="dash", width=1)
    return figure.add_trace(chance.update(showlegend=False))


def precision_recall_curves(
    observed: ArrayLike, scores: ArrayLike, classes: Sequence[Any], *, positive: Any = None
) -> go.Figure:
    """Precision against recall, with the average precision. The arguments are those of `roc_curves`."""
    if not (tasks := tasks_of(observed, scores, classes, positive)):
        return style.empty_figure("Precision and recall", "This needs rows both in and outside a class.")
    axes = "recall", "precision"
    figure = _square("Precision and recall", tasks, axes)
    for task, color in zip(tasks, style.SERIES, strict=False):
        y, x, cuts = metrics.precision_recall_curve(task.truth, task.scores)
        name = f"{shorten(task.name, 20)} (AP {-np.diff(x) @ y[:-1]:.3f})"
        figure.add_trace(_curve(name, x, y, np.r_[cuts, np.inf], color, axes).update(line_shape="hv"))
    if len(tasks) == 1:
        chance = style.line([0, 1], [tasks[0].truth.mean()] * 2, "chance", style.GREY, dash="dash", width=1)
        figure.add_trace(chance.update(showlegend=False))
    return figure
