"""A search's result as the arrays that its plots are made from, and the markers that stand for candidates."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import plotly.graph_objects as go
from numpy.typing import ArrayLike

from orchestrator.plots import style
from orchestrator.plots.arrays import Floats, sample_rows
from orchestrator.plots.scales import ABSENT, Scale, ScoreRange, scale_of, score_range
from orchestrator.plots.text import number, plain, score_title, shorten
from orchestrator.results.estimates import estimate_mean
from orchestrator.results.records import Rows, sign_of
from orchestrator.results.tables import SearchTables
from orchestrator.wording import suggestion

NO_SCORES = "No candidate has been scored on every fold."
NO_PARAMETERS = "No parameter was varied."
STATUS_COLORS = {"complete": style.BLUE, "pruned": style.MUTED, "failed": style.RED, "timeout": style.PURPLE}
_STATUS_SYMBOLS = {"complete": "circle", "pruned": "circle-open", "failed": "x", "timeout": "x"}


class TrialArrays:
    """What the plots of a search share. Each array has a row per candidate that ended."""

    def __init__(self, result: SearchTables) -> None:
        self.metadata = result.about
        self.folds = result.folds
        self.params = result.params
        self.numbers: Rows = result.trials["trial"].to_numpy()
        self.status: np.ndarray = result.trials["status"].to_numpy()
        #: NaN unless the candidate is complete.
        self.scores: Floats = result.scores
        #: The scores, with the sign that makes higher better.
        self.gains: Floats = sign_of(self.metadata.direction) * self.scores
        self.fold_scores: Floats = result.fold_scores
        #: The row of the chosen candidate.
        self.best = result.best_index
        self.is_grid = "grid" in self.metadata.searcher.lower()
        self.score_title = score_title(shorten(self.metadata.metric_label, 30), self.metadata.direction)

    def __len__(self) -> int:
        return len(self.numbers)

    @cached_property
    def scales(self) -> dict[str, Scale]:
        """Each parameter's axis. A range says whether it is logarithmic; a list leaves that to its values."""
        scales = {}
        for name in dict.fromkeys(name for params in self.params for name in params):
            axis = self.metadata.axes.get(name, {})
            log = bool(axis["log"]) if axis.get("ranged") else None
            scales[name] = scale_of(name, [params.get(name, ABSENT) for params in self.params], log)
        return scales

    @property
    def varied(self) -> list[Scale]:
        """The parameters that took more than one value."""
        return [scale for scale in self.scales.values() if len(scale.levels) > 1]

    def select(self, params: str | Sequence[str], most: int) -> list[Scale]:
        """The parameters that a user asked for."""
        names = [params] if isinstance(params, str) else list(dict.fromkeys(params))
        if not 1 <= len(names) <= most:
            raise ValueError(f"params must name 1 to {most} parameters, but names {len(names)}.")
        for name in names:
            if name not in self.scales:
                hint = suggestion(name, self.scales, f"It has {list(self.scales)}.")
                raise ValueError(f"params names {name!r}, which this search does not have. {hint}")
        return [self.scales[name] for name in names]

    @cached_property
    def ranked(self) -> Rows:
        """Rows from the chosen one to the worst, then those without a score."""
        order = np.argsort(-self.gains, kind="stable")
        return order if self.best is None else np.r_[self.best, order[order != self.best]]

    @cached_property
    def estimates(self) -> Floats:
        """The scores, with an estimate for each pruned candidate from how far it trailed the chosen one."""
        reference = np.zeros(self.metadata.n_splits)
        if self.best is not None and np.isfinite(self.fold_scores[self.best]).all():
            reference = self.fold_scores[self.best]
        estimates = np.ma.filled(estimate_mean(np.ma.masked_invalid(self.fold_scores), reference), np.nan)
        return np.where(np.isnan(self.scores) & (self.status == "pruned"), estimates, self.scores)

    @cached_property
    def score_range(self) -> ScoreRange:
        """The range of a score axis, which always holds the chosen candidate."""
        if self.best is None or not np.isfinite(self.scores[self.best]):
            return score_range(self.estimates, self.metadata.direction)
        noise = float(self.fold_scores[self.best].std())
        view = score_range(self.estimates, self.metadata.direction, noise=noise)
        return view.including(float(self.scores[self.best]))

    def sample(self, limit: int) -> Rows:
        """The rows to draw: all, or a sample with the ten best."""
        return sample_rows(len(self), limit, self.ranked[:10])

    def hover(self, rows: Rows | list[int], scales: Sequence[Scale] | None = None) -> list[str]:
        """Each row's number, outcome and parameters. A long search shows fewer, to keep the figure small."""
        most, room = (10, 36) if len(self) <= 500 else (4, 20)
        scales = self.varied if scales is None else scales
        columns = [[f"trial {self.numbers[row]}: {self._outcome(row)}" for row in rows]]
        for scale in scales[:most]:
            name = plain(scale.name, room)
            columns.append([f"{name} = {plain(scale.labels[row], room)}" for row in rows])
        return ["<br>".join(parts) for parts in zip(*columns, strict=True)]

    def _outcome(self, row: int) -> str:
        if not np.isnan(self.scores[row]):
            return number(self.scores[row], 5)
        status, estimate = str(self.status[row]), self.estimates[row]
        return status if np.isnan(estimate) else f"{status}, about {number(estimate)}"


def best_marker(trials: TrialArrays, x: float, y: float) -> go.Scatter:
    """The star of the chosen candidate."""
    assert trials.best is not None
    return style.markers([x], [y], "best", trials.hover([trials.best]), style.STAR, legendrank=2000)


def status_markers(
    trials: TrialArrays, status: str, rows: Rows, x: ArrayLike, y: ArrayLike, size: int
) -> go.Scatter:
    """Candidates that all have one status, in its colour and symbol."""
    marker = {"color": STATUS_COLORS[status], "size": size, "symbol": _STATUS_SYMBOLS[status]}
    return style.markers(x, y, status, trials.hover(rows), marker)


def score_markers(
    trials: TrialArrays, x: Floats, rows: Rows, scales: Sequence[Scale] | None = None
) -> list[go.Scatter]:
    """Candidates by score. Outliers line the worse edge, and those without a score lie beyond them."""
    view = trials.score_range
    y = view.clip(trials.estimates)
    missing = np.isnan(y)
    outside = ~missing & (y != trials.estimates)
    inside = ~missing & ~outside
    y[outside] -= view.sign * view.margin
    y[missing] = view.worst - 2.2 * view.sign * view.margin
    pruned = trials.status == "pruned"
    groups = [
        ("pruned (estimate)", inside & pruned, style.GREY, "circle-open"),
        ("complete", inside & ~pruned, style.faded(style.BLUE, 0.7), "circle"),
        ("off the scale", outside, style.MUTED, view.arrow),
    ]
    for status, color in STATUS_COLORS.items():
        groups.append((f"{status} (no score)", missing & (trials.status == status), color, "x"))

    traces = []
    for name, is_member, color, symbol in groups:
        members = rows[is_member[rows]]
        if len(members):
            marker = {"color": color, "symbol": symbol, "size": 7 if len(rows) <= 300 else 4}
            traces.append(style.markers(x[members], y[members], name, trials.hover(members, scales), marker))
    if trials.best is not None:
        traces.append(best_marker(trials, x[trials.best], y[trials.best]))
    return traces


def set_score_axis(figure: go.Figure, trials: TrialArrays, cells: Sequence[style.Cell]) -> None:
    """Set the y axis for `score_markers`, and shade the strip that holds the candidates without a score."""
    view, unscored = trials.score_range, np.isnan(trials.estimates)
    strip = view.worst - view.sign * view.margin * np.array([1.5, 2.9])
    ends = [view.low - view.margin, view.high + view.margin]
    if unscored.any():
        ends.extend(strip)
        for cell in cells:
            figure.add_hrect(*strip, fillcolor="#f8eeef", line_width=0, layer="below", **cell)
    elif view.has_outliers:
        ends.append(strip[0])
    if unscored.all():
        figure.update_yaxes(range=sorted(strip), visible=False)
    else:
        figure.update_yaxes(range=[min(ends), max(ends)], visible=True)
    figure.update_layout(showlegend=True)
    figure.update_yaxes(title_text=plain(trials.score_title), col=1 if any(cells) else None)
