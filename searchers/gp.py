"""Bayesian optimisation with a Gaussian process.

The work is divided as follows.

- **scikit-learn** gives the regression: `GaussianProcessRegressor`, its kernels and its marginal likelihood.
- **bayesian-optimization** gives only the formulas of the three acquisition functions. Its
  `BayesianOptimization` loop, its spaces and its acquisition optimiser are not used.
- **The rest is ours**: the initial design (`model_based.py`); the encoding of points, the warping of scores,
  the kernel's priors and the handling of pending points (`surrogate.py`); and the search for the point with
  the highest acquisition (this module).

Both libraries are slow to import, so `surrogate.py` is imported on first use.
"""

import math
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from heapq import nlargest
from itertools import islice
from typing import Any, Literal

import numpy as np

from searchers.base import Problem, Study
from searchers.dimensions import is_number
from searchers.model_based import Array, ModelBasedSearcher, Observations, encode, observations_of, perturb
from searchers.space import Params, Space, point_at

_ACQUISITIONS = ("ei", "ucb", "pi")
#: One proposal rates this many uniform candidates, and this many near the best few points.
_N_UNIFORM = 300
_N_NEARBY = 500
_N_BEST = 5
_MAX_BRANCHES = 6
#: This many of the highest-rated candidates are compared by cost.
_N_COMPARED = 48
#: After this many proposals, the exponent of the cost has fallen from 1 to 1/2.
_COST_DECAY_TRIALS = 30
_BLAS_LOCK = threading.Lock()


@dataclass(frozen=True)
class GP(ModelBasedSearcher):
    """Bayesian optimisation: model the score with a Gaussian process, and try the most promising point.

    The regression is scikit-learn's, and the acquisition functions are bayesian-optimization's. The
    rest, including the search for the highest acquisition, is this package's own.

    Parameters
    ----------
    acquisition : {"ei", "ucb", "pi"}, default="ei"
        How points are rated: by expected improvement, upper confidence bound or probability of
        improvement.
    exploration : float, optional
        Higher values favour uncertain regions. It is kappa for "ucb" (default 1.5), and xi for "ei"
        (0) and "pi" (0.05), in standard deviations of the rescaled scores.
    n_initial : int, optional
        The number of space-filling points before the model takes over. The default is 5 to 24, by the
        number of parameters and alternatives.
    """

    acquisition: Literal["ei", "ucb", "pi"] = "ei"
    exploration: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.acquisition not in _ACQUISITIONS:
            raise ValueError(f"acquisition must be one of {_ACQUISITIONS}; got {self.acquisition!r}.")
        if self.exploration is not None and not (
            is_number(self.exploration) and 0 <= self.exploration < math.inf
        ):
            raise ValueError(f"exploration must be a number, 0 or more, or None; got {self.exploration!r}.")

    def propose_from_model(self, study: Study, observed: Observations, branches: list[int]) -> Params:
        from searchers.surrogate import Surrogate

        with _one_blas_thread():
            model = Surrogate(study, observed)
            candidates = _draw_candidates(study, observed, branches)
            blocks = [model.encoder.encode(number, positions) for number, positions in candidates.items()]
            values = [model.acquisition(rows, self.acquisition, self.exploration) for rows in blocks]
            return _best_for_cost(study, _ranked_new_points(study, candidates, np.concatenate(values)))

    def surrogate(
        self,
        space: Space,
        history: Sequence[tuple[Mapping[str, Any], float]],
        points: Sequence[Mapping[str, Any]],
    ) -> tuple[Array, Array, Array]:
        """Fit the Gaussian process to some scores, and evaluate it at other points.

        Parameters
        ----------
        space : Space
            The space that was searched.
        history : sequence of (dict, float)
            Points and their scores. At least two points in the space must have different scores.
        points : sequence of dict
            Where to evaluate the model. A point outside the space gets NaN.

        Returns
        -------
        mean, std, acquisition : ndarray
            One value for each point. The mean and the standard deviation are in the score's units.
        """
        from searchers.surrogate import Surrogate

        study = self.start(Problem(Space(space), seed=0))
        for number, (params, score) in enumerate(history):
            study.replay(params)
            study.tell(number, score)
        observed = observations_of(study)
        if len(set(observed.finite_scores)) < 2:
            raise ValueError("A surrogate needs at least two different scores of points in the space.")
        encoded = [encode(study.space, params) for params in points]
        inside = np.array([point is not None for point in encoded], dtype=bool)
        mean, std, acquisition = np.full((3, len(points)), np.nan)
        if inside.any():
            with _one_blas_thread():
                model = Surrogate(study, observed)
                rows = model.encoder.rows([point for point in encoded if point is not None])
                mean[inside], std[inside] = model.predict(rows)
                acquisition[inside] = model.acquisition(rows, self.acquisition, self.exploration)
        return mean, std, acquisition


def _draw_candidates(study: Study, observed: Observations, branches: list[int]) -> dict[int, Array]:
    """Return rows of positions to rate, by branch: uniform ones, and ones near the best points so far."""
    rng = study.rng
    eligible = set(branches)
    scored = [pair for pair in observed.finished + observed.hinted if pair[0].branch in eligible]
    best = [point for point, _ in nlargest(_N_BEST, scored, key=lambda pair: pair[1])]
    best_first = [point.branch for point in best] + rng.permutation(branches).tolist()
    chosen = list(dict.fromkeys(best_first))[:_MAX_BRANCHES]
    candidates = {}
    for number in chosen:
        branch = study.space.branches[number]
        positions = rng.random((_N_UNIFORM // len(chosen), len(branch)))
        centres = np.array([point.positions for point in best if point.branch == number])
        if len(centres):
            nearby = perturb(branch, centres, _N_NEARBY * len(centres) // len(best), rng)
            positions = np.vstack([positions, nearby])
        candidates[number] = positions
    return candidates


def _ranked_new_points(
    study: Study, candidates: dict[int, Array], acquisition: Array
) -> Iterator[tuple[Params, float]]:
    """Yield the candidates that are new, best first, each with its acquisition above the lowest."""
    rows = [(number, row) for number, positions in candidates.items() for row in positions]
    for index in np.argsort(-acquisition, kind="stable"):
        number, row = rows[index]
        params = point_at(study.space.branches[number], row.tolist())
        if study.is_new(params):
            yield params, acquisition[index] - acquisition.min()


def _best_for_cost(study: Study, ranked: Iterator[tuple[Params, float]]) -> Params:
    """Return the point with the most acquisition for its cost. Cost counts less as the search goes on."""
    cost = study.problem.cost
    top = list(islice(ranked, _N_COMPARED if cost else 1))
    if not top:
        return study.space.sample(study.rng)
    if cost is None:
        return top[0][0]
    exponent = 1 / (1 + len(study.proposals) / _COST_DECAY_TRIALS)
    ratios = [acquisition / max(cost(params), 1e-12) ** exponent for params, acquisition in top]
    return top[ratios.index(max(ratios))][0]


@contextmanager
def _one_blas_thread() -> Iterator[None]:
    """Limit BLAS to one thread, so that rounding does not depend on the cores, and trials keep theirs.

    A library that is at one thread already is left alone. Another thread may have set that limit and
    lift it meanwhile, and restoring it here would then make it permanent.
    """
    with _BLAS_LOCK:
        threaded = [library.filepath for library in _blas().lib_controllers if library.num_threads != 1]
        with _blas().select(filepath=threaded).limit(limits=1):
            yield


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  (Its BLAS must be loaded to be found.)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
