import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from orchestrator import plots
from orchestrator.plots import (
    predictions,
)
from tests.plots.cases import (
    named,
)

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module")
def million_rows():
    """One prediction is far off, and one is missing."""
    observed = np.random.default_rng(0).normal(size=1_000_000)
    predicted = observed.copy()
    predicted[[123, 456]] = 50, np.nan
    return plots.observed_vs_predicted(observed, predicted)


def test_a_million_predictions_make_a_small_figure(million_rows):
    assert len(million_rows.to_json()) < 400_000


def test_the_sample_keeps_the_worst_error(million_rows):
    assert max(named(million_rows, "rows")[0].y) == 50


def test_the_histograms_count_every_row_that_has_both_values(million_rows):
    _, _, top, side = million_rows.data
    assert sum(top.y) == sum(side.x) == 999_999


def test_both_axes_have_the_same_range(million_rows):
    assert million_rows.layout.xaxis.range == million_rows.layout.yaxis.range


@pytest.mark.parametrize(
    ("observed", "predicted", "message"),
    [
        ([1, 2], [1], "observed has 2 and predicted has 1"),
        (np.eye(2), np.eye(2), "observed must be one column"),
    ],
)
def test_columns_of_the_wrong_shape_are_refused(observed, predicted, message):
    with pytest.raises(ValueError, match=message):
        plots.observed_vs_predicted(observed, predicted)


@pytest.mark.parametrize("count", [3, 100])
def test_the_confusion_matrix_counts_every_row(count):
    observed, predicted = np.random.default_rng(0).integers(count, size=(2, 2000)).astype(str)
    classes, counts = predictions.confusion_of(pd.Series(observed), predicted)
    assert (len(classes), counts.sum()) == (min(count, 40), 2000)
    known = classes[:39]
    assert np.array_equal(counts[:39, :39], metrics.confusion_matrix(observed, predicted, labels=known))


@pytest.mark.parametrize("positive", [None, "no"])
def test_threshold_curves_have_scikit_learns_areas(positive):
    rng = np.random.default_rng(0)
    yes = rng.random(50_000) < 0.2
    observed, margin = np.where(yes, "yes", "no"), yes + rng.normal(size=len(yes))
    truth, scores = (yes, margin) if positive is None else (~yes, -margin)
    roc = plots.roc_curves(observed, margin, ["no", "yes"], positive=positive).data[0]
    area = metrics.roc_auc_score(truth, scores)
    assert roc.name == f"{positive or 'yes'} (AUC {area:.3f})"
    assert len(roc.x) < 400
    assert metrics.auc(roc.x, roc.y) == pytest.approx(area, abs=1e-3)
    curve = plots.precision_recall_curves(observed, margin, ["no", "yes"], positive=positive).data[0]
    assert curve.name.endswith(f"(AP {metrics.average_precision_score(truth, scores):.3f})")


def test_a_class_without_rows_has_no_curve():
    figure = plots.roc_curves([0, 2, 2], np.eye(3)[[0, 2, 2]], [0, 1, 2])
    assert [trace.name for trace in figure.data] == ["2 (AUC 1.000)", "0 (AUC 1.000)", "chance"]


def test_rows_of_one_class_have_no_curve():
    assert not plots.roc_curves([1, 1], [0.2, 0.7], [0, 1]).data


def test_an_unknown_positive_class_is_refused():
    with pytest.raises(ValueError, match="not one of the classes"):
        plots.roc_curves([0, 1], [0, 1], [0, 1], positive="1")
