"""Which classes are taken for which."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from numpy.typing import ArrayLike

from orchestrator.plots import inputs, style
from orchestrator.plots.text import lines, plain, width
from orchestrator.results.parameters import readable

_MAX_CLASSES, _ANNOTATED = 40, 15


class Confusion(NamedTuple):
    classes: list[str]
    #: Rows by observed class, columns by predicted class.
    counts: np.ndarray


def confusion_of(observed: ArrayLike, predicted: ArrayLike) -> Confusion:
    """Counts by class. Of very many classes, the rarest are counted together."""
    both = np.concatenate(inputs.columns(observed=observed, predicted=predicted))
    codes, found = pd.factorize(both, sort=True, use_na_sentinel=False)
    classes = [readable(value) for value in found]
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
    note += " Mistakes among the others lie on the diagonal." * classes[-1].endswith(" others)")
    figure = style.canvas("Confusion matrix", note, height=side + 90 + room // 2, min_width=side + room + 40)
    hover = [
        [
            lines([f"observed {a}", f"predicted {b}", f"{counts[j, i]:,} rows ({share[j, i]:.1%})"])
            for i, b in enumerate(classes)
        ]
        for j, a in enumerate(classes)
    ]
    figure.add_heatmap(
        z=share,
        zmin=0,
        zmax=1,
        colorscale=["#f4f7fb", style.BLUE],
        showscale=False,
        text=[[f"{count:,}" for count in row] for row in counts],
        texttemplate="%{text}" if len(classes) <= _ANNOTATED else None,
        hovertext=hover,
        hoverinfo="text",
        xgap=1,
        ygap=1,
    )
    axis = {"tickvals": list(range(len(classes))), "ticktext": [plain(name, 20) for name in classes]}
    figure.update_xaxes(
        title_text="predicted", ticklabeloverflow="allow", showgrid=False, showline=False, **axis
    )
    figure.update_yaxes(title_text="observed", showgrid=False, showline=False, autorange="reversed", **axis)
    return figure.update_layout(width=side + room + 130)
