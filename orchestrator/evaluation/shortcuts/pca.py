"""Principal components: an exact solver finds them all, however few are kept."""

import copy
from typing import Any

import numpy as np

from orchestrator.evaluation.folds import own
from orchestrator.evaluation.shortcuts.base import Inputs, Shortcut, Transformed
from orchestrator.evaluation.shortcuts.common import Transforms, Variants, accepted, is_count


class PCA(Shortcut):
    """Decomposes once, and projects on the first components for each candidate."""

    classes = ("sklearn.PCA",)
    axes = ("n_components",)
    transforms = True

    def share(self, model: Any, variants: Variants, inputs: Inputs) -> Transforms:
        from scipy.sparse import issparse

        if issparse(inputs.X) or inputs.fit_params or not model.copy:
            return
        shape = np.shape(inputs.X)
        asked = {i: variant["n_components"] for i, variant in accepted(model, variants).items()}
        asked = {i: wanted for i, wanted in asked.items() if _is_exact(model.svd_solver, wanted, shape)}
        if not asked:
            return
        model.set_params(n_components=None)
        # Copies, as in the plain fit: a product with a strided view rounds in another way.
        X, *queries = (own(rows) for rows in (inputs.X, *inputs.queries))
        # The full solver has the training rows' scores as a by-product, rounded otherwise than a projection.
        scores = model.fit_transform(X) if not _uses_covariance(model.svd_solver, shape) else None
        if scores is None:
            model.fit(X)
        for i, wanted in asked.items():
            smaller = _first_components(model, wanted)
            if scores is None:
                train = smaller.transform(X)
            else:
                train = copy.deepcopy(getattr(scores, "iloc", scores)[:, : smaller.n_components_])
            yield i, Transformed(train, [smaller.transform(query) for query in queries])


def _uses_covariance(solver: str, shape: tuple[int, ...]) -> bool:
    rows, columns = shape
    return solver == "covariance_eigh" or (solver == "auto" and columns <= 1000 and rows >= 10 * columns)


def _is_exact(solver: str, wanted: Any, shape: tuple[int, ...]) -> bool:
    """Whether scikit-learn keeps `wanted` from a whole decomposition; "auto" may go for a randomized one."""
    if wanted in ("mle", 0) or (is_count(wanted) and wanted > min(shape)):
        return False
    if solver == "full" or _uses_covariance(solver, shape):
        return True
    return solver == "auto" and (max(shape) <= 500 or not is_count(wanted) or wanted >= 0.8 * min(shape))


def _first_components(model: Any, wanted: Any) -> Any:
    """The fitted model, cut to a number of components, to a share of the variance, or not at all."""
    if wanted is not None and wanted < 1:
        wanted = np.searchsorted(np.cumsum(model.explained_variance_ratio_), wanted, side="right") + 1
    smaller = copy.copy(model)
    smaller.components_ = model.components_[:wanted].copy(order="K")
    smaller.explained_variance_ = model.explained_variance_[:wanted]
    smaller.n_components_ = len(smaller.components_)
    return smaller
