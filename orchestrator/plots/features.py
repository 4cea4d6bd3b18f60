"""Plots over features: the size of their values, their coefficients, and decision regions over two."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from numpy.typing import ArrayLike
from scipy import sparse

from orchestrator.plots import style
from orchestrator.plots.arrays import Floats, as_columns, sample_rows
from orchestrator.plots.text import lines, number, plain, sample_note
from orchestrator.results.parameters import readable
from orchestrator.results.records import Rows

_MAX_BOXES, _MAX_QUARTILE_ROWS = 40, 20_000
_MAX_COEFFICIENTS = 20
_MAX_REGION_FOLDS, _MAX_REGION_ROWS, _MESH_POINTS = 9, 600, 120
_CLASS_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "triangle-down")


def _as_frame(X: Any) -> pd.DataFrame:
    """A dense table as pandas. An array's columns are named x0, x1, ... as in scikit-learn."""
    if isinstance(X, pd.DataFrame):
        return X
    if hasattr(X, "to_pandas"):
        return X.to_pandas()
    array = np.asarray(X)
    if array.ndim != 2:
        raise ValueError(f"X must be a dense table of rows and columns, but its shape is {array.shape}.")
    return pd.DataFrame(array, copy=False).rename(columns="x{}".format).infer_objects()


class FeatureBox(NamedTuple):
    name: str
    #: The least, the quartiles and the greatest of the absolute values that are not zero; NaN without any.
    sizes: Floats
    #: Shares of all rows.
    zero: float
    negative: float

    @property
    def is_empty(self) -> bool:
        return bool(np.isnan(self.sizes[0]))

    def remark(self) -> str:
        """What the box cannot show."""
        parts = []
        for what, share in [("zero", self.zero), ("negative", self.negative)]:
            if share:
                parts.append(f"{share:.0%} {what}" if share >= 0.01 else f"some {what}")
        return "missing" if self.is_empty and not parts else ", ".join(parts)


def feature_boxes(X: Any) -> list[FeatureBox]:
    """A box per numeric column, from the largest median down. Long columns' quartiles come from a sample."""
    boxes = []
    for name, values, n_rows in _numeric_columns(X):
        absolute = np.abs(values[np.isfinite(values) & (values != 0)])
        sizes = np.full(5, np.nan)
        if len(absolute):
            part = np.sort(absolute[sample_rows(len(absolute), _MAX_QUARTILE_ROWS)])
            quartiles = np.interp(np.array([0.25, 0.5, 0.75]) * (len(part) - 1), np.arange(len(part)), part)
            sizes = np.array([absolute.min(), *quartiles, absolute.max()])
        zero = 1 - np.count_nonzero(values) / n_rows
        boxes.append(FeatureBox(name, sizes, zero, float((values < 0).sum() / n_rows)))
    return sorted(boxes, key=lambda box: 0 if box.is_empty else -box.sizes[2])


def _numeric_columns(X: Any) -> Iterator[tuple[str, Floats, int]]:
    """Each one's name, its stored values, and the number of rows."""
    if sparse.issparse(X):
        matrix = X.tocsc()
        for position, values in enumerate(np.split(matrix.data.astype(float), matrix.indptr[1:-1])):
            yield f"x{position}", values, X.shape[0]
        return
    for name, column in _as_frame(X).items():
        if column.dtype.kind in "biuf" and len(column):
            yield str(name), column.to_numpy(float, na_value=np.nan), len(column)


def feature_scales(X: Any) -> go.Figure:
    """A box per numeric column of an array, data frame or sparse matrix, on a log axis.

    A log axis has no place for signs or zeros, so the boxes are of absolute values, and the shares of zeros
    and negatives are written beside them. Of over forty columns, the largest and smallest are shown.
    """
    title = "Feature scales"
    boxes = feature_boxes(X)
    if all(box.is_empty for box in boxes):
        return style.empty_figure(title, "No numeric column has a value other than zero.")
    shown = boxes if len(boxes) <= _MAX_BOXES else boxes[: _MAX_BOXES // 2] + boxes[-_MAX_BOXES // 2 :]
    note = "Quartiles and extremes of the absolute values, without zeros."
    note += sample_note(len(shown), len(boxes), "columns, the largest and smallest")
    figure = style.listing(title, note, [box.name for box in shown], pitch=20)
    y = [row for row, box in enumerate(shown) if not box.is_empty]
    sizes = np.array([shown[row].sizes for row in y])
    figure.add_box(
        y=y,
        **dict(zip(("lowerfence", "q1", "median", "q3", "upperfence"), sizes.T, strict=True)),
        orientation="h",
        width=0.6,
        line={"color": style.BLUE, "width": 1.2},
        fillcolor=style.faded(style.BLUE, 0.25),
        hoverinfo="skip",
    )
    hover = [
        lines([shown[row].name, f"median {number(median)}", f"from {number(low)} to {number(high)}"])
        for row, (low, _, median, _, high) in zip(y, sizes, strict=True)
    ]
    figure.add_trace(style.markers(sizes[:, 2], y, "median", hover, {"color": style.BLUE, "size": 4}))

    remarks = [box.remark() for box in shown]
    room = 6 * max(map(len, remarks))
    font = {"size": 11, "color": style.MUTED}
    look = {"xref": "paper", "x": 1, "xanchor": "left", "showarrow": False, "font": font}
    annotations = [{"y": row, "text": text, **look} for row, text in enumerate(remarks) if text]
    figure.update_layout(annotations=annotations, margin_r=20 + room, showlegend=False)
    figure.layout.meta["min_width"] += room
    decades = np.log10(sizes.max()) - np.log10(sizes.min())
    return figure.update_xaxes(type="log", title_text="absolute value", dtick=1 if 2 < decades < 10 else None)


class TopFeatures(NamedTuple):
    """The features with the largest coefficients, largest first, and their statistics over the folds."""

    columns: Rows
    mean: Floats
    std: Floats
    #: How many folds kept each.
    n_kept: Rows


def top_features(per_fold: Floats, overall: Floats) -> TopFeatures:
    """A feature that a fold dropped had no effect there, so it counts as zero."""
    filled = np.nan_to_num(per_fold)
    size = np.fmax(np.abs(filled).mean(axis=0), np.abs(overall))
    top = np.argsort(-size, kind="stable")[:_MAX_COEFFICIENTS]
    n_kept = (~np.isnan(per_fold[:, top])).sum(axis=0)
    return TopFeatures(top, filled[:, top].mean(axis=0), filled[:, top].std(axis=0), n_kept)


def coefficients(
    names: Sequence[str], per_fold: ArrayLike, overall: ArrayLike | None = None, *, kind: str = "coefficient"
) -> go.Figure:
    """The twenty largest in size: their mean and spread over the folds, beside the all-data model's.

    `per_fold` has a row per fold and a column per name, with NaN where a fold dropped the feature.
    `overall` is one such row. `kind` is what the numbers are, such as "importance".
    """
    folds = np.asarray(per_fold, dtype=float)
    whole = np.full(len(names), np.nan) if overall is None else np.asarray(overall, dtype=float)
    if not folds.size or folds.shape[1:] != (len(names),) or whole.shape != (len(names),):
        raise ValueError(
            f"For {len(names)} names, per_fold needs the shape (folds, {len(names)}) and overall "
            f"({len(names)},), but they have {folds.shape} and {whole.shape}."
        )
    top = top_features(folds, whole)
    shown = [str(name) for name in np.asarray(names, dtype=object)[top.columns]]
    note = "Means over the folds, with one standard deviation either side."
    figure = style.listing(f"Largest {kind}s", note + sample_note(len(shown), len(names), "features"), shown)
    hover = [
        lines([name, f"folds {number(mean)} ± {number(std, 2)}", f"kept in {n_kept} of {len(folds)} folds"])
        for name, mean, std, n_kept in zip(shown, top.mean, top.std, top.n_kept, strict=True)
    ]
    y, color = np.arange(len(shown)), style.faded(style.BLUE, 0.55)
    error_bars = {"array": top.std, "color": style.INK, "thickness": 1, "width": 3}
    figure.add_trace(style.bars(top.mean, y, hover, name="folds", marker_color=color, error_x=error_bars))
    if overall is not None:
        x = whole[top.columns]
        hover = [lines([name, f"all data {number(value)}"]) for name, value in zip(shown, x, strict=True)]
        diamond = style.STAR | {"symbol": "diamond", "size": 9}
        figure.add_trace(style.markers(x, y, "all-data model", hover, diamond))
    figure.update_xaxes(title_text=plain(kind), zeroline=True, zerolinecolor=style.GREY)
    return figure.update_yaxes(showgrid=False)


class FeaturePlane:
    """The rows of a table of two numeric features, and a mesh that covers them."""

    def __init__(self, X: Any) -> None:
        table = _as_frame(X)
        if table.shape[1] != 2 or table.select_dtypes(["number", "bool"]).shape[1] != 2:
            raise ValueError(
                f"Decision regions need exactly two numeric features, but X has {table.shape[1]} columns, of "
                f"the types {sorted(set(map(str, table.dtypes)))}. Fit the models on two numeric columns."
            )
        self.names = table.columns
        self.points: Floats = table.to_numpy(float, na_value=np.nan)
        self._fitted_with_names = hasattr(X, "columns")
        low, high = np.nanmin(self.points, axis=0), np.nanmax(self.points, axis=0)
        pad = np.where(high > low, 0.05 * (high - low), 0.5)
        self.x, self.y = np.linspace(low - pad, high + pad, _MESH_POINTS).T

    def predict(self, model: Any, points: Floats) -> np.ndarray:
        rows = pd.DataFrame(points, columns=self.names) if self._fitted_with_names else points
        # An older scikit-learn sees no names in a newer polars table, and would warn of them here.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "X has feature names, but")
            return np.asarray(model.predict(rows))


def decision_regions(models: Sequence[Any], X: Any, y: ArrayLike, tests: Sequence[ArrayLike]) -> go.Figure:
    """A panel per fold: the class predicted everywhere, and the fold's test rows with errors ringed.

    `models` are the folds' classifiers, fitted on the two columns of `X`; `tests` are each one's test rows,
    by position.
    """
    if not len(models) or len(models) != len(tests):
        raise ValueError(f"Each model needs its test rows, but there are {len(models)} and {len(tests)}.")
    plane = FeaturePlane(X)
    observed, _ = as_columns(y=y, X=plane.points[:, 0])
    classes = pd.Index(np.unique(observed))
    if len(classes) > len(style.SERIES):
        raise ValueError(
            f"Decision regions show up to {len(style.SERIES)} classes, but y has {len(classes):,}."
        )
    folds = [np.arange(len(observed))[np.asarray(test)] for test in tests[:_MAX_REGION_FOLDS]]
    headings, traces = [], []
    for fold, (model, rows) in enumerate(zip(models, folds, strict=False)):
        predicted = plane.predict(model, plane.points[rows])
        headings.append(f"fold {fold}: {(predicted != observed[rows]).sum():,} of {len(rows):,} wrong")
        drawn = sample_rows(len(rows), _MAX_REGION_ROWS)
        markers = _class_markers(plane, classes, rows[drawn], observed[rows[drawn]], predicted[drawn])
        traces.append([_region_heatmap(plane, model, classes), *markers])

    note = "Each fold's test rows, over what its model predicts."
    note += sample_note(len(folds), len(tests), "folds")
    if max(map(len, folds)) > _MAX_REGION_ROWS:
        note += f" Up to {_MAX_REGION_ROWS} rows of each are drawn."
    title = "Decision regions"
    figure, cells = style.panels(title, note, len(folds), gap=90, headings=headings, shared_yaxes="all")
    for panel, cell in zip(traces, cells, strict=True):
        figure.add_traces(panel, *cell.values())
    x_name, y_name = (plain(str(name), 36) for name in plane.names)
    figure.update_xaxes(title_text=x_name, range=plane.x[[0, -1]], showgrid=False, matches="x")
    figure.update_yaxes(range=plane.y[[0, -1]], showgrid=False).update_yaxes(title_text=y_name, col=1)
    return style.one_legend(figure)


def _region_heatmap(plane: FeaturePlane, model: Any, classes: pd.Index) -> go.Heatmap:
    mesh = np.stack(np.meshgrid(plane.x, plane.y), axis=-1).reshape(-1, 2)
    codes = (
        classes.get_indexer(plane.predict(model, mesh)).astype(np.int8).reshape(_MESH_POINTS, _MESH_POINTS)
    )
    count = len(classes)
    steps = [[(code + end) / count, style.SERIES[code]] for code in range(count) for end in (0, 1)]
    look = {"opacity": 0.2, "showscale": False, "hoverinfo": "skip"}
    return go.Heatmap(x=plane.x, y=plane.y, z=codes, zmin=-0.5, zmax=count - 0.5, colorscale=steps, **look)


def _class_markers(
    plane: FeaturePlane, classes: pd.Index, rows: Rows, observed: np.ndarray, predicted: np.ndarray
) -> list[go.Scatter]:
    x, y = plane.points[rows].T
    size = 6 if len(rows) <= 200 else 4
    texts = [
        lines([f"row {row}", f"observed {readable(truth)}", f"predicted {readable(guess)}"])
        for row, truth, guess in zip(rows, observed, predicted, strict=True)
    ]
    hover, traces = np.array(texts), []
    for code, value in enumerate(classes):
        group = observed == value
        if group.any():
            symbol = _CLASS_SYMBOLS[code % len(_CLASS_SYMBOLS)]
            marker = {"color": style.SERIES[code], "symbol": symbol, "size": size}
            traces.append(style.markers(x[group], y[group], plain(readable(value), 24), hover[group], marker))
    wrong = predicted != observed
    if wrong.any():
        ring = {"symbol": "circle-open", "size": 2 * size + 1, "color": style.INK}
        traces.append(style.markers(x[wrong], y[wrong], "misclassified", hover[wrong], ring, legendrank=2000))
    return traces
