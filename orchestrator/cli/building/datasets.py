"""Build one data set of a sweep: its table, task, folds and metric."""

import warnings
from dataclasses import dataclass
from typing import Any

from sklearn import model_selection

from orchestrator.advice.scoring import Task, class_counts, task_of
from orchestrator.cli.building.folds import WholeTimesSplit
from orchestrator.cli.building.metrics import scorers
from orchestrator.cli.building.objects import instance
from orchestrator.cli.errors import InputError, counted, listed, quoted
from orchestrator.cli.sweep_file.schema import DataSpec, Splitter, SweepSpec
from orchestrator.cli.tables.features import read_table


@dataclass(frozen=True)
class Dataset:
    """What a sweep needs to know about one table."""

    name: str
    X: Any
    y: Any
    groups: Any
    sample_weight: Any
    task: Task
    cv: Any
    in_time_order: bool
    """If so the rows are sorted by time, and a hold-out must be the last of them."""
    scoring: Any
    """A name or a scorer; for several metrics, a dict of those."""
    metric: str
    """The name of the metric that ranks."""
    record: dict[str, Any]
    """The feature columns, for `read_like`."""
    notes: list[str]

    @property
    def n_classes(self) -> int | None:
        """None for regression."""
        return int(self.y.nunique()) if self.task == "classification" else None


def build_dataset(spec: SweepSpec, data: DataSpec, models_task: Task | None = None) -> Dataset:
    """Read a table and settle how models are judged on it. `models_task` is what all its models are for."""
    roles = {"groups": data.groups, "weights": data.weights, "time": data.time}
    table = read_table(spec.location(data), data.target, data, drop=data.drop, keep=data.keep, **roles)
    X, others, notes = table.X, table.others, table.notes
    if data.time:
        order = others["time"].argsort(kind="stable")
        X, others = X.iloc[order].reset_index(drop=True), others.iloc[order].reset_index(drop=True)
    groups = others["groups"].to_numpy() if data.groups else None
    weights = others["weights"].to_numpy() if data.weights else None
    try:
        y, task = _target(others["target"].rename(table.record["target"]), data.task, models_task)
        notes.insert(0, _summary(X, y, task))
        notes += _class_notes(y) if task == "classification" else []
        cv = _splitter(data.cv or spec.cv, data, task, spec.seed, notes)
        if data.time and isinstance(data.cv or spec.cv, int) and not others["time"].is_unique:
            # As groups, equal times also stay on one side of the hold-out and of the outer folds.
            cv, groups = WholeTimesSplit(cv.n_splits), others["time"].factorize()[0]
        _check_splits(cv, X, y, groups)
        metrics = scorers(data.scoring or spec.scoring, data.positive, y, task, notes)
    except InputError as error:
        raise InputError(f"data set {quoted(data.label)}: {error}") from None
    metric = next(iter(metrics))
    scoring = metrics if len(metrics) > 1 else metrics[metric]
    return Dataset(
        data.label, X, y, groups, weights, task, cv, bool(data.time), scoring, metric, table.record, notes
    )


def _target(y: Any, stated: Task | None, models_task: Task | None) -> tuple[Any, Task]:
    if y.nunique() < 2:
        raise InputError(f"the target is {listed(y[:1].tolist())} in every row. Choose another `target`.")
    numeric = y.dtype == float
    whole = numeric and bool((y % 1 == 0).all() and y.abs().max() < 2**53)
    repeats = y.nunique() <= len(y) / 2
    possible = {"regression": numeric, "classification": not numeric or (whole and repeats), None: False}
    task = stated or (models_task if models_task and possible[models_task] else task_of(y))
    if task == "regression":
        if not numeric:
            raise InputError(f"`task` is regression, but the target has words: {listed(y.unique(), 3)}.")
        return y, task
    if not repeats:
        raise InputError(
            f"the target {quoted(y.name)} has {y.nunique():,} different values in {len(y):,} rows, "
            "too few rows for each class. Choose another `target`, or add rows."
        )
    return y.astype("int64") if whole else y.astype("str"), task


def _summary(X: Any, y: Any, task: Task) -> str:
    classes = f" into {y.nunique()} classes ({listed(sorted(y.unique().tolist()), 6)})"
    return (
        f"{task.capitalize()} of {quoted(y.name)}{classes if task == 'classification' else ''}, "
        f"from {counted(X.shape[1], 'feature')} and {counted(len(X), 'row')}."
    )


def _class_notes(y: Any) -> list[str]:
    counts = class_counts(y)
    spellings: dict[str, list[Any]] = {}
    for label in counts:
        spellings.setdefault(str(label).casefold(), []).append(label)
    notes = [f"{listed(same)} count as different classes." for same in spellings.values() if len(same) > 1]
    if blanks := [label for label in counts if str(label).casefold() in ("na", "n/a", "nan", "null", "?")]:
        notes.append(f"{listed(blanks)} counts as a class. If it means missing, list it in `na_values`.")
    if rare := [label for label, rows in counts.items() if rows < 5]:
        notes.append(f"Classes with under 5 rows, which make scores unsteady: {listed(rare)}.")
    return notes


def _splitter(cv: int | Splitter, data: DataSpec, task: Task, seed: int, notes: list[str]) -> Any:
    if isinstance(cv, Splitter):
        return _named_splitter(cv, data, seed)
    if data.time and data.groups:
        raise InputError("`time` and `groups` need different folds. Keep one, or name a splitter in `cv`.")
    if data.time:
        notes.append(f"{cv} folds in the order of {quoted(data.time)}, each trained on earlier rows only.")
        return model_selection.TimeSeriesSplit(cv)
    stratified = task == "classification"
    name = "Stratified" * stratified + "Group" * bool(data.groups) + "KFold"
    together = f", keeping each {quoted(data.groups)} in one fold" if data.groups else ""
    notes.append(f"{cv} shuffled{', stratified' * stratified} folds{together}.")
    return getattr(model_selection, name)(cv, shuffle=True, random_state=seed)


def _named_splitter(cv: Splitter, data: DataSpec, seed: int) -> Any:
    splitter = instance(cv.splitter, cv.params, "cv.splitter", "cv.params")
    if not hasattr(splitter, "split"):
        raise InputError(f"cv.splitter: {cv.splitter} has no `split`. Try sklearn.model_selection.KFold.")
    shuffles = getattr(splitter, "shuffle", hasattr(splitter, "random_state"))
    if shuffles and getattr(splitter, "random_state", seed) is None:
        splitter.random_state = seed
    if type(splitter).__module__.startswith("sklearn."):
        if data.time and not isinstance(splitter, model_selection.TimeSeriesSplit):
            raise InputError(
                f"cv.splitter: {cv.splitter} would train on the future. Use TimeSeriesSplit with `time`."
            )
        if bool(data.groups) != ("Group" in type(splitter).__name__):
            fix = (
                "ignores `groups`. Use a Group splitter"
                if data.groups
                else "needs `groups`. Name that column"
            )
            raise InputError(f"cv.splitter: {cv.splitter} {fix}, or give `cv` a number.")
    return splitter


def _check_splits(cv: Any, X: Any, y: Any, groups: Any) -> None:
    try:
        with warnings.catch_warnings(action="ignore"):
            empty = any(not len(test) for _, test in cv.split(X, y, groups))
    except ValueError as error:
        raise InputError(f"`cv`: {str(error).rstrip('.')}. Use fewer folds, or more rows.") from None
    if empty:
        raise InputError("`cv`: a fold has no rows to test on. Use fewer folds, or more groups.")
