"""Nearest neighbours: one search for the most neighbours answers every smaller k, under either weighting.

Which of several equally distant neighbours a search keeps, and in what order, depends on k. Rows whose
answer could depend on that are put to the estimator itself.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from orchestrator.evaluation.folds import own
from orchestrator.evaluation.shortcuts import private
from orchestrator.evaluation.shortcuts.base import Inputs, Predicted, Shortcut
from orchestrator.evaluation.shortcuts.common import Predictions, Variants, accepted, answers, fit, rungs
from orchestrator.evaluation.sklearn_private import take_rows
from orchestrator.results.versions import minor_release

METRICS = ("minkowski", "euclidean", "manhattan", "chebyshev", "cosine")
#: Neighbours found beyond the largest k, to see where a run of ties ends.
SPARE = 4
#: Distances this close count as tied, since a tree's rounded bounds may skip either neighbour.
TIED = 1e-12
#: Weighted votes this close, as a share of all votes, may swap when they are added in another order.
CLOSE_VOTE = 1e-5


class _Found(NamedTuple):
    """One query's neighbours, nearest first; each array has a row per query row and a column per place."""

    distances: Any
    targets: Any
    #: The number of the run of tied distances that each place belongs to.
    runs: Any
    #: By weighting, whether a place and the next are tied, yet not interchangeable.
    clashes: Mapping[bool, Any]


class Neighbors(Shortcut):
    """Searches once per fold, and counts votes or averages targets for each candidate."""

    classes = ("sklearn.KNeighborsClassifier", "sklearn.KNeighborsRegressor")
    axes = ("n_neighbors", "weights")
    sub_model_parameter = "n_neighbors"
    lazy = True

    def share(self, model: Any, variants: Variants, inputs: Inputs) -> Predictions:
        if model.metric not in METRICS or model.metric_params or inputs.fit_params:
            return
        y = np.asarray(inputs.y)
        usable = y.ndim == 1 if hasattr(model, "predict_proba") else y.dtype.kind in "iuf"
        if not usable or not answers(model, inputs):
            return
        valid = {i for i, each in accepted(model, variants).items() if not callable(each["weights"])}
        # `algorithm="auto"` turns to brute force when k reaches half of the rows.
        groups: dict[bool, dict[int, Mapping[str, Any]]] = {}
        for k, members in rungs(variants, "n_neighbors", most=len(y)).items():
            for i in sorted(valid.intersection(members)):
                groups.setdefault(k >= len(y) // 2, {})[i] = variants[i]
        for group in groups.values():
            yield from _serve(model, group, inputs)


def _serve(model: Any, variants: Mapping[int, Mapping[str, Any]], inputs: Inputs) -> Predictions:
    most = max(variant["n_neighbors"] for variant in variants.values())
    targets = np.asarray(inputs.y)
    width = min(most + SPARE, len(targets))
    cells = width * sum(np.shape(X)[0] for X in inputs.queries) * targets[:1].size
    if 8 * cells > inputs.max_bytes:
        return
    fit(model.set_params(n_neighbors=most, weights="uniform"), inputs)
    queries = [own(X) for X in inputs.queries]  # A Manhattan search sorts sparse rows in place.
    classes = getattr(model, "classes_", None)
    if classes is not None:
        targets = np.unique(targets, return_inverse=True)[1]
    searches = [_search(model, X, width, targets) for X in queries]
    if not all(np.isfinite(found.distances).all() for found in searches):
        return
    batches = [_least_batch(model, inputs.X, X) for X in queries]
    for i, variant in variants.items():
        model.n_neighbors, model.weights = variant["n_neighbors"], variant["weights"]
        responses = {
            name: [_answer(model, name, *each) for each in zip(queries, searches, batches, strict=True)]
            for name in inputs.methods
        }
        yield i, Predicted(responses, classes)


def _search(model: Any, X: Any, width: int, targets: Any) -> _Found:
    distances, indices = model.kneighbors(X, width)
    near = targets[indices]
    gaps = np.diff(distances, axis=1)
    tied = gaps <= TIED * distances[:, 1:]
    unlike = (near[:, 1:] != near[:, :-1]).any(axis=tuple(range(2, near.ndim)))
    # Nothing is known of the neighbour after the last place, unless there is none.
    beyond = np.full((len(near), 1), width < len(targets))
    clashes = {
        False: np.hstack([tied & unlike, beyond]),
        True: np.hstack([tied & (unlike | (gaps != 0)), beyond]),
    }
    runs = np.hstack([np.zeros_like(beyond), ~tied]).cumsum(axis=1)
    return _Found(distances, near, runs, clashes)


def _answer(model: Any, method: str, X: Any, found: _Found, batch: int) -> Any:
    """What `method` gives for `X` under the model's present k and weights."""
    k, weighted = model.n_neighbors, model.weights == "distance"
    weights = _inverse(found.distances[:, :k]) if weighted else np.ones((len(found.runs), k))
    if hasattr(model, "classes_"):
        answer, unsure = _vote(found, weights, weighted, model.classes_, method)
    else:
        answer, unsure = _average(found, weights, weighted)
    if unsure.any():
        unsure[:batch] = True
        rows = np.flatnonzero(unsure)
        answer[rows] = getattr(model, method)(X if unsure.all() else take_rows(X, rows))
    return answer


def _inverse(distances: Any) -> Any:
    """Weights by distance; where some neighbours coincide with the row, those alone count."""
    with np.errstate(divide="ignore"):
        weights = 1.0 / distances
    infinite = np.isinf(weights)
    return np.where(infinite.any(axis=1, keepdims=True), infinite, weights)


def _vote(
    found: _Found, weights: Any, weighted: bool, classes: Sequence[Any], method: str
) -> tuple[Any, Any]:
    """Labels or probabilities, and the rows for which ties leave them in doubt."""
    rows, k = weights.shape
    cells = found.targets[:, :k] + len(classes) * np.arange(rows)[:, None]
    votes = np.bincount(cells.ravel(), weights.ravel(), rows * len(classes)).reshape(rows, -1)
    total = votes.sum(axis=1)
    last_run = found.runs == found.runs[:, k - 1, None]
    cut = last_run[:, k] if k < last_run.shape[1] else False
    unsure = cut & (last_run & found.clashes[weighted]).any(axis=1)
    if method == "predict_proba":
        return votes / total[:, None], unsure
    ranked = np.sort(votes, axis=1)
    lead = ranked[:, -1] - ranked[:, :-1].max(axis=1, initial=0)
    at_stake = 2 * unsure * (weights * last_run[:, :k]).sum(axis=1)
    return np.take(classes, votes.argmax(axis=1)), (unsure | weighted) & (
        lead <= at_stake + CLOSE_VOTE * total
    )


def _average(found: _Found, weights: Any, weighted: bool) -> tuple[Any, Any]:
    """Mean targets, and the rows in doubt: here order matters too, for the rounding of the sum."""
    k = weights.shape[1]
    unsure = ((found.runs <= found.runs[:, k - 1, None]) & found.clashes[weighted]).any(axis=1)
    near = np.ascontiguousarray(found.targets[:, :k])
    if not weighted:
        return near.mean(axis=1), unsure
    totals = weights.sum(axis=1)
    if minor_release("sklearn") >= (1, 10):  # The two ways of adding round differently.
        means = np.einsum("rko,rk->ro", np.atleast_3d(near), weights) / totals[:, None]
    else:
        outputs = np.moveaxis(np.atleast_3d(near), 2, 0)
        means = np.column_stack([(each * weights).sum(axis=1) / totals for each in outputs]).astype(float)
    return (means if near.ndim == 3 else means.ravel()), unsure


def _least_batch(model: Any, train: Any, X: Any) -> int:
    """How many rows of `X` a second search must hold to break ties as the search of all of `X` does."""
    from scipy.sparse import issparse
    from sklearn import get_config

    rows, columns = np.shape(X)
    if issparse(train) or issparse(X) or model.metric == "cosine":
        return int(rows)
    known = model.n_samples_fit_
    automatic_tree = columns <= 15 and model.n_neighbors < known // 2 and model.p >= 1
    if automatic_tree if model.algorithm == "auto" else model.algorithm != "brute":
        return 0
    # Brute force takes another route for other layouts, and its Euclidean distances round by the batch.
    if isinstance(X, np.ndarray) and not X.flags.c_contiguous:
        return int(rows)
    if model.effective_metric_ == "euclidean" and not (_adds_exactly(train) and _adds_exactly(X)):
        return int(rows)
    # Past this many rows it divides its work, and so breaks ties, in another way.
    turn = min(known, 4 * get_config()["pairwise_dist_chunk_size"] * private.openmp_threads())
    return int(turn + 1 if rows > turn else 0)


def _adds_exactly(X: Any) -> bool:
    """Whether these are whole numbers, so small that no squared distance between them is rounded."""
    values = np.asarray(X, dtype=np.float64)
    return bool((values == np.rint(values)).all() and values.shape[1] * np.abs(values).max() ** 2 < 2.0**50)
