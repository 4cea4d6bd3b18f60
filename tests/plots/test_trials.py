import numpy as np
import pytest

from orchestrator.plots.trials import TrialArrays
from tests.plots.cases import (
    grid,
    result_of,
)


def test_a_candidate_pruned_on_an_easy_fold_is_drawn_below_the_winner():
    trials = TrialArrays(result_of([{}, {}], [0.7, 0], ["complete", "pruned"]))
    trials.fold_scores = np.array([[0.9, 0.6, 0.6], [0.8, np.nan, np.nan]])
    assert trials.estimates == pytest.approx([0.7, 0.6])


def test_a_near_tie_at_the_top_leaves_the_others_on_the_scale():
    trials = TrialArrays(result_of(grid(a=[1, 2, 3]), [0.5, 0.4999, 0.4]))
    trials.fold_scores = np.eye(3) / 10
    assert not trials.score_range.has_outliers


def test_a_whole_float_is_not_shown_as_a_count():
    assert TrialArrays(result_of(grid(share=[0.5, 1.0]), [1, 2])).scales["share"].labels == ["0.5", "1.0"]
