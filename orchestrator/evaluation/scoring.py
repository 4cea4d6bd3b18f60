"""Metrics, and the one scoring engine behind folds, pooled scores and held-out assessments.

Each prediction is made once, and scikit-learn's own scorers are applied to it. As in scikit-learn, a
*response* is the output of `predict`, `predict_proba` or `decision_function`.
"""

import warnings
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from hashlib import blake2b
from math import isfinite
from numbers import Number
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn import metrics as sklearn_metrics
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils import Tags, TargetTags

from orchestrator.evaluation import sklearn_private
from orchestrator.evaluation.cache import copy_params, safe_copy
from orchestrator.protocols import ArrayLike, Params, Scorer
from orchestrator.results.records import FoldPredictions, Rows

_get_scorer = cache(sklearn_metrics.get_scorer)
_TAGS = {kind: Tags(kind, TargetTags(required=False)) for kind in ("classifier", "regressor")}


@dataclass(frozen=True, eq=False)
class Metric:
    """A scorer, with its name in the tables."""

    name: str
    scorer: Scorer
    #: Weights and other metadata, for all rows.
    params: Params = field(default_factory=dict)
    #: Whether the scorer has to be handed the whole fitted estimator and the untransformed rows.
    needs_model: bool = False

    def scorer_for(self, model: object) -> Scorer:
        """The scorer, or one that equals it for this model and needs only predictions."""
        if sklearn_private.calls_score_method(self.scorer) and not self.needs_model:
            return same_as_score_method(model) or self.scorer
        return self.scorer


@dataclass(frozen=True, eq=False)
class Scoring:
    """How a search scores its candidates."""

    metrics: Sequence[Metric]
    #: Whether the deciding scores come from all out-of-fold predictions together.
    pooled: bool = False

    @cached_property
    def needs_model(self) -> bool:
        return any(metric.needs_model for metric in self.metrics)

    def methods_for(self, model: object) -> frozenset[str] | None:
        """The methods whose responses are all that the metrics need; None if they need the model itself."""
        methods = {_response_method(metric.scorer_for(model), model) for metric in self.metrics}
        return None if None in methods else frozenset(filter(None, methods))


class Predictor:
    """Supplies a model's responses for one set of rows, computing each at most once.

    Responses that are `given` are preferred. Without `X` there are no others, and the model need not be
    fitted: so it is with a shortcut's output, and with the pooled predictions of several models.
    """

    def __init__(self, model: Any, X: ArrayLike | None = None, given: FoldPredictions | None = None) -> None:
        self.model, self.X = model, X
        self._given = given
        #: By method, the responses that are known so far.
        self.responses: dict[str, Any] = {} if given is None else dict(given.responses)

    def scorer_for(self, metric: Metric) -> Scorer:
        # A home-made classifier may lack `classes_`, which only its own `score` method can do without.
        is_fitted_classifier = self._given is None and isinstance(self.model, ClassifierMixin)
        if is_fitted_classifier and not hasattr(self.model, "classes_"):
            return metric.scorer
        return metric.scorer_for(self.model)

    def method_for(self, scorer: Scorer) -> str | None:
        """The method whose response the scorer is to read, or None if there is none."""
        if self._given is not None:
            for method in sklearn_private.response_methods(scorer):
                if method in self._given.responses:
                    return method
        return None if self.X is None else _response_method(scorer, self.model)

    def response(self, method: str) -> Any:
        if method not in self.responses:
            self.responses[method] = getattr(self.model, method)(safe_copy(self.X))
        return self.responses[method]

    def classes(self, method: str) -> Any:
        """The classes that a method's response refers to; None unless the model is a classifier."""
        if self._given is not None and method in self._given.responses:
            return self._given.classes
        return self.model.classes_ if is_classifier(self.model) else None


class FoldScores(NamedTuple):
    """One model's scores on one set of rows. The caller decides what a failed metric means."""

    #: By metric. A scorer that returns a dict adds each of its entries.
    scores: dict[str, float]
    #: What each failed metric raised.
    errors: dict[str, Exception]


@dataclass
class FoldScorer:
    """Scores models on one set of rows, such as a fold's test rows.

    scikit-learn's checks of a metric's arguments take up to two milliseconds, which is more than a shared fit
    does. So one scorer is kept for all candidates, and avoids those checks in two ways. It uses a metric's
    plain formula once scikit-learn has accepted the targets and given the very same number. And it remembers
    the scores of predicted labels, which candidates often have in common.
    """

    y: ArrayLike | None
    #: By metric, the weights and other metadata of these rows.
    params: Mapping[str, Params]
    #: The metrics whose formula has matched scikit-learn's result.
    proven: set[str] = field(default_factory=set)
    _label_scores: dict[Hashable, Any] = field(default_factory=dict, init=False)

    @classmethod
    def for_rows(cls, metrics: Sequence[Metric], X: ArrayLike, y: ArrayLike | None, rows: Rows) -> Self:
        """The scorer of some rows of a data set."""
        params = {metric.name: sklearn_private.take_row_params(X, metric.params, rows) for metric in metrics}
        return cls(None if y is None else sklearn_private.take_rows(y, rows), params)

    def score(
        self, metrics: Sequence[Metric], predictor: Predictor, quiet: Collection[str] = ()
    ) -> FoldScores:
        """Compute each metric, ignoring the warnings of those that are named in `quiet`.

        A score that is not a number is a mistake in the call, and is raised.
        """
        scores: dict[str, float] = {}
        errors: dict[str, Exception] = {}
        for metric in metrics:
            try:
                with warnings.catch_warnings(action="ignore") if metric.name in quiet else nullcontext():
                    score = self._score(metric, predictor)
            except Exception as error:
                errors[metric.name] = error
                continue
            named = score if isinstance(score, dict) else {metric.name: score}
            for name, value in named.items():
                scores.setdefault(name, _as_number(value, name))
        return FoldScores(scores, errors)

    def _score(self, metric: Metric, predictor: Predictor) -> Any:
        scorer = predictor.scorer_for(metric)
        method = predictor.method_for(scorer)
        if method is not None and is_builtin(scorer):
            return self._builtin_score(metric.name, scorer, method, predictor)
        # The user's code might write to its arguments.
        y, params = safe_copy(self.y), copy_params(self.params[metric.name])
        if method is None:
            return call_scorer(scorer, predictor.model, safe_copy(predictor.X), y, params)
        response = safe_copy(predictor.response(method))
        return score_response(scorer, method, response, predictor.classes(method), y, params)

    def _builtin_score(self, name: str, scorer: Scorer, method: str, predictor: Predictor) -> Any:
        """One of scikit-learn's metrics: by a proven formula, or from memory, or else from scikit-learn."""
        response, classes, params = predictor.response(method), predictor.classes(method), self.params[name]
        are_labels = method == "predict" and classes is not None
        quick = (
            quick_score(scorer, self.y, response, are_labels) if method == "predict" and not params else None
        )
        if quick is not None and name in self.proven:
            return quick
        digest = _labels_digest(response) if are_labels else None
        if (name, digest) in self._label_scores:
            return self._label_scores[name, digest]
        score = score_response(scorer, method, response, classes, self.y, params)
        if quick is not None and quick == score:
            self.proven.add(name)
        elif digest is not None:
            self._label_scores[name, digest] = score
        return score


def _labels_digest(labels: object) -> Hashable | None:
    """Equal for equal arrays of predicted labels; None for any other container."""
    if type(labels) is not np.ndarray:
        return None
    content = repr(labels.tolist()).encode() if labels.dtype == object else labels.tobytes()
    return labels.dtype.str, labels.shape, blake2b(content, digest_size=16).digest()


def _as_number(score: Any, name: str) -> float:
    if hasattr(score, "item"):
        with suppress(ValueError):
            score = score.item()
    if not isinstance(score, Number):
        raise ValueError(
            f"scoring must return a number, got {score} ({type(score)}) instead. (scorer={name})"
        )
    return float(score)  # type: ignore[arg-type]


def _response_method(scorer: Scorer, model: object) -> str | None:
    return next((name for name in sklearn_private.response_methods(scorer) if hasattr(model, name)), None)


def same_as_score_method(model: object) -> Any:
    """The scorer of predictions that equals this model's `score` method, or None if that is its own."""
    method = getattr(type(model), "score", None)
    if method in (ClassifierMixin.score, KNeighborsClassifier.score):
        return _get_scorer("accuracy")
    return _get_scorer("r2") if method is RegressorMixin.score else None


def is_builtin(scorer: Scorer) -> bool:
    """Whether the metric is scikit-learn's own, and so is not random and does not write to its arguments."""
    return str(getattr(sklearn_private.metric_function(scorer), "__module__", "")).startswith("sklearn.")


def call_scorer(
    scorer: Scorer, model: object, X: ArrayLike | None, y: ArrayLike | None, params: Params
) -> Any:
    """Call a scorer as scikit-learn does, leaving out `y` where there is none."""
    return scorer(model, X, **params) if y is None else scorer(model, X, y, **params)


def score_response(
    scorer: Scorer, method: str, response: Any, classes: Any, y: ArrayLike | None, params: Params
) -> Any:
    """Apply a scorer to a response that is already known."""
    return call_scorer(scorer, _FixedResponse(method, response, classes), None, y, params)


class _FixedResponse:
    """Stands in for a fitted model, with one method that returns a known response."""

    def __init__(self, method: str, response: Any, classes: Any) -> None:
        def respond(X: None) -> Any:
            return response

        respond.__name__ = method
        setattr(self, method, respond)
        self.classes_ = classes

    def __sklearn_tags__(self) -> Tags:
        return _TAGS["regressor" if self.classes_ is None else "classifier"]


def _accuracy(y: np.ndarray, predicted: np.ndarray) -> Any:
    return np.mean(y == predicted)


def _squared_error(y: np.ndarray, predicted: np.ndarray) -> Any:
    return np.mean((y - predicted) ** 2)


def _r2(y: np.ndarray, predicted: np.ndarray) -> Any:
    return 1 - np.sum((y - predicted) ** 2) / np.sum((y - y.mean()) ** 2)


#: A metric function, the arguments that its scorer must have, and its arithmetic.
_Formula = tuple[object, Params, Callable[[np.ndarray, np.ndarray], Any]]
_LABEL_FORMULAS: list[_Formula] = [
    (sklearn_metrics.accuracy_score, {}, _accuracy),
    (sklearn_metrics.f1_score, {"average": "micro", "pos_label": None}, _accuracy),
]
_NUMBER_FORMULAS: list[_Formula] = [
    (sklearn_metrics.r2_score, {}, _r2),
    (sklearn_metrics.mean_squared_error, {}, _squared_error),
    (sklearn_metrics.root_mean_squared_error, {}, lambda y, predicted: np.sqrt(_squared_error(y, predicted))),
    (sklearn_metrics.mean_absolute_error, {}, lambda y, predicted: np.mean(np.abs(predicted - y))),
]


def quick_score(scorer: Scorer, y: Any, predicted: object, labels: bool) -> float | None:
    """An unweighted score by the metric's plain formula, or None where only scikit-learn can say."""
    function = sklearn_private.metric_function(scorer)
    arguments, sign = sklearn_private.settings(scorer)
    for known, required, formula in _LABEL_FORMULAS if labels else _NUMBER_FORMULAS:
        # The names are compared first, since a value may be an array.
        if function is known and arguments.keys() == required.keys() and arguments == required:
            y = np.asarray(y)
            if type(predicted) is not np.ndarray or y.ndim != 1 or predicted.shape != y.shape:
                return None
            if not labels and y.dtype.kind not in "iuf":
                return None
            y = y if labels else y.astype(np.float64, copy=False)
            if predicted.dtype != y.dtype:
                return None
            with np.errstate(all="ignore"):
                score = sign * float(formula(y, predicted))
            return score if isfinite(score) else None
    return None
