"""Two steps may have one cache entry only if they are interchangeable."""

import threading

import numpy as np
import pytest
from sklearn import config_context
from sklearn.dummy import DummyRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from benchmarks.plans import plan_of
from orchestrator import SearchCV
from orchestrator.scheduling.sharing import Sharing
from tests.estimators import X_TINY, Counted


def keys_of(*candidates):
    model = Pipeline([("step", Counted()), ("model", DummyRegressor())])
    job, sharing = plan_of(SearchCV(model, {"model__constant": [0]})).job, Sharing()
    return [sharing.keys(job, params) for params in candidates]


def requesting_weights(wanted):
    with config_context(enable_metadata_routing=True):
        return StandardScaler().set_fit_request(sample_weight=wanted)


def frozen_on(X):
    return FrozenEstimator(StandardScaler().fit(X))


DIFFERENT = {
    "output": ("step", StandardScaler(), StandardScaler().set_output(transform="pandas")),
    "metadata request": ("step", requesting_weights(True), requesting_weights(False)),
    "frozen state": ("step", frozen_on(X_TINY), frozen_on(2 * X_TINY)),
    "function": ("step", FunctionTransformer(lambda X: X), FunctionTransformer(lambda X: -X)),
    "int and float": ("step__factor", 1, 1.0),
    "int and bool": ("step__factor", 1, True),
    "Python and numpy": ("step__factor", 0.5, np.float64(0.5)),
    "numpy precision": ("step__factor", np.float32(0.5), np.float64(0.5)),
    "unpicklable": ("step__factor", threading.Lock(), threading.Lock()),
}
SAME = {
    "estimator": ("step", StandardScaler(with_std=False), StandardScaler(with_std=False)),
    "frozen state": ("step", frozen_on(X_TINY), frozen_on(X_TINY)),
    "array": ("step__factor", np.arange(2.0), np.arange(2.0)),
    "unpicklable": ("step__factor", *[threading.Lock()] * 2),
}


@pytest.mark.parametrize(("name", "first", "second"), DIFFERENT.values(), ids=DIFFERENT)
def test_steps_that_differ_in_any_state_share_no_cache_entry(name, first, second):
    one, other = keys_of({name: first}, {name: second})
    assert set(one.prefixes).isdisjoint(other.prefixes)
    assert one.cache_key != other.cache_key


@pytest.mark.parametrize(("name", "first", "second"), SAME.values(), ids=SAME)
def test_equal_steps_share_a_cache_entry(name, first, second):
    one, other = keys_of({name: first}, {name: second})
    assert one == other


def test_candidates_share_the_steps_before_the_first_that_differs():
    one, other = keys_of({"model__constant": 1}, {"model__constant": 2})
    assert one.prefixes[0] == other.prefixes[0]
    assert one.prefixes[1] != other.prefixes[1]
