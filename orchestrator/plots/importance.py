"""Which parameters decide whether a candidate is among the best, by Optuna's PED-ANOVA."""

import warnings
from math import ceil
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import plotly.graph_objects as go

from orchestrator.plots import style
from orchestrator.plots.scales import Scale
from orchestrator.plots.text import lines
from orchestrator.plots.trials import NO_PARAMETERS, TrialArrays
from orchestrator.results.records import Rows
from orchestrator.results.versions import minor_release

TITLE = "Parameter importance"
_FEWEST, _MOST, _BARS, _FEW_LEVELS = 5, 2000, 30, 12
#: Several plots of one search ask which parameters matter.
_known: WeakKeyDictionary[TrialArrays, dict[str, float]] = WeakKeyDictionary()


def shares(trials: TrialArrays) -> dict[str, float]:
    """Each varied parameter's share, largest first; empty when the scores cannot tell."""
    if trials not in _known:
        _known[trials] = _shares(trials)
    return _known[trials]


def _shares(trials: TrialArrays) -> dict[str, float]:
    """Pruned candidates count as worse than complete ones.

    A race removes just the poor ones, so leaving them out would hide the parameters that made them poor.
    """
    gains = np.where(np.isfinite(trials.gains), trials.gains, np.nan)
    if np.isnan(gains).all():
        return {}
    gains[trials.status == "pruned"] = -np.inf
    rows = np.flatnonzero(~np.isnan(gains))
    rows = rows[style.sample(len(rows), _MOST)]
    levels, ranks = np.unique(gains[rows], return_inverse=True)
    if len(rows) < _FEWEST or len(levels) < 2 or not trials.varied:
        return {}
    top = min(max(ceil(len(rows) / 10), min(5, len(rows) // 3)), int((ranks > 0).sum()))
    with warnings.catch_warnings(action="ignore"):  # Optuna has some on import, and on experimental names.
        raw = _ped_anova(trials, rows, ranks, (top - 0.5) / len(rows))
    total = sum(raw.values())
    return {name: value / total for name, value in raw.items()} if total > 1e-12 else {}


def _ped_anova(trials: TrialArrays, rows: Rows, ranks: Rows, quantile: float) -> dict[str, float]:
    """A few numbers are categories: smoothed like a range, whichever of them leads would take every share."""
    import optuna
    from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution

    kinds: dict[str, BaseDistribution] = {}
    values = {}
    for scale in trials.varied:
        if scale.kind == "category" or len(scale.levels) <= min(_FEW_LEVELS, len(rows) / 2):
            kinds[scale.name], values[scale.name] = CategoricalDistribution(list(scale.levels)), scale.at
        else:
            kinds[scale.name], values[scale.name] = FloatDistribution(0, 1), scale.unit(scale.at).clip(0, 1)

    def frozen(row: int, rank: int) -> optuna.trial.FrozenTrial:
        own = {name: kind for name, kind in kinds.items() if name in trials.params[row]}
        params = {name: float(values[name][row]) for name in own}
        return optuna.trial.create_trial(params=params, distributions=own, value=float(rank))

    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        study = optuna.create_study(direction="maximize")
    finally:
        optuna.logging.set_verbosity(verbosity)
    study.add_trials(map(frozen, rows, ranks))
    keyword = "target_quantile" if minor_release("optuna") >= (4, 7) else "baseline_quantile"
    options: dict[str, Any] = {keyword: quantile}
    evaluator = optuna.importance.PedAnovaImportanceEvaluator(**options)
    return optuna.importance.get_param_importances(study, evaluator=evaluator, normalize=False)


def leading(trials: TrialArrays, count: int, among: list[Scale] | None = None) -> list[Scale]:
    """The varied parameters (or those `among` them) or, of more than `count`, the most important."""
    scales = trials.varied if among is None else among
    if len(scales) <= count:
        return scales
    share = shares(trials)
    return sorted(scales, key=lambda scale: -share.get(scale.name, 0))[:count]


def draw(trials: TrialArrays) -> go.Figure:
    if not trials.varied:
        return style.empty_figure(TITLE, NO_PARAMETERS)
    if not (share := shares(trials)):
        return style.empty_figure(
            TITLE, f"This needs at least {_FEWEST} scored candidates whose scores differ."
        )
    names = list(share)[:_BARS]
    note = "How much each parameter sets the best candidates apart from the others tried (PED-ANOVA)."
    if len(share) < len(trials.varied) and minor_release("optuna") < (5, 0):
        note += " Conditional parameters are left out: rating them needs Optuna 5."
    figure = style.listing(TITLE, note + style.sampled(len(names), len(share), "parameters"), names)
    figure.add_bar(
        x=[share[name] for name in names],
        y=list(range(len(names))),
        orientation="h",
        width=0.65,
        text=[f"{share[name]:.0%}" for name in names],
        textposition="outside",
        cliponaxis=False,
        hovertext=[lines([name, f"{share[name]:.1%}"]) for name in names],
        hoverinfo="text",
    )
    figure.update_xaxes(title_text="share of importance", tickformat=".0%", range=[0, 1.1 * share[names[0]]])
    return figure.update_yaxes(showgrid=False)
