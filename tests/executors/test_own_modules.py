"""Workers run the user's modules as the caller has them."""

import importlib
import os
import sys

import pytest

from orchestrator import SearchCV
from tests.estimators import X_TINY, Y_TINY, Bowl
from tests.faults.support import on_workers, pids

SCORER = "WEIGHT = {}\ndef scorer(model, X, y): return WEIGHT * {}"


@pytest.fixture
def file(tmp_path, monkeypatch):
    """Where the module `mine` is imported from."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "mine.py").write_text(SCORER.format(1, 1))
    yield tmp_path / "mine.py"
    sys.modules.pop("mine", None)


def search(scorer, backend="local"):
    return SearchCV(Bowl(), {"a": [1]}, scoring=scorer, backend=backend, n_jobs=2).fit(X_TINY, Y_TINY)


def test_a_reloaded_module_replaces_the_one_that_warm_workers_have(file):
    mine = importlib.import_module("mine")
    assert search(mine.scorer).best_score_ == 1
    file.write_text(SCORER.format(1, 22))
    assert search(importlib.reload(mine).scorer).best_score_ == 22


def test_a_module_that_only_the_workers_import_is_watched_too(file):
    def scorer(model, X, y):
        import mine

        return mine.scorer(model, X, y)

    assert search(scorer).best_score_ == 1
    file.write_text(SCORER.format(1, 22))
    assert search(scorer).best_score_ == 22


@on_workers
def test_a_variable_that_the_caller_has_set_reaches_the_workers(file, backend):
    mine = importlib.import_module("mine")
    for weight in (9, 4):
        mine.WEIGHT = weight
        assert search(mine.scorer, backend).best_score_ == weight


def test_an_edit_that_leaves_the_functions_alone_is_no_obstacle(file):
    mine = importlib.import_module("mine")
    file.write_text("# A remark.\n" + SCORER.format(22, 1))
    assert search(mine.scorer).best_score_ == 1


def test_workers_refuse_a_module_that_was_edited_and_not_reloaded(file):
    mine = importlib.import_module("mine")
    file.write_text(SCORER.format(1, 22))
    with pytest.raises(TypeError, match=r"mine\.py has been edited .* importlib\.reload\(mine\)"):
        search(mine.scorer)


def test_auto_then_keeps_to_the_callers_version(file):
    mine = importlib.import_module("mine")
    file.write_text(SCORER.format(1, 22))
    with pytest.warns(RuntimeWarning, match="has been edited"):
        fitted = search(mine.scorer, "auto")
    assert (fitted.best_score_, pids(fitted)) == (1, {os.getpid()})


def test_an_edited_module_that_the_search_does_not_use_is_no_obstacle(file):
    importlib.import_module("mine")
    file.write_text(SCORER.format(1, 22))
    assert search(lambda model, X, y: 3).best_score_ == 3
