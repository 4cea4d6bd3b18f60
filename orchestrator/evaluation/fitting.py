"""The calls to `fit` themselves, each on its own copy of the rows, and the final fit."""

import time
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.utils import get_tags

from orchestrator.evaluation import folds
from orchestrator.evaluation.cache import safe_copy
from orchestrator.evaluation.folds import Labels, View
from orchestrator.evaluation.job import Job
from orchestrator.evaluation.sklearn_private import count_rows
from orchestrator.evaluation.steps import Step, build, is_passthrough, limit_jobs


def fit_transformer(job: Job, name: str, model: Any, view: View, labels: Labels) -> View:
    """Fit a step before the last, and give the training rows as the next step sees them."""
    start = time.perf_counter()
    reseed(job)
    X, y, params = view.training_rows(), safe_copy(labels.y), safe_copy(labels.fit_params[name])
    if hasattr(model, "fit_transform"):
        X = model.fit_transform(X, y, **params)
    else:
        X = model.fit(X, y, **params).transform(X)
    watched = None if view.watched is None else model.transform(safe_copy(view.watched))
    seconds = view.seconds + time.perf_counter() - start
    return View(None, X, (), watched, (*view.fitted, (name, model)), seconds)


def fit_final(job: Job, name: str, model: Any, view: View, labels: Labels) -> None:
    """Fit a pipeline's last step, or a whole estimator if `name` is empty."""
    params = safe_copy(labels.fit_params[name])
    if job.early_stopping:
        params |= job.early_stopping.prepare(
            model, safe_copy(view.watched), labels.watched_y, labels.watched_params[name]
        )
    reseed(job)
    if labels.y is None and not name:
        model.fit(view.training_rows(), **params)
    else:
        model.fit(view.training_rows(), safe_copy(labels.y), **params)


def refit(job: Job, params: Mapping[str, Any], cpus: int | None) -> Any:
    """The chosen candidate, fitted on the job's final rows, with the user's own `n_jobs` back in place."""
    model = build(Step("", job.estimator, params), job.seed)
    limited = limit_jobs(model, cpus) if cpus else []
    view, labels = _final_rows(job, model)
    if job.early_stopping and job.step_params is not None:
        *before, (last_name, last) = model.steps
        for name, step in before:
            view = view if is_passthrough(step) else fit_transformer(job, name, step, view, labels)
        fit_final(job, last_name, last, view, labels)
    else:
        fit_final(job, "", model, view, labels)
    for part, former in limited:
        part.set_params(**former)
    return model


def _final_rows(job: Job, model: Any) -> tuple[View, Labels]:
    X = job.data.X
    if job.refit_rows is None and not job.early_stopping:
        return View(None, X, ()), Labels(job.data.y, {"": dict(job.fit_params)}, (), (), None, {}, {})
    rows = folds.rows_of(job, np.arange(count_rows(X)) if job.refit_rows is None else job.refit_rows, None)
    pairwise = get_tags(model).input_tags.pairwise
    return folds.slice_features(X, rows, pairwise, None)._replace(expendable=True), folds.slice_labels(
        job, rows
    )


def reseed(job: Job) -> None:
    if job.seed is not None:
        np.random.seed(job.seed)


def generator_state() -> tuple[int, int]:
    """Changes with every draw from numpy's global generator."""
    state = np.random.get_state(legacy=False)["state"]
    return int(state["key"][0]), state["pos"]


def has_own_randomness(model: Any) -> bool:
    """Other libraries' unseeded steps may draw from the system, which no generator's state would show."""
    return getattr(model, "random_state", 0) is None and not type(model).__module__.startswith("sklearn.")
