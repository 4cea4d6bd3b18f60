import numpy as np
import pytest

from orchestrator.plots.scales import ABSENT, scale_of, score_range


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ([0.01, 0.1, 1, 10], "log"),
        ([0, 1e-3, 1], "log"),
        (list(range(1, 100)), "linear"),
        ([0, 0.25, 0.5, 1], "linear"),
        ([-100, 0.1, 1, 100], "linear"),
        ([0], "linear"),
        ([2, 5, None], "category"),
        ([True, False], "category"),
        ([1, np.inf, np.nan], "category"),
    ],
)
def test_the_axis_suits_the_values(values, kind):
    scale = scale_of("p", values)
    assert scale.kind == kind
    assert len(scale.levels) == len(values)
    assert np.isfinite(scale.normalize(scale.positions)).all()


def test_values_that_python_finds_equal_or_prints_alike_stay_apart():
    scale = scale_of("p", [ABSENT, None, "None", 1.0, 1, True, "1", (1,)])
    assert list(scale.levels.values()) == ["1.0", "1", "None", "'None'", "True", "'1'", "(1,)", "(not set)"]
    assert list(scale_of("max_features", [0.5, 1, 1.0]).levels.values()) == ["0.5", "1", "1.0"]


def test_zero_and_text_get_labelled_places_beside_a_log_axis():
    scale = scale_of("gamma", [0, "scale", *np.geomspace(1e-4, 1, 20)], log=True)
    zero, text = scale.positions[:2]
    assert 0 < zero < 1e-4 < 1 < text
    assert (scale.ticks()[zero], scale.ticks()[text], scale.ticks()[0.01]) == ("0", "scale", "0.01")


@pytest.mark.parametrize(("sign", "direction"), [(1, "maximize"), (-1, "minimize")])
def test_only_scores_far_on_the_worse_side_are_cut(sign, direction):
    view = score_range(sign * np.array([0.9, 0.8, 0.7, 0.5, -1e9, -np.inf, np.nan]), direction)
    assert (sorted([sign * view.low, sign * view.high]), view.has_outliers) == ([0.5, 0.9], True)
    assert not score_range(sign * np.array([0.1, 0.2, 0.3, 1e9]), direction).has_outliers
