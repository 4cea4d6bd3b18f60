"""Random search."""

from dataclasses import dataclass
from typing import ClassVar

from searchers.base import Searcher, Study
from searchers.space import Params


@dataclass(frozen=True)
class Random(Searcher):
    """Draw points at random, each parameter in its own scale, without repeats."""

    adaptive: ClassVar[bool] = False

    def propose(self, study: Study) -> Params:
        return study.space.sample(study.rng)
