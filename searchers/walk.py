"""Walks over every point of finite branches, in constant memory."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate

import numpy as np

from searchers.conditions import Branch
from searchers.space import Params, branch_size


def in_order(branches: Sequence[Branch]) -> Iterator[Params]:
    """Yield the points in the order of scikit-learn's `ParameterGrid`."""
    for branch in branches:
        names = sorted(branch)
        for index in range(branch_size(branch) or 0):
            yield _nth(branch, names, index)


def scattered(branches: Sequence[Branch], rng: np.random.Generator) -> Iterator[Params]:
    """Yield the points in strides that are long and coprime to their count, so each comes once."""
    starts = [0, *accumulate(branch_size(branch) or 0 for branch in branches)]
    total = starts[-1]
    offset, stride = int(rng.random() * total), int(rng.uniform(0.3, 0.7) * total) + 1
    while total and math.gcd(stride, total) != 1:
        stride += 1
    for step in range(total):
        index = (offset + step * stride) % total
        number = bisect_right(starts, index) - 1
        yield _nth(branches[number], list(branches[number]), index - starts[number])


def _nth(branch: Branch, names: list[str], index: int) -> Params:
    point = dict.fromkeys(names)
    for name in reversed(names):
        index, digit = divmod(index, branch[name].size or 1)
        point[name] = branch[name].nth(digit)
    return point
