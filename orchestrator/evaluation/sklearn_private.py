"""The private scikit-learn names that searches rely on. `tests/libraries` guards each."""

from collections.abc import Callable
from typing import Any

from sklearn.metrics._scorer import _MultimetricScorer, _PassthroughScorer, _Scorer
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import _check_method_params, _num_samples

take_rows: Callable[[Any, Any], Any] = _safe_indexing
count_rows: Callable[[Any], int] = _num_samples


def take_row_params(X: Any, params: Any, rows: Any) -> dict[str, Any]:
    """Fit or score parameters for some rows: those as long as `X` are sliced, the others pass through."""
    return dict(_check_method_params(X, params, rows))


def named_scorers(scorer: Any) -> dict[str, Any] | None:
    """The members of what `check_scoring` makes of a list or dict."""
    return dict(scorer._scorers) if isinstance(scorer, _MultimetricScorer) else None


def calls_score_method(scorer: Any) -> bool:
    return type(scorer) is _PassthroughScorer


def response_methods(scorer: Any) -> tuple[str, ...]:
    """The methods that a `make_scorer` scorer tries, in order; none for any other callable."""
    if type(scorer) is not _Scorer:
        return ()
    methods = scorer._response_method
    return (methods,) if isinstance(methods, str) else tuple(methods)


def metric_function(scorer: Any) -> Any:
    return scorer._score_func if type(scorer) is _Scorer else None


def settings(scorer: Any) -> tuple[dict[str, Any], int]:
    """A `make_scorer` scorer's arguments for its metric, and the sign that it gives the result."""
    return scorer._kwargs, scorer._sign


def accepts_weights(scorer: Any) -> bool | None:
    """Whether one of scikit-learn's scorers takes `sample_weight`; None for any other callable."""
    return bool(scorer._accept_sample_weight()) if hasattr(scorer, "_accept_sample_weight") else None


def validate_params(estimator: Any) -> None:
    """Raise scikit-learn's own error for an argument that `fit` would refuse, if the class has rules."""
    if hasattr(estimator, "_parameter_constraints"):
        estimator._validate_params()
