"""Small estimators whose behaviour tests can dictate and observe."""

import os
import time
from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin

X_TINY = np.arange(40.0).reshape(20, 2)
Y_TINY = np.arange(20.0)


def note(log, text):
    """Append a line that the test can read, from any process."""
    if log is not None:
        with open(log, "a") as file:
            file.write(f"{text}\n")


def notes(log):
    return Path(log).read_text().splitlines() if Path(log).exists() else []


class Bowl(RegressorMixin, BaseEstimator):
    """Scores best at a=0.3, b=0.7, with an offset that depends on the fold alone."""

    def __init__(self, a=0.0, b=0.0, tag=None, pause=0.0, fail_above=None, log=None):
        self.a, self.b, self.tag, self.pause, self.fail_above, self.log = a, b, tag, pause, fail_above, log

    def fit(self, X, y=None):
        note(
            self.log, f"{self.a} {self.b} {self.tag!r} {X[0, 0]} {X[-1, 0]} {len(X)} {X.sum()} {os.getpid()}"
        )
        time.sleep(self.pause)
        if self.fail_above is not None and self.a > self.fail_above:
            raise ArithmeticError("a is too large")
        self.fitted_ = True
        return self

    def predict(self, X):
        return np.zeros(len(X))

    def score(self, X, y=None):
        return -((self.a - 0.3) ** 2) - (self.b - 0.7) ** 2 + 0.01 * np.sin(X[0, 0] * (1 + 9 * self.a))


class Counted(TransformerMixin, BaseEstimator):
    def __init__(self, factor=1.0, log=None):
        self.factor, self.log = factor, log

    def fit(self, X, y=None):
        note(self.log, f"{self.factor} {np.asarray(X).sum()} {os.getpid()}")
        self.fitted_ = True
        return self

    def transform(self, X):
        return X * self.factor
