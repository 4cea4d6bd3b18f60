"""The sections of one search's report."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go
import pyarrow as pa
import pyarrow.compute as pc

from orchestrator.plots import gp, landscape, parameters, progress
from orchestrator.plots.report.page import Block, Code, Facts, Finding, Section, Table
from orchestrator.plots.text import number, score_title, shorten
from orchestrator.plots.trials import NO_SCORES, TrialArrays
from orchestrator.results.parameters import by_name, label, native_type, readable
from orchestrator.results.records import Rows
from orchestrator.results.redaction import hide
from orchestrator.results.summary import sentences
from orchestrator.results.tables import SearchTables
from orchestrator.wording import counted

_MAX_CAUSES = 20


def search_sections(
    result: SearchTables,
    *,
    facts: Mapping[str, Any] | None = None,
    findings: Sequence[Finding] = (),
    extra: Sequence[Section] = (),
) -> list[Section]:
    """The winner, `findings`, the search's pictures, `extra`, the trials, failures, and how to reproduce.

    `facts`, such as a hold-out score, are headlines beside the winner's score.
    """
    trials = TrialArrays(result)
    return [
        Section("Winner", _winner(result, facts or {})),
        Section("Findings", findings),
        Section("The search", _plots(result, trials)),
        *extra,
        Section("Trials", _trials(result, trials.ranked)),
        Section("Failures", _failures(result)),
        Section("Warnings", _warnings(result)),
        Section("Reproduce", _reproduce(result)),
    ]


def _winner(result: SearchTables, facts: Mapping[str, Any]) -> list[Block]:
    about, best = result.about, result.best_index
    summary = " ".join(sentences(result)[1:3])
    if best is None:
        return [NO_SCORES, summary]
    headline = {
        f"Cross-validated {score_title(about.metric_label, about.direction)}": number(result.best_score, 5),
        "Standard deviation over folds": number(result.trials[f"std_test_{about.metric}"][best].as_py(), 2),
        **facts,
        "Trial": result.best_trial,
    }
    params = {name: readable(value) for name, value in result.best_params.items()}
    settings = Facts(params) if params else "The estimator's own settings."
    return [Facts(headline, headline=True), settings, summary]


def _plots(result: SearchTables, trials: TrialArrays) -> list[Block]:
    """The plots that say something about this search."""
    n_varied = len(trials.varied)
    is_useful: dict[Callable[[TrialArrays], go.Figure], bool] = {
        progress.draw_history: True,
        landscape.draw_landscape: n_varied > 1,
        parameters.draw_importance: n_varied > 1,
        parameters.draw_slices: True,
        parameters.draw_parallel: n_varied > 2,
        progress.draw_race: result.counts["pruned"] > 0,
        gp.draw_gp: result.about.searcher.startswith("GP("),
        progress.draw_timeline: True,
    }
    return [draw(trials) for draw, useful in is_useful.items() if useful]


def _trials(result: SearchTables, ranked: Rows) -> list[Block]:
    if not result.params:
        return []
    about, trials = result.about, result.trials.take(ranked)
    rank = pc.if_else(
        pc.is_nan(trials[f"mean_test_{about.metric}"]), None, trials[f"rank_test_{about.metric}"]
    )
    columns = {"rank": rank, "trial": trials["trial"], "status": trials["status"]}
    for metric in sorted(about.metrics, key=lambda metric: metric != about.metric):
        name = about.metric_label if metric == about.metric else metric
        columns[f"mean {name}"] = trials[f"mean_test_{metric}"]
        if metric == about.metric:
            columns["std over folds"] = _rounded(trials[f"std_test_{metric}"])
            if about.train_scores:
                columns["on training rows"] = trials[f"mean_train_{metric}"]
    cells = {name: column.to_pylist() for name, column in columns.items()}
    for name, values in by_name([result.params[row] for row in ranked]).items():
        mixed = native_type(list(values.values())) is None
        shown = {row: hide(name, readable(value) if mixed else value) for row, value in values.items()}
        cells[f"param_{name}" if name in cells else name] = list(map(shown.get, range(len(ranked))))
    cells["fit time (s)"] = _rounded(trials["mean_fit_time"]).to_pylist()
    return [Table(cells, "Click a heading to sort.")]


def _rounded(column: pa.ChunkedArray) -> pa.Array:
    """Round so that the median value keeps two significant digits."""
    values = column.to_numpy()
    sizes = values[np.isfinite(values) & (values > 0)]
    if len(sizes):
        values = values.round(1 - int(np.floor(np.log10(np.median(sizes)))))
    return pa.array(values)


def _failures(result: SearchTables) -> list[Block]:
    """Each cause once, with the first trial that met it."""
    failed = result.folds.filter(pc.is_valid(result.folds["error"]))
    first: dict[str, tuple[int, str]] = {}
    for trial, error in zip(failed["trial"].to_pylist(), failed["error"].to_pylist(), strict=True):
        first.setdefault(error.partition("\n")[0], (trial, error))
    blocks: list[Block] = [
        Code(
            f"First in trial {first[cause][0]}:\n\n{shorten(first[cause][1], 10_000)}",
            f"{counted(count, 'fold')}: {shorten(cause, 200)}",
        )
        for cause, count in result.errors.most_common(_MAX_CAUSES)
    ]
    if len(first) > _MAX_CAUSES:
        blocks.append(f"{len(first) - _MAX_CAUSES:,} more causes are in the error column of the folds table.")
    return blocks


def _warnings(result: SearchTables) -> list[Block]:
    counts = sorted(result.about.warnings.items(), key=lambda item: -item[1])[:_MAX_CAUSES]
    if not counts:
        return []
    return [Table({"times": [count for _, count in counts], "warning": [text for text, _ in counts]})]


def _reproduce(result: SearchTables) -> list[Block]:
    about = result.about
    seed = "not set, so another run may differ" if about.random_state is None else about.random_state
    settings = {
        "Estimator": about.estimator,
        "Searcher": about.searcher,
        "Splitter": about.cv,
        "Metric": f"{about.metric_label} ({about.direction})",
        "Rows": f"{about.n_samples:,}",
        "Seed": seed,
        "Libraries": about.library_versions,
    }
    blocks: list[Block] = [Facts(settings)]
    if about.axes:
        searched = [_describe_axis(name, axis) for name, axis in about.axes.items()]
        blocks.append(Table({"parameter": list(about.axes), "searched": searched}))
    if result.best_index is not None:
        blocks += _winner_code(result)
    return blocks


def _winner_code(result: SearchTables) -> list[Block]:
    text = "This builds the winner from your estimator and training data."
    seed = result.about.random_state
    if seed is not None:
        text += f" The search also gave the seed {seed} to numpy and to each random_state that was None."
    pairs = "".join(f"    {name!r}: {_as_python(value)},\n" for name, value in result.best_params.items())
    code = (
        f"from sklearn.base import clone\n\nbest_params = {{\n{pairs}}}\n"
        "model = clone(estimator).set_params(**best_params).fit(X, y)"
    )
    return [text, Code(code)]


def _describe_axis(name: str, axis: Mapping[str, Any]) -> str:
    parts = []
    if axis.get("ranged"):
        parts.append(_describe_range(axis))
    if axis["values"]:
        parts.append(hide(name, ", ".join(axis["values"])))
    return "; or ".join(parts)


def _describe_range(axis: Mapping[str, Any]) -> str:
    kind = "integers" if axis["integer"] else "numbers"
    if axis["log"]:
        kind += " on a log scale"
    if axis["low"] is None or axis["high"] is None:
        return f"{kind}, from an unbounded distribution"
    return f"{axis['low']:.6g} to {axis['high']:.6g}, {kind}"


def _as_python(value: Any) -> str:
    """A value as Python, with every digit of a float."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float) and not np.isfinite(value):
        return f'float("{value}")'
    return repr(value) if isinstance(value, str) else label(value)
