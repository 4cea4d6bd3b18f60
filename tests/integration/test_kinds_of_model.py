"""Nested CV, `before_after` and the report take every kind of model and data that a search takes."""

import numpy as np
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GroupKFold, KFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from xgboost import XGBRegressor

from orchestrator import GridSearchCV, SearchCV, before_after, nested_cv

X, y = load_iris(return_X_y=True)
CV = KFold(2, shuffle=True, random_state=0)
NAMES = np.array(["a", "b", "c"])[y]


def loss(model, X, y):
    return float(np.abs(model.predict(X) - y).mean())


def search_of(model, space, **settings):
    return SearchCV(model, space, cv=CV, backend="inline", random_state=0, **settings)


CASES = {
    "unsupervised": (search_of(GaussianMixture(), {"n_components": [1, 2]}), X, None),
    "several targets": (search_of(Ridge(), {"alpha": [1, 9]}), sparse.csr_array(X[:, :2]), X[:, 2:]),
    "several labels": (search_of(KNeighborsClassifier(), {"n_neighbors": [1, 3]}), X, np.c_[y == 1, y > 0]),
    "a loss": (search_of(Ridge(), {"alpha": [1, 99]}, scoring=loss, direction="minimize"), X, y),
    "text": (
        search_of(make_pipeline(CountVectorizer(), LogisticRegression()), {"logisticregression__C": [1, 9]}),
        [f"w{row[2]:.0f} v{row[3]:.0f}" for row in X],
        NAMES,
    ),
    "several metrics": (
        GridSearchCV(
            SVC(), {"C": [1, 9]}, scoring=["accuracy", "f1_macro"], refit="f1_macro", cv=CV, n_jobs=1
        ),
        X,
        NAMES,
    ),
    "early stopping": (
        search_of(XGBRegressor(n_estimators=5, n_jobs=1), {"max_depth": [1, 2]}, early_stopping=True),
        X,
        y,
    ),
}


@pytest.fixture(scope="module", params=CASES)
def fitted(request):
    """A fitted search, with its data."""
    search, features, target = CASES[request.param]
    return clone(search).fit(features, target), features, target


@pytest.mark.parametrize("name", CASES)
def test_nested_cv_gives_a_score(name):
    assert np.isfinite(nested_cv(*CASES[name], cv=CV).score)


def test_before_after_agrees_with_the_search(fitted):
    search, features, target = fitted
    assert before_after(search, features, target).out_of_fold.score == pytest.approx(search.best_score_)


def test_the_report_has_a_learning_curve(fitted, tmp_path):
    search, features, target = fitted
    page = search.report(tmp_path / "r.html", features, target, test=(features, target))
    assert "Learning curve" in page.read_text()


def test_with_metadata_routing_groups_may_serve_the_outer_folds_alone():
    search, groups = search_of(Ridge(), {"alpha": [1, 9]}), np.arange(150) % 6
    with config_context(enable_metadata_routing=True):
        nested = nested_cv(search, X, y, cv=GroupKFold(2), groups=groups)
    assert not set(groups[nested.splits[0].train]) & set(groups[nested.splits[0].test])
