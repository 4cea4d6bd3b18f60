"""Choose models and budgets for a table, when the user names none."""

from typing import Any

from orchestrator.cli.building.datasets import PreparedDataset
from orchestrator.cli.sweep_file.schema import ModelSpec

_MOST_ROWS_FOR_SVM = 5_000
_MOST_ROWS_FOR_NEIGHBOURS = 20_000
_ROWS_PER_TREE = 20_000
_NEED_PROBABILITIES = ("log_loss", "brier", "roc_auc_ov")


def choose_models(data: PreparedDataset) -> dict[str, ModelSpec]:
    """A few unlike scikit-learn models with built-in spaces. Says what it chose in the data set's notes."""
    rows, classify = len(data.X), data.task == "classification"
    kind = "Classifier" if classify else "Regressor"
    trees: dict[str, Any] = {"n_estimators": 150 if rows <= _ROWS_PER_TREE else 80}
    if rows > 2 * _ROWS_PER_TREE:
        trees["max_samples"] = round(_ROWS_PER_TREE / rows, 6)
    linear = (
        ("linear_model.LogisticRegression", {"max_iter": 1000}) if classify else ("linear_model.Ridge", {})
    )
    # Each is an estimator, its fixed parameters, and its trials on a small table.
    chosen: dict[str, tuple[str, dict[str, Any], int]] = {"linear": (*linear, 16)}
    if rows <= _MOST_ROWS_FOR_SVM:
        chosen["svm"] = (*_svm(data), 40)
    if rows <= _MOST_ROWS_FOR_NEIGHBOURS and data.sample_weight is None:
        chosen["neighbours"] = (f"neighbors.KNeighbors{kind}", {}, 16)
    if len(chosen) < 3:
        chosen["tree"] = (f"tree.DecisionTree{kind}", {}, 16)
    chosen["forest"] = (f"ensemble.RandomForest{kind}", trees, 14)
    chosen["boosting"] = (f"ensemble.HistGradientBoosting{kind}", {}, 30)
    share = _share_of_trials(data)
    models = {
        name: ModelSpec(
            estimator=f"sklearn.{path}",
            params=params,
            preprocess=True,
            n_trials=max(4, round(trials * share)),
        )
        for name, (path, params, trials) in chosen.items()
    }
    names = (
        f"{name} ({chosen[name][0].rpartition('.')[2]}, {model.n_trials} trials)"
        for name, model in models.items()
    )
    data.notes.append(f"Models: {', '.join(names)}.")
    if "svm" not in models:
        data.notes.append(
            f"A kernel SVM would be slow on over {_MOST_ROWS_FOR_SVM:,} rows, so there is none."
        )
    return models


def _svm(data: PreparedDataset) -> tuple[str, dict[str, Any]]:
    if data.task == "regression":
        return "svm.SVR", {}
    if any(part in metric for metric in data.metrics for part in _NEED_PROBABILITIES):
        inner = {"estimator": "sklearn.svm.SVC"}
        return "calibration.CalibratedClassifierCV", {"estimator": inner, "ensemble": False, "cv": 3}
    return "svm.SVC", {}


def _share_of_trials(data: PreparedDataset) -> float:
    """Fewer trials as each gets dearer. Boosting grows a tree for every class."""
    cost = data.X.size * max(1, (data.n_classes or 1) - 1)
    return 1.0 if cost <= 30_000 else 0.5 if cost <= 1_000_000 else 0.25
