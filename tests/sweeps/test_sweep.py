"""The leaderboard against scikit-learn by hand, and what a sweep's models must have in common."""

import pickle

import numpy as np
import pytest
from scipy import stats
from sklearn import config_context, model_selection
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.datasets import load_diabetes, load_iris, load_wine
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from orchestrator import Data, Float, GridSearchCV, RandomizedSearchCV, SearchCV, sweep
from tests.versions import needs_weighted_oracle

X, y = load_wine(return_X_y=True)
CV = StratifiedKFold(4, shuffle=True, random_state=1)
GRIDS = {
    "svm": (make_pipeline(StandardScaler(), SVC()), {"svc__C": [0.03, 1.0, 10.0]}),
    "knn": (KNeighborsClassifier(), {"n_neighbors": [1, 3, 9]}),
    "tree": (DecisionTreeClassifier(random_state=0), {"max_depth": [1, None]}),
}


def inline(*arguments, **settings):
    return sweep(*arguments, backend="inline", **settings)


def rows(result):
    return {row["model"]: row for row in result.leaderboard.to_pylist()}


def tree(**settings):
    return SearchCV(*GRIDS["tree"], **settings)


class Counting(StandardScaler):
    fits = 0

    def fit(self, X, y=None, sample_weight=None):
        Counting.fits += 1
        return super().fit(X, y, sample_weight)


class Fussy(ClassifierMixin, BaseEstimator):
    """It has no built-in space, and fails when given `rows` rows or more."""

    def __init__(self, rows=0, error=RuntimeError):
        self.rows, self.error = rows, error

    def fit(self, X, y):
        if len(X) >= self.rows:
            raise self.error("too many rows")
        self.model_ = GaussianNB().fit(X, y)
        self.classes_ = self.model_.classes_
        return self

    def predict(self, X):
        return self.model_.predict(X)


@pytest.mark.parametrize("kind", [SearchCV, GridSearchCV, model_selection.GridSearchCV])
def test_every_figure_equals_the_loop_by_hand(kind):
    result = inline({name: kind(*pair) for name, pair in GRIDS.items()}, X, y, cv=CV, scoring="f1_macro")
    board, folds = rows(result), {}
    for name, (estimator, grid) in GRIDS.items():
        theirs = model_selection.GridSearchCV(estimator, grid, cv=CV, scoring="f1_macro").fit(X, y)
        folds[name] = cross_val_score(theirs.best_estimator_, X, y, cv=CV, scoring="f1_macro")
        untuned = cross_val_score(estimator, X, y, cv=CV, scoring="f1_macro").mean()
        assert result.searches[name].best_params_ == theirs.best_params_
        assert board[name]["mean_test_score"] == pytest.approx(theirs.best_score_)
        assert board[name]["std_test_score"] == pytest.approx(folds[name].std())
        assert board[name]["untuned_score"] == pytest.approx(untuned)
        assert (result.searches[name].predict(X) == theirs.predict(X)).all()
    dummy = cross_val_score(DummyClassifier(), X, y, cv=CV, scoring="f1_macro").mean()
    assert board["knn"]["baseline_score"] == pytest.approx(dummy)
    assert [(name, row["rank"]) for name, row in board.items()] == [("svm", 1), ("tree", 2), ("knn", 3)]
    assert result.best_estimator_ is result.searches["svm"].best_estimator_
    plain = stats.ttest_rel(folds["svm"], folds["knn"]).statistic
    corrected = 2 * stats.t.sf(plain * np.sqrt((1 / 4) / (1 / 4 + 1 / 3)), 3)
    assert board["knn"]["p_value"] == pytest.approx(corrected)
    assert board["knn"]["tied_with_best"] is False


def test_a_model_based_search_has_its_untuned_score_too():
    inside = SearchCV(SVC(), {"C": Float(0.1, 100, log=True)}, searcher="tpe", n_trials=4)
    outside = clone(inside).set_params(space={"C": Float(10, 100)})
    board = rows(inline({"inside": inside, "outside": outside}, X, y, cv=CV, random_state=0))
    expected = cross_val_score(SVC(), X, y, cv=CV).mean()
    assert [row["untuned_score"] for row in board.values()] == pytest.approx([expected] * 2)


def test_bare_estimators_get_their_built_in_space_or_stay_untuned():
    board = rows(inline({"bayes": GaussianNB(), "own": Fussy(1000)}, X, y, cv=2, random_state=0))
    assert board["bayes"]["n_trials"] > 1
    assert board["own"]["n_trials"] == 1
    assert board["own"]["mean_test_score"] == board["own"]["untuned_score"]


@pytest.mark.parametrize("make_cv", [lambda: KFold(3, shuffle=True), lambda: KFold(3, shuffle=True).split(X)])
def test_models_share_unseeded_folds(make_cv):
    result = inline({"b": tree(), "a": tree()}, X, y, cv=make_cv())
    assert (result.searches["a"].result_.fold_scores == result.searches["b"].result_.fold_scores).all()


def test_a_tie_goes_to_the_model_listed_first():
    assert inline({"b": tree(), "a": tree()}, X, y, cv=2).best_model_ == "b"


def test_equal_preprocessing_is_fitted_once_a_fold():
    Counting.fits = 0
    models = {
        "svm": SearchCV(make_pipeline(Counting(), SVC()), {"svc__C": [2, 3]}),
        "linear": GridSearchCV(
            make_pipeline(Counting(), LogisticRegression()), {"logisticregression__C": [2]}
        ),
    }
    inline(models, X, y, cv=CV, random_state=0)
    assert Counting.fits == 4 + len(models)


def random_models():
    return {
        "tpe": SearchCV(DecisionTreeClassifier(max_features=1), n_trials=5, searcher="tpe"),
        "drawn": RandomizedSearchCV(DecisionTreeClassifier(splitter="random"), {"max_depth": range(1, 99)}),
    }


def seeded(models):
    return inline(models, X, y, cv=KFold(3, shuffle=True), holdout=0.2, random_state=3)


def test_a_seed_repeats_everything():
    first, second = seeded(random_models()), seeded(random_models())
    for column in ("model", "mean_test_score", "untuned_score", "holdout_score", "best_params"):
        assert first.leaderboard[column].equals(second.leaderboard[column])


def test_the_users_searches_stay_as_they_were():
    models = random_models()
    before = pickle.dumps(models)
    seeded(models)
    assert pickle.dumps(models) == before


def test_the_result_can_be_pickled():
    result = seeded(random_models())
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)


def test_a_failing_model_costs_that_model_alone():
    models = {
        "fit": Fussy(),
        "refit": Fussy(len(X)),
        "raising": SearchCV(Fussy(), {"rows": [1, 2]}, error_score="raise"),
        "good": SearchCV(KNeighborsClassifier(), {"n_neighbors": [3]}),
    }
    with pytest.warns(FitFailedWarning, match="'refit' failed: RuntimeError: too many rows"):
        result = inline(models, X, y, cv=CV)
    good, *bad = result.leaderboard.to_pylist()
    assert (good["model"], good["status"], good["error"]) == ("good", "complete", None)
    for row in bad:
        assert (row["status"], row["rank"]) == ("failed", None)
        assert np.isnan(row["mean_test_score"])
        assert "too many rows" in row["error"]


def test_it_raises_if_every_model_fails():
    with pytest.raises(ValueError, match=r"(?s)Every model failed.*too many rows"):
        inline({"fit": Fussy()}, X, y)


def test_ctrl_c_is_no_models_failure():
    with pytest.raises(KeyboardInterrupt):
        inline({"good": tree(), "stopped": Fussy(error=KeyboardInterrupt)}, X, y)


@pytest.mark.parametrize(
    ("other", "settings", "message"),
    [
        (SearchCV(SVC(), {"gama": [1]}), {}, "Model 'other'.*gamma"),
        (GridSearchCV(SVC(), {"gama": [1]}), {}, "Model 'other'.*gamma"),
        (SVC, {}, "Model 'other'.*instance"),
        (tree(cv=3), {"cv": 4}, "'other' has cv=3, but the sweep has cv=4"),
        (tree(scoring="f1_macro"), {"scoring": "accuracy"}, "'other' has scoring"),
        (Ridge(), {}, "Classifiers and regressors"),
        (tree(), {"scoring": "acuracy"}, "accuracy"),
        (tree(), {"holdout": 20}, "holdout must be a share"),
        (tree(), {"nested": True}, "nested must be"),
        (tree(), {"holdout": 0.2, "cv": list(CV.split(X, y))[:1]}, "Give more folds"),
        (tree(), {"groups": [1, 2]}, "groups has 2 values"),
        (tree(), {"time_budget": -1}, "time_budget must be"),
    ],
)
def test_a_mistake_fails_before_any_trial_or_file(other, settings, message, tmp_path):
    Counting.fits = 0
    first = SearchCV(make_pipeline(Counting(), SVC()), {"svc__C": [1]})
    with pytest.raises((ValueError, TypeError), match=message):
        inline({"first": first, "other": other}, X, y, storage=tmp_path / "out", **settings)
    assert Counting.fits == 0
    assert not (tmp_path / "out").exists()


def test_the_loss_that_one_model_sets_ranks_them_all():
    def errors(model, X, y):
        return float((model.predict(X) != y).sum())

    knn = SearchCV(*GRIDS["knn"], cv=CV, scoring=errors, direction="minimize")
    result = inline({"knn": knn, "tree": GridSearchCV(*GRIDS["tree"])}, X, y)
    best, other = result.leaderboard.to_pylist()
    assert best["mean_test_score"] < other["mean_test_score"] < best["baseline_score"]
    assert (best["model"], result.best_params_) == ("tree", {"max_depth": None})
    assert result.searches["tree"].n_splits_ == 4


def test_of_several_metrics_the_first_ranks():
    (row,) = inline({"tree": tree()}, X, y, cv=CV, scoring=["f1_macro", "accuracy"]).leaderboard.to_pylist()
    for metric, column in {"f1_macro": "mean_test_score", "accuracy": "mean_test_accuracy"}.items():
        assert row[column] == pytest.approx(
            cross_val_score(GRIDS["tree"][0], X, y, cv=CV, scoring=metric).mean()
        )
    assert row["metric"] == "f1_macro"


@needs_weighted_oracle
@pytest.mark.parametrize("kind", [SearchCV, GridSearchCV])
def test_weights_reach_the_fit_the_metric_and_the_baseline(kind):
    weights = np.random.default_rng(0).uniform(0, 3, len(y))
    theirs = model_selection.GridSearchCV(SVC(), {"C": [3]}, cv=CV).fit(X, y, sample_weight=weights)
    dummy = model_selection.GridSearchCV(DummyClassifier(), {}, cv=CV).fit(X, y, sample_weight=weights)
    row = rows(
        inline({"svm": kind(make_pipeline(SVC()), {"svc__C": [3]})}, X, y, cv=CV, sample_weight=weights)
    )
    assert row["svm"]["mean_test_score"] == pytest.approx(theirs.best_score_)
    assert row["svm"]["baseline_score"] == pytest.approx(dummy.best_score_)
    with config_context(enable_metadata_routing=True):
        asking = SVC().set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        row = rows(inline({"svm": kind(asking, {"C": [3]})}, X, y, cv=CV, sample_weight=weights))
    assert row["svm"]["mean_test_score"] == pytest.approx(theirs.best_score_)


def test_named_data_sets_have_their_own_models_metric_and_winner():
    models = {"tree": tree(), "regressor": SearchCV(DecisionTreeRegressor(), {"max_depth": [2]})}
    datasets = {
        "iris": Data(*load_iris(return_X_y=True), models=["tree"]),
        "diabetes": Data(*load_diabetes(return_X_y=True), cv=2, scoring="r2", models=["regressor"]),
    }
    result = inline(models, datasets, cv=3)
    assert result.leaderboard.select(["dataset", "metric"]).to_pylist() == [
        {"dataset": "iris", "metric": "accuracy"},
        {"dataset": "diabetes", "metric": "r2"},
    ]
    assert isinstance(result["diabetes"].best_estimator_, DecisionTreeRegressor)
    assert [search.n_splits_ for search in result.searches.values()] == [3, 2]
    with pytest.raises(ValueError, match=r"result\[name\]"):
        _ = result.best_estimator_
    with pytest.raises(ValueError, match="belong to each one"):
        inline(models, {"wine": (X, y)}, y)


def test_under_a_time_budget_each_open_search_gets_a_turn():
    models = {name: SearchCV(SVC(), {"C": Float(0.1, 10)}, searcher="random") for name in "abc"}
    result = inline({**models, "grid": GridSearchCV(SVC(), {"C": range(1, 3000)})}, X, y, time_budget=3)
    assert {search.result_.stop_reason for search in result.searches.values()} == {"time_budget"}
    assert set(result.leaderboard["status"].to_pylist()) == {"complete"}
