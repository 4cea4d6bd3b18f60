import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import ElasticNet, Lasso
from sklearn.model_selection import ParameterGrid
from sklearn.svm import SVC

from searchers import Choice, Float, Grid, Int, Problem, Space


def everything(spec):
    return list(iter(Grid().start(Problem(Space(spec), 0)).ask, None))


def test_chained_conditions_may_precede_their_parent():
    spec = {
        "c": Choice([7], when={"b": 2}),
        "b": Choice([1, 2], when={"a": ["x", "y"]}),
        "a": ["x", "z", "y"],
    }
    assert everything(spec) == [
        {"a": "x", "b": 1},
        {"a": "y", "b": 1},
        {"a": "x", "b": 2, "c": 7},
        {"a": "y", "b": 2, "c": 7},
        {"a": "z"},
    ]
    assert Space(spec).names == ("c", "b", "a")
    assert Space(spec).size == 5


@pytest.mark.parametrize(
    "copier", [lambda spec: clone(spec, safe=False), lambda s: pickle.loads(pickle.dumps(s))]
)
def test_estimators_match_by_structure_or_exact_class_after_a_copy(copier):
    svc = SVC(kernel="poly")
    spec = {
        "step": [svc, SVC(), ElasticNet(), Lasso()],
        "step__degree": Choice([2], when={"step": svc}),
        "step__l1_ratio": Choice([0.3], when={"step": ElasticNet}),
    }
    for copied in (copier(spec), copier(Space(spec))):
        assert Space(copied) == Space(spec)
        assert {repr(point.pop("step")): point for point in everything(copied)} == {
            "SVC(kernel='poly')": {"step__degree": 2},
            "SVC()": {},
            "ElasticNet()": {"step__l1_ratio": 0.3},
            "Lasso()": {},
        }


def test_one_name_takes_different_ranges_under_different_parents():
    space = Space({"k": ["a", "b"], "x": [Float(0, 1, when={"k": "a"}), Int(5, 9, when={"k": "b"})]})
    assert space.contains({"k": "a", "x": 0.5})
    assert space.contains({"k": "b", "x": 5})
    assert not space.contains({"k": "b", "x": 0.5})
    assert eval(repr(space)) == space


def test_size_counts_shared_points_once():
    rng = np.random.default_rng(0)
    for _ in range(60):
        spec = [
            {
                name: rng.integers(4, size=3).tolist()
                for name in rng.permutation(["a", "b", "c"])[: rng.integers(2, 4)]
            }
            for _ in range(4)
        ]
        distinct = {frozenset(point.items()) for point in ParameterGrid(spec)}
        assert Space(spec).size == len(distinct) == len(everything(spec))


def test_a_huge_space_is_not_unpacked():
    space = Space({"a": range(10**15), "b": range(10**15)})
    assert (space.size, space.all_lists) == (10**30, True)
    assert Grid().start(Problem(space, 0)).ask() == {"a": 0, "b": 0}


def test_a_continuous_space_has_no_size():
    assert Space({"a": Float(0, 1)}).size is None


def test_a_range_is_not_a_list():
    assert not Space({"a": Int(0, 1)}).all_lists


def test_keys_are_equal_only_for_the_same_value():
    space = Space({"a": [1, 1.0, True, {0: 2}, SVC()], "b": [0]})
    assert len({space.key({"a": value, "b": 0}) for value in space.branches[0]["a"].values}) == 5
    for value in (np.int64(1), {0: 2}, SVC()):
        assert space.key({"b": 0, "a": value}) in map(space.key, everything(space))


def test_match_finds_the_estimators_own_settings():
    settings = SVC(C=1).get_params()
    found = Space(
        {"C": Float(0.1, 10), "kernel": ["poly", "rbf"], "degree": Int(2, 4, when={"kernel": "poly"})}
    )
    assert repr(found.match(settings)) == "{'C': 1.0, 'kernel': 'rbf'}"
    assert Space({"gamma": Float(0.1, 10)}).match(settings) is None
    assert Space([{"C": [5]}, {}]).match(settings) == {}


def test_random_draws_give_each_branch_its_share():
    space = Space([{"a": [0]}, {"k": ["x", "y", "z"], "d": Int(1, 1000, when={"k": "z"})}])
    rng = np.random.default_rng(0)
    drawn = [space.sample(rng).get("k") for _ in range(3000)]
    shares = [drawn.count(value) / 3000 for value in (None, "x", "y", "z")]
    assert shares == pytest.approx([1 / 2, 1 / 6, 1 / 6, 1 / 6], abs=0.04)  # Over four standard errors.


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({}, "empty"),
        ([], "empty"),
        ([{}], "empty"),
        ("C", "is a dict"),
        ({1: [1]}, "must be a string"),
        ({"C": []}, "'C'.*empty"),
        ({"kernel": ["a"], "d": Int(1, 2, when={"kernal": "a"})}, "Did you mean 'kernel'"),
        ({"k": ["a"], "d": Int(1, 2, when={"k": "b"})}, "only takes"),
        ({"k": ["a"], "d": Int(1, 2, when={"k": []})}, "only takes"),
        ({"k": Float(0, 1), "d": Int(1, 2, when={"k": 1})}, "not a range"),
        ({"a": Choice([1], when={"b": 1}), "b": Choice([1], when={"a": 1})}, "circle"),
        ({"k": ["a"], "d": [Int(1, 2, when={"k": "a"}), Int(3, 4, when={"k": "a"})]}, "at once"),
    ],
)
def test_bad_spaces_name_the_cause(spec, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Space(spec)
