import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.tree import DecisionTreeClassifier

from orchestrator import plots
from orchestrator.plots import (
    features,
)
from tests.plots.cases import (
    named,
)

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("table", [np.array, sparse.csr_array, pd.DataFrame])
def test_feature_scales_account_for_zeros_and_negatives(table):
    X = table(np.array([[0, 1, -300], [0, 0, 100], [0, 2, np.nan], [0, 3, 200]]))
    large, small, empty = features.feature_boxes(X)
    assert (large.sizes.tolist(), large.zero, large.negative) == ([100, 150, 200, 250, 300], 0, 0.25)
    assert (small.sizes[0], small.zero, empty.zero) == (1, 0.25, 1)
    remarks = [note.text for note in plots.feature_scales(X).layout.annotations]
    assert remarks == ["25% negative", "25% zero", "100% zero"]


def test_a_dropped_feature_counts_as_zero_among_the_coefficients():
    top = features.top_features(np.array([[1, -8, 4], [1, -6, np.nan]]), np.full(3, np.nan))
    assert [part.tolist() for part in top] == [[1, 2, 0], [-7, 2, 1], [1, 2, 0], [2, 1, 2]]


def test_a_large_coefficient_of_the_all_data_model_is_among_the_twenty_shown():
    figure = plots.coefficients([f"x{i}" for i in range(30)], [range(30)], np.eye(30)[0] * -99)
    assert figure.layout.yaxis.ticktext == ("x0", *(f"x{i}" for i in range(29, 10, -1)))


def test_coefficients_need_a_name_each():
    with pytest.raises(ValueError, match=r"per_fold needs the shape \(folds, 1\)"):
        plots.coefficients(["a"], [[1, 2]])


@pytest.mark.parametrize("table", [np.array, pd.DataFrame, lambda rows: pl.DataFrame(rows, orient="row")])
def test_decision_regions_ring_the_errors(table):
    X = table([[0.0, 0.0], [1.0, 0.0], [0.1, 5.0], [0.9, 7.0]])
    model = DecisionTreeClassifier().fit(X[:2], ["a", "b"])
    figure = plots.decision_regions([model], X, ["a", "b", "a", "a"], [[2, 3]])
    (ring,) = named(figure, "misclassified")
    assert (list(ring.x), list(ring.y)) == ([0.9], [7])
    assert np.array_equal(figure.data[0].z[0], np.asarray(figure.data[0].x) > 0.5)
    assert figure.layout.annotations[0].text == "fold 0: 1 of 2 wrong"


def test_decision_regions_need_two_features():
    with pytest.raises(ValueError, match="exactly two numeric"):
        plots.decision_regions([None], np.eye(3), [0, 1, 1], [[0]])
