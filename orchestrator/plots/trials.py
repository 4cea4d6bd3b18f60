"""A search's result as the plain arrays that its plots are made from."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from typing import Any

import numpy as np
import plotly.graph_objects as go

from orchestrator.plots import style
from orchestrator.plots.scales import ABSENT, Scale, ScoreRange, scale_of, score_title, window
from orchestrator.plots.style import Floats
from orchestrator.plots.text import number, plain, shorten
from orchestrator.results.records import Rows, SearchMetadata, sign_of
from orchestrator.results.tables import SearchTables

NO_TRIALS = "No candidate has ended."
NO_SCORES = "No candidate has been scored on every fold."
NO_PARAMETERS = "No parameter was varied."
STATUS_COLORS = {"complete": style.BLUE, "pruned": style.MUTED, "failed": style.RED, "timeout": style.PURPLE}
STATUS_SYMBOLS = {"complete": "circle", "pruned": "circle-open", "failed": "x", "timeout": "x"}


@dataclass(frozen=True, eq=False)
class TrialArrays:
    """A row per candidate that ended."""

    about: SearchMetadata
    numbers: Rows
    status: np.ndarray
    #: NaN unless the candidate is complete.
    scores: Floats
    fold_scores: Floats
    params: Sequence[dict[str, Any]]
    #: The row of the chosen candidate.
    best: int | None

    @classmethod
    def of(cls, result: SearchTables) -> "TrialArrays":
        numbers, status = (result.trials[name].to_numpy() for name in ("trial", "status"))
        return cls(
            result.about, numbers, status, result.scores, result.fold_scores, result.params, result.best_index
        )

    def __len__(self) -> int:
        return len(self.numbers)

    @cached_property
    def scales(self) -> dict[str, Scale]:
        names = dict.fromkeys(name for params in self.params for name in params)
        return {
            name: scale_of(name, [p.get(name, ABSENT) for p in self.params], self._log(name))
            for name in names
        }

    def _log(self, name: str) -> bool | None:
        """A range says what its scale is; a list leaves that to its values."""
        axis = self.about.axes.get(name, {})
        return bool(axis["log"]) if axis.get("ranged") else None

    @property
    def is_grid(self) -> bool:
        return "grid" in self.about.searcher.lower()

    @property
    def varied(self) -> list[Scale]:
        return [scale for scale in self.scales.values() if len(scale.levels) > 1]

    def named(self, params: str | Sequence[str], most: int) -> list[Scale]:
        """The scales of the parameters that a user asked for."""
        names = [params] if isinstance(params, str) else list(dict.fromkeys(params))
        if not 1 <= len(names) <= most:
            raise ValueError(f"params must name 1 to {most} parameters, but names {len(names)}.")
        for name in names:
            if name not in self.scales:
                close = get_close_matches(str(name), self.scales, 1)
                hint = f"Did you mean {close[0]!r}?" if close else f"It has {list(self.scales)}."
                raise ValueError(f"params names {name!r}, which this search does not have. {hint}")
        return [self.scales[name] for name in names]

    @property
    def gains(self) -> Floats:
        return sign_of(self.about.direction) * self.scores

    @cached_property
    def ranked(self) -> Rows:
        """Rows from the chosen one to the worst, then those without a score."""
        order = np.argsort(-self.gains, kind="stable")
        return order if self.best is None else np.r_[self.best, order[order != self.best]]

    @cached_property
    def heights(self) -> Floats:
        """The score or, for a pruned candidate, the best's less what it trailed by on the folds that it ran.

        The plain mean of a few easy folds would put a loser above the winner.
        """
        par = np.zeros(1) if self.best is None else self.fold_scores[self.best]
        ease = par - par.mean() if np.isfinite(par).all() else 0
        estimate = np.ma.masked_invalid(self.fold_scores - ease).mean(axis=1).filled(np.nan)
        return np.where(np.isnan(self.scores) & (self.status == "pruned"), estimate, self.scores)

    @property
    def title(self) -> str:
        return score_title(shorten(self.about.metric_label, 30), self.about.direction)

    def shown(self, limit: int) -> Rows:
        """The rows to draw: all, or a sample with the ten best."""
        return style.sample(len(self), limit, self.ranked[:10])

    def hover(self, rows: Any, scales: Sequence[Scale] | None = None) -> list[str]:
        """Each row's number, outcome and parameters; in a long search, fewer of those, to stay small."""
        most, room = (10, 36) if len(self) <= 500 else (4, 20)
        scales = (self.varied if scales is None else scales)[:most]
        columns = [[f"trial {self.numbers[row]}: {self._outcome(row)}" for row in rows]]
        for scale in scales:
            name = plain(scale.name, room)
            columns.append([f"{name} = {plain(scale.labels[row], room)}" for row in rows])
        return ["<br>".join(parts) for parts in zip(*columns, strict=True)]

    def _outcome(self, row: int) -> str:
        if not np.isnan(self.scores[row]):
            return number(self.scores[row], 5)
        status, estimate = str(self.status[row]), self.heights[row]
        return status if np.isnan(estimate) else f"{status}, about {number(estimate)}"

    def star(self, x: Any, y: Any) -> go.Scatter:
        """The marker of the chosen candidate."""
        assert self.best is not None
        return style.markers([x], [y], "best", self.hover([self.best]), style.STAR, legendrank=2000)


def score_window(trials: TrialArrays) -> ScoreRange:
    """The range of a score axis, which always holds the chosen candidate."""
    if trials.best is None or not np.isfinite(chosen := float(trials.scores[trials.best])):
        return window(trials.heights, trials.about.direction)
    noise = float(trials.fold_scores[trials.best].std())
    return window(trials.heights, trials.about.direction, noise=noise).including(chosen)


def score_markers(
    trials: TrialArrays, x: Floats, rows: Rows, scales: Sequence[Scale] | None = None
) -> list[go.Scatter]:
    """Candidates by score. Outliers line the worse edge, and those without a score lie beyond them."""
    view, size = score_window(trials), 7 if len(rows) <= 300 else 4
    y = view.clip(trials.heights)
    missing = np.isnan(y)
    outside = ~missing & (y != trials.heights)
    y[outside] -= view.sign * view.margin
    y[missing] = view.worst - 2.2 * view.sign * view.margin
    inside, pruned = ~missing & ~outside, trials.status == "pruned"
    groups = [
        ("pruned (estimate)", inside & pruned, style.GREY, "circle-open"),
        ("complete", inside & ~pruned, style.faded(style.BLUE, 0.7), "circle"),
        ("off the scale", outside, style.MUTED, view.arrow),
        *(
            (f"{status} (no score)", missing & (trials.status == status), color, "x")
            for status, color in STATUS_COLORS.items()
        ),
    ]
    traces = [
        style.markers(
            x[own], y[own], name, trials.hover(own, scales), {"color": c, "symbol": s, "size": size}
        )
        for name, members, c, s in groups
        if len(own := rows[members[rows]])
    ]
    return traces if trials.best is None else [*traces, trials.star(x[trials.best], y[trials.best])]


def frame_scores(figure: go.Figure, trials: TrialArrays, cells: Sequence[dict[str, int]]) -> None:
    """Set the axis of `score_markers`, and shade the strip of unscored candidates, which is no part of it."""
    view, unscored = score_window(trials), np.isnan(trials.heights)
    edge = view.worst - view.sign * view.margin * np.array([1.5, 2.9])
    ends = [view.low - view.margin, view.high + view.margin, *edge[: 2 if unscored.any() else int(view.cut)]]
    scored = not unscored.all()
    figure.update_yaxes(range=[min(ends), max(ends)] if scored else sorted(edge), visible=scored)
    figure.update_layout(showlegend=True)
    figure.update_yaxes(title_text=plain(trials.title), col=1 if any(cells) else None)
    for cell in cells if unscored.any() else ():
        figure.add_hrect(*edge, fillcolor="#f8eeef", line_width=0, layer="below", **cell)
