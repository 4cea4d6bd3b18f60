"""A result in a few lines, for a terminal or a notebook."""

from collections.abc import Sequence
from html import escape
from textwrap import shorten

import numpy as np

from orchestrator.protocols import Params
from orchestrator.results.parameters import readable
from orchestrator.results.redaction import hide, redact
from orchestrator.results.tables import SearchTables
from orchestrator.wording import counted

_TOP_ROWS = 5
_STOP_REASONS = {
    "exhausted": "the space was exhausted",
    "n_trials": "n_trials was reached",
    "time_budget": "the time budget ran out",
    "patience": "patience ran out",
    "target_score": "the target score was reached",
    "interrupted": "it was interrupted",
    "error": "of an error",
}


def describe(params: Params) -> str:
    """A candidate on one line, with floats rounded for reading."""
    pairs = (
        f"{name}={None if value is None else hide(name, readable(value))}" for name, value in params.items()
    )
    return ", ".join(pairs) or "the estimator's own settings"


def has_no_finite_score(result: SearchTables) -> bool:
    """Whether some candidates were scored on every fold, and all of their scores are infinite or NaN."""
    scored = np.isinf(result.scores).any() or result.best_index is not None
    return bool(scored and not np.isfinite(result.scores).any())


def sentences(result: SearchTables) -> list[str]:
    """The best candidate, the work done, why the search stopped, and its most common failures."""
    about = result.about
    if has_no_finite_score(result):
        best = f"No candidate has a finite {about.metric_label} score, so none is the best."
    elif result.best_index is None:
        best = "No candidate has been scored on every fold."
    else:
        best = f"Best {about.metric_label}: {result.best_score:.5g}, with {describe(result.best_params)}"
    counts = ", ".join(f"{count:,} {status}" for status, count in sorted(result.counts.items()))
    saved = f"; shared work saved {counted(result.fits_saved, 'fit')}" if result.fits_saved else ""
    work = (
        f"{counted(len(result.params), 'candidate')} ({counts or 'none ended'}) "
        f"on {counted(about.n_splits, 'fold')} in {about.elapsed:.1f} s ({about.backend}){saved}."
    )
    stop = _STOP_REASONS.get(about.stop_reason)
    ending = f"Stopped because {stop}." if stop else "The search has not finished."
    errors = result.errors.most_common(3)
    failures = [f"Failed {counted(count, 'time')}: {shorten(redact(cause), 200)}" for cause, count in errors]
    return [best, work, ending, *failures]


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
        for i in ranks.argsort(kind="stable")[:_TOP_ROWS]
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


def as_text(result: SearchTables, remarks: Sequence[str]) -> str:
    return "\n".join([*sentences(result), *remarks, "", *text_table(_top_rows(result))]).rstrip()


def as_html(result: SearchTables, remarks: Sequence[str]) -> str:
    prose = "<br>".join(map(escape, [*sentences(result), *remarks]))
    return f'<div class="tex2jax_ignore mathjax_ignore"><p>{prose}</p>{html_table(_top_rows(result))}</div>'
