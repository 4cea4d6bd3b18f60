"""The automatic preprocessing. It is a pipeline step, so it is fitted inside each fold."""

from typing import Any

from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import KFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler, TargetEncoder

from orchestrator.results.versions import minor_release
from orchestrator.wording import counted, listed

_MOST_ONE_HOT_LEVELS = 30
_MOST_TARGET_ENCODED_CLASSES = 20


def needs_preprocessing(X: Any) -> bool:
    """Whether the table has text or missing values, which most estimators refuse."""
    return bool(len(X.select_dtypes("number").columns) < X.shape[1] or X.isna().any(axis=None))


def preprocessor(X: Any, n_classes: int | None, seed: int) -> Any:
    """A transformer from this table to dense, scaled numbers. `n_classes` is None for regression."""
    levels = X.select_dtypes(exclude="number").nunique()
    # Target encoding makes a column per class, so with many classes it saves nothing.
    varied = (levels > _MOST_ONE_HOT_LEVELS) & ((n_classes or 0) <= _MOST_TARGET_ENCODED_CLASSES)
    numbers, few, many = (
        list(X.select_dtypes("number")),
        list(levels.index[~varied]),
        list(levels.index[varied]),
    )
    fill = SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True)
    one_hot = OneHotEncoder(
        handle_unknown="infrequent_if_exist", max_categories=_MOST_ONE_HOT_LEVELS + 1, sparse_output=False
    )
    by_target = TargetEncoder(target_type="continuous" if n_classes is None else "auto", **_shuffled(seed))
    parts = [
        ("numbers", Pipeline([("fill", fill), ("scale", StandardScaler())]), numbers),
        ("categories", one_hot, few),
        ("many_categories", Pipeline([("encode", by_target), ("scale", StandardScaler())]), many),
    ]
    return ColumnTransformer([part for part in parts if part[2]], sparse_threshold=0)


def _shuffled(seed: int) -> dict[str, Any]:
    """Seeded folds for `TargetEncoder`. Version 1.9 takes a splitter, and deprecates `random_state`."""
    if minor_release("sklearn") >= (1, 9):
        return {"cv": KFold(5, shuffle=True, random_state=seed)}
    return {"random_state": seed}


def describe_preprocessing(prepare: Any, X: Any) -> str:
    """Say in one sentence what a `preprocessor` does to its table."""
    columns = {name: names for name, _, names in prepare.transformers}
    numbers, few, many = (columns.get(name, []) for name in ("numbers", "categories", "many_categories"))
    gaps = int(X[numbers].isna().sum().sum())
    parts = [
        numbers and f"scales {counted(len(numbers), 'numeric column')}",
        gaps and f"fills {counted(gaps, 'missing number')} with medians",
        few and f"one-hot encodes {listed(few)}",
        many and f"target encodes {listed(many)}",
    ]
    return "Preprocessing, fitted inside each fold, " + "; ".join(str(part) for part in parts if part) + "."
