"""Scores over all out-of-fold predictions together, for metrics that one small fold cannot support."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from orchestrator.evaluation.job import Job
from orchestrator.evaluation.scoring import FoldScorer, Metric, Predictor
from orchestrator.results.records import FoldPredictions


def predictions_to_pool(predictor: Predictor) -> FoldPredictions | None:
    """The responses that scoring a fold has needed, or None if the model gave none."""
    if not predictor.responses:
        return None
    responses = {method: _as_stored(response) for method, response in predictor.responses.items()}
    classes = predictor.classes(next(iter(responses)))
    return FoldPredictions(responses, None if classes is None else _as_stored(classes))


def _as_stored(values: Any) -> np.ndarray:
    """A copy of the type that storage gives back, so that a resumed search computes the very same scores.

    Storage keeps values without their type. Floats return as float64, and labels as whatever numpy infers.
    """
    array = np.asarray(values)
    return array.astype(np.float64, order="C") if array.dtype.kind == "f" else np.array(array.tolist())


def pooled_scores(job: Job, folds: Sequence[FoldPredictions]) -> tuple[dict[str, float], list[Exception]]:
    """The score of each metric that can be computed from the folds' predictions, and the others' errors."""
    rows = np.concatenate([split.test for split in job.splits])
    scorer = FoldScorer.for_rows(job.scoring.metrics, job.data.X, job.data.y, rows)
    known = [fold.classes for fold in folds if fold.classes is not None]
    classes = np.unique(np.concatenate(known)) if known else None
    scores: dict[str, float] = {}
    errors: list[Exception] = []
    for metric in job.scoring.metrics:
        try:
            result = scorer.score([metric], Predictor(None, given=_concatenate(folds, metric, classes)))
        except Exception as error:
            errors.append(error)
        else:
            scores |= result.scores
            errors += result.errors.values()
    return scores, errors


def _concatenate(folds: Sequence[FoldPredictions], metric: Metric, classes: Any) -> FoldPredictions:
    """The one response that a metric reads, for all the folds' rows."""
    method = Predictor(None, given=folds[0]).method_for(metric.scorer)
    if method is None:
        raise ValueError(f"the model did not give the predictions that {metric.name} needs.")
    if method == "predict_proba":
        parts = [pad_probabilities(fold.responses[method], fold.classes, classes) for fold in folds]
    else:
        parts = [fold.responses[method] for fold in folds]
    return FoldPredictions({method: np.concatenate(parts)}, classes)


def pad_probabilities(probabilities: np.ndarray, seen: Any, classes: np.ndarray) -> np.ndarray:
    """Probabilities with a column for each of `classes`: zero for those that the model has not `seen`."""
    if probabilities.ndim != 2 or len(seen) == len(classes):
        return probabilities
    padded = np.zeros((len(probabilities), len(classes)))
    padded[:, np.searchsorted(classes, seen)] = probabilities
    return padded
