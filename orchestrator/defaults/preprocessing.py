"""The automatic preprocessing. It is a pipeline step, so it is fitted inside each fold."""

import pandas as pd
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import KFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler, TargetEncoder

from orchestrator.protocols import Estimator
from orchestrator.results.versions import minor_release
from orchestrator.wording import counted, listed

#: The names of the steps in a pipeline made by `with_preprocessing`.
PREPARE_STEP, MODEL_STEP = "prepare", "model"

_MAX_ONE_HOT_LEVELS = 30
#: Target encoding makes a column per class, so with more classes than this it saves nothing.
_MAX_TARGET_ENCODED_CLASSES = 20


def needs_preprocessing(X: pd.DataFrame) -> bool:
    """Whether the table has text or missing values, which most estimators refuse."""
    has_text = len(X.select_dtypes("number").columns) < X.shape[1]
    return bool(has_text or X.isna().any(axis=None))


def preprocessor(X: pd.DataFrame, n_classes: int | None, seed: int) -> ColumnTransformer:
    """A transformer from this table to dense, scaled numbers. `n_classes` is None for regression."""
    levels = X.select_dtypes(exclude="number").nunique()
    few_classes = (n_classes or 0) <= _MAX_TARGET_ENCODED_CLASSES
    target_encoded = (levels > _MAX_ONE_HOT_LEVELS) & few_classes

    fill = SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True)
    for_numbers = Pipeline([("fill", fill), ("scale", StandardScaler())])
    for_few_levels = OneHotEncoder(
        handle_unknown="infrequent_if_exist", max_categories=_MAX_ONE_HOT_LEVELS + 1, sparse_output=False
    )
    for_many_levels = Pipeline([("encode", _target_encoder(n_classes, seed)), ("scale", StandardScaler())])
    parts = [
        ("numbers", for_numbers, list(X.select_dtypes("number"))),
        ("categories", for_few_levels, list(levels.index[~target_encoded])),
        ("many_categories", for_many_levels, list(levels.index[target_encoded])),
    ]
    used = [(name, transformer, columns) for name, transformer, columns in parts if columns]
    return ColumnTransformer(used, sparse_threshold=0)


def _target_encoder(n_classes: int | None, seed: int) -> TargetEncoder:
    """An encoder with seeded folds. scikit-learn 1.9 takes a splitter, and deprecates `random_state`."""
    target_type = "continuous" if n_classes is None else "auto"
    if minor_release("sklearn") >= (1, 9):
        return TargetEncoder(target_type=target_type, cv=KFold(5, shuffle=True, random_state=seed))
    return TargetEncoder(target_type=target_type, random_state=seed)


def with_preprocessing(preprocessing: ColumnTransformer, model: Estimator) -> Pipeline:
    """A pipeline of a copy of `preprocessing`, then the model."""
    return Pipeline([(PREPARE_STEP, clone(preprocessing)), (MODEL_STEP, model)])


def describe_preprocessing(preprocessing: ColumnTransformer, X: pd.DataFrame) -> str:
    """Say in one sentence what a `preprocessor` does to its table."""
    columns = {name: names for name, _, names in preprocessing.transformers}
    actions = []
    if numbers := columns.get("numbers"):
        actions.append(f"scales {counted(len(numbers), 'numeric column')}")
        if n_missing := int(X[numbers].isna().sum().sum()):
            actions.append(f"fills {counted(n_missing, 'missing number')} with medians")
    if "categories" in columns:
        actions.append(f"one-hot encodes {listed(columns['categories'])}")
    if "many_categories" in columns:
        actions.append(f"target encodes {listed(columns['many_categories'])}")
    return f"Preprocessing, fitted inside each fold, {'; '.join(actions)}."
