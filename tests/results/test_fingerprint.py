import json
import os
import pickle
import subprocess
import sys
import threading
import tracemalloc
from collections import defaultdict
from functools import partial
from pathlib import PurePosixPath

import cloudpickle
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from scipy import sparse, stats
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.metrics import f1_score, fbeta_score, get_scorer, make_scorer
from sklearn.model_selection import KFold, PredefinedSplit
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

from orchestrator import OneStandardError
from orchestrator.results.fingerprint import fingerprint, parts, users_code

X = np.arange(12.0).reshape(6, 2)
Y = np.array([0, 1, 0, 1, 1, 0])


def frozen(y):
    return FrozenEstimator(make_pipeline(RandomForestClassifier(2, random_state=0)).fit(X, y))


def scaled_by(factor):
    return lambda x: x * factor


def requesting(wanted):
    with sklearn.config_context(enable_metadata_routing=True):
        return Ridge().set_fit_request(sample_weight=wanted)


def distinct_things():
    labels = ["a", "b"]
    return [
        *(None, 1, 1.0, True, "1", b"1", range(2), range(3)),
        *([1], (1,), {1}, {1: 1}, ["ab", "c"], ["a", "bc"]),
        *(X, X + np.eye(6, 2), X.reshape(2, 6), X.astype("f4"), X.astype(object), np.ma.masked_less(X, 1)),
        *(np.array([{"a"}, None]), np.array([{"b"}, None]), np.array([1], "M8[s]"), np.empty((0, 2))),
        *(pd.DataFrame(X), pd.DataFrame(X, columns=labels), pd.DataFrame(X).astype("Float64")),
        *(pd.Series(labels, dtype=kind) for kind in ("string", object)),
        *(pd.Series(["a", None]), pd.Series([[1], {2}])),
        *(
            pd.Categorical(labels, kinds, ordered)
            for kinds in (labels, labels[::-1])
            for ordered in (False, True)
        ),
        *(pd.Series([2**60 + n, None], dtype="Int64") for n in (0, 1)),
        *(pd.Series(pd.date_range("2020", periods=2, tz=zone)) for zone in (None, "UTC", "Asia/Tokyo")),
        *(pd.Series(pd.period_range(year, periods=2, freq="M")) for year in ("2020", "2021")),
        *(pd.Series(pd.interval_range(0, 2)), pd.Series(pd.arrays.SparseArray([0, 1]))),
        *(
            make({"a": cells})
            for make in (pa.table, pl.DataFrame)
            for cells in ([1, None], [None, 1], labels)
        ),
        *(pl.Series(labels, dtype=pl.Categorical), pa.array(labels).dictionary_encode()),
        *(
            make(data)
            for make in (sparse.csr_array, sparse.csc_matrix, sparse.coo_matrix)
            for data in (X, X + 1)
        ),
        *(KFold(2), KFold(3), KFold(2, shuffle=True, random_state=np.random.RandomState(0))),
        *(PredefinedSplit(Y), PredefinedSplit(1 - Y), np.random.RandomState(1), np.random.default_rng(1)),
        *(get_scorer("f1"), get_scorer("f1_macro"), make_scorer(f1_score, greater_is_better=False)),
        *(make_scorer(fbeta_score, beta=beta) for beta in (1, 2)),
        *(partial(fbeta_score, beta=1), partial(fbeta_score, beta=2), scaled_by(1), scaled_by(2)),
        *(
            lambda x: x in {"p", "q", "r"},
            lambda x: x + 1,
            lambda x: x + 2,
            lambda x, n=1: x,
            lambda x, n=2: x,
        ),
        *(SVC(), SVC(C=2), StandardScaler(), StandardScaler().set_output(transform="pandas")),
        *(FunctionTransformer(np.log), FunctionTransformer(np.exp), requesting(True), requesting(False)),
        *(ColumnTransformer([("s", StandardScaler(), [column])]) for column in (0, 1)),
        *(frozen(Y), frozen(1 - Y), stats.norm(0, 1), stats.norm(0, 2), threading.Lock()),
    ]


def test_distinct_things_differ():
    found = [fingerprint(thing) for thing in distinct_things()]
    assert len(set(found)) == len(found)


#: As the first release computed them. Users' folders hold such hashes, so a change here ends their resumes.
PINNED = [
    ([None, True, 1, 1.5, "é", b"1"], "447cd9c4eadd4fa041b44c5fcec64a87"),
    ({"a": (1, [2]), "b": {3}}, "118c3da2ce5c8f1d46c7fdc690e6024a"),
    (defaultdict(list, a=[1]), "3a3d75e2a1f455df2559088537868983"),
    (range(3), "032bbd3bd77d18024f97f6bfdb275a45"),
    (PurePosixPath("data/table.csv"), "6a07c146052f8a3b7fd7e8d60cde2ce6"),
    (np.float32(0.5), "cfd11dd3f5122d92caa6b58cb584e060"),
    (X, "0750f8ffa767074b18454fcc3ae65126"),
    (pd.DataFrame({"a": [1.5, 2.5]}), "3d347da8bc31fde208ae181706e048cb"),
    (pa.table({"a": [1, None], "b": ["x", "y"]}), "f70f5fc8acb8965494092b2639137e44"),
    (sparse.csr_array(X), "85b24b31a09037dd03bf519aa8e51683"),
    (KFold(3), "80fc48879e39782ab7562114b9b3dfe8"),
    (OneStandardError({"C": "low"}), "cad9c11cfdecf65c693f11edc81474c3"),
]


@pytest.mark.parametrize(("value", "expected"), PINNED)
def test_stored_fingerprints_stay_valid(value, expected):
    assert fingerprint(value) == expected


def test_another_process_agrees():
    here = [fingerprint(thing) for thing in distinct_things()]
    script = f"import runpy, json; m = runpy.run_path({__file__!r}); "
    script += "print(json.dumps([m['fingerprint'](thing) for thing in m['distinct_things']()]))"
    environment = os.environ | {"PYTHONHASHSEED": "123"}
    assert json.loads(subprocess.check_output([sys.executable, "-c", script], env=environment)) == here


def test_what_cannot_change_a_result_does_not_count():
    locked = np.asfortranarray(X)
    locked.flags.writeable = False
    unsorted = sparse.csr_array(([2.0, 1.0], np.array([1, 0], np.int64), np.array([0, 2], np.int64)))
    word = "some text"
    pairs = [
        (X, locked),
        (pd.DataFrame(X), pd.concat([pd.Series(X[:, 0]), pd.Series(X[:, 1])], axis=1)),
        (pd.Series(["a", "b"]), pd.concat([pd.Series(["a"]), pd.Series(["b"], index=[1])])),
        (pa.chunked_array([[1, None, 3]]), pa.chunked_array([[0, 1], [None, 3]])[1:]),
        (sparse.csr_array([[1.0, 2.0]]), unsorted),
        ([word, word], [word, word.upper().lower()]),
        ({"a": 1, "b": X}, {"b": X, "a": 1}),
        (RandomForestClassifier(), RandomForestClassifier(n_jobs=2, verbose=1)),
        (make_pipeline(StandardScaler(), SVC()), make_pipeline(StandardScaler(), SVC()).fit(X, Y)),
        (frozen(Y), pickle.loads(pickle.dumps(frozen(Y)))),
        (requesting(True), clone(requesting(True))),
    ]
    assert [number for number, (a, b) in enumerate(pairs) if fingerprint(a) != fingerprint(b)] == []


def test_big_data_is_read_whole():
    big = np.zeros((500_000, 8), order="F")
    before = fingerprint(big)
    big[333_333, 5] = 1e-300
    assert fingerprint(big) != before


def test_big_data_is_not_copied():
    big = np.zeros((500_000, 8), order="F")
    tracemalloc.start()
    fingerprint(big)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < big.nbytes / 8


def differing(a, b):
    return {name for name in a | b if a.get(name) != b.get(name)}


def test_parts_name_what_differs(monkeypatch):
    def model(scaler=StandardScaler, **svc):
        return parts(Pipeline([("scale", scaler()), ("svc", SVC(**svc))]))

    before = model()
    assert differing(before, model(C=2)) == {"parameter svc__C"}
    assert "step scale" in differing(before, model(FunctionTransformer))
    monkeypatch.setattr(sklearn, "__version__", "9.0")
    assert differing(before, model()) == {"version of sklearn"}


NOTEBOOK = '''
import functools
from sklearn.base import BaseEstimator, TransformerMixin

LOG = []

def logged(method):
    @functools.wraps(method)
    def wrapper(*arguments):
        return method(*arguments)
    return wrapper

class Base(TransformerMixin, BaseEstimator):
    fits = 0

    @logged
    def fit(self, X, y=None):
        """Averages."""
        LOG.append(len(X))
        type(self).fits += 1
        self.mean_ = X.mean()
        return self

class Mine(Base):
    def transform(self, X, power=3):
        return X ** power - self.mean_

class Scorer:
    def __init__(self, weight):
        self.weight = weight

    def __call__(self, model, X, y):
        return self.weight * 7

model, scorers = Mine(), [Scorer(4), lambda model, X, y: LOG.append(1) or 0.25]
'''


def run_cell(source, file="<cell>"):
    space = {"__name__": "__main__"}
    exec(compile(source, file, "exec"), space)
    return space


def described(space):
    return parts(space["model"]) | {"scorer": fingerprint(space["scorers"])}


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("X.mean()", "X.max()", "source of class Base"),
        ("- self.mean_", "+ self.mean_", "source of class Mine"),
        ("power=3", "power=4", "source of class Mine"),
        ("0.25", "0.5", "scorer"),
        ("Scorer(4)", "Scorer(5)", "scorer"),
        ("* 7", "* 8", "scorer"),
    ],
)
def test_an_edit_to_the_users_code_is_named(old, new, named):
    assert named in differing(described(run_cell(NOTEBOOK)), described(run_cell(NOTEBOOK.replace(old, new))))


@pytest.mark.parametrize(
    "source",
    [
        "f = pd.DataFrame([[0]], index=pd.MultiIndex.from_tuples([('a', {n})]))",
        "f = (lambda T: lambda x: T.add(x))(pd.Series([{n}]))",
        "class S:\n def __call__(self, x): return self.w.add(x)\nf = S(); f.w = pd.Series([{n}])",
        "f = defaultdict(lambda: {n})",
        "class D(dict):\n def __missing__(self, key): return {n}\nf = D()",
        "class Rate(float): pass\nf = Rate({n})",
    ],
)
def test_a_value_counts_wherever_it_is_kept(source):
    source = "import pandas as pd\nfrom collections import defaultdict\n" + source
    one, same, other = (fingerprint(run_cell(source.format(n=n))["f"]) for n in (1, 1, 2))
    assert one == same != other


def test_what_leaves_the_users_code_the_same_does_not_count():
    before = described(run_cell(NOTEBOOK))
    edited = NOTEBOOK.replace('"""Averages."""', "").replace(":\n", ":  # a note\n\n")
    space = run_cell(edited, "elsewhere.py")
    space["model"].fit_transform(X)
    for scorer in space["scorers"]:
        scorer(None, X, Y)
    cloudpickle.dumps(space["scorers"])
    assert differing(before, described(space)) == set()


def test_the_users_code_is_found_at_any_depth():
    space = run_cell(NOTEBOOK)
    found = users_code(make_pipeline(space["model"], FunctionTransformer(space["scorers"][1]), SVC()))
    assert found == {space["Base"], space["Mine"], space["scorers"][1].__code__}


@pytest.fixture(params=["lightgbm", "xgboost"])
def booster(request):
    library = pytest.importorskip(request.param)
    return partial(library.LGBMRegressor, verbose=-1) if request.param == "lightgbm" else library.XGBRegressor


def test_a_boosters_threads_do_not_count(booster):
    assert differing(parts(booster()), parts(booster(max_depth=2, n_jobs=1))) == {"parameter max_depth"}


def test_a_frozen_booster_counts_by_what_it_learnt(booster):
    one, same, other = (FrozenEstimator(booster(n_estimators=2, n_jobs=1).fit(X, y)) for y in (Y, Y, Y + 1))
    same.predict(X)
    assert fingerprint(one) == fingerprint(same) != fingerprint(other)


def test_cycles_end():
    one, other = [1], [2]
    one.append(one)
    other.append(other)
    assert fingerprint(one) != fingerprint(other)


def test_the_state_of_a_threading_object_does_not_count():
    before = fingerprint(event := threading.Event())
    event.set()
    assert fingerprint(event) == before
