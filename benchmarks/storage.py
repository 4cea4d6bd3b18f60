"""What `storage=` adds to a search of quick candidates, in the driver's CPU time, all threads counted."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.datasets import load_iris
from sklearn.tree import DecisionTreeClassifier

from orchestrator import SearchCV, load


class Nothing(BaseEstimator):
    def __init__(self, random_state=0):
        self.random_state = random_state

    def fit(self, X, y):
        return self

    def score(self, X, y):
        return np.sin(self.random_state + X[0, 0])


#: A real model that is about as quick as any, and one that does nothing, where storage costs the most.
MODELS = {"tree": DecisionTreeClassifier(), "nothing": Nothing()}


def cpu_seconds(call):
    start = time.process_time()
    call()
    return time.process_time() - start


def search(model, candidates, folds, storage):
    space = {"random_state": np.arange(candidates).tolist()}
    return SearchCV(MODELS[model], space, cv=folds, backend="inline", storage=storage).fit(
        *load_iris(return_X_y=True)
    )


def measure(model, candidates, folds, repeats):
    plain, stored = [], []
    with tempfile.TemporaryDirectory() as root:
        for repeat in range(repeats):
            folder = Path(root, str(repeat))
            plain.append(cpu_seconds(lambda: search(model, candidates, folds, None)))
            stored.append(cpu_seconds(lambda folder=folder: search(model, candidates, folds, folder)))
        sizes = [path.stat().st_size for path in folder.rglob("*") if path.is_file()]
        loading = cpu_seconds(lambda: load(folder).trials)
        again = cpu_seconds(lambda: search(model, candidates, folds, folder))
    print(
        f"{candidates:,} x {folds} folds of {model}: {min(plain):.1f} s, stored {min(stored):.1f} s "
        f"({min(stored) / min(plain) - 1:+.1%}); {len(sizes)} files, {sum(sizes) / 1e6:.1f} MB; "
        f"load {loading:.1f} s; the same call again {again:.1f} s",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--candidates", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--model", choices=MODELS, default="tree")
    parser.add_argument("--folds", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=1, help="the quickest counts")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        search(options.model, 2, options.folds, folder)  # Imports are not what is measured.
    for candidates in options.candidates:
        measure(options.model, candidates, options.folds, options.repeats)


if __name__ == "__main__":
    main()
