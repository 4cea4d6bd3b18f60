"""`orchestrator predict`, and what `run` stores in the folder to make it possible."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from orchestrator.cli.console import echo_stderr
from orchestrator.cli.errors import InputError, as_input_error
from orchestrator.cli.outputs import open_sweep
from orchestrator.cli.sweep_file.objects import allow_imports_from
from orchestrator.cli.tables.features import TableSchema, read_for_prediction
from orchestrator.cli.tables.options import ReadOptions
from orchestrator.results import files
from orchestrator.results.storage import Store, StoreReader, layout
from orchestrator.sweeps import SweepResult
from orchestrator.wording import listed, quoted, suggestion

#: In a sweep's folder: the summary that `save_inputs` writes, and the copies of the user's modules.
_INPUTS, _MODULES = "inputs", "modules"


def save_inputs(store: Store, project: Path, modules: list[Path], schemas: Mapping[str, TableSchema]) -> None:
    """Store each table's schema, and the user's modules under `project`, since a pickle only names them."""
    names = [module.relative_to(project).as_posix() for module in modules]
    for name in names:
        files.replace(store.folder / _MODULES / name, (project / name).read_bytes())
    store.save_json(_INPUTS, {"tables": schemas, "modules": names, "folder": str(project)})


def _load_inputs(folder: Path, dataset: str) -> TableSchema:
    """Make the user's modules importable again, and return the schema of a data set's table."""
    stored = StoreReader(folder)
    has_inputs = layout.summary_file(stored.folder, _INPUTS, "json").exists()
    inputs = stored.json(_INPUTS) if has_inputs else {"tables": {}}
    if dataset not in inputs["tables"]:
        raise InputError(
            f"{folder} was made from Python, and has no record of a table's columns. "
            "Use orchestrator.load(folder).best_estimator_."
        )
    if modules := inputs["modules"]:
        project, copies = Path(inputs["folder"]), stored.folder / _MODULES
        # A module may read files that lie beside it, so the originals are used while they are unchanged.
        unchanged = all(_content(project / name) == _content(copies / name) for name in modules)
        allow_imports_from(project if unchanged else copies)
    return dict(inputs["tables"][dataset])


def _content(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


def predict_table(
    folder: Path, path: str, dataset: str | None, model: str | None, probabilities: bool, **reading: Any
) -> pa.Table:
    """For each row of the table at `path`: its unused columns, then a stored model's prediction."""
    result = _select_dataset(open_sweep(folder), dataset)
    leaderboard = result.only()
    schema = _load_inputs(folder, leaderboard.name)
    name, estimator = _load_model(result, model)
    if probabilities and not hasattr(estimator, "predict_proba"):
        raise InputError(f"{quoted(name)} gives no probabilities. Name another with --model, or do without.")
    table = read_for_prediction(path, schema, ReadOptions(**reading))
    columns = {"prediction": _predict(name, estimator, table.X)}
    if probabilities:
        by_class = zip(estimator.classes_, estimator.predict_proba(table.X).T, strict=True)
        columns |= {f"probability_{label}": values for label, values in by_class}
    echo_stderr("\n".join([f"Predicting {quoted(schema['target'])} with {quoted(name)}.", *table.notes]))
    if model is None and any(row["status"] == "unfinished" for row in leaderboard.rows):
        echo_stderr("The sweep is unfinished; this is the best of the models that are complete.")
    unused = {f"{key} (input)" if key in columns else key: cells for key, cells in table.unused.items()}
    return pa.table(unused | columns)


def _predict(name: str, estimator: Any, X: pd.DataFrame) -> np.ndarray:
    try:
        return np.ravel(estimator.predict(X))
    except ValueError as error:
        incomplete = list(X.columns[X.isna().any()])
        if not incomplete:
            raise
        raise InputError(
            f"{quoted(name)} cannot take the missing values in {listed(incomplete)}. "
            "Fill them, or tune it with `preprocess: true`."
        ) from error


def _select_dataset(result: SweepResult, dataset: str | None) -> SweepResult:
    names = list(result)
    if dataset is None and len(names) > 1:
        raise InputError(f"the sweep has several data sets. Name one with --dataset: {listed(names, 16)}.")
    if dataset is not None and dataset not in names:
        raise InputError(f"--dataset: there is no data set {quoted(dataset)}. {suggestion(dataset, names)}")
    return result[dataset or names[0]]


def _load_model(result: SweepResult, model: str | None) -> tuple[str, Any]:
    """The name and fitted estimator of `model`, or else of the best model."""
    if model is not None and model not in result.searches:
        raise InputError(f"--model: there is no model {quoted(model)}. {suggestion(model, result.searches)}")
    try:
        with as_input_error():
            name = model or result.best_model_
            return name, result.estimator(name)
    except ModuleNotFoundError as error:
        raise InputError(f"the model needs the module {error.name}, which is missing. Install it.") from error
