"""The tree-structured Parzen estimator, on Optuna."""

from dataclasses import dataclass

from searchers.base import Study
from searchers.candidates import new_point_near
from searchers.cube import History
from searchers.guided import Guided
from searchers.space import Params


@dataclass(frozen=True, kw_only=True)
class TPE(Guided):
    """Sample where good points are dense and poor or pending ones are not.

    `n_initial` points fill the space first (None: 5 to 24, by the size of the space).
    """

    def follow_model(self, study: Study, history: History, branches: list[int]) -> Params:
        from searchers.parzen import suggest

        return new_point_near(study, suggest(study.space, history, branches, study.rng))
