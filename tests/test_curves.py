import numpy as np
import pytest
from sklearn import model_selection
from sklearn.datasets import load_diabetes, load_iris
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import Ridge
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from orchestrator import Float, SearchCV, find_ranges, learning_curve, load, validation_curves
from orchestrator.results.storage import StorageError

X, y = load_iris(return_X_y=True)
INLINE = {"backend": "inline"}


def test_validation_curves_equal_scikit_learns_and_load_again(tmp_path):
    tree, space = (
        DecisionTreeClassifier(random_state=0),
        {"max_depth": [2, 5, None], "ccp_alpha": [0, 1e-3, 1]},
    )
    curves = validation_curves(tree, space, X, y, storage=tmp_path, **INLINE)
    for name, values in space.items():
        train, test = model_selection.validation_curve(tree, X, y, param_name=name, param_range=values)
        np.testing.assert_allclose(curves.scores(name), test)
        np.testing.assert_allclose(curves.scores(name, "train"), train)
    assert "underfits at 1" in curves.verdict
    assert curves.plot().data
    with pytest.raises(StorageError, match="values tried"):
        validation_curves(tree, {"max_depth": [1]}, X, y, storage=tmp_path, **INLINE)
    assert load(tmp_path).table == curves.table


def test_a_search_lends_its_unseeded_folds_and_its_best_is_marked():
    space = {"C": Float(0.01, 100, log=True), "kernel": ["rbf", "linear"]}
    cv = model_selection.KFold(3, shuffle=True)
    search = SearchCV(SVC(), space, searcher="random", n_trials=4, cv=cv, **INLINE).fit(X, y)
    marked = validation_curves(search, None, X, y).table.to_pandas().query("best")
    assert marked["mean_test_score"].tolist() == pytest.approx([search.best_score_] * 2)
    with pytest.raises(ValueError, match="training data"):
        learning_curve(search, X[:100], y[:100])


def test_a_parameter_that_the_winner_lacks_has_no_curve():
    space = [{"C": [1, 3]}, {"kernel": ["sigmoid"], "coef0": [1, 2]}]
    search = SearchCV(SVC(), space, cv=2, **INLINE).fit(X, y)
    assert set(validation_curves(search, None, X, y).table["parameter"].to_pylist()) == {"C"}


def test_a_failing_value_costs_only_its_point():
    with pytest.warns(FitFailedWarning, match="5 folds failed"):
        curves = validation_curves(SVC(), {"C": [-1, 1]}, X, y, **INLINE)
    assert np.isnan(curves.gains("C")).tolist() == [True, False]


def test_learning_subsets_are_nested_stratified_and_scored_as_in_scikit_learn(tmp_path):
    curve = learning_curve(SVC(), X, y, storage=tmp_path, **INLINE)
    assert np.bincount(y[curve.splits[0][0].train]).tolist() == [4, 4, 4]
    assert set(curve.splits[0][0].train) < set(curve.splits[1][0].train)
    for splits, scores in zip(curve.splits, curve.scores(), strict=True):
        pairs = [(split.train, split.test) for split in splits]
        np.testing.assert_allclose(scores, model_selection.cross_val_score(SVC(), X, y, cv=pairs))
    assert load(tmp_path).table == learning_curve(SVC(), X, y, **INLINE).table
    assert curve.plot(target=0.99).data


def test_a_time_series_learns_from_its_latest_rows():
    data, cv = load_diabetes(return_X_y=True), model_selection.TimeSeriesSplit(3)
    for split in learning_curve(Ridge(), *data, cv=cv, train_sizes=[20], **INLINE).splits[0]:
        assert split.train.tolist() == list(range(split.test[0] - 20, split.test[0]))


def test_a_range_is_widened_past_the_best_value():
    found = find_ranges(SVC(), {"gamma": Float(20, 100, log=True), "kernel": ["rbf"]}, X, y, **INLINE)
    assert found["gamma"].low < 0.1
    assert found["gamma"].high == 100
