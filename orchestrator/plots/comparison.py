"""Models side by side: one before and after tuning, and the models of a sweep."""

from collections.abc import Sequence
from math import nan
from typing import Any, NamedTuple

import numpy as np
import plotly.graph_objects as go
from numpy.typing import ArrayLike

from orchestrator.plots import style
from orchestrator.plots.arrays import Floats, as_columns, evenly_spaced, new_maxima
from orchestrator.plots.scales import ScoreRange, scale_of, score_range
from orchestrator.plots.text import lines, number, plain, sample_note, score_title
from orchestrator.results.records import Direction, Rows, sign_of

_MAX_FOLDS, _MAX_MODELS = 30, 40
#: The scores beside the tuned one: each one's name, field of `Entry`, vertical offset and marker.
_OTHER_SCORES: list[tuple[str, str, float, dict[str, Any]]] = [
    ("untuned", "untuned", 0, {"color": "white", "size": 13, "line": {"color": style.MUTED, "width": 1.2}}),
    ("hold-out", "holdout", -0.28, {"color": style.GREEN, "size": 8, "symbol": "diamond"}),
    ("nested", "nested", 0.28, {"color": style.PURPLE, "size": 7, "symbol": "square"}),
]


class Entry(NamedTuple):
    """One model of a sweep. A number that is not known is NaN; so is the score of a model that failed."""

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
        details = [(name, getattr(self, field)) for name, field, _, _ in _OTHER_SCORES]
        details.append(("seconds", self.seconds))
        known = (f"{name} {number(value)}" for name, value in details if not np.isnan(value))
        return lines([self.model, f"tuned {number(self.score)}{spread}", *known])


def before_after(
    untuned: ArrayLike, tuned: ArrayLike, *, metric: str = "score", direction: Direction = "maximize"
) -> go.Figure:
    """The untuned and the tuned model's score on each of the same folds, and their means."""
    before, after = (scores.astype(float) for scores in as_columns(untuned=untuned, tuned=tuned))
    gains = sign_of(direction) * (after - before)
    folds = evenly_spaced(len(gains), _MAX_FOLDS)
    n_better, n_worse = (gains > 0).sum(), (gains < 0).sum()
    note = f"Tuning is better on {n_better:,} of {len(gains):,} folds, and worse on {n_worse:,}."
    note += sample_note(len(folds), len(gains), "folds")
    names = [*(f"fold {fold}" for fold in folds), "mean"]
    figure = style.listing("Before and after tuning", note, names)

    before, after = (np.r_[scores[folds], scores.mean()] for scores in (before, after))
    y = np.arange(len(names), dtype=float)
    figure.add_trace(style.many_lines(np.c_[before, after], np.c_[y, y], "", style.GREY, width=2))
    hover = [
        lines([name, f"untuned {number(old)}", f"tuned {number(new)}"])
        for name, old, new in zip(names, before, after, strict=True)
    ]
    size = np.r_[np.full(len(folds), 9), 13]
    ring = {"color": "white", "size": size + 3, "opacity": 1, "line": {"color": style.MUTED, "width": 1.5}}
    dot = {"color": style.BLUE, "size": size, "opacity": 1}
    figure.add_trace(style.markers(before, np.arange(len(names)), "untuned", hover, ring))
    figure.add_trace(style.markers(after, np.arange(len(names)), "tuned", hover, dot))
    figure.add_hline(len(folds) - 0.5, line={"color": style.GREY, "width": 1})
    return figure.update_xaxes(title_text=plain(score_title(metric, direction)))


def _ranked(entries: Sequence[Entry], direction: Direction) -> list[Entry]:
    """The best first and failures last; ties keep their order. None, as from an Arrow null, becomes NaN."""
    filled = [
        Entry._make(nan if value is None else value for value in entry)._replace(tied=bool(entry.tied))
        for entry in entries
    ]
    sign = sign_of(direction)
    return sorted(filled, key=lambda entry: np.inf if np.isnan(entry.score) else -sign * entry.score)


def _legend_groups(entries: Sequence[Entry]) -> list[tuple[str, list[int], dict[str, Any]]]:
    """The name, rows and marker of each group of ranked entries. The best comes last, to be drawn on top."""
    rest = [row for row, entry in enumerate(entries) if row > 0 and not np.isnan(entry.score)]
    tied = [row for row in rest if entries[row].tied]
    groups: list[tuple[str, list[int], dict[str, Any]]] = [
        ("other models", [row for row in rest if row not in tied], {"color": style.GREY, "size": 9}),
        ("indistinguishable from the best", tied, {"color": style.BLUE, "size": 9}),
        ("best", [0], style.STAR),
    ]
    return [(name, rows, marker) for name, rows, marker in groups if rows]


def _with_arrows(marker: dict[str, Any], view: ScoreRange, scores: Floats, arrow: str) -> dict[str, Any]:
    """The marker, with `arrow` as the symbol of each score that is off the scale."""
    on_scale = view.clip(scores) == scores
    return marker | {"symbol": [marker.get("symbol", "circle") if inside else arrow for inside in on_scale]}


def leaderboard(
    entries: Sequence[Entry],
    *,
    baseline: float | None = None,
    metric: str = "score",
    direction: Direction = "maximize",
) -> go.Figure:
    """A row per model, best first. `baseline` is the score of a dummy that ignores the features."""
    ranked = _ranked(entries, direction)
    if not ranked or np.isnan(ranked[0].score):
        return style.empty_figure("Leaderboard", "No model has a score.")
    shown = ranked[:_MAX_MODELS]
    baseline = nan if baseline is None else baseline
    columns = {
        field: np.array([getattr(entry, field) for entry in shown], float) for field in Entry._fields[1:]
    }
    scores = columns["score"]
    all_scores = np.concatenate([scores, *(columns[field] for _, field, _, _ in _OTHER_SCORES)])
    view = _leaderboard_range(all_scores, baseline, direction, noise=shown[0].std)
    note = "Tuned scores, with one standard deviation over the folds."
    if view.has_outliers:
        note += " Arrows are off the scale."
    note += sample_note(len(shown), len(ranked), "models, the best")
    names = [f"{entry.model} (failed)" if np.isnan(entry.score) else entry.model for entry in shown]
    figure = style.listing("Leaderboard", note, names, pitch=32)
    hover = np.array([entry.hover() for entry in shown])
    arrow = "triangle-left" if view.sign > 0 else "triangle-right"

    def add_markers(
        name: str, rows: Rows, x: Floats, marker: dict[str, Any], offset: float = 0, **more: Any
    ) -> None:
        marker = _with_arrows(marker, view, x[rows], arrow)
        figure.add_trace(style.markers(view.clip(x[rows]), rows + offset, name, hover[rows], marker, **more))

    for name, field, offset, marker in _OTHER_SCORES:
        known = np.flatnonzero(~np.isnan(columns[field]))
        if len(known):
            add_markers(name, known, columns[field], marker, offset)
    std = np.where(view.clip(scores) == scores, columns["std"], nan)
    for position, (name, rows, marker) in enumerate(_legend_groups(shown)):
        bars = {"array": std[rows], "color": marker["color"], "thickness": 1.5, "width": 0}
        add_markers(name, np.array(rows), scores, marker, error_x=bars, legendrank=10 - position)
    if np.isfinite(baseline):
        name = f"dummy baseline ({number(baseline)})"
        figure.add_trace(
            style.line([baseline] * 2, [-1, len(shown)], name, style.RED, dash="dash", width=1.5)
        )
    ends = np.r_[view.low, view.high, scores - std, scores + std]
    figure.update_xaxes(range=[np.nanmin(ends) - view.margin / 2, np.nanmax(ends) + view.margin / 2])
    figure.layout.height += 30
    return figure.update_xaxes(title_text=plain(score_title(metric, direction)))


def _leaderboard_range(scores: Floats, baseline: float, direction: Direction, noise: float) -> ScoreRange:
    """A range that holds the baseline, and so every score that beats it."""
    view = score_range(scores, direction, noise=noise)
    if not np.isfinite(baseline):
        return view
    view = view.including(baseline)
    return view._replace(has_outliers=bool(((scores < view.low) | (scores > view.high)).any()))


def pareto_front(entries: Sequence[Entry]) -> list[int]:
    """The rows of ranked entries that are quicker than every better one."""
    return [int(row) for row in new_maxima(-np.array([entry.seconds for entry in entries]))]


def score_against_time(
    entries: Sequence[Entry], *, metric: str = "score", direction: Direction = "maximize"
) -> go.Figure:
    """Each model's tuned score against its `seconds`. The line joins those that no quicker model beats."""
    title = "Score against time"
    ranked = [entry for entry in _ranked(entries, direction) if not np.isnan(entry.score)]
    if not ranked or not all(entry.seconds >= 0 for entry in ranked):
        return style.empty_figure(title, "This needs each model's score and time.")
    scores = np.array([entry.score for entry in ranked])
    view = score_range(scores, direction, noise=ranked[0].std)
    x, y = np.array([max(entry.seconds, 1e-3) for entry in ranked]), view.clip(scores)
    note = "The line joins the models that no quicker one beats."
    if view.has_outliers:
        note += " Arrows are off the scale."
    figure = style.canvas(title, note, height=420, min_width=480)
    front = pareto_front(ranked)
    figure.add_trace(
        style.line(x[front], y[front], "", style.GREY, showlegend=False, shape="vh", width=1, dash="dot")
    )
    for position, (name, rows, marker) in enumerate(_legend_groups(ranked)):
        marker = _with_arrows(marker, view, scores[rows], view.arrow)
        hover = [ranked[row].hover() for row in rows]
        figure.add_trace(style.markers(x[rows], y[rows], name, hover, marker, legendrank=10 - position))
    _label_points(figure, [entry.model for entry in ranked], np.log10(x), y, front)
    seconds = scale_of("seconds", np.geomspace(x.min() / 2, x.max() * 2, 20).tolist(), log=True)
    figure.update_xaxes(**seconds.axis())
    return figure.update_yaxes(title_text=plain(score_title(metric, direction)))


def _label_points(figure: go.Figure, names: Sequence[str], x: Floats, y: Floats, front: list[int]) -> None:
    """Label the models on the front, or all if there are few. A label that would cover another is skipped."""
    others = range(len(names)) if len(names) <= 15 else ()
    placed: list[int] = []
    for row in [*front, *others]:
        near = (abs(x[placed] - x[row]) <= 0.2 * np.ptp(x)) & (abs(y[placed] - y[row]) <= 0.05 * np.ptp(y))
        if not near.any():
            placed.append(row)
            figure.add_annotation(
                x=x[row], y=y[row], text=plain(names[row], 22), showarrow=False, yshift=14, font_size=11
            )
