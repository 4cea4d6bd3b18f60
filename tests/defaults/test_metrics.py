import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn import metrics
from sklearn.datasets import load_diabetes, load_digits, make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.svm import SVC

from orchestrator.defaults.metrics import imbalance, recommend_scoring, task_of, with_positive

RNG = np.random.default_rng(0)
X, RARE = make_classification(200, weights=[0.9], flip_y=0.05, random_state=0)


@pytest.mark.parametrize(
    ("y", "name", "evidence"),
    [
        ([0] * 60 + [1] * 40, "neg_log_loss", "1 is 40% of 100 rows"),
        (["no"] * 95 + ["yes"] * 5, "average_precision", "'yes' is 5% of 100 rows"),
        ([0, 1, 2] * 20, "f1_micro", "3 classes"),
        (["a"] * 80 + ["b"] * 15 + ["c"] * 5, "f1_macro", "'c' is 5%"),
        (np.linspace(0, 2, 50), "neg_root_mean_squared_error", "from 0 to 2"),
        (np.eye(3, dtype=int)[[0, 1, 2] * 5], "f1_micro", "3 labels"),
        (pd.Categorical(["a", "b"] * 5, categories=["a", "b", "unused"]), "neg_log_loss", "50%"),
    ],
)
def test_the_recommendation_suits_the_target(y, name, evidence):
    advice = recommend_scoring(y)
    assert advice.name == name
    assert evidence in advice.reason
    assert repr(advice) == f"{name}: {advice.reason}"


@pytest.mark.parametrize("labels", [(0, 1), (1, 0), ("yes", "no"), ("no", "yes"), (True, False), (1.0, 2.0)])
def test_the_rare_class_is_scored_whatever_its_label(labels):
    y = np.array(labels)[RARE]
    advice = pickle.loads(pickle.dumps(recommend_scoring(y)))
    expected = cross_val_score(LogisticRegression(), X, RARE, scoring="average_precision")
    for scoring in (advice, advice.scoring):
        assert cross_val_score(LogisticRegression(), X, y, scoring=scoring) == pytest.approx(expected)


def test_the_user_can_name_the_positive_class():
    model = LogisticRegression().fit(X, RARE)
    expected = metrics.average_precision_score(RARE == 0, -model.decision_function(X))
    assert recommend_scoring(RARE, positive=0)(model, X, RARE) == pytest.approx(expected)


def test_sample_weights_reach_the_metric():
    weights = np.arange(200.0)
    scores = [
        GridSearchCV(LogisticRegression(), {"C": [1]}, scoring=s)
        .fit(X, RARE, sample_weight=weights)
        .best_score_
        for s in (recommend_scoring(RARE), "average_precision")
    ]
    assert scores[0] == scores[1]


def test_a_model_without_probabilities_gets_a_metric_it_can_serve():
    assert recommend_scoring([0, 1] * 9, estimator=SVC()).name == "roc_auc"
    assert recommend_scoring([0, 1] * 9, estimator=LogisticRegression()).name == "neg_log_loss"


@pytest.mark.parametrize(
    "name",
    "f1 precision recall jaccard average_precision neg_brier_score d2_brier_score roc_auc accuracy "  # noqa: SIM905
    "neg_log_loss positive_likelihood_ratio neg_negative_likelihood_ratio".split(),
)
def test_with_positive_equals_the_metric_on_relabelled_data(name):
    if name == "d2_brier_score" and not hasattr(metrics, name):
        pytest.skip("before sklearn 1.8, there is no such metric")
    y = np.array(["stay", "churn"])[RARE]
    expected = metrics.get_scorer(name)(LogisticRegression().fit(X, RARE), X, RARE)
    assert with_positive(name, "churn")(LogisticRegression().fit(X, y), X, y) == pytest.approx(expected)


@pytest.mark.parametrize(
    "container",
    [
        list,
        pd.Series,
        pd.DataFrame,
        pl.Series,
        pa.array,
        lambda v: pl.DataFrame({"y": v}),
        lambda v: pa.table({"y": v}),
    ],
)
def test_any_container_with_missing_values(container):
    assert imbalance(container(["a"] * 9 + ["b", None])).rare == "b"
    assert task_of(container([0, 1, None, 1, 0])) == "classification"
    assert task_of(container([0.5, 1.0, None])) == "regression"


@pytest.mark.parametrize(
    ("y", "task"),
    [
        ([True, False], "classification"),
        (pd.Categorical(np.arange(50) / 2), "classification"),
        (load_digits().target.astype(float), "classification"),
        (np.repeat(np.arange(26), 10), "classification"),
        (load_diabetes().target, "regression"),
        (RNG.poisson(2, 500), "regression"),
        (RNG.poisson(8, 500), "regression"),
        (RNG.integers(18, 80, 2000), "regression"),
        ([3, 10, 25, 7], "regression"),
    ],
)
def test_the_task_is_inferred_from_the_values(y, task):
    assert task_of(y) == task


def test_imbalance_starts_at_three_to_one():
    assert imbalance([0] * 74 + [1] * 26) is None
    assert imbalance([0] * 75 + [1] * 25).rare_share == 0.25


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([], {}, "no values"),
        ("churn", {}, "Pass the column"),
        ([1, 1], {}, "only one class"),
        (["a", "b"], {"positive": "c"}, "not in y"),
        (["a", "b", "c"], {"positive": "a"}, "3 classes"),
        ([0.5, 0.7], {"positive": 1}, "quantity"),
        (["a", "b"], {"task": "regression"}, "needs numbers"),
        ([0, 1], {"task": "classify"}, "task must be"),
    ],
)
def test_bad_input_names_the_cause(y, options, message):
    with pytest.raises(ValueError, match=message):
        recommend_scoring(y, **options)
