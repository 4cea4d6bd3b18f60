"""What every searcher promises, a user's own included."""

import math
import pickle
import subprocess
import sys

import numpy as np
import pytest
from scipy import stats
from sklearn.model_selection import ParameterGrid
from sklearn.svm import SVC

from searchers import GP, TPE, Float, Grid, Int, Problem, Random, Searcher, Space, resolve
from searchers.names import BY_NAME


class Stubborn(Searcher):
    """Always wants the same point."""

    def propose(self, study):
        return study.space.sample(np.random.default_rng(0))


SEARCHERS = [*map(resolve, BY_NAME), Stubborn()]
ODD = [1, 1.0, True, None, (1, 2), {"a": [1]}, SVC()]
MIXED = Space(
    {
        "x": Float(1e-3, 1e3, log=True),
        "n": Int(1, 10, step=3),
        "odd": ODD,
        "kind": ["a", "b"],
        "y": Float(0, 1, when={"kind": "b"}),
        "z": stats.expon(),
    }
)


def mixed_score(params):
    return None if params["odd"] is None else -(math.log(params["x"]) ** 2) - params["n"] + params.get("y", 0)


def run(study, score, count, lag=3):
    """Ask until there are `count` proposals, telling each result `lag` proposals late."""
    while len(study.proposals) < count:
        if (late := len(study.proposals) - 1 - lag) >= 0:
            study.tell(late, score(study.proposals[late]))
        if study.ask() is None:
            break
    return study.proposals


@pytest.fixture(params=SEARCHERS, ids=repr)
def searcher(request):
    return request.param


def test_proposals_are_new_members_with_exact_values_and_types(searcher, capfd):
    before = pickle.dumps((np.random.get_state(), searcher))
    proposals = run(searcher.start(Problem(MIXED, 0)), mixed_score, 25)
    assert len(set(map(MIXED.key, proposals))) == 25
    for params in proposals:
        assert MIXED.contains(params)
        assert ("y" in params) == (params["kind"] == "b")
        assert any(params["odd"] is value for value in ODD)
        assert [type(params[name]) for name in "xnz"] == [float, int, float]
    assert pickle.dumps((np.random.get_state(), searcher)) == before
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    "spec",
    [
        {"a": [1]},
        {"a": [1, 2, 3], "b": ["x", "y"]},
        [{}, {"a": Int(1, 4)}, {"a": [3, 4, 5], "b": [0]}, {"a": range(3, 20)}],
        {"a": [f"v{index}" for index in range(20)]},
    ],
)
def test_a_finite_space_is_covered_once_and_then_ends(searcher, spec):
    study = searcher.start(Problem(Space(spec), 1))
    proposals = run(study, lambda params: sum(map(ord, repr(params))), 100)
    assert len(set(map(study.space.key, proposals))) == len(proposals) == study.size == Space(spec).size
    assert study.ask() is None


def test_a_rebuilt_or_unpickled_study_proposes_what_the_unbroken_one_does(searcher):
    problem = Problem(MIXED, 7, cost=lambda params: params["n"])
    hints = [(MIXED.sample(np.random.default_rng(seed)), -float(seed)) for seed in range(5)]
    unbroken = searcher.start(problem)
    for hint in hints:
        unbroken.hint(*hint)
    expected = list(map(MIXED.key, run(unbroken, mixed_score, 26)))
    for stop in (4, 13, 22):
        rebuilt = searcher.start(problem)
        for params in pickle.loads(pickle.dumps(unbroken.proposals[:stop])):
            rebuilt.replay(params)
        for number in reversed(range(stop - 3)):
            rebuilt.tell(number, unbroken.scores[number])
        for hint in reversed(hints):
            rebuilt.hint(*hint)
        assert list(map(MIXED.key, run(rebuilt, mixed_score, stop + 4))) == expected[: stop + 4]
    study = searcher.start(Problem(MIXED, 7))
    run(study, mixed_score, 14)
    assert MIXED.key(pickle.loads(pickle.dumps(study)).ask()) == MIXED.key(study.ask())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "scores",
    [
        [None],
        [1.0],
        [math.nan, 1, 2],
        [-math.inf, math.inf, 0, 1],
        [-1.7e308, 1.7e308, 1e-300],
        [0] * 9 + [1],
    ],
    ids=str,
)
def test_no_score_breaks_a_search(searcher, scores):
    study = searcher.start(Problem(Space({"x": Float(0, 1), "y": Float(0, 1)}), 0))
    study.replay({"x": 5.0, "gone": "from the space"})
    assert len(run(study, lambda _: scores[len(study.scores) % len(scores)], 16, lag=1)) == 16


@pytest.mark.parametrize("searcher", SEARCHERS[1:], ids=repr)
def test_first_points_come_first_and_once_and_the_seed_matters(searcher):
    space = Space({"x": Float(0, 2)})
    first = [{"x": 1}, {"x": 1.0}, {"x": 0.25}]
    one, other = (run(searcher.start(Problem(space, seed, first)), lambda p: p["x"], 6) for seed in (0, 1))
    assert repr(one[:2]) == "[{'x': 1.0}, {'x': 0.25}]"
    assert len({params["x"] for params in one}) == 6
    assert one != other


def test_a_hinted_point_may_still_be_proposed(searcher):
    study = searcher.start(Problem(Space({"a": [1, 2]}), 0))
    study.hint({"a": 1}, 0.5)
    assert sorted(params["a"] for params in run(study, lambda _: 0, 9)) == [1, 2]


def test_the_grid_keeps_scikit_learns_order_and_skips_what_was_replayed():
    spec = [{"z": [3, 1, 2], "a": ["y", "x"]}, {}, {"m": np.array([0.5, 0.25])}]
    expected = list(ParameterGrid(spec))
    study = Grid().start(Problem(Space(spec), 0, first=expected[-1:]))
    study.replay(expected.pop(2))
    assert list(iter(study.ask, None)) == expected


def test_the_grid_takes_points_by_name():
    space = Space({"a": Float(1, 100, log=True), "b": Float(0, 1), "c": list(range(7))})
    study = Grid({"a": 3}).start(Problem(space, 0))
    assert study.size == 3 * 5 * 7
    assert {params["a"] for params in iter(study.ask, None)} == {1, 10, 100}


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: resolve("TPE"), "Did you mean 'tpe'"),
        (lambda: resolve(GP), "an instance"),
        (lambda: GP("eii"), "acquisition must be"),
        (lambda: GP(exploration=-1), "exploration must be"),
        (lambda: TPE(n_initial=0), "n_initial must be"),
        (lambda: Grid(0), "points must be"),
        (lambda: Grid({"q": 3}).start(Problem(MIXED, 0)), "points names"),
        (lambda: Problem(MIXED, -1), "seed must be"),
        (lambda: Random().start(Problem(MIXED, 0)).tell(0, 1.0), "no proposal number 0"),
    ],
)
def test_bad_settings_name_the_cause(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()


def test_names_give_default_settings():
    assert [resolve(name) for name in ("grid", "random", "gp", "tpe")] == [Grid(), Random(), GP(), TPE()]


def test_importing_loads_no_heavy_library():
    heavy = {"ray", "optuna", "bayes_opt", "sklearn", "scipy", "orchestrator"}
    code = f"import sys, searchers; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
