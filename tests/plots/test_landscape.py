import numpy as np

from orchestrator.plots import (
    landscape,
)
from orchestrator.plots.trials import TrialArrays
from tests.plots.cases import (
    awkward,
    bowl,
    grid,
    named,
    result_of,
)


def test_a_grid_is_a_heatmap_with_each_score_in_its_cell():
    params = grid(a=[10, 1, 100], b=["x", "y"])
    scores = [p["a"] + (p["b"] == "y") / 2 for p in params]
    figure = result_of(params, scores, searcher="grid").plot.landscape()
    assert np.array_equal(figure.data[0].z, [[1, 10, 100], [1.5, 10.5, 100.5]])
    assert list(figure.data[0].text[1]) == ["1.5", "10.5", "100.5"]
    assert (figure.layout.xaxis.ticktext, figure.layout.yaxis.ticktext) == (("1", "10", "100"), ("x", "y"))
    assert (np.mean(named(figure, "best")[0].x[:4]), np.mean(named(figure, "best")[0].y[:4])) == (2, 1)


def test_a_cell_shows_the_best_over_the_parameters_left_out():
    result = result_of(grid(a=[1, 2], b=[1, 2], c=[1, 2]), range(8), direction="minimize")
    assert np.array_equal(result.plot.landscape(["b", "a"]).data[0].z, [[0, 2], [4, 6]])


def test_panels_hold_each_trial_once():
    trials = TrialArrays(bowl(100, "abcd"))
    plan = landscape.landscape_of(trials, trials.varied)
    assert (len(plan.panels), plan.is_heatmap, plan.x.kind) == (9, False, "log")
    assert sorted(np.concatenate([rows for _, rows in plan.panels])) == list(range(100))


def test_a_diverged_trial_does_not_flatten_the_colours():
    assert awkward().plot.landscape().layout.coloraxis.cmax < 3
