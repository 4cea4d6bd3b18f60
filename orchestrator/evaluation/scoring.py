"""Metrics. Each prediction is made once, and scikit-learn's own scorers are applied to it."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from hashlib import blake2b
from numbers import Number
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier
from sklearn.metrics import get_scorer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils import Tags, TargetTags

from orchestrator.evaluation import sklearn_private


@dataclass(frozen=True, eq=False)
class Metric:
    name: str
    scorer: Any
    #: Weights and other metadata, for all rows.
    params: Mapping[str, Any] = field(default_factory=dict)
    #: Whether the scorer has to be handed the whole fitted estimator and the untransformed rows.
    inspects: bool = False

    def scorer_for(self, model: Any) -> Any:
        """The scorer, or one that equals it for this model and needs only predictions."""
        if sklearn_private.calls_score_method(self.scorer) and not self.inspects:
            return same_as_score_method(model) or self.scorer
        return self.scorer


_named = cache(get_scorer)


def same_as_score_method(model: Any) -> Any:
    method = getattr(type(model), "score", None)
    if method in (ClassifierMixin.score, KNeighborsClassifier.score):
        return _named("accuracy")
    return _named("r2") if method is RegressorMixin.score else None


@dataclass(frozen=True, eq=False)
class Scoring:
    metrics: Sequence[Metric]
    #: Whether the deciding scores come from all out-of-fold predictions together.
    pooled: bool = False

    @cached_property
    def inspects(self) -> bool:
        return any(metric.inspects for metric in self.metrics)

    def methods_for(self, model: Any) -> frozenset[str] | None:
        """The methods whose outputs are all that the metrics need, or None if they need the model itself."""
        methods = {response_method(metric.scorer_for(model), model) for metric in self.metrics}
        return None if None in methods else frozenset(filter(None, methods))


def response_method(scorer: Any, model: Any) -> str | None:
    return next((name for name in sklearn_private.response_methods(scorer) if hasattr(model, name)), None)


def classes_of(model: Any) -> Any:
    return model.classes_ if is_classifier(model) else None


_TAGS = {kind: Tags(kind, TargetTags(required=False)) for kind in ("classifier", "regressor")}


class _Answer:
    """Stands in for a fitted model, of which a scorer asks one thing."""

    def __init__(self, method: str, response: Any, classes: Any) -> None:
        def respond(X: Any) -> Any:
            return response

        respond.__name__ = method
        setattr(self, method, respond)
        self.classes_ = classes

    def __sklearn_tags__(self) -> Tags:
        return _TAGS["regressor" if self.classes_ is None else "classifier"]


def score_response(
    scorer: Any, method: str, response: Any, classes: Any, y: Any, params: Mapping[str, Any]
) -> Any:
    return call_scorer(scorer, _Answer(method, response, classes), None, y, params)


def call_scorer(scorer: Callable[..., Any], model: Any, X: Any, y: Any, params: Mapping[str, Any]) -> Any:
    return scorer(model, X, **params) if y is None else scorer(model, X, y, **params)


def is_builtin(scorer: Any) -> bool:
    """Whether the metric is scikit-learn's own, and so neither random nor writing to its arguments."""
    return str(getattr(sklearn_private.metric_function(scorer), "__module__", "")).startswith("sklearn.")


def labels_key(response: Any) -> Hashable | None:
    """Equal for equal predicted labels."""
    if type(response) is not np.ndarray:
        return None
    content = repr(response.tolist()).encode() if response.dtype == object else response.tobytes()
    return response.dtype.str, response.shape, blake2b(content, digest_size=16).digest()


def as_number(score: Any, scorer: Any) -> float:
    if hasattr(score, "item"):
        with suppress(ValueError):
            score = score.item()
    if not isinstance(score, Number):
        raise ValueError(
            f"scoring must return a number, got {score} ({type(score)}) instead. (scorer={scorer})"
        )
    return float(score)  # type: ignore[arg-type]
