"""A model's largest coefficients or importances, and how steady they are over the folds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import plotly.graph_objects as go
from numpy.typing import ArrayLike

from orchestrator.plots import style
from orchestrator.plots.style import Floats
from orchestrator.plots.text import lines, number, plain
from orchestrator.results.records import Rows

_TOP = 20


class TopFeatures(NamedTuple):
    #: The largest features' positions, and their figures in that order.
    features: Rows
    mean: Floats
    std: Floats
    #: How many folds kept each.
    kept: Rows


def largest(per_fold: Floats, overall: Floats) -> TopFeatures:
    """A feature that a fold dropped had no effect there, so it counts as zero."""
    filled = np.nan_to_num(per_fold)
    size = np.fmax(np.abs(filled).mean(axis=0), np.abs(overall))
    top = np.argsort(-size, kind="stable")[:_TOP]
    return TopFeatures(
        top, filled[:, top].mean(axis=0), filled[:, top].std(axis=0), (~np.isnan(per_fold[:, top])).sum(0)
    )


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
    top, mean, std, kept = largest(folds, whole)
    shown, y = [str(name) for name in np.asarray(names, dtype=object)[top]], np.arange(len(top))
    note = "Means over the folds, with one standard deviation either side."
    figure = style.listing(f"Largest {kind}s", note + style.sampled(len(top), len(names), "features"), shown)
    hover = [
        lines([name, f"folds {number(m)} ± {number(s, 2)}", f"kept in {k} of {len(folds)} folds"])
        for name, m, s, k in zip(shown, mean, std, kept, strict=True)
    ]
    figure.add_bar(
        x=mean,
        y=y,
        orientation="h",
        width=0.65,
        name="folds",
        marker_color=style.faded(style.BLUE, 0.55),
        error_x={"array": std, "color": style.INK, "thickness": 1, "width": 3},
        hovertext=hover,
        hoverinfo="text",
    )
    if overall is not None:
        hover = [lines([name, f"all data {number(w)}"]) for name, w in zip(shown, whole[top], strict=True)]
        marker = {
            "symbol": "diamond",
            "size": 9,
            "color": style.ORANGE,
            "line": {"color": "white", "width": 1},
        }
        figure.add_trace(style.markers(whole[top], y, "all-data model", hover, marker))
    figure.update_xaxes(title_text=plain(kind), zeroline=True, zerolinecolor=style.GREY)
    return figure.update_yaxes(showgrid=False)
