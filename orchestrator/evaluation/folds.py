"""A fold's rows, sliced once, and private copies of them for each fit."""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np

from orchestrator.evaluation.cache import safe_copy
from orchestrator.evaluation.job import Job
from orchestrator.evaluation.sklearn_private import take_row_params, take_rows
from orchestrator.results.records import Rows


class FoldRows(NamedTuple):
    fit: Rows
    #: The test rows, then the training rows if those are scored too.
    scored: tuple[Rows, ...]
    #: The part of the training rows that early stopping watches.
    watched: Rows | None


class View(NamedTuple):
    """A fold's features, after some of a pipeline's steps."""

    key: Hashable
    X: Any
    queries: tuple[Any, ...]
    watched: Any = None
    fitted: tuple[tuple[str, Any], ...] = ()
    #: What it took to fit the steps so far.
    seconds: float = 0.0
    #: Whether no other fit will see `X`, so that this one needs no copy.
    expendable: bool = False

    def training_rows(self) -> Any:
        return self.X if self.expendable else safe_copy(self.X)


class Labels(NamedTuple):
    """Everything else that belongs to a fold's rows."""

    y: Any
    #: By step name; under "" for the estimator as a whole.
    fit_params: Mapping[str, Mapping[str, Any]]
    #: For each query: its targets, and each metric's parameters.
    targets: tuple[Any, ...]
    score_params: tuple[Mapping[str, Mapping[str, Any]], ...]
    watched_y: Any
    watched_params: Mapping[str, Mapping[str, Any]]
    #: Scores of predictions that have been seen on this fold.
    seen: dict[Hashable, float]


def rows_of(job: Job, train: Rows, test: Rows | None) -> FoldRows:
    fit, watched = job.early_stopping.cut(train, job.data.y) if job.early_stopping else (train, None)
    scored = () if test is None else (test, fit) if job.train_scores else (test,)
    return FoldRows(fit, scored, watched)


def slice_features(X: Any, rows: FoldRows, pairwise: bool, key: Hashable) -> View:
    def take(some: Rows) -> Any:
        return X[np.ix_(some, rows.fit)] if pairwise else take_rows(X, some)

    train = take(rows.fit)
    queries = tuple(train if some is rows.fit else take(some) for some in rows.scored)
    return View(key, train, queries, None if rows.watched is None else take(rows.watched))


def slice_labels(job: Job, rows: FoldRows) -> Labels:
    X, y = job.data.X, job.data.y

    def targets(some: Rows | None) -> Any:
        return None if y is None or some is None else take_rows(y, some)

    def params(by_name: Mapping[str, Mapping[str, Any]], some: Rows | None) -> dict[str, dict[str, Any]]:
        return {} if some is None else {name: take_row_params(X, p, some) for name, p in by_name.items()}

    fit_params = {"": job.fit_params, **(job.step_params or {})}
    score_params = {metric.name: metric.params for metric in job.scoring.metrics}
    return Labels(
        y=targets(rows.fit),
        fit_params=params(fit_params, rows.fit),
        targets=tuple(map(targets, rows.scored)),
        score_params=tuple(params(score_params, some) for some in rows.scored),
        watched_y=targets(rows.watched),
        watched_params=params(fit_params, rows.watched),
        seen={},
    )
