import numpy as np
import pytest
from scipy import stats
from sklearn import model_selection
from sklearn.datasets import load_iris
from sklearn.exceptions import FitFailedWarning
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from orchestrator import (
    Float,
    GridSearchCV,
    RandomizedSearchCV,
    SearchCV,
    find_ranges,
    load,
    validation_curves,
)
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


def finite_below(limit, otherwise):
    return lambda model, X, y: model.score(X, y) if model.var_smoothing < limit else otherwise


SMOOTHING = {"var_smoothing": Float(1, 10, log=True)}


@pytest.mark.parametrize("otherwise", [np.nan, -np.inf, np.inf])
def test_a_range_with_no_finite_score_is_widened_until_it_has_one(otherwise):
    found = find_ranges(GaussianNB(), SMOOTHING, X, y, scoring=finite_below(0.01, otherwise), cv=2, **INLINE)
    assert found["var_smoothing"].high < 0.01


def test_it_is_an_error_if_widening_finds_no_finite_score():
    with pytest.raises(ValueError, match="even after widening"):
        find_ranges(GaussianNB(), SMOOTHING, X, y, scoring=finite_below(0, -np.inf), cv=2, **INLINE)


def test_a_range_that_never_scores_is_returned_as_given_with_a_warning():
    space = SMOOTHING | {"priors": [None]}
    with pytest.warns(UserWarning, match="even after widening"):
        found = find_ranges(GaussianNB(), space, X, y, scoring=finite_below(1e-8, np.nan), cv=2, **INLINE)
    assert found["var_smoothing"] == SMOOTHING["var_smoothing"]


@pytest.mark.parametrize(
    "grid",
    [
        {"var_smoothing": (1, 10)},
        {"var_smoothing": [1, 1, 10]},
        {"var_smoothing": np.array([1, 10], np.float32)},
        {"priors": [np.array([0.2, 0.3, 0.5]), np.array([0.5, 0.3, 0.2])]},
    ],
    ids=["pair", "repeats", "array", "arrays"],
)
def test_a_drop_ins_grid_is_read_as_scikit_learn_reads_it(grid):
    search = GridSearchCV(GaussianNB(), grid, cv=2, n_jobs=1).fit(X, y)
    scores = validation_curves(search, None, X, y, **INLINE).table["mean_test_score"].to_pylist()
    assert sorted(scores) == pytest.approx(sorted(search.cv_results_["mean_test_score"][-2:]))


def test_a_drop_ins_own_sampler_stands_for_the_values_drawn_from_it():
    class Sampler:
        def rvs(self, random_state):
            return stats.uniform.rvs(random_state=random_state)

    search = RandomizedSearchCV(
        GaussianNB(), {"var_smoothing": Sampler()}, n_iter=3, n_jobs=1, random_state=0
    )
    values = validation_curves(search.fit(X, y), None, X, y, **INLINE).table["number"].to_pylist()
    assert values == sorted(search.cv_results_["param_var_smoothing"])
