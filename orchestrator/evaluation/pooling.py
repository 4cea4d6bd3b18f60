"""Scores over all out-of-fold predictions together, for metrics that one small fold cannot support."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from orchestrator.evaluation import sklearn_private
from orchestrator.evaluation.job import Job
from orchestrator.evaluation.scoring import as_number, score_response
from orchestrator.results.records import FoldPredictions


def pooled_scores(job: Job, folds: Sequence[FoldPredictions]) -> tuple[dict[str, float], list[Exception]]:
    """The score of each metric that can be computed from the folds' predictions, and the others' errors."""
    rows = np.concatenate([split.test for split in job.splits])
    y = sklearn_private.take_rows(job.data.y, rows)
    known = [fold.classes for fold in folds if fold.classes is not None]
    classes = np.unique(np.concatenate(known)) if known else None
    scores, errors = {}, []
    for metric in job.scoring.metrics:
        try:
            method = next(
                m for m in sklearn_private.response_methods(metric.scorer) if m in folds[0].responses
            )
            response = np.concatenate([_response(fold, method, classes) for fold in folds])
            params = sklearn_private.take_row_params(job.data.X, metric.params, rows)
            score = score_response(metric.scorer, method, response, classes, y, params)
            scores[metric.name] = as_number(score, metric.name)
        except Exception as error:
            errors.append(error)
    return scores, errors


def _response(fold: FoldPredictions, method: str, classes: Any) -> np.ndarray:
    response = fold.responses[method]
    return widen(response, fold.classes, classes) if method == "predict_proba" else response


def widen(probabilities: np.ndarray, known: Any, classes: np.ndarray) -> np.ndarray:
    """Probabilities with a column for each of `classes`; zero for those that the model never saw."""
    if probabilities.ndim != 2 or len(known) == len(classes):
        return probabilities
    wide = np.zeros((len(probabilities), len(classes)))
    wide[:, np.searchsorted(classes, known)] = probabilities
    return wide
