"""A user's folder with a table, a module and a sweep file, and ways to run the commands in it."""

import subprocess
import sys
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest
from click.testing import CliRunner
from sklearn.datasets import load_wine

from orchestrator.cli import main

MODULE = '''
import os, time
from sklearn.tree import DecisionTreeClassifier

class Tree(DecisionTreeClassifier):
    """Notes each fit. While there is a file called hold, the deepest trees wait."""

    def fit(self, X, y, check_input=True):
        while self.max_depth == 6 and os.path.exists("hold"):
            open("waiting", "w").close()
            time.sleep(0.05)
        with open("fits", "a") as log:
            print(self.max_depth, file=log)
        return super().fit(X, y)
'''
SWEEP = """
data: {path: wine.csv, target: kind}
cv: 3
models:
  "=own": {estimator: own_trees.Tree, params: {max_depth: 1}, space: {max_depth: [1, 2, 3]}}
"""
MORE = "  svm: {estimator: sklearn.svm.SVC, preprocess: true, space: {C: [1, 10]}}\n"
BAD = "  bad: {estimator: sklearn.svm.SVC, params: {kernel: rfb}, space: {C: [1]}}\n"


@contextmanager
def working_in(folder):
    """Run commands in `folder`, and forget the user's module afterwards."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setattr(sys, "path", list(sys.path))
        yield folder
    sys.modules.pop("own_trees", None)


def write_project(folder):
    wine = load_wine(as_frame=True)
    table = wine.data.iloc[:, :4].assign(kind=wine.target.map({0: "dry", 1: "süß", 2: "red"}))
    table.rename_axis("id").to_csv(folder / "wine.csv")
    (folder / "own_trees.py").write_text(MODULE)
    (folder / "sweep.yaml").write_text(SWEEP)


def call(line, code=0):
    # Click 8.1 mixes the two streams unless told not to.
    runner = CliRunner(mix_stderr=False) if hasattr(CliRunner(), "mix_stderr") else CliRunner()
    result = runner.invoke(main, line.split(), prog_name="orchestrator", catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def run(sweep=SWEEP, more="", code=0):
    Path("sweep.yaml").write_text(sweep)
    return call(f"run sweep.yaml --out out --inline {more}", code)


def start(line, **settings):
    command = [sys.executable, "-P", "-m", "orchestrator", *line.split()]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **settings)


def fits():
    return Counter(Path("fits").read_text().split())
