import numpy as np
import pytest
from sklearn import model_selection
from sklearn.datasets import load_diabetes, load_iris
from sklearn.linear_model import Ridge
from sklearn.svm import SVC

from orchestrator import SearchCV, learning_curve, load

X, y = load_iris(return_X_y=True)
INLINE = {"backend": "inline"}


@pytest.fixture(scope="module")
def curve():
    return learning_curve(SVC(), X, y, **INLINE)


def test_subsets_are_stratified(curve):
    assert np.bincount(y[curve.splits[0][0].train]).tolist() == [4, 4, 4]


def test_each_subset_holds_the_smaller_one(curve):
    assert set(curve.splits[0][0].train) < set(curve.splits[1][0].train)


def test_scores_equal_scikit_learns(curve):
    for splits, scores in zip(curve.splits, curve.scores(), strict=True):
        pairs = [(split.train, split.test) for split in splits]
        np.testing.assert_allclose(scores, model_selection.cross_val_score(SVC(), X, y, cv=pairs))


def test_a_stored_curve_loads(curve, tmp_path):
    learning_curve(SVC(), X, y, storage=tmp_path, **INLINE)
    assert load(tmp_path).table == curve.table


def test_it_draws_with_a_target(curve):
    assert curve.plot(target=0.99).data


def test_a_searchs_folds_are_refused_for_other_rows():
    search = SearchCV(SVC(), {"C": [1]}, cv=2, **INLINE).fit(X, y)
    with pytest.raises(ValueError, match="training data"):
        learning_curve(search, X[:100], y[:100])


def test_a_time_series_learns_from_its_latest_rows():
    data, cv = load_diabetes(return_X_y=True), model_selection.TimeSeriesSplit(3)
    for split in learning_curve(Ridge(), *data, cv=cv, train_sizes=[20], **INLINE).splits[0]:
        assert split.train.tolist() == list(range(split.test[0] - 20, split.test[0]))
