import numpy as np
from sklearn.model_selection import ParameterGrid

from searchers import Float, Grid, Problem, Space

SPEC = [{"z": [3, 1, 2], "a": ["y", "x"]}, {}, {"m": np.array([0.5, 0.25])}]


def test_the_order_is_scikit_learns_whatever_the_first_points():
    expected = list(ParameterGrid(SPEC))
    study = Grid().start(Problem(Space(SPEC), 0, first=expected[-1:]))
    assert list(iter(study.ask, None)) == expected


def test_a_replayed_point_is_skipped():
    expected = list(ParameterGrid(SPEC))
    study = Grid().start(Problem(Space(SPEC), 0))
    study.replay(expected.pop(2))
    assert list(iter(study.ask, None)) == expected


def test_the_grid_takes_points_by_name():
    space = Space({"a": Float(1, 100, log=True), "b": Float(0, 1), "c": list(range(7))})
    study = Grid({"a": 3}).start(Problem(space, 0))
    assert study.size == 3 * 5 * 7
    assert {params["a"] for params in iter(study.ask, None)} == {1, 10, 100}
