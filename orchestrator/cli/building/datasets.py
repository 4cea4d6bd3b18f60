"""Build one data set of a sweep: its table, task, folds and metric."""

from dataclasses import dataclass, field, replace
from typing import Any

from orchestrator.cli.building.folds import folds
from orchestrator.cli.building.metrics import scorers
from orchestrator.cli.errors import InputError
from orchestrator.cli.sweep_file.schema import DataSpec, SweepSpec
from orchestrator.cli.tables.features import read_for_training
from orchestrator.defaults.metrics import Task, class_counts, task_of
from orchestrator.defaults.preprocessing import preprocessor
from orchestrator.wording import counted, listed, quoted


@dataclass(frozen=True)
class PreparedDataset:
    """What a sweep needs to know about one table."""

    name: str
    X: Any
    y: Any
    groups: Any
    sample_weight: Any
    #: None for regression.
    n_classes: int | None
    cv: Any
    #: Scorers by name. The first ranks.
    metrics: dict[str, Any]
    #: The automatic preprocessing, unfitted.
    prepare: Any
    #: The feature columns, for `read_for_prediction`.
    record: dict[str, Any]
    notes: list[str]
    #: By name. Preprocessing names columns, so each data set has its own.
    searches: dict[str, Any] = field(default_factory=dict)

    @property
    def task(self) -> Task:
        return "classification" if self.n_classes else "regression"


def build_dataset(spec: SweepSpec, data: DataSpec, models_task: Task | None) -> PreparedDataset:
    """Read a table and settle how models are judged on it. `models_task` is what all its models are for."""
    named = data.model_dump(include={"drop", "keep", "groups", "weights", "time"})
    table = read_for_training(spec.location(data), data.target, data, **named)
    if data.time:
        order = table.others["time"].argsort(kind="stable")
        X, others = (frame.iloc[order].reset_index(drop=True) for frame in (table.X, table.others))
        table = replace(table, X=X, others=others)
    X, notes, weights = table.X, table.notes, table.others["weights"].to_numpy() if data.weights else None
    try:
        y, task = _target(table.others["target"].rename(table.roles["target"]), data.task, models_task)
        classes = class_counts(y) if task == "classification" else {}
        notes[:] = [_summary(X, y, task, classes), *notes, *_class_notes(classes)]
        cv, groups = folds(data.cv or spec.cv, table, y, bool(classes), spec.seed)
        metrics = scorers(data.scoring or spec.scoring, data.positive, y, list(classes), notes)
    except InputError as error:
        raise InputError(f"data set {quoted(data.label)}: {error}") from None
    prepare = preprocessor(X, n_classes := len(classes) or None, spec.seed)
    return PreparedDataset(
        data.label, X, y, groups, weights, n_classes, cv, metrics, prepare, table.record, notes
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


def _summary(X: Any, y: Any, task: Task, classes: dict[Any, int]) -> str:
    into = f" into {len(classes)} classes ({listed(sorted(classes), 6)})" if classes else ""
    size = f"{counted(X.shape[1], 'feature')} and {counted(len(X), 'row')}"
    return f"{task.capitalize()} of {quoted(y.name)}{into}, from {size}."


def _class_notes(counts: dict[Any, int]) -> list[str]:
    spellings: dict[str, list[Any]] = {}
    for label in counts:
        spellings.setdefault(str(label).casefold(), []).append(label)
    notes = [f"{listed(same)} count as different classes." for same in spellings.values() if len(same) > 1]
    if blanks := [label for label in counts if str(label).casefold() in ("na", "n/a", "nan", "null", "?")]:
        notes.append(f"{listed(blanks)} counts as a class. If it means missing, list it in `na_values`.")
    if rare := [label for label, rows in counts.items() if rows < 5]:
        notes.append(f"Classes with under 5 rows, which make scores unsteady: {listed(rare)}.")
    return notes
