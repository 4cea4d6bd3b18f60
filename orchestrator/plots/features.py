"""The size of each feature's values, which shows whether they need scaling."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import plotly.graph_objects as go
from scipy import sparse

from orchestrator.plots import inputs, style
from orchestrator.plots.style import Floats
from orchestrator.plots.text import lines, number

TITLE = "Feature scales"
_MAX_BOXES, _QUARTILE_ROWS = 40, 20_000
_QUARTILES = np.array([0.25, 0.5, 0.75])


class Box(NamedTuple):
    name: str
    #: The least, the quartiles and the greatest of the absolute values that are not zero; NaN without any.
    sizes: Floats
    #: Shares of all rows.
    zero: float
    negative: float


def boxes_of(X: Any) -> list[Box]:
    """A box per numeric column, from the largest median down. Long columns' quartiles come from a sample."""
    boxes = []
    for name, values, count in _numeric_columns(X):
        sizes = np.abs(values[np.isfinite(values) & (values != 0)])
        five = np.full(5, np.nan)
        if len(sizes):
            part = np.sort(sizes[style.sample(len(sizes), _QUARTILE_ROWS)])
            quartiles = np.interp(_QUARTILES * (len(part) - 1), np.arange(len(part)), part)
            five = np.array([sizes.min(), *quartiles, sizes.max()])
        boxes.append(Box(name, five, 1 - np.count_nonzero(values) / count, float((values < 0).sum() / count)))
    return sorted(boxes, key=lambda box: -box.sizes[2] if box.sizes[2] > 0 else 0)


def _numeric_columns(X: Any) -> Iterator[tuple[str, Floats, int]]:
    """Each one's name, its stored values, and the number of rows."""
    if sparse.issparse(X):
        matrix = X.tocsc()
        for position, values in enumerate(np.split(matrix.data.astype(float), matrix.indptr[1:-1])):
            yield f"x{position}", values, X.shape[0]
        return
    for name, column in inputs.frame(X).items():
        if column.dtype.kind in "biuf" and len(column):
            yield str(name), column.to_numpy(float, na_value=np.nan), len(column)


def feature_scales(X: Any) -> go.Figure:
    """A box per numeric column of an array, data frame or sparse matrix, on a log axis.

    A log axis has no place for signs or zeros, so the boxes are of absolute values, and the shares of zeros
    and negatives are written beside them. Of over forty columns, the largest and smallest are shown.
    """
    boxes = boxes_of(X)
    if all(np.isnan(box.sizes[0]) for box in boxes):
        return style.empty_figure(TITLE, "No numeric column has a value other than zero.")
    shown = boxes if len(boxes) <= _MAX_BOXES else boxes[: _MAX_BOXES // 2] + boxes[-_MAX_BOXES // 2 :]
    note = "Quartiles and extremes of the absolute values, without zeros."
    note += style.sampled(len(shown), len(boxes), "columns, the largest and smallest")
    figure = style.listing(TITLE, note, [box.name for box in shown], pitch=20)
    y = [row for row, box in enumerate(shown) if not np.isnan(box.sizes[0])]
    five = np.array([shown[row].sizes for row in y])
    figure.add_box(
        y=y,
        **dict(zip(("lowerfence", "q1", "median", "q3", "upperfence"), five.T, strict=True)),
        orientation="h",
        width=0.6,
        line={"color": style.BLUE, "width": 1.2},
        fillcolor=style.faded(style.BLUE, 0.25),
        hoverinfo="skip",
    )
    hover = [
        lines([shown[row].name, f"median {number(mid)}", f"from {number(low)} to {number(high)}"])
        for row, (low, _, mid, _, high) in zip(y, five, strict=True)
    ]
    figure.add_trace(style.markers(five[:, 2], y, "median", hover, {"color": style.BLUE, "size": 4}))
    remarks = [_remark(box) for box in shown]
    look = {
        "xref": "paper",
        "x": 1,
        "xanchor": "left",
        "showarrow": False,
        "font": {"size": 11, "color": style.MUTED},
    }
    figure.update_layout(
        annotations=[{"y": row, "text": text, **look} for row, text in enumerate(remarks) if text],
        margin_r=20 + 6 * max(map(len, remarks)),
        showlegend=False,
    )
    figure.layout.meta["min_width"] += 6 * max(map(len, remarks))
    decades = np.log10(five.max()) - np.log10(five.min())
    return figure.update_xaxes(type="log", title_text="absolute value", dtick=1 if 2 < decades < 10 else None)


def _remark(box: Box) -> str:
    shares = {"zero": box.zero, "negative": box.negative}
    texts = [
        f"{share:.0%} {what}" if share >= 0.01 else f"some {what}" for what, share in shares.items() if share
    ]
    return ", ".join(texts) or "missing" * bool(np.isnan(box.sizes[0]))
