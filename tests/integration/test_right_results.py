"""The rules that keep a search from giving a wrong answer."""

import os
import pickle
import warnings
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.datasets import load_diabetes, load_iris
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor, VotingClassifier
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict, cross_val_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_info

from orchestrator import Choice, Float, Int, SearchCV, sweep
from searchers import TPE
from tests.backends import BACKENDS, WORKER_BACKENDS
from tests.estimators import X_TINY, Y_TINY, Bowl, notes

every_backend = pytest.mark.parametrize("backend", BACKENDS)
SEARCHERS = ["grid", "random", "gp", "tpe"]
every_searcher = pytest.mark.parametrize("searcher", SEARCHERS)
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
@pytest.mark.parametrize("backend", WORKER_BACKENDS)
def test_a_seed_gives_the_same_search_on_any_backend(searcher, race, backend):
    space = {"n_estimators": Int(2, 6), "max_features": Float(0.2, 1), "min_samples_leaf": Int(1, 60)}
    settings = {"searcher": searcher, "race": race, "n_trials": 24, "random_state": 5}
    search = SearchCV(RandomForestRegressor(), space, cv=KFold(4, shuffle=True), **settings)
    X, y = load_diabetes(return_X_y=True)
    inline, remote = (clone(search).set_params(backend=name).fit(X, y) for name in ("inline", backend))
    assert outcome_of(inline) == outcome_of(remote)
    assert inline.result_.counts["pruned"] > 0
    np.testing.assert_array_equal(inline.predict(X), remote.predict(X))
    by_hand = cross_val_score(remote.best_estimator_, X, y, cv=[(s.train, s.test) for s in remote.splits_])
    assert by_hand.mean() == pytest.approx(remote.best_score_, abs=1e-9)


class Noisy(Bowl):
    def fit(self, X, y):
        self.a = np.random.rand()


def test_seeding_reaches_numpys_generator():
    search = SearchCV(Noisy(), {"b": [0]}, random_state=3, backend="inline")
    assert search.fit(X_TINY, Y_TINY).best_score_ == search.fit(X_TINY, Y_TINY).best_score_


def test_seeding_leaves_numpys_generator_as_it_was():
    np.random.seed(1)
    SearchCV(Noisy(), {"b": [0]}, random_state=3, backend="inline").fit(X_TINY, Y_TINY)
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


def test_when_every_fit_fails_the_first_cause_is_raised():
    with pytest.raises(ValueError, match="a is too large"):
        SearchCV(Bowl(fail_above=0), {"a": [1, 2]}).fit(X_TINY, Y_TINY)


def test_when_every_score_fails_the_first_cause_is_raised():
    with pytest.raises(ValueError, match=r"No candidate.*division by zero"):
        SearchCV(SVC(), {"C": [1]}, scoring=lambda model, X, y: 1 / 0).fit(X_IRIS, Y_IRIS)


def test_a_callable_refit_cannot_choose_a_failed_candidate():
    search = SearchCV(Bowl(fail_above=1), {"a": [1, 2]}, refit=lambda r: r["mean_test_score"].argmax())
    with pytest.raises(ValueError, match="nanargmax"):
        search.fit(X_TINY, Y_TINY)


@every_backend
def test_ties_go_to_the_earliest_whichever_ends_first(backend):
    search = SearchCV(Bowl(), {"pause": [0.3, 0.0]}, cv=[(slice(5), slice(5))], backend=backend)
    search.fit(X_TINY, Y_TINY)
    assert (search.best_index_, search.result_.best_trial, search.best_estimator_.pause) == (0, 0, 0.3)


@every_backend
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

    X, y, weights = X_TINY.copy(), Y_TINY.copy(), np.ones(20)
    space = {"m__level": [1, 2, 3], "m__notes": [[]]}
    model = Pipeline([("scale", StandardScaler(copy=False, with_mean=False)), ("m", Vandal())])
    before = pickle.dumps((X, y, weights, space)), repr(model)
    search = SearchCV(model, space, cv=2, random_state=0, backend=backend).fit(X, y, sample_weight=weights)
    assert len(set(search.cv_results_["mean_test_score"])) == 1
    assert (pickle.dumps((X, y, weights, space)), repr(model)) == before
    assert not hasattr(model[0], "scale_")


@pytest.fixture(scope="module", params=["local", pytest.param("ray", marks=pytest.mark.ray)])
def fitted_on_a_worker(request, tmp_path_factory):
    """A model that a worker refitted under unusual settings, and what the caller saw meanwhile."""

    class Local(BaseEstimator):
        def __init__(self, a=0):
            self.a = a

        def fit(self, X, y):
            category = DeprecationWarning if self.a == 2 else ConvergenceWarning
            warnings.warn("mind this", category, stacklevel=1)
            self.seen_ = sklearn.get_config()["working_memory"], os.getcwd(), os.environ["A_SETTING"]
            self.threads_ = {pool["num_threads"] for pool in threadpool_info()}
            self.data_, self.pid_ = X, os.getpid()

        def score(self, X, y):
            return self.a

    folder, method = tmp_path_factory.mktemp("cwd"), Local.fit
    searches = {"a": SearchCV(Local(), {"a": [0, 1, 2]}), "b": SearchCV(Bowl(), {"a": [0]})}
    with (
        pytest.MonkeyPatch.context() as patch,
        sklearn.config_context(working_memory=7),
        warnings.catch_warnings(record=True) as caught,
    ):
        patch.chdir(folder)
        patch.setenv("A_SETTING", "on")
        warnings.simplefilter("default")
        warnings.simplefilter("error", DeprecationWarning)
        # A sweep's refits run on the workers.
        model = sweep(searches, X_TINY, Y_TINY, backend=request.param, n_jobs=1).estimator("a")
    assert model.pid_ != os.getpid()
    return SimpleNamespace(model=model, cls=Local, method=method, folder=folder, caught=caught)


def test_a_worker_has_the_callers_settings(fitted_on_a_worker):
    model = fitted_on_a_worker.model
    assert model.seen_ == (7, str(fitted_on_a_worker.folder), "on")
    assert model.a == 1  # The warning filter made the best candidate fail.
    assert model.threads_ == {1}


def test_a_model_from_a_worker_is_like_one_fitted_here(fitted_on_a_worker):
    run = fitted_on_a_worker
    assert (type(run.model), run.cls.fit) == (run.cls, run.method)
    assert run.model.data_.flags.writeable


def test_a_workers_warnings_reach_the_caller_once(fitted_on_a_worker):
    texts = [str(each.message) for each in fitted_on_a_worker.caught if each.category is ConvergenceWarning]
    assert texts == ["mind this [11 times]"]


@pytest.fixture(
    scope="module",
    params=[pytest.param(name, marks=pytest.mark.ray if name == "ray" else ()) for name in BACKENDS],
)
def search_that_scores_n_jobs(request):
    def scorer(model, X, y):
        return model[-1].n_jobs

    model = make_pipeline(StandardScaler(), RandomForestClassifier(2, n_jobs=-1))
    search = SearchCV(model, {"standardscaler__with_mean": [True]}, scoring=scorer, backend=request.param)
    return search.fit(X_IRIS, Y_IRIS)


def test_an_estimators_own_jobs_stay_within_the_trial(search_that_scores_n_jobs):
    assert search_that_scores_n_jobs.best_score_ == 1


def test_the_best_estimator_has_the_users_n_jobs(search_that_scores_n_jobs):
    assert search_that_scores_n_jobs.best_estimator_[-1].n_jobs == -1


TAGS = [(1, 2), {"k": 1}, None, 1, 1.0, True, "None", np.arange(2)]


@pytest.fixture(scope="module", params=SEARCHERS)
def search_of_tags(request, tmp_path_factory):
    """The result of a search that may try more candidates than there are, and the log of its fits."""
    log, space = tmp_path_factory.mktemp("tags") / "log", {"tag": Choice(TAGS), "a": Int(1, 4, step=3)}
    search = SearchCV(
        Bowl(log=log), space, searcher=request.param, n_trials=99, cv=2, race=False, refit=False
    )
    return SimpleNamespace(result=search.fit(X_TINY, Y_TINY).result_, fits=notes(log))


def test_the_estimator_gets_each_exact_value_once_per_fold(search_of_tags):
    seen = Counter(line.rsplit(maxsplit=5)[0] for line in search_of_tags.fits)
    assert seen == {f"{a} 0.0 {tag!r}": 2 for a in (1, 4) for tag in TAGS}


def test_an_exhausted_space_stops_the_search(search_of_tags):
    assert search_of_tags.result.stop_reason == "exhausted"


def test_the_tables_tell_similar_values_apart(search_of_tags):
    result = search_of_tags.result
    assert len(set(result.trials["param_tag"].to_pylist())) == len(TAGS)
    assert {repr(tag) for tag in result.to_pandas()["param_tag"]} == set(map(repr, TAGS))


@every_searcher
def test_parameters_can_be_conditional_on_a_choice_of_steps(searcher):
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
def test_minimizing_a_loss_equals_maximizing_its_negative(searcher):
    def loss(model, X, y):
        return -model.score(X, y)

    gain = SearchCV(Bowl(), BOWL, searcher=searcher, n_trials=25, random_state=0)
    lost = clone(gain).set_params(scoring=loss, direction="minimize").fit(X_TINY, Y_TINY)
    assert lost.cv_results_["params"] == gain.fit(X_TINY, Y_TINY).cv_results_["params"]
    assert (lost.best_index_, lost.best_score_) == (gain.best_index_, -gain.best_score_)
    assert gain.best_score_ > -0.05


@pytest.fixture
def classifier_search():
    return SearchCV(LogisticRegression(max_iter=500), {"C": Float(0.1, 10)}, n_trials=3, random_state=0)


def test_a_search_works_inside_scikit_learns_own_cross_validation(classifier_search):
    assert is_classifier(classifier_search)
    predicted = cross_val_predict(classifier_search, X_IRIS, Y_IRIS, method="predict_proba", cv=2, n_jobs=2)
    assert predicted.shape == (150, 3)


def test_a_fitted_search_survives_pickling(classifier_search):
    search = classifier_search.fit(X_IRIS, Y_IRIS)
    twin = pickle.loads(pickle.dumps(search))
    assert twin.result_.trials.equals(search.result_.trials)
    np.testing.assert_array_equal(twin.predict(X_IRIS), search.predict(X_IRIS))


def test_the_summary_keeps_the_users_text_as_text():
    result = SearchCV(Bowl(), {"tag": ["<script>"]}).fit(X_TINY, Y_TINY).result_
    assert "tag=<script>" in repr(result)
    assert "tag=&lt;script&gt;" in result._repr_html_()
    assert "<script>" not in result._repr_html_()
