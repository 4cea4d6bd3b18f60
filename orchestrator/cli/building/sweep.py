"""From a checked sweep description to its data sets and their searches."""

from orchestrator.cli.building.automatic import choose_models
from orchestrator.cli.building.datasets import PreparedDataset, build_dataset
from orchestrator.cli.building.models import PREPARE, build_search, task_of_model
from orchestrator.cli.building.objects import allow_imports_from
from orchestrator.cli.errors import InputError
from orchestrator.cli.sweep_file.schema import DataSpec, SweepSpec
from orchestrator.defaults.preprocessing import describe_preprocessing
from orchestrator.wording import listed, quoted


def build(spec: SweepSpec) -> list[PreparedDataset]:
    """Import what the sweep names, read its tables, and make its searches. Nothing is tuned yet."""
    allow_imports_from(spec.folder)
    return [_with_searches(spec, table) for table in spec.data]


def _with_searches(spec: SweepSpec, table: DataSpec) -> PreparedDataset:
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
    data.searches.update({name: build_search(name, model, data, spec) for name, model in chosen.items()})
    if any(PREPARE in getattr(search.estimator, "named_steps", ()) for search in data.searches.values()):
        data.notes.append(describe_preprocessing(data.prepare, data.X))
    return data
