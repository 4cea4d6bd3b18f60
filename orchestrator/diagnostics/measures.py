"""Which metrics an assessment reports, and computing them from predictions that are made once."""

import warnings
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from math import nan
from typing import Any, NamedTuple

import numpy as np
from sklearn import config_context, metrics
from sklearn.base import is_regressor
from sklearn.metrics import get_scorer, make_scorer

from orchestrator.evaluation import scoring, sklearn_private
from orchestrator.evaluation.cache import safe_copy
from orchestrator.evaluation.quick_metrics import quick_score
from orchestrator.evaluation.steps import last_step
from orchestrator.inputs.scorers import members, metric_label, resolve_scorer, weights_for
from orchestrator.inputs.setup import CVSetup
from orchestrator.results.records import SINGLE


@dataclass
class Measure:
    scorer: Any
    #: Weights and other metadata, for all rows.
    params: Mapping[str, Any]
    #: Whether the user asked for it, and so should hear when it fails.
    wanted: bool
    #: Whether its quick formula has given scikit-learn's very number on these targets.
    proven: bool = False


def measures_of(setup: CVSetup, extra: Any, classes: Any) -> dict[str, Measure]:
    """The search's metrics, the deciding one first; those of `extra`; and the usual ones for the task."""
    own_params, weights = setup.metadata.score, setup.weights
    found = {setup.metric_label: Measure(None, {}, True)}
    for name, scorer in members(setup.scorer).items():
        found[setup.metric_label if name == SINGLE else name] = Measure(
            scorer, own_params.get(name, {}), True
        )
    if extra is not None:
        scorer = resolve_scorer(setup.estimator, extra)
        params = weights_for(scorer, weights)
        for name, member in members(scorer).items():
            label = metric_label(setup.estimator, extra) if name == SINGLE else name
            found.setdefault(label, Measure(member, params.get(name, {}), True))
    for name, scorer in _usual(setup.estimator, classes).items():
        found.setdefault(name, Measure(scorer, {} if weights is None else {"sample_weight": weights}, False))
    return found


def _usual(estimator: Any, classes: Any) -> dict[str, Any]:
    if is_regressor(estimator):
        return {
            "r2": get_scorer("r2"),
            "mae": make_scorer(metrics.mean_absolute_error),
            "rmse": make_scorer(metrics.root_mean_squared_error),
        }
    if classes is None:
        return {}
    usual = {name: get_scorer(name) for name in ("accuracy", "balanced_accuracy", "f1_macro")}
    return usual | {
        "mcc": get_scorer("matthews_corrcoef"),
        "roc_auc": get_scorer("roc_auc" if len(classes) == 2 else "roc_auc_ovr"),
        "log_loss": make_scorer(partial(metrics.log_loss, labels=classes), response_method="predict_proba"),
    }


class Answers(NamedTuple):
    """What was predicted for some rows, by method."""

    responses: Mapping[str, np.ndarray]
    classes: Any
    y: Any
    rows: np.ndarray
    #: The model and the rows' features; None where the responses come from several models.
    model: Any = None
    X: Any = None


def score_all(measures: Mapping[str, Measure], answers: Answers, X: Any, like: Any) -> dict[str, float]:
    """The metrics that apply; NaN for one that fails. `like` is a model of the kind that answered."""
    scores: dict[str, float] = {}
    for name, measure in measures.items():
        heard = measure.wanted and len(answers.rows) > 1
        params = sklearn_private.take_row_params(X, measure.params, answers.rows)
        try:
            with nullcontext() if heard else warnings.catch_warnings(action="ignore"):
                score = _score(measure, answers, params, like)
        except Exception as error:
            score = nan
            if heard:
                warnings.warn(f"{name} could not be computed on held-out rows: {error}", stacklevel=2)
        if score is not None:
            named = score if isinstance(score, dict) else {name: score}
            scores = {key: scoring.as_number(value, key) for key, value in named.items()} | scores
    return {name: scores[name] for name in (*measures, *scores) if name in scores}


def _score(measure: Measure, answers: Answers, params: Mapping[str, Any], like: Any) -> Any:
    """None where the answers do not hold what the metric needs."""
    scorer = measure.scorer
    if sklearn_private.calls_score_method(scorer):
        scorer = scoring.same_as_score_method(last_step(like)) or scorer
    methods = sklearn_private.response_methods(scorer)
    if method := next((name for name in methods if name in answers.responses), None):
        response, classes, y = answers.responses[method], answers.classes, answers.y
        plain = method == "predict" and not params
        quick = quick_score(scorer, y, response, classes is not None) if plain else None
        if quick is not None and measure.proven:
            return quick
        with config_context(skip_parameter_validation=True):
            score = scoring.score_response(scorer, method, safe_copy(response), classes, safe_copy(y), params)
        measure.proven |= quick is not None and quick == score
        return score
    if answers.model is None or (methods and not scoring.response_method(scorer, answers.model)):
        return None
    return scoring.call_scorer(scorer, answers.model, safe_copy(answers.X), safe_copy(answers.y), params)
