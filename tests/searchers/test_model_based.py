"""That GP and TPE learn. Everything is seeded, so a failure means that behaviour has changed."""

from itertools import islice

import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_score
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from searchers import GP, TPE, Float, Problem, Random, Space, resolve
from tests import reference_data
from tests.searchers.helpers import PLANE, bowl, run

both = pytest.mark.parametrize("searcher", [GP(), TPE()], ids=repr)


def near_the_top(searcher, score):
    """How many of 72 proposals land on the highest 3% of the bowl. Chance gives 2, and 10 once in 10,000."""
    runs = [run(searcher.start(Problem(PLANE, seed)), score, 36) for seed in range(2)]
    return sum(bowl(params) > -0.01 for proposals in runs for params in proposals)


@pytest.mark.parametrize(
    ("searcher", "corner"),
    [(GP(), None), (GP(), -1e30), (GP("ucb"), -1), (GP("pi"), -1), (TPE(), None), (TPE(), -1e30)],
    ids=repr,
)
def test_search_closes_in_despite_a_bad_region(searcher, corner):
    assert near_the_top(searcher, lambda params: corner if params["x"] < 0.3 else bowl(params)) >= 10


@both
def test_a_small_alternative_is_not_crowded_out(searcher):
    space = Space([{"small": ["a", "b", "c", "d"]}, {"i": range(20), "j": range(20)}])

    def score(params):
        return params["i"] + params["j"] if "i" in params else 100 if params["small"] == "c" else -100

    for seed in range(3):
        assert {"small": "c"} in run(searcher.start(Problem(space, seed)), score, 20)


def initial_design(searcher):
    problem = Problem(PLANE, 0, cost=lambda params: params["y"])
    return run(type(searcher)(n_initial=9).start(problem), bowl, 9)


@both
def test_the_initial_design_fills_the_space(searcher):
    assert {int(8 * params["x"]) for params in initial_design(searcher)} == set(range(8))


@both
def test_the_initial_design_takes_cheap_points_first(searcher):
    design = initial_design(searcher)
    assert design == sorted(design, key=lambda params: params["y"])


@both
def test_hints_attract_the_search(searcher):
    def mean_proposal(peak):
        study = searcher.start(Problem(Space({"x": Float(0, 1)}), 0))
        for number, x in enumerate(np.linspace(0.02, 0.98, 9).tolist()):
            study.replay({"x": x})
            study.tell(number, number % 2 / 100)
        for shift in (-0.01, 0.01):
            study.hint({"x": peak + shift}, 1.0)
        return study.ask()["x"]

    assert mean_proposal(0.2) < 0.5 < mean_proposal(0.8)


@both
def test_a_long_history_is_thinned_without_losing_the_best_region(searcher):
    study = searcher.start(Problem(PLANE, 0))
    for number, params in enumerate(run(Random().start(Problem(PLANE, 0)), bowl, 1500)):
        study.replay(params)
        study.tell(number, bowl(params))
    assert bowl(study.ask()) > -0.01


@pytest.mark.parametrize(("searcher", "budget"), [(GP(n_initial=5), 35), (TPE(), 40)], ids=repr)
def test_iris_reaches_the_published_score(searcher, budget):
    X, y = load_iris(return_X_y=True)
    space = Space({"gamma": Float(1e-3, 100, log=True), "C": Float(0.01, 100, log=True)})
    folds = KFold(3, shuffle=True, random_state=42)

    def reaches(seed):
        study = searcher.start(Problem(space, seed))
        for number in range(budget):
            score = cross_val_score(SVC(**study.ask()), X[:, [3, 2]], y, cv=folds, scoring="f1_micro").mean()
            if score > 0.9666:
                return True
            study.tell(number, score)
        return False

    assert sum(map(reaches, range(3))) >= 2


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(("searcher", "budget", "published"), [("gp", 45, -0.1560), ("tpe", 40, -0.1603)])
def test_athletes_reaches_the_published_score_in_most_seeds(searcher, budget, published):
    table = reference_data.read("nba_nfl_2.csv")
    X, y = table[["height", "weight"]].to_numpy(), (table["league"] == "NFL").to_numpy(dtype=int)
    folds = [
        (train, test, StandardScaler().fit(X[train]).transform(X))
        for train, test in StratifiedKFold(3, shuffle=True, random_state=42).split(X, y)
    ]
    space = Space({"C": Float(0.1, 1000, log=True), "gamma": Float(0.01, 100, log=True)})

    def fold_score(params, train, test, scaled):
        model = SVC(probability=True, random_state=42, **params).fit(scaled[train], y[train])
        return np.log(model.predict_proba(scaled[test])[np.arange(len(test)), y[test]]).mean()

    def reaches(seed):
        study = resolve(searcher).start(Problem(space, seed))
        for count in range(1, budget + 1):
            run(study, lambda params: np.mean([fold_score(params, *fold) for fold in folds]), count)
            if any(score >= published for score in study.scores.values()):
                return True
        return False

    # Four seeds of seven are enough, so the rest need not run.
    assert len(list(islice(filter(reaches, range(7)), 4))) == 4
