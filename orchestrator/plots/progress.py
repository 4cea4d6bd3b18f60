"""How a search went: scores in order of proposal, the race over the folds, and the workers' timeline."""

from typing import NamedTuple

import numpy as np
import plotly.graph_objects as go
import pyarrow as pa

from orchestrator.plots import style
from orchestrator.plots.arrays import Floats, evenly_spaced, new_maxima, sample_rows
from orchestrator.plots.scales import score_range
from orchestrator.plots.text import number, plain, sample_note, shorten
from orchestrator.plots.trials import (
    NO_SCORES,
    STATUS_COLORS,
    TrialArrays,
    best_marker,
    score_markers,
    set_score_axis,
    status_markers,
)
from orchestrator.results.records import Rows

_MAX_RACE_LINES, _MAX_RACE_FOLDS = 200, 60
_MAX_BARS, _MAX_WORKERS = 2000, 64
#: If no worker is busy for longer than this, the search is taken to have been stopped and resumed.
_PAUSE_SECONDS = 60


def improvements(trials: TrialArrays) -> Rows:
    """The rows that beat all before them."""
    return new_maxima(np.where(np.isnan(trials.gains), -np.inf, trials.gains))


def draw_history(trials: TrialArrays) -> go.Figure:
    title = "Search history"
    if not len(trials):
        return style.empty_figure(title, "No candidate has ended.")
    steps, x = improvements(trials), trials.numbers.astype(float)
    rows = sample_rows(len(trials), style.MAX_POINTS, np.r_[trials.ranked[:10], steps[-100:]])
    note = ""
    if len(trials) >= 10 and not trials.is_grid:
        note = "A line that has long been flat suggests that more trials would gain little."
    figure = style.canvas(title, note + sample_note(len(rows), len(trials), "trials"))
    if len(steps) and len(trials) > 1:
        best = trials.score_range.clip(trials.scores[np.r_[steps, steps[-1]]])
        figure.add_trace(style.line(np.r_[x[steps], x[-1]], best, "best so far", style.ORANGE, shape="hv"))
    figure.add_traces(score_markers(trials, x, rows))
    pad = max(0.6, 0.02 * np.ptp(x))
    figure.update_xaxes(title_text="trial", range=[x[0] - pad, x[-1] + pad], tickformat=",d")
    set_score_axis(figure, trials, [{}])
    return figure.update_xaxes(dtick=1 if np.ptp(x) < 10 else None)


def running_means(trials: TrialArrays, rows: Rows) -> Floats:
    """Each candidate's mean over the race's first k folds; NaN from the first fold that has no score."""
    order = trials.metadata.race_order or range(trials.metadata.n_splits)
    with np.errstate(invalid="ignore"):
        return np.cumsum(trials.fold_scores[rows][:, list(order)], axis=1) / np.arange(1, len(order) + 1)


def draw_race(trials: TrialArrays) -> go.Figure:
    title = "The race"
    rows = trials.sample(_MAX_RACE_LINES)
    means = running_means(trials, rows)
    if not np.isfinite(means).any():
        return style.empty_figure(title, NO_SCORES)
    figure = style.canvas(title, _pruning_note(trials) + sample_note(len(rows), len(trials), "candidates"))
    n_folds, n_scored = means.shape[1], (~np.isnan(means)).sum(axis=1)
    folds = np.union1d(evenly_spaced(n_folds, _MAX_RACE_FOLDS), n_scored[n_scored > 0] - 1)
    x, y = np.tile(folds + 1.0, (len(rows), 1)), means[:, folds]
    for status, color in STATUS_COLORS.items():
        group = (trials.status[rows] == status) & (n_scored > 0)
        if group.any():
            ends = n_scored[group]
            figure.add_trace(style.many_lines(x[group], y[group], status, style.faded(color, 0.45), width=1))
            figure.add_trace(status_markers(trials, status, rows[group], ends, means[group, ends - 1], 6))
    for best in np.flatnonzero(rows == trials.best):
        figure.add_trace(style.line(x[best], y[best], "best", style.ORANGE, showlegend=False, width=3))
        figure.add_trace(best_marker(trials, x[best, -1], y[best, -1]))
    view = score_range(means.ravel(), trials.metadata.direction)
    figure.update_xaxes(title_text="folds scored", dtick=1 if n_folds <= 12 else None)
    figure.update_xaxes(range=[1 - 0.03 * n_folds, 1.03 * n_folds])
    figure.update_yaxes(range=[view.low - view.margin, view.high + view.margin])
    return figure.update_yaxes(title_text="running mean of " + plain(trials.score_title))


def _pruning_note(trials: TrialArrays) -> str:
    pruned = trials.status == "pruned"
    if not pruned.any():
        return "No candidate was dropped early."
    skipped = np.isnan(trials.fold_scores[pruned]).sum()
    return (
        f"{pruned.sum():,} of {len(trials):,} candidates were dropped early, which skipped {skipped:,} folds."
    )


class Timeline(NamedTuple):
    """When each fit ran. The arrays have a row per fit, in order of their start."""

    worker_names: list[str]
    #: Positions in `worker_names`.
    worker: Rows
    status: np.ndarray
    trial: Rows
    fold: Rows
    #: Seconds from the start of the first fit, without the long pauses.
    start: Floats
    end: Floats
    paused_seconds: float


def timeline_of(folds: pa.Table) -> Timeline:
    folds = folds.filter(folds["finished"].to_numpy() > 0).sort_by("started")
    processes = list(zip(folds["node"].to_pylist(), folds["pid"].to_pylist(), strict=True))
    workers = {process: position for position, process in enumerate(sorted(set(processes)))}
    one_node = len({node for node, _ in workers}) == 1
    start, end = folds["started"].to_numpy(), folds["finished"].to_numpy()
    idle = _idle_before(start, end)
    paused = np.cumsum(np.where(idle > _PAUSE_SECONDS, idle, 0))
    return Timeline(
        worker_names=[
            f"process {pid}" if one_node else f"{shorten(node, 22)} / {pid}" for node, pid in workers
        ],
        worker=np.array([workers[process] for process in processes]),
        status=folds["status"].to_numpy(),
        trial=folds["trial"].to_numpy(),
        fold=folds["fold"].to_numpy(),
        start=start - start[:1] - paused,
        end=end - start[:1] - paused,
        paused_seconds=float(paused.max(initial=0)),
    )


def _idle_before(start: Floats, end: Floats) -> Floats:
    """For each span, the time between the end of all earlier spans and its own start."""
    return np.asarray(start - np.r_[start[:1], np.maximum.accumulate(end)[:-1]])


def _bars(fits: Timeline, selected: np.ndarray, max_gap: float) -> list[tuple[int, float, float, str]]:
    """Each bar's worker, start, length and hover text. Fits within `max_gap` seconds make one bar."""
    bars = []
    for worker in np.unique(fits.worker[selected]):
        rows = np.flatnonzero(selected & (fits.worker == worker))
        breaks = np.flatnonzero(_idle_before(fits.start[rows], fits.end[rows])[1:] > max_gap) + 1
        for run in np.split(rows, breaks):
            first = run[0]
            seconds = fits.end[run].max() - fits.start[first]
            what = (
                f"{len(run):,} fits"
                if len(run) > 1
                else f"trial {fits.trial[first]}, fold {fits.fold[first]}"
            )
            bars.append((worker, fits.start[first], seconds, f"{what}<br>{number(seconds, 3)} s"))
    return bars


def draw_timeline(trials: TrialArrays) -> go.Figure:
    title = "Workers' timeline"
    fits = timeline_of(trials.folds)
    if not fits.worker_names:
        return style.empty_figure(title, "No fit has been timed.")
    names = fits.worker_names[:_MAX_WORKERS]
    joined = len(fits.worker) > _MAX_BARS
    note = "Neighbouring fits are joined into one bar." if joined else "A bar per fit; gaps are idle time."
    if fits.paused_seconds:
        note += f" Pauses of {fits.paused_seconds:,.0f} s in all are left out."
    note += sample_note(len(names), len(fits.worker_names), "workers")
    figure = style.listing(title, note, names, pitch=22)
    max_gap = fits.end.max() * len(names) / _MAX_BARS if joined else -np.inf
    for status, color in STATUS_COLORS.items():
        if bars := _bars(fits, (fits.status == status) & (fits.worker < len(names)), max_gap):
            worker, start, seconds, hover = zip(*bars, strict=True)
            width = 0.3 if joined and status != "complete" else 0.7
            marker = {"color": color, "line": {"color": "white", "width": 0.5 if len(bars) <= 150 else 0.0}}
            trace = style.bars(np.array(seconds), worker, hover, width, name=status, marker=marker)
            figure.add_trace(trace.update(base=np.array(start)))
    figure.update_layout(barmode="overlay", xaxis_title_text="seconds since the first fit", showlegend=True)
    return figure.update_yaxes(showgrid=False)
