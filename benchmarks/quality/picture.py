"""Best score against time, a panel per task."""

import shutil
from math import nan
from statistics import median_high

import numpy as np
from playwright.sync_api import sync_playwright

from benchmarks.quality.ours import OURS
from benchmarks.quality.peers import PEERS
from orchestrator.plots import style

_COLORS = dict(zip([OURS, *PEERS], style.SERIES, strict=False))
_WIDTH = 1200


def curve(runs, seconds):
    """The score that half of the runs have reached, from soon after the start to their median end."""
    times = np.geomspace(0.02, seconds, 200)
    times[-1] = seconds
    scores = [median_high((run.best(time) or (0, -np.inf))[1] for run in runs) for time in times]
    return times, np.nan_to_num(scores, neginf=nan)


def draw(contests):
    note = (
        "Median over seeds. Dashed: the strongest peer's final score. Each panel shows only the best scores."
    )
    headings = [contest.name for contest in contests]
    figure, cells = style.panels("Best CV score against time", note, len(contests), headings=headings)
    for contest, cell in zip(contests, cells, strict=True):
        target, early = contest.score(contest.strongest), []
        for tuner in sorted(contest.runs, key=list(_COLORS).index, reverse=True):
            times, scores = curve(contest.runs[tuner], contest.seconds(tuner))
            line = style.line(
                times, scores, tuner, _COLORS[tuner], shape="hv", width=3.5 if tuner == OURS else 1.5
            )
            if len(contest.runs[tuner][0].steps) == 1:
                line.update(mode="markers", marker_color=_COLORS[tuner])
            figure.add_trace(line, **cell)
            early.extend(scores[np.isfinite(scores)])
        figure.add_hline(target, line={"dash": "dash", "width": 1, "color": style.MUTED}, **cell)
        low, high = np.quantile(early, 0.15), max(*early, target)
        figure.update_yaxes(range=[low, high + 0.08 * (high - low)], **cell)
    figure.update_xaxes(type="log", title_text="seconds", dtick=1)
    return style.one_legend(figure).update_layout(width=_WIDTH, legend_traceorder="reversed")


def save(figure, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(offline=True)
        page.set_content(figure.to_html(config={"staticPlot": True}))
        page.wait_for_selector(".scatterlayer .trace", state="attached")
        page.locator(".plotly-graph-div").screenshot(path=path)
