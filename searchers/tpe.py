"""The tree-structured Parzen estimator. Optuna is slow to import, so `parzen.py` is imported on first use."""

from dataclasses import dataclass

import numpy as np

from searchers.base import Study
from searchers.model_based import EncodedPoint, ModelBasedSearcher, Observations, perturb
from searchers.space import Params, point_at

#: In place of a repeat, this many points near it are tried, and then as many anywhere in its branch.
_N_SUBSTITUTES = 32


@dataclass(frozen=True, kw_only=True)
class TPE(ModelBasedSearcher):
    """Optuna's multivariate tree-structured Parzen estimator.

    It samples where good points are dense, and poor, failed or pending ones are not. A proposal takes
    less time than one of `GP`.

    Parameters
    ----------
    n_initial : int, optional
        The number of space-filling points before the model takes over. The default is 5 to 24, by the
        number of parameters and alternatives.
    """

    def propose_from_model(self, study: Study, observed: Observations, branches: list[int]) -> Params:
        from searchers.parzen import suggest

        return _new_point_near(study, suggest(study.space, observed, branches, study.rng))


def _new_point_near(study: Study, point: EncodedPoint) -> Params:
    """Decode a point. If it is a repeat, prefer a new one nearby, or at least in the same branch."""
    branch = study.space.branches[point.branch]
    suggested = np.array([point.positions])
    nearby = perturb(branch, suggested, _N_SUBSTITUTES, study.rng)
    anywhere = study.rng.random((_N_SUBSTITUTES, len(branch)))
    points = (point_at(branch, row.tolist()) for row in np.vstack([suggested, nearby, anywhere]))
    return next(filter(study.is_new, points), point_at(branch, point.positions))
