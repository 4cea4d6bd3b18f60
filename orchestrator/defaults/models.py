"""The models to try on a table when the user names none, and how many trials each one gets."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import pandas as pd
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from orchestrator.defaults.metrics import TaskType, class_counts
from orchestrator.defaults.preprocessing import preprocessor, with_preprocessing
from orchestrator.protocols import ArrayLike, Estimator

#: Trials on a small table.
_TRIALS = {"linear": 16, "svm": 40, "neighbours": 16, "tree": 16, "forest": 14, "boosting": 30}
_MIN_TRIALS = 4
_MAX_ROWS_FOR_SVM = 5_000
_MAX_ROWS_FOR_NEIGHBOURS = 20_000
_ROWS_PER_TREE = 20_000
#: A metric needs probabilities if its name contains one of these.
_PROBABILITY_METRICS = ("log_loss", "brier", "roc_auc_ov")


class ChosenModel(NamedTuple):
    """An unfitted pipeline of preprocessing and a model, to be tuned over the model's built-in space."""

    estimator: Pipeline
    n_trials: int


def choose_models(
    X: pd.DataFrame,
    y: ArrayLike,
    task: TaskType,
    *,
    weighted: bool = False,
    metrics: Iterable[str] = (),
    seed: int = 0,
) -> dict[str, ChosenModel]:
    """A few scikit-learn models of different families that suit the table's size, by name.

    `weighted` says that the rows have sample weights. `metrics` are the names of the metrics that the models
    will be scored on. `seed` is for the preprocessing.
    """
    classify = task == "classification"
    models: dict[str, Estimator] = {"linear": LogisticRegression(max_iter=1000) if classify else Ridge()}
    if len(X) <= _MAX_ROWS_FOR_SVM:
        models["svm"] = _svm_classifier(metrics) if classify else SVR()
    if len(X) <= _MAX_ROWS_FOR_NEIGHBOURS and not weighted:
        models["neighbours"] = KNeighborsClassifier() if classify else KNeighborsRegressor()
    if len(models) < 3:
        models["tree"] = DecisionTreeClassifier() if classify else DecisionTreeRegressor()
    models["forest"] = _forest(len(X), classify)
    models["boosting"] = HistGradientBoostingClassifier() if classify else HistGradientBoostingRegressor()

    n_classes = len(class_counts(y)) if classify else None
    preprocessing = preprocessor(X, n_classes, seed)
    share = _share_of_trials(X.size, n_classes)
    chosen = {}
    for name, model in models.items():
        n_trials = max(_MIN_TRIALS, round(_TRIALS[name] * share))
        chosen[name] = ChosenModel(with_preprocessing(preprocessing, model), n_trials)
    return chosen


def _svm_classifier(metrics: Iterable[str]) -> Estimator:
    needs_probabilities = any(part in metric for metric in metrics for part in _PROBABILITY_METRICS)
    svm: Estimator = CalibratedClassifierCV(SVC(), ensemble=False, cv=3) if needs_probabilities else SVC()
    return svm


def _forest(n_rows: int, classify: bool) -> Estimator:
    """A large table gets fewer trees, and a very large one a sample of its rows for each tree."""
    forest: Estimator = RandomForestClassifier() if classify else RandomForestRegressor()
    forest.set_params(n_estimators=150 if n_rows <= _ROWS_PER_TREE else 80)
    if n_rows > 2 * _ROWS_PER_TREE:
        forest.set_params(max_samples=round(_ROWS_PER_TREE / n_rows, 6))
    return forest


def _share_of_trials(n_cells: int, n_classes: int | None) -> float:
    """The more a trial costs, the fewer there are. Classes count, since boosting grows a tree for each."""
    cost = n_cells * max(1, (n_classes or 1) - 1)
    if cost <= 30_000:
        return 1.0
    return 0.5 if cost <= 1_000_000 else 0.25


def describe_models(models: Mapping[str, ChosenModel]) -> list[str]:
    """Sentences that tell the user what `choose_models` chose."""
    entries = [
        f"{name} ({type(model.estimator[-1]).__name__}, {model.n_trials} trials)"
        for name, model in models.items()
    ]
    sentences = [f"Models: {', '.join(entries)}."]
    if "svm" not in models:
        sentences.append(f"A kernel SVM would be slow on over {_MAX_ROWS_FOR_SVM:,} rows, so there is none.")
    return sentences
