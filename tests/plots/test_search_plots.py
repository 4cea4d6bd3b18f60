from dataclasses import replace

import numpy as np
import pytest

from orchestrator.plots import gp, history, importance, landscape, parallel, race, timeline
from orchestrator.plots.trials import TrialArrays, score_window
from orchestrator.results.versions import minor_release
from tests.plots.cases import SEARCH_PLOTS, awkward, bowl, grid, result_of

ODD = {
    "awkward": awkward,
    "no trials": lambda: result_of([], []),
    "no parameters": lambda: result_of([{}], [0.5]),
    "all failed": lambda: result_of(grid(a=[1, 2], b=["x", None]), [0] * 4, ["failed", "timeout"] * 2),
    "only pruned": lambda: result_of(grid(a=[1, 2], b=[1, 2]), [1, 2, 3, 4], ["pruned"] * 4),
    "all equal": lambda: result_of(grid(a=[1, 2, 3], b=[1, 2]), [0.0] * 6, folds=1),
    "infinite": lambda: result_of(grid(a=[1, 2, 3], b=[1, 2]), [-np.inf, 1, 2, 3, 4, 5]),
    "containers": lambda: result_of(grid(a=[np.eye(2), {0: 1}, [1]], b=[len, 10**400]), range(6)),
}


def trace(figure, name):
    return next(trace for trace in figure.data if trace.name == name)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("case", ODD)
def test_every_plot_draws_or_says_why_not(case):
    plot = ODD[case]().plot
    for name in SEARCH_PLOTS:
        figure = getattr(plot, name)()
        assert figure.data or figure.layout.title.subtitle.text, name


@pytest.mark.parametrize(
    ("about", "trial"), [({}, 1), ({"direction": "minimize"}, 0), ({"chosen": 3}, 3)], ids=str
)
def test_every_plot_marks_the_trial_that_the_result_names(about, trial):
    params = [{"a": float(i), "b": float(i * i % 7)} for i in range(6)]
    result = result_of(params, [1, 5, 5, 3, 1, 9], ["complete"] * 5 + ["pruned"], **about)
    assert result.best_trial == trial
    for name in ("history", "landscape", "slices", "race", "gp"):
        stars = [t for t in getattr(result.plot, name)().data if t.name == "best" and t.hovertext]
        assert {star.hovertext[0].partition(":")[0] for star in stars} == {f"trial {trial}"}, name
    assert parallel.lines_of(TrialArrays.of(result)).rows[-1] == trial


def test_the_best_so_far_follows_the_direction_and_ignores_unfinished_trials():
    status = ["failed", "complete", "pruned", "complete", "complete", "complete"]
    for direction, steps in [("maximize", [1, 3]), ("minimize", [1, 5])]:
        result = result_of(grid(a=range(6)), [9, 2, 9, 3, 3, 1], status, direction=direction)
        assert history.improvements(TrialArrays.of(result)).tolist() == steps


def test_a_grid_is_a_heatmap_with_each_score_in_its_cell():
    params = grid(a=[10, 1, 100], b=["x", "y"])
    scores = [p["a"] + (p["b"] == "y") / 2 for p in params]
    figure = result_of(params, scores, searcher="grid").plot.landscape()
    assert np.array_equal(figure.data[0].z, [[1, 10, 100], [1.5, 10.5, 100.5]])
    assert list(figure.data[0].text[1]) == ["1.5", "10.5", "100.5"]
    assert (figure.layout.xaxis.ticktext, figure.layout.yaxis.ticktext) == (("1", "10", "100"), ("x", "y"))
    assert (np.mean(trace(figure, "best").x[:4]), np.mean(trace(figure, "best").y[:4])) == (2, 1)


def test_a_cell_shows_the_best_over_the_parameters_left_out():
    result = result_of(grid(a=[1, 2], b=[1, 2], c=[1, 2]), range(8), direction="minimize")
    assert np.array_equal(result.plot.landscape(["b", "a"]).data[0].z, [[0, 2], [4, 6]])


def test_panels_hold_each_trial_once():
    trials = TrialArrays.of(bowl(100, "abcd"))
    plan = landscape.arrange(trials, trials.varied)
    assert (len(plan.panels), plan.heatmap, plan.x.kind) == (9, False, "log")
    assert sorted(np.concatenate([rows for _, rows in plan.panels])) == list(range(100))


def test_a_diverged_trial_flattens_neither_colours_nor_axes():
    plot = awkward().plot
    assert plot.landscape().layout.coloraxis.cmax < 3
    assert plot.history().layout.yaxis.range[1] < 3
    assert "1e+12" in trace(plot.history(), "off the scale").hovertext[0]


@pytest.mark.parametrize("direction", ["maximize", "minimize"])
def test_importance_finds_the_parameter_that_matters(direction, capfd):
    rng = np.random.default_rng(0)
    params = [{"noise": rng.random(), "depth": [2, 5, None][i % 3]} for i in range(90)]
    scores = [(p["depth"] is None) + rng.normal(0, 0.1) for p in params]
    scores = scores if direction == "maximize" else -np.array(scores)
    share = importance.shares(TrialArrays.of(result_of(params, scores, direction=direction)))
    assert share["depth"] > 0.8
    assert sum(share.values()) == pytest.approx(1)
    assert capfd.readouterr().err == ""


def test_importance_counts_what_the_race_removed():
    rng = np.random.default_rng(0)
    params = [{"noise": rng.random(), "kernel": "abc"[i % 3]} for i in range(90)]
    status = ["complete" if p["kernel"] == "a" else "pruned" for p in params]
    assert importance.shares(TrialArrays.of(result_of(params, rng.random(90), status)))["kernel"] > 0.8


def test_importance_rates_a_conditional_parameter_or_says_that_it_cannot():
    rng = np.random.default_rng(0)
    params = [{"noise": rng.random()} | ({"degree": rng.random()} if i % 2 else {}) for i in range(90)]
    trials = TrialArrays.of(result_of(params, [p.get("degree", 0.5) + rng.normal(0, 0.01) for p in params]))
    if minor_release("optuna") >= (5, 0):
        assert importance.shares(trials)["degree"] > 0.8
    else:
        assert "Optuna 5" in importance.draw(trials).layout.title.subtitle.text.replace("<br>", " ")


def test_two_numbers_are_as_important_as_two_names_with_the_same_effect():
    params = grid(number=[0.5, 1.0], name=["a", "b"], other=range(15))
    scores = [(p["number"] == 1) + (p["name"] == "b") + p["other"] * 7 % 15 / 100 for p in params]
    share = importance.shares(TrialArrays.of(result_of(params, scores)))
    assert share["number"] == pytest.approx(share["name"])


def test_a_candidate_pruned_on_an_easy_fold_is_drawn_below_the_winner():
    trials = TrialArrays.of(result_of([{}, {}], [0.7, 0], ["complete", "pruned"]))
    trials = replace(trials, fold_scores=np.array([[0.9, 0.6, 0.6], [0.8, np.nan, np.nan]]))
    assert trials.heights == pytest.approx([0.7, 0.6])


def test_a_near_tie_at_the_top_leaves_the_others_on_the_scale():
    result = result_of(grid(a=[1, 2, 3]), [0.5, 0.5, 0.4])
    trials = replace(TrialArrays.of(result), scores=np.array([0.5, 0.4999, 0.4]), fold_scores=np.eye(3) / 10)
    assert not score_window(trials).cut


def test_a_whole_float_is_not_shown_as_a_count():
    assert TrialArrays.of(result_of(grid(share=[0.5, 1.0]), [1, 2])).scales["share"].labels == ["0.5", "1.0"]


def test_the_race_reads_folds_in_its_own_order():
    result = result_of([{}, {}], [1, 0], ["complete", "pruned"], noise=1, race_order=[2, 0, 1])
    first, second = result.fold_scores
    expected = [[first[2], first[[2, 0]].mean(), first.mean()], [second[2], second[[2, 0]].mean(), np.nan]]
    np.testing.assert_allclose(race.running_means(TrialArrays.of(result), np.arange(2)), expected)


def test_the_timeline_cuts_out_the_pause_before_a_resume():
    folds = bowl(10).folds
    before = timeline.timeline_of(folds)
    resumed = folds["trial"].to_numpy() >= 5
    for name in ("started", "finished"):
        shifted = folds[name].to_numpy() + 86_400 * resumed
        folds = folds.set_column(folds.column_names.index(name), name, [shifted])
    after = timeline.timeline_of(folds)
    assert after.workers == ["process 100", "process 101"]
    assert after.paused == pytest.approx(86_400, abs=1)
    assert after.fits["end"].max() == pytest.approx(before.fits["end"].max(), abs=1)


@pytest.mark.parametrize(("direction", "pick"), [("maximize", np.argmax), ("minimize", np.argmin)])
def test_the_gp_finds_the_bowl_in_the_scores_own_units(direction, pick):
    result = bowl(25, ["C"], direction=direction)
    trials = TrialArrays.of(result)
    surface = gp.surface_of(trials, trials.varied, np.flatnonzero(trials.status == "complete"))
    assert surface.mesh[0][[0, -1]] == pytest.approx([1e-3, 100])
    assert np.log10(surface.mesh[0][pick(surface.mean)]) == pytest.approx(-0.5, abs=0.3)
    assert surface.mean[pick(surface.mean)] == pytest.approx(result.best_score, abs=0.05)


def test_a_wrong_parameter_name_is_refused_with_the_fix():
    with pytest.raises(ValueError, match="Did you mean 'gamma'"):
        bowl(5).plot.landscape(["C", "gama"])
    with pytest.raises(ValueError, match="1 to 2 parameters"):
        bowl(5, "abc").plot.gp(["a", "b", "c"])
    with pytest.raises(ValueError, match="'scale' is not one"):
        awkward().plot.gp("scale")
