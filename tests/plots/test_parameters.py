import numpy as np
import pytest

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
    assert parameters.importances(TrialArrays(result_of(params, rng.random(90), status)))["kernel"] > 0.8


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
