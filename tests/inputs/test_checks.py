"""A mistake in the call fails before any trial, and names the fix."""

import threading

import numpy as np
import pytest
from lightgbm import LGBMRegressor
from sklearn.ensemble import StackingClassifier
from sklearn.linear_model import SGDClassifier
from sklearn.metrics import f1_score, make_scorer, max_error
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC, SVR

from orchestrator import Float, OneStandardError, Ray, SearchCV
from tests.estimators import X_TINY, Y_TINY, Bowl, notes

MISTAKES = [
    ({"space": {"fail_abov": [1]}}, "Did you mean 'fail_above'"),
    ({"space": {}}, "empty"),
    ({"space": {"a": (0.001, 100)}}, "Float"),
    ({"space": None}, "Bowl"),
    ({"space": {"a": range(2000), "b": range(2000)}}, "4,000,000 candidates"),
    ({"scoring": "mean_absolute_error"}, "'neg_mean_absolute_error'"),
    ({"scoring": ["r2", "neg_max_eror"], "refit": "r2"}, "'neg_max_error'"),
    ({"scoring": ["r2", "neg_max_error"]}, "refit must be set"),
    ({"scoring": "r2", "direction": "minimize"}, "worst model"),
    ({"scoring": lambda model, X, y: 0, "aggregate": "pooled"}, "metrics of predictions"),
    ({"scoring": make_scorer(max_error, greater_is_better=False), "direction": "minimize"}, "worst model"),
    ({"scoring": ["r2", "neg_max_error"], "refit": OneStandardError({"a": "low"})}, "a metric="),
    ({"space": {"a": [1, "auto"]}, "refit": OneStandardError({"a": "low"})}, "simplest first"),
    ({"scoring": "neg_log_loss"}, "needs predict_proba, which Bowl lacks. It is a regressor"),
    ({"start": [{"a": 50}]}, "not a point of the space"),
    ({"searcher": "tep"}, "Did you mean 'tpe'"),
    ({"direction": "min"}, "'minimize'"),
    ({"n_trials": 0}, "n_trials must be a positive whole number"),
    ({"space": {"a": Float(0, 1)}, "n_trials": 10**8}, "n_trials is 100,000,000"),
    ({"time_budget": "1h"}, "time_budget must be a positive number"),
    ({"backend": "ray://head:10001"}, "orchestrator submit"),
    ({"backend": "inline", "fit_timeout": 5}, "needs a worker process"),
    pytest.param({"backend": Ray(cpus_per_trial=10_000)}, "10000 CPU", marks=pytest.mark.ray),
    ({"n_jobs": 0}, "n_jobs"),
    ({"cv": [(np.arange(30), np.arange(5))]}, "20 rows"),
    ({"start": [{"b": 1}]}, r"start names \['b'\]"),
    ({"early_stopping": True}, "needs LightGBM"),
    ({"refit": OneStandardError({"z": "low"})}, r"refit names \['z'\]"),
    (
        {"space": {"tag": [threading.Lock]}, "backend": "local", "scoring": threading.Lock().acquire},
        "picklable",
    ),
]


@pytest.mark.parametrize(("settings", "message"), MISTAKES)
def test_a_bad_setting_is_refused_before_any_fit(settings, message, tmp_path):
    search = SearchCV(Bowl(log=tmp_path / "log"), **{"space": {"a": [1]}, **settings})
    with pytest.raises((ValueError, TypeError), match=message):
        search.fit(X_TINY, Y_TINY)
    assert notes(tmp_path / "log") == []


@pytest.mark.parametrize("name", ["y", "groups", "sample_weight"])
def test_a_column_of_another_length_is_refused(name):
    with pytest.raises(ValueError, match=r"20.*19|19.*20"):
        SearchCV(Bowl(), {"a": [1]}).fit(X_TINY, **{"y": Y_TINY, name: Y_TINY[1:]})


@pytest.mark.parametrize(
    ("scoring", "labels"),
    [
        ("f1", ["bad", "good"]),
        ("average_precision", ["bad", "good"]),
        ("recall", [0, 1, 2]),
        ("roc_auc", [0, 1, 2]),
    ],
)
def test_a_metric_that_cannot_score_the_labels_is_refused(scoring, labels):
    search = SearchCV(SVC(), {"C": [1]}, scoring=scoring, cv=2, backend="inline")
    with pytest.raises(ValueError, match=r"cannot score this y.*pos_label"):
        search.fit(X_TINY, np.resize(labels, 20))
    assert not hasattr(search, "result_")


@pytest.mark.parametrize(
    ("scoring", "labels"),
    [
        ("roc_auc", ["bad", "good"]),
        ("top_k_accuracy", [0, 1, 2]),
        (make_scorer(f1_score, pos_label="bad"), ["bad", "good"]),
    ],
)
def test_a_metric_that_can_score_the_labels_is_accepted(scoring, labels):
    search = SearchCV(SVC(), {"C": [1]}, scoring=scoring, cv=2, backend="inline")
    assert hasattr(search.fit(X_TINY, np.resize(labels, 20)), "result_")


def search_on_log_loss(model, space):
    search = SearchCV(model, space, scoring="neg_log_loss", cv=2, backend="inline")
    return search.fit(X_TINY, np.arange(20) % 2)


def test_log_loss_is_refused_if_no_candidate_has_probabilities():
    with pytest.raises(ValueError, match="CalibratedClassifierCV"):
        search_on_log_loss(SVC(), {"C": [1], "kernel": ["rbf", "poly"]})


@pytest.mark.parametrize(
    ("model", "space"),
    [
        (SGDClassifier(), {"loss": ["log_loss"]}),
        (Pipeline([("m", SVC())]), {"m": [SGDClassifier(loss="log_loss")]}),
        (StackingClassifier([("svc", SVC())]), {"cv": [2]}),
    ],
)
def test_log_loss_is_accepted_if_a_candidate_may_have_probabilities(model, space):
    assert search_on_log_loss(model, space).best_params_


@pytest.mark.parametrize(
    ("model", "space", "message"),
    [
        (Pipeline([("svr", SVR())]), {"C": [1]}, "'svr__C'"),
        (Pipeline([("m", SVR())]), {"m": [SVR(), Bowl()], "m__C": [1]}, "conditional"),
        (LGBMRegressor(), {"num_leafs": [4]}, "'num_leaves'"),
        (Pipeline([("m", LGBMRegressor())]), {"m__n_estimator": [4]}, "'m__n_estimators'"),
        (Pipeline([("m", SVR())]), {"steps": [[("f", SVR())]], "m__C": [1]}, "'f__C'"),
    ],
)
def test_a_misplaced_parameter_is_refused_with_the_fix(model, space, message):
    with pytest.raises(ValueError, match=message):
        SearchCV(model, space).fit(X_TINY, Y_TINY)


@pytest.mark.parametrize(
    ("model", "space"),
    [
        (Pipeline([("m", Bowl())]), {"steps": [[("f", SVR())]], "f__C": [1, 2]}),
        (LGBMRegressor(n_estimators=2, n_jobs=1, verbose=-1, lambda_l2=1), {"lambda_l1": [1, 2]}),
    ],
)
def test_a_name_that_set_params_takes_is_accepted(model, space):
    search = SearchCV(model, space, cv=2, backend="inline").fit(X_TINY, Y_TINY)
    assert search.result_.counts == {"complete": 2}


@pytest.mark.parametrize("settings", [{"space": {"a": [1, 2]}}, {"space": {"a": Float(0, 1)}, "patience": 1}])
def test_a_huge_n_trials_is_accepted_where_something_else_ends_the_search(settings):
    search = SearchCV(Bowl(), n_trials=10**8, cv=2, random_state=0, backend="inline", **settings)
    assert search.fit(X_TINY, Y_TINY).result_.stop_reason in ("exhausted", "patience")
