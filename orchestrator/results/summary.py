"""A result in a few lines, for a terminal or a notebook."""

from collections.abc import Mapping, Sequence
from html import escape
from textwrap import shorten
from typing import Any

from orchestrator.results.parameters import readable
from orchestrator.results.tables import SearchTables

_TOP = 5
_STOPS = {
    "exhausted": "the space was exhausted",
    "n_trials": "n_trials was reached",
    "time_budget": "the time budget ran out",
    "patience": "patience ran out",
    "target_score": "the target score was reached",
    "interrupted": "it was interrupted",
    "error": "of an error",
}


def describe(params: Mapping[str, Any]) -> str:
    """A candidate on one line, with floats rounded for reading."""
    pairs = (f"{name}={readable(value)}" for name, value in params.items())
    return ", ".join(pairs) or "the estimator's own settings"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def sentences(result: SearchTables) -> list[str]:
    about = result.about
    if result.best_index is None:
        best = "No candidate has been scored on every fold."
    else:
        best = f"Best {about.metric_label}: {result.best_score:.5g}, with {describe(result.best_params)}"
    counts = ", ".join(f"{count:,} {status}" for status, count in sorted(result.counts.items()))
    saved = f"; shared work saved {_counted(result.fits_saved, 'fit')}" if result.fits_saved else ""
    stop = _STOPS.get(about.stop_reason)
    return [
        best,
        f"{_counted(len(result.params), 'candidate')} ({counts or 'none ended'}) "
        f"on {_counted(about.n_splits, 'fold')} "
        f"in {about.elapsed:.1f} s ({about.backend}){saved}.",
        f"Stopped because {stop}." if stop else "The search has not finished.",
        *(
            f"Failed {_counted(n, 'time')}: {shorten(cause, 200)}"
            for cause, n in result.errors.most_common(3)
        ),
    ]


def _top_rows(result: SearchTables) -> list[tuple[str, ...]]:
    metric, trials = result.about.metric, result.trials
    ranks, spreads = trials[f"rank_test_{metric}"].to_numpy(), trials[f"std_test_{metric}"].to_numpy()
    rows = [
        (
            str(ranks[i]),
            str(result.trial_at(i)),
            f"{result.scores[i]:.5g}",
            f"{spreads[i]:.2g}",
            describe(result.params[i]),
        )
        for i in ranks.argsort(kind="stable")[:_TOP]
        if trials["status"][i].as_py() == "complete"
    ]
    return [("rank", "trial", "score", "std", "parameters"), *rows] if rows else []


def text_table(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def html_table(rows: Sequence[Sequence[str]]) -> str:
    def line(row: Sequence[str], tag: str) -> str:
        return "<tr>" + "".join(f'<{tag} style="text-align:left">{escape(c)}</{tag}>' for c in row) + "</tr>"

    return "<table>" + "".join(line(row, "td" if i else "th") for i, row in enumerate(rows)) + "</table>"


def as_text(result: SearchTables) -> str:
    return "\n".join([*sentences(result), "", *text_table(_top_rows(result))]).rstrip()


def as_html(result: SearchTables) -> str:
    prose = "<br>".join(map(escape, sentences(result)))
    return f'<div class="tex2jax_ignore mathjax_ignore"><p>{prose}</p>{html_table(_top_rows(result))}</div>'
