"""A fold's rows, sliced once, and the calls of `fit` on them, including the final refit."""

import time
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import get_tags

from orchestrator.evaluation.boosters import fit_and_stop
from orchestrator.evaluation.cache import copy_params, safe_copy
from orchestrator.evaluation.early_stopping import Validation
from orchestrator.evaluation.job import Job
from orchestrator.evaluation.scoring import FoldScorer
from orchestrator.evaluation.sklearn_private import count_rows, take_row_params, take_rows
from orchestrator.evaluation.steps import WHOLE, Step, build, limit_jobs
from orchestrator.evaluation.stopwatch import Times
from orchestrator.protocols import ArrayLike, Estimator, Params
from orchestrator.results.records import Rounds, Rows


class FoldRows(NamedTuple):
    """The positions of a fold's rows, by what they are used for."""

    train: Rows
    #: The test rows, then the training rows if those are scored too.
    scored: tuple[Rows, ...]
    #: The rows that early stopping holds out of `train`.
    validation: Rows | None = None


class FoldFeatures(NamedTuple):
    """A fold's `X`, as one step of a pipeline receives it. The first three fields match `FoldRows`."""

    train: ArrayLike
    scored: tuple[ArrayLike, ...] = ()
    validation: ArrayLike | None = None
    #: Identifies the fold and the steps so far in the cache.
    key: Hashable = None
    #: The steps so far, by name, and what they took, whether or not they came from the cache.
    fitted_steps: tuple[tuple[str, Any], ...] = ()
    times: Times = Times()
    #: Whether other fits may see `train`, so that each needs a copy.
    shared: bool = True

    def writable_train(self) -> Any:
        return safe_copy(self.train) if self.shared else self.train


class FoldTargets(NamedTuple):
    """A fold's `y` and metadata, which are the same for every step and candidate."""

    y: ArrayLike | None
    #: By step name, and under `WHOLE` for an estimator that is fitted whole.
    fit_params: Mapping[str, Params]
    #: One for each of `FoldRows.scored`.
    scorers: tuple[FoldScorer, ...] = ()
    validation_y: ArrayLike | None = None
    validation_params: Mapping[str, Params] = {}
    validation_scorer: FoldScorer | None = None


def fold_rows(job: Job, train: Rows, test: Rows | None) -> FoldRows:
    validation = None
    if job.early_stopping:
        train, validation = job.early_stopping.split(train, job.data.y)
    if test is None:
        return FoldRows(train, (), validation)
    return FoldRows(train, (test, train) if job.train_scores else (test,), validation)


def slice_features(X: ArrayLike, rows: FoldRows, pairwise: bool, key: Hashable = None) -> FoldFeatures:
    """A `pairwise` matrix, such as a precomputed kernel, keeps only the columns of the training rows."""

    def take(some: Rows) -> Any:
        return X[np.ix_(some, rows.train)] if pairwise else take_rows(X, some)

    train = take(rows.train)
    scored = tuple(train if some is rows.train else take(some) for some in rows.scored)
    validation = None if rows.validation is None else take(rows.validation)
    return FoldFeatures(train, scored, validation, key)


def slice_targets(job: Job, rows: FoldRows) -> FoldTargets:
    X, y = job.data.X, job.data.y
    all_params = {WHOLE: job.fit_params, **(job.step_params or {})}

    def take(some: Rows) -> tuple[Any, dict[str, Params]]:
        params: dict[str, Params] = {
            name: take_row_params(X, each, some) for name, each in all_params.items()
        }
        return None if y is None else take_rows(y, some), params

    def scorer(some: Rows) -> FoldScorer:
        return FoldScorer.for_rows(job.scoring.metrics, X, y, some)

    validation = () if rows.validation is None else (*take(rows.validation), scorer(rows.validation))
    return FoldTargets(*take(rows.train), tuple(map(scorer, rows.scored)), *validation)


def fit_transformer(
    job: Job, name: str, model: Any, features: FoldFeatures, targets: FoldTargets
) -> FoldFeatures:
    """Fit a step before the last. Returns the training and validation rows as the next step receives them."""
    start = time.perf_counter()
    reseed(job)
    X, y, params = features.writable_train(), safe_copy(targets.y), copy_params(targets.fit_params[name])
    if hasattr(model, "fit_transform"):
        X = model.fit_transform(X, y, **params)
    else:
        X = model.fit(X, y, **params).transform(X)
    validation = None if features.validation is None else model.transform(safe_copy(features.validation))
    return FoldFeatures(
        X,
        validation=validation,
        fitted_steps=(*features.fitted_steps, (name, model)),
        times=features.times.plus(Times(fit=time.perf_counter() - start)),
    )


def fit_final(
    job: Job, name: str, model: Estimator, features: FoldFeatures, targets: FoldTargets
) -> Rounds | None:
    """Fit a pipeline's last step, or a whole estimator. Returns the rounds of any early stopping."""
    X, y, params = features.writable_train(), safe_copy(targets.y), copy_params(targets.fit_params[name])
    reseed(job)
    if not job.early_stopping or not targets.validation_scorer:
        _fit(model, name, X, y, params)
        return None
    validation = Validation(
        safe_copy(features.validation),
        targets.validation_y,
        targets.validation_params[name],
        job.early_stopping,
        next((metric for metric in job.scoring.metrics if metric.name == job.early_stopping.metric), None),
        targets.validation_scorer,
    )
    rounds = fit_and_stop(model, X, y, params, validation)
    return rounds.within(name) if rounds and name != WHOLE else rounds


def _fit(model: Estimator, name: str, X: ArrayLike, y: ArrayLike | None, params: Params) -> None:
    if y is None and name == WHOLE:
        model.fit(X, **params)
    else:
        model.fit(X, y, **params)


def reseed(job: Job) -> None:
    """Start a fit of a seeded job from the same state of numpy's global generator, wherever it runs."""
    if job.seed is not None:
        np.random.seed(job.seed)


def generator_state() -> tuple[int, int]:
    """Changes with every draw from numpy's global generator."""
    state = np.random.get_state(legacy=False)["state"]
    return int(state["key"][0]), state["pos"]


def drew_random_numbers(model: Estimator, state_before: object) -> bool:
    """Whether a fit may have been random, given the `generator_state` before it."""
    if generator_state() != state_before:
        return True
    # Other libraries' unseeded steps may draw from the system, which no generator's state would show.
    return getattr(model, "random_state", 0) is None and not type(model).__module__.startswith("sklearn.")


def refit(job: Job, params: Params, cpus: int | None) -> Any:
    """The final model. To choose a cut-off, the candidate is first fitted on each fold again."""
    if (rule := job.threshold) is None:
        return _refit_plainly(job, params, cpus)
    X, tested, scores = job.data.X, [np.empty(0, int)], [np.empty(0)]
    for split in job.splits:
        model = _refit_plainly(replace(job, refit_rows=split.train), params, cpus)
        if len(model.classes_) == 2:  # An early fold of a series may not have seen the rare class.
            features = slice_features(
                X, FoldRows(split.train, (split.test,)), get_tags(model).input_tags.pairwise
            )
            tested.append(split.test)
            scores.append(rule.scores(model, features.scored[0]))
    rows = np.concatenate(tested)
    y, metadata = np.ravel(job.data.y)[rows], take_row_params(X, rule.params, rows)
    return rule.apply(_refit_plainly(job, params, cpus), y, np.concatenate(scores), metadata)


def _refit_plainly(job: Job, params: Params, cpus: int | None) -> Any:
    """The chosen candidate, fitted on the job's final rows, with the user's own `n_jobs` back in place."""
    model = build(Step(WHOLE, job.estimator, params), job.seed)
    limited = limit_jobs(model, cpus) if cpus else []
    if job.sklearn_compatible and job.refit_rows is None and not job.early_stopping:
        # As in scikit-learn, the user's own fit parameters see this fit, such as a callback that records it.
        _fit(model, WHOLE, safe_copy(job.data.X), safe_copy(job.data.y), job.fit_params)
    else:
        fit_final(job, WHOLE, model, *_refit_data(job, model))
    for part, original in limited:
        part.set_params(**original)
    return model


def _refit_data(job: Job, model: Estimator) -> tuple[FoldFeatures, FoldTargets]:
    """Where folds have found the rounds, those are among the parameters, and no rows are held out."""
    X = job.data.X
    if job.splits:
        job = replace(job, early_stopping=None)
    if job.refit_rows is None and not job.early_stopping:
        return FoldFeatures(X), FoldTargets(job.data.y, {WHOLE: dict(job.fit_params)})
    train = np.arange(count_rows(X)) if job.refit_rows is None else job.refit_rows
    rows = fold_rows(job, train, test=None)
    features = slice_features(X, rows, get_tags(model).input_tags.pairwise)
    return features._replace(shared=False), slice_targets(job, rows)
