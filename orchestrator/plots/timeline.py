"""When each worker was busy."""

from typing import NamedTuple

import numpy as np
import plotly.graph_objects as go
import pyarrow as pa

from orchestrator.plots import style
from orchestrator.plots.style import Floats
from orchestrator.plots.text import number, shorten
from orchestrator.plots.trials import STATUS_COLORS

TITLE = "Workers' timeline"
_MAX_BARS, _MAX_LANES = 2000, 64
#: Seconds with no worker busy that are taken for a stop and a resume.
_PAUSE = 60


class Timeline(NamedTuple):
    workers: list[str]
    #: A row per fit: `lane`, `status`, `trial`, `fold`, and `start` and `end` in seconds from the first.
    fits: dict[str, np.ndarray]
    paused: float


def timeline_of(folds: pa.Table) -> Timeline:
    """Fits in the order of their start, with long pauses cut out."""
    folds = folds.filter(folds["finished"].to_numpy() > 0).sort_by("started")
    fits = {name: folds[name].to_numpy() for name in ("status", "trial", "fold")}
    start, end = folds["started"].to_numpy(), folds["finished"].to_numpy()
    idle = _idle(start, end)
    cut = np.cumsum(np.where(idle > _PAUSE, idle, 0))
    places = list(zip(folds["node"].to_pylist(), folds["pid"].to_pylist(), strict=True))
    lanes = {place: lane for lane, place in enumerate(sorted(set(places)))}
    one_node = len({node for node, _ in lanes}) == 1
    names = [f"process {pid}" if one_node else f"{shorten(node, 22)} / {pid}" for node, pid in lanes]
    fits |= {"start": start - start[:1] - cut, "end": end - start[:1] - cut}
    return Timeline(names, fits | {"lane": np.array([lanes[p] for p in places])}, float(cut.max(initial=0)))


def _idle(start: Floats, end: Floats) -> Floats:
    """The time before each start since all earlier spans ended."""
    return np.asarray(start - np.r_[start[:1], np.maximum.accumulate(end)[:-1]])


def _bars(fits: dict[str, np.ndarray], own: np.ndarray, join: float) -> list[tuple[int, float, float, str]]:
    """Lane, start, end and hover text, with fits less than `join` seconds apart made one bar."""
    bars = []
    for lane in np.unique(fits["lane"][own]):
        rows = np.flatnonzero(own & (fits["lane"] == lane))
        breaks = np.flatnonzero(_idle(fits["start"][rows], fits["end"][rows])[1:] > join) + 1
        for run in np.split(rows, breaks):
            start, end = fits["start"][run[0]], fits["end"][run].max()
            what = f"trial {fits['trial'][run[0]]}, fold {fits['fold'][run[0]]}"
            what = what if len(run) == 1 else f"{len(run):,} fits"
            bars.append((lane, start, end, f"{what}<br>{number(end - start, 3)} s"))
    return bars


def draw(folds: pa.Table) -> go.Figure:
    workers, fits, paused = timeline_of(folds)
    if not workers:
        return style.empty_figure(TITLE, "No fit has been timed.")
    shown, joined = workers[:_MAX_LANES], len(fits["lane"]) > _MAX_BARS
    note = "Neighbouring fits are joined into one bar." if joined else "A bar per fit; gaps are idle time."
    note += f" Pauses of {paused:,.0f} s in all are left out." if paused else ""
    figure = style.listing(TITLE, note + style.sampled(len(shown), len(workers), "workers"), shown, pitch=22)
    join = fits["end"].max() * len(shown) / _MAX_BARS if joined else -np.inf
    for status, color in STATUS_COLORS.items():
        if bars := _bars(fits, (fits["status"] == status) & (fits["lane"] < len(shown)), join):
            lane, start, end, hover = zip(*bars, strict=True)
            figure.add_bar(
                y=lane,
                base=np.array(start),
                x=np.subtract(end, start),
                orientation="h",
                width=0.3 if joined and status != "complete" else 0.7,
                name=status,
                marker={"color": color, "line": {"color": "white", "width": 0.5 * (len(bars) <= 150)}},
                hovertext=hover,
                hoverinfo="text",
            )
    figure.update_layout(barmode="overlay", xaxis_title_text="seconds since the first fit", showlegend=True)
    return figure.update_yaxes(showgrid=False)
