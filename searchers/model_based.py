"""What GP and TPE share: the initial design, the choice of branches, and the encoding of points."""

import math
from abc import abstractmethod
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from inspect import signature
from itertools import cycle, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from searchers.base import Problem, Searcher, Study
from searchers.dimensions import is_integer
from searchers.space import Branch, Params, Space, branch_size, point_at

Array = NDArray[np.float64]

_MIN_SCORES = 3
_MAX_HINTS = 60
_DESIGN_LENGTH = 4096
#: Sets the length of a perturbation's steps, as a share of a dimension's range.
_STEP_SCALE = 0.2


@dataclass(frozen=True, order=True)
class EncodedPoint:
    """A point as the models read it: its branch's number, and a position in [0, 1] for each dimension."""

    branch: int
    positions: tuple[float, ...]


@dataclass(frozen=True)
class Observations:
    """A study's points, encoded, in an order that does not depend on the order in which they were told."""

    #: The finished trials with their scores. A failure scores -inf.
    finished: list[tuple[EncodedPoint, float]]
    hinted: list[tuple[EncodedPoint, float]]
    pending: list[EncodedPoint]

    @property
    def finite_scores(self) -> list[float]:
        return [score for _, score in self.finished if math.isfinite(score)]


@dataclass(frozen=True, kw_only=True)
class ModelBasedSearcher(Searcher):
    """A searcher that spreads `n_initial` points over the space, and then follows a model of the scores.

    The initial design goes on until there are three scores that are not all equal.
    """

    n_initial: int | None = None

    def __post_init__(self) -> None:
        if self.n_initial is not None and not (is_integer(self.n_initial) and self.n_initial >= 1):
            raise ValueError(f"n_initial must be an integer, 1 or more, or None; got {self.n_initial!r}.")

    @abstractmethod
    def propose_from_model(self, study: Study, observed: Observations, branches: list[int]) -> Params:
        """Return the most promising point in one of the given branches."""

    def propose(self, study: Study) -> Params:
        observed = observations_of(study)
        n_initial = self.n_initial or _default_n_initial(study.space)
        scores = observed.finite_scores
        if len(study.proposals) >= n_initial and len(scores) >= _MIN_SCORES and len(set(scores)) > 1:
            branches = _eligible_branches(study, observed)
            if branches:
                return self.propose_from_model(study, observed, branches)
        params = study.next_new("design", lambda: _initial_design(study.problem, n_initial))
        return study.space.sample(study.rng) if params is None else params


def encode(space: Space, params: Mapping[str, Any]) -> EncodedPoint | None:
    """Encode a point, or return None if it is outside the space."""
    number = space.branch_of(params)
    if number is None:
        return None
    branch = space.branches[number]
    return EncodedPoint(number, tuple(dimension.position(params[name]) for name, dimension in branch.items()))


def observations_of(study: Study) -> Observations:
    """Encode the study's proposals and hints. Those outside its space are left out."""
    points: list[EncodedPoint | None] = study.derived("encoded proposals", list)
    points.extend(encode(study.space, params) for params in study.proposals[len(points) :])
    finished, pending = [], []
    for number, point in enumerate(points):
        if point is None:
            continue
        if number in study.scores:
            score = study.scores[number]
            finished.append((point, -math.inf if score is None else score))
        else:
            pending.append(point)
    return Observations(finished, _thinned_hints(study, min(len(finished), _MAX_HINTS)), pending)


def perturb(branch: Branch, centres: Array, count: int, rng: np.random.Generator) -> Array:
    """Return `count` rows of positions, each a random one of `centres` with some coordinates changed.

    An ordered dimension takes a normal step, and a categorical one is drawn again.
    """
    shape = (count, len(branch))
    start = centres[rng.integers(len(centres), size=count)]
    # Steps vary in length, but must be long enough to reach a discrete dimension's next value.
    spacing = np.array([1 / (dimension.size or np.inf) for dimension in branch.values()])
    steps = np.maximum(_STEP_SCALE * np.exp(rng.uniform(-2.5, 0.5, (count, 1))), 0.7 * spacing)
    ordered = np.array([dimension.ordered for dimension in branch.values()], dtype=bool)
    stepped = np.clip(start + steps * rng.normal(size=shape), 0, 1)
    changed = np.where(ordered, stepped, rng.random(shape))
    probability = rng.uniform(0.3, 1.2, (count, 1)) * np.where(ordered, 1, 0.4)
    return np.where(rng.random(shape) < probability, changed, start)


def _thinned_hints(study: Study, limit: int) -> list[tuple[EncodedPoint, float]]:
    """Keep at most `limit` hints, evenly spaced by rank from the best, so that they cannot swamp trials."""
    points: dict[Hashable, EncodedPoint | None] = study.derived("encoded hints", dict)
    hinted = []
    for key, (params, score) in study.hints.items():
        if key not in points:
            points[key] = encode(study.space, params)
        point = points[key]
        if point is not None and not study.has_key(key):
            hinted.append((point, score))
    if not hinted or not limit:
        return []
    hinted.sort(key=lambda hint: (-hint[1], hint[0]))
    return hinted[:: math.ceil(len(hinted) / limit)]


def _default_n_initial(space: Space) -> int:
    most_dimensions = max(sum(one.size != 1 for one in branch.values()) for branch in space.branches)
    return max(min(most_dimensions + 4, 12), min(3 * len(space.branches), 24))


def _eligible_branches(study: Study, observed: Observations) -> list[int]:
    """Return the branches that have points left. Every third proposal goes to a neglected one, if any.

    A model that has seen one poor point of a small branch would otherwise never go back to it.
    """
    tried = Counter(point.branch for point, _ in observed.finished)
    tried.update(point.branch for point in observed.pending)
    sizes = study.derived("sizes", lambda: [branch_size(one) or math.inf for one in study.space.branches])
    unfinished = [branch for branch, size in enumerate(sizes) if tried[branch] < size]
    n_proposals = len(study.proposals)
    neglected = [branch for branch in unfinished if tried[branch] < math.log2(n_proposals)]
    if neglected and n_proposals % 3 == 0:
        fewest = min(tried[branch] for branch in neglected)
        return [branch for branch in neglected if tried[branch] == fewest]
    return unfinished


def _initial_design(problem: Problem, n_initial: int) -> Iterator[Params]:
    """Yield a space-filling sequence that takes the branches in turn. Its start is sorted by cost."""
    branches = problem.space.branches
    order = np.random.default_rng(problem.seed).permutation(len(branches)).tolist()
    sequences = [_sobol_points(branches[number], (number, 2, problem.seed)) for number in order]
    points = map(next, cycle(sequences))
    start = list(islice(points, n_initial))
    yield from sorted(start, key=problem.cost) if problem.cost else start
    yield from islice(points, _DESIGN_LENGTH)


def _sobol_points(branch: Branch, seed: tuple[int, ...]) -> Iterator[Params]:
    """Yield a branch's centre, where users tend to put their best guess, then a scrambled Sobol sequence."""
    from scipy.stats.qmc import Sobol

    rng = np.random.default_rng(seed)
    yield point_at(branch, [0.5 if dimension.ordered else rng.random() for dimension in branch.values()])
    keyword = "rng" if "rng" in signature(Sobol).parameters else "seed"  # SciPy 1.15 renamed it.
    sequence = Sobol(max(len(branch), 1), **{keyword: rng})
    while True:
        for positions in sequence.random(16).tolist():
            yield point_at(branch, positions[: len(branch)])
