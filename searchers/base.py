"""The ask/tell contract: a `Searcher` is settings, and a `Study` is one search's history."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar, cast

import numpy as np

from searchers.dimensions import is_integer
from searchers.space import Params, Space, branch_size, point_at
from searchers.walk import scattered

T = TypeVar("T")

_ATTEMPTS = 8
_ENDLESS_ATTEMPTS = 200


@dataclass(frozen=True)
class Problem:
    """What to search.

    `first` are points to try before any other. `cost` guesses a point's relative cost from its
    parameters alone, so that model-based searchers can try cheap points before dear ones.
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
    """A search strategy's settings. It holds no history, so one instance serves many searches.

    A subclass writes `propose`, and sets `adaptive = False` if it never reads scores.
    """

    adaptive: ClassVar[bool] = True

    def start(self, problem: Problem) -> "Study":
        """Begin a search with an empty history."""
        return Study(self, problem)

    @abstractmethod
    def propose(self, study: "Study") -> Params | None:
        """Return the next point, or None to end the search.

        Use nothing but the study, with `study.rng` for chance, and the search repeats and
        resumes exactly. After a point that is not new this is called again a few times, and
        then a new random point is taken.
        """

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value!r}" for name, value in vars(self).items())
        return f"{type(self).__name__}({settings})"


class Study:
    """One search: its proposals and their scores, higher being better.

    `proposals` is a list by number. `scores` maps the numbers told so far to a score, or to
    None for a failure; the other proposals are pending. `hints` holds (point, score) by key.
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
        self._first = [self.space.own(params) for params in problem.first]

    @property
    def size(self) -> int | None:
        """The most points that this study can propose, or None if there is no end to them."""
        outside = {self.space.key(params) for params in self._first if not self.space.contains(params)}
        return None if self.space.size is None else self.space.size + len(outside)

    @property
    def rng(self) -> np.random.Generator:
        """The random generator of the next proposal, seeded by the problem's seed and its number."""
        if self._rng is None:
            self._rng = np.random.default_rng((len(self.proposals), 1, self.problem.seed))
        return self._rng

    def ask(self) -> Params | None:
        """Return proposal number `len(proposals)`, which is never a repeat, or None at the end."""
        self._rng = None
        params = self.next_new("first", lambda: iter(self._first)) if self._first else None
        if params is None:
            params = self._propose()
        if params is not None:
            self.replay(params)
        return params

    def replay(self, params: Mapping[str, Any]) -> None:
        """Register a stored proposal under the next number. It may lie outside the space."""
        self.proposals.append(dict(params))
        self._seen.add(self.space.key(params))

    def tell(self, number: int, score: float | None) -> None:
        """Record a proposal's score. None and NaN mean that it failed."""
        if not 0 <= number < len(self.proposals):
            raise ValueError(f"There is no proposal number {number}: {len(self.proposals)} have been made.")
        self.scores[number] = None if score is None or math.isnan(score) else float(score)

    def hint(self, params: Mapping[str, Any], score: float) -> None:
        """Record the score of a point that is not a trial. It may still be proposed."""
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
        """Keep `build()` for the life of the study. It must only save time, never change a proposal."""
        if name not in self._derived:
            self._derived[name] = build()
        return cast(T, self._derived[name])

    def next_new(self, name: str, walk: Callable[[], Iterator[Params]]) -> Params | None:
        """Return the first new point of a fixed walk, which the caller must then propose."""
        return next(filter(self.is_new, self.derived(name, walk)), None)

    def _propose(self) -> Params | None:
        for _ in range(_ATTEMPTS):
            params = self.searcher.propose(self)
            if params is None or self.is_new(params):
                return params
        return self._any_new()

    def _any_new(self) -> Params | None:
        """Find a new point in a crowded space: by chance where it is endless, else by walking it."""
        branches = self.space.branches
        endless = self.derived("endless", lambda: [one for one in branches if branch_size(one) is None])
        for _ in range(_ENDLESS_ATTEMPTS if endless else 0):
            branch = endless[self.rng.integers(len(endless))]
            params = point_at(branch, self.rng.random(len(branch)).tolist())
            if self.is_new(params):
                return params
        return self.next_new("rest", lambda: scattered(branches, np.random.default_rng(self.problem.seed)))

    def __getstate__(self) -> dict[str, Any]:
        """Leave out what is derived, and the keys, which hold only within one process."""
        return {**vars(self), "_derived": {}, "_seen": set(), "hints": list(self.hints.values())}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._seen = set(map(self.space.key, self.proposals))
        self.hints = {self.space.key(params): (params, score) for params, score in state["hints"]}
