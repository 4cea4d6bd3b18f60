"""New rows through a stored model."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from orchestrator.cli.errors import InputError, as_input_error
from orchestrator.cli.program import echo_stderr
from orchestrator.cli.runs.folder import load_inputs, open_sweep
from orchestrator.cli.tables.features import read_for_prediction
from orchestrator.cli.tables.options import ReadOptions
from orchestrator.sweeps import SweepResult
from orchestrator.wording import listed, quoted, suggestion


def predictions(
    folder: Path, path: str, dataset: str | None, model: str | None, probabilities: bool, **reading: Any
) -> Any:
    """An Arrow table with a row for each of the given table's."""
    result = _on_dataset(open_sweep(folder), dataset)
    leaderboard = result.only()
    record = load_inputs(folder, leaderboard.name)
    name, estimator = _estimator(result, model)
    if probabilities and not hasattr(estimator, "predict_proba"):
        raise InputError(f"{quoted(name)} gives no probabilities. Name another with --model, or do without.")
    table = read_for_prediction(path, record, ReadOptions(**reading))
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
    echo_stderr("\n".join([f"Predicting {quoted(record['target'])} with {quoted(name)}.", *table.notes]))
    if model is None and any(row["status"] == "unfinished" for row in leaderboard.rows):
        echo_stderr("The sweep is unfinished; this is the best of the models that are complete.")
    others = {f"{key} (input)" if key in columns else key: cells for key, cells in table.others.items()}
    return pa.table(others | columns)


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
        with as_input_error():
            name = model or result.best_model_
            return name, result.estimator(name)
    except ModuleNotFoundError as error:
        raise InputError(f"the model needs the module {error.name}, which is missing. Install it.") from error
