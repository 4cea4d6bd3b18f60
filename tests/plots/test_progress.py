import numpy as np
import pytest

from orchestrator.plots import (
    progress,
)
from orchestrator.plots.trials import TrialArrays
from tests.plots.cases import (
    awkward,
    bowl,
    grid,
    named,
    result_of,
)


def test_the_best_so_far_follows_the_direction_and_ignores_unfinished_trials():
    status = ["failed", "complete", "pruned", "complete", "complete", "complete"]
    for direction, steps in [("maximize", [1, 3]), ("minimize", [1, 5])]:
        result = result_of(grid(a=range(6)), [9, 2, 9, 3, 3, 1], status, direction=direction)
        assert progress.improvements(TrialArrays(result)).tolist() == steps


def test_a_diverged_trial_is_drawn_off_the_scale():
    figure = awkward().plot.history()
    assert figure.layout.yaxis.range[1] < 3
    assert "1e+12" in named(figure, "off the scale")[0].hovertext[0]


def test_the_race_reads_folds_in_its_own_order():
    result = result_of([{}, {}], [1, 0], ["complete", "pruned"], noise=1, race_order=[2, 0, 1])
    first, second = result.fold_scores
    expected = [[first[2], first[[2, 0]].mean(), first.mean()], [second[2], second[[2, 0]].mean(), np.nan]]
    np.testing.assert_allclose(progress.running_means(TrialArrays(result), np.arange(2)), expected)


def test_the_timeline_cuts_out_the_pause_before_a_resume():
    folds = bowl(10).folds
    before = progress.timeline_of(folds)
    resumed = folds["trial"].to_numpy() >= 5
    for name in ("started", "finished"):
        shifted = folds[name].to_numpy() + 86_400 * resumed
        folds = folds.set_column(folds.column_names.index(name), name, [shifted])
    after = progress.timeline_of(folds)
    assert after.worker_names == ["process 100", "process 101"]
    assert after.paused_seconds == pytest.approx(86_400, abs=1)
    assert after.end.max() == pytest.approx(before.end.max(), abs=1)
