"""Resuming, changing and loading a stored sweep, and its report."""

import pickle
import sys

import pytest
from sklearn.datasets import load_wine
from sklearn.model_selection import KFold
from sklearn.tree import DecisionTreeClassifier

from orchestrator import GridSearchCV, RandomizedSearchCV, SearchCV, load, sweep
from orchestrator.results.storage import StorageError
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


def test_repeating_a_finished_sweep_fits_only_the_fold_that_checks_the_code(tmp_path):
    listed = models(2, 3) | {"drawn": RandomizedSearchCV(Noted(), {"max_depth": range(1, 99)}, n_iter=2)}
    first = run(listed, tmp_path, nested=2)
    assert same(run(listed, tmp_path, nested=2), first)
    assert len(FITS) == 1


def test_only_a_new_model_is_fitted(tmp_path):
    run(models(2, 3), tmp_path, nested=2)
    changed = run(models(4, 3), tmp_path, nested=2)
    assert set(FITS[1:]) == {4}  # The first fit checks the code.
    assert list(load(tmp_path).searches) == list(changed.searches) == ["leaf/4", "leaf/3"]


def test_a_model_that_was_left_out_keeps_its_results(tmp_path):
    first = run(models(2, 3), tmp_path, nested=2)
    run(models(3), tmp_path, nested=2)
    assert same(run(models(2, 3), tmp_path, nested=2), first)
    assert len(FITS) == 1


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
def test_a_refused_call_leaves_the_folder_as_it_was(change, named, tmp_path):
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


def interrupted(folder):
    """Stop a sweep of two models at its thirteenth fit. Returns what `load` gave at that moment."""

    def interrupt():
        seen.append(load(folder))
        raise KeyboardInterrupt

    seen = []
    EVENTS[12] = interrupt
    with pytest.raises(KeyboardInterrupt):
        run(models(2, 3), folder, random_state=0)
    return seen[0]


def test_a_running_or_interrupted_sweep_loads_as_unfinished(tmp_path):
    for result in (interrupted(tmp_path / "cut"), load(tmp_path / "cut")):
        assert result.leaderboard["status"].to_pylist() == ["complete", "unfinished"]
        assert "1 of 2 models are unfinished" in result.report(tmp_path / "report.html").read_text()
    with pytest.raises(ValueError, match="unfinished"):
        load(tmp_path / "cut").estimator("leaf/3")


def test_an_interrupted_sweep_resumes_where_it_stopped(tmp_path):
    whole, count = run(models(2, 3), tmp_path / "whole", random_state=0), len(FITS)
    interrupted(tmp_path / "cut")
    resumed = run(models(2, 3), tmp_path / "cut", random_state=0)
    assert len(FITS) == count - 12 + 1  # One fit checks the code.
    assert resumed.leaderboard["mean_test_score"].equals(whole.leaderboard["mean_test_score"])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning")
def test_a_browser_draws_the_report_with_names_as_text(tmp_path):
    name = "<img src=x onerror=alert(1)>"
    listed = {name: models(2)["leaf/2"], **models(60), "bad": GridSearchCV(Noted(max_depth=-1), {})}
    result = run(listed, tmp_path / "out", random_state=0)
    figures = {figure["title"]: figure for figure in check_report(result.report(tmp_path / "report.html"))}
    assert {"Leaderboard", "Score against time"} < figures.keys()
    assert "bad (failed)" in figures["Leaderboard"]["texts"]
    assert any(text.startswith("<img") for text in figures["Leaderboard"]["texts"])
    assert name not in result._repr_html_()


def test_an_error_that_ends_the_run_is_raised_even_if_one_search_is_left(tmp_path):
    """Like a lost cluster, it is no failure of the model that met it."""
    run(models(2), tmp_path, random_state=0)
    EVENTS[1] = lambda: sys.exit("gone")
    with pytest.raises(SystemExit, match="gone"):
        run(models(2) | {"last": GridSearchCV(Noted(), {})}, tmp_path, random_state=0)
    assert load(tmp_path).leaderboard["status"].to_pylist() == ["complete", "unfinished"]


def test_the_summary_names_models_that_the_budget_left_untuned(tmp_path):
    result = run(models(2) | {"plain": GridSearchCV(Noted(), {})}, tmp_path / "tight", time_budget=1e-6)
    assert "no tuning, for leaf/2." in repr(result)
    assert "no tuning" not in repr(run(models(2), tmp_path / "ample", time_budget=600))
