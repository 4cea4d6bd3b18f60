import numpy as np
import pytest
from sklearn import model_selection
from sklearn.datasets import load_iris
from sklearn.exceptions import FitFailedWarning
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from orchestrator import Float, SearchCV, find_ranges, load, validation_curves
from orchestrator.results.storage import StorageError

X, y = load_iris(return_X_y=True)
INLINE = {"backend": "inline"}


TREE = DecisionTreeClassifier(random_state=0)
SPACE = {"max_depth": [2, 5, None], "ccp_alpha": [0, 1e-3, 1]}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("curves")


@pytest.fixture(scope="module")
def curves(folder):
    return validation_curves(TREE, SPACE, X, y, storage=folder, **INLINE)


@pytest.mark.parametrize("name", SPACE)
def test_scores_equal_scikit_learns(curves, name):
    train, test = model_selection.validation_curve(TREE, X, y, param_name=name, param_range=SPACE[name])
    np.testing.assert_allclose(curves.scores(name), test)
    np.testing.assert_allclose(curves.scores(name, "train"), train)


def test_the_verdict_says_where_the_model_underfits(curves):
    assert "underfits at 1" in curves.verdict


def test_they_draw(curves):
    assert curves.plot().data


def test_stored_curves_outlast_a_refused_call(curves, folder):
    with pytest.raises(StorageError, match="values tried"):
        validation_curves(TREE, {"max_depth": [1]}, X, y, storage=folder, **INLINE)
    assert load(folder).table == curves.table


def test_a_searchs_best_is_marked_with_its_score_on_the_same_unseeded_folds():
    space = {"C": Float(0.01, 100, log=True), "kernel": ["rbf", "linear"]}
    cv = model_selection.KFold(3, shuffle=True)
    search = SearchCV(SVC(), space, searcher="random", n_trials=4, cv=cv, **INLINE).fit(X, y)
    marked = validation_curves(search, None, X, y).table.to_pandas().query("best")
    assert marked["mean_test_score"].tolist() == pytest.approx([search.best_score_] * 2)


def test_a_parameter_that_the_winner_lacks_has_no_curve():
    space = [{"C": [1, 3]}, {"kernel": ["sigmoid"], "coef0": [1, 2]}]
    search = SearchCV(SVC(), space, cv=2, **INLINE).fit(X, y)
    assert set(validation_curves(search, None, X, y).table["parameter"].to_pylist()) == {"C"}


def test_a_failing_value_costs_only_its_point():
    with pytest.warns(FitFailedWarning, match="5 folds failed"):
        curves = validation_curves(SVC(), {"C": [-1, 1]}, X, y, **INLINE)
    assert np.isnan(curves.gains("C")).tolist() == [True, False]


def test_a_range_is_widened_past_the_best_value():
    found = find_ranges(SVC(), {"gamma": Float(20, 100, log=True), "kernel": ["rbf"]}, X, y, **INLINE)
    assert found["gamma"].low < 0.1
    assert found["gamma"].high == 100
