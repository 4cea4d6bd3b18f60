"""How busy Tune keeps 12 logical CPUs. The fits sleep, so a machine with fewer cores will do."""

import os
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin

from orchestrator import Float, Ray, SearchCV, nested_cv, sweep
from orchestrator.executors.tune.local_ray import LocalRay

CPUS = 12
X, Y = np.arange(200.0).reshape(100, 2), np.arange(100.0)
SPACE = {"a": Float(0, 1), "b": Float(0, 1)}


class Sleeper(RegressorMixin, BaseEstimator):
    """A fit takes 0.5 to 1.5 times `seconds`. The scores form a bowl, with noise from fold to fold."""

    def __init__(self, a=0.5, b=0.5, seconds=1.0):
        self.a, self.b, self.seconds = a, b, seconds

    def fit(self, X, y):
        rng = np.random.default_rng([int(1e6 * self.a), int(1e6 * self.b), int(y.sum())])
        started = time.time()
        time.sleep(self.seconds * rng.uniform(0.5, 1.5))
        with open(os.environ["FITS_LOG"], "a") as log:
            print(started, time.time(), file=log)
        self.error_ = 10 * np.hypot(self.a - 0.3, self.b - 0.7) + rng.normal(3, 0.3)
        return self

    def predict(self, X):
        return X[:, 0] / 2 + self.error_


def raced_gp(backend):
    return [SearchCV(Sleeper(), SPACE, n_trials=400, random_state=0, backend=backend).fit(X, Y)]


def nested(backend):
    search = SearchCV(Sleeper(), SPACE, n_trials=60, random_state=0)
    result = nested_cv(search, X, Y, backend=backend)
    return [*result.searches, result.search]


def sweep_of_nine(backend):
    models = {
        f"{searcher} {seconds}": SearchCV(Sleeper(seconds=seconds), SPACE, searcher=searcher, n_trials=40)
        for searcher in ("random", "gp", "tpe")
        for seconds in (0.3, 1, 2)
    }
    return sweep(models, X, Y, random_state=0, backend=backend).searches.values()


def measure(job, backend, log):
    """Every fit counts as busy. Those of a candidate that a race had pruned meanwhile are not kept."""
    log.write_text("")
    started = time.time()
    folds = pd.concat([search.result_.folds.to_pandas() for search in job(backend)])
    whole, fits = time.time() - started, np.loadtxt(log)
    busy, kept = np.diff(fits).sum() / CPUS, (folds["finished"] - folds["started"]).sum() / CPUS
    span = np.ptp(fits)
    print(
        f"{job.__name__}: from the first fit to the last {busy / span:.0%} busy, and {kept / span:.0%} "
        f"on folds that were kept; {busy / whole:.0%} busy over the whole call of {whole:.0f} s",
        flush=True,
    )


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.environ["FITS_LOG"] = str(log := Path(folder) / "fits")
        local = LocalRay(CPUS)
        try:
            os.environ.update(local.credentials, RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")
            for job in (raced_gp, nested, sweep_of_nine):
                measure(job, Ray(local.wait_for_address()), log)
        finally:
            local.stop()


if __name__ == "__main__":
    main()
