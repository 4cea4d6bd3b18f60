"""What the model-based searchers share: a space-filling start, and a fair share for every branch."""

import math
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from inspect import signature
from itertools import count, islice

import numpy as np

from searchers.base import Problem, Searcher, Study
from searchers.conditions import Branch
from searchers.cube import History, read_history
from searchers.dimensions import is_integer
from searchers.space import Params, Space, branch_size, point_at

_FEWEST_SCORES = 3
_DESIGN_LENGTH = 4096


@dataclass(frozen=True, kw_only=True)
class Guided(Searcher):
    """A searcher that spreads `n_initial` points over the space, and then follows a model."""

    n_initial: int | None = None

    def __post_init__(self) -> None:
        if self.n_initial is not None and not (is_integer(self.n_initial) and self.n_initial >= 1):
            raise ValueError(f"n_initial must be an integer, 1 or more, or None; got {self.n_initial!r}.")

    @abstractmethod
    def follow_model(self, study: Study, history: History, branches: list[int]) -> Params:
        """Return the most promising point in one of the given branches."""

    def propose(self, study: Study) -> Params:
        history = read_history(study)
        n_initial = self.n_initial or _default_start(study.space)
        scores = [score for _, score in history.told if math.isfinite(score)]
        if len(study.proposals) >= n_initial and len(scores) >= _FEWEST_SCORES and len(set(scores)) > 1:
            branches = _eligible(study, history)
            if branches:
                return self.follow_model(study, history, branches)
        params = study.next_new("design", lambda: _design(study.problem, n_initial))
        return study.space.sample(study.rng) if params is None else params


def _default_start(space: Space) -> int:
    widest = max(sum(axis.size != 1 for axis in branch.values()) for branch in space.branches)
    return max(min(widest + 4, 12), min(3 * len(space.branches), 24))


def _eligible(study: Study, history: History) -> list[int]:
    """Return the branches with points left; every third time only a neglected one, if there is one.

    A model that has seen one poor point of a small branch would otherwise never go back to it.
    """
    tried = Counter(spot.branch for spot in [*(spot for spot, _ in history.told), *history.pending])
    sizes = study.derived("sizes", lambda: [branch_size(one) or math.inf for one in study.space.branches])
    unfinished = [number for number, size in enumerate(sizes) if tried[number] < size]
    number = len(study.proposals)
    neglected = [branch for branch in unfinished if tried[branch] < math.log2(number)]
    if neglected and number % 3 == 0:
        fewest = min(tried[branch] for branch in neglected)
        return [branch for branch in neglected if tried[branch] == fewest]
    return unfinished


def _design(problem: Problem, n_initial: int) -> Iterator[Params]:
    """Yield a space-filling sequence, with the cheaper of its first `n_initial` points first."""
    points = _round_robin(problem.space, problem.seed)
    start = list(islice(points, n_initial))
    yield from sorted(start, key=problem.cost) if problem.cost else start
    yield from islice(points, _DESIGN_LENGTH)


def _round_robin(space: Space, seed: int) -> Iterator[Params]:
    order = np.random.default_rng(seed).permutation(len(space.branches)).tolist()
    sequences = [_sobol(space.branches[number], (number, 2, seed)) for number in order]
    for turn in count():
        yield next(sequences[turn % len(sequences)])


def _sobol(branch: Branch, seed: tuple[int, ...]) -> Iterator[Params]:
    """Yield a branch's centre, where users tend to put their best guess, then a scrambled Sobol sequence."""
    from scipy.stats.qmc import Sobol

    rng = np.random.default_rng(seed)
    yield point_at(branch, [0.5 if axis.ordered else rng.random() for axis in branch.values()])
    keyword = "rng" if "rng" in signature(Sobol).parameters else "seed"  # SciPy 1.15 renamed it.
    sequence = Sobol(max(len(branch), 1), **{keyword: rng})
    while True:
        for positions in sequence.random(16).tolist():
            yield point_at(branch, positions[: len(branch)])
