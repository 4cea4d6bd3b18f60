"""Models side by side: one before and after tuning, and the members of a sweep."""

from collections.abc import Sequence
from math import nan
from typing import Any, NamedTuple

import numpy as np
import plotly.graph_objects as go
from numpy.typing import ArrayLike

from orchestrator.plots import inputs, style
from orchestrator.plots.scales import ScoreRange, scale_of, score_title, window
from orchestrator.plots.text import lines, number, plain
from orchestrator.results.records import Direction, sign_of

_MAX_FOLDS, _MAX_MODELS = 30, 40
#: The name, field, vertical offset and marker of the scores beside the tuned one.
_EXTRAS: list[tuple[str, str, float, dict[str, Any]]] = [
    ("untuned", "untuned", 0, {"color": "white", "size": 13, "line": {"color": style.MUTED, "width": 1.2}}),
    ("hold-out", "holdout", -0.28, {"color": style.GREEN, "size": 8, "symbol": "diamond"}),
    ("nested", "nested", 0.28, {"color": style.PURPLE, "size": 7, "symbol": "square"}),
]


class Entry(NamedTuple):
    """One model of a sweep. A figure that is not known is NaN; so is the score of a model that failed."""

    model: str
    #: The tuned model's mean and standard deviation over the folds.
    score: float
    std: float = nan
    untuned: float = nan
    holdout: float = nan
    nested: float = nan
    seconds: float = nan
    #: Whether the data cannot tell it from the best.
    tied: bool = False

    def hover(self) -> str:
        spread = "" if np.isnan(self.std) else f" ± {number(self.std, 2)}"
        more = {
            "untuned": self.untuned,
            "hold-out": self.holdout,
            "nested": self.nested,
            "seconds": self.seconds,
        }
        known = (f"{name} {number(value)}" for name, value in more.items() if not np.isnan(value))
        return lines([self.model, f"tuned {number(self.score)}{spread}", *known])


def before_after(
    untuned: ArrayLike, tuned: ArrayLike, *, metric: str = "score", direction: Direction = "maximize"
) -> go.Figure:
    """The untuned and the tuned model's score on each of the same folds, and their means."""
    before, after = (scores.astype(float) for scores in inputs.columns(untuned=untuned, tuned=tuned))
    folds = style.spaced(len(before), _MAX_FOLDS)
    better, worse = (sign_of(direction) * side * (after - before) > 0 for side in (1, -1))
    note = f"Tuning is better on {better.sum():,} of {len(before):,} folds, and worse on {worse.sum():,}."
    names = [*(f"fold {fold}" for fold in folds), "mean"]
    figure = style.listing(
        "Before and after tuning", note + style.sampled(len(folds), len(before), "folds"), names
    )
    x, y = (
        np.array([np.r_[scores[folds], scores.mean()] for scores in (before, after)]),
        np.arange(len(names)),
    )
    links = style.line(style.strands(x.T), style.strands(np.column_stack([y, y])), "", style.GREY, width=2)
    figure.add_trace(links.update(showlegend=False))
    hover = [
        lines([name, f"untuned {number(a)}", f"tuned {number(b)}"])
        for name, a, b in zip(names, *x, strict=True)
    ]
    size = np.r_[np.full(len(folds), 9), 13]
    ring = {"color": "white", "size": size + 3, "opacity": 1, "line": {"color": style.MUTED, "width": 1.5}}
    figure.add_trace(style.markers(x[0], y, "untuned", hover, ring))
    figure.add_trace(
        style.markers(x[1], y, "tuned", hover, {"color": style.BLUE, "size": size, "opacity": 1})
    )
    figure.add_hline(len(folds) - 0.5, line={"color": style.GREY, "width": 1})
    return figure.update_xaxes(title_text=plain(score_title(metric, direction)))


def ranked(entries: Sequence[Entry], direction: Direction) -> list[Entry]:
    """The best first and failures last; ties keep their order. None, as from an Arrow null, becomes NaN."""
    known = [Entry._make(nan if v is None else v for v in e)._replace(tied=bool(e.tied)) for e in entries]
    return sorted(known, key=lambda e: np.inf if np.isnan(e.score) else -sign_of(direction) * e.score)


def _groups(entries: Sequence[Entry]) -> list[tuple[str, list[int], dict[str, Any]]]:
    """The legend's name, the rows and the marker of each kind of ranked entry."""
    rest = [row for row, entry in enumerate(entries) if row and not np.isnan(entry.score)]
    tied = [row for row in rest if entries[row].tied]
    groups: list[tuple[str, list[int], dict[str, Any]]] = [
        ("other models", [row for row in rest if row not in tied], {"color": style.GREY, "size": 9}),
        ("indistinguishable from the best", tied, {"color": style.BLUE, "size": 9}),
        ("best", [0], style.STAR),
    ]
    return [group for group in groups if group[1]]


def leaderboard(
    entries: Sequence[Entry],
    *,
    baseline: float | None = None,
    metric: str = "score",
    direction: Direction = "maximize",
) -> go.Figure:
    """A row per model, best first. `baseline` is the score of a dummy that ignores the features."""
    order = ranked(entries, direction)
    if not order or np.isnan(order[0].score):
        return style.empty_figure("Leaderboard", "No model has a score.")
    shown = order[:_MAX_MODELS]
    field = {name: np.array([getattr(e, name) for e in shown], float) for name in Entry._fields[1:]}
    every = np.concatenate([field[name] for name in ("score", "untuned", "holdout", "nested")])
    view = _window(every, baseline, direction, noise=order[0].std)
    note = "Tuned scores, with one standard deviation over the folds."
    note += " Arrows are off the scale." * view.cut + style.sampled(
        len(shown), len(order), "models, the best"
    )
    names = [entry.model + " (failed)" * bool(np.isnan(entry.score)) for entry in shown]
    figure = style.listing("Leaderboard", note, names, pitch=32)
    hover, y = np.array([entry.hover() for entry in shown]), np.arange(len(shown))
    arrow = "triangle-left" if view.sign > 0 else "triangle-right"

    def add(name: str, rows: Any, x: np.ndarray, marker: dict[str, Any], dy: float = 0, **more: Any) -> None:
        at = view.clip(x[rows])
        symbols = [
            arrow if a != b else marker.get("symbol", "circle") for a, b in zip(at, x[rows], strict=True)
        ]
        figure.add_trace(
            style.markers(at, y[rows] + dy, name, hover[rows], marker | {"symbol": symbols}, **more)
        )

    for name, key, dy, marker in _EXTRAS:
        if len(rows := np.flatnonzero(~np.isnan(field[key]))):
            add(name, rows, field[key], marker, dy)
    spread = np.where(view.clip(field["score"]) == field["score"], field["std"], nan)
    for rank, (name, members, marker) in enumerate(_groups(shown)):
        bars = {"array": spread[members], "color": marker["color"], "thickness": 1.5, "width": 0}
        add(name, members, field["score"], marker, error_x=bars, legendrank=10 - rank)
    if baseline is not None and np.isfinite(baseline):
        name = f"dummy baseline ({number(baseline)})"
        figure.add_trace(
            style.line([baseline] * 2, [-1, len(shown)], name, style.RED, dash="dash", width=1.5)
        )
    reach = np.r_[view.low, view.high, field["score"] - spread, field["score"] + spread]
    figure.update_xaxes(range=[np.nanmin(reach) - view.margin / 2, np.nanmax(reach) + view.margin / 2])
    figure.layout.height += 30
    return figure.update_xaxes(title_text=plain(score_title(metric, direction)))


def _window(scores: np.ndarray, baseline: float | None, direction: Direction, noise: float) -> ScoreRange:
    """Everything that beats the dummy is on the scale."""
    view = window(scores, direction, noise=noise)
    if baseline is None or not np.isfinite(baseline):
        return view
    view = view.including(baseline)
    return view._replace(cut=bool(((scores < view.low) | (scores > view.high)).any()))


def frontier(entries: Sequence[Entry]) -> list[int]:
    """The rows of ranked entries that every better model took longer than."""
    seconds = np.array([entry.seconds for entry in entries])
    return [int(row) for row in np.flatnonzero(seconds < np.minimum.accumulate(np.r_[np.inf, seconds[:-1]]))]


def score_against_time(
    entries: Sequence[Entry], *, metric: str = "score", direction: Direction = "maximize"
) -> go.Figure:
    """Each model's tuned score against its `seconds`. The line joins those that no quicker model beats."""
    title = "Score against time"
    order = [entry for entry in ranked(entries, direction) if not np.isnan(entry.score)]
    if not order or not all(entry.seconds >= 0 for entry in order):
        return style.empty_figure(title, "This needs each model's score and time.")
    scores = np.array([entry.score for entry in order])
    view = window(scores, direction, noise=order[0].std)
    x, y = np.array([max(entry.seconds, 1e-3) for entry in order]), view.clip(scores)
    note = "The line joins the models that no quicker one beats." + " Arrows are off the scale." * view.cut
    figure, front = style.canvas(title, note, height=420, min_width=480), frontier(order)
    steps = style.line(x[front], y[front], "", style.GREY, shape="vh", width=1, dash="dot")
    figure.add_trace(steps.update(showlegend=False))
    for rank, (name, rows, marker) in enumerate(_groups(order)):
        symbols = [marker.get("symbol", "circle") if y[row] == scores[row] else view.arrow for row in rows]
        hover = [order[row].hover() for row in rows]
        figure.add_trace(
            style.markers(x[rows], y[rows], name, hover, marker | {"symbol": symbols}, legendrank=10 - rank)
        )
    _name_points(figure, [entry.model for entry in order], np.log10(x), y, front)
    figure.update_xaxes(
        **scale_of("seconds", np.geomspace(x.min() / 2, x.max() * 2, 20).tolist(), log=True).axis()
    )
    return figure.update_yaxes(title_text=plain(score_title(metric, direction)))


def _name_points(
    figure: go.Figure, names: Sequence[str], x: np.ndarray, y: np.ndarray, front: list[int]
) -> None:
    """Label the frontier, and of a few models all, skipping a label that would cover an earlier one."""
    placed: list[int] = []
    for row in [*front, *(range(len(names)) if len(names) <= 15 else ())]:
        near = (abs(x[placed] - x[row]) <= 0.2 * np.ptp(x)) & (abs(y[placed] - y[row]) <= 0.05 * np.ptp(y))
        if not near.any():
            placed.append(row)
            figure.add_annotation(
                x=x[row], y=y[row], text=plain(names[row], 22), showarrow=False, yshift=14, font_size=11
            )
