import numpy as np

from orchestrator.results.estimates import estimate_mean

REFERENCE = np.array([0.9, 0.7, 0.5])


def test_a_candidate_that_trails_on_an_easy_fold_is_estimated_below_the_reference():
    np.testing.assert_allclose(estimate_mean(np.array([0.8]), REFERENCE), 0.6)


def test_masked_folds_are_left_out_of_each_row():
    scores = np.ma.masked_invalid([[np.nan, np.nan, 0.4], [0.9, 0.8, 0.1], [np.nan] * 3])
    np.testing.assert_allclose(np.ma.filled(estimate_mean(scores, REFERENCE), np.nan), [0.6, 0.6, np.nan])


def test_a_score_that_is_nan_gives_no_estimate():
    assert np.isnan(estimate_mean(np.array([0.8, np.nan]), REFERENCE))
