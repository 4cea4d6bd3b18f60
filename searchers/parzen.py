"""The one place that talks to Optuna's sampler.

The sampler reads a read-only view of our history. No Optuna study is created, so nothing is
logged, and no state outlives a suggestion.
"""

import math
import warnings
from collections.abc import Container
from typing import Any

import numpy as np

from searchers.conditions import Branch
from searchers.cube import History, Spot
from searchers.dimensions import Dimension
from searchers.space import Space

with warnings.catch_warnings(action="ignore"):  # In a notebook, its progress bar asks for ipywidgets.
    import optuna
    from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution
    from optuna.study import StudyDirection
    from optuna.trial import FrozenTrial, TrialState

Distributions = dict[str, BaseDistribution]
Row = tuple[dict[str, Any], float | None]  # Optuna's parameters, and a score unless pending.

_MOST_TRIALS = 1000


def suggest(space: Space, history: History, branches: list[int], rng: np.random.Generator) -> Spot:
    """Pick one of the branches and then a spot in it, each by Optuna's multivariate TPE."""
    known: list[tuple[Spot, float | None]] = [*_thinned(history.told), *history.hinted]
    known += [(spot, None) for spot in history.pending]
    number = branches[0] if len(branches) == 1 else _pick_branch(known, branches, rng)
    branch = space.branches[number]
    free = {name: _distribution(axis) for name, axis in branch.items() if axis.size != 1}
    rows = [(_to_optuna(branch, spot), score) for spot, score in known if spot.branch == number]
    drawn = _sample(free, rows, rng)
    return Spot(number, tuple(_to_position(axis, drawn.get(name, 0)) for name, axis in branch.items()))


def _to_optuna(branch: Branch, spot: Spot) -> dict[str, Any]:
    return {
        name: position if axis.ordered else int(position * (axis.size or 1))
        for (name, axis), position in zip(branch.items(), spot.positions, strict=True)
    }


def _thinned(told: list[tuple[Spot, float]]) -> list[tuple[Spot, float]]:
    """Keep the best and the latest of a long history, so that a suggestion's cost is bounded."""
    if len(told) <= _MOST_TRIALS:
        return told
    earlier = sorted(told[: -_MOST_TRIALS // 2], key=lambda pair: -pair[1])
    return earlier[: _MOST_TRIALS // 2] + told[-_MOST_TRIALS // 2 :]


def _pick_branch(
    known: list[tuple[Spot, float | None]], branches: list[int], rng: np.random.Generator
) -> int:
    eligible = set(branches)
    rows = [({"branch": spot.branch}, score) for spot, score in known if spot.branch in eligible]
    return int(_sample({"branch": CategoricalDistribution(branches)}, rows, rng)["branch"])


def _distribution(axis: Dimension) -> BaseDistribution:
    return FloatDistribution(0, 1) if axis.ordered else CategoricalDistribution(range(axis.size or 1))


def _to_position(axis: Dimension, drawn: float) -> float:
    return drawn if axis.ordered else (drawn + 0.5) / (axis.size or 1)


def _sample(distributions: Distributions, rows: list[Row], rng: np.random.Generator) -> dict[str, Any]:
    # Before Optuna 5, these two options are off by default, and marked as experimental.
    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        sampler = optuna.samplers.TPESampler(
            n_startup_trials=0, multivariate=True, constant_liar=True, seed=int(rng.integers(2**32))
        )
    trials = [_trial(number, distributions, *row) for number, row in enumerate(rows)]
    study = optuna.Study("view", _View(trials), sampler)
    return sampler.sample_relative(study, _trial(len(trials), {}, {}, None), distributions)


def _trial(
    number: int, distributions: Distributions, params: dict[str, Any], score: float | None
) -> FrozenTrial:
    # Optuna counts running trials among the poor ones, which is also where failures belong.
    poor = score is None or score == -math.inf
    return FrozenTrial(
        number=number,
        trial_id=number,
        state=TrialState.RUNNING if poor else TrialState.COMPLETE,
        value=None if poor else score,
        params=params,
        distributions=distributions,
        datetime_start=None,
        datetime_complete=None,
        user_attrs={},
        system_attrs={},
        intermediate_values={},
    )


class _View(optuna.storages.InMemoryStorage):
    """A storage that shows the given trials as one maximising study."""

    def __init__(self, trials: list[FrozenTrial]) -> None:
        super().__init__()
        self._shown = trials

    def get_study_id_from_name(self, study_name: str) -> int:
        return 0

    def get_study_directions(self, study_id: int) -> list[StudyDirection]:
        return [StudyDirection.MAXIMIZE]

    def get_all_trials(
        self, study_id: int, deepcopy: bool = True, states: Container[TrialState] | None = None
    ) -> list[FrozenTrial]:
        return [trial for trial in self._shown if states is None or trial.state in states]

    def set_trial_system_attr(self, trial_id: int, key: str, value: Any) -> None:
        """Drop the sampler's note to other processes: there are none."""
