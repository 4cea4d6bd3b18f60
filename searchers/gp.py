"""Bayesian optimisation with a Gaussian process."""

import math
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from searchers.base import Problem, Study
from searchers.candidates import best_new_point
from searchers.cube import History, locate, read_history
from searchers.dimensions import is_number
from searchers.features import Array, Features
from searchers.guided import Guided
from searchers.space import Params, Space

if TYPE_CHECKING:
    from searchers.surrogate import Surrogate

_ACQUISITIONS = ("ei", "ucb", "pi")
_BLAS_LOCK = threading.Lock()


@dataclass(frozen=True)
class GP(Guided):
    """Model the score with a Gaussian process, and try the point that it rates highest.

    `acquisition` is expected improvement, the upper confidence bound or the probability of
    improvement. `exploration` is UCB's kappa, or the others' xi, in standard deviations of the
    scores. `n_initial` points fill the space first (None: 5 to 24, by the size of the space).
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

    def follow_model(self, study: Study, history: History, branches: list[int]) -> Params:
        with _one_thread():
            features, model = _fit(study, history)
            worth = partial(model.worth, name=self.acquisition, exploration=self.exploration)
            return best_new_point(study, history, branches, lambda *at: worth(features.encode(*at)))

    def surrogate(
        self,
        space: Space,
        history: Sequence[tuple[Mapping[str, Any], float]],
        points: Sequence[Mapping[str, Any]],
    ) -> tuple[Array, Array, Array]:
        """Return the model's mean, standard deviation and acquisition at `points`, given `history`.

        The first two are in the score's units. Points outside the space get NaN.
        """
        study = self.start(Problem(Space(space), seed=0))
        for number, (params, score) in enumerate(history):
            study.replay(params)
            study.tell(number, score)
        known = read_history(study)
        if len({score for _, score in known.told if math.isfinite(score)}) < 2:
            raise ValueError("A surrogate needs at least two different scores of points in the space.")
        spots = [locate(study.space, params) for params in points]
        inside = np.array([spot is not None for spot in spots], dtype=bool)
        result = np.full((3, len(points)), np.nan)
        if inside.any():
            with _one_thread():
                features, model = _fit(study, known)
                rows = features.rows([spot for spot in spots if spot is not None])
                worth = model.worth(rows, self.acquisition, self.exploration)
                result[:, inside] = *model.predict(rows), worth
        return result[0], result[1], result[2]


def _fit(study: Study, history: History) -> tuple[Features, "Surrogate"]:
    from searchers.surrogate import KernelFitter, Surrogate

    features = study.derived("features", lambda: Features(study.space))
    fitter = study.derived("kernel", lambda: KernelFitter(features.groups))
    known = history.told + history.hinted
    rows, scores = features.rows([spot for spot, _ in known]), np.array([score for _, score in known])
    kernel = fitter.fit(rows[: len(history.told)], scores[: len(history.told)])
    return features, Surrogate(kernel, rows, scores, features.rows(history.pending[-128:]))


@contextmanager
def _one_thread() -> Iterator[None]:
    """Keep BLAS to one thread: rounding then ignores the core count, and trials keep their cores.

    A pool that has one already is left alone. That may be another thread's limit, which would outlive
    its owner if it were put back here.
    """
    with _BLAS_LOCK:
        wide = [pool.filepath for pool in _blas().lib_controllers if pool.num_threads != 1]
        with _blas().select(filepath=wide).limit(limits=1):
            yield


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  (Its BLAS must be loaded to be found.)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
