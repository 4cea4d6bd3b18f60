"""When a search stops, and what it then chooses."""

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from orchestrator import Float, Int, OneStandardError, SearchCV, recommend_scoring
from searchers import Searcher
from tests.estimators import X_TINY, Y_TINY, Bowl

BOWL = {"a": Float(0, 1), "b": Float(0, 1)}


def test_ranges_get_fifty_candidates():
    result = SearchCV(Bowl(), BOWL, searcher="random", cv=2).fit(X_TINY, Y_TINY).result_
    assert (len(result.params), result.stop_reason) == (50, "n_trials")


def test_the_given_candidates_come_first_followed_by_the_estimators_own():
    search = SearchCV(Bowl(a=0.5, b=0.25), BOWL, searcher="random", start=[{"a": 0.1}], cv=2)
    params = search.fit(X_TINY, Y_TINY).result_.params
    assert params[:2] == [{"a": 0.1, "b": 0.25}, {"a": 0.5, "b": 0.25}]
    assert len(params) == 50


@pytest.mark.parametrize("searcher", ["random", "tpe"])
def test_patience_stops_at_the_very_candidate(searcher):
    result = SearchCV(Bowl(), BOWL, searcher=searcher, random_state=0, patience=7).fit(X_TINY, Y_TINY).result_
    assert (result.stop_reason, len(result.params)) == ("patience", result.best_index + 8)


@pytest.mark.parametrize("searcher", ["random", "tpe"])
def test_a_target_score_stops_at_the_very_candidate(searcher):
    search = SearchCV(Bowl(), BOWL, searcher=searcher, random_state=0, target_score=-0.03, n_trials=500)
    result = search.fit(X_TINY, Y_TINY).result_
    assert (result.stop_reason, len(result.params)) == ("target_score", result.best_index + 1)
    assert result.best_score >= -0.03
    assert max(result.folds["trial"].to_pylist()) == result.best_trial


def test_the_simplest_within_one_standard_error_is_chosen():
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
    class HintRecorder(Searcher):
        def propose(self, study):
            heard.update({params["n_estimators"]: score for params, score in study.hints.values()})
            return {"n_estimators": 8 + 8 * len(study.proposals)}

    heard = {}
    model, data = RandomForestRegressor(max_depth=2, random_state=0), load_diabetes(return_X_y=True)
    SearchCV(model, {"n_estimators": Int(3, 99)}, searcher=HintRecorder(), n_trials=2, window=1, cv=2).fit(
        *data
    )
    plain = SearchCV(model, {"n_estimators": [4, 6]}, cv=2, shortcuts=False).fit(*data)
    assert heard == pytest.approx(dict(zip([4, 6], plain.result_.scores, strict=True)))
