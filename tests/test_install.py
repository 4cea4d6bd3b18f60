"""A plain install brings all that the product needs, and nothing more."""

import ast
import re
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).parent.parent
OURS = ("orchestrator", "searchers")
#: Imported only for a user's own model of that library, or only to see that Ray's extra is installed.
OPTIONAL = {"lightgbm", "xgboost", "aiohttp"}
#: Plotly imports it to show a figure in a notebook.
INDIRECT = {"nbformat"}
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
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    declared = set(map(name_of, project["dependencies"] + project["optional-dependencies"]["cluster"]))
    packages = set(imported_packages()) - {*OURS, *OPTIONAL, *sys.stdlib_module_names}
    assert declared == {DISTRIBUTIONS.get(package, package) for package in packages} | INDIRECT
