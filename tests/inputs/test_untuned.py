"""With a built-in space, the estimator as given is scored on every fold."""

import numpy as np
import pytest
from sklearn.cross_decomposition import PLSRegression
from sklearn.datasets import load_breast_cancer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC, NuSVC

from orchestrator import SearchCV, nested_cv, sweep

X, Y = (each[::3] for each in load_breast_cancer(return_X_y=True))
QUICK = {"cv": 3, "random_state": 0, "backend": "inline"}
STARTS = [{"var_smoothing": value} for value in (1e-11, 1e-10, 3e-10, 3e-11)]


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        (LinearDiscriminantAnalysis(), {"n_trials": 3}),
        (LinearDiscriminantAnalysis(), {"searcher": "grid"}),
        (LinearDiscriminantAnalysis(), {"searcher": "grid", "n_trials": 1}),
        (LinearDiscriminantAnalysis(), {"searcher": "random", "target_score": 0}),
        (SVC(), {"n_trials": 1}),
        (SVC(), {"n_trials": 2, "searcher": "tpe"}),
        (KNeighborsClassifier(90), {"n_trials": 2}),
        (GaussianNB(), {"searcher": "grid"}),
        (GaussianNB(var_smoothing=0.9), {"searcher": "grid", "race": True, "window": 1}),
        (GaussianNB(), {"n_trials": 2, "start": STARTS}),
        (GaussianNB(var_smoothing=0.9), {"n_trials": 5, "start": STARTS, "window": 1}),
    ],
)
def test_the_estimator_as_given_is_scored_on_every_fold(model, settings):
    result = SearchCV(model, **settings, **QUICK).fit(X, Y).result_
    rows = [row for row, params in enumerate(result.params) if params.items() <= model.get_params().items()]
    assert result.scores[rows] == pytest.approx([cross_val_score(model, X, Y, cv=3).mean()])


def test_tuning_returns_nothing_worse():
    X, y = load_breast_cancer(return_X_y=True)
    search = SearchCV(LinearDiscriminantAnalysis(), n_trials=4, random_state=0, backend="inline").fit(X, y)
    assert search.best_score_ == pytest.approx(cross_val_score(LinearDiscriminantAnalysis(), X, y).mean())


def test_a_tie_goes_to_the_candidate_that_names_its_values():
    search = SearchCV(SVC(), n_trials=2, **QUICK).fit(X, Y)
    assert search.result_.scores[0] == search.result_.scores[1]
    assert search.best_params_.keys() == {"C", "gamma"}


@pytest.mark.parametrize(
    ("model", "X", "y"),
    [(NuSVC(), X, np.arange(len(X)) % 10 == 0), (PLSRegression(), X[:, :1], Y)],
    ids=["nu", "components"],
)
def test_a_setting_that_the_data_rules_out_is_not_tried(model, X, y):
    search = SearchCV(model, n_trials=1, error_score="raise", **QUICK).fit(X, y)
    assert search.result_.counts == {"complete": 1}


@pytest.mark.parametrize(
    ("model", "searcher"), [(SVC(), "gp"), (SVC(), "grid"), (KNeighborsClassifier(90), "gp")]
)
def test_a_search_with_that_candidate_resumes(model, searcher, tmp_path):
    search = SearchCV(model, searcher=searcher, n_trials=2, storage=tmp_path, **QUICK)
    earlier = search.fit(X, Y).result_.params
    assert {} in earlier
    assert search.set_params(n_trials=3).fit(X, Y).result_.params[:2] == earlier


def test_each_outer_fold_tries_it():
    nested = nested_cv(SearchCV(LinearDiscriminantAnalysis(), n_trials=1, **QUICK), X, Y, cv=2)
    assert [search.best_params_ for search in nested.searches] == [{}, {}]


def test_a_sweep_tries_it():
    models = {"lda": SearchCV(LinearDiscriminantAnalysis(), n_trials=1)}
    (row,) = sweep(models, X, Y, **QUICK).leaderboard.to_pylist()
    assert row["mean_test_score"] == row["untuned_score"]


def test_a_report_can_be_made_when_it_wins(tmp_path):
    X, y = load_breast_cancer(return_X_y=True)
    search = SearchCV(LinearDiscriminantAnalysis(), n_trials=6, random_state=0, backend="inline").fit(X, y)
    assert search.best_params_ == {}
    assert "shrinkage" in search.report(tmp_path / "report.html", X, y).read_text()
