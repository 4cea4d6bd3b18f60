"""Choose the splitter for a table, from its `cv` and its groups and time."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn import model_selection

from orchestrator.cli.errors import InputError
from orchestrator.cli.sweep_file.objects import instantiate
from orchestrator.cli.sweep_file.schema import SplitterSpec
from orchestrator.cli.tables.features import TrainingTable
from orchestrator.defaults.metrics import TaskType
from orchestrator.inputs.guards import GuardedFolds
from orchestrator.protocols import ArrayLike, Splitter
from orchestrator.wording import quoted

#: With this many groups in each class, chance balances the folds, and stratifying them is slow.
_PLENTY_OF_GROUPS = 500


@dataclass
class WholeTimesSplit:
    """`TimeSeriesSplit` over the distinct times, which come as `groups`, so that no time is on both sides.

    Stored fingerprints hold the names of this class and of its field.
    """

    n_splits: int

    def split(
        self, X: ArrayLike, y: ArrayLike | None = None, groups: Any = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        times, codes = np.unique(groups, return_inverse=True)
        if len(times) <= self.n_splits:
            raise ValueError(
                f"{self.n_splits} folds in time order need {self.n_splits + 1} different times, "
                f"and the rows to split have {len(times)}."
            )
        for train, test in model_selection.TimeSeriesSplit(self.n_splits).split(times):
            yield np.flatnonzero(np.isin(codes, train)), np.flatnonzero(np.isin(codes, test))

    def get_n_splits(self, X: object = None, y: object = None, groups: object = None) -> int:
        return self.n_splits


class MixedTimesSplit(WholeTimesSplit):
    """Skips a fold with one class on either side, on which a classifier cannot be fitted or ranked."""

    def split(
        self, X: ArrayLike, y: Any = None, groups: Any = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        classes = pd.factorize(np.ravel(y))[0]
        folds = [fold for fold in super().split(X, y, groups) if all(np.ptp(classes[rows]) for rows in fold)]
        if not folds:
            raise ValueError("no fold in time order has two classes among both its training and test rows.")
        return iter(folds)


def sorted_by_time(table: TrainingTable) -> TrainingTable:
    order = table.roles["time"].sort_values(kind="stable", na_position="first").index
    X = table.X.iloc[order].reset_index(drop=True)
    roles = table.roles.iloc[order].reset_index(drop=True)
    return replace(table, X=X, roles=roles)


def choose_folds(
    cv: int | SplitterSpec, table: TrainingTable, y: pd.Series, task: TaskType, seed: int, notes: list[str]
) -> tuple[Splitter, np.ndarray | None]:
    """The splitter, and the groups to pass to it."""
    group_name = table.role_names.get("groups")
    try:
        if isinstance(cv, SplitterSpec):
            splitter = _named_splitter(cv, table, seed)
            groups = table.roles["groups"].to_numpy() if group_name else None
        elif "time" in table.roles:
            splitter, groups = _time_folds(cv, table, task, notes)
        else:
            splitter, groups = _shuffled_folds(cv, table, y, task, seed, notes)
        _check_splitter(splitter, table.X, y, groups)
    except InputError as error:
        if table.found_time:
            name = quoted(table.role_names["time"])
            raise InputError(f"{error} The time is {name}; name it in `keep` or `drop` to shuffle.") from None
        if group_name is None:
            raise
        raise InputError(
            f"{error} The groups are {quoted(group_name)}; `keep` stops an id from being those."
        ) from None
    return splitter, groups


def _time_folds(
    n_splits: int, table: TrainingTable, task: TaskType, notes: list[str]
) -> tuple[Splitter, np.ndarray | None]:
    name, times = table.role_names["time"], table.roles["time"]
    sentence = f"{n_splits} folds in the order of {quoted(name)}, each trained on earlier rows only"
    if "groups" in table.roles:
        if (days := f"{name} (days)") not in table.X:
            raise InputError(
                "`time` and `groups` need different folds. Keep one, name a splitter in `cv`, "
                "or name a `time` of dates in `keep` too, to test on later rows of other groups."
            )
        notes.append(f"{sentence}, and tested on other values of {quoted(table.role_names['groups'])}.")
        folds = GuardedFolds(n_splits, time=days, mixed=task == "classification")
        return folds, table.roles["groups"].factorize()[0]
    # As groups, equal times also stay on one side of the hold-out and of the outer folds.
    ranks = times.factorize(use_na_sentinel=False)[0]
    if table.found_time and task == "classification":
        notes.append(f"{sentence}. Any with only one class to train or test on is skipped.")
        return MixedTimesSplit(n_splits), ranks
    notes.append(f"{sentence}.")
    if times.is_unique:
        return model_selection.TimeSeriesSplit(n_splits), None
    return WholeTimesSplit(n_splits), ranks


def _shuffled_folds(
    n_splits: int, table: TrainingTable, y: pd.Series, task: TaskType, seed: int, notes: list[str]
) -> tuple[Splitter, np.ndarray | None]:
    stratified = task == "classification"
    if "groups" in table.roles:
        ids = table.roles["groups"]
        groups = ids.factorize(sort=True)[0]  # The splitters take quadratic time on text.
        stratified = stratified and ids.groupby(y).nunique().min() < _PLENTY_OF_GROUPS
        splitter = model_selection.StratifiedGroupKFold if stratified else model_selection.GroupKFold
        name = table.role_names.get("groups")
        grouping = f", keeping {f'each {quoted(name)}' if name else 'the copies of a row'} in one fold"
    else:
        groups, grouping = None, ""
        splitter = model_selection.StratifiedKFold if stratified else model_selection.KFold
    kind = "shuffled, stratified" if stratified else "shuffled"
    notes.append(f"{n_splits} {kind} folds{grouping}.")
    return splitter(n_splits, shuffle=True, random_state=seed), groups


def _named_splitter(cv: SplitterSpec, table: TrainingTable, seed: int) -> Any:
    """Build and seed the file's splitter. One of scikit-learn's must suit the table's `time` and `groups`."""
    splitter = instantiate(cv.splitter, cv.params, "cv.splitter", "cv.params")
    name = f"cv.splitter: {cv.splitter}"
    if not hasattr(splitter, "split"):
        raise InputError(f"{name} has no `split`. Try sklearn.model_selection.KFold.")
    shuffles = getattr(splitter, "shuffle", hasattr(splitter, "random_state"))
    if shuffles and getattr(splitter, "random_state", seed) is None:
        splitter.random_state = seed
    if type(splitter).__module__.startswith("sklearn."):
        if "time" in table.roles and not isinstance(splitter, model_selection.TimeSeriesSplit):
            raise InputError(f"{name} would train on the future. Use TimeSeriesSplit with `time`.")
        has_groups = "groups" in table.roles
        if has_groups != ("Group" in type(splitter).__name__):
            fix = (
                "ignores `groups`. Use a Group splitter" if has_groups else "needs `groups`. Name that column"
            )
            raise InputError(f"{name} {fix}, or give `cv` a number.")
    return splitter


def _check_splitter(splitter: Splitter, X: pd.DataFrame, y: pd.Series, groups: np.ndarray | None) -> None:
    try:
        with warnings.catch_warnings(action="ignore"):
            empty = any(not len(test) for _, test in splitter.split(X, y, groups))
    except ValueError as error:
        raise InputError(f"`cv`: {str(error).rstrip('.')}. Use fewer folds, or more rows.") from None
    if empty:
        raise InputError("`cv`: a fold has no rows to test on. Use fewer folds, or more groups.")
