import copy
import pickle
from collections import Counter
from functools import partial

import numpy as np
import pytest
from ray import tune
from scipy import stats
from sklearn.dummy import DummyRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.svm import SVC

from searchers import Choice, Float, Int, Space

DIMENSIONS = [
    Float(-1, 1),
    Float(1e-5, 1e3, log=True),
    Float(0.1, 0.75, step=0.1),
    Float(0.01, 5, log=True, step=0.05),
    Float(2, 2),
    Int(1, 10, step=3),
    Int(-5, 5),
    Int(1, 1000, log=True),
    Int(0, 2**62),
    Int(2, 5, when={"kernel": ["poly"]}),
    Choice([1, 1.0, True, None, (1, 2), {"a": 1}]),
    Choice([10, 0.1, 1]),
    Choice(range(10**12, 0, -7)),
]


def read(value):
    return Space({"x": value}).branches[0]["x"]


@pytest.mark.parametrize("dimension", DIMENSIONS, ids=repr)
@pytest.mark.parametrize(
    "copier",
    [lambda one: eval(repr(one)), lambda one: pickle.loads(pickle.dumps(one)), copy.deepcopy],
    ids=["repr", "pickle", "deepcopy"],
)
def test_a_copy_is_equal(dimension, copier):
    assert copier(dimension) == dimension
    assert hash(copier(dimension)) == hash(dimension)


@pytest.mark.parametrize("dimension", DIMENSIONS, ids=repr)
def test_a_dimension_cannot_change(dimension):
    with pytest.raises(AttributeError):
        dimension.low = 0


@pytest.mark.parametrize(
    "dimension",
    [
        *DIMENSIONS,
        *map(read, [stats.norm(), stats.poisson(3), stats.binom(4, 0.5), tune.qrandn(0, 1, 0.1)]),
        read(stats.rv_discrete(values=([0.5, 2.5], [0.2, 0.8]))),
    ],
    ids=repr,
)
def test_every_position_gives_a_member_that_leads_back_to_it(dimension):
    for position in np.linspace(0, 1, 41).tolist():
        value = dimension.at(position)
        assert dimension.contains(value)
        assert not isinstance(value, np.generic)
        again = dimension.at(dimension.position(value))
        assert again is value or again == pytest.approx(value)


def test_steps_hit_exact_values_equally_often():
    positions = (np.arange(400) + 0.5) / 400
    assert Counter(map(Int(1, 11, step=3).at, positions)) == {1: 100, 4: 100, 7: 100, 10: 100}
    assert Counter(map(Float(0, 0.3, step=0.1).at, positions)) == {0.0: 100, 0.1: 100, 0.2: 100, 0.3: 100}


def test_points_are_spaced_in_the_scale():
    assert Float(1e-3, 10, log=True).points(5) == [0.001, 0.01, 0.1, 1.0, 10.0]
    assert Float(0, 1).points(3) == [0.0, 0.5, 1.0]
    assert Int(1, 100, log=True).points(3) == [1, 10, 100]
    assert Int(1, 10, step=3).points(9) == [1, 4, 7, 10]
    assert Int(1, 9).points(1) == [5]
    assert Choice(["a", "b", "c"]).points(2) == ("a", "b", "c")


def test_membership_is_exact():
    assert [Int(1, 7, step=3).contains(v) for v in (4, np.int64(4), 4.0, 5, True, 10)] == [1, 1, 0, 0, 0, 0]
    assert [Float(0, 1).contains(v) for v in (1, 0.5, True, "a", None, np.nan, 1.01)] == [1, 1, 0, 0, 0, 0, 0]
    assert [Float(0, 1, step=0.1).contains(v) for v in (0.1 + 0.2, 0.35)] == [1, 0]
    assert [Choice([1, "a"]).contains(v) for v in (1, 1.0, True, "a", [])] == [1, 0, 0, 1, 0]


def test_a_choice_drops_only_true_repeats():
    frozen = [FrozenEstimator(DummyRegressor().fit([[0]], [y])) for y in (1, 2)]
    loop = []
    loop.append(loop)
    values = [
        SVC(),
        SVC(C=2),
        partial(max, 1),
        partial(max, 2),
        np.ones(2),
        np.ones(3),
        np.nan,
        loop,
        *frozen,
    ]
    kept = Choice([*values, *copy.deepcopy(values)]).values
    assert list(map(id, kept)) == list(map(id, values))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Float(2, 1), "low <= high"),
        (lambda: Float(0, 1, log=True), "low > 0"),
        (lambda: Float(0, np.inf), "finite"),
        (lambda: Float("1e-3", 1), "finite number"),
        (lambda: Float(0, 1, step=0), "step > 0"),
        (lambda: Int(1, 10, 2), "step=2"),
        (lambda: Int(0.5, 3), "use Float"),
        (lambda: Int(1, 3, when="poly"), "when must map"),
        (lambda: Choice([]), "empty"),
        (lambda: Choice("rbf"), r"\['rbf'\]"),
        (lambda: Choice({1, 2}), "takes a list"),
        (lambda: read([Float(0, 1), None]), "list of dicts"),
    ],
)
def test_bad_input_names_the_fix(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()
