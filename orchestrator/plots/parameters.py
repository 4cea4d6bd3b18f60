"""How the score depends on each parameter: importances, slices and parallel coordinates."""

import warnings
from collections.abc import Sequence
from math import ceil
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import plotly.graph_objects as go
from plotly.colors import sample_colorscale

from orchestrator.plots import style
from orchestrator.plots.arrays import Floats, sample_rows
from orchestrator.plots.relevance import relevant
from orchestrator.plots.scales import Scale, gap_below, scale_of, score_range
from orchestrator.plots.text import lines, plain, sample_note, two_lines
from orchestrator.plots.trials import NO_PARAMETERS, NO_SCORES, TrialArrays, score_markers, set_score_axis
from orchestrator.results.records import Rows
from orchestrator.results.versions import minor_release

_MIN_RATED, _MAX_RATED, _MAX_BARS, _MAX_CATEGORIES = 5, 2000, 30, 12
#: How many parameters, the highest rated, are tested against the noise floor.
_MAX_TESTED = 16
_MAX_SLICES, _MAX_SLICE_POINTS = 12, 6000
_MAX_AXES, _MAX_LINES, _LINE_COLORS = 8, 300, 12
#: Several plots of one search need the importances, which are slow to compute.
_cached_importances: WeakKeyDictionary[TrialArrays, dict[str, float]] = WeakKeyDictionary()


def importances(trials: TrialArrays) -> dict[str, float]:
    """Each varied parameter's share of the importance, largest first; empty when the scores do not differ.

    The share is 0 where the trials cannot tell the parameter's effect from noise.
    """
    if trials not in _cached_importances:
        _cached_importances[trials] = _compute_importances(trials)
    return _cached_importances[trials]


def _compute_importances(trials: TrialArrays) -> dict[str, float]:
    gains = np.where(np.isfinite(trials.gains), trials.gains, np.nan)
    if np.isnan(gains).all():
        return {}
    # A race prunes the poor candidates, so leaving those out would hide the parameters that made them poor.
    gains[trials.status == "pruned"] = -np.inf
    rows = np.flatnonzero(~np.isnan(gains))
    rows = rows[sample_rows(len(rows), _MAX_RATED)]
    levels, ranks = np.unique(gains[rows], return_inverse=True)
    if len(rows) < _MIN_RATED or len(levels) < 2 or not trials.varied:
        return {}
    # The top group is the best tenth, or up to five in a short search. It never holds the worst score.
    n_top = max(ceil(len(rows) / 10), min(5, len(rows) // 3))
    n_top = min(n_top, int((ranks > 0).sum()))
    with warnings.catch_warnings(action="ignore"):  # Optuna warns on import, and of experimental names.
        raw = _ped_anova(trials, rows, ranks, (n_top - 0.5) / len(rows))
    # Optuna lists ties in an order that changes from one process to the next.
    names = sorted(raw, key=lambda name: (-raw[name], name))
    real = relevant(trials, [trials.scales[name] for name in names[:_MAX_TESTED]])
    total = sum(raw[name] for name in names if name in real)
    share = {name: raw[name] / total if name in real and total > 1e-12 else 0.0 for name in names}
    return dict(sorted(share.items(), key=lambda item: -item[1]))


def _ped_anova(trials: TrialArrays, rows: Rows, ranks: Rows, quantile: float) -> dict[str, float]:
    """Optuna's PED-ANOVA: how much each parameter sets the top `quantile` of the rows apart from the rest."""
    import optuna
    from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution

    distributions: dict[str, BaseDistribution] = {}
    values = {}
    for scale in trials.varied:
        # A short list of numbers counts as categories. Smoothed like a range, it would take all importance.
        if scale.kind == "category" or len(scale.levels) <= min(_MAX_CATEGORIES, len(rows) / 2):
            distributions[scale.name] = CategoricalDistribution(list(scale.levels))
            values[scale.name] = scale.positions
        else:
            distributions[scale.name] = FloatDistribution(0, 1)
            values[scale.name] = scale.normalize(scale.positions).clip(0, 1)

    def optuna_trial(row: int, rank: int) -> optuna.trial.FrozenTrial:
        present = {name: each for name, each in distributions.items() if name in trials.params[row]}
        params = {name: float(values[name][row]) for name in present}
        return optuna.trial.create_trial(params=params, distributions=present, value=float(rank))

    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        study = optuna.create_study(direction="maximize")
    finally:
        optuna.logging.set_verbosity(verbosity)
    study.add_trials(map(optuna_trial, rows, ranks))
    keyword = "target_quantile" if minor_release("optuna") >= (4, 7) else "baseline_quantile"
    options: dict[str, Any] = {keyword: quantile}
    evaluator = optuna.importance.PedAnovaImportanceEvaluator(**options)
    return optuna.importance.get_param_importances(study, evaluator=evaluator, normalize=False)


def most_important(trials: TrialArrays, scales: list[Scale], count: int) -> list[Scale]:
    """All of `scales` or, if there are more than `count`, the most important, or else the likeliest to be."""
    if len(scales) <= count:
        return scales
    places = {name: place for place, name in enumerate(importances(trials))}
    return sorted(scales, key=lambda scale: places.get(scale.name, len(places)))[:count]


def draw_importance(trials: TrialArrays) -> go.Figure:
    title = "Parameter importance"
    if not trials.varied:
        return style.empty_figure(title, NO_PARAMETERS)
    share = importances(trials)
    if not share:
        reason = f"This needs at least {_MIN_RATED} scored candidates whose scores differ."
        return style.empty_figure(title, reason)
    left_out = ""
    if len(share) < len(trials.varied) and minor_release("optuna") < (5, 0):
        left_out = " Conditional parameters are left out: rating them needs Optuna 5."
    if not any(share.values()):
        reason = "These trials cannot tell any parameter's effect from noise."
        return style.empty_figure(title, reason + left_out)
    names = list(share)[:_MAX_BARS]
    note = "How much each parameter sets the best candidates apart from the others tried (PED-ANOVA)."
    note += left_out
    figure = style.listing(title, note + sample_note(len(names), len(share), "parameters"), names)
    texts = [f"{share[name]:.0%}" if share[name] else "no clear effect" for name in names]
    hover = [lines(pair) for pair in zip(names, texts, strict=True)]
    bars = style.bars([share[name] for name in names], list(range(len(names))), hover, cliponaxis=False)
    figure.add_trace(bars.update(text=texts, textposition="outside"))
    figure.update_xaxes(title_text="share of importance", tickformat=".0%", range=[0, 1.1 * share[names[0]]])
    return figure.update_yaxes(showgrid=False)


def draw_slices(trials: TrialArrays, params: str | Sequence[str] | None = None) -> go.Figure:
    title = "Score against each parameter"
    note = ""
    if len(trials.varied) > 1:
        note = "The other parameters vary too, so read the best scores at each value."
    if params is None:
        scales = most_important(trials, trials.varied, _MAX_SLICES)
        note += sample_note(len(scales), len(trials.varied), "parameters, the most important")
    else:
        scales = trials.select(params, _MAX_SLICES)
    if not scales:
        return style.empty_figure(title, NO_PARAMETERS)
    rows = trials.sample(min(style.MAX_POINTS, _MAX_SLICE_POINTS // len(scales)))
    note += sample_note(len(rows), len(trials), "trials")
    figure, cells = style.panels(title, note, len(scales), gap=gap_below(scales), shared_yaxes="all")
    for scale, cell in zip(scales, cells, strict=True):
        figure.add_traces(score_markers(trials, scale.jittered(), rows, [scale]), *cell.values())
        figure.update_xaxes(**scale.axis(), **cell)
    set_score_axis(figure, trials, cells)
    return style.one_legend(figure)


class ParallelLines(NamedTuple):
    #: The parameters, then the score.
    axes: list[Scale]
    #: The candidates from worst to best, and the height of each on each axis, from 0 to 1.
    rows: Rows
    heights: Floats


def parallel_lines(trials: TrialArrays) -> ParallelLines:
    scored = trials.ranked[~np.isnan(trials.scores[trials.ranked])]
    rows = scored[sample_rows(len(scored), _MAX_LINES, range(10))][::-1]
    scales = most_important(trials, trials.varied, _MAX_AXES)
    score = scale_of(trials.score_title, trials.score_range.clip(trials.scores[rows]).tolist(), log=False)
    heights = [scale.normalize(scale.positions[rows]) for scale in scales]
    return ParallelLines(
        [*scales, score], rows, np.column_stack([*heights, score.normalize(score.positions)])
    )


def draw_parallel(trials: TrialArrays) -> go.Figure:
    """These are plain lines, since Plotly's own parallel coordinates need WebGL and have no hover text."""
    title = "Parallel coordinates"
    n_scored = int((~np.isnan(trials.scores)).sum())
    if not trials.varied or not n_scored:
        return style.empty_figure(title, NO_SCORES if trials.varied else NO_PARAMETERS)
    axes, rows, heights = parallel_lines(trials)
    note = "A line per complete candidate; darker is better."
    note += sample_note(len(rows), n_scored, "candidates")
    note += sample_note(len(axes) - 1, len(trials.varied), "parameters")
    if trials.score_range.has_outliers:
        note += " Outliers are at the end of the score axis."
    figure = style.canvas(title, note, height=440, min_width=110 * len(axes) + 60)

    view = score_range(trials.scores, trials.metadata.direction, reach=5)
    shortfall = abs(view.clip(trials.scores[rows]) - view.best) / (view.high - view.low or 1)
    shades = ((1 - shortfall) * (_LINE_COLORS - 1)).round()
    x = np.tile(np.arange(len(axes), dtype=float), (len(rows), 1))
    for shade, color in enumerate(sample_colorscale(list(style.SHADES), np.linspace(0.15, 1, _LINE_COLORS))):
        group = shades == shade
        if group.any():
            trace = style.many_lines(x[group], heights[group], "", color, width=1.2)
            figure.add_trace(trace.update(opacity=0.8 if len(rows) < 100 else 0.5))
    figure.add_trace(style.line(x[-1], heights[-1], "best", style.ORANGE, showlegend=True, width=3))
    marker = {"size": 5, "color": style.faded(style.INK, 0.4)}
    figure.add_trace(
        style.markers(x[:, -1], heights[:, -1], "", trials.hover(rows), marker, showlegend=False)
    )
    return _label_parallel_axes(figure, axes)


def _label_parallel_axes(figure: go.Figure, axes: list[Scale]) -> go.Figure:
    room = max(14, 110 // len(axes))
    look = {"showarrow": False, "xanchor": "left", "xshift": 3, "font": {"size": 11}, "borderpad": 0}
    ticks = [
        {"x": x, "y": y, "text": plain(text, room), "bgcolor": "rgba(255,255,255,0.8)", **look}
        for x, scale in enumerate(axes)
        for y, text in zip(scale.normalize(list(scale.ticks())), scale.ticks().values(), strict=True)
    ]
    figure.update_layout(annotations=ticks, margin_l=20)
    figure.update_xaxes(
        tickvals=list(range(len(axes))),
        ticktext=[two_lines(scale.name, room) for scale in axes],
        tickfont={"size": 12, "color": style.INK},
        range=[-0.5, len(axes) - 0.5],
        ticklabeloverflow="allow",
        gridcolor=style.MUTED,
        showline=False,
        ticks="",
    )
    return figure.update_yaxes(visible=False, range=[-0.05, 1.05])
