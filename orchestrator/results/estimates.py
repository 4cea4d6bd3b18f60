"""Estimating the mean score of a candidate that did not run on every fold."""

import numpy as np
from numpy.typing import NDArray


def estimate_mean(scores: NDArray[np.float64], reference: NDArray[np.float64]) -> NDArray[np.float64]:
    """The mean over all folds, corrected for how hard the folds that ran are.

    The plain mean of a few easy folds would put a loser above the winner. So this is the mean of
    `reference`, which has a good candidate's score on every fold, less what `scores` trails it by.

    `scores` holds one candidate, or a row for each. Folds that did not run are left off its end, or masked
    with `numpy.ma`. A NaN that is not masked makes the estimate NaN.
    """
    differences = scores - reference[: scores.shape[-1]]
    estimate: NDArray[np.float64] = reference.mean() + differences.mean(axis=-1)
    return estimate
