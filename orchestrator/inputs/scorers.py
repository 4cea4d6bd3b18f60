"""From `scoring=` to the metrics that workers compute."""

import warnings
from collections.abc import Collection, Mapping, Sequence
from difflib import get_close_matches
from inspect import signature
from typing import Any

import sklearn
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring, get_scorer, get_scorer_names
from sklearn.utils.metadata_routing import process_routing

from orchestrator.config import SearchConfig
from orchestrator.defaults.metrics import Recommendation, imbalance
from orchestrator.evaluation import sklearn_private
from orchestrator.evaluation.scoring import Metric, Scoring, is_builtin, same_as_score_method
from orchestrator.evaluation.steps import last_step
from orchestrator.protocols import ArrayLike, Estimator, Scorer
from orchestrator.results.records import SINGLE_METRIC, Split
from orchestrator.results.selection import OneStandardError

#: Metrics that have no value on a single row.
_NEED_SEVERAL_ROWS = ("r2_", "explained_variance", "d2_", "roc_auc", "average_precision")
#: Metrics that are a mean over rows, for which pooling leave-one-out folds would change nothing.
_MEANS_OVER_ROWS = ("accuracy_score", "mean_", "zero_one_loss", "hamming_loss")


def routing_enabled() -> bool:
    return bool(sklearn.get_config()["enable_metadata_routing"])


def resolve_scorer(estimator: Estimator, scoring: Any) -> Scorer:
    """scikit-learn's scorer, or its several-metric scorer, with a suggestion for a misspelt name."""
    scoring = scoring.scoring if isinstance(scoring, Recommendation) else scoring
    if isinstance(scoring, Mapping):
        scoring = {k: v.scoring if isinstance(v, Recommendation) else v for k, v in scoring.items()}
    several = scoring.values() if isinstance(scoring, dict) else scoring
    known = get_scorer_names()
    for name in several if isinstance(scoring, (dict, list, tuple, set)) else [scoring]:
        if isinstance(name, str) and name not in known:
            close = [f"neg_{name}"] if f"neg_{name}" in known else get_close_matches(name, known, n=2)
            guess = f" Did you mean {' or '.join(map(repr, close))}?" if close else ""
            raise ValueError(
                f"{name!r} is not a valid scoring value.{guess} sklearn.metrics.get_scorer_names() lists all."
            )
    scorer: Scorer = check_scoring(estimator, scoring)
    return scorer


def members(scorer: Scorer) -> dict[str, Scorer]:
    """Each metric's own scorer, by its name in the tables."""
    return sklearn_private.named_scorers(scorer) or {SINGLE_METRIC: scorer}


def positive_label(scorer: Scorer) -> Any:
    """The class that one of scikit-learn's scorers counts as positive, if it has such a setting."""
    if (function := sklearn_private.metric_function(scorer)) is None:
        return None
    parameter = signature(function).parameters.get("pos_label")
    return sklearn_private.settings(scorer)[0].get("pos_label", parameter and parameter.default)


def positive_class(scorer: Scorer, y: ArrayLike, labels: Sequence[Any]) -> Any:
    """Of two classes, the one that the metric is about; or else a rare one; or else the second."""
    if (named := positive_label(scorer)) in labels:
        return labels[labels.index(named)]
    skewed = imbalance(y)
    return skewed.rare if skewed else labels[1]


def metric_label(estimator: Estimator, scoring: Any) -> str:
    """What to call a single metric in prose."""
    if isinstance(scoring, Recommendation):
        return scoring.name
    if scoring is None:
        final = last_step(estimator)
        known = same_as_score_method(final) is not None
        return ("accuracy" if is_classifier(final) else "r2") if known else SINGLE_METRIC
    named = sklearn_private.metric_function(scoring) or scoring
    if isinstance(named, str):
        return named
    return str(getattr(named, "__name__", SINGLE_METRIC)).replace("<lambda>", SINGLE_METRIC)


def weights_for(scorer: Scorer, weights: ArrayLike | None) -> dict[str, dict[str, Any]]:
    """Without metadata routing, weights reach each metric that takes them, as in `GridSearchCV`."""
    params = {}
    for name, member in members(scorer).items():
        if weights is not None and sklearn_private.accepts_weights(member):
            params[name] = {"sample_weight": weights}
        elif weights is not None:
            prefix = "" if name == SINGLE_METRIC else f"{name}="
            warnings.warn(
                f"The scoring {prefix}{member} does not support sample_weight, "
                "which may lead to statistically incorrect results when fitting with sample_weight.",
                stacklevel=5,
            )
    return params


def routed_to(scorer: Scorer, params: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """With metadata routing, each metric's share of what was routed to the scorer."""
    names = sklearn_private.named_scorers(scorer)
    if names is None or not params:
        return {name: dict(params) for name in members(scorer)}
    routed = process_routing(scorer, "score", **params)
    return {name: dict(routed[name].score) for name in names}


def make_scoring(
    estimator: Estimator,
    scorer: Scorer,
    params: Mapping[str, Mapping[str, Any]],
    splits: Sequence[Split],
    aggregate: str,
) -> Scoring:
    scorers = members(scorer)
    poolable = {name: _poolable(estimator, member) for name, member in scorers.items()}
    pooled = aggregate == "pooled" or (aggregate == "auto" and _needs_pooling(poolable, splits))
    if pooled and None in poolable.values():
        raise ValueError(
            "Pooled scoring needs metrics of predictions: a scorer name or make_scorer(...), "
            "not a callable that is handed the model. Use one of those, or aggregate='mean'."
        )
    metrics = []
    for name, member in (poolable if pooled else scorers).items():
        own = params.get(name, {})
        if sklearn_private.calls_score_method(member):
            needs_model = routing_enabled() and bool(own) and last_step(estimator) is not estimator
        else:
            needs_model = not sklearn_private.response_methods(member)
        metrics.append(Metric(name, member, own, needs_model))
    return Scoring(metrics, pooled)


def _poolable(estimator: Estimator, scorer: Scorer) -> Any:
    """A scorer of predictions that equals this one, or None if it needs the model itself."""
    if sklearn_private.calls_score_method(scorer):
        name = metric_label(estimator, None)
        return None if name == SINGLE_METRIC else get_scorer(name)
    return scorer if sklearn_private.response_methods(scorer) else None


def _needs_pooling(scorers: Mapping[str, Any], splits: Sequence[Split]) -> bool:
    if None in scorers.values():
        return False
    names = [sklearn_private.metric_function(each).__name__ for each in scorers.values() if is_builtin(each)]
    single = [len(split.test) == 1 for split in splits]
    if any(single) and all(single):
        return not all(name.startswith(_MEANS_OVER_ROWS) for name in names)
    return any(single) and any(name.startswith(_NEED_SEVERAL_ROWS) for name in names)


def higher_is_better(estimator: Estimator, scorer: Scorer) -> bool:
    """Whether higher is known to be better."""
    if sklearn_private.calls_score_method(scorer):
        return same_as_score_method(last_step(estimator)) is not None
    if (function := sklearn_private.metric_function(scorer)) is None:
        return False
    named_so = is_builtin(scorer) and function.__name__.endswith(("_score", "_corrcoef"))
    return sklearn_private.settings(scorer)[1] < 0 or (named_so and "davies" not in function.__name__)


def deciding_metric(config: SearchConfig, scorer: Scorer) -> tuple[str, str]:
    """The metric that picks the winner: its name in the tables, and in prose."""
    named = config.refit.metric if isinstance(config.refit, OneStandardError) else config.refit
    if (names := sklearn_private.named_scorers(scorer)) is None:
        # A callable may return a dict of metrics, of which `refit` names one.
        if isinstance(named, str) and named != SINGLE_METRIC and callable(config.scoring):
            return SINGLE_METRIC, named
        return SINGLE_METRIC, metric_label(config.estimator, config.scoring)
    check_refit(config.refit, names)
    metric = named if isinstance(named, str) else next(iter(names))
    if metric not in names:
        raise ValueError(f"With several metrics, give OneStandardError a metric= among {list(names)}.")
    return metric, metric


def check_refit(refit: object, metrics: Collection[str]) -> None:
    """With several metrics, `refit` has to say which one decides."""
    named = isinstance(refit, str) and refit in metrics
    if refit is not False and not named and not callable(refit):
        raise ValueError(
            "For multi-metric scoring, the parameter refit must be set to a scorer key or a callable to "
            "refit an estimator with the best parameter setting on the whole data and make the best_* "
            "attributes available for that metric. If this is not needed, refit should be set to False "
            f"explicitly. {refit!r} was passed."
        )
