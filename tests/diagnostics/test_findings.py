import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_digits, load_iris
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_predict, cross_val_score, train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

from orchestrator import SearchCV, before_after, findings, learning_curve, load, report
from tests.browser import check_report

X, X_test, y, y_test = train_test_split(*load_breast_cancer(return_X_y=True), random_state=0)
IRIS = load_iris(return_X_y=True)


def kinds(*arguments, **settings):
    return {finding.kind for finding in findings(*arguments, backend="inline", **settings)}


@pytest.fixture(scope="module")
def tuned():
    model, space = make_pipeline(MinMaxScaler(), SVC()), {"svc__C": [1, 1000], "svc__gamma": [0.01, 0.1]}
    return SearchCV(model, space, backend="inline").fit(X, y)


def test_an_untuned_svm_overfits_unscaled_data():
    assert kinds(SVC(gamma="auto"), X, y) == {"no_skill", "overfitting", "unscaled"}


def test_a_tuned_pipeline_has_no_fault_but_its_small_gain(tuned):
    assert kinds(tuned, X, y) == {"no_gain"}


def test_a_sound_model_has_no_fault():
    assert kinds(SVC(), *IRIS) <= {"more_data"}


def test_too_strong_a_penalty_underfits():
    assert "underfitting" in kinds(SVC(C=1e-6), X, y)


def test_accuracy_on_imbalanced_classes_is_found():
    features, labels = IRIS
    assert "imbalanced" in kinds(SVC(), features[:60], labels[:60])


def test_duplicate_rows_are_found():
    assert "duplicates" in kinds(GaussianNB(), np.r_[X, X], np.r_[y, y], cv=KFold(3))


def test_rows_that_coincide_by_chance_are_not_duplicates():
    bits = np.random.default_rng(0).integers(2, size=(200, 4))
    assert "duplicates" not in kinds(GaussianNB(), bits, bits[:, 0], cv=KFold(3))


def test_an_extreme_value_is_found():
    features, labels = IRIS
    assert "outliers" in kinds(GaussianNB(), np.r_[features[:-1], [[1e6, 3, 5, 2]]], labels)


def test_a_rising_learning_curve_asks_for_more_data():
    digits, labels = load_digits(return_X_y=True)
    assert "more_data" in kinds(SVC(), digits[::12], labels[::12], cv=KFold(8, shuffle=True, random_state=0))


def test_a_best_value_at_the_edge_is_found_without_data():
    assert kinds(SearchCV(SVC(), {"C": [0.01, 0.1, 1]}, backend="inline").fit(*IRIS)) == {"edge"}


@pytest.mark.parametrize("backend", ["inline", "ray"])
def test_before_and_after_equal_cross_validation_by_hand(tuned, tmp_path, backend):
    found = before_after(tuned, X, y, test=(X_test, y_test), storage=tmp_path, backend=backend)
    assert found.untuned_score == pytest.approx(cross_val_score(tuned.estimator, X, y).mean())
    assert found.tuned_score == pytest.approx(tuned.best_score_)
    assert found.test_score == tuned.score(X_test, y_test)
    assert found.predictions["predicted"].to_pylist() == list(cross_val_predict(tuned.best_estimator_, X, y))
    assert repr(load(tmp_path)) == repr(found)


def test_the_whole_report_draws_in_a_browser(tuned, tmp_path):
    figures = check_report(tuned.report(tmp_path / "report.html", X=X, y=y, test=(X_test, y_test)))
    assert {"Validation curves", "Learning curve", "Confusion matrix"} <= {each["title"] for each in figures}


def test_a_stored_search_has_a_report(tmp_path):
    SearchCV(SVC(), {"C": [0.01, 0.1, 1]}, backend="inline", storage=tmp_path / "run").fit(*IRIS)
    assert "on the edge of its range" in report(load(tmp_path / "run"), tmp_path / "r.html").read_text()


def sorted_rows():
    rng = np.random.default_rng(0)
    x = np.sort(rng.random(300))
    return x[:, None], np.exp(4 * x) + rng.normal(size=300)


def test_sorted_rows_are_blamed_on_their_order_and_not_called_overfitting():
    assert kinds(Ridge(0.01), *sorted_rows()) == {"row_order"}


def test_sorted_rows_are_no_fault_under_shuffled_folds():
    assert kinds(Ridge(0.01), *sorted_rows(), cv=KFold(shuffle=True, random_state=0)) == set()


def test_a_stored_learning_curve_blames_the_order_of_sorted_rows(tmp_path):
    learning_curve(Ridge(0.01), *sorted_rows(), train_sizes=[1.0], backend="inline", storage=tmp_path)
    verdict = load(tmp_path).verdict
    assert "rows' order" in verdict
    assert "overfitting" not in verdict


def test_sorted_classes_under_unstratified_folds_are_blamed_on_their_order():
    assert kinds(GaussianNB(), *IRIS, cv=KFold(3)) == {"row_order"}


def test_a_sorted_column_under_stratified_folds_is_blamed_on_the_order():
    x, _ = sorted_rows()
    labels = np.random.default_rng(0).random(300) < x[:, 0]
    assert "row_order" in kinds(GaussianNB(), x, labels)
