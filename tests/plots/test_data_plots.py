import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn import metrics
from sklearn.tree import DecisionTreeClassifier

from orchestrator import plots
from orchestrator.plots import Curve, Entry, comparison, confusion, features, weights

pytestmark = pytest.mark.filterwarnings("error")


def named(figure, name):
    return [trace for trace in figure.data if trace.name == name]


def test_a_validation_curve_is_sorted_with_a_band_of_one_deviation():
    curve = Curve("C", [100, 0.01, 1], [[1, 3], [5, 7], [2, 6]])
    figure = plots.validation_curves([curve], direction="minimize")
    band, line = named(figure, "validation")
    assert (list(line.x), list(line.y)) == ([0.01, 1, 100], [6, 4, 2])
    assert list(band.y[:6]) == [5, 2, 1, 3, 6, 7]
    assert figure.layout.xaxis.type == "log"
    assert named(figure, "best")[0].x == (100,)
    assert named(plots.validation_curves([curve._replace(best=2)]), "best")[0].x == (1,)


@pytest.mark.parametrize(
    ("values", "labels"), [([2, 5, None], {"2", "5", "None"}), ([0, 1e-3, 1], {"0", "0.001", "1"})]
)
def test_a_validation_curve_has_a_place_for_every_value(values, labels):
    figure = plots.validation_curves([Curve("p", values, [[1], [2], [np.nan]])])
    assert set(figure.layout.xaxis.ticktext) == labels
    assert sum(len(trace.x) for trace in named(figure, "validation") if trace.hovertext is not None) == 3


def test_a_learning_curve_states_its_final_score_and_target():
    figure = plots.learning_curve([80, 20], [[0.8, 0.9], [0.5, 0.6]], target=0.95)
    assert figure.layout.annotations[0].text == "<b>0.85</b>"
    assert named(figure, "target 0.95")[0].y == (0.95, 0.95)


def test_a_million_predictions_stay_small_and_keep_the_worst_error():
    observed = np.random.default_rng(0).normal(size=1_000_000)
    predicted = observed.copy()
    predicted[[123, 456]] = 50, np.nan
    figure = plots.observed_vs_predicted(observed, predicted)
    points, _, top, side = figure.data
    assert max(points.y) == 50
    assert sum(top.y) == sum(side.x) == 999_999
    assert figure.layout.xaxis.range == figure.layout.yaxis.range
    assert len(figure.to_json()) < 400_000


def test_a_dropped_feature_counts_as_zero_among_the_coefficients():
    top = weights.largest(np.array([[1, -8, 4], [1, -6, np.nan]]), np.full(3, np.nan))
    assert [part.tolist() for part in top] == [[1, 2, 0], [-7, 2, 1], [1, 2, 0], [2, 1, 2]]
    figure = plots.coefficients([f"x{i}" for i in range(30)], [range(30)], np.eye(30)[0] * -99)
    assert figure.layout.yaxis.ticktext == ("x0", *(f"x{i}" for i in range(29, 10, -1)))


@pytest.mark.parametrize("count", [3, 100])
def test_the_confusion_matrix_counts_every_row(count):
    observed, predicted = np.random.default_rng(0).integers(count, size=(2, 2000)).astype(str)
    classes, counts = confusion.confusion_of(pd.Series(observed), predicted)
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
    assert not plots.roc_curves([1, 1], [0.2, 0.7], [0, 1]).data


@pytest.mark.parametrize("table", [np.array, pd.DataFrame, lambda rows: pl.DataFrame(rows, orient="row")])
def test_decision_regions_ring_the_errors(table):
    X = table([[0.0, 0.0], [1.0, 0.0], [0.1, 5.0], [0.9, 7.0]])
    model = DecisionTreeClassifier().fit(X[:2], ["a", "b"])
    figure = plots.decision_regions([model], X, ["a", "b", "a", "a"], [[2, 3]])
    (ring,) = named(figure, "misclassified")
    assert (list(ring.x), list(ring.y)) == ([0.9], [7])
    assert np.array_equal(figure.data[0].z[0], np.asarray(figure.data[0].x) > 0.5)
    assert figure.layout.annotations[0].text == "fold 0: 1 of 2 wrong"


@pytest.mark.parametrize("table", [np.array, sparse.csr_array, pd.DataFrame])
def test_feature_scales_account_for_zeros_and_negatives(table):
    X = table(np.array([[0, 1, -300], [0, 0, 100], [0, 2, np.nan], [0, 3, 200]]))
    large, small, empty = features.boxes_of(X)
    assert (large.sizes.tolist(), large.zero, large.negative) == ([100, 150, 200, 250, 300], 0, 0.25)
    assert (small.sizes[0], small.zero, empty.zero) == (1, 0.25, 1)
    remarks = [note.text for note in plots.feature_scales(X).layout.annotations]
    assert remarks == ["25% negative", "25% zero", "100% zero"]


def test_before_and_after_follows_the_direction():
    figure = plots.before_after([3, 3, 3], [1, 1, 4], direction="minimize")
    assert figure.layout.title.subtitle.text == "Tuning is better on 2 of 3 folds, and worse on 1."
    assert list(named(figure, "tuned")[0].x) == [1, 1, 4, 2]


def test_the_leaderboard_ranks_and_marks_ties():
    entries = [Entry("broken", None), Entry("far", 3), Entry("near", 2, tied=True), Entry("top", 1, 0.5)]
    figure = plots.leaderboard([*entries, Entry("diverged", 1e9)], baseline=5, direction="minimize")
    assert figure.layout.yaxis.ticktext == ("top", "near", "far", "diverged", "broken (failed)")
    assert list(named(figure, "indistinguishable from the best")[0].y) == [1]
    assert 5 < figure.layout.xaxis.range[1] < 6


def test_a_near_tie_at_the_top_does_not_push_the_others_off_the_scale():
    entries = [Entry(str(score), score, 0.03, seconds=1) for score in (0.52297, 0.52296, 0.42)]
    assert sorted(named(plots.score_against_time(entries), "other models")[0].y) == [0.42, 0.52296]
    assert plots.leaderboard(entries).layout.xaxis.range[0] < 0.42


def test_the_frontier_holds_the_models_that_no_quicker_one_beats():
    entries = [Entry(str(i), 1 - i / 10, seconds=seconds) for i, seconds in enumerate([9, 20, 3, 3, 0])]
    assert comparison.frontier(entries) == [0, 2, 4]
    assert len(plots.score_against_time(entries * 40).layout.annotations) == 3


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: plots.observed_vs_predicted([1, 2], [1]), "observed has 2 and predicted has 1"),
        (lambda: plots.observed_vs_predicted(np.eye(2), np.eye(2)), "observed must be one column"),
        (lambda: plots.learning_curve([1, 2], [0.5, 0.6]), "a column per fold"),
        (lambda: plots.coefficients(["a"], [[1, 2]]), r"per_fold needs the shape \(folds, 1\)"),
        (lambda: plots.roc_curves([0, 1], [0, 1], [0, 1], positive="1"), "not one of the classes"),
        (lambda: plots.decision_regions([None], np.eye(3), [0, 1, 1], [[0]]), "exactly two numeric"),
    ],
)
def test_bad_input_names_the_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()
