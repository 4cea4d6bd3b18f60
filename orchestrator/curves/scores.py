"""Scores by point and fold, and the scores of chance and of perfection that give them a scale."""

import warnings
from collections.abc import Sequence
from math import nan
from typing import Any

import numpy as np
from sklearn.base import is_regressor
from sklearn.dummy import DummyClassifier, DummyRegressor

from orchestrator.evaluation.scoring import is_builtin
from orchestrator.evaluation.sklearn_private import calls_score_method, metric_function, settings, take_rows
from orchestrator.inputs.setup import CVSetup
from orchestrator.results.records import Rows, Split
from orchestrator.results.result import Result


def score_matrix(result: Result, part: str, count: int) -> np.ndarray:
    """A row for each of `count` candidates; NaN where a fold failed or has not run. Pooled: one column."""
    about, folds = result.about, result.folds
    if about.pooled and part == "test":
        pooled = np.full((count, 1), nan)
        pooled[result.trials["trial"].to_numpy(), 0] = result.scores
        return pooled
    scores = np.full((count, about.n_splits), nan)
    scores[folds["trial"].to_numpy(), folds["fold"].to_numpy()] = folds[f"{part}_{about.metric}"].to_numpy()
    return scores


def score_columns(test: np.ndarray, train: np.ndarray) -> dict[str, Any]:
    """The columns that both kinds of curve have."""
    columns: dict[str, Any] = {}
    for part, scores in {"test": test, "train": train}.items():
        columns |= {f"mean_{part}_score": scores.mean(axis=1), f"std_{part}_score": scores.std(axis=1)}
    return columns | {"test_scores": test.tolist(), "train_scores": train.tolist()}


def chance_and_perfect(setup: CVSetup) -> Sequence[float]:
    """The scores of chance and of perfection, or nothing where the metric is not one that we know."""
    chance, scorer = dummy_score(setup), setup.deciding_scorer
    if not np.isfinite(chance):
        return ()
    # The label may be the user's own, so it is the scorer that tells a loss from a gain.
    is_loss = is_builtin(scorer) and (
        settings(scorer)[1] < 0 or metric_function(scorer).__name__.endswith(("_error", "_loss", "_deviance"))
    )
    return chance, 0.0 if is_loss else 1.0


def dummy_score(setup: CVSetup, split: Split | None = None) -> float:
    """The score of a model that ignores the features, on one fold or on all rows; NaN if it is not known."""
    y, scorer = setup.data.y, setup.deciding_scorer
    known = is_builtin(scorer) or (calls_score_method(scorer) and setup.metric_label in ("accuracy", "r2"))
    if y is None or not known or not (setup.classifier or is_regressor(setup.estimator)):
        return nan

    def part(rows: Rows) -> dict[str, Any]:
        weights = {} if setup.weights is None else {"sample_weight": take_rows(setup.weights, rows)}
        return {"X": np.zeros((len(rows), 1)), "y": take_rows(y, rows), **weights}

    centre = "median" if "absolute" in setup.metric_label else "mean"
    dummy = DummyClassifier() if setup.classifier else DummyRegressor(strategy=centre)
    train, test = (split.train, split.test) if split else (np.arange(setup.n_rows),) * 2
    try:
        with warnings.catch_warnings(action="ignore"):
            dummy.fit(**part(train))
            scored = part(test)
            if is_builtin(scorer):
                return float(scorer(dummy, scored.pop("X"), scored.pop("y"), **scored))
            return float(dummy.score(**scored))
    except (ValueError, AttributeError, TypeError):
        return nan
