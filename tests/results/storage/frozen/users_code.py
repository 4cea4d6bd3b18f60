"""The call that made `frozen/format-1-users-code.zip`, with release 0.1.0."""

import numpy as np
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from orchestrator import SearchCV

X = np.arange(24.0).reshape(12, 2) % 7
SHIFT = 1


def shifted(values):
    return values + SHIFT


def squared(values):
    return values**2


class Model(Ridge):
    def predict(self, X):
        return shifted(super().predict(X))


class Halves(KFold):
    def split(self, X, y=None, groups=None):
        return KFold(2).split(X)


def scorer(model, X, y):
    return -np.mean(squared(model.predict(X) - y))


def search(storage):
    model = Pipeline([("step", FunctionTransformer(squared)), ("model", Model())])
    settings = {"scoring": scorer, "cv": Halves(2), "refit": False, "backend": "inline", "storage": storage}
    return SearchCV(model, {"step__func": [squared, shifted]}, **settings).fit(X, X.sum(axis=1))
