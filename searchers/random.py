"""Random search."""

from dataclasses import dataclass
from typing import ClassVar

from searchers.base import Searcher, Study
from searchers.space import Params


@dataclass(frozen=True)
class Random(Searcher):
    """Random search: draw points without repeats, each parameter in its own scale, linear or log."""

    adaptive: ClassVar[bool] = False

    def propose(self, study: Study) -> Params:
        return study.space.sample(study.rng)
