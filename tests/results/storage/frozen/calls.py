"""The calls that made `frozen/format-1-models.zip`. Repeating one on its folder must resume it."""

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor, VotingRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneOut
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from orchestrator import Float, GridSearchCV, Int, OneStandardError, SearchCV
from searchers import GP, TPE, Random

ROWS = np.arange(60)
X = np.column_stack([ROWS % 7, ROWS * 5 % 11]).astype(float)
y = X[:, 0] - X[:, 1] / 2 + ROWS % 3 / 4
TABLE = pd.DataFrame(
    {"day": ROWS // 2, "a": X[:, 0], "b": X[:, 1], "answer": np.where(y > 0.7, "yes", "no")},
)
SWEEP_FILE = """
data: {path: table.csv, target: answer, time: day, positive: "no"}
scoring: f1
cv: 2
models:
  boosted: {estimator: xgboost.XGBClassifier, params: {n_estimators: 5}, space: {max_depth: [1, 2]}}
  forest: {estimator: xgboost.XGBRFClassifier, params: {n_estimators: 5}, space: {max_depth: [2]}}
"""


def pooled(storage):
    """Its journal holds each fold's predictions."""
    settings = {"cv": LeaveOneOut(), "scoring": "r2", "backend": "inline", "storage": storage}
    return SearchCV(Ridge(), {"alpha": [0.1, 10]}, **settings).fit(X[:12], y[:12])


def sub_models(storage, n_trials=8):
    """Its journal holds the scores of smaller forests, from which the searcher learns."""
    space = {"n_estimators": Int(2, 12), "max_depth": Int(1, 6)}
    settings = {"n_trials": n_trials, "cv": 2, "random_state": 0, "backend": "inline", "storage": storage}
    return SearchCV(RandomForestRegressor(), space, searcher=GP(), **settings).fit(X, y)


def search_in_a_model(storage):
    """Its model holds fitted searches of ours, with their searchers, spaces and results."""
    space = {"alpha": Float(0.01, 10, log=True)}
    settings = {"n_trials": 3, "cv": 2, "random_state": 0, "backend": "inline"}
    inner = [
        SearchCV(Ridge(), space, searcher=TPE(), **settings),
        SearchCV(Ridge(), space, searcher=Random(), refit=OneStandardError({"alpha": "high"}), **settings),
        GridSearchCV(Ridge(), {"alpha": [1, 2]}, cv=2, n_jobs=1),
    ]
    vote = VotingRegressor([(f"search{number}", search) for number, search in enumerate(inner)])
    model = Pipeline([("scale", StandardScaler()), ("vote", vote)])
    return SearchCV(model, {"scale__with_std": [True]}, cv=2, backend="inline", storage=storage).fit(X, y)
