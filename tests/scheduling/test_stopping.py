"""When a search stops, and what it then chooses."""

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import GroupKFold, TimeSeriesSplit
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from xgboost import XGBClassifier

from orchestrator import EarlyStopping, Float, Int, OneStandardError, SearchCV, recommend_scoring
from searchers import Searcher
from tests.estimators import X_TINY, Y_TINY, Bowl
from tests.versions import needs_validation_set

BOWL = {"a": Float(0, 1), "b": Float(0, 1)}


def test_ranges_get_fifty_candidates_of_which_the_given_and_the_estimators_own_come_first():
    search = SearchCV(Bowl(a=0.5, b=0.25), BOWL, searcher="random", start=[{"a": 0.1}], cv=2)
    result = search.fit(X_TINY, Y_TINY).result_
    assert (len(result.params), result.stop_reason) == (50, "n_trials")
    assert result.params[:2] == [{"a": 0.1, "b": 0.25}, {"a": 0.5, "b": 0.25}]


@pytest.mark.parametrize("searcher", ["random", "tpe"])
def test_patience_and_target_stop_at_the_very_candidate(searcher):
    def result(**rule):
        return SearchCV(Bowl(), BOWL, searcher=searcher, random_state=0, **rule).fit(X_TINY, Y_TINY).result_

    patient = result(patience=7)
    assert (patient.stop_reason, len(patient.params)) == ("patience", patient.best_index + 8)
    aimed = result(target_score=-0.03, n_trials=500)
    assert (aimed.stop_reason, len(aimed.params)) == ("target_score", aimed.best_index + 1)
    assert aimed.best_score >= -0.03
    assert max(aimed.folds["trial"].to_pylist()) == aimed.best_trial


@pytest.mark.parametrize("searcher", ["random", "gp"])
def test_a_time_budget_ends_mid_candidate_and_only_whole_ones_count(searcher):
    search = SearchCV(Bowl(pause=0.02), BOWL, searcher=searcher, time_budget=0.45, backend="inline")
    result = search.fit(X_TINY, Y_TINY).result_
    assert result.stop_reason == "time_budget"
    assert result.folds.num_rows <= 0.45 / 0.02 + 5
    assert result.folds["trial"].to_pylist().count(result.best_trial) == 5


def test_a_time_budget_is_spent_on_whole_candidates_behind_a_shared_prefix():
    model = Pipeline([("scale", StandardScaler()), ("bowl", Bowl(pause=0.02))])
    search = SearchCV(model, {"bowl__a": range(100)}, time_budget=0.5, backend="inline").fit(X_TINY, Y_TINY)
    assert search.result_.counts["pruned"] <= 1


def test_the_smallest_budget_still_gives_one_whole_candidate():
    search = SearchCV(Bowl(pause=0.01), BOWL, searcher="random", time_budget=1e-6).fit(X_TINY, Y_TINY)
    assert search.result_.counts["complete"] >= 1


def test_the_simplest_within_one_standard_error():
    X, y = load_diabetes(return_X_y=True)
    alphas = np.logspace(-3, 1, 17)
    search = SearchCV(Ridge(), {"alpha": alphas}, refit=OneStandardError({"alpha": "high"})).fit(X, y)
    means, best = search.result_.scores, search.result_.scores.argmax()
    error = search.result_.fold_scores[best].std(ddof=1) / np.sqrt(5)
    assert search.best_estimator_.alpha == alphas[means >= means[best] - error].max() > alphas[best]
    assert search.best_score_ == means[search.best_index_] == search.result_.best_score


def test_nothing_but_the_estimator_is_needed():
    X, y = load_breast_cancer(return_X_y=True)
    model = Pipeline([("scale", StandardScaler()), ("svc", SVC())])
    search = SearchCV(model, n_trials=8, scoring=recommend_scoring(y, estimator=model), random_state=0)
    assert {"svc__C", "svc__gamma"} <= set(search.fit(X, y).best_params_)
    assert (search.predict(X) == y).mean() > 0.97


def test_a_searcher_hears_of_sub_models_that_come_free():
    class Listener(Searcher):
        def propose(self, study):
            heard.update({params["n_estimators"]: score for params, score in study.hints.values()})
            return {"n_estimators": 8 + 8 * len(study.proposals)}

    heard, model, data = (
        {},
        RandomForestRegressor(max_depth=2, random_state=0),
        load_diabetes(return_X_y=True),
    )
    SearchCV(model, {"n_estimators": Int(3, 99)}, searcher=Listener(), n_trials=2, window=1, cv=2).fit(*data)
    plain = SearchCV(model, {"n_estimators": [4, 6]}, cv=2, shortcuts=False).fit(*data)
    assert heard == pytest.approx(dict(zip([4, 6], plain.result_.scores, strict=True)))


@pytest.mark.parametrize(
    ("booster", "rounds"),
    [
        (LGBMClassifier(n_estimators=2000, learning_rate=0.3, verbose=-1), lambda m: m.best_iteration_),
        (XGBClassifier(n_estimators=2000), lambda m: m.best_iteration),
        pytest.param(
            HistGradientBoostingClassifier(max_iter=2000, learning_rate=0.3),
            lambda m: m.n_iter_,
            marks=needs_validation_set,
        ),
    ],
)
def test_early_stopping_stops_each_kind_of_booster(booster, rounds):
    X, y = load_breast_cancer(return_X_y=True)
    model = Pipeline([("scale", StandardScaler()), ("boost", booster)])
    search = SearchCV(model, {"boost__max_depth": [2]}, early_stopping=EarlyStopping(5), cv=2, random_state=0)
    search.fit(X, y, sample_weight=np.ones(len(y)))
    assert 3 < rounds(search.best_estimator_[-1]) < 200
    assert search.best_score_ > 0.92


@needs_validation_set
@pytest.mark.parametrize("cv", [3, GroupKFold(3), TimeSeriesSplit(3)])
def test_the_watched_rows_come_from_the_training_fold_through_the_fitted_prefix(cv):
    class Spy(HistGradientBoostingClassifier):
        def fit(self, X, y, X_val, y_val, sample_weight_val):
            self.rows_ = X[:, 0], X_val[:, 0]
            return super().fit(X, y, X_val=X_val, y_val=y_val)

    def scorer(model, X, y):
        fitted, watched = ((model[0].mean_[0] + rows).round().astype(int) for rows in model[-1].rows_)
        assert fitted.mean() == pytest.approx(model[0].mean_[0])
        assert len({*fitted, *watched, *X[:, 0]}) == len(fitted) + len(watched) + len(X)
        assert not isinstance(cv, GroupKFold) or set(fitted % 12).isdisjoint(watched % 12)
        assert not isinstance(cv, TimeSeriesSplit) or fitted.max() < watched.min()
        return len(watched)

    rows = np.arange(120)
    model = Pipeline([("centre", StandardScaler(with_std=False)), ("boost", Spy(max_iter=2))])
    search = SearchCV(model, {"boost__max_depth": [2]}, cv=cv, scoring=scorer, early_stopping=True)
    groups = rows % 12 if isinstance(cv, GroupKFold) else None
    search.set_params(error_score="raise").fit(rows[:, None].astype(float), rows // 12 % 2, groups=groups)
    assert search.best_score_ >= 5
