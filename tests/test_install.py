"""A plain install brings all that the product needs, and nothing more."""

import ast
import json
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
OURS = ("orchestrator", "searchers")
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
#: Imported only for a user's own model of that library.
OPTIONAL = {"lightgbm", "xgboost"}
DISTRIBUTIONS = {"bayes_opt": "bayesian-optimization", "ruamel": "ruamel.yaml", "sklearn": "scikit-learn"}


def imported_packages():
    for path in (path for package in OURS for path in (ROOT / package).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


def name_of(requirement):
    return re.match(r"[\w.-]+", requirement)[0]


def test_the_declared_dependencies_are_the_imported_ones():
    declared = set(map(name_of, PROJECT["dependencies"]))
    packages = set(imported_packages()) - {*OURS, *OPTIONAL, *sys.stdlib_module_names}
    assert declared == {DISTRIBUTIONS.get(package, package) for package in packages}


def test_each_dependency_has_a_lower_bound_and_no_other():
    bounded = [PROJECT["requires-python"], *PROJECT["dependencies"]]
    assert [each for each in bounded if not re.fullmatch(r"[^<>=~!]*>=[\d.]+", each)] == []


@pytest.mark.posix
def test_the_lowest_environment_pins_every_lower_bound(tmp_path):
    for name in ("Makefile", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)
    subprocess.run(["make", "--silent", "build/lowest.txt"], cwd=tmp_path, check=True)
    extras = [each for extra in PROJECT["optional-dependencies"].values() for each in extra]
    expected = [each.replace(">=", "==") for each in PROJECT["dependencies"] + extras if ">=" in each]
    assert (tmp_path / "build/lowest.txt").read_text(encoding="utf-8").splitlines() == expected


@pytest.fixture(scope="module")
def errors_without_nbformat():
    """The `ImportError` of each way to display a figure, in a process that lacks nbformat."""
    code = """
import json
import sys
sys.modules["nbformat"] = None
import plotly.io
from orchestrator import plots
plotly.io.renderers.default = "plotly_mimetype"
figure = plots.before_after([0.1, 0.2], [0.3, 0.4])
errors = {}
for method in ("show", "_ipython_display_"):
    try:
        getattr(figure, method)()
    except ImportError as error:
        errors[method] = str(error)
print(json.dumps(errors))
"""
    return json.loads(subprocess.check_output([sys.executable, "-c", code], text=True))


@pytest.mark.parametrize("method", ["show", "_ipython_display_"])
def test_a_figure_in_a_notebook_names_the_missing_extra(method, errors_without_nbformat):
    assert "`notebook` extra" in errors_without_nbformat[method]


def test_the_notebook_extra_brings_nbformat():
    assert "nbformat" in map(name_of, PROJECT["optional-dependencies"]["notebook"])
