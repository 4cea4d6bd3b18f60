"""What orchestration itself costs: per report, per trial, per candidate, and in memory."""

import tempfile
import time
from functools import partial

import numpy as np
import psutil
from sklearn.base import BaseEstimator

from benchmarks.timing import measure
from orchestrator import Ray, SearchCV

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


def search_seconds(candidates, **settings):
    search = SearchCV(Trivial(), {"a": range(candidates)}, **{"cv": ONE_FOLD, "backend": "ray", **settings})
    started = time.perf_counter()
    search.fit(X, Y)
    return time.perf_counter() - started


def large_table(backend):
    table = np.ones((2**20, 128))
    search = SearchCV(Trivial(pause=0.6), {"a": [1, 2]}, backend=backend, refit=False)
    return lambda: search.fit(table, table[:, 0].copy()).result_.fold_scores.max()


def main():
    for backend in ("local", "ray"):
        timing = measure(partial(large_table, backend), 1)
        own = timing.answer / 2**20
        print(f"{backend}, a 1,024 MB table: {timing.megabytes:,.0f} MB in all, {own:,.0f} MB a worker's own")
    for backend in ("local", "ray"):
        run = partial(search_seconds, backend=backend)
        cold, fixed = run(1, n_jobs=-1), np.median([run(1) for _ in range(3)])
        print(f"{backend}, a search of one trivial fit: {cold:.2f} s cold, {fixed:.2f} s warm")
        # With a time limit every fit is announced, so that each takes one report.
        print(f"{backend}, one report: {run(1000, fit_timeout=60, n_jobs=1) - fixed:.2f} ms")
        for count in (10_000, 100_000):
            print(f"{backend}, {count:,} candidates: {1000 * (run(count) - fixed) / count:.3f} ms each")
    from ray import tune

    with tempfile.TemporaryDirectory() as folder:
        each_a_trial = Ray(callbacks=[tune.Callback()], log_dir=folder)
        seconds = search_seconds(1000, backend=each_a_trial, n_jobs=1)
        print(f"One Tune trial of one step: {seconds - fixed:.2f} ms")


if __name__ == "__main__":
    main()
