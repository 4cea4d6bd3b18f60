"""What each fold's classifier predicts over a plane of two features."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from numpy.typing import ArrayLike

from orchestrator.plots import inputs, style
from orchestrator.plots.style import Floats
from orchestrator.plots.text import lines, plain
from orchestrator.results.parameters import readable
from orchestrator.results.records import Rows

_MAX_FOLDS, _MAX_ROWS, _CELLS = 9, 600, 120
_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "triangle-down")


class Plane(NamedTuple):
    table: pd.DataFrame
    points: Floats
    #: The mesh's coordinates along each feature.
    x: Floats
    y: Floats
    #: Whether the models were fitted on a table with names.
    named: bool

    def predict(self, model: Any, points: Floats) -> np.ndarray:
        rows = pd.DataFrame(points, columns=self.table.columns) if self.named else points
        # An older scikit-learn sees no names in a newer polars table, and would warn of them here.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "X has feature names, but")
            return np.asarray(model.predict(rows))


def plane_of(X: Any) -> Plane:
    table = inputs.frame(X)
    if table.shape[1] != 2 or table.select_dtypes(["number", "bool"]).shape[1] != 2:
        raise ValueError(
            f"Decision regions need exactly two numeric features, but X has {table.shape[1]} columns, of the "
            f"types {sorted(set(map(str, table.dtypes)))}. Fit the models on two numeric columns."
        )
    points = table.to_numpy(float, na_value=np.nan)
    low, high = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
    pad = np.where(high > low, 0.05 * (high - low), 0.5)
    x, y = np.linspace(low - pad, high + pad, _CELLS).T
    return Plane(table, points, x, y, hasattr(X, "columns"))


def decision_regions(models: Sequence[Any], X: Any, y: ArrayLike, tests: Sequence[ArrayLike]) -> go.Figure:
    """A panel per fold: the class predicted everywhere, and the fold's test rows with errors ringed.

    `models` are the folds' classifiers, fitted on the two columns of `X`; `tests` are each one's test rows,
    by position.
    """
    if not len(models) or len(models) != len(tests):
        raise ValueError(f"Each model needs its test rows, but there are {len(models)} and {len(tests)}.")
    plane = plane_of(X)
    observed, _ = inputs.columns(y=y, X=plane.points[:, 0])
    classes = pd.Index(np.unique(observed))
    if len(classes) > len(style.SERIES):
        raise ValueError(
            f"Decision regions show up to {len(style.SERIES)} classes, but y has {len(classes):,}."
        )
    rows = [np.arange(len(observed))[np.asarray(test)] for test in tests[:_MAX_FOLDS]]
    guesses = [plane.predict(model, plane.points[own]) for model, own in zip(models, rows, strict=False)]
    headings = [
        f"fold {fold}: {(guess != observed[own]).sum():,} of {len(own):,} wrong"
        for fold, (own, guess) in enumerate(zip(rows, guesses, strict=True))
    ]
    note = "Each fold's test rows, over what its model predicts." + style.sampled(
        len(rows), len(tests), "folds"
    )
    note += f" Up to {_MAX_ROWS} rows of each are drawn." * (max(map(len, rows)) > _MAX_ROWS)
    figure, cells = style.panels(
        "Decision regions", note, len(rows), gap=90, headings=headings, shared_yaxes="all"
    )
    for model, own, guess, cell in zip(models, rows, guesses, cells, strict=False):
        drawn = style.sample(len(own), _MAX_ROWS)
        traces = [
            _regions(plane, model, classes),
            *_markers(plane, classes, observed, own[drawn], guess[drawn]),
        ]
        figure.add_traces(traces, *cell.values())
    first, second = (plain(str(name), 36) for name in plane.table.columns)
    figure.update_xaxes(title_text=first, range=plane.x[[0, -1]], showgrid=False, matches="x")
    figure.update_yaxes(range=plane.y[[0, -1]], showgrid=False).update_yaxes(title_text=second, col=1)
    return style.one_legend(figure)


def _regions(plane: Plane, model: Any, classes: pd.Index) -> go.Heatmap:
    mesh = np.stack(np.meshgrid(plane.x, plane.y), axis=-1).reshape(-1, 2)
    codes = classes.get_indexer(plane.predict(model, mesh)).astype(np.int8).reshape(_CELLS, _CELLS)
    count = len(classes)
    steps = [[(code + end) / count, style.SERIES[code]] for code in range(count) for end in (0, 1)]
    look = {"opacity": 0.2, "showscale": False, "hoverinfo": "skip"}
    return go.Heatmap(x=plane.x, y=plane.y, z=codes, zmin=-0.5, zmax=count - 0.5, colorscale=steps, **look)


def _markers(
    plane: Plane, classes: pd.Index, observed: np.ndarray, rows: Rows, guess: np.ndarray
) -> list[go.Scatter]:
    (x, y), truth, size = plane.points[rows].T, observed[rows], 6 if len(rows) <= 200 else 4
    hover = np.array(
        [
            lines([f"row {row}", f"observed {readable(a)}", f"predicted {readable(b)}"])
            for row, a, b in zip(rows, truth, guess, strict=True)
        ]
    )
    traces = []
    for code, value in enumerate(classes):
        if (own := truth == value).any():
            marker = {"color": style.SERIES[code], "symbol": _SYMBOLS[code % len(_SYMBOLS)], "size": size}
            traces.append(style.markers(x[own], y[own], plain(readable(value), 24), hover[own], marker))
    wrong, ring = guess != truth, {"symbol": "circle-open", "size": 2 * size + 1, "color": style.INK}
    errors = style.markers(x[wrong], y[wrong], "misclassified", hover[wrong], ring, legendrank=2000)
    return [*traces, errors] if wrong.any() else traces
