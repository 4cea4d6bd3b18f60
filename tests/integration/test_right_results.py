"""The rules that keep a search from giving a wrong answer."""

import pickle
import warnings
from collections import Counter

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.datasets import load_diabetes, load_iris
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor, VotingClassifier
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import KFold, LeaveOneOut, cross_val_predict, cross_val_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_info

from orchestrator import Choice, Float, Int, SearchCV, sweep
from orchestrator.evaluation.cache import Cache
from searchers import TPE
from tests.estimators import X_TINY, Y_TINY, Bowl, Counted, notes

everywhere = pytest.mark.parametrize("backend", ["inline", "local", "ray"])
every_searcher = pytest.mark.parametrize("searcher", ["grid", "random", "gp", "tpe"])
BOWL = {"a": Float(0, 1), "b": Float(0, 1)}
X_IRIS, Y_IRIS = load_iris(return_X_y=True)


def outcome_of(search):
    """Everything that a seed decides."""
    trials, folds = search.result_.to_pandas(), search.result_.folds.to_pandas()
    return (
        trials.loc[:, ~trials.columns.str.endswith("_time")].to_csv(),
        folds[["trial", "fold", "status", "test_score"]].to_csv(),
    )


@pytest.mark.parametrize("cv", [KFold(3, shuffle=True), KFold(3, shuffle=True).split(X_TINY)])
def test_every_candidate_sees_the_same_splits(cv, tmp_path):
    SearchCV(Bowl(log=tmp_path / "log"), {"a": [1, 2, 3, 4]}, cv=cv, refit=False).fit(X_TINY, Y_TINY)
    rows = [tuple(line.split()[3:-1]) for line in notes(tmp_path / "log")]  # The last word is the process.
    assert list(Counter(rows).values()) == [4, 4, 4]


def test_each_fit_starts_with_an_empty_history():
    search = SearchCV(Bowl(), BOWL, searcher=TPE(n_initial=3), n_trials=12, random_state=0)
    assert outcome_of(search.fit(X_TINY, Y_TINY)) == outcome_of(search.fit(X_TINY, Y_TINY))


@pytest.mark.parametrize(("searcher", "race"), [("random", True), ("gp", "auto"), ("tpe", "auto")])
@pytest.mark.parametrize("backend", ["local", "ray"])
def test_a_seed_gives_the_same_search_on_any_backend(searcher, race, backend):
    space = {"n_estimators": Int(2, 12), "max_features": Float(0.2, 1), "min_samples_leaf": Int(1, 60)}
    settings = {"searcher": searcher, "race": race, "n_trials": 24, "random_state": 5}
    search = SearchCV(RandomForestRegressor(), space, cv=KFold(4, shuffle=True), **settings)
    X, y = load_diabetes(return_X_y=True)
    inline, apart = (clone(search).set_params(backend=name).fit(X, y) for name in ("inline", backend))
    assert outcome_of(inline) == outcome_of(apart)
    assert inline.result_.counts["pruned"] > 0
    np.testing.assert_array_equal(inline.predict(X), apart.predict(X))
    by_hand = cross_val_score(apart.best_estimator_, X, y, cv=[(s.train, s.test) for s in apart.splits_])
    assert by_hand.mean() == pytest.approx(apart.best_score_, abs=1e-9)


def test_seeding_reaches_numpys_generator_and_leaves_it_as_it_was():
    class Noisy(Bowl):
        def fit(self, X, y):
            self.a = np.random.rand()

    np.random.seed(1)
    scores = [SearchCV(Noisy(), {"b": [0]}, random_state=3).fit(X_TINY, Y_TINY).best_score_ for _ in "12"]
    assert scores[0] == scores[1]
    assert np.random.rand() == np.random.RandomState(1).rand()


def test_seeding_does_not_make_siblings_copies_of_each_other():
    vote = VotingClassifier([(name, RandomForestClassifier(1)) for name in "abc"])
    search = SearchCV(make_pipeline(StandardScaler(), vote), {"standardscaler__copy": [True]}, random_state=0)
    model = search.fit(X_IRIS, Y_IRIS).best_estimator_
    assert len({member.random_state for member in model[-1].estimators_}) == 3
    assert cross_val_score(model, X_IRIS, Y_IRIS).mean() == search.best_score_


def test_groups_are_kept_together_by_the_default_folds():
    groups = np.arange(20) % 10
    splits = SearchCV(Bowl(), {"a": [1]}).fit(X_TINY, Y_TINY, groups=groups).splits_
    assert all(set(groups[split.train]).isdisjoint(groups[split.test]) for split in splits)


def test_only_a_candidate_scored_on_every_fold_can_win():
    def scorer(model, X, y):
        return np.nan if model.a == 9 and X[0, 0] == 0 else model.a

    search = SearchCV(Bowl(fail_above=9), {"a": [9, 1, 10, 2]}, scoring=scorer, error_score=100)
    with pytest.warns(FitFailedWarning, match="(?s)5 fits failed.*a is too large"):
        search.fit(X_TINY, Y_TINY)
    assert search.best_params_ == {"a": 2}
    assert search.result_.trials["status"].to_pylist() == ["failed", "complete", "failed", "complete"]
    assert search.cv_results_["rank_test_score"].tolist() == [3, 2, 3, 1]
    assert search.result_.errors == {"ArithmeticError: a is too large": 5}


def test_without_a_complete_candidate_the_first_cause_is_raised():
    with pytest.raises(ValueError, match="a is too large"):
        SearchCV(Bowl(fail_above=0), {"a": [1, 2]}).fit(X_TINY, Y_TINY)
    with pytest.raises(ValueError, match=r"No candidate.*division by zero"):
        SearchCV(SVC(), {"C": [1]}, scoring=lambda model, X, y: 1 / 0).fit(X_IRIS, Y_IRIS)


def test_a_callable_refit_cannot_crown_a_failure():
    search = SearchCV(Bowl(fail_above=1), {"a": [1, 2]}, refit=lambda r: r["mean_test_score"].argmax())
    with pytest.raises(ValueError, match="nanargmax"):
        search.fit(X_TINY, Y_TINY)


@everywhere
def test_ties_go_to_the_earliest_whichever_ends_first(backend):
    search = SearchCV(Bowl(), {"pause": [0.3, 0.0]}, cv=[(slice(5), slice(5))], backend=backend)
    search.fit(X_TINY, Y_TINY)
    assert (search.best_index_, search.result_.best_trial, search.best_estimator_.pause) == (0, 0, 0.3)


@everywhere
def test_no_fit_changes_what_another_sees_or_what_the_user_holds(backend):
    class Vandal(BaseEstimator):
        def __init__(self, level=0, notes=None):
            self.level, self.notes = level, notes

        def fit(self, X, y, sample_weight):
            self.seen_ = X.sum() + y.sum() + sample_weight.sum() + len(self.notes)
            X[:], y[:], sample_weight[:] = 0, 0, 0
            self.notes.append(1)

        def score(self, X, y, sample_weight):
            total = self.seen_ + X.sum() + y.sum()
            X[:], y[:] = 0, 0
            return total

    X, y, weights, space = (
        X_TINY.copy(),
        Y_TINY.copy(),
        np.ones(20),
        {"m__level": [1, 2, 3], "m__notes": [[]]},
    )
    model = Pipeline([("scale", StandardScaler(copy=False, with_mean=False)), ("m", Vandal())])
    before = pickle.dumps((X, y, weights, space)), repr(model)
    search = SearchCV(model, space, cv=2, random_state=0, backend=backend).fit(X, y, sample_weight=weights)
    assert len(set(search.cv_results_["mean_test_score"])) == 1
    assert (pickle.dumps((X, y, weights, space)), repr(model)) == before
    assert not hasattr(model[0], "scale_")


def test_a_fold_too_large_for_the_cache_is_sliced_anew_and_not_copied(monkeypatch):
    class Eraser(Bowl):
        def fit(self, X, y):
            self.total_, X[:] = X.sum(), 0

        def score(self, X, y):
            return self.total_

    monkeypatch.setattr("orchestrator.evaluation.evaluator.Cache", lambda *size: Cache(100))
    search = SearchCV(Eraser(), {"a": [1, 2]}, cv=2, backend="inline").fit(X_TINY, Y_TINY)
    assert search.result_.fold_scores.tolist() == [[590, 190], [590, 190]]


@pytest.mark.parametrize("backend", ["local", "ray"])
def test_a_worker_has_the_callers_settings_and_what_comes_back_works(tmp_path, monkeypatch, backend):
    import os

    class Local(BaseEstimator):
        def __init__(self, a=0):
            self.a = a

        def fit(self, X, y):
            warnings.warn(
                "mind this", DeprecationWarning if self.a == 2 else ConvergenceWarning, stacklevel=1
            )
            self.seen_ = sklearn.get_config()["working_memory"], os.getcwd(), os.environ["A_SETTING"]
            self.threads_ = {pool["num_threads"] for pool in threadpool_info()}
            self.data_, self.pid_ = X, os.getpid()

        def score(self, X, y):
            return self.a

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("A_SETTING", "on")
    method, search = Local.fit, SearchCV(Local(), {"a": [0, 1, 2]})
    with sklearn.config_context(working_memory=7), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default")
        warnings.simplefilter("error", DeprecationWarning)
        # A sweep's refits run on the workers.
        swept = sweep(
            {"a": search, "b": SearchCV(Bowl(), {"a": [0]})}, X_TINY, Y_TINY, backend=backend, n_jobs=1
        )
    model = swept.estimator("a")
    assert (model.a, model.seen_, model.threads_) == (1, (7, str(tmp_path), "on"), {1})
    assert (type(model), Local.fit) == (Local, method)
    assert model.pid_ != os.getpid()
    assert model.data_.flags.writeable
    assert [str(each.message) for each in caught if each.category is ConvergenceWarning] == [
        "mind this [11 times]"
    ]


@everywhere
def test_an_estimators_own_jobs_stay_within_the_trial_and_are_given_back(backend):
    def scorer(model, X, y):
        return model[-1].n_jobs

    model = make_pipeline(StandardScaler(), RandomForestClassifier(2, n_jobs=-1))
    search = SearchCV(model, {"standardscaler__with_mean": [True]}, scoring=scorer, backend=backend)
    search.fit(X_IRIS, Y_IRIS)
    assert (search.best_score_, search.best_estimator_[-1].n_jobs) == (1, -1)


@every_searcher
def test_the_estimator_gets_exact_values_and_an_exhausted_space_stops(searcher, tmp_path):
    tags = [(1, 2), {"k": 1}, None, 1, 1.0, True, "None", np.arange(2)]
    space = {"tag": Choice(tags), "a": Int(1, 4, step=3)}
    search = SearchCV(Bowl(log=tmp_path / "log"), space, searcher=searcher, n_trials=99, cv=2, race=False)
    result = search.set_params(refit=False).fit(X_TINY, Y_TINY).result_
    seen = Counter(line.rsplit(maxsplit=5)[0] for line in notes(tmp_path / "log"))
    assert seen == {f"{a} 0.0 {tag!r}": 2 for a in (1, 4) for tag in tags}
    assert result.stop_reason == "exhausted"
    assert len(set(result.trials["param_tag"].to_pylist())) == len(tags)
    assert {repr(tag) for tag in result.to_pandas()["param_tag"]} == set(map(repr, tags))


@every_searcher
def test_conditional_parameters_and_a_choice_of_steps(searcher):
    space = {
        "clf": [SVC(), LogisticRegression()],
        "clf__kernel": Choice(["rbf", "poly"], when={"clf": SVC}),
        "clf__degree": Int(2, 3, when={"clf__kernel": "poly"}),
        "clf__fit_intercept": Choice([True, False], when={"clf": LogisticRegression}),
    }
    model = Pipeline([("scale", StandardScaler()), ("clf", SVC())])
    result = clone(SearchCV(model, space, searcher=searcher, cv=2)).fit(X_IRIS, Y_IRIS).result_
    assert sorted(map(len, result.params)) == [2, 2, 2, 3, 3]
    assert result.trials["param_clf__degree"].null_count == 3
    assert sum(value is pd.NA for value in result.to_pandas()["param_clf__degree"]) == 3


@every_searcher
def test_a_gain_and_its_loss_give_the_same_search(searcher):
    def loss(model, X, y):
        return -model.score(X, y)

    gain = SearchCV(Bowl(), BOWL, searcher=searcher, n_trials=25, random_state=0)
    lost = clone(gain).set_params(scoring=loss, direction="minimize").fit(X_TINY, Y_TINY)
    assert lost.cv_results_["params"] == gain.fit(X_TINY, Y_TINY).cv_results_["params"]
    assert (lost.best_index_, lost.best_score_) == (gain.best_index_, -gain.best_score_)
    assert gain.best_score_ > -0.05


def test_one_metric_failing_on_one_fold_blanks_that_cell_only():
    def fragile(model, X, y):
        return 1 / int(X[0, 0])

    search = SearchCV(Bowl(), {"a": [1]}, scoring={"main": "r2", "other": fragile}, refit="main", cv=2)
    with pytest.warns(UserWarning, match="Scoring failed"):
        folds = search.fit(X_TINY, Y_TINY).result_.folds
    assert np.isnan(folds["test_other"].to_numpy()).tolist() == [True, False]
    assert search.result_.trials["status"].to_pylist() == ["complete"]


def test_each_distinct_prefix_is_fitted_once_per_fold(tmp_path):
    model = make_pipeline(Counted(log=tmp_path / "log"), Bowl())
    space = {"counted__factor": [1, 2], "bowl__a": np.linspace(0, 1, 20)}
    result = SearchCV(model, space, cv=3, refit=False, backend="inline").fit(X_TINY, Y_TINY).result_
    assert len(notes(tmp_path / "log")) == 6
    assert result.fits_saved == 120 - 6


def test_shortcuts_can_be_switched_off():
    search = SearchCV(Ridge(), {"alpha": [1, 2, 3]}, cv=2)
    assert search.fit(X_IRIS, Y_IRIS).result_.fits_saved == 4
    assert search.set_params(shortcuts=False).fit(X_IRIS, Y_IRIS).result_.fits_saved == 0


def test_leave_one_out_pools_the_metrics_that_need_it():
    X, y = X_IRIS[50::4], Y_IRIS[50::4]
    with warnings.catch_warnings(action="error"):
        r2 = SearchCV(Ridge(), {"alpha": [1.0]}, cv=LeaveOneOut()).fit(X, y)
        auc = SearchCV(LogisticRegression(), {"tol": [1e-4]}, cv=LeaveOneOut(), scoring="roc_auc").fit(X, y)
    assert r2.best_score_ == pytest.approx(r2_score(y, cross_val_predict(Ridge(), X, y, cv=LeaveOneOut())))
    rmse = SearchCV(Ridge(), {"alpha": [1.0]}, cv=LeaveOneOut(), scoring="neg_root_mean_squared_error")
    assert rmse.fit(X, y).best_score_ == pytest.approx(-np.sqrt((1 - r2.best_score_) * y.var()))
    margins = cross_val_predict(LogisticRegression(), X, y, cv=LeaveOneOut(), method="decision_function")
    assert auc.best_score_ == pytest.approx(roc_auc_score(y, margins))


def test_pooling_on_request_weighs_the_rows():
    cv, weights = KFold(4, shuffle=True, random_state=0), np.linspace(1, 9, 150)
    search = SearchCV(Ridge(), {"alpha": [1.0]}, cv=cv, aggregate="pooled")
    predicted = cross_val_predict(Ridge(), X_IRIS, Y_IRIS, cv=cv, params={"sample_weight": weights})
    expected = r2_score(Y_IRIS, predicted, sample_weight=weights)
    assert search.fit(X_IRIS, Y_IRIS, sample_weight=weights).best_score_ == pytest.approx(expected)


def test_the_search_is_a_proper_estimator():
    search = SearchCV(LogisticRegression(max_iter=500), {"C": Float(0.1, 10)}, n_trials=3, random_state=0)
    assert is_classifier(search)
    assert cross_val_predict(search, X_IRIS, Y_IRIS, method="predict_proba", cv=2, n_jobs=2).shape == (150, 3)
    twin = pickle.loads(pickle.dumps(search.fit(X_IRIS, Y_IRIS)))
    assert twin.result_.trials.equals(search.result_.trials)
    np.testing.assert_array_equal(twin.predict(X_IRIS), search.predict(X_IRIS))


def test_the_summary_keeps_the_users_text_as_text():
    result = SearchCV(Bowl(), {"tag": ["<script>"]}).fit(X_TINY, Y_TINY).result_
    assert "tag=<script>" in repr(result)
    assert "tag=&lt;script&gt;" in result._repr_html_()
    assert "<script>" not in result._repr_html_()
