"""Grid search."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from searchers.base import Problem, Searcher, Study
from searchers.dimensions import Choice, Dimension, is_integer
from searchers.space import Params, Space
from searchers.walk import in_order

_DEFAULT_POINTS = 5
_MOST_POINTS = 100_000


@dataclass(frozen=True)
class Grid(Searcher):
    """Try every combination, in the order of scikit-learn's `ParameterGrid`.

    Lists are taken whole. A range gives `points` values, spaced in its scale: one number for
    all ranges, or a dict by name (5 for the others).
    """

    points: int | Mapping[str, int] = _DEFAULT_POINTS
    adaptive: ClassVar[bool] = False

    def __post_init__(self) -> None:
        counts = self.points.values() if isinstance(self.points, Mapping) else [self.points]
        if not all(is_integer(count) and 1 <= count <= _MOST_POINTS for count in counts):
            raise ValueError(
                f"points must be an integer from 1 to {_MOST_POINTS:,}, or a dict of them; "
                f"got {self.points!r}."
            )

    def start(self, problem: Problem) -> Study:
        """Begin a study whose space is the grid itself; `first` has no place in its order."""
        space = problem.space
        if isinstance(self.points, Mapping) and (unknown := set(self.points) - set(space.names)):
            raise ValueError(f"points names {sorted(unknown)}, but the space only has {list(space.names)}.")
        if not space.all_lists:
            space = Space([{name: self._axis(name, one[name]) for name in one} for one in space.branches])
        return Study(self, Problem(space, problem.seed))

    def propose(self, study: Study) -> Params | None:
        return study.next_new("grid", lambda: in_order(study.space.branches))

    def _axis(self, name: str, dimension: Dimension) -> Choice:
        count = self.points.get(name, _DEFAULT_POINTS) if isinstance(self.points, Mapping) else self.points
        return Choice(dimension.points(count))
