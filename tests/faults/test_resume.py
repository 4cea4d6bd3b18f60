"""The same call continues a stored search; any other call is refused or kept apart."""

import importlib
import shutil
import sys
import time
from functools import partial
from pathlib import Path

import pytest
import sklearn
from scipy.stats import uniform
from sklearn.base import clone
from sklearn.datasets import make_regression
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_score

from orchestrator import Float, Int, SearchCV, load, sweep
from orchestrator.results.storage import StorageError, StoreReader
from tests.estimators import X_TINY, Y_TINY, Bowl, notes
from tests.faults.support import Interrupting, outcome, statuses, wait_until

GRID = {"a": [0.0, 0.2, 0.3, 0.6, 0.9], "b": [0.1, 0.7, 1.0]}
RANGES = {"a": Float(0, 1), "b": Float(0, 1)}


def inline(estimator, space, **settings):
    return SearchCV(estimator, space, **{"backend": "inline", "random_state": 0} | settings)


def fit_in_two_calls(search, log):
    """The first call is interrupted within a candidate. That fit is made twice, as is the check's."""
    with pytest.raises(KeyboardInterrupt):
        search.fit(X_TINY, Y_TINY)
    assert search.result_.stop_reason == load(search.storage).stop_reason == "interrupted"
    search.fit(X_TINY, Y_TINY)
    assert len(notes(log)) - len(set(notes(log))) == 2
    assert outcome(load(search.storage)) == outcome(search.result_)
    return search


@pytest.mark.parametrize("race", [False, True])
@pytest.mark.parametrize("searcher", ["grid", "random", "gp", "tpe"])
def test_a_resumed_search_ends_as_an_uninterrupted_one(tmp_path, searcher, race):
    log, space = tmp_path / "log", GRID if searcher == "grid" else RANGES
    settings = {"searcher": searcher, "race": race, "n_trials": 15}
    search = inline(Interrupting(tag=27, log=log), space, storage=tmp_path / "run", **settings)
    uninterrupted = inline(Bowl(), space, **settings).fit(X_TINY, Y_TINY)
    assert outcome(fit_in_two_calls(search, log).result_) == outcome(uninterrupted.result_)
    assert ("pruned" in statuses(search)) == race


def test_quick_folds_are_stored_while_a_long_fit_runs_inline(tmp_path):
    class Patient(Bowl):
        def fit(self, X, y):
            if self.a == 1:
                wait_until(lambda: load(tmp_path).folds.num_rows >= 6)
            return self

    search = inline(Patient(), {"a": [0.1, 0.2, 0.3, 1]}, cv=2, error_score="raise", storage=tmp_path)
    assert statuses(search.fit(X_TINY, Y_TINY)) == ["complete"] * 4


def test_pooled_scores_are_made_from_both_calls(tmp_path):
    class Guess(Interrupting):
        def predict(self, X):
            return self.a * X[:, 0]

    log, settings = tmp_path / "log", {"scoring": "r2", "aggregate": "pooled"}
    search = inline(Guess(tag=13, log=log), GRID, storage=tmp_path / "run", **settings)
    uninterrupted = inline(Guess(), GRID, **settings).fit(X_TINY, Y_TINY)
    assert outcome(fit_in_two_calls(search, log).result_) == outcome(uninterrupted.result_)


def test_an_unseeded_search_keeps_its_shuffled_folds(tmp_path):
    log, cv = tmp_path / "log", KFold(4, shuffle=True)
    search = inline(Interrupting(tag=10, log=log), RANGES, n_trials=6, cv=cv, storage=tmp_path / "run")
    fit_in_two_calls(search.set_params(random_state=None), log)
    assert len({tuple(line.split()[3:7]) for line in notes(log)[:-1]}) <= 4


@pytest.mark.parametrize("searcher", ["gp", "tpe"])
def test_more_trials_extend_a_search_that_learns_from_free_sub_models(tmp_path, searcher):
    X, y = make_regression(40, 3, random_state=0)
    space = {"n_estimators": Int(1, 12), "learning_rate": Float(0.01, 1, log=True)}
    search = inline(GradientBoostingRegressor(), space, searcher=searcher, n_trials=16, cv=2)
    uninterrupted = outcome(search.fit(X, y).result_)
    first = search.set_params(storage=tmp_path, n_trials=12).fit(X, y).result_.folds
    extended = search.set_params(n_trials=16).fit(X, y).result_
    assert outcome(extended) == uninterrupted
    assert extended.folds[: len(first)].equals(first)


def test_a_wider_grid_fits_only_what_is_new(tmp_path):
    log = tmp_path / "log"
    search = inline(Bowl(log=log), {"a": [0, 1]}, cv=2, storage=tmp_path / "run").fit(X_TINY, Y_TINY)
    log.unlink()
    search.set_params(space={"a": [0, 0.3, 1]}).fit(X_TINY, Y_TINY)
    _check, *fits = notes(log)
    assert [line.split()[0] for line in fits] == ["0.3"] * 3
    assert (len(statuses(search)), search.best_estimator_.a) == (3, 0.3)


def test_a_narrower_grid_is_refused(tmp_path):
    search = inline(Bowl(), {"a": [0, 1]}, cv=2, storage=tmp_path).fit(X_TINY, Y_TINY)
    search.set_params(space={"a": [0, 0.3, 1]}).fit(X_TINY, Y_TINY)
    with pytest.raises(StorageError, match="can only be widened"):
        search.set_params(space={"a": [0.3]}).fit(X_TINY, Y_TINY)


@pytest.fixture
def interrupted_yesterday(tmp_path, monkeypatch):
    """A stored search with a time budget, which was interrupted a day ago."""
    model = Interrupting(tag=12, pause=0.02, log=tmp_path / "log")
    search = inline(model, RANGES, searcher="random", time_budget=600, cv=2, storage=tmp_path / "run")
    with pytest.raises(KeyboardInterrupt):
        search.fit(X_TINY, Y_TINY)
    now, ticks = time.time, time.monotonic
    monkeypatch.setattr(time, "time", lambda: now() + 86_400)
    monkeypatch.setattr(time, "monotonic", lambda: ticks() + 86_400)
    return search


def test_the_time_between_two_calls_does_not_count_towards_the_budget(interrupted_yesterday):
    spent = interrupted_yesterday.result_.about.elapsed
    result = interrupted_yesterday.set_params(n_trials=7).fit(X_TINY, Y_TINY).result_
    assert result.stop_reason == "n_trials"
    assert spent < result.about.elapsed < 600


def test_the_time_spent_before_a_resume_counts_towards_the_budget(interrupted_yesterday):
    search, spent = interrupted_yesterday, interrupted_yesterday.result_.about.elapsed
    search.set_params(n_trials=7).fit(X_TINY, Y_TINY)
    result = search.set_params(n_trials=None, time_budget=spent).fit(X_TINY, Y_TINY).result_
    assert (result.stop_reason, len(result.params)) == ("time_budget", 7)


OWN_CODE = """
from sklearn.linear_model import Ridge

class Model(Ridge):
    def predict(self, X):
        return super().predict(X) + 1

def scorer(model, X, y):
    return -abs(model.predict(X) - y).mean() * 2
"""


def changed(values):
    values = values.copy()
    values.flat[7] += 1
    return values


def test_any_other_call_is_refused_by_name_without_touching_the_folder(tmp_path, monkeypatch):
    folder = tmp_path / "run"
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def call(X=X_TINY, y=Y_TINY, weights=Y_TINY + 1, code=OWN_CODE, tol=1e-4, **settings):
        (tmp_path / "own_code.py").write_text(code)
        own = importlib.import_module("own_code")
        try:
            search = inline(own.Model(tol=tol), {"alpha": [1, 2]}, storage=folder, scoring=own.scorer)
            with pytest.warns(UserWarning, match="sample_weight"):
                search.set_params(**settings).fit(X, y, sample_weight=weights)
        finally:
            del sys.modules["own_code"]

    def refused(named, **change):
        with pytest.raises(StorageError, match=named):
            call(**change)

    call()
    before = {path: path.read_bytes() for path in folder.rglob("*.*")}
    refused(r"differ: X[^;]*\. ", X=changed(X_TINY))
    refused(r"differ: y[^;]*\. ", y=changed(Y_TINY))
    refused("differ: fit parameters", weights=changed(Y_TINY + 1))
    refused("folds differ", cv=4)
    refused("folds differ", cv=list(KFold(5, shuffle=True, random_state=0).split(X_TINY)))
    refused("differ: estimator.*tol", tol=1e-3)
    refused("differ: estimator.*Model", code=OWN_CODE.replace("+ 1", "+ 2"))
    refused(r"differ: scorer\.", code=OWN_CODE.replace("* 2", "* 3"))
    refused("differ: random_state", random_state=1)
    assert {path: path.read_bytes() for path in folder.rglob("*.*")} == before
    call(code="# A remark.\n" + OWN_CODE)


def test_another_release_of_the_estimators_library_is_refused(tmp_path):
    search = inline(Ridge(), {"alpha": [1]}, storage=tmp_path).fit(X_TINY, Y_TINY)
    manifest = tmp_path / "search.json"
    manifest.write_text(manifest.read_text().replace(sklearn.__version__, "0.1"))
    with pytest.raises(StorageError, match=r"differ: estimator.*(sklearn|scikit-learn)"):
        search.fit(X_TINY, Y_TINY)


class Opaque:
    """Prints as its address, which differs from call to call."""


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_clones_in_an_outer_cross_validation_resume_from_folders_of_their_own(tmp_path, n_jobs):
    log, folder = tmp_path / "log", tmp_path / "run"

    def scores(**settings):
        space = {"a": uniform(0, 1), "tag": [lambda: 1, Opaque()]}
        search = inline(Bowl(log=log), space, searcher="random", n_trials=3, cv=2, **settings)
        return cross_val_score(search, X_TINY, Y_TINY, cv=3, n_jobs=n_jobs, error_score="raise").tolist()

    expected = scores()
    assert scores(storage=folder) == expected
    assert [len(load(each).params) for each in (folder / "clones").iterdir()] == [3] * 3
    log.unlink()
    assert scores(storage=folder) == expected
    assert len(notes(log)) <= 3 * 2  # Each clone checks a fold for each of the two tags.


def test_clones_on_the_same_data_keep_apart_when_their_splits_differ(tmp_path):
    first, *others = (list(KFold(2, shuffle=True, random_state=n).split(X_TINY)) for n in range(3))
    search = inline(Ridge(), {"alpha": [1, 2]}, cv=first, storage=tmp_path).fit(X_TINY, Y_TINY)
    for change in [{"cv": others[0]}, {"cv": others[1]}]:
        stored = clone(search).set_params(**change).fit(X_TINY, Y_TINY)
        alone = clone(search).set_params(storage=None, **change).fit(X_TINY, Y_TINY)
        assert outcome(stored.result_) == outcome(alone.result_)
    assert outcome(load(tmp_path)) == outcome(search.result_)
    assert clone(search).fit(X_TINY, Y_TINY).result_.folds.equals(search.result_.folds)


def test_a_search_resumes_from_wherever_its_last_write_was_torn(tmp_path):
    log, run = tmp_path / "log", tmp_path / "run"
    search = inline(Bowl(log=log), RANGES, searcher="tpe", n_trials=4, cv=2, storage=run).fit(X_TINY, Y_TINY)
    whole = outcome(search.set_params(n_trials=9).fit(X_TINY, Y_TINY).result_)
    journal, kept = (run / "journal.arrows").read_bytes(), set()
    for size in range(5, len(journal), len(journal) // 12):
        torn = shutil.copytree(run, tmp_path / str(size))
        (torn / "journal.arrows").write_bytes(journal[:size])
        kept.add(len(load(torn).params))
        assert outcome(search.set_params(storage=torn).fit(X_TINY, Y_TINY).result_) == whole
        assert outcome(load(torn)) == whole
    assert {0, 4} <= kept


class Flaky(Bowl):
    """Near the best `a`, it does what the file that its `tag` names says."""

    def fit(self, X, y=None):
        self._obey("fit")
        return super().fit(X, y)

    def score(self, X, y=None):
        self._obey("score")
        return super().score(X, y)

    def _obey(self, method):
        order = Path(self.tag).read_text() if 0.1 < self.a < 0.5 else ""
        if order == "interrupt":
            raise KeyboardInterrupt
        if order == f"fail to {method}":
            raise OSError("not mounted")


@pytest.fixture
def order(tmp_path):
    (tmp_path / "order").write_text("fail to fit")
    return tmp_path / "order"


def failing(order, space=RANGES, **settings):
    """A stored search in which some candidates have failed."""
    search = inline(Flaky(tag=str(order)), space, cv=3, storage=order.with_name("run"), **settings)
    with pytest.warns((FitFailedWarning, UserWarning)):
        search.fit(X_TINY, Y_TINY)
    assert "failed" in statuses(search)
    return search


SEQUENTIAL = {"searcher": "tpe", "n_trials": 14, "start": [{"a": 0.3, "b": 0.7}]}


@pytest.mark.parametrize("method", ["fit", "score"])
def test_a_candidate_whose_error_has_passed_is_scored_on_a_resume(order, method):
    order.write_text(f"fail to {method}")
    search = failing(order, {"a": [0, 0.3]})
    order.write_text("")
    assert statuses(search.fit(X_TINY, Y_TINY)) == ["complete"] * 2


@pytest.mark.parametrize("settings", [{"space": {"a": [0, 0.3]}}, SEQUENTIAL])
def test_the_stored_model_follows_a_retried_candidate_that_wins(order, settings):
    search = failing(order, **settings)
    order.write_text("")
    search.fit(X_TINY, Y_TINY)
    assert search.best_estimator_.a == StoreReader(search.storage).load_model().a == 0.3
    assert outcome(load(search.storage)) == outcome(search.result_)


def test_a_sweep_retries_failed_candidates_too(order):
    models = {"flaky": SearchCV(Flaky(tag=str(order)), {"a": [0, 0.3]})}
    call = partial(sweep, models, X_TINY, Y_TINY, cv=2, backend="inline", storage=order.with_name("run"))
    with pytest.warns(FitFailedWarning):
        call()
    order.write_text("")
    assert call().best_params_ == {"a": 0.3}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning")
def test_a_sequential_search_whose_failures_repeat_ends_as_an_unbroken_one(order):
    search = failing(order, **SEQUENTIAL).set_params(n_trials=18)
    unbroken = clone(search).set_params(storage=None).fit(X_TINY, Y_TINY)
    assert outcome(search.fit(X_TINY, Y_TINY).result_) == outcome(unbroken.result_)
    assert outcome(load(search.storage)) == outcome(unbroken.result_)


def test_ctrl_c_in_a_retry_keeps_the_later_stored_trials(order):
    search = failing(order, **SEQUENTIAL)
    before = statuses(search)
    order.write_text("interrupt")
    with pytest.raises(KeyboardInterrupt):
        search.fit(X_TINY, Y_TINY)
    assert statuses(search) == load(search.storage).trials["status"].to_pylist() == before


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning")
def test_a_budget_with_no_time_for_a_retry_keeps_the_later_stored_trials(order):
    search = failing(order, **SEQUENTIAL)
    before = statuses(search)
    assert statuses(search.set_params(time_budget=1e-6).fit(X_TINY, Y_TINY)) == before
