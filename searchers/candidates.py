"""Turn a model's wishes into a point that has not been proposed."""

from collections.abc import Callable, Iterator
from heapq import nlargest
from itertools import islice

import numpy as np

from searchers.base import Study
from searchers.conditions import Branch
from searchers.cube import History, Spot
from searchers.features import Array
from searchers.space import Params, point_at

Worth = Callable[[int, Array], Array]  # The acquisition at positions of one branch.
Pool = list[tuple[int, Array, Array]]  # For each branch: its number, positions and their worth.

_GLOBAL = 300
_LOCAL = 500
_RADIUS = 0.2
_LEADERS = 5
_NEARBY = 32
_MOST_BRANCHES = 6
_COSTED = 48
_THRIFTY_TRIALS = 30


def best_new_point(study: Study, history: History, branches: list[int], worth: Worth) -> Params:
    """Return the most promising point that has not been proposed."""
    rng = study.rng
    eligible = set(branches)
    known = [pair for pair in history.told + history.hinted if pair[0].branch in eligible]
    leaders = [spot for spot, _ in nlargest(_LEADERS, known, key=lambda pair: pair[1])]
    chosen = list(dict.fromkeys([spot.branch for spot in leaders] + rng.permutation(branches).tolist()))
    chosen = chosen[:_MOST_BRANCHES]
    pool = []
    for number in chosen:
        branch = study.space.branches[number]
        centres = np.array([spot.positions for spot in leaders if spot.branch == number])
        positions = rng.random((_GLOBAL // len(chosen), len(branch)))
        if len(centres):
            near = _around(branch, centres, _LOCAL * len(centres) // len(leaders), rng)
            positions = np.vstack([positions, near])
        pool.append((number, positions, worth(number, positions)))
    return _pick(study, pool)


def new_point_near(study: Study, spot: Spot) -> Params:
    """Return the point at a spot or, if that is a repeat, a new one close by or at least in its branch."""
    branch = study.space.branches[spot.branch]
    wanted = np.array([spot.positions])
    others = [_around(branch, wanted, _NEARBY, study.rng), study.rng.random((_NEARBY, len(branch)))]
    points = (point_at(branch, positions.tolist()) for positions in np.vstack([wanted, *others]))
    return next(filter(study.is_new, points), point_at(branch, spot.positions))


def _around(branch: Branch, centres: Array, count: int, rng: np.random.Generator) -> Array:
    """Move some coordinates of the centres, by steps of varied length; categories are drawn anew."""
    shape = (count, len(branch))
    start = centres[rng.integers(len(centres), size=count)]
    cells = np.array([1 / (axis.size or np.inf) for axis in branch.values()])
    steps = np.maximum(_RADIUS * np.exp(rng.uniform(-2.5, 0.5, (count, 1))), 0.7 * cells)
    ordered = np.array([axis.ordered for axis in branch.values()], dtype=bool)
    moved = np.where(ordered, np.clip(start + steps * rng.normal(size=shape), 0, 1), rng.random(shape))
    chance = rng.uniform(0.3, 1.2, (count, 1)) * np.where(ordered, 1, 0.4)
    return np.where(rng.random(shape) < chance, moved, start)


def _pick(study: Study, pool: Pool) -> Params:
    """Weigh the best candidates' worth against their cost, which matters less as the search goes on."""
    cost = study.problem.cost
    ranked = list(islice(_new_points(study, pool), _COSTED if cost else 1))
    if not ranked:
        return study.space.sample(study.rng)
    if cost is None:
        return ranked[0][0]
    thrift = 1 / (1 + len(study.proposals) / _THRIFTY_TRIALS)
    return max(ranked, key=lambda pair: pair[1] / max(cost(pair[0]), 1e-12) ** thrift)[0]


def _new_points(study: Study, pool: Pool) -> Iterator[tuple[Params, float]]:
    """Yield the candidates that are new, best first, each with its worth above the worst."""
    values = np.concatenate([part[2] for part in pool])
    owners = np.concatenate([np.full(len(part[2]), index) for index, part in enumerate(pool)])
    starts = np.searchsorted(owners, np.arange(len(pool)))
    for index in np.argsort(-values, kind="stable"):
        number, positions, _ = pool[owners[index]]
        params = point_at(study.space.branches[number], positions[index - starts[owners[index]]].tolist())
        if study.is_new(params):
            yield params, values[index] - values.min()
