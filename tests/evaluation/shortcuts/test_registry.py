import runpy
import sys
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name

import pytest
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Lasso, Ridge
from sklearn.neighbors import RadiusNeighborsRegressor
from sklearn.utils import all_estimators

from orchestrator import SearchCV
from orchestrator.evaluation.shortcuts import PROVEN, SHORTCUTS, is_proven, shortcut_for
from tests.evaluation.shortcuts.harness import fold, over, served

ROOT = Path(__file__).parents[3]
EXAMPLES = {
    "sklearn": "sklearn.linear_model:Ridge",
    "lightgbm": "lightgbm:LGBMRegressor",
    "xgboost": "xgboost:XGBRegressor",
}


each_shortcut = pytest.mark.parametrize("shortcut", SHORTCUTS, ids=lambda shortcut: type(shortcut).__name__)


@pytest.fixture(scope="module")
def sklearn_classes():
    return dict(all_estimators())


@pytest.fixture
def models(shortcut, sklearn_classes):
    """An instance of each class that the shortcut names."""
    found = []
    for package, name in (each.split(".") for each in shortcut.classes):
        module = "orchestrator.defaults.xgboost_labels" if package == "orchestrator" else package
        classes = sklearn_classes if package == "sklearn" else vars(import_module(module))
        found.append(classes[name]())
    return found


@each_shortcut
def test_every_named_class_finds_its_shortcut(shortcut, models):
    assert all(shortcut_for(model) is shortcut for model in models)


@each_shortcut
def test_a_shortcut_names_only_real_parameters(shortcut, models):
    assert all(set(shortcut.axes) <= model.get_params().keys() for model in models)
    assert shortcut.sub_model_parameter in (None, *shortcut.axes)


def test_only_the_exact_class_is_served():
    assert shortcut_for(Lasso()) is None
    assert shortcut_for("passthrough") is None
    assert shortcut_for(type("Ridge", (Ridge,), {})()) is None
    assert shortcut_for(type("Ridge", (Ridge,), {"__module__": Ridge.__module__})()) is None


def test_looking_up_imports_no_optional_library(monkeypatch):
    def loaded(*packages):
        return [name for name in sys.modules if name.partition(".")[0] in packages]

    # The package is imported afresh, in a process that seems never to have loaded the two libraries.
    for name in loaded("orchestrator", "lightgbm", "xgboost"):
        monkeypatch.delitem(sys.modules, name)
    try:
        import_module("orchestrator.evaluation.shortcuts").shortcut_for(1)
        assert loaded("lightgbm", "xgboost") == []
    finally:
        for name in loaded("orchestrator"):
            del sys.modules[name]


@pytest.mark.parametrize("package", PROVEN)
def test_the_installed_release_is_proven(package):
    version = import_module(package).__version__
    assert is_proven(package), (
        f"Shortcuts are off for {package} {version}. Widen PROVEN, and run these tests."
    )


@pytest.mark.parametrize("package", PROVEN)
def test_no_shortcut_applies_outside_the_proven_releases(package, monkeypatch):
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


def ridge_search():
    search = SearchCV(Ridge(), {"alpha": [0.1, 1, 10]}, cv=3, backend="inline")
    return search.fit(*load_diabetes(return_X_y=True)).result_


def test_a_search_on_an_unproven_release_gets_the_same_scores_from_plain_fits(monkeypatch):
    shared = ridge_search()
    monkeypatch.setitem(PROVEN, "sklearn", ((1, 0), (1, 1)))
    plain = ridge_search()
    assert shared.fits_saved > plain.fits_saved == 0
    assert shared.scores.tolist() == plain.scores.tolist()


def test_the_manual_gives_the_proven_releases():
    manual = "".join(page.read_text(encoding="utf-8") for page in (ROOT / "docs").rglob("*.md"))
    for oldest, newest in PROVEN.values():
        assert "| {}.{} to {}.{} |".format(*oldest, *newest) in manual


@pytest.fixture
def example():
    """The names that `examples/custom_shortcut.py` defines, with its shortcut listed."""
    names = runpy.run_path(str(ROOT / "examples" / "custom_shortcut.py"))
    SHORTCUTS.append(names["RadiusShortcut"]())
    yield names
    SHORTCUTS.pop()


def test_the_example_shortcut_equals_the_plain_fit(example, rng):
    assert served(RadiusNeighborsRegressor(), over("radius", 3, 5, -1), fold(rng, "real")) == [0, 1]


def test_a_search_uses_the_example_shortcut(example):
    assert example["run_search"]().fits_saved == 15
