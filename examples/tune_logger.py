"""Tune's own CSV logger records each candidate, with its parameters and score.

`TBXLoggerCallback` does the same for TensorBoard.
"""

import tempfile
from pathlib import Path

import pandas as pd
from ray.tune.logger import CSVLoggerCallback
from sklearn.datasets import load_iris
from sklearn.svm import SVC

from orchestrator import Float, Ray, SearchCV

X, y = load_iris(return_X_y=True)
space = {"C": Float(0.01, 100, log=True), "gamma": Float(0.001, 10, log=True)}

with tempfile.TemporaryDirectory() as logs:
    backend = Ray(callbacks=[CSVLoggerCallback()], log_dir=logs)
    SearchCV(SVC(), space, n_trials=12, random_state=0, backend=backend).fit(X, y)
    rows = pd.concat(map(pd.read_csv, Path(logs).glob("*/*/progress.csv")))

columns = ["candidate", "status", "param_C", "param_gamma", "mean_test_score"]
print(rows[columns].sort_values("candidate").to_string(index=False))
