"""Nearest neighbors: one search for the most neighbors answers every smaller k, under either weighting.

Which of several equally distant neighbors a search keeps, and in what order, depends on k. Rows whose
prediction could depend on that are called ambiguous here, and the estimator itself predicts them.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn import get_config

from orchestrator.evaluation.cache import safe_copy
from orchestrator.evaluation.shortcuts import private
from orchestrator.evaluation.shortcuts.base import (
    FoldInputs,
    Outputs,
    Predicted,
    Shortcut,
    Variants,
    fit,
    group_by_size,
    has_methods,
    valid_variants,
)
from orchestrator.evaluation.sklearn_private import take_rows
from orchestrator.protocols import Params
from orchestrator.results.versions import minor_release

_METRICS = ("minkowski", "euclidean", "manhattan", "chebyshev", "cosine")
#: Neighbors found beyond the largest k, to see where a run of ties ends.
_EXTRA_NEIGHBORS = 4
#: Distances this close count as tied, since a tree's rounded bounds may skip either neighbor.
_TIE_TOLERANCE = 1e-12
#: Weighted votes this close, as a share of all votes, may swap when they are added in another order.
_CLOSE_VOTE = 1e-5


class _Neighbors(NamedTuple):
    """The result of a search. Each array has a row per scored row, and a column per neighbor by distance."""

    distances: np.ndarray
    targets: np.ndarray
    #: The number of the run of tied distances that each neighbor belongs to.
    runs: np.ndarray
    #: Whether a neighbor and the next are tied, yet not interchangeable. The key is "weighted by distance".
    conflicts: Mapping[bool, np.ndarray]


class NeighborsShortcut(Shortcut):
    """Searches once per fold, and counts votes or averages targets for each candidate."""

    classes = ("sklearn.KNeighborsClassifier", "sklearn.KNeighborsRegressor")
    axes = ("n_neighbors", "weights")
    sub_model_parameter = "n_neighbors"
    lazy = True

    def share(self, model: Any, variants: Variants, inputs: FoldInputs) -> Outputs:
        if model.metric not in _METRICS or model.metric_params or inputs.fit_params:
            return
        y = np.asarray(inputs.y)
        usable_targets = y.ndim == 1 if hasattr(model, "predict_proba") else y.dtype.kind in "iuf"
        if not usable_targets or not has_methods(model, inputs):
            return
        valid = valid_variants(model, variants)
        # `algorithm="auto"` turns to brute force when k reaches half of the rows, so those search apart.
        groups: dict[bool, dict[int, Params]] = {}
        for k, indices in group_by_size(variants, "n_neighbors", most=len(y)).items():
            for i in indices:
                if i in valid and not callable(valid[i]["weights"]):
                    groups.setdefault(k >= len(y) // 2, {})[i] = valid[i]
        for group in groups.values():
            yield from _predict_from_one_search(model, group, inputs)


def _predict_from_one_search(model: Any, variants: Mapping[int, Params], inputs: FoldInputs) -> Outputs:
    largest_k = max(variant["n_neighbors"] for variant in variants.values())
    targets = np.asarray(inputs.y)
    width = min(largest_k + _EXTRA_NEIGHBORS, len(targets))
    cells = width * sum(np.shape(X)[0] for X in inputs.X_scored) * targets[:1].size
    if 8 * cells > inputs.max_bytes:
        return
    fit(model.set_params(n_neighbors=largest_k, weights="uniform"), inputs)
    X_scored = [safe_copy(X) for X in inputs.X_scored]  # A Manhattan search sorts sparse rows in place.
    classes = getattr(model, "classes_", None)
    if classes is not None:
        targets = np.unique(targets, return_inverse=True)[1]
    searches = [_search(model, X, width, targets) for X in X_scored]
    if not all(np.isfinite(found.distances).all() for found in searches):
        return
    min_batches = [_min_batch(model, inputs.X, X) for X in X_scored]
    for i, variant in variants.items():
        model.n_neighbors, model.weights = variant["n_neighbors"], variant["weights"]
        responses = {
            name: [_predict(model, name, *each) for each in zip(X_scored, searches, min_batches, strict=True)]
            for name in inputs.methods
        }
        yield i, Predicted(responses, classes)


def _search(model: Any, X: Any, width: int, targets: np.ndarray) -> _Neighbors:
    distances, indices = model.kneighbors(X, width)
    near = targets[indices]
    gaps = np.diff(distances, axis=1)
    tied = gaps <= _TIE_TOLERANCE * distances[:, 1:]
    targets_differ = (near[:, 1:] != near[:, :-1]).any(axis=tuple(range(2, near.ndim)))
    # Nothing is known of the neighbor after the last one found, unless there is none.
    beyond = np.full((len(near), 1), width < len(targets))
    conflicts = {
        False: np.hstack([tied & targets_differ, beyond]),
        True: np.hstack([tied & (targets_differ | (gaps != 0)), beyond]),
    }
    runs = np.hstack([np.zeros_like(beyond), ~tied]).cumsum(axis=1)
    return _Neighbors(distances, near, runs, conflicts)


def _predict(model: Any, method: str, X: Any, found: _Neighbors, min_batch: int) -> Any:
    """What `method` returns for `X` under the model's present k and weights."""
    k, weighted = model.n_neighbors, model.weights == "distance"
    weights = _distance_weights(found.distances[:, :k]) if weighted else np.ones((len(found.runs), k))
    if hasattr(model, "classes_"):
        response, ambiguous = _vote(found, weights, weighted, model.classes_, method)
    else:
        response, ambiguous = _average(found, weights, weighted)
    if ambiguous.any():
        ambiguous[:min_batch] = True
        rows = np.flatnonzero(ambiguous)
        response[rows] = getattr(model, method)(X if ambiguous.all() else take_rows(X, rows))
    return response


def _distance_weights(distances: np.ndarray) -> Any:
    """Inverse distances. Where some neighbors coincide with the row, those alone count."""
    with np.errstate(divide="ignore"):
        weights = 1.0 / distances
    infinite = np.isinf(weights)
    return np.where(infinite.any(axis=1, keepdims=True), infinite, weights)


def _vote(
    found: _Neighbors, weights: np.ndarray, weighted: bool, classes: np.ndarray, method: str
) -> tuple[Any, Any]:
    """Labels or probabilities, and which rows are ambiguous."""
    rows, k = weights.shape
    cells = found.targets[:, :k] + len(classes) * np.arange(rows)[:, None]
    votes = np.bincount(cells.ravel(), weights.ravel(), rows * len(classes)).reshape(rows, -1)
    total = votes.sum(axis=1)
    last_run = found.runs == found.runs[:, k - 1, None]
    k_splits_run = last_run[:, k] if k < last_run.shape[1] else False
    ambiguous = k_splits_run & (last_run & found.conflicts[weighted]).any(axis=1)
    if method == "predict_proba":
        return votes / total[:, None], ambiguous
    # A label is safe if it leads by more than the tied votes, or rounding, could change.
    ranked = np.sort(votes, axis=1)
    lead = ranked[:, -1] - ranked[:, :-1].max(axis=1, initial=0)
    tied_votes = np.where(ambiguous, (weights * last_run[:, :k]).sum(axis=1), 0.0)
    is_close = lead <= 2 * tied_votes + _CLOSE_VOTE * total
    return np.take(classes, votes.argmax(axis=1)), (ambiguous | weighted) & is_close


def _average(found: _Neighbors, weights: np.ndarray, weighted: bool) -> tuple[Any, Any]:
    """Mean targets, and which rows are ambiguous. Order matters here too, for the rounding of the sum."""
    k = weights.shape[1]
    ambiguous = ((found.runs <= found.runs[:, k - 1, None]) & found.conflicts[weighted]).any(axis=1)
    near = np.ascontiguousarray(found.targets[:, :k])
    if not weighted:
        return near.mean(axis=1), ambiguous
    totals = weights.sum(axis=1)
    if minor_release("sklearn") >= (1, 10):  # The two ways of adding round differently.
        means = np.einsum("rko,rk->ro", np.atleast_3d(near), weights) / totals[:, None]
    else:
        outputs = np.moveaxis(np.atleast_3d(near), 2, 0)
        means = np.column_stack([(each * weights).sum(axis=1) / totals for each in outputs]).astype(float)
    return (means if near.ndim == 3 else means.ravel()), ambiguous


def _min_batch(model: Any, X_train: Any, X: Any) -> int:
    """How many rows of `X` a second search must hold to break ties as the search of all of `X` does."""
    rows, columns = map(int, np.shape(X))
    if sparse.issparse(X_train) or sparse.issparse(X) or model.metric == "cosine":
        return rows
    n_train = model.n_samples_fit_
    if model.algorithm == "auto":
        uses_tree = columns <= 15 and model.n_neighbors < n_train // 2 and model.p >= 1
    else:
        uses_tree = model.algorithm != "brute"
    if uses_tree:
        return 0
    # Brute force takes another route for other layouts, and its Euclidean distances round by the batch.
    if isinstance(X, np.ndarray) and not X.flags.c_contiguous:
        return rows
    if model.effective_metric_ == "euclidean" and not (_adds_exactly(X_train) and _adds_exactly(X)):
        return rows
    # Past this many rows it divides its work, and so breaks ties, in another way.
    threshold = int(min(n_train, 4 * get_config()["pairwise_dist_chunk_size"] * private.openmp_threads()))
    return threshold + 1 if rows > threshold else 0


def _adds_exactly(X: Any) -> bool:
    """Whether these are whole numbers, so small that no squared distance between them is rounded."""
    values = np.asarray(X, dtype=np.float64)
    return bool((values == np.rint(values)).all() and values.shape[1] * np.abs(values).max() ** 2 < 2.0**50)
