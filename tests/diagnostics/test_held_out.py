"""What an assessment reports, seen through `nested_cv`."""

import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.metrics import accuracy_score, log_loss, make_scorer
from sklearn.model_selection import KFold
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC

from orchestrator import SearchCV, nested_cv

X, Y = load_iris(return_X_y=True)


def assess(model, cv=2, **settings):
    name, value = ("C", 1) if isinstance(model, SVC) else ("var_smoothing", 1e-9)
    search = SearchCV(model, {name: [value]}, cv=2)
    return nested_cv(search, X, Y, cv=cv, backend="inline", **settings).assessment


def test_the_metrics_are_those_of_all_predictions_together():
    assessment = assess(GaussianNB())
    table = assessment.predictions.to_pandas()
    assert assessment.metrics["accuracy"] == accuracy_score(Y, table["predicted"])
    assert assessment.metrics["log_loss"] == pytest.approx(log_loss(Y, table.filter(like="probability_")))


def test_a_class_that_a_fold_never_saw_has_probability_zero():
    table = assess(GaussianNB(), cv=KFold(3)).predictions.to_pandas()
    assert table.loc[table["fold"] == 0, "probability_0"].tolist() == [0] * 50


@pytest.mark.filterwarnings("error")
def test_usual_metrics_that_the_model_cannot_support_are_left_out():
    assert list(assess(SVC()).metrics) == ["accuracy", "balanced_accuracy", "f1_macro", "mcc"]


def test_a_metric_that_needs_the_model_is_scored_only_by_fold():
    assessment = assess(GaussianNB(), scoring={"rows": lambda model, X, y: len(X)})
    assert assessment.folds["test_rows"].to_pylist() == [75, 75]
    assert "rows" not in assessment.metrics


def test_a_requested_metric_that_fails_is_nan_with_a_warning():
    with pytest.warns(UserWarning, match="broken could not be computed on held-out rows: division by zero"):
        assessment = assess(GaussianNB(), scoring={"broken": make_scorer(lambda y, predicted: 1 / 0)})
    assert np.isnan(assessment.metrics["broken"])
