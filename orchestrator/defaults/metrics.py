"""Infers from a target the task, whether the classes are imbalanced, and a suitable metric."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse
from sklearn import metrics

from orchestrator.evaluation.scoring import score_response
from orchestrator.protocols import ArrayLike, Estimator, Scorer

TaskType = Literal["classification", "regression"]

#: Classes are imbalanced when the commonest has at least this many times the rows of the rarest.
IMBALANCE_RATIO = 3


@dataclass(frozen=True, repr=False)
class Recommendation:
    """A metric and the reason for it. It is a scorer too, so it can be passed as `scoring=`.

    Attributes
    ----------
    name : str
        scikit-learn's name for the metric.
    scoring : str or callable
        The same name, or a scorer if the positive class is not 1.
    reason : str
        Why this metric suits the target, in a sentence.
    """

    name: str
    scoring: str | Scorer
    reason: str

    def __call__(
        self, estimator: Estimator, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> float:
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        return float(metrics.get_scorer(self.scoring)(estimator, X, y, **weights))

    def __repr__(self) -> str:
        return f"{self.name}: {self.reason}"


@dataclass(frozen=True)
class Imbalance:
    """The rarest and the commonest class of an imbalanced target, with their shares of the rows."""

    rare: Any
    rare_share: float
    common: Any
    common_share: float


def recommend_scoring(
    y: ArrayLike, *, positive: Any = None, task: TaskType | None = None, estimator: Estimator | None = None
) -> Recommendation:
    """Pick a metric for the target `y`, and say why.

    Parameters
    ----------
    y : array-like
        Labels, numbers, or several columns of 0 and 1. Missing values are ignored.
    positive : label, optional
        The class of interest, if there are two. The default is the rare one.
    task : {"classification", "regression"}, optional
        The default is a guess from the values. Give it for ratings, small counts or many numbered classes.
    estimator : estimator, optional
        The model to be scored. If it gives no probabilities, the metric will not need them.

    Returns
    -------
    Recommendation
        The metric's `name` and the `reason` for it. It can be passed as `scoring=`.
    """
    if task not in (None, "classification", "regression"):
        raise ValueError(f"task must be 'classification', 'regression' or None; got {task!r}.")
    columns = _columns(y)
    if (task or task_of(y)) == "regression":
        _refuse_positive(positive, "y is a quantity; pass task='classification' if it holds labels")
        return _for_regression(columns)
    if len(columns) > 1:
        _refuse_positive(positive, f"y has {len(columns)} columns")
        return _for_multilabel(columns)
    counts = class_counts(y)
    if len(counts) < 2:
        raise ValueError(f"y has only one class, {next(iter(counts))!r}; classification needs at least two.")
    if len(counts) == 2:
        return _for_binary(counts, positive, estimator)
    _refuse_positive(positive, f"y has {len(counts)} classes")
    return _for_multiclass(counts)


def task_of(y: ArrayLike) -> TaskType:
    """Guess whether `y` holds class labels or a regression target. Missing values are ignored.

    Text, booleans and categories are labels, and fractions are not. Integers are labels when a few
    values repeat, unless the highest values are rare, as they are in counts.
    """
    return "classification" if all(_holds_labels(column) for column in _columns(y)) else "regression"


def class_counts(y: Any) -> dict[Any, int]:
    """The rows of each class in a one-column target, commonest first. Missing values are left out."""
    counts = _columns(y)[0].value_counts()
    return {label: n for label, n in zip(counts.index.tolist(), counts.tolist(), strict=True) if n}


def imbalance(y: ArrayLike) -> Imbalance | None:
    """Describe the imbalance of the labels `y`; None if they are balanced, or span several columns."""
    return _imbalance(class_counts(y)) if len(_columns(y)) == 1 else None


def with_positive(scoring_name: str, positive: Any) -> Scorer:
    """scikit-learn's scorer of that name, counting `positive` as the positive class.

    A metric that treats both classes alike, such as `roc_auc` or `accuracy`, comes back as it is.
    """
    scorer: Scorer
    if scoring_name in _NEED_POSITIVE_CLASS:
        metric, options = _NEED_POSITIVE_CLASS[scoring_name]
        scorer = metrics.make_scorer(metric, pos_label=positive, **options)
    else:
        scorer = metrics.get_scorer(scoring_name)
    return scorer


# Pickled scorers and fingerprints hold this function's name and arguments, so those must stay.
def _likelihood_ratio(y_true: ArrayLike, y_pred: ArrayLike, *, pos_label: Any, side: int) -> float:
    """The positive (side 0) or negative (side 1) likelihood ratio. scikit-learn's has no pos_label."""
    observed, predicted = np.asarray(y_true) == pos_label, np.asarray(y_pred) == pos_label
    # Go through scikit-learn's scorer, which decides what an undefined ratio counts as.
    scorer = metrics.get_scorer(("positive_likelihood_ratio", "neg_negative_likelihood_ratio")[side])
    return abs(float(score_response(scorer, "predict", predicted, np.array([False, True]), observed, {})))


_PROBABILITIES = {"response_method": "predict_proba"}
#: The metrics that depend on which class is positive, each with its arguments for `make_scorer`.
_NEED_POSITIVE_CLASS: dict[str, tuple[Callable[..., float], dict[str, Any]]] = {
    "f1": (metrics.f1_score, {}),
    "precision": (metrics.precision_score, {}),
    "recall": (metrics.recall_score, {}),
    "jaccard": (metrics.jaccard_score, {}),
    "average_precision": (
        metrics.average_precision_score,
        {"response_method": ("decision_function", "predict_proba")},
    ),
    "neg_brier_score": (metrics.brier_score_loss, {**_PROBABILITIES, "greater_is_better": False}),
    "positive_likelihood_ratio": (_likelihood_ratio, {"side": 0}),
    "neg_negative_likelihood_ratio": (_likelihood_ratio, {"side": 1, "greater_is_better": False}),
}
if hasattr(metrics, "d2_brier_score"):  # New in scikit-learn 1.8.
    _NEED_POSITIVE_CLASS["d2_brier_score"] = (metrics.d2_brier_score, _PROBABILITIES)


def _columns(y: Any) -> list[pd.Series]:
    """The columns of any target container as pandas Series, without their missing values."""
    if sparse.issparse(y):
        y = y.toarray()
    elif isinstance(y, pa.Array | pa.ChunkedArray | pa.Table) or hasattr(y, "to_arrow"):
        y = y.to_pandas()
    if y is None or np.isscalar(y):
        raise ValueError(f"y must hold one target value per row; got {y!r}. Pass the column itself.")
    columns = [column.dropna().infer_objects() for _, column in pd.DataFrame(y).items()]
    if not columns or any(column.empty for column in columns):
        raise ValueError("y has no values: it is empty, or all of it is missing.")
    return columns


def _is_numeric(column: pd.Series) -> bool:
    return pd.api.types.infer_dtype(column) in ("integer", "floating", "mixed-integer-float", "decimal")


def _holds_labels(column: pd.Series) -> bool:
    if not _is_numeric(column):
        return True
    values, counts = np.unique(column.to_numpy(dtype=float), return_counts=True)
    if not np.isfinite(values).all() or (values % 1).any():
        return False
    if len(values) <= 2:
        return True
    if counts.mean() < 2:  # Most values occur only once.
        return False
    if len(values) <= 5:
        return True
    has_rare_tail = counts[-2:].sum() < counts.mean() / 2
    if len(values) <= 10:
        return not has_rare_tail
    are_consecutive = values[0] in (0, 1) and (np.diff(values) == 1).all()
    if len(values) <= 20:
        return bool(are_consecutive and not has_rare_tail)
    # So many values are labels only if all are about equally common.
    return bool(are_consecutive and counts.min() >= 5 and counts.max() <= 1.5 * counts.min())


def _imbalance(counts: dict[Any, int]) -> Imbalance | None:
    labels, rows = list(counts), sum(counts.values())
    common, rare = labels[0], labels[-1]
    if counts[common] < IMBALANCE_RATIO * counts[rare]:
        return None
    return Imbalance(rare, counts[rare] / rows, common, counts[common] / rows)


def _refuse_positive(positive: Any, but: str) -> None:
    if positive is not None:
        raise ValueError(f"positive={positive!r} names one of two classes, but {but}.")


def _by_name(name: str, reason: str) -> Recommendation:
    return Recommendation(name, name, reason)


def _describe_share(label: Any, counts: dict[Any, int]) -> str:
    rows = sum(counts.values())
    return f"{label!r} is {100 * counts[label] / rows:.3g}% of {rows:,} rows"


def _for_regression(columns: list[pd.Series]) -> Recommendation:
    if not all(_is_numeric(column) or pd.api.types.is_bool_dtype(column) for column in columns):
        raise ValueError(
            "task='regression' needs numbers, but y holds labels. Convert it, or leave task out."
        )
    values = pd.concat(columns).astype(float)
    return _by_name(
        "neg_root_mean_squared_error",
        f"y is a quantity ({values.nunique():,} distinct values from {values.min():.4g} to "
        f"{values.max():.4g}), and RMSE gives the typical error in its own units.",
    )


def _for_multilabel(columns: list[pd.Series]) -> Recommendation:
    if not all(column.isin([0, 1, False, True]).all() for column in columns):
        raise ValueError(
            f"y has {len(columns)} columns of labels that are not all 0 or 1, and scikit-learn has no metric "
            "for that. Pass one column, or write a scorer with make_scorer."
        )
    rows = [int(column.astype(bool).sum()) for column in columns]
    evidence = f"y has {len(columns)} labels, set on {min(rows):,} to {max(rows):,} rows each"
    if max(rows) >= IMBALANCE_RATIO * min(rows):
        return _by_name(
            "f1_macro", f"{evidence}, and macro F1 gives a rare label the weight of a common one."
        )
    return _by_name("f1_micro", f"{evidence}, and micro F1 counts every decision alike.")


def _for_binary(counts: dict[Any, int], positive: Any, estimator: Estimator | None) -> Recommendation:
    labels = list(counts)
    if positive is not None and positive not in labels:
        raise ValueError(f"positive={positive!r} is not in y, whose classes are {labels}.")
    evidence = _describe_share(labels[-1], counts)
    if _imbalance(counts):
        label = labels[-1] if positive is None else labels[labels.index(positive)]
        return Recommendation(
            "average_precision",
            "average_precision" if label == 1 else with_positive("average_precision", label),
            f"The two classes are imbalanced ({evidence}), so accuracy would reward ignoring the rare one; "
            f"average precision measures how well {label!r} is ranked first.",
        )
    if estimator is not None and not hasattr(estimator, "predict_proba"):
        balanced = f"The two classes are fairly balanced ({evidence}) and the model gives no probabilities"
        if hasattr(estimator, "decision_function"):
            return _by_name("roc_auc", f"{balanced}, so ROC AUC judges its ranking.")
        return _by_name("accuracy", f"{balanced} or scores, so accuracy judges its labels.")
    return _by_name(
        "neg_log_loss",
        f"The two classes are fairly balanced ({evidence}), and log loss judges the predicted "
        "probabilities, so it separates models that accuracy would tie.",
    )


def _for_multiclass(counts: dict[Any, int]) -> Recommendation:
    labels = list(counts)
    evidence = f"the rarest class {_describe_share(labels[-1], counts)}"
    if _imbalance(counts):
        return _by_name(
            "f1_macro",
            f"The {len(labels)} classes are imbalanced ({evidence}), and macro F1 gives each equal weight.",
        )
    return _by_name(
        "f1_micro",
        f"The {len(labels)} classes are fairly balanced ({evidence}), and micro F1 counts every row alike.",
    )
