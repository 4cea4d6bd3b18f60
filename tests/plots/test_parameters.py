import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.preprocessing import scale
from sklearn.svm import SVC

from orchestrator import Float, SearchCV
from orchestrator.plots import (
    parameters,
)
from orchestrator.plots.trials import TrialArrays
from orchestrator.results.versions import minor_release
from tests.plots.cases import (
    grid,
    result_of,
)


@pytest.mark.parametrize("direction", ["maximize", "minimize"])
def test_importance_finds_the_parameter_that_matters(direction, capfd):
    rng = np.random.default_rng(0)
    params = [{"noise": rng.random(), "depth": [2, 5, None][i % 3]} for i in range(90)]
    scores = [(p["depth"] is None) + rng.normal(0, 0.1) for p in params]
    scores = scores if direction == "maximize" else -np.array(scores)
    share = parameters.importances(TrialArrays(result_of(params, scores, direction=direction)))
    assert share["depth"] > 0.8
    assert sum(share.values()) == pytest.approx(1)
    assert capfd.readouterr().err == ""


def test_importance_counts_what_the_race_removed():
    rng = np.random.default_rng(0)
    params = [{"noise": rng.random(), "kernel": "abc"[i % 3]} for i in range(90)]
    status = ["complete" if p["kernel"] == "a" else "pruned" for p in params]
    scores = [(p["kernel"] == "a") + rng.random() for p in params]
    assert parameters.importances(TrialArrays(result_of(params, scores, status)))["kernel"] > 0.8


def test_importance_rates_a_conditional_parameter_or_says_that_it_cannot():
    rng = np.random.default_rng(0)
    params = [{"noise": rng.random()} | ({"degree": rng.random()} if i % 2 else {}) for i in range(90)]
    trials = TrialArrays(result_of(params, [p.get("degree", 0.5) + rng.normal(0, 0.01) for p in params]))
    if minor_release("optuna") >= (5, 0):
        assert parameters.importances(trials)["degree"] > 0.8
    else:
        assert "Optuna 5" in parameters.draw_importance(trials).layout.title.subtitle.text.replace(
            "<br>", " "
        )


def test_two_numbers_are_as_important_as_two_names_with_the_same_effect():
    params = grid(number=[0.5, 1.0], name=["a", "b"], other=range(15))
    scores = [(p["number"] == 1) + (p["name"] == "b") + p["other"] * 7 % 15 / 100 for p in params]
    share = parameters.importances(TrialArrays(result_of(params, scores)))
    assert share["number"] == pytest.approx(share["name"])


def test_equally_important_parameters_are_in_order_of_name():
    params = grid(c=[0, 1], a=[0, 1], d=[0, 1], b=[0, 1], other=range(3))
    scores = [p["a"] + p["b"] + p["c"] + p["d"] for p in params]
    assert result_of(params, scores).plot.importance().layout.yaxis.ticktext == (*"abcd", "other")


def test_parameters_that_an_svm_ignores_have_no_importance():
    X, y = load_breast_cancer(return_X_y=True)
    space = {"C": Float(0.01, 1000, log=True), "gamma": Float(1e-5, 1, log=True)}
    space |= {"cache_size": Float(100, 500), "coef0": Float(0, 1)}
    search = SearchCV(SVC(), space, searcher="random", n_trials=30, cv=3, random_state=4, backend="inline")
    share = parameters.importances(TrialArrays(search.fit(scale(X)[::4], y[::4]).result_))
    assert {name for name in share if share[name]} == {"C", "gamma"}


def test_a_parameter_that_only_follows_another_has_no_importance():
    """So it goes when an adaptive searcher closes in on the winner."""
    rng = np.random.default_rng(0)
    params = [{"real": x, "follower": x + rng.normal(0, 0.15)} for x in rng.random(60)]
    scores = [p["real"] + rng.normal(0, 0.05) for p in params]
    assert parameters.importances(TrialArrays(result_of(params, scores))) == {"real": 1, "follower": 0}


def test_parameters_that_act_only_together_pass_the_noise_floor():
    params = [dict(zip("abc", row, strict=True)) for row in np.random.default_rng(0).uniform(-1, 1, (60, 3))]
    share = parameters.importances(TrialArrays(result_of(params, [p["a"] * p["b"] for p in params])))
    assert {name for name in share if share[name]} == {"a", "b"}


@pytest.fixture(scope="module")
def noise():
    rng = np.random.default_rng(0)
    return result_of([dict(zip("abcde", row, strict=True)) for row in rng.random((50, 5))], rng.random(50))


def test_random_scores_show_no_importance(noise):
    figure = noise.plot.importance()
    assert not figure.data
    assert "from noise" in figure.to_json()


def test_the_landscape_is_drawn_though_no_parameter_is_important(noise):
    assert noise.plot.landscape().data
