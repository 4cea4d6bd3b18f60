"""What every searcher promises, a user's own included."""

import math
import pickle
import subprocess
import sys

import numpy as np
import pytest
from scipy import stats
from sklearn.svm import SVC

from searchers import BY_NAME, GP, TPE, Float, Grid, Int, Problem, Random, Searcher, Space, resolve
from tests.searchers.helpers import run


class Stubborn(Searcher):
    """Always proposes the same point."""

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


@pytest.fixture(scope="module", params=SEARCHERS, ids=repr)
def searcher(request):
    return request.param


@pytest.fixture(scope="module")
def proposals(searcher):
    return run(searcher.start(Problem(MIXED, 0)), mixed_score, 25)


def test_no_proposal_repeats(proposals):
    assert len(set(map(MIXED.key, proposals))) == 25


def test_proposals_lie_in_the_space(proposals):
    for params in proposals:
        assert MIXED.contains(params)
        assert ("y" in params) == (params["kind"] == "b")


def test_listed_values_are_proposed_as_the_same_objects(proposals):
    assert all(any(params["odd"] is value for value in ODD) for params in proposals)


def test_ranges_give_python_numbers(proposals):
    for params in proposals:
        assert [type(params[name]) for name in "xnz"] == [float, int, float]


def test_a_search_has_no_side_effects(searcher, capfd):
    searcher = type(searcher)()  # The shared instance has searched already.
    before = pickle.dumps((np.random.get_state(), searcher))
    run(searcher.start(Problem(MIXED, 0)), mixed_score, 25)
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
def test_a_finite_space_ends_after_each_point_came_once(searcher, spec):
    study = searcher.start(Problem(Space(spec), 1))
    proposals = run(study, lambda params: sum(map(ord, repr(params))), 100)
    assert len(set(map(study.space.key, proposals))) == len(proposals) == study.size == Space(spec).size
    assert study.ask() is None


def test_a_rebuilt_study_proposes_what_the_unbroken_one_does(searcher):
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


def test_an_unpickled_study_proposes_what_the_original_does(searcher):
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


def started_from_given_points(searcher, seed):
    problem = Problem(Space({"x": Float(0, 2)}), seed, first=[{"x": 1}, {"x": 1.0}, {"x": 0.25}])
    return run(searcher.start(problem), lambda params: params["x"], 6)


@pytest.mark.parametrize("seeded", SEARCHERS[1:], ids=repr)
def test_first_points_come_first_without_repeats(seeded):
    proposals = started_from_given_points(seeded, 0)
    assert repr(proposals[:2]) == "[{'x': 1.0}, {'x': 0.25}]"
    assert len({params["x"] for params in proposals}) == 6


@pytest.mark.parametrize("seeded", SEARCHERS[1:], ids=repr)
def test_the_seed_matters(seeded):
    assert started_from_given_points(seeded, 0) != started_from_given_points(seeded, 1)


def test_a_hinted_point_may_still_be_proposed(searcher):
    study = searcher.start(Problem(Space({"a": [1, 2]}), 0))
    study.hint({"a": 1}, 0.5)
    assert sorted(params["a"] for params in run(study, lambda _: 0, 9)) == [1, 2]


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
