"""The adapter between `TPE` and Optuna's sampler, and the only module that imports Optuna.

The sampler gets a read-only view of our trials. `optuna.create_study` is never called, so nothing is
logged, and no state is kept between suggestions.
"""

import math
import warnings
from collections.abc import Container
from typing import Any

import numpy as np

from searchers.dimensions import Dimension
from searchers.model_based import EncodedPoint, Observations
from searchers.space import Branch, Space

with warnings.catch_warnings(action="ignore"):  # In a notebook, its progress bar asks for ipywidgets.
    import optuna
    from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution
    from optuna.study import StudyDirection
    from optuna.trial import FrozenTrial, TrialState

Distributions = dict[str, BaseDistribution]
#: A trial's parameters in Optuna's terms, and its score, which is None while it is pending.
Row = tuple[dict[str, Any], float | None]

_MAX_TRIALS = 1000


def suggest(
    space: Space, observed: Observations, branches: list[int], rng: np.random.Generator
) -> EncodedPoint:
    """Pick one of the branches and then a point in it, each by Optuna's multivariate TPE."""
    known: list[tuple[EncodedPoint, float | None]] = [*_thinned(observed.finished), *observed.hinted]
    known += [(point, None) for point in observed.pending]
    number = branches[0] if len(branches) == 1 else _pick_branch(known, branches, rng)
    branch = space.branches[number]
    varying = {name: _distribution(dimension) for name, dimension in branch.items() if dimension.size != 1}
    rows = [(_to_optuna(branch, point), score) for point, score in known if point.branch == number]
    drawn = _sample(varying, rows, rng)
    return EncodedPoint(
        number, tuple(_to_position(dimension, drawn.get(name, 0)) for name, dimension in branch.items())
    )


def _to_optuna(branch: Branch, point: EncodedPoint) -> dict[str, Any]:
    return {
        name: position if dimension.ordered else int(position * (dimension.size or 1))
        for (name, dimension), position in zip(branch.items(), point.positions, strict=True)
    }


def _thinned(finished: list[tuple[EncodedPoint, float]]) -> list[tuple[EncodedPoint, float]]:
    """Keep the best and the latest of a long history, so that a suggestion's cost is bounded."""
    if len(finished) <= _MAX_TRIALS:
        return finished
    half = _MAX_TRIALS // 2
    best_earlier = sorted(finished[:-half], key=lambda pair: -pair[1])[:half]
    return best_earlier + finished[-half:]


def _pick_branch(
    known: list[tuple[EncodedPoint, float | None]], branches: list[int], rng: np.random.Generator
) -> int:
    eligible = set(branches)
    rows = [({"branch": point.branch}, score) for point, score in known if point.branch in eligible]
    return int(_sample({"branch": CategoricalDistribution(branches)}, rows, rng)["branch"])


def _distribution(dimension: Dimension) -> BaseDistribution:
    return (
        FloatDistribution(0, 1) if dimension.ordered else CategoricalDistribution(range(dimension.size or 1))
    )


def _to_position(dimension: Dimension, drawn: float) -> float:
    return drawn if dimension.ordered else (drawn + 0.5) / (dimension.size or 1)


def _sample(distributions: Distributions, rows: list[Row], rng: np.random.Generator) -> dict[str, Any]:
    # Before Optuna 5, these two options are off by default, and marked as experimental.
    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        sampler = optuna.samplers.TPESampler(
            n_startup_trials=0, multivariate=True, constant_liar=True, seed=int(rng.integers(2**32))
        )
    trials = [_trial(number, distributions, *row) for number, row in enumerate(rows)]
    study = optuna.Study("view", _ReadOnlyStorage(trials), sampler)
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


class _ReadOnlyStorage(optuna.storages.InMemoryStorage):
    """An Optuna storage that presents the given trials as one maximising study."""

    def __init__(self, trials: list[FrozenTrial]) -> None:
        super().__init__()
        self._given_trials = trials

    def get_study_id_from_name(self, study_name: str) -> int:
        return 0

    def get_study_directions(self, study_id: int) -> list[StudyDirection]:
        return [StudyDirection.MAXIMIZE]

    def get_all_trials(
        self, study_id: int, deepcopy: bool = True, states: Container[TrialState] | None = None
    ) -> list[FrozenTrial]:
        return [trial for trial in self._given_trials if states is None or trial.state in states]

    def set_trial_system_attr(self, trial_id: int, key: str, value: Any) -> None:
        """Drop the sampler's note to other processes: there are none."""
