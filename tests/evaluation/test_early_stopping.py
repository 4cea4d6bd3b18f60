"""`early_stopping` in a whole search."""

import json

import imblearn.pipeline
import numpy as np
import pytest
from imblearn.over_sampling import RandomOverSampler
from lightgbm import LGBMClassifier, LGBMRegressor
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import load_breast_cancer
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import make_scorer
from sklearn.model_selection import GroupKFold, TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits
from xgboost import XGBClassifier, XGBRegressor

from orchestrator import EarlyStopping, Int, SearchCV, before_after, load
from orchestrator.results.storage import StorageError
from tests.versions import needs_validation_set

X, y = load_breast_cancer(return_X_y=True)
X = X[:, :6]
LIGHTGBM = LGBMClassifier(n_estimators=2000, learning_rate=0.3, verbose=-1, n_jobs=1)


@pytest.fixture(autouse=True)
def one_thread():
    with threadpool_limits(1):
        yield


def stopped(model, space, **settings):
    defaults = {"early_stopping": EarlyStopping(5), "cv": 2, "random_state": 0, "backend": "inline"}
    return SearchCV(model, space, error_score="raise", **defaults | settings)


@pytest.mark.parametrize(
    ("booster", "parameter"),
    [
        (LIGHTGBM, "n_estimators"),
        (LGBMClassifier(num_iterations=2000, early_stopping_round=5, verbose=-1, n_jobs=1), "num_iterations"),
        (XGBClassifier(n_jobs=1, n_estimators=2000, early_stopping_rounds=50), "n_estimators"),
        pytest.param(
            HistGradientBoostingClassifier(max_iter=2000, learning_rate=0.3, early_stopping=True),
            "max_iter",
            marks=needs_validation_set,
        ),
    ],
)
def test_the_winner_is_a_plain_fit_on_all_rows_with_the_folds_mean_rounds(booster, parameter):
    model = Pipeline([("scale", StandardScaler()), ("boost", booster)])
    search = stopped(model, {"boost__max_depth": [2]}).fit(X, y, sample_weight=np.ones(len(y)))
    rounds = search.result_.folds["rounds"].to_numpy()
    assert search.best_params_[f"boost__{parameter}"] == round(rounds.mean()) < 200
    plain = clone(model).set_params(**search.best_params_).fit(X, y)
    assert_array_equal(search.predict_proba(X), plain.predict_proba(X))
    assert_array_equal(search.predict_proba(X), clone(search.best_estimator_).fit(X, y).predict_proba(X))


def test_the_winner_has_learnt_the_newest_rows():
    days, level = np.arange(400.0)[:, None], np.repeat([0.0, 10.0], [350, 50]) + np.sin(np.arange(400) / 20)
    search = stopped(LGBMRegressor(verbose=-1, n_jobs=1), {"learning_rate": [0.5]}, cv=TimeSeriesSplit(2))
    assert search.fit(days, level).predict(days[-1:])[0] > 3


@pytest.mark.parametrize("booster", [LGBMClassifier(verbose=-1, n_jobs=1), XGBClassifier(n_jobs=1)])
@pytest.mark.parametrize("direction", ["maximize", "minimize"])
def test_a_fold_is_scored_at_the_round_with_the_best_deciding_metric(booster, direction):
    """The metric peaks where the probabilities have a given spread, long before the loss is least."""
    sign = 1 if direction == "maximize" else -1
    metric = make_scorer(lambda _, chances: -sign * abs(chances.std() - 0.1), response_method="predict_proba")
    model = clone(booster).set_params(n_estimators=15, learning_rate=0.05)
    settings = {"scoring": {"other": "accuracy", "spread": metric}, "refit": "spread", "direction": direction}
    search = stopped(model, {"max_depth": [2]}, **settings).fit(X, y)
    assert 4 <= search.best_params_["n_estimators"] <= 7
    assert abs(search.best_score_) < 0.015


def test_a_level_metric_does_not_stop_a_booster_that_is_still_learning():
    model = LGBMClassifier(n_estimators=60, learning_rate=0.02, verbose=-1, n_jobs=1)
    assert stopped(model, {"max_depth": [2]}, scoring="accuracy").fit(X, y).best_score_ > 0.85


@needs_validation_set
def test_histogram_boosting_watches_a_named_metric():
    def watched(model, X, y):
        return float(model.scoring == "roc_auc")

    settings = {"scoring": {"auc": "roc_auc", "watched": watched}, "refit": "auc"}
    search = stopped(HistGradientBoostingClassifier(max_iter=3), {"max_depth": [2]}, **settings)
    assert search.fit(X, y).cv_results_["mean_test_watched"] == [1]


def test_the_rounds_are_stored(tmp_path):
    search = stopped(LIGHTGBM, {"max_depth": [2]}, storage=tmp_path).fit(X, y)
    assert load(tmp_path).best_params == search.best_params_ != {"max_depth": 2}


def test_the_best_params_can_start_another_search():
    first = stopped(LIGHTGBM, {"max_depth": [2]}).fit(X, y)
    second = stopped(LIGHTGBM, {"max_depth": Int(1, 9)}, start=first.best_params_, n_trials=1)
    assert second.fit(X, y).best_params_ == first.best_params_


def test_a_comparison_gives_the_search_s_score_again():
    search = stopped(LIGHTGBM, {"max_depth": [2]}, scoring="neg_log_loss").fit(X, y)
    comparison = before_after(search, X, y)
    assert comparison.tuned_score == search.best_score_
    assert comparison.out_of_fold.metrics["log_loss"] == pytest.approx(-search.best_score_, rel=1e-3)


@pytest.mark.parametrize(
    ("model", "prefix"),
    [
        (Pipeline([("scale", StandardScaler()), ("boost", LIGHTGBM)], verbose=True), "boost__"),
        (Pipeline([("scale", StandardScaler()), ("in", Pipeline([("boost", LIGHTGBM)]))]), "in__boost__"),
        (imblearn.pipeline.Pipeline([("scale", StandardScaler()), ("boost", LIGHTGBM)]), "boost__"),
    ],
)
def test_any_pipeline_stops_as_a_plain_one_does(model, prefix):
    plain = Pipeline([("scale", StandardScaler()), ("boost", LIGHTGBM)])
    settings, weights = {"scoring": "neg_log_loss"}, 1 + np.arange(len(y)) % 3
    expected = stopped(plain, {"boost__max_depth": [2]}, **settings).fit(X, y, sample_weight=weights)
    search = stopped(model, {f"{prefix}max_depth": [2]}, **settings).fit(X, y, sample_weight=weights)
    assert search.best_score_ == expected.best_score_
    assert search.best_params_[f"{prefix}n_estimators"] == expected.best_params_["boost__n_estimators"]


def test_the_validation_rows_never_pass_through_a_sampler():
    sizes = []

    class Spy(XGBClassifier):
        def fit(self, X, y, eval_set=None, **params):
            sizes.append((np.bincount(y).tolist(), np.bincount(eval_set[0][1]).tolist()))
            return super().fit(X, y, eval_set=eval_set, **params)

    model = imblearn.pipeline.Pipeline(
        [("sample", RandomOverSampler()), ("boost", Spy(n_estimators=2, n_jobs=1))]
    )
    stopped(model, {"boost__max_depth": [2]}, refit=False).fit(X[:200], np.arange(200) % 5 // 4)
    assert sizes == [([68, 68], [12, 3])] * 2


def test_a_transformed_target_is_watched_on_its_own_scale():
    booster = LGBMRegressor(n_estimators=500, learning_rate=0.3, verbose=-1, n_jobs=1)
    model = TransformedTargetRegressor(booster, transformer=StandardScaler())
    bare = stopped(booster, {"max_depth": [2]}).fit(X[:, 1:], X[:, 0])
    search = stopped(model, {"regressor__max_depth": [2]}).fit(X[:, 1:], X[:, 0])
    assert search.best_params_["regressor__n_estimators"] == bare.best_params_["n_estimators"]
    assert search.best_score_ == pytest.approx(bare.best_score_)


def test_a_wrapper_that_splits_the_rows_itself_is_refused():
    with pytest.raises(ValueError, match="got CalibratedClassifierCV"):
        stopped(CalibratedClassifierCV(LIGHTGBM), {"estimator__max_depth": [2]}).fit(X, y)


def test_several_label_columns_stop_too():
    labels = np.column_stack([y, X[:, 1] > 19])
    search = stopped(XGBClassifier(n_estimators=200, n_jobs=1), {"max_depth": [2]}).fit(X, labels)
    assert search.best_params_["n_estimators"] < 200


def test_a_winner_that_is_no_booster_can_be_compared():
    model, space = Pipeline([("model", DummyClassifier())]), {"model": [GaussianNB(), LIGHTGBM]}
    search = stopped(model, space, refit=lambda _: 0).fit(X, y)
    assert before_after(search, X, y).tuned_score == search.best_score_


def test_dart_says_that_it_runs_all_its_rounds():
    search = stopped(
        LGBMClassifier(boosting_type="dart", n_estimators=3, verbose=-1, n_jobs=1), {"max_depth": [2]}
    )
    with pytest.warns(UserWarning, match="dart revises"):
        assert search.fit(X, y).best_params_ == {"max_depth": 2}


@needs_validation_set
@pytest.mark.parametrize("cv", [3, GroupKFold(3), TimeSeriesSplit(3)])
def test_the_validation_rows_come_from_the_training_fold_through_the_fitted_prefix(cv):
    class Spy(HistGradientBoostingClassifier):
        def fit(self, X, y, X_val, y_val, sample_weight_val):
            self.rows_ = X[:, 0], X_val[:, 0]
            return super().fit(X, y, X_val=X_val, y_val=y_val)

    def scorer(model, X, y):
        fitted, validation = ((model[0].mean_[0] + rows).round().astype(int) for rows in model[-1].rows_)
        assert fitted.mean() == pytest.approx(model[0].mean_[0])
        assert len({*fitted, *validation, *X[:, 0]}) == len(fitted) + len(validation) + len(X)
        assert not isinstance(cv, GroupKFold) or set(fitted % 12).isdisjoint(validation % 12)
        assert not isinstance(cv, TimeSeriesSplit) or fitted.max() < validation.min()
        return len(validation)

    rows = np.arange(120)
    model = Pipeline([("centre", StandardScaler(with_std=False)), ("boost", Spy(max_iter=2))])
    search = SearchCV(model, {"boost__max_depth": [2]}, cv=cv, scoring=scorer, early_stopping=True)
    groups = rows % 12 if isinstance(cv, GroupKFold) else None
    search.set_params(error_score="raise", refit=False, backend="inline")
    search.fit(rows[:, None].astype(float), rows // 12 % 2, groups=groups)
    assert search.best_score_ >= 5


@needs_validation_set
@pytest.mark.filterwarnings("error:Only one class")
@pytest.mark.parametrize(("n_classes", "scoring"), [(2, "roc_auc"), (3, "roc_auc_ovr")])
def test_histogram_boosting_watches_its_loss_where_the_validation_rows_lack_a_class(n_classes, scoring):
    labels = np.where(np.arange(len(y)) % 5 == 0, n_classes - 1, y)
    labels[380:450] = labels[380:450].clip(max=n_classes - 2)
    booster = HistGradientBoostingClassifier(max_iter=30)
    cv = [(np.arange(450), np.arange(450, len(y)))]
    searches = [
        stopped(booster, {"max_depth": [2]}, cv=cv, scoring=each).fit(X, labels)
        for each in (scoring, "accuracy")
    ]
    assert searches[0].best_params_ == searches[1].best_params_


def test_several_quantiles_stop_too():
    booster = XGBRegressor(
        objective="reg:quantileerror", quantile_alpha=[0.1, 0.9], n_estimators=500, n_jobs=1
    )
    coverage = make_scorer(lambda y, bounds: np.mean((bounds[:, 0] <= y) & (y <= bounds[:, 1])))
    search = stopped(booster, {"max_depth": [2]}, scoring=coverage).fit(X[:, 1:], X[:, 0])
    assert search.best_params_["n_estimators"] < 500


def test_a_folder_of_the_first_release_says_how_to_open_it(tmp_path):
    search = stopped(LIGHTGBM, {"max_depth": [2]}, storage=tmp_path).fit(X, y)
    manifest = json.loads((tmp_path / "search.json").read_text())
    del manifest["fingerprint_version"]
    manifest["identity"]["early_stopping"] = str(search.early_stopping)
    (tmp_path / "search.json").write_text(json.dumps(manifest))
    with pytest.raises(StorageError, match="still opens the run"):
        search.fit(X, y)
