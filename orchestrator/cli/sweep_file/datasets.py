"""Build one data set of a sweep: read its table, and settle its task, folds and metrics."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn import model_selection
from sklearn.compose import ColumnTransformer
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import get_scorer, get_scorer_names

from orchestrator.cli.errors import InputError
from orchestrator.cli.sweep_file.objects import import_object, instantiate
from orchestrator.cli.sweep_file.schema import DataSpec, SplitterSpec, SweepSpec
from orchestrator.cli.tables.features import TableSchema, TrainingTable, read_for_training
from orchestrator.defaults.metrics import (
    Recommendation,
    TaskType,
    class_counts,
    recommend_scoring,
    task_of,
    with_positive,
)
from orchestrator.defaults.preprocessing import preprocessor
from orchestrator.drop_in import GridSearchCV
from orchestrator.protocols import ArrayLike, Scorer, Splitter
from orchestrator.search import SearchCV
from orchestrator.wording import counted, listed, quoted, suggestion

#: With this many groups in each class, chance balances the folds, and stratifying them is slow.
_PLENTY_OF_GROUPS = 500
#: Common abbreviations, used only to suggest the metric's real name.
_SHORT_NAMES = {
    "auc": "roc_auc",
    "rmse": "neg_root_mean_squared_error",
    "mse": "neg_mean_squared_error",
    "mae": "neg_mean_absolute_error",
    "mcc": "matthews_corrcoef",
}


@dataclass(frozen=True)
class PreparedDataset:
    """One table with everything that is needed to tune models on it."""

    name: str
    X: pd.DataFrame
    y: pd.Series
    task: TaskType
    groups: np.ndarray | None
    sample_weight: np.ndarray | None
    cv: Splitter
    #: Scorers, or scikit-learn's names for them, by metric. The first ranks the models.
    metrics: dict[str, Scorer | str]
    #: The automatic preprocessing, unfitted.
    preprocessing: ColumnTransformer
    schema: TableSchema
    #: Sentences that tell the user what was read and chosen.
    notes: list[str]
    #: By model. Each data set has its own, because the preprocessing names its columns.
    searches: dict[str, SearchCV | GridSearchCV] = field(default_factory=dict)


def build_dataset(spec: SweepSpec, data: DataSpec, models_task: TaskType | None) -> PreparedDataset:
    """Read a table and settle how models are scored on it. `models_task` is the task its models share."""
    columns = data.model_dump(include={"drop", "keep", "groups", "weights", "time"})
    table = read_for_training(spec.location(data), data.target, data, **columns)
    if data.time:
        table = _sorted_by_time(table)
    try:
        y, task = _target(table.roles["target"].rename(table.role_names["target"]), data.task, models_task)
        classes = class_counts(y) if task == "classification" else {}
        notes = [_summary(table.X, y, task, classes), *table.notes, *_class_notes(classes)]
        cv, groups = _folds(data.cv or spec.cv, table, y, task, spec.seed, notes)
        metrics = _metrics(data.scoring or spec.scoring, data.positive, y, list(classes), notes)
    except InputError as error:
        raise InputError(f"data set {quoted(data.label)}: {error}") from None
    return PreparedDataset(
        name=data.label,
        X=table.X,
        y=y,
        task=task,
        groups=groups,
        sample_weight=table.roles["weights"].to_numpy() if data.weights else None,
        cv=cv,
        metrics=metrics,
        preprocessing=preprocessor(table.X, len(classes) or None, spec.seed),
        schema=table.schema,
        notes=notes,
    )


def _sorted_by_time(table: TrainingTable) -> TrainingTable:
    order = table.roles["time"].argsort(kind="stable")
    X = table.X.iloc[order].reset_index(drop=True)
    roles = table.roles.iloc[order].reset_index(drop=True)
    return replace(table, X=X, roles=roles)


def _target(
    y: pd.Series, stated: TaskType | None, models_task: TaskType | None
) -> tuple[pd.Series, TaskType]:
    """The target in the type that its task needs, and the task: the stated one, the models', or a guess."""
    if y.nunique() < 2:
        raise InputError(f"the target is {listed(y[:1].tolist())} in every row. Choose another `target`.")
    numeric = y.dtype == float
    whole = numeric and bool((y % 1 == 0).all() and y.abs().max() < 2**53)
    repeats = y.nunique() <= len(y) / 2
    possible = {"regression": numeric, "classification": not numeric or (whole and repeats)}
    if stated:
        task = stated
    elif models_task and possible[models_task]:
        task = models_task
    else:
        task = task_of(y)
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


def _summary(X: pd.DataFrame, y: pd.Series, task: TaskType, classes: dict[Any, int]) -> str:
    into = f" into {len(classes)} classes ({listed(sorted(classes), 6)})" if classes else ""
    size = f"{counted(X.shape[1], 'feature')} and {counted(len(X), 'row')}"
    return f"{task.capitalize()} of {quoted(y.name)}{into}, from {size}."


def _class_notes(counts: dict[Any, int]) -> list[str]:
    """Warn of classes that may be typos or missing values, and of very rare ones."""
    spellings: dict[str, list[Any]] = {}
    for label in counts:
        spellings.setdefault(str(label).casefold(), []).append(label)
    notes = [f"{listed(same)} count as different classes." for same in spellings.values() if len(same) > 1]
    if blanks := [label for label in counts if str(label).casefold() in ("na", "n/a", "nan", "null", "?")]:
        notes.append(f"{listed(blanks)} counts as a class. If it means missing, list it in `na_values`.")
    if rare := [label for label, rows in counts.items() if rows < 5]:
        notes.append(f"Classes with under 5 rows, which make scores unsteady: {listed(rare)}.")
    return notes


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


def _folds(
    cv: int | SplitterSpec, table: TrainingTable, y: pd.Series, task: TaskType, seed: int, notes: list[str]
) -> tuple[Splitter, np.ndarray | None]:
    """The splitter, and the groups to pass to it."""
    group_name = table.role_names.get("groups")
    try:
        if isinstance(cv, SplitterSpec):
            splitter = _named_splitter(cv, table, seed)
            groups = table.roles["groups"].to_numpy() if group_name else None
        elif "time" in table.roles:
            splitter, groups = _time_folds(cv, table, notes)
        else:
            splitter, groups = _shuffled_folds(cv, table, y, task, seed, notes)
        _check_splitter(splitter, table.X, y, groups)
    except InputError as error:
        if group_name is None:
            raise
        raise InputError(
            f"{error} The groups are {quoted(group_name)}; `keep` stops an id from being those."
        ) from None
    return splitter, groups


def _time_folds(n_splits: int, table: TrainingTable, notes: list[str]) -> tuple[Splitter, np.ndarray | None]:
    if "groups" in table.roles:
        raise InputError("`time` and `groups` need different folds. Keep one, or name a splitter in `cv`.")
    name, times = quoted(table.role_names["time"]), table.roles["time"]
    notes.append(f"{n_splits} folds in the order of {name}, each trained on earlier rows only.")
    if times.is_unique:
        return model_selection.TimeSeriesSplit(n_splits), None
    # As groups, equal times also stay on one side of the hold-out and of the outer folds.
    return WholeTimesSplit(n_splits), times.factorize()[0]


def _shuffled_folds(
    n_splits: int, table: TrainingTable, y: pd.Series, task: TaskType, seed: int, notes: list[str]
) -> tuple[Splitter, np.ndarray | None]:
    stratified = task == "classification"
    if "groups" in table.roles:
        ids = table.roles["groups"]
        groups = ids.factorize(sort=True)[0]  # The splitters take quadratic time on text.
        stratified = stratified and ids.groupby(y).nunique().min() < _PLENTY_OF_GROUPS
        splitter = model_selection.StratifiedGroupKFold if stratified else model_selection.GroupKFold
        grouping = f", keeping each {quoted(table.role_names['groups'])} in one fold"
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


def _metrics(
    names: list[str] | None, positive: str | None, y: pd.Series, labels: list[Any], notes: list[str]
) -> dict[str, Scorer | str]:
    """The scorers for `scoring`, or a recommended one. `labels` are the classes, commonest first, if any."""
    label = None if positive is None else _positive_label(positive, labels)
    if names is not None:
        return {name.rpartition(".")[2]: _scorer(name, label, y, labels, notes) for name in names}
    best = recommend_scoring(y, positive=label, task="classification" if labels else "regression")
    if best.name == "neg_log_loss":
        # A stored sweep cannot change its metric, and a model added later may give no probabilities.
        best = Recommendation("roc_auc", "roc_auc", "The two classes are fairly balanced.")
    notes.append(f"The metric is {best.name}. {best.reason}")
    return {best.name: best.scoring if isinstance(best.scoring, str) else best}


def _positive_label(positive: str, labels: list[Any]) -> Any:
    if len(labels) != 2:
        raise InputError("`positive` names one of two classes, but the target has more values. Leave it out.")
    exact = [label for label in labels if str(label) == positive]
    matches = exact or [label for label in labels if str(label).casefold() == positive.casefold()]
    if not matches:
        raise InputError(f"`positive`: there is no class {quoted(positive)}. Choose from {listed(labels)}.")
    return matches[0]


def _scorer(name: str, positive: Any, y: pd.Series, labels: list[Any], notes: list[str]) -> Scorer | str:
    if "." in name:
        return _own_scorer(name)
    if name not in get_scorer_names():
        hint = suggestion(_SHORT_NAMES.get(name.lower(), name), get_scorer_names())
        raise InputError(f"`scoring`: {quoted(name)} is not a metric. {hint}")
    scorer: Scorer | str = name
    if len(labels) == 2:
        label = positive
        if label is None:
            label = 1 if set(labels) == {0, 1} else labels[-1]
        one_sided = with_positive(name, label)
        if repr(one_sided) != repr(get_scorer(name)):  # The metric depends on which class is positive.
            reason = f"{name} counts {quoted(label)} as the positive class; `positive` changes that."
            if positive is None:
                notes.append(reason)
            scorer = name if label == 1 else Recommendation(name, one_sided, reason)
    _check_scorer(name, scorer, y, labels)
    return scorer


def _own_scorer(path: str) -> Scorer:
    scorer: Scorer = import_object(path, "`scoring`")
    if not callable(scorer) or path.startswith("sklearn.metrics."):
        raise InputError(
            f"`scoring`: {path} is not a scorer. Give a metric's name, such as f1_macro, "
            "or your own function of (estimator, X, y)."
        )
    return scorer


def _check_scorer(name: str, scorer: Scorer | str, y: pd.Series, labels: list[Any]) -> None:
    """Score a constant prediction, to learn now whether the metric can judge this target."""
    rows = y.to_frame()
    dummy = DummyClassifier() if labels else DummyRegressor()
    try:
        with warnings.catch_warnings(action="ignore"):
            get_scorer(scorer)(dummy.fit(rows, y), rows, y)
    except (ValueError, TypeError, AttributeError):
        what = f"{len(labels)} classes" if labels else "a quantity"
        better = "f1_macro, accuracy or roc_auc_ovr" if labels else "r2"
        raise InputError(
            f"`scoring`: {name} cannot judge {quoted(y.name)}, read as {what}. Try {better}, or set `task`."
        ) from None
