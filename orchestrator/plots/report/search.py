"""The sections of one search's report."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from orchestrator.plots import gp, history, importance, landscape, parallel, race, slices, timeline
from orchestrator.plots.report.blocks import Block, Code, Facts, Finding, Section, Table
from orchestrator.plots.scales import score_title
from orchestrator.plots.text import number, shorten
from orchestrator.plots.trials import NO_SCORES, TrialArrays
from orchestrator.results.parameters import by_name, label, native_type, readable
from orchestrator.results.redaction import hide
from orchestrator.results.summary import sentences
from orchestrator.results.tables import SearchTables

_MAX_CAUSES = 20
_SEEDED = " The search also gave the seed {} to numpy and to each random_state that was None."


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
    trials = TrialArrays.of(result)
    return [
        Section("Winner", _winner(result, facts or {})),
        Section("Findings", findings),
        Section("The search", _pictures(result, trials)),
        *extra,
        Section("Trials", _trials(result, trials.ranked)),
        Section("Failures", _failures(result)),
        Section("Warnings", _warnings(result)),
        Section("Reproduce", _reproduce(result)),
    ]


def _winner(result: SearchTables, facts: Mapping[str, Any]) -> list[Block]:
    about, best = result.about, result.best_index
    progress = " ".join(sentences(result)[1:3])
    if best is None:
        return [NO_SCORES, progress]
    headline = {
        f"Cross-validated {score_title(about.metric_label, about.direction)}": number(result.best_score, 5),
        "Standard deviation over folds": number(result.trials[f"std_test_{about.metric}"][best].as_py(), 2),
        **facts,
        "Trial": result.best_trial,
    }
    params = {name: readable(value) for name, value in result.best_params.items()}
    return [
        Facts(headline, headline=True),
        Facts(params) if params else "The estimator's own settings.",
        progress,
    ]


def _pictures(result: SearchTables, trials: TrialArrays) -> list[Block]:
    """The plots that say something about this search."""
    varied = len(trials.varied)
    wanted = {
        history: True,
        landscape: varied > 1,
        importance: varied > 1,
        slices: True,
        parallel: varied > 2,
        race: result.counts["pruned"] > 0,
        gp: result.about.searcher.startswith("GP("),
    }
    return [*(plot.draw(trials) for plot, helps in wanted.items() if helps), timeline.draw(result.folds)]


def _trials(result: SearchTables, ranked: np.ndarray) -> list[Block]:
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
            columns |= {"on training rows": trials[f"mean_train_{metric}"]} if about.train_scores else {}
    cells = {name: column.to_pylist() for name, column in columns.items()}
    for name, values in by_name([result.params[row] for row in ranked]).items():
        mixed = native_type(list(values.values())) is None
        shown = {row: hide(name, readable(value) if mixed else value) for row, value in values.items()}
        cells[f"param_{name}" if name in cells else name] = list(map(shown.get, range(len(ranked))))
    cells["fit time (s)"] = _rounded(trials["mean_fit_time"]).to_pylist()
    return [Table(cells, "Click a heading to sort.")]


def _rounded(column: pa.ChunkedArray) -> pa.Array:
    """To the decimals that leave a typical value two digits."""
    values = column.to_numpy()
    sizes = values[np.isfinite(values) & (values > 0)]
    return pa.array(values.round(1 - int(np.floor(np.log10(np.median(sizes))))) if len(sizes) else values)


def _failures(result: SearchTables) -> list[Block]:
    """Each cause once, with the first trial that met it."""
    failed = result.folds.filter(pc.is_valid(result.folds["error"]))
    first: dict[str, tuple[int, str]] = {}
    for trial, error in zip(failed["trial"].to_pylist(), failed["error"].to_pylist(), strict=True):
        first.setdefault(error.partition("\n")[0], (trial, error))
    blocks: list[Block] = [
        Code(
            f"First in trial {first[cause][0]}:\n\n{shorten(first[cause][1], 10_000)}",
            f"{count:,} {'fold' if count == 1 else 'folds'}: {shorten(cause, 200)}",
        )
        for cause, count in result.errors.most_common(_MAX_CAUSES)
    ]
    if len(first) > _MAX_CAUSES:
        blocks.append(f"{len(first) - _MAX_CAUSES:,} more causes are in the error column of the folds table.")
    return blocks


def _warnings(result: SearchTables) -> list[Block]:
    counts = sorted(result.about.warnings.items(), key=lambda item: -item[1])[:_MAX_CAUSES]
    return (
        [Table({"times": [n for _, n in counts], "warning": [text for text, _ in counts]})] if counts else []
    )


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
        blocks.append(
            Table(
                {"parameter": list(about.axes), "searched": [_searched(*axis) for axis in about.axes.items()]}
            )
        )
    if result.best_index is not None:
        pairs = "".join(f"    {name!r}: {_source(value)},\n" for name, value in result.best_params.items())
        blocks += [
            "This builds the winner from your estimator and training data."
            + _SEEDED.format(about.random_state) * (about.random_state is not None),
            Code(
                f"from sklearn.base import clone\n\nbest_params = {{\n{pairs}}}\n"
                "model = clone(estimator).set_params(**best_params).fit(X, y)"
            ),
        ]
    return blocks


def _searched(name: str, axis: Mapping[str, Any]) -> str:
    listed = [hide(name, ", ".join(axis["values"]))] if axis["values"] else []
    return "; or ".join([_range(axis), *listed] if axis.get("ranged") else listed)


def _range(axis: Mapping[str, Any]) -> str:
    kind = ("integers" if axis["integer"] else "numbers") + " on a log scale" * bool(axis["log"])
    if axis["low"] is None or axis["high"] is None:
        return f"{kind}, from an unbounded distribution"
    return f"{axis['low']:.6g} to {axis['high']:.6g}, {kind}"


def _source(value: Any) -> str:
    """A value as Python, with every digit of a float."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float) and not np.isfinite(value):
        return f'float("{value}")'
    return repr(value) if isinstance(value, str) else label(value)
