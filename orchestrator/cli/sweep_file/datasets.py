"""Build one data set of a sweep: read its table, and settle its task, folds and metrics."""

import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import get_scorer, get_scorer_names

from orchestrator.cli.errors import InputError
from orchestrator.cli.sweep_file.folds import choose_folds, sorted_by_time
from orchestrator.cli.sweep_file.objects import import_object
from orchestrator.cli.sweep_file.schema import DataSpec, SweepSpec
from orchestrator.cli.tables.features import TableSchema, read_for_training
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
from orchestrator.protocols import Scorer, Splitter
from orchestrator.search import SearchCV
from orchestrator.wording import counted, listed, quoted, suggestion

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
    folds = data.cv or spec.cv
    table = read_for_training(spec.location(data), data.target, data, guard=isinstance(folds, int), **columns)
    if "time" in table.roles:
        table = sorted_by_time(table)
    try:
        y, task = _target(table.roles["target"].rename(table.role_names["target"]), data.task, models_task)
        classes = class_counts(y) if task == "classification" else {}
        notes = [_summary(table.X, y, task, classes), *table.notes, *_class_notes(classes)]
        cv, groups = choose_folds(folds, table, y, task, spec.seed, notes)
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
