import numpy as np
import pytest

from orchestrator import plots
from orchestrator.plots import (
    Curve,
)
from tests.plots.cases import (
    named,
)

pytestmark = pytest.mark.filterwarnings("error")


UNSORTED = Curve("C", [100, 0.01, 1], [[1, 3], [5, 7], [2, 6]])


def test_a_validation_curve_is_sorted_by_value():
    _, line = named(plots.validation_curves([UNSORTED]), "validation")
    assert (list(line.x), list(line.y)) == ([0.01, 1, 100], [6, 4, 2])


def test_the_band_is_one_standard_deviation_either_side():
    band, _ = named(plots.validation_curves([UNSORTED]), "validation")
    assert list(band.y[:6]) == [5, 2, 1, 3, 6, 7]


def test_values_that_span_decades_get_a_log_axis():
    assert plots.validation_curves([UNSORTED]).layout.xaxis.type == "log"


def test_the_best_value_follows_the_direction():
    assert named(plots.validation_curves([UNSORTED], direction="minimize"), "best")[0].x == (100,)


def test_a_curve_can_name_its_best_value():
    assert named(plots.validation_curves([UNSORTED._replace(best=2)]), "best")[0].x == (1,)


@pytest.mark.parametrize(
    ("values", "labels"), [([2, 5, None], {"2", "5", "None"}), ([0, 1e-3, 1], {"0", "0.001", "1"})]
)
def test_a_validation_curve_has_a_place_for_every_value(values, labels):
    figure = plots.validation_curves([Curve("p", values, [[1], [2], [np.nan]])])
    assert set(figure.layout.xaxis.ticktext) == labels
    assert sum(len(trace.x) for trace in named(figure, "validation") if trace.hovertext is not None) == 3


def test_a_learning_curve_states_the_score_at_its_largest_size():
    figure = plots.learning_curve([80, 20], [[0.8, 0.9], [0.5, 0.6]])
    assert figure.layout.annotations[0].text == "<b>0.85</b>"


def test_a_learning_curve_draws_its_target():
    figure = plots.learning_curve([80, 20], [[0.8, 0.9], [0.5, 0.6]], target=0.95)
    assert named(figure, "target 0.95")[0].y == (0.95, 0.95)


def test_scores_without_folds_are_refused():
    with pytest.raises(ValueError, match="a column per fold"):
        plots.learning_curve([1, 2], [0.5, 0.6])
