"""That GP and TPE learn. Everything is seeded, so a failure means that behaviour has changed."""

import logging.handlers
import math

import numpy as np
import optuna
import pytest
from sklearn.datasets import load_iris
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_score
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_info, threadpool_limits

from searchers import GP, TPE, Float, Int, Problem, Random, Space, resolve
from tests import reference_data
from tests.searchers.test_contract import run

PLANE = Space({"x": Float(0, 1), "y": Float(1e-4, 1, log=True)})
both = pytest.mark.parametrize("searcher", [GP(), TPE()], ids=repr)


def bowl(params):
    return -((params["x"] - 0.8) ** 2) - (math.log10(params["y"]) / 4 + 0.75) ** 2


def near_the_top(searcher, score):
    """How many of 72 proposals land on the highest 3% of the bowl. Chance gives 2, and 10 once in 10,000."""
    runs = [run(searcher.start(Problem(PLANE, seed)), score, 36) for seed in range(2)]
    return sum(bowl(params) > -0.01 for proposals in runs for params in proposals)


@pytest.mark.parametrize(
    ("searcher", "corner"),
    [(GP(), None), (GP(), -1e30), (GP("ucb"), -1), (GP("pi"), -1), (TPE(), None), (TPE(), -1e30)],
    ids=repr,
)
def test_search_closes_in_despite_failures_and_outliers(searcher, corner):
    assert near_the_top(searcher, lambda params: corner if params["x"] < 0.3 else bowl(params)) >= 10


@both
def test_a_small_alternative_is_not_crowded_out(searcher):
    space = Space([{"small": ["a", "b", "c", "d"]}, {"i": range(20), "j": range(20)}])

    def score(params):
        return params["i"] + params["j"] if "i" in params else 100 if params["small"] == "c" else -100

    for seed in range(3):
        assert {"small": "c"} in run(searcher.start(Problem(space, seed)), score, 20)


@both
def test_the_start_fills_the_space_and_takes_cheap_points_first(searcher):
    start = run(type(searcher)(n_initial=9).start(Problem(PLANE, 0, cost=lambda p: p["y"])), bowl, 9)
    assert {int(8 * params["x"]) for params in start} == set(range(8))
    assert start == sorted(start, key=lambda params: params["y"])


def test_the_gp_prefers_cheap_points_when_scores_do_not_care():
    space = Space({"x": Float(0, 1), "rounds": Int(10, 1000, log=True)})

    def spent(cost):
        studies = [GP().start(Problem(space, seed, cost=cost)) for seed in range(2)]
        return sum(
            p["rounds"] for study in studies for p in run(study, lambda p: math.sin(9 * p["x"]), 24)[8:]
        )

    assert spent(lambda params: params["rounds"]) < spent(None) / 2


def test_the_gp_keeps_away_from_pending_points():
    study = GP().start(Problem(PLANE, 0))
    run(study, bowl, 8, lag=0)
    batch = np.array([[p["x"], math.log10(p["y"]) / 4] for p in (study.ask() for _ in range(4))])
    distances = np.linalg.norm(batch[:, None] - batch, axis=2)
    assert distances[np.triu_indices(4, 1)].min() > 0.03


@both
def test_hints_draw_the_search(searcher):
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
def test_a_long_history_is_thinned_without_losing_the_lead(searcher):
    study = searcher.start(Problem(PLANE, 0))
    for number, params in enumerate(run(Random().start(Problem(PLANE, 0)), bowl, 1500)):
        study.replay(params)
        study.tell(number, bowl(params))
    assert bowl(study.ask()) > -0.01


def test_the_surrogate_speaks_in_the_scores_units():
    space = Space({"x": Float(0, 10)})
    history = [({"x": x}, 500 - 10 * (x - 3) ** 2) for x in (0.0, 1.0, 2.0, 2.5, 4.0, 5.0, 6.0)]
    mean, std, worth = GP().surrogate(space, history, [{"x": x} for x in (1.0, 3.0, 9.0, 11.0)])
    assert mean[:2] == pytest.approx([460, 500], abs=6)
    assert std[2] > 5 * std[0] > 0
    assert worth[1] > worth[0]
    assert np.isnan([mean[3], std[3], worth[3]]).all()
    with pytest.raises(ValueError, match="two different scores"):
        GP().surrogate(space, history[:1], [])


def test_the_gp_does_not_bring_back_a_thread_limit_that_ended_while_it_was_thinking():
    study = GP().start(Problem(PLANE, 0))
    run(study, bowl, 8)
    with threadpool_limits(2):
        before = threadpool_info()
        of_a_fit = threadpool_limits(1)
        study.problem = Problem(PLANE, 0, cost=lambda _: of_a_fit.restore_original_limits() or 1.0)
        study.ask()
        assert threadpool_info() == before


@pytest.mark.parametrize("crowd", ["absent", "pending", "failed"])
def test_optuna_counts_pending_and_failed_points_among_the_poor(crowd):
    inside = 0
    for seed in range(10):
        study = TPE().start(Problem(Space({"x": Float(0, 1)}), seed))
        for number in range(20):
            study.replay({"x": number / 19})
            study.tell(number, float(number in (4, 15)))
        for number in range(20, 20 if crowd == "absent" else 50):
            study.replay({"x": 0.11 + 0.006 * (number - 20)})
            if crowd == "failed":
                study.tell(number, None)
        inside += 0.11 < study.ask()["x"] < 0.29
    assert bool(inside) == (crowd == "absent")


def test_optuna_logs_nothing_and_keeps_its_settings():
    logger = logging.getLogger("optuna")
    before = (optuna.logging.get_verbosity(), list(logger.handlers), logger.propagate)
    listener = logging.handlers.BufferingHandler(100)
    logger.addHandler(listener)
    try:
        run(TPE().start(Problem(PLANE, 0)), bowl, 12)
    finally:
        logger.removeHandler(listener)
    assert not listener.buffer
    assert (optuna.logging.get_verbosity(), logger.handlers, logger.propagate) == before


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

    def best(seed):
        study = resolve(searcher).start(Problem(space, seed))
        run(study, lambda params: np.mean([fold_score(params, *fold) for fold in folds]), budget)
        return max(study.scores.values())

    assert np.median([best(seed) for seed in range(7)]) >= published
