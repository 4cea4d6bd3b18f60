"""The ask/tell contract: a `Searcher` holds settings, and a `Study` holds one search of a `Problem`."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar, cast

import numpy as np

from searchers.dimensions import is_integer
from searchers.space import Params, Space, branch_size, random_point, shuffled_points

T = TypeVar("T")

#: To find a point that is new, a study asks its searcher this often, and then draws at random this often.
_PROPOSE_ATTEMPTS = 8
_RANDOM_ATTEMPTS = 200


@dataclass(frozen=True)
class Problem:
    """What to search.

    Parameters
    ----------
    space : Space
        The points that may be proposed. A point is a dict of parameters.
    seed : int
        Seeds every random choice of the search. It must be 0 or more.
    first : sequence of dict, default=()
        Points to try before any other. They may lie outside the space. `Grid` ignores them.
    cost : callable, optional
        Estimates a point's relative cost from its parameters alone. `GP` and `TPE` use it to try
        cheap points before expensive ones.
    """

    space: Space
    seed: int
    first: Sequence[Mapping[str, Any]] = ()
    cost: Callable[[Params], float] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.space, Space):
            raise TypeError(f"space must be a Space; got {self.space!r}. Wrap it in Space(...).")
        if not is_integer(self.seed) or self.seed < 0:
            raise ValueError(f"seed must be an integer, 0 or more; got {self.seed!r}.")


class Searcher(ABC):
    """The base class of search algorithms. To write one, subclass it and implement `propose`.

    A searcher holds only its settings, so one instance can serve many searches. The history of each
    is in a `Study`, which also takes care of starting points, repeats and the end of the space.

    Attributes
    ----------
    adaptive : bool
        Whether proposals depend on scores. Set it to False on a class that never reads them, so
        that its trials need not wait for earlier results.
    """

    adaptive: ClassVar[bool] = True

    def start(self, problem: Problem) -> "Study":
        """Begin a search of `problem`, and return its empty `Study`."""
        return Study(self, problem)

    @abstractmethod
    def propose(self, study: "Study") -> Params | None:
        """Choose the next point to try. `Study.ask` calls this.

        Read only the searcher's settings and the study, and draw random numbers only from
        `study.rng`. The search then repeats and resumes exactly.

        Parameters
        ----------
        study : Study
            The search so far: see its `space`, `proposals` and `scores`.

        Returns
        -------
        dict or None
            The parameters, or None to end the search. If they were proposed before, the study calls
            this again, up to seven times, and then takes a new random point.
        """

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value!r}" for name, value in vars(self).items())
        return f"{type(self).__name__}({settings})"


class Study:
    """One search: the points proposed so far, and their scores. Higher scores are better.

    Get one from `Searcher.start`. Then `ask` for points and `tell` their scores, in any order.

    A proposal depends only on the problem, the proposals before it, and what has been told and
    hinted. So a study that is rebuilt with `replay` and `tell` continues exactly as the original would.

    Attributes
    ----------
    searcher : Searcher
        The algorithm that proposes the points.
    problem : Problem
        What is being searched.
    space : Space
        The problem's space.
    proposals : list of dict
        The points so far. A proposal's number is its index here.
    scores : dict
        The scores told so far, by proposal number, with None for a failure. A proposal that has no
        entry is pending. The entries are in the order of telling, so sort them before use.
    hints : dict
        The `(point, score)` pairs given to `hint`, by `space.key(point)`.
    """

    def __init__(self, searcher: Searcher, problem: Problem) -> None:
        self.searcher = searcher
        self.problem = problem
        self.space = problem.space
        self.proposals: list[Params] = []
        self.scores: dict[int, float | None] = {}
        self.hints: dict[Hashable, tuple[Params, float]] = {}
        self._seen: set[Hashable] = set()
        self._derived: dict[str, Any] = {}
        self._rng: np.random.Generator | None = None
        self._first = [self.space.canonical(params) for params in problem.first]

    @property
    def size(self) -> int | None:
        """The most points that this study can propose, or None if the space is infinite."""
        outside = {self.space.key(params) for params in self._first if not self.space.contains(params)}
        return None if self.space.size is None else self.space.size + len(outside)

    @property
    def rng(self) -> np.random.Generator:
        """The random generator for the next proposal, seeded by its number and the problem's seed."""
        if self._rng is None:
            self._rng = np.random.default_rng((len(self.proposals), 1, self.problem.seed))
        return self._rng

    def ask(self) -> Params | None:
        """Return the next point to try, or None when the search has ended.

        The point is never a repeat. Its number, for `tell`, is the count of the proposals before it.
        """
        self._rng = None
        params = self.next_new("first", lambda: iter(self._first)) if self._first else None
        if params is None:
            params = self._propose()
        if params is not None:
            self.replay(params)
        return params

    def tell(self, number: int, score: float | None) -> None:
        """Record the score of a proposal.

        Parameters
        ----------
        number : int
            The proposal's index in `proposals`.
        score : float or None
            Higher is better. None and NaN mean that the trial failed.
        """
        if not 0 <= number < len(self.proposals):
            raise ValueError(f"There is no proposal number {number}: {len(self.proposals)} have been made.")
        self.scores[number] = None if score is None or math.isnan(score) else float(score)

    def replay(self, params: Mapping[str, Any]) -> None:
        """Add a stored point as the next proposal, to resume a search. It may lie outside the space."""
        self.proposals.append(dict(params))
        self._seen.add(self.space.key(params))

    def hint(self, params: Mapping[str, Any], score: float) -> None:
        """Record a score that came without a trial, such as that of a booster's first 50 rounds.

        `GP` and `TPE` learn from it. The point may still be proposed.
        """
        key = self.space.key(params)
        # Keeping the higher of two scores makes the order of hints irrelevant.
        if math.isfinite(score) and (key not in self.hints or score > self.hints[key][1]):
            self.hints[key] = (dict(params), float(score))

    def is_new(self, params: Mapping[str, Any]) -> bool:
        """Tell whether a point has not been proposed yet."""
        return self.space.key(params) not in self._seen

    def has_key(self, key: Hashable) -> bool:
        """Tell whether the point with this `space.key` has been proposed."""
        return key in self._seen

    def derived(self, name: str, build: Callable[[], T]) -> T:
        """Return `build()`, cached under `name` for later proposals.

        The cache is empty after a resume, so use it only to save time. It must never change a proposal.
        """
        if name not in self._derived:
            self._derived[name] = build()
        return cast(T, self._derived[name])

    def next_new(self, name: str, make_points: Callable[[], Iterator[Params]]) -> Params | None:
        """Return the next point of a fixed sequence that has not been proposed, or None at its end.

        The iterator from `make_points()` is cached under `name`. It moves past the point that is
        returned, so the caller must propose that point.
        """
        return next(filter(self.is_new, self.derived(name, make_points)), None)

    def _propose(self) -> Params | None:
        for _ in range(_PROPOSE_ATTEMPTS):
            params = self.searcher.propose(self)
            if params is None or self.is_new(params):
                return params
        return self._any_new_point()

    def _any_new_point(self) -> Params | None:
        """Draw from the infinite branches. Failing that, go through all points of the finite ones."""
        branches = self.space.branches
        infinite = self.derived("infinite", lambda: [one for one in branches if branch_size(one) is None])
        if infinite:
            for _ in range(_RANDOM_ATTEMPTS):
                params = random_point(infinite[self.rng.integers(len(infinite))], self.rng)
                if self.is_new(params):
                    return params
        return self.next_new("remaining", lambda: shuffled_points(branches, self.problem.seed))

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the cache, and the points' keys, which are valid only within one process."""
        return {**vars(self), "_derived": {}, "_seen": set(), "hints": list(self.hints.values())}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._seen = set(map(self.space.key, self.proposals))
        self.hints = {self.space.key(params): (params, score) for params, score in state["hints"]}
