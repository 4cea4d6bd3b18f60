"""Pipeline steps before the model: PCA, univariate feature selection and text vectorizers."""

import copy
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from orchestrator.evaluation.cache import safe_copy
from orchestrator.evaluation.shortcuts.base import (
    FoldInputs,
    Outputs,
    Shortcut,
    Transformed,
    Variants,
    fit,
    is_count,
    transform,
    unless_warned,
    valid_variants,
)
from orchestrator.protocols import Params

#: A vectorizer's parameters that act on the counts, after tokenizing.
_PRUNING = ("min_df", "max_df", "max_features", "binary")
_WEIGHTING = ("use_idf", "smooth_idf", "sublinear_tf", "norm")


class PCAShortcut(Shortcut):
    """Decomposes once, since an exact solver finds all the components however few are kept."""

    classes = ("sklearn.PCA",)
    axes = ("n_components",)
    transforms = True

    def share(self, model: Any, variants: Variants, inputs: FoldInputs) -> Outputs:
        if sparse.issparse(inputs.X) or inputs.fit_params or not model.copy:
            return
        shape = np.shape(inputs.X)
        sizes = {
            i: variant["n_components"]
            for i, variant in valid_variants(model, variants).items()
            if _is_exact(model.svd_solver, variant["n_components"], shape)
        }
        if not sizes:
            return
        model.set_params(n_components=None)
        # Copies, as in a plain fit: a product with a strided view rounds in another way.
        X, X_scored = safe_copy(inputs.X), [safe_copy(each) for each in inputs.X_scored]
        if _uses_covariance(model.svd_solver, shape):
            model.fit(X)
            scores = None
        else:
            # The full solver has the training rows' scores as a by-product. A projection rounds otherwise.
            scores = model.fit_transform(X)
        for i, n_components in sizes.items():
            smaller = _first_components(model, n_components)
            if scores is None:
                with inputs.stopwatch.charging("own fit"):
                    train = smaller.transform(X)
            else:
                train = copy.deepcopy(getattr(scores, "iloc", scores)[:, : smaller.n_components_])
            yield i, Transformed(train, transform(smaller, inputs, X_scored))


def _uses_covariance(solver: str, shape: tuple[int, ...]) -> bool:
    rows, columns = shape
    return solver == "covariance_eigh" or (solver == "auto" and columns <= 1000 and rows >= 10 * columns)


def _is_exact(solver: str, n_components: Any, shape: tuple[int, ...]) -> bool:
    """Whether scikit-learn would make a whole decomposition. "auto" may choose a randomized one."""
    if n_components in ("mle", 0) or (is_count(n_components) and n_components > min(shape)):
        return False
    if solver == "full" or _uses_covariance(solver, shape):
        return True
    if solver != "auto":
        return False
    return max(shape) <= 500 or not is_count(n_components) or n_components >= 0.8 * min(shape)


def _first_components(model: Any, n_components: Any) -> Any:
    """The fitted PCA, cut to a number of components, to a share of the variance, or not at all."""
    if n_components is not None and n_components < 1:
        explained = np.cumsum(model.explained_variance_ratio_)
        n_components = np.searchsorted(explained, n_components, side="right") + 1
    smaller = copy.copy(model)
    smaller.components_ = model.components_[:n_components].copy(order="K")
    smaller.explained_variance_ = model.explained_variance_[:n_components]
    smaller.n_components_ = len(smaller.components_)
    return smaller


class _SelectionShortcut(Shortcut):
    """Scores the features once. A fitted selector reads how many to keep only when it transforms."""

    transforms = True

    def share(self, model: Any, variants: Variants, inputs: FoldInputs) -> Outputs:
        from sklearn.feature_selection import chi2, f_classif, f_regression, r_regression

        deterministic = (chi2, f_classif, f_regression, r_regression)
        if inputs.sklearn_compatible and model.score_func not in deterministic:
            return
        columns = np.shape(inputs.X)[1]
        # A plain fit has a warning to give about a `k` above the number of columns.
        valid = {
            i: variant
            for i, variant in valid_variants(model, variants).items()
            if not is_count(variant.get("k")) or variant["k"] <= columns
        }
        if not valid:
            return
        fit(model.set_params(**valid[min(valid)]), inputs)
        for i, variant in valid.items():
            model.set_params(**variant)
            with inputs.stopwatch.charging("own fit"):
                train = model.transform(inputs.X)
            yield i, Transformed(train, transform(model, inputs, inputs.X_scored))


class KBestShortcut(_SelectionShortcut):
    classes = ("sklearn.SelectKBest",)
    axes = ("k",)


class PercentileShortcut(_SelectionShortcut):
    classes = ("sklearn.SelectPercentile",)
    axes = ("percentile",)


class CountShortcut(Shortcut):
    """Tokenizes and counts every term once, and gives each candidate the columns that it would keep."""

    classes: ClassVar[tuple[str, ...]] = ("sklearn.CountVectorizer",)
    axes: ClassVar[tuple[str, ...]] = _PRUNING
    uses_cache = True
    transforms = True

    def share(self, model: Any, variants: Variants, inputs: FoldInputs) -> Outputs:
        valid = valid_variants(model, variants)
        if not valid or not self.applies(model, inputs):
            return
        fixed = {name: value for name, value in model.get_params().items() if name not in self.axes}
        key = tuple(
            (name, tuple(value) if isinstance(value, list) else value) for name, value in fixed.items()
        )
        counts = inputs.memo(key, lambda: unless_warned(lambda: _count_terms(fixed, inputs)))
        if counts is None:
            return
        for i, variant in valid.items():
            kept = _kept_terms(counts[0], variant)
            if len(kept):
                matrices = [_take_columns(matrix, kept, variant["binary"]) for matrix in counts]
                train, *scored = self.weight(matrices, variant)
                yield i, Transformed(train, scored)

    def applies(self, model: Any, inputs: FoldInputs) -> bool:
        # A function of the user's might draw random numbers.
        has_function = any(map(callable, (model.analyzer, model.tokenizer, model.preprocessor)))
        if has_function and inputs.sklearn_compatible:
            return False
        return model.input == "content" and model.vocabulary is None and not inputs.fit_params

    def weight(self, counts: list[Any], variant: Params) -> list[Any]:
        """The vectorizer's outputs, from copies of the counts. The training rows come first."""
        return counts


class TfidfShortcut(CountShortcut):
    """The same counts, weighted for each candidate."""

    classes = ("sklearn.TfidfVectorizer",)
    axes = _PRUNING + _WEIGHTING

    def applies(self, model: Any, inputs: FoldInputs) -> bool:
        return model.dtype in (np.float64, np.float32) and super().applies(model, inputs)

    def weight(self, counts: list[Any], variant: Params) -> list[Any]:
        from sklearn.feature_extraction.text import TfidfTransformer

        tfidf = TfidfTransformer(**{name: variant[name] for name in _WEIGHTING}).fit(counts[0])
        return [tfidf.transform(matrix, copy=False) for matrix in counts]


def _count_terms(params: Params, inputs: FoldInputs) -> list[Any]:
    """The counts of all terms in the training rows, then in each set of scored rows."""
    from sklearn.feature_extraction.text import CountVectorizer

    counter = CountVectorizer(**params)
    train = counter.fit_transform(inputs.X)
    with inputs.stopwatch.charging("shared score"):
        return [train, *(counter.transform(X) for X in inputs.X_scored)]


def _kept_terms(counts: Any, variant: Params) -> np.ndarray:
    """The columns that survive the variant's limits, in order."""
    documents, terms = counts.shape
    low, high = (
        int(limit) if isinstance(limit, Integral) else limit * documents
        for limit in (variant["min_df"], variant["max_df"])
    )
    document_frequency = np.bincount(counts.indices, minlength=terms)
    kept = np.flatnonzero((document_frequency >= low) & (document_frequency <= high))
    most = variant["max_features"]
    if most is None or len(kept) <= most:
        return kept
    # Equally frequent terms fall as in scikit-learn only if the same sort gets the same type of number.
    totals = np.asarray(_take_columns(counts, kept, variant["binary"]).sum(axis=0)).ravel()
    return np.sort(kept[(-totals).argsort()[:most]])


def _take_columns(counts: Any, kept: np.ndarray, binary: bool) -> Any:
    """A copy of some columns. Each row keeps the order of its entries, on which later rounding depends."""
    matrix = counts[:, kept]
    if binary:
        matrix.data.fill(1)
    return matrix
