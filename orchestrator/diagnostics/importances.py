"""Each fold's coefficients or feature importances, under the features' own names."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import nan
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
from scipy import sparse
from scipy.stats import spearmanr
from sklearn.base import ClassNamePrefixFeaturesOutMixin
from sklearn.compose import ColumnTransformer
from sklearn.inspection import permutation_importance
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from orchestrator.evaluation.sklearn_private import take_rows
from orchestrator.evaluation.steps import is_passthrough
from orchestrator.evaluation.threshold import without_threshold
from orchestrator.inputs.setup import CVSetup
from orchestrator.results.records import Rows, sign_of

_MOST_PERMUTED_ROWS = 2000


class ModelImportances(NamedTuple):
    """One model's values. `kind` is a word for them, such as "coefficient"."""

    kind: str
    by_feature: dict[str, float]


@dataclass(frozen=True)
class Importances:
    """The features' importances in each outer fold's model, and in the model of all rows."""

    kind: str
    names: list[str]
    #: A row per fold, and a last one for the model of all rows; NaN where a model dropped the feature.
    values: np.ndarray

    @classmethod
    def of(cls, weights: Sequence[ModelImportances]) -> Self:
        names = list(dict.fromkeys(name for each in reversed(weights) for name in each.by_feature))
        values = [[each.by_feature.get(name, nan) for name in names] for each in weights]
        return cls(weights[0].kind, names, np.array(values))

    @property
    def agreement(self) -> float:
        """Spearman's correlation of each fold's values with the all-data model's, averaged."""
        *folds, overall = filled = np.nan_to_num(self.values)
        if (np.ptp(filled, axis=1) == 0).any():
            return nan
        return float(np.mean([spearmanr(fold, overall).statistic for fold in folds]))

    def table(self) -> pa.Table:
        """The largest first. A dropped feature is null, and counts as zero in the mean."""
        filled = np.nan_to_num(self.values[:-1])
        columns = {"mean": filled.mean(axis=0), "std": filled.std(axis=0), "all_data": self.values[-1]}
        columns |= {f"fold_{fold}": values for fold, values in enumerate(self.values[:-1])}
        arrays = {name: pa.array(values, from_pandas=True) for name, values in columns.items()}
        table = pa.table({"feature": self.names, **arrays}, metadata={"kind": self.kind})
        return table.take(np.argsort(-np.abs(columns["mean"]), kind="stable"))

    @classmethod
    def from_table(cls, table: pa.Table) -> Self:
        rows = [*(name for name in table.column_names if name.startswith("fold_")), "all_data"]
        values = np.array([table[name].to_numpy() for name in rows])
        return cls(table.schema.metadata[b"kind"].decode(), table["feature"].to_pylist(), values)


def own_importances(models: Sequence[Any], X: Any) -> Importances | None:
    """The models' own coefficients or importances, if all have the same kind and can name the features."""
    found = [weights for model in models if (weights := _own(model, _column_names(X))) is not None]
    return Importances.of(found) if len(found) == len(models) and len({w.kind for w in found}) == 1 else None


def _column_names(X: Any) -> list[str] | None:
    if hasattr(X, "columns"):
        return list(map(str, getattr(X, "column_names", X.columns)))
    shape = X.shape if hasattr(X, "shape") else np.shape(X[:1])
    return [f"x{column}" for column in range(shape[1])] if len(shape) == 2 else None


def _own(model: Any, names: Any) -> ModelImportances | None:
    *before, last = _flatten(without_threshold(model))
    # A vectorizer names its own columns, whatever was done to the text before it.
    start = next((place for place, step in enumerate(before) if hasattr(step, "vocabulary_")), 0)
    for step in before[start:]:
        # Components, such as a PCA's, mean something else in every fold.
        if isinstance(step, ClassNamePrefixFeaturesOutMixin):
            return None
        try:
            names = _names_after(step, names)
        except (AttributeError, ValueError):
            return None
    kind, values = "importance", getattr(last, "feature_importances_", None)
    if values is None:
        kind, values = "coefficient", getattr(last, "coef_", None)
    if values is None or names is None:
        return None
    matrix = np.atleast_2d(values.toarray() if sparse.issparse(values) else values)
    if matrix.shape[1] != len(names) or len(set(names)) < len(names):
        return None
    kind, row = (kind, matrix[0]) if len(matrix) == 1 else (f"absolute {kind}", np.abs(matrix).mean(axis=0))
    return ModelImportances(kind, dict(zip(map(str, names), map(float, row), strict=True)))


def _flatten(model: Any) -> list[Any]:
    if not isinstance(model, Pipeline):
        return [getattr(model, "regressor_", model)]
    return [part for _, step in model.steps if not is_passthrough(step) for part in _flatten(step)]


def _names_after(step: Any, names: Any) -> list[str]:
    """A column transformer's prefixes are dropped, unless they are what tells two outputs apart."""
    given = getattr(step, "feature_names_in_", names)
    out = list(step.get_feature_names_out(given))
    if isinstance(step, ColumnTransformer) and step.verbose_feature_names_out is True:
        bare = [name.partition("__")[2] for name in out]
        return bare if len(set(bare)) == len(bare) else out
    renamed = {} if given is None or names is None else dict(zip(given, names, strict=True))
    return [renamed.get(name, name) for name in out]


def permutation_importances(setup: CVSetup, models: Sequence[Any], tests: Sequence[Rows]) -> Importances:
    """How much the deciding metric suffers, on each model's given rows, when one column is shuffled."""
    X, names = setup.data.X, _column_names(setup.data.X)
    if (
        names is None
        or sparse.issparse(X)
        or get_tags(without_threshold(models[0])).input_tags.pairwise
        or min(map(len, tests)) < 2
    ):
        raise ValueError(
            "These models have no coefficients or importances of their own, and shuffling columns instead "
            "needs a dense table of features and more than one test row in each fold."
        )
    weights, found = setup.weights, []
    for model, test in zip(models, tests, strict=True):
        rows = np.random.default_rng(0).permutation(test)[:_MOST_PERMUTED_ROWS]
        drops = permutation_importance(
            model,
            *setup.rows(rows),
            scoring=setup.deciding_scorer,
            sample_weight=None if weights is None else take_rows(weights, rows),
            random_state=0,
        )
        means = sign_of(setup.config.direction) * drops.get(setup.metric_label, drops).importances_mean
        found.append(ModelImportances("permutation importance", dict(zip(names, means, strict=True))))
    return Importances.of(found)
