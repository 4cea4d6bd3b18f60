"""From a checked sweep description to the data and estimators that `sweep` takes."""

from dataclasses import dataclass

from sklearn.pipeline import Pipeline

from orchestrator.cli.building.automatic import choose_models
from orchestrator.cli.building.datasets import Dataset, build_dataset
from orchestrator.cli.building.models import PREPARE, Model, build_model, task_of_model
from orchestrator.cli.building.objects import allow_imports_from
from orchestrator.cli.building.preprocessing import describe_preprocessing
from orchestrator.cli.errors import InputError, listed, quoted
from orchestrator.cli.sweep_file.schema import DataSpec, SweepSpec


@dataclass(frozen=True)
class Problem:
    """One data set and the models to try on it. Preprocessing names columns, so each has its own."""

    data: Dataset
    models: list[Model]


def build(spec: SweepSpec) -> list[Problem]:
    """Import what the sweep names, read its tables, and make its estimators. Nothing is tuned yet."""
    allow_imports_from(spec.folder)
    return [_problem(spec, table) for table in spec.data]


def _problem(spec: SweepSpec, table: DataSpec) -> Problem:
    given = {name: model for name, model in (spec.models or {}).items() if name in (table.models or [name])}
    tasks = {name: task_of_model(name, model) for name, model in given.items()}
    stated = set(tasks.values()) - {None}
    data = build_dataset(spec, table, stated.pop() if len(stated) == 1 else None)
    unfit = [name for name, task in tasks.items() if task not in (None, data.task)]
    if given and len(unfit) == len(given):
        raise InputError(
            f"data set {quoted(data.name)}: {quoted(data.y.name)} calls for {data.task}, "
            "and no model is for that. Change the estimators, or set `task`."
        )
    if unfit:
        data.notes.append(f"Skipped, as not for {data.task}: {listed(unfit)}.")
    chosen = {name: model for name, model in given.items() if name not in unfit} or choose_models(data)
    models = [build_model(name, model, data, spec) for name, model in chosen.items()]
    if any(
        isinstance(model.estimator, Pipeline) and PREPARE in model.estimator.named_steps for model in models
    ):
        data.notes.append(describe_preprocessing(data.X, data.n_classes))
    return Problem(data, models)
