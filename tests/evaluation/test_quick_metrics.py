import numpy as np
import pytest
from sklearn.metrics import get_scorer

from orchestrator.evaluation.quick_metrics import quick_score
from orchestrator.evaluation.scoring import score_response

ERRORS = ["neg_mean_squared_error", "neg_root_mean_squared_error", "neg_mean_absolute_error"]


@pytest.mark.parametrize("name", ["accuracy", "f1_micro", "r2", *ERRORS])
def test_a_formula_gives_the_very_number_that_scikit_learn_does(name):
    rng, scorer, labels = np.random.default_rng(0), get_scorer(name), name in ("accuracy", "f1_micro")
    for rows in rng.integers(2, 3000, size=20):
        y, predicted = rng.integers(3, size=(2, rows)) if labels else rng.lognormal(size=(2, rows)) * rows
        expected = score_response(scorer, "predict", predicted, np.arange(3) if labels else None, y, {})
        assert quick_score(scorer, y, predicted, labels) == expected


@pytest.mark.parametrize(
    ("y", "predicted"), [([1, 2], [1, np.nan]), ([1, 1], [1.0, 2.0]), ([1], [2.0]), ([1, 2], [[1.0], [2.0]])]
)
def test_odd_cases_are_left_to_scikit_learn(y, predicted):
    assert quick_score(get_scorer("r2"), y, np.array(predicted), labels=False) is None
