"""Pictures that compare a sweep's models, and its report."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import plotly.graph_objects as go

from orchestrator import plots
from orchestrator.diagnostics.leaderboard import HOLDOUT, NESTED, SIGNIFICANCE_LEVEL, UNNAMED, Leaderboard
from orchestrator.plots.report import Code, Facts, Finding, Section, Table, write_report
from orchestrator.plots.report.page import Block
from orchestrator.plots.text import number, shorten
from orchestrator.reports import sweep_summary as summary
from orchestrator.results.parameters import readable
from orchestrator.results.summary import describe
from orchestrator.wording import counted

_MOST_SHOWN = 20
_FIELDS = ("model", "mean_test_score", "std_test_score", "untuned_score", "holdout_score", "nested_score")


class SweepPlots:
    """Each method returns a Plotly figure; calling the object gives the leaderboard."""

    def __init__(self, leaderboard: Leaderboard) -> None:
        self._leaderboard = leaderboard
        self._axis: dict[str, Any] = {
            "metric": leaderboard.info.metric,
            "direction": leaderboard.info.direction,
        }
        rows = [row for row in leaderboard.rows if row["status"] != "unfinished"]
        self._entries = [plots.Entry(*(r[k] for k in (*_FIELDS, "seconds", "tied_with_best"))) for r in rows]

    def __call__(self) -> go.Figure:
        return self.leaderboard()

    def leaderboard(self) -> go.Figure:
        """Each finished model's tuned score and spread, beside its untuned and held-out scores."""
        return plots.leaderboard(self._entries, baseline=self._leaderboard.baseline, **self._axis)

    def score_against_time(self) -> go.Figure:
        """What each model's score cost, in seconds of fitting and scoring."""
        return plots.score_against_time(self._entries, **self._axis)


def write_sweep_report(path: str | os.PathLike[str], leaderboards: Sequence[Leaderboard]) -> Path:
    several = len(leaderboards) > 1
    sections = [Section("Winners", [_winners(leaderboards)])] if several else []
    for leaderboard in leaderboards:
        prefix = f"{leaderboard.name}: " if several else ""
        sections += [Section(prefix + title, blocks) for title, blocks in _sections(leaderboard).items()]
    count = sum(len(leaderboard.rows) for leaderboard in leaderboards)
    where = f"{len(leaderboards):,} data sets" if several else leaderboards[0].name
    subtitle = counted(count, "model") + ("" if where == UNNAMED else f" on {where}")
    return write_report(path, "Model comparison", sections, subtitle=subtitle)


def _winners(leaderboards: Sequence[Leaderboard]) -> Table:
    heads = {"data set": "dataset", "best model": "model", "metric": "metric", "score": "mean_test_score"}
    firsts = [each.rows[0] if each.best else {"dataset": each.name} for each in leaderboards]
    return Table({head: [row.get(name) for row in firsts] for head, name in heads.items()})


def _sections(leaderboard: Leaderboard) -> dict[str, list[Block]]:
    return {
        "Winner": _winner(leaderboard),
        "Findings": [Finding(*finding[1:]) for finding in leaderboard.findings],
        "Leaderboard": _leaderboard(leaderboard),
        "The winner on unseen rows": _unseen(leaderboard),
        "The winner's search": _search(leaderboard),
        "Failures and warnings": _failures(leaderboard),
        "Set-up": _set_up(leaderboard),
    }


def _winner(leaderboard: Leaderboard) -> list[Block]:
    lines = summary.sentences(leaderboard)
    if leaderboard.best is None:
        return [*lines]
    row = leaderboard.rows[0]
    scores = {
        f"Cross-validated {row['metric']}": row["mean_test_score"],
        "Hold-out": row["holdout_score"],
        "Nested": row["nested_score"],
        "Untuned": row["untuned_score"],
    }
    known = {name: number(score, 5) for name, score in scores.items() if not summary.is_blank(score)}
    params = leaderboard.models[leaderboard.best].result.best_params
    blocks: list[Block] = [Facts({"Model": leaderboard.best, **known}, headline=True)]
    blocks += [Facts({name: readable(value) for name, value in params.items()})] if params else []
    if not leaderboard.info.n_holdout and not leaderboard.info.n_outer:
        lines.append(
            "Tuned scores are the best of many tries on the same folds, and so a little high: "
            "holdout or nested gives a score without that bias."
        )
    return [*blocks, " ".join(lines[1:])]


def _leaderboard(leaderboard: Leaderboard) -> list[Block]:
    digits = {"std_test_score": ".2g", "p_value": ".3f", "seconds": ".1f"}
    columns = {
        summary.COLUMNS[name][0]: [
            float(format(v, digits[name])) if name in digits and v is not None else v for v in values
        ]
        for name, values in summary.shown_columns(leaderboard).items()
    }
    for name in leaderboard.rows[0]:
        if name.startswith("mean_test_") and name not in summary.COLUMNS:
            columns[name.removeprefix("mean_test_")] = [row.get(name) for row in leaderboard.rows]
    chosen = {
        model: describe(each.result.best_params)
        for model, each in leaderboard.ranked.items()
        if not summary.is_blank(each.score)
    }
    caption = (
        "p is from a paired test, corrected for overlapping folds; "
        f"below {SIGNIFICANCE_LEVEL} the best is better."
    )
    plot = SweepPlots(leaderboard)
    return [
        plot.leaderboard(),
        Table(columns, caption),
        *([Table({"model": list(chosen), "best parameters": list(chosen.values())})] if chosen else []),
        *([plot.score_against_time()] if len(chosen) > 1 else []),
    ]


def _unseen(leaderboard: Leaderboard) -> list[Block]:
    found = leaderboard.models[leaderboard.best].assessments if leaderboard.best else {}
    kind = next((kind for kind in (HOLDOUT, NESTED) if kind in found), None)
    if kind is None:
        return []
    source = "the hold-out" if kind == HOLDOUT else "the outer folds"
    return [
        f"{found[kind].predictions.num_rows:,} predictions on {source}, which had no part in choosing them.",
        *found[kind].blocks(),
    ]


def _search(leaderboard: Leaderboard) -> list[Block]:
    if leaderboard.best is None or len((result := leaderboard.models[leaderboard.best].result).params) < 2:
        return []
    return [result.plot.history(), result.plot.slices()]


def _failures(leaderboard: Leaderboard) -> list[Block]:
    blocks: list[Block] = []
    warned = []
    for model, run in leaderboard.ranked.items():
        traces = run.result.folds["error"].drop_null()
        if run.error or len(traces):
            trace = traces[0].as_py() if len(traces) else str(run.error)
            what = "failed" if run.error else f"failed in {len(traces):,} folds"
            cause = shorten(run.error or trace.partition("\n")[0], 200)
            blocks.append(Code(shorten(trace, 10_000), f"{model} {what}: {cause}"))
        warned += [(times, model, text) for text, times in run.result.about.warnings.items()]
    if most := sorted(warned, reverse=True)[:_MOST_SHOWN]:
        blocks.append(Table(dict(zip(("times", "model", "warning"), zip(*most, strict=True), strict=True))))
    return blocks


def _set_up(leaderboard: Leaderboard) -> list[Block]:
    info, abouts = leaderboard.info, [each.result.about for each in leaderboard.ranked.values()]
    facts = {
        "Rows": f"{info.n_rows:,}",
        "Held out": f"{info.n_holdout:,} rows" if info.n_holdout else None,
        "Folds": f"{info.n_splits:,}, from {info.cv}",
        "Outer folds": info.n_outer or None,
        "Metric": f"{info.metric} ({info.direction})",
        "Libraries": abouts[0].library_versions,
    }
    searches = {
        "model": list(leaderboard.ranked),
        "estimator": [about.estimator for about in abouts],
        "searcher": [about.searcher for about in abouts],
        "seed": [about.random_state for about in abouts],
    }
    return [*info.notes, Facts({k: v for k, v in facts.items() if v is not None}), Table(searches)]
