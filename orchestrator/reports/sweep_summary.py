"""One data set's leaderboard in a few lines, for a terminal, a notebook or the top of a report."""

from collections.abc import Collection
from html import escape
from math import isclose, isnan
from textwrap import shorten
from typing import Any

from orchestrator.diagnostics.leaderboard import Leaderboard, ModelResult
from orchestrator.results.records import sign_of
from orchestrator.results.redaction import redact
from orchestrator.results.summary import describe, html_table, text_table

_MOST_ROWS, _MOST_NAMES = 25, 8
#: Findings that leave the scores true. Only their titles are printed.
_ADVICE = ("unscaled", "edge", "outliers")
#: The leaderboard's columns that people read, with a heading and a format for each.
COLUMNS = {
    "rank": ("rank", "d"),
    "model": ("model", "s"),
    "mean_test_score": ("tuned", "#.5g"),
    "std_test_score": ("std", "#.2g"),
    "untuned_score": ("untuned", "#.5g"),
    "holdout_score": ("hold-out", "#.5g"),
    "nested_score": ("nested", "#.5g"),
    "p_value": ("p vs best", ".3f"),
    "n_trials": ("trials", ",d"),
    "seconds": ("seconds", ".1f"),
    "status": ("status", "s"),
}


def is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, float) and isnan(value))


def shown_columns(leaderboard: Leaderboard) -> dict[str, list[Any]]:
    """Those that say something. The best model is not tested against itself."""
    columns = {name: [row[name] for row in leaderboard.rows] for name in COLUMNS}
    columns["p_value"][0] = None
    if set(columns["status"]) == {"complete"}:
        del columns["status"]
    return {name: values for name, values in columns.items() if not all(map(is_blank, values))}


def why_none(leaderboard: Leaderboard) -> str:
    errors = [run.error for run in leaderboard.ranked.values()]
    return f"The first cause: {redact(str(errors[0]))}" if all(errors) else "The sweep has not finished."


def sentences(leaderboard: Leaderboard) -> list[str]:
    """Who won, and how sure that is."""
    if leaderboard.best is None:
        return [f"No model is complete. {why_none(leaderboard)}"]
    best, info = leaderboard.models[leaderboard.best], leaderboard.info
    lower = ", lower is better" if info.direction == "minimize" else ""
    params = describe(best.result.best_params)
    lines = [f"Best: {leaderboard.best}, {info.metric} {best.score:.5g}{lower}, with {params}."]
    if tied := [row["model"] for row in leaderboard.rows[1:] if row["tied_with_best"]]:
        lines.append(f"The folds cannot tell it from {_names(tied)}.")
    if not isnan(leaderboard.baseline):
        beaten = sign_of(info.direction) * (best.score - leaderboard.baseline) > 0
        verdict = "" if beaten else ", and no model does better"
        lines.append(f"A dummy that ignores the features scores {leaderboard.baseline:.5g}{verdict}.")
    if worse := [model for model, each in leaderboard.ranked.items() if _untuned_is_better(each)]:
        lines.append(f"The untuned model was better than the tuned one for {_names(worse)}.")
    if untuned := [model for model, each in leaderboard.ranked.items() if _had_one_try(each)]:
        lines.append(f"The time budget left only one candidate, and so no tuning, for {_names(untuned)}.")
    if waiting := sum(row["status"] == "unfinished" for row in leaderboard.rows):
        lines.append(
            f"{waiting:,} of {len(leaderboard.rows):,} models are unfinished, so the order may change."
        )
    return lines


def _untuned_is_better(run: ModelResult) -> bool:
    gain = sign_of(run.result.about.direction) * (run.untuned_score - run.score)
    return gain > 0 and not isclose(run.untuned_score, run.score)


def _had_one_try(run: ModelResult) -> bool:
    result = run.result
    scored = sum(not isnan(score) for score in result.scores)
    return result.stop_reason == "time_budget" and scored == 1 and bool(result.best_candidate)


def _names(models: list[str]) -> str:
    more = f" and {len(models) - _MOST_NAMES:,} more" if models[_MOST_NAMES:] else ""
    return ", ".join(models[:_MOST_NAMES]) + more


def _parts(
    leaderboard: Leaderboard, named: bool, said: Collection[str] = ()
) -> tuple[list[str], list[list[str]], list[str]]:
    """The lines above the table, its rows, and the lines below."""
    columns = shown_columns(leaderboard)
    cells = [
        [COLUMNS[name][0], *("" if is_blank(v) else format(v, COLUMNS[name][1]) for v in values[:_MOST_ROWS])]
        for name, values in columns.items()
    ]
    rows = leaderboard.rows
    below = [f"{len(rows) - _MOST_ROWS:,} more are in the leaderboard."] if rows[_MOST_ROWS:] else []
    failed = [f"{row['model']} failed: {shorten(redact(row['error']), 300)}" for row in rows if row["error"]]
    below += [note for note in leaderboard.info.notes if note not in said]
    above = ([f"Data set {leaderboard.name}"] if named else []) + sentences(leaderboard)
    findings = leaderboard.findings
    above += [str(finding) for finding in findings if finding.kind not in _ADVICE]
    if advice := [finding.title for finding in findings if finding.kind in _ADVICE]:
        below.append(f"{'. '.join(advice)}. The report has the details.")
    return above, [list(row) for row in zip(*cells, strict=True)], below + failed[:_MOST_NAMES]


def as_text(leaderboard: Leaderboard, named: bool, said: Collection[str]) -> str:
    above, table, below = _parts(leaderboard, named, said)
    return "\n".join([*above, "", *text_table(table), "", *below]).rstrip()


def as_html(leaderboard: Leaderboard, named: bool) -> str:
    above, table, below = _parts(leaderboard, named)
    first, last = ("<br>".join(map(escape, lines)) for lines in (above, below))
    return f'<div class="tex2jax_ignore mathjax_ignore"><p>{first}</p>{html_table(table)}<p>{last}</p></div>'
