"""A study's history as positions in the unit cube, which is what the models read."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

from searchers.base import Study
from searchers.space import Space

_MOST_HINTS = 60


@dataclass(frozen=True, order=True)
class Spot:
    """A point as its branch's number and its position along each dimension of that branch."""

    branch: int
    positions: tuple[float, ...]


def locate(space: Space, params: Mapping[str, Any]) -> Spot | None:
    """Return where a point lies, or None if it is outside the space."""
    number = space.branch_of(params)
    if number is None:
        return None
    return Spot(number, tuple(axis.position(params[name]) for name, axis in space.branches[number].items()))


@dataclass(frozen=True)
class History:
    """What is known, in an order that does not depend on the order of telling. Failures score -inf."""

    told: list[tuple[Spot, float]]
    hinted: list[tuple[Spot, float]]
    pending: list[Spot]


def read_history(study: Study) -> History:
    """Collect the study's points that lie in its space."""
    spots: list[Spot | None] = study.derived("spots", list)
    spots.extend(locate(study.space, params) for params in study.proposals[len(spots) :])
    told, pending = [], []
    for number, spot in enumerate(spots):
        if spot is not None and number in study.scores:
            score = study.scores[number]
            told.append((spot, -math.inf if score is None else score))
        elif spot is not None:
            pending.append(spot)
    return History(told, _best_hints(study, min(len(told), _MOST_HINTS)), pending)


def _best_hints(study: Study, limit: int) -> list[tuple[Spot, float]]:
    """Thin the hints out to `limit`, evenly by rank from the best, so that they cannot swamp the trials."""
    spots: dict[Hashable, Spot | None] = study.derived("hint spots", dict)
    hinted = []
    for key, (params, score) in study.hints.items():
        if key not in spots:
            spots[key] = locate(study.space, params)
        if (spot := spots[key]) is not None and not study.has_key(key):
            hinted.append((spot, score))
    hinted.sort(key=lambda hint: (-hint[1], hint[0]))
    return hinted[:: math.ceil(len(hinted) / limit)] if hinted and limit else []
