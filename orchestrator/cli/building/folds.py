"""A data set's folds: shuffled, by group, in time order, or by the splitter that the file names."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import model_selection

from orchestrator.cli.building.objects import instantiate
from orchestrator.cli.errors import InputError
from orchestrator.cli.sweep_file.schema import SplitterSpec
from orchestrator.cli.tables.features import Table
from orchestrator.wording import quoted

#: With this many groups in each class, chance balances the folds, and stratifying them is slow.
_PLENTY_OF_GROUPS = 500


@dataclass
class WholeTimesSplit:
    """`TimeSeriesSplit` over the distinct times, which come as `groups`, so no time is on both sides."""

    n_splits: int

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Any, Any]]:
        times, codes = np.unique(groups, return_inverse=True)
        if len(times) <= self.n_splits:
            raise ValueError(
                f"{self.n_splits} folds in time order need {self.n_splits + 1} different times, "
                f"and the rows to split have {len(times)}."
            )
        for train, test in model_selection.TimeSeriesSplit(self.n_splits).split(times):
            yield np.flatnonzero(np.isin(codes, train)), np.flatnonzero(np.isin(codes, test))

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits


def folds(cv: int | SplitterSpec, table: Table, y: Any, classify: bool, seed: int) -> tuple[Any, Any]:
    """The splitter and its groups."""
    owner = table.roles.get("groups")
    try:
        if isinstance(cv, SplitterSpec):
            splitter, groups = _named(cv, table, seed), owner and table.others["groups"].to_numpy()
        elif "time" in table.roles:
            splitter, groups = _in_time_order(cv, table)
        else:
            splitter, groups = _shuffled(cv, table, y if classify else None, seed)
        _check(splitter, table.X, y, groups)
    except InputError as error:
        if owner is None:
            raise
        raise InputError(
            f"{error} The groups are {quoted(owner)}; `keep` stops an id from being those."
        ) from None
    return splitter, groups


def _in_time_order(count: int, table: Table) -> tuple[Any, Any]:
    if "groups" in table.roles:
        raise InputError("`time` and `groups` need different folds. Keep one, or name a splitter in `cv`.")
    name, times = quoted(table.roles["time"]), table.others["time"]
    table.notes.append(f"{count} folds in the order of {name}, each trained on earlier rows only.")
    if times.is_unique:
        return model_selection.TimeSeriesSplit(count), None
    # As groups, equal times also stay on one side of the hold-out and of the outer folds.
    return WholeTimesSplit(count), times.factorize()[0]


def _shuffled(count: int, table: Table, classes: Any, seed: int) -> tuple[Any, Any]:
    stratified, groups, together = classes is not None, None, ""
    if owner := table.roles.get("groups"):
        ids = table.others["groups"]
        # As numbers, since the splitters take quadratic time to compare words.
        groups, together = ids.factorize(sort=True)[0], f", keeping each {quoted(owner)} in one fold"
        stratified = stratified and bool(ids.groupby(classes).nunique().min() < _PLENTY_OF_GROUPS)
    table.notes.append(f"{count} shuffled{', stratified' * stratified} folds{together}.")
    splitter = getattr(model_selection, "Stratified" * stratified + "Group" * bool(owner) + "KFold")
    return splitter(count, shuffle=True, random_state=seed), groups


def _named(cv: SplitterSpec, table: Table, seed: int) -> Any:
    splitter, name = (
        instantiate(cv.splitter, cv.params, "cv.splitter", "cv.params"),
        f"cv.splitter: {cv.splitter}",
    )
    if not hasattr(splitter, "split"):
        raise InputError(f"{name} has no `split`. Try sklearn.model_selection.KFold.")
    shuffles = getattr(splitter, "shuffle", hasattr(splitter, "random_state"))
    if shuffles and getattr(splitter, "random_state", seed) is None:
        splitter.random_state = seed
    if type(splitter).__module__.startswith("sklearn."):
        if "time" in table.roles and not isinstance(splitter, model_selection.TimeSeriesSplit):
            raise InputError(f"{name} would train on the future. Use TimeSeriesSplit with `time`.")
        if (grouped := "groups" in table.roles) != ("Group" in type(splitter).__name__):
            fix = "ignores `groups`. Use a Group splitter" if grouped else "needs `groups`. Name that column"
            raise InputError(f"{name} {fix}, or give `cv` a number.")
    return splitter


def _check(splitter: Any, X: Any, y: Any, groups: Any) -> None:
    try:
        with warnings.catch_warnings(action="ignore"):
            empty = any(not len(test) for _, test in splitter.split(X, y, groups))
    except ValueError as error:
        raise InputError(f"`cv`: {str(error).rstrip('.')}. Use fewer folds, or more rows.") from None
    if empty:
        raise InputError("`cv`: a fold has no rows to test on. Use fewer folds, or more groups.")
