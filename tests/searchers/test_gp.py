import math

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from searchers import GP, Float, Int, Problem, Space
from tests.searchers.helpers import PLANE, bowl, run

LINE = Space({"x": Float(0, 10)})
PARABOLA = [({"x": x}, 500 - 10 * (x - 3) ** 2) for x in (0.0, 1.0, 2.0, 2.5, 4.0, 5.0, 6.0)]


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


def test_the_gp_does_not_restore_a_thread_limit_that_was_lifted_during_a_proposal():
    study = GP().start(Problem(PLANE, 0))
    run(study, bowl, 8)
    with threadpool_limits(2):
        before = threadpool_info()
        of_a_fit = threadpool_limits(1)
        study.problem = Problem(PLANE, 0, cost=lambda _: of_a_fit.restore_original_limits() or 1.0)
        study.ask()
        assert threadpool_info() == before


def surrogate_at(*xs):
    return GP().surrogate(LINE, PARABOLA, [{"x": x} for x in xs])


def test_the_surrogates_mean_is_in_the_scores_units():
    mean, _, _ = surrogate_at(1.0, 3.0)
    assert mean == pytest.approx([460, 500], abs=6)


def test_the_surrogate_is_uncertain_far_from_the_data():
    _, (near, far), _ = surrogate_at(1.0, 9.0)
    assert far > 5 * near > 0


def test_the_acquisition_is_higher_at_the_peak():
    _, _, (slope, peak) = surrogate_at(1.0, 3.0)
    assert peak > slope


def test_the_surrogate_is_nan_only_outside_the_space():
    assert np.isnan(surrogate_at(1.0, 11.0)).tolist() == [[False, True]] * 3


def test_the_surrogate_needs_two_different_scores():
    with pytest.raises(ValueError, match="two different scores"):
        GP().surrogate(LINE, PARABOLA[:1], [])
