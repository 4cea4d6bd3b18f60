"""Whether the folds can tell two models apart."""

from math import nan, sqrt

import numpy as np
from scipy.special import stdtr

#: A model whose p-value against the best is at least this counts as tied with it.
LEVEL = 0.05


def corrected_p_value(differences: np.ndarray, test_ratio: float) -> float:
    """The two-sided paired t-test of Nadeau and Bengio, on two models' differences fold by fold.

    Folds share training rows, so their scores are not independent and the plain test finds differences that
    are not there. This one widens the variance by `test_ratio`, the test rows per training row.
    """
    count = len(differences)
    if count < 2 or not np.isfinite(differences).all():
        return nan
    mean, variance = float(differences.mean()), float(differences.var(ddof=1))
    if variance == 0:
        return float(mean == 0)
    return float(2 * stdtr(count - 1, -abs(mean) / sqrt(variance * (1 / count + test_ratio))))
