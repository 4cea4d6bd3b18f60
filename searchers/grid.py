"""Grid search."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from searchers.base import Problem, Searcher, Study
from searchers.dimensions import Choice, Dimension, is_integer
from searchers.space import Params, Space, grid_points

_DEFAULT_POINTS = 5
_MAX_POINTS = 100_000


@dataclass(frozen=True)
class Grid(Searcher):
    """Grid search: try every combination, in the order of scikit-learn's `ParameterGrid`.

    Parameters
    ----------
    points : int or dict, default=5
        How many values to take from each range, evenly spaced in its scale. A dict gives the number by
        parameter name, and ranges that it does not name get 5. Lists are always taken whole.
    """

    points: int | Mapping[str, int] = _DEFAULT_POINTS
    adaptive: ClassVar[bool] = False

    def __post_init__(self) -> None:
        counts = self.points.values() if isinstance(self.points, Mapping) else [self.points]
        if not all(is_integer(count) and 1 <= count <= _MAX_POINTS for count in counts):
            raise ValueError(
                f"points must be an integer from 1 to {_MAX_POINTS:,}, or a dict of them; "
                f"got {self.points!r}."
            )

    def start(self, problem: Problem) -> Study:
        """Begin a study whose space is the grid itself. The problem's `first` points are ignored."""
        space = problem.space
        if isinstance(self.points, Mapping) and (unknown := set(self.points) - set(space.names)):
            raise ValueError(f"points names {sorted(unknown)}, but the space only has {list(space.names)}.")
        if not space.all_lists:
            space = Space(
                [{name: self._discretised(name, one[name]) for name in one} for one in space.branches]
            )
        return Study(self, Problem(space, problem.seed))

    def propose(self, study: Study) -> Params | None:
        return study.next_new("grid", lambda: grid_points(study.space.branches))

    def _discretised(self, name: str, dimension: Dimension) -> Choice:
        count = self.points.get(name, _DEFAULT_POINTS) if isinstance(self.points, Mapping) else self.points
        return Choice(dimension.points(count))
