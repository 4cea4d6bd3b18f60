import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import r2_score, roc_auc_score, root_mean_squared_error
from sklearn.model_selection import KFold, LeaveOneOut, cross_val_predict
from sklearn.naive_bayes import GaussianNB

from orchestrator import SearchCV
from orchestrator.evaluation.pooling import predictions_to_pool
from orchestrator.evaluation.scoring import Predictor
from orchestrator.results.records import FoldPredictions

X_IRIS, Y_IRIS = load_iris(return_X_y=True)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("model", "scoring", "method", "metric"),
    [
        (Ridge(), None, "predict", r2_score),
        (Ridge(), "neg_root_mean_squared_error", "predict", lambda *pair: -root_mean_squared_error(*pair)),
        (LogisticRegression(), "roc_auc", "decision_function", roc_auc_score),
    ],
)
def test_leave_one_out_pools_the_metrics_that_need_it(model, scoring, method, metric):
    X, y = X_IRIS[50::8], Y_IRIS[50::8]
    search = SearchCV(model, {"tol": [1e-4]}, cv=LeaveOneOut(), scoring=scoring, backend="inline").fit(X, y)
    response = cross_val_predict(model, X, y, cv=LeaveOneOut(), method=method)
    assert search.best_score_ == pytest.approx(metric(y, response))


def test_pooling_on_request_weights_the_rows():
    cv, weights = KFold(4, shuffle=True, random_state=0), np.linspace(1, 9, 150)
    search = SearchCV(Ridge(), {"alpha": [1.0]}, cv=cv, aggregate="pooled")
    predicted = cross_val_predict(Ridge(), X_IRIS, Y_IRIS, cv=cv, params={"sample_weight": weights})
    expected = r2_score(Y_IRIS, predicted, sample_weight=weights)
    assert search.fit(X_IRIS, Y_IRIS, sample_weight=weights).best_score_ == pytest.approx(expected)


@pytest.mark.parametrize(
    "values",
    [np.float32([0.1, 2]), np.uint8([1, 2]), np.array(["a", "bc"], dtype=object), np.array([True, False])],
)
def test_predictions_have_the_types_that_storage_gives_back(values):
    pooled = predictions_to_pool(Predictor(None, given=FoldPredictions({"predict": values}, values)))
    for array in (pooled.responses["predict"], pooled.classes):
        np.testing.assert_array_equal(array, np.asarray(values.tolist()), strict=True)


@pytest.mark.parametrize("scoring", [["accuracy", "neg_log_loss"], ["neg_log_loss", "accuracy"]])
def test_a_failure_to_predict_is_reported_whichever_metric_meets_it(scoring):
    class NoProbabilities(GaussianNB):
        def predict_proba(self, X):
            raise ArithmeticError("no probabilities")

    settings = {"scoring": scoring, "refit": "accuracy", "aggregate": "pooled", "error_score": "raise"}
    search = SearchCV(NoProbabilities(), {"var_smoothing": [1e-9]}, backend="inline", **settings)
    with pytest.raises(ArithmeticError, match="no probabilities"):
        search.fit(X_IRIS, Y_IRIS)
