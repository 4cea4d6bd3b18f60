import numpy as np
import pandas as pd
import pytest

from orchestrator import default_space
from orchestrator.defaults.models import choose_models, describe_models


def table(n_rows, n_columns=2):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(n_rows, n_columns))).add_prefix("x")
    return X, X["x0"] > 0


@pytest.mark.parametrize(
    ("n_rows", "weighted", "names"),
    [
        (5_000, False, "linear svm neighbours forest boosting"),
        (5_000, True, "linear svm tree forest boosting"),
        (5_001, False, "linear neighbours tree forest boosting"),
        (20_001, False, "linear tree forest boosting"),
    ],
)
def test_the_families_suit_the_rows(n_rows, weighted, names):
    assert list(choose_models(*table(n_rows), "classification", weighted=weighted)) == names.split()


@pytest.mark.parametrize(("metric", "expected"), [("neg_log_loss", True), ("roc_auc", False)])
def test_the_svm_gives_probabilities_only_if_a_metric_needs_them(metric, expected):
    svm = choose_models(*table(50), "classification", metrics=[metric])["svm"].estimator
    assert hasattr(svm, "predict_proba") == expected


@pytest.mark.parametrize(("n_columns", "n_trials"), [(30, 30), (31, 15), (1_001, 8)])
def test_a_larger_table_gets_fewer_trials(n_columns, n_trials):
    assert choose_models(*table(1_000, n_columns), "classification")["boosting"].n_trials == n_trials


def test_a_forest_on_a_very_large_table_samples_its_rows():
    forest = choose_models(*table(50_000), "classification")["forest"].estimator[-1]
    assert (forest.n_estimators, forest.max_samples) == (80, 0.4)


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_every_model_has_a_built_in_space(task):
    X, labels = table(50)
    y = labels if task == "classification" else X["x0"]
    assert all(default_space(model.estimator, X, y) for model in choose_models(X, y, task).values())


def test_all_models_have_the_same_preprocessing():
    models = choose_models(*table(50), "classification")
    assert len({repr(model.estimator["prepare"]) for model in models.values()}) == 1


def test_the_description_says_why_there_is_no_svm():
    listing, reason = describe_models(choose_models(*table(5_001), "classification"))
    assert listing.startswith("Models: linear (LogisticRegression, 16 trials), neighbours (")
    assert "SVM would be slow on over 5,000 rows" in reason
