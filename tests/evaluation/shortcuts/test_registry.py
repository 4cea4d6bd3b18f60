import subprocess
import sys
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name

import pytest
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Lasso, Ridge
from sklearn.utils import all_estimators

from orchestrator import SearchCV
from orchestrator.evaluation.shortcuts import SHORTCUTS, shortcut_for
from orchestrator.evaluation.shortcuts.proven import PROVEN, is_proven

EXAMPLES = {
    "sklearn": "sklearn.linear_model:Ridge",
    "lightgbm": "lightgbm:LGBMRegressor",
    "xgboost": "xgboost:XGBRegressor",
}


@pytest.fixture(scope="module")
def stock():
    return dict(all_estimators())


@pytest.mark.parametrize("shortcut", SHORTCUTS, ids=lambda shortcut: type(shortcut).__name__)
def test_every_named_class_is_found_and_has_the_axes(stock, shortcut):
    for package, name in (each.split(".") for each in shortcut.classes):
        model = (stock if package == "sklearn" else vars(import_module(package)))[name]()
        assert shortcut_for(model) is shortcut
        assert set(shortcut.axes) <= model.get_params().keys()
    assert shortcut.sub_model_parameter in (None, *shortcut.axes)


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


@pytest.mark.parametrize("package", PROVEN)
def test_the_installed_release_is_proven(package):
    version = import_module(package).__version__
    assert is_proven(package), (
        f"Shortcuts are off for {package} {version}. Widen PROVEN, and run these tests."
    )


@pytest.mark.parametrize("package", PROVEN)
def test_shortcuts_step_aside_outside_the_proven_releases(package, monkeypatch):
    model = resolve_name(EXAMPLES[package])()

    def is_served(version):
        monkeypatch.setattr(import_module(package), "__version__", version)
        return shortcut_for(model) is not None

    (old_major, old_minor), (major, minor) = PROVEN[package]
    before = f"{old_major}.{old_minor - 1}.9" if old_minor else f"{old_major - 1}.99.0"
    inside = [f"{old_major}.{old_minor}.0", f"{major}.{minor}.12", f"{major}.{minor}.1.post1"]
    newer = [f"{major}.{minor + 1}.0", f"{major}.{minor}0.0", f"{major + 1}.0.0"]
    unfinished = [f"{major}.{minor}.0rc1", f"{major}.{minor}.dev0", "unknown"]
    assert list(filter(is_served, [before, *inside, *newer, *unfinished])) == inside


def test_a_search_on_an_unproven_release_fits_plainly_and_scores_the_same(monkeypatch):
    def search():
        grid = SearchCV(Ridge(), {"alpha": [0.1, 1, 10]}, cv=3, backend="inline")
        return grid.fit(*load_diabetes(return_X_y=True)).result_

    shared = search()
    monkeypatch.setitem(PROVEN, "sklearn", ((1, 0), (1, 1)))
    plain = search()
    assert shared.fits_saved > plain.fits_saved == 0
    assert shared.scores.tolist() == plain.scores.tolist()


def test_the_manual_gives_the_proven_releases():
    page = (Path(__file__).parents[3] / "docs" / "shortcuts.md").read_text(encoding="utf-8")
    for oldest, newest in PROVEN.values():
        assert "| {}.{} to {}.{} |".format(*oldest, *newest) in page
