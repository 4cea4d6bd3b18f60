"""The private scikit-learn names that searches rely on. `tests/integration` guards each.

A newer scikit-learn may rename any of them, so none is required. A scorer that cannot be read counts as a
plain callable: it is handed the fitted model, which is slower and gives the same score.
"""

from inspect import signature
from numbers import Integral
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.dummy import DummyRegressor
from sklearn.metrics import check_scoring, get_scorer
from sklearn.utils import _safe_indexing, indexable

from orchestrator.protocols import ArrayLike, Params

# The classes of scorers have no public names, so they are taken from examples.
_METRIC_SCORER = type(get_scorer("r2"))
_METHOD_SCORER = type(check_scoring(DummyRegressor()))
_SEVERAL_SCORERS = type(check_scoring(DummyRegressor(), ["r2"]))


def take_rows(X: ArrayLike, rows: Any) -> Any:
    """The rows at these positions, in the same kind of container; all of them for None."""
    if rows is not None and isinstance(X, pa.Table | pa.RecordBatch | pa.Array | pa.ChunkedArray):
        return X.take(rows)  # scikit-learn 1.6 cannot.
    return _safe_indexing(X, rows)  # Despite its name, this is in scikit-learn's API reference.


def count_rows(X: object) -> int:
    count = _length(X)
    if count is None:
        raise TypeError(f"Expected a sequence, an array or a table; got {type(X).__name__}.")
    return count


def _length(value: Any) -> int | None:
    """The number of rows, or None for a single value."""
    shape = getattr(value, "shape", None)
    if isinstance(shape, tuple):
        if not shape:
            return None
        if isinstance(shape[0], Integral):
            return int(shape[0])
    if hasattr(value, "__len__"):
        return len(value)
    return _length(np.asarray(value)) if hasattr(value, "__array__") else None


def take_row_params(X: ArrayLike, params: Params, rows: Any) -> dict[str, Any]:
    """Fit or score parameters for some rows: those as long as `X` are sliced, the others pass through."""
    return {
        name: take_rows(indexable(value)[0], rows) if _length(value) == count_rows(X) else value
        for name, value in params.items()
    }


def named_scorers(scorer: Any) -> dict[str, Any] | None:
    """The members of what `check_scoring` makes of a list or dict."""
    readable = isinstance(scorer, _SEVERAL_SCORERS) and hasattr(scorer, "_scorers")
    return dict(scorer._scorers) if readable else None


def calls_score_method(scorer: object) -> bool:
    """Whether this is the scorer for `scoring=None`, which calls the estimator's `score`."""
    return type(scorer) is _METHOD_SCORER


def _is_readable(scorer: Any) -> bool:
    """Whether `make_scorer` made it, with the attributes that are read here."""
    needed = {"_response_method", "_score_func", "_kwargs", "_sign"}
    return type(scorer) is _METRIC_SCORER and needed <= vars(scorer).keys()


def response_methods(scorer: Any) -> tuple[str, ...]:
    """The methods that a `make_scorer` scorer tries, in order; none for any other callable."""
    if not _is_readable(scorer):
        return ()
    methods = scorer._response_method
    return (methods,) if isinstance(methods, str) else tuple(methods)


def metric_function(scorer: Any) -> Any:
    """The function inside a `make_scorer` scorer; None for any other callable."""
    return scorer._score_func if _is_readable(scorer) else None


def settings(scorer: Any) -> tuple[dict[str, Any], int]:
    """A `make_scorer` scorer's arguments for its metric, and the sign that it gives the result."""
    return (scorer._kwargs, scorer._sign) if _is_readable(scorer) else ({}, 1)


def accepts_weights(scorer: Any) -> bool:
    """Whether the function that computes a scorer's value takes `sample_weight`."""
    if calls_score_method(scorer) and hasattr(scorer, "_estimator"):
        return _takes_weights(scorer._estimator.score)
    if isinstance(scorer, (_METHOD_SCORER, _SEVERAL_SCORERS)):
        return True  # What it calls is out of sight, and raises if it takes none.
    return _takes_weights(getattr(scorer, "_score_func", scorer))


def _takes_weights(function: Any) -> bool:
    return "sample_weight" in signature(function).parameters


def validate_params(estimator: Any) -> None:
    """Raise scikit-learn's own error for an argument that `fit` would refuse, if the class has rules."""
    if hasattr(estimator, "_parameter_constraints") and hasattr(estimator, "_validate_params"):
        estimator._validate_params()
