import numpy as np
import pytest

from orchestrator.plots import (
    parameters,
)
from orchestrator.plots.trials import TrialArrays
from tests.plots.cases import (
    SEARCH_PLOTS,
    awkward,
    bowl,
    grid,
    result_of,
)

EDGE_CASES = {
    "awkward": awkward,
    "no trials": lambda: result_of([], []),
    "no parameters": lambda: result_of([{}], [0.5]),
    "all failed": lambda: result_of(grid(a=[1, 2], b=["x", None]), [0] * 4, ["failed", "timeout"] * 2),
    "only pruned": lambda: result_of(grid(a=[1, 2], b=[1, 2]), [1, 2, 3, 4], ["pruned"] * 4),
    "all equal": lambda: result_of(grid(a=[1, 2, 3], b=[1, 2]), [0.0] * 6, folds=1),
    "infinite": lambda: result_of(grid(a=[1, 2, 3], b=[1, 2]), [-np.inf, 1, 2, 3, 4, 5]),
    "containers": lambda: result_of(grid(a=[np.eye(2), {0: 1}, [1]], b=[len, 10**400]), range(6)),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("case", EDGE_CASES)
def test_every_plot_draws_or_says_why_not(case):
    plot = EDGE_CASES[case]().plot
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
    assert parameters.parallel_lines(TrialArrays(result)).rows[-1] == trial


def test_a_misspelt_parameter_is_refused_with_the_fix():
    with pytest.raises(ValueError, match="Did you mean 'gamma'"):
        bowl(5).plot.landscape(["C", "gama"])


def test_too_many_parameters_are_refused():
    with pytest.raises(ValueError, match="1 to 2 parameters"):
        bowl(5, "abc").plot.gp(["a", "b", "c"])
