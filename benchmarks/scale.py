"""What orchestration itself costs on Ray: per report, per candidate, and in memory."""

import time

import numpy as np
import psutil
from sklearn.base import BaseEstimator

from benchmarks.timing import measure
from orchestrator import SearchCV

X, Y = np.zeros((10, 1)), np.zeros(10)
ONE_FOLD = [(np.arange(5), np.arange(5, 10))]


class Trivial(BaseEstimator):
    def __init__(self, a=0, pause=0.0):
        self.a, self.pause = a, pause

    def fit(self, X, y):
        if self.pause:
            time.sleep(self.pause)
        self.bytes_ = psutil.Process().memory_full_info().uss if self.pause else 0
        return self

    def score(self, X, y):
        return self.bytes_


def seconds(candidates, **settings):
    search = SearchCV(Trivial(), {"a": range(candidates)}, **{"cv": ONE_FOLD, "backend": "ray", **settings})
    started = time.perf_counter()
    search.fit(X, Y)
    return time.perf_counter() - started


def large_table():
    table = np.ones((2**20, 128))
    search = SearchCV(Trivial(pause=0.6), {"a": [1, 2]}, backend="ray", refit=False)
    return lambda: search.fit(table, table[:, 0].copy()).result_.fold_scores.max()


def main():
    timing = measure(large_table, 1)
    own = timing.answer / 2**20
    print(f"A 1,024 MB table: {timing.megabytes:,.0f} MB in all, of which each worker's own {own:,.0f} MB")
    print(f"A search of one trivial fit: Ray cold {seconds(1):.2f} s, ", end="")
    print(f"warm {(fixed := np.median([seconds(1) for _ in range(3)])):.2f} s")
    # With a time limit every fit is announced, so that each takes one of Tune's steps.
    print(f"One of Tune's steps: {(seconds(1000, fit_timeout=60, n_jobs=1) - fixed):.2f} ms")
    for count in (10_000, 100_000):
        print(f"{count:,} trivial candidates, one fold: {1000 * seconds(count) / count:.3f} ms each")
    print(f"10,000 trivial candidates, five folds: {seconds(10_000, cv=5) / 10:.3f} ms each")


if __name__ == "__main__":
    main()
