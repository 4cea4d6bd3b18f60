"""A call's `tune_threshold` setting, applied to its job."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np
from sklearn.utils.multiclass import type_of_target

from orchestrator.evaluation.job import Job
from orchestrator.evaluation.sklearn_private import response_methods, take_rows
from orchestrator.evaluation.steps import WHOLE, Step, build, last_step
from orchestrator.evaluation.threshold import DEFAULT_CUTS, ThresholdRule
from orchestrator.inputs.scorers import positive_class
from orchestrator.inputs.setup import CVSetup
from orchestrator.protocols import Estimator, Params

_MOST_CHECKED = 200


def with_threshold(job: Job, setup: CVSetup, candidates: Iterable[Params]) -> Job:
    """The job of a search, whose final fit also chooses a cut-off if the config asks for that."""
    config, y = setup.config, setup.data.y
    if not config.tune_threshold:
        return job
    if not config.refit:
        raise ValueError("tune_threshold sets the cut-off of the refitted model, so it needs refit.")
    if not setup.classifier:
        raise ValueError(f"tune_threshold needs a classifier; got {type(last_step(job.estimator)).__name__}.")
    kind = "missing" if y is None else type_of_target(y)
    if kind != "binary" or len(labels := np.unique(y).tolist()) != 2:
        found = "of one class" if kind == "binary" else kind
        raise ValueError(f"tune_threshold needs two classes, and y is {found}. Leave it off.")
    if lacking := without_scores(job.estimator, candidates):
        raise ValueError(
            f"tune_threshold needs predict_proba or decision_function, which {lacking} lacks. Leave it off."
        )
    metric = next(each for each in job.scoring.metrics if each.name == setup.metric)
    scorer = metric.scorer_for(last_step(job.estimator))
    searched = y if job.refit_rows is None else take_rows(y, job.refit_rows)
    rule = ThresholdRule(
        positive=positive_class(scorer, np.ravel(searched), labels),
        metric=metric.name,
        scorer=scorer if "predict" in response_methods(scorer) else None,
        params=metric.params,
        direction=config.direction,
    )
    return replace(job, threshold=rule)


def without_scores(estimator: Estimator, candidates: Iterable[Params]) -> str | None:
    """The name of a model among the candidates that gives only labels, if there is one."""
    for params in islice(candidates, _MOST_CHECKED):
        with suppress(ValueError):  # A conditional parameter may not go with the other values.
            model = build(Step(WHOLE, estimator, params), None)
            if not any(hasattr(model, name) for name in DEFAULT_CUTS):
                return type(last_step(model)).__name__
    return None
