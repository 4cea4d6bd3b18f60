import copy
import pickle
import sys
import threading
from collections import defaultdict
from functools import lru_cache

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import clone, config_context
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeRegressor

from searchers import Int, Space
from searchers.identity import token

X = np.arange(12.0).reshape(6, 2)
Y = np.array([0, 1, 0, 1, 1, 0])


class Pretrained(BaseEstimator):
    def fit(self, X):
        self.mean_ = X.mean()
        return self

    def __sklearn_clone__(self):
        return self


class Shifted(BaseEstimator):
    def by(self, shift):
        self.shift = shift
        return self

    def __sklearn_clone__(self):
        return Shifted().by(self.shift)


class PickledWithoutItsParameter(BaseEstimator):
    def __init__(self, hook=None):
        self.hook = hook

    def __getstate__(self):
        return {"hook": None}


def frozen_pipeline(y):
    return FrozenEstimator(make_pipeline(DecisionTreeRegressor(random_state=0)).fit(X, y))


def requesting(wanted):
    with config_context(enable_metadata_routing=True):
        return Ridge().set_fit_request(sample_weight=wanted)


def cycle(item):
    items = [item]
    items.append(items)
    return items


def cases(pairs):
    return pytest.mark.parametrize(("one", "other"), pairs.values(), ids=pairs)


either_way = pytest.mark.parametrize("exact", [False, True])

DIFFERENT = {
    "int and float": (1, 1.0),
    "int and bool": (1, True),
    "list and tuple": ([1], (1,)),
    "array contents": (X, X + np.eye(6, 2)),
    "array shape": (X, X.reshape(2, 6)),
    "sparse contents": (sparse.csr_array(X), sparse.csr_array(X + 1)),
    "column names": (pd.DataFrame(X), pd.DataFrame(X, columns=["a", "b"])),
    "parameters": (Ridge(1), Ridge(2)),
    "frozen pipelines": (frozen_pipeline(Y), frozen_pipeline(1 - Y)),
    "state that survives cloning": (Pretrained().fit(X), Pretrained().fit(X + 1)),
    "set_output": (StandardScaler(), StandardScaler().set_output(transform="pandas")),
    "metadata requests": (requesting(True), requesting(False)),
    "state that clones take over": (Shifted().by(1), Shifted().by(2)),
    "parameter left out of pickles": (PickledWithoutItsParameter(min), PickledWithoutItsParameter(max)),
    "legacy generators": (np.random.RandomState(0), np.random.RandomState(1)),
    "generators": (np.random.default_rng(0), np.random.default_rng(1)),
    "lambdas": (lambda: 1, lambda: 2),
    "locks": (threading.Lock(), threading.Lock()),
    "cycles": (cycle(1), cycle(2)),
}
SAME_POINT_BUT_ANOTHER_FIT = {
    "float32": (np.float32(0.5), 0.5),
    "float64": (np.float64(0.5), 0.5),
    "nested numpy number": (Ridge(np.float32(0.5)), Ridge(0.5)),
    "signed zero": (0.0, -0.0),
    "dict order": ({"a": 1, "b": 2}, {"b": 2, "a": 1}),
    "default of a dict": (defaultdict(int), defaultdict(list)),
    "memory order": (X, np.asfortranarray(X)),
    "method of a fitted model": (
        FunctionTransformer(StandardScaler().fit(X).transform),
        FunctionTransformer(StandardScaler().fit(X + 1).transform),
    ),
    "shared generator": ([np.random.RandomState(0)] * 2, [np.random.RandomState(0) for _ in range(2)]),
    "wrapped functions of one name": (lru_cache(lambda: 1), lru_cache(lambda: 2)),
}
COPYABLE = {
    "nan": float("nan"),
    "numpy number": np.float32(0.1),
    "containers": {"a": [1, (2.0, None)], "b": {3}},
    "array": X,
    "object array": np.array(["a", None]),
    "generator": np.random.default_rng(0),
    "pipeline": make_pipeline(FunctionTransformer(np.log1p), Ridge()).set_params(ridge__alpha=2),
    "metadata requests": requesting(True),
    "frozen pipeline": frozen_pipeline(Y),
    "cycle": cycle(1),
}


@either_way
@cases(DIFFERENT)
def test_different_values_have_different_tokens(one, other, exact):
    assert token(one, exact=exact) != token(other, exact=exact)


@cases(SAME_POINT_BUT_ANOTHER_FIT)
def test_a_space_overlooks_how_a_value_is_held(one, other):
    assert token(one) == token(other)


@cases(SAME_POINT_BUT_ANOTHER_FIT)
def test_a_cache_key_counts_all_that_can_change_a_fit(one, other):
    assert token(one, exact=True) != token(other, exact=True)


@either_way
@pytest.mark.parametrize("value", COPYABLE.values(), ids=COPYABLE)
def test_a_copy_has_the_same_token(value, exact):
    assert token(copy.deepcopy(value), exact=exact) in {token(value, exact=exact)}


@pytest.mark.parametrize("value", COPYABLE.values(), ids=COPYABLE)
def test_an_unpickled_value_is_the_same_point(value):
    assert token(pickle.loads(pickle.dumps(value))) == token(value)


@pytest.mark.parametrize(
    "estimator",
    [requesting(True), Shifted().by(1), Ridge().fit(X, Y), StandardScaler().set_output(transform="pandas")],
    ids=["metadata requests", "own clone", "fitted", "set_output"],
)
def test_a_clone_is_the_same_point(estimator):
    assert token(clone(estimator)) == token(estimator)


def test_a_condition_on_parameters_holds_whatever_else_the_estimator_has():
    scalers = [StandardScaler(), StandardScaler().set_output(transform="pandas")]
    sizes = [Space({"s": scalers, "n": Int(1, 3, when={"s": clone(one)})}).size for one in scalers]
    assert sizes == [6, 4]


def test_a_clone_has_the_same_cache_key():
    pipeline = make_pipeline(StandardScaler(), Ridge()).set_output(transform="pandas")
    assert token(clone(pipeline), exact=True) == token(pipeline, exact=True)


@either_way
def test_what_cannot_be_pickled_equals_itself(exact):
    lock = threading.Lock()
    assert token([lock], exact=exact) in {token([lock], exact=exact)}


def test_a_token_outlives_a_value_that_cannot_be_pickled():
    assert len({token(threading.Lock(), exact=True) for _ in range(10)}) == 10


def test_a_value_too_deep_to_read_still_has_a_cache_key():
    deep = []
    for _ in range(sys.getrecursionlimit()):
        deep = [deep]
    assert token(deep, exact=True) == token(deep, exact=True) != token([deep], exact=True)


def test_a_token_holds_no_copy_of_a_large_array():
    assert len(pickle.dumps(token(Ridge(np.zeros(100_000)), exact=True))) < 10_000
