"""Text vectorisers: pruning the vocabulary and weighting the counts both come after tokenising."""

from collections.abc import Hashable, Mapping
from numbers import Integral
from typing import Any, ClassVar

import numpy as np

from orchestrator.evaluation.shortcuts.base import Inputs, Shortcut, Transformed
from orchestrator.evaluation.shortcuts.common import Transforms, Variants, accepted, unless_warned

PRUNING = ("min_df", "max_df", "max_features", "binary")
WEIGHTING = ("use_idf", "smooth_idf", "sublinear_tf", "norm")


class Counts(Shortcut):
    """Tokenises and counts every term once, and gives each candidate the columns that it would keep."""

    classes: ClassVar[tuple[str, ...]] = ("sklearn.CountVectorizer",)
    axes: ClassVar[tuple[str, ...]] = PRUNING
    alone = True
    transforms = True

    def share(self, model: Any, variants: Variants, inputs: Inputs) -> Transforms:
        valid = accepted(model, variants)
        reading = {name: value for name, value in model.get_params().items() if name not in self.axes}
        if not valid or inputs.fit_params or not self.can_read(reading, inputs):
            return
        key = ("counts", *((name, _hashable(value)) for name, value in reading.items()))
        counts = inputs.memo(key, lambda: unless_warned(lambda: _count(reading, inputs)))
        if counts is None:
            return
        for i, variant in valid.items():
            kept = _kept_terms(counts[0], variant)
            if len(kept):
                train, *queries = (_columns(matrix, kept, variant["binary"]) for matrix in counts)
                yield i, self.weigh(Transformed(train, queries), variant)

    def can_read(self, reading: Mapping[str, Any], inputs: Inputs) -> bool:
        """Whether one reading serves all. A function of the user's might draw random numbers."""
        custom = any(callable(reading[name]) for name in ("analyzer", "tokenizer", "preprocessor"))
        return (
            reading["input"] == "content"
            and reading["vocabulary"] is None
            and not (custom and inputs.sklearn_compatible)
        )

    def weigh(self, counts: Transformed, variant: Mapping[str, Any]) -> Transformed:
        """The vectoriser's output, from counts that are this candidate's own to change."""
        return counts


class Tfidf(Counts):
    """The same counts, weighted for each candidate."""

    classes = ("sklearn.TfidfVectorizer",)
    axes = PRUNING + WEIGHTING

    def can_read(self, reading: Mapping[str, Any], inputs: Inputs) -> bool:
        return reading["dtype"] in (np.float64, np.float32) and super().can_read(reading, inputs)

    def weigh(self, counts: Transformed, variant: Mapping[str, Any]) -> Transformed:
        from sklearn.feature_extraction.text import TfidfTransformer

        tfidf = TfidfTransformer(**{name: variant[name] for name in WEIGHTING}).fit(counts.train)
        train, *queries = (tfidf.transform(X, copy=False) for X in (counts.train, *counts.queries))
        return Transformed(train, queries)


def _hashable(value: Any) -> Hashable:
    return tuple(value) if isinstance(value, list) else value


def _count(reading: Mapping[str, Any], inputs: Inputs) -> list[Any]:
    """The counts of all terms in the training rows, then in each query."""
    from sklearn.feature_extraction.text import CountVectorizer

    counter = CountVectorizer(**reading)
    return [counter.fit_transform(inputs.X), *(counter.transform(X) for X in inputs.queries)]


def _kept_terms(counts: Any, variant: Mapping[str, Any]) -> Any:
    """The columns that survive the variant's limits, in order."""
    documents, terms = counts.shape
    low, high = (
        int(limit) if isinstance(limit, Integral) else limit * documents
        for limit in (variant["min_df"], variant["max_df"])
    )
    spread = np.bincount(counts.indices, minlength=terms)
    kept = np.flatnonzero((spread >= low) & (spread <= high))
    most = variant["max_features"]
    if most is None or len(kept) <= most:
        return kept
    # Equally frequent terms fall as in scikit-learn only if the same sort gets the same type of number.
    totals = np.asarray(_columns(counts, kept, variant["binary"]).sum(axis=0)).ravel()
    return np.sort(kept[(-totals).argsort()[:most]])


def _columns(counts: Any, kept: Any, binary: bool) -> Any:
    """A copy of some columns. Each row keeps the order of its entries, on which later rounding depends."""
    matrix = counts[:, kept]
    if binary:
        matrix.data.fill(1)
    return matrix
