"""Resuming, changing and loading a stored sweep, and its report."""

import pickle

import pytest
from sklearn.datasets import load_wine
from sklearn.model_selection import KFold
from sklearn.tree import DecisionTreeClassifier

from orchestrator import GridSearchCV, RandomizedSearchCV, SearchCV, load, sweep
from orchestrator.results.storage import StorageError
from orchestrator.scheduling.planner import Planner
from tests.browser import check_report

X, y = load_wine(return_X_y=True)
#: The leaf size of each fit, and whatever should happen when there have been that many.
FITS, EVENTS = [], {}


class Noted(DecisionTreeClassifier):
    def fit(self, X, y, check_input=True):  # Before 1.8, scikit-learn requires it of a tree.
        EVENTS.pop(len(FITS), lambda: None)()
        FITS.append(self.min_samples_leaf)
        return super().fit(X, y)


def models(*leaves):
    return {f"leaf/{n}": SearchCV(Noted(min_samples_leaf=n), {"max_depth": [1, 3]}) for n in leaves}


def run(models, folder, X=X, **settings):
    FITS.clear()
    settings = {"cv": KFold(3, shuffle=True), "holdout": 0.2, **settings}
    return sweep(models, X, y, backend="inline", storage=folder, **settings)


def same(first, second):
    return first.leaderboard.to_pandas().equals(second.leaderboard.to_pandas())


def test_repeating_adding_and_removing_fit_only_what_is_new(tmp_path):
    drawn = {"drawn": RandomizedSearchCV(Noted(), {"max_depth": range(1, 99)}, n_iter=2)}
    first = run(models(2, 3) | drawn, tmp_path, nested=2)
    assert same(run(models(2, 3) | drawn, tmp_path, nested=2), first)
    assert FITS == []
    changed = run(models(4, 3), tmp_path, nested=2)
    assert set(FITS) == {4}
    assert list(load(tmp_path).searches) == list(changed.searches) == ["leaf/4", "leaf/3"]
    assert same(run(models(2, 3) | drawn, tmp_path, nested=2), first)
    assert FITS == []


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"X": X + 1}, "differ: X"),
        ({"scoring": "f1_macro"}, "scorer"),
        ({"holdout": 0.3}, "folds differ"),
        ({"holdout": None}, "folds differ"),
        ({"models": {**models(5), "leaf/2": models(3)["leaf/3"]}}, "min_samples_leaf"),
    ],
)
def test_a_changed_call_is_refused_and_changes_nothing(change, named, tmp_path):
    def content():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    run(models(2), tmp_path)
    before = content()
    with pytest.raises(StorageError, match=named):
        run(**{"models": models(2), "folder": tmp_path, **change})
    assert content() == before


def test_load_gives_the_same_leaderboard_without_unpickling(tmp_path, monkeypatch):
    result = run(models(2, 30), tmp_path, nested=2)
    with monkeypatch.context() as patch:
        patch.setattr(pickle, "loads", None)
        loaded = load(tmp_path)
        assert same(loaded, result)
        assert repr(loaded) == repr(result)
    assert (loaded.best_estimator_.predict(X) == result.best_estimator_.predict(X)).all()


def test_a_running_or_interrupted_sweep_loads_and_resumes(tmp_path):
    def interrupt():
        seen.append(load(tmp_path / "cut"))
        raise KeyboardInterrupt

    whole, count, seen = run(models(2, 3), tmp_path / "whole", random_state=0), len(FITS), []
    EVENTS[12] = interrupt
    with pytest.raises(KeyboardInterrupt):
        run(models(2, 3), tmp_path / "cut", random_state=0)
    for result in (*seen, load(tmp_path / "cut")):
        assert result.leaderboard["status"].to_pylist() == ["complete", "unfinished"]
        assert "1 of 2 models are unfinished" in result.report(tmp_path / "report.html").read_text()
    with pytest.raises(ValueError, match="unfinished"):
        load(tmp_path / "cut").estimator("leaf/3")
    resumed = run(models(2, 3), tmp_path / "cut", random_state=0)
    assert len(FITS) == count - 12
    assert resumed.leaderboard["mean_test_score"].equals(whole.leaderboard["mean_test_score"])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning")
def test_the_report_draws_in_a_browser_and_names_stay_text(tmp_path):
    name = "<img src=x onerror=alert(1)>"
    listed = {name: models(2)["leaf/2"], **models(60), "bad": GridSearchCV(Noted(max_depth=-1), {})}
    result = run(listed, tmp_path / "out", random_state=0)
    figures = {figure["title"]: figure for figure in check_report(result.report(tmp_path / "report.html"))}
    assert {"Leaderboard", "Score against time"} < figures.keys()
    assert "bad (failed)" in figures["Leaderboard"]["texts"]
    assert any(text.startswith("<img") for text in figures["Leaderboard"]["texts"])
    assert name not in result._repr_html_()


def test_an_error_that_ends_the_run_is_raised_even_if_one_search_is_left(tmp_path, monkeypatch):
    """A lost cluster is reported to the planner, and never raised inside the run."""

    def lose_cluster():
        planners[0].abort("error", ConnectionError("gone"))

    def note(planner):
        planners.append(planner)
        catch_up(planner)

    planners, catch_up = [], Planner.catch_up
    run(models(2), tmp_path, random_state=0)
    monkeypatch.setattr(Planner, "catch_up", note)
    EVENTS[0] = lose_cluster
    with pytest.raises(ConnectionError, match="gone"):
        run(models(2) | {"last": GridSearchCV(Noted(), {})}, tmp_path, random_state=0)
    assert load(tmp_path).leaderboard["status"].to_pylist() == ["complete", "unfinished"]


def test_the_summary_names_models_that_the_budget_left_untuned(tmp_path):
    result = run(models(2) | {"plain": GridSearchCV(Noted(), {})}, tmp_path / "tight", time_budget=1e-6)
    assert "no tuning, for leaf/2." in repr(result)
    assert "no tuning" not in repr(run(models(2), tmp_path / "ample", time_budget=600))
