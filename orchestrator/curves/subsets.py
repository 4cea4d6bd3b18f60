"""The training rows at each size of a learning curve."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from orchestrator.inputs.setup import CVSetup
from orchestrator.inputs.splits import has_classes
from orchestrator.results.records import Rows, Split
from orchestrator.scheduling.race import in_time_order


def sizes_of(wanted: Any, splits: Sequence[Split]) -> list[int]:
    """Floats are shares of the smallest training fold, and integers are numbers of rows."""
    most, sizes = min(split.n_train for split in splits), np.asarray(wanted)
    shares = sizes.dtype.kind == "f"
    listed = sizes.ndim == 1 and sizes.size and sizes.dtype.kind in "fiu"
    if not listed or not ((sizes > 0) & (sizes <= (1 if shares else most))).all():
        raise ValueError(
            f"train_sizes must list shares above 0 and up to 1.0, or numbers of rows from 1 to {most:,}, "
            f"the smallest training fold; got {wanted!r}."
        )
    return sorted({max(int(size * most), 1) if shares else int(size) for size in sizes})


def subsets(setup: CVSetup, splits: Sequence[Split], sizes: Sequence[int]) -> list[list[Split]]:
    """By size and fold. Each holds the smaller ones, with the classes in proportion or the latest rows."""
    if in_time_order(splits):
        orders = [np.sort(split.train)[::-1] for split in splits]
    else:
        strata, rng = _strata(setup), np.random.default_rng(setup.seed or 0)
        orders = [_interleaved(rng.permutation(split.train), strata) for split in splits]
    pairs = [(split.train, split.test, order) for split, order in zip(splits, orders, strict=True)]
    return [[Split(train[np.isin(train, order[:n])], test) for train, test, order in pairs] for n in sizes]


def _strata(setup: CVSetup) -> Rows:
    if has_classes(setup.data.y, setup.classifier):
        return np.unique(np.ravel(setup.data.y), return_inverse=True)[1]
    return np.zeros(setup.n_rows, np.intp)


def _interleaved(rows: Rows, strata: Rows) -> Rows:
    """Each class spread evenly along the order, beginning with one row of each."""
    place, own = np.empty(len(rows)), strata[rows]
    for stratum in np.unique(own):
        members = own == stratum
        place[members] = np.linspace(0, 1, members.sum(), endpoint=False)
    return rows[np.argsort(place, kind="stable")]
