"""A user's folder: a sweep file with its own module, a table beside the folder, and things to keep home."""

from sklearn.datasets import load_wine

SWEEP = """
data: {path: ../tables/wine.csv, target: target}
cv: 3
scoring: accuracy
models:
  tree: {estimator: sklearn.tree.DecisionTreeClassifier, space: {max_depth: [1, 2, 3]}}
  own:
    estimator: gated.Gated
    searcher: random
    n_trials: 4
    space: {shrink: {low: 1e-3, high: 1e1, log: true}}
"""

GATED = """
import os

from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import RidgeClassifier

from parts.gate import pass_gate


class Gated(ClassifierMixin, BaseEstimator):
    def __init__(self, shrink=1.0):
        self.shrink = shrink

    def fit(self, X, y):
        pass_gate()
        self.model_ = RidgeClassifier(self.shrink).fit(X, y)
        self.classes_ = self.model_.classes_
        # The final model, on all rows, is a large file that does not compress.
        self.ballast_ = os.urandom(30 * 2**20 if len(X) == 178 else 0)
        return self

    def predict(self, X):
        return self.model_.predict(X)
"""

GATE = '''
import os, pathlib, time
import orchestrator


def pass_gate():
    """On a test cluster's node, say so in the GATE folder, and wait until that has a file named open."""
    if "GATE" in os.environ:
        assert "working_dir_files" in orchestrator.__file__, "This is not the code that was sent."
        gate = pathlib.Path(os.environ["GATE"])
        (gate / os.environ["NODE_NUMBER"]).touch()
        while not (gate / "open").exists():
            time.sleep(0.05)
'''


def make_project(root):
    """Write the files under `root`, and return the sweep file's path."""
    files = {
        "project/sweep.yaml": SWEEP,
        "project/gated.py": GATED,
        "project/parts/gate.py": GATE,
        "project/.gitignore": "*",
        "project/.env": "PASSWORD=hunter2",
        "project/unrelated.py": "",
        "tables/wine.csv": load_wine(as_frame=True).frame.to_csv(index=False),
    }
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root / "project/sweep.yaml"
