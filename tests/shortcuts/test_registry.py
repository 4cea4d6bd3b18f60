import subprocess
import sys
from importlib import import_module

import pytest
from sklearn.linear_model import Lasso, Ridge
from sklearn.utils import all_estimators

from orchestrator.evaluation.shortcuts import SHORTCUTS, shortcut_for


@pytest.fixture(scope="module")
def stock():
    return dict(all_estimators())


@pytest.mark.parametrize("shortcut", SHORTCUTS, ids=lambda shortcut: type(shortcut).__name__)
def test_every_named_class_is_found_and_has_the_axes(stock, shortcut):
    for package, name in (each.split(".") for each in shortcut.classes):
        model = (stock if package == "sklearn" else vars(import_module(package)))[name]()
        assert shortcut_for(model) is shortcut
        assert set(shortcut.axes) <= model.get_params().keys()
    assert shortcut.ladder in (None, *shortcut.axes)


def test_only_the_exact_class_is_served():
    assert shortcut_for(Lasso()) is None
    assert shortcut_for("passthrough") is None
    assert shortcut_for(type("Ridge", (Ridge,), {})()) is None
    assert shortcut_for(type("Ridge", (Ridge,), {"__module__": Ridge.__module__})()) is None


def test_looking_up_imports_no_optional_library():
    code = (
        "import sys; from orchestrator.evaluation.shortcuts import shortcut_for; shortcut_for(1);"
        "print({'lightgbm', 'xgboost'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
