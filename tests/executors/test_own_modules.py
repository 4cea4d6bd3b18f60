"""Workers run the user's modules as the caller has them."""

import importlib
import os
import sys
from itertools import count

import pytest

from orchestrator import SearchCV
from tests.estimators import X_TINY, Y_TINY, Bowl
from tests.faults.support import on_each_warm_worker, on_workers, pids

SCORER = "WEIGHT = {}\ndef scorer(model, X, y): return WEIGHT * {}"
_numbers = count()


@pytest.fixture(scope="module")
def module_patch():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONDONTWRITEBYTECODE", "1")
        patch.setattr(sys, "dont_write_bytecode", True)
        yield patch


@pytest.fixture
def file(tmp_path, module_patch):
    """The file of a new module. It stays importable, so that the next test need not replace the workers."""
    module_patch.syspath_prepend(tmp_path)
    path = tmp_path / f"mine{next(_numbers)}.py"
    path.write_text(SCORER.format(1, 1))
    yield path
    sys.modules.pop(path.stem, None)


def search(scorer, backend="local", n_jobs=1):
    return SearchCV(Bowl(), {"a": [1]}, scoring=scorer, backend=backend, n_jobs=n_jobs).fit(X_TINY, Y_TINY)


def scores_on_each_worker(scorer):
    return set(on_each_warm_worker(lambda: search(scorer).best_score_))


def test_a_reloaded_module_replaces_the_one_that_warm_workers_have(file):
    mine = importlib.import_module(file.stem)
    assert search(mine.scorer).best_score_ == 1
    file.write_text(SCORER.format(1, 22))
    assert scores_on_each_worker(importlib.reload(mine).scorer) == {22}


def test_a_module_that_only_the_workers_import_is_watched_too(file):
    name = file.stem

    def scorer(model, X, y):
        return importlib.import_module(name).scorer(model, X, y)

    assert search(scorer).best_score_ == 1
    file.write_text(SCORER.format(1, 22))
    assert scores_on_each_worker(scorer) == {22}


@on_workers
def test_a_variable_that_the_caller_has_set_reaches_the_workers(file, backend):
    mine = importlib.import_module(file.stem)
    for weight in (9, 4):
        mine.WEIGHT = weight
        assert set(on_each_warm_worker(lambda: search(mine.scorer, backend).best_score_)) == {weight}


def test_an_edit_that_leaves_the_functions_alone_is_no_obstacle(file):
    mine = importlib.import_module(file.stem)
    file.write_text("# A remark.\n" + SCORER.format(22, 1))
    assert search(mine.scorer).best_score_ == 1


def test_workers_refuse_a_module_that_was_edited_without_a_reload(file):
    mine = importlib.import_module(file.stem)
    file.write_text(SCORER.format(1, 22))
    with pytest.raises(
        TypeError, match=rf"{file.stem}\.py has been edited .* importlib\.reload\({file.stem}\)"
    ):
        search(mine.scorer)


def test_auto_runs_the_callers_version_of_an_edited_module(file):
    mine = importlib.import_module(file.stem)
    file.write_text(SCORER.format(1, 22))
    with pytest.warns(RuntimeWarning, match="has been edited"):
        fitted = search(mine.scorer, "auto", n_jobs=2)
    assert (fitted.best_score_, pids(fitted)) == (1, {os.getpid()})


def test_an_edited_module_that_the_search_does_not_use_is_no_obstacle(file):
    importlib.import_module(file.stem)
    file.write_text(SCORER.format(1, 22))
    assert search(lambda model, X, y: 3).best_score_ == 3


def test_workers_keep_the_callers_defaults_and_attributes_after_an_edit_without_a_reload(file):
    source = "class Weights: first = {0}\ndef scorer(model, X, y, second={0}): return Weights.first * second"
    file.write_text(source.format(2))
    mine = importlib.import_module(file.stem)
    file.write_text(source.format(33))
    assert search(mine.scorer).best_score_ == 4
