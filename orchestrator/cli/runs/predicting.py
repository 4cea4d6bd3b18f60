"""New rows through a stored model."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from orchestrator.cli.errors import InputError, listed, quoted, suggestion
from orchestrator.cli.runs.keepsakes import recall
from orchestrator.cli.runs.outputs import open_sweep
from orchestrator.cli.tables.features import read_like
from orchestrator.cli.tables.options import ReadOptions
from orchestrator.sweeps import SweepResult


def predictions(
    folder: Path,
    path: str,
    dataset: str | None,
    model: str | None,
    probabilities: bool,
    reading: Mapping[str, Any],
) -> tuple[Any, list[str]]:
    """A DataFrame with a row for each of the table's, and what the user should know about it."""
    result = _on_dataset(open_sweep(folder), dataset)
    standing = result.only()
    table = read_like(path, recall(folder, standing.name), _options(reading))
    name, estimator = _estimator(result, model)
    if probabilities and not hasattr(estimator, "predict_proba"):
        raise InputError(f"{quoted(name)} gives no probabilities. Name another with --model, or do without.")
    try:
        columns = {"prediction": np.ravel(estimator.predict(table.X))}
    except ValueError as error:
        if not (gaps := list(table.X.columns[table.X.isna().any()])):
            raise
        raise InputError(
            f"{quoted(name)} cannot take the missing values in {listed(gaps)}. "
            "Fill them, or tune it with `preprocess: true`."
        ) from error
    if probabilities:
        shares = zip(estimator.classes_, estimator.predict_proba(table.X).T, strict=True)
        columns |= {f"probability_{label}": share for label, share in shares}
    others = table.others.reindex(table.X.index)
    taken = {column: f"{column} (input)" for column in others if column in columns}
    notes = [f"Predicting {quoted(table.record['target'])} with {quoted(name)}.", *table.notes]
    if model is None and any(row["status"] == "unfinished" for row in standing.rows):
        notes.append("The sweep is unfinished; this is the best of the models that are complete.")
    return others.rename(columns=taken).assign(**columns), notes


def _on_dataset(result: SweepResult, dataset: str | None) -> SweepResult:
    names = list(result)
    if dataset is None and len(names) > 1:
        raise InputError(f"the sweep has several data sets. Name one with --dataset: {listed(names, 16)}.")
    if dataset is not None and dataset not in names:
        raise InputError(f"--dataset: there is no data set {quoted(dataset)}. {suggestion(dataset, names)}")
    return result[dataset or names[0]]


def _estimator(result: SweepResult, model: str | None) -> tuple[str, Any]:
    if model is not None and model not in result.searches:
        raise InputError(f"--model: there is no model {quoted(model)}. {suggestion(model, result.searches)}")
    try:
        name = model or result.best_model_
        return name, result.estimator(name)
    except ModuleNotFoundError as error:
        raise InputError(f"the model needs the module {error.name}, which is missing. Install it.") from error
    except ValueError as error:
        raise InputError(str(error)) from error


def _options(reading: Mapping[str, Any]) -> ReadOptions:
    try:
        return ReadOptions(**reading)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"--{first['loc'][0]}: {first['msg']}.") from None
