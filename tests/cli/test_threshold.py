import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification
from sklearn.metrics import f1_score

from orchestrator import load
from tests.cli.wine import call

SWEEP = """
data: {path: train.csv, target: kind}
holdout: 0.2
models:
  linear: {estimator: sklearn.linear_model.LogisticRegression, space: {C: [0.001, 0.002]}}
  ridge: {estimator: sklearn.linear_model.RidgeClassifier, space: {}}
"""


@pytest.fixture
def truth(folder):
    """Write two tables in which 3% of the rows are fraud, and give the labels of new.csv."""
    X, y = make_classification(
        3000, 4, n_redundant=0, n_clusters_per_class=1, weights=[0.97], flip_y=0, random_state=1
    )
    table = pd.DataFrame(X, columns=list("abcd")).assign(kind=np.where(y, "fraud", "ok"))
    table[:1500].to_csv("train.csv", index=False)
    table[1500:].to_csv("new.csv", index=False)
    return table["kind"][1500:]


def run(more=""):
    Path("rare.yaml").write_text(SWEEP + more)
    return call("run rare.yaml --out out --inline")


def predicted(options):
    return pd.read_csv(io.StringIO(call(f"predict out new.csv {options}").stdout))


def test_predict_names_a_rare_class(truth):
    assert "cut-off is tuned for F1" in run().stderr
    found = predicted("--model linear --probabilities")
    assert found["probability_fraud"].max() < 0.5
    assert f1_score(truth, found["prediction"], pos_label="fraud") > 0.6
    assert f1_score(truth, predicted("--model ridge")["prediction"], pos_label="fraud") > 0.6


@pytest.mark.usefixtures("truth")
@pytest.mark.parametrize(
    ("more", "tuned"),
    [
        ("tune_threshold: false", False),
        ("scoring: roc_auc", False),
        ("scoring: f1\ntune_threshold: true", True),
    ],
)
def test_the_file_overrules_the_default(more, tuned):
    run(more)
    assert hasattr(load("out").best_estimator_, "threshold") == tuned


@pytest.mark.usefixtures("truth")
@pytest.mark.parametrize(("flag", "tuned"), [("", True), ("--no-tune-threshold", False)])
def test_a_flag_overrules_the_default(flag, tuned):
    printed = call(f"run train.csv --target kind --dry-run {flag}")
    assert ("cut-off is tuned" in printed.output) == tuned
