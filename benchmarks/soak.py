"""Kills the driver of a stored search at random moments, and checks every resume.

Nothing that was stored may be lost, altered or fitted again, and each search must end as if uninterrupted.
The searches tune a pipeline whose earlier step and boosting rounds are shared, with and without a race.
"""

import argparse
import multiprocessing
import random
import sys
import tempfile
import time
from collections import Counter
from itertools import cycle, product
from pathlib import Path

from sklearn.datasets import load_diabetes
from sklearn.decomposition import PCA
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.model_selection import KFold
from sklearn.pipeline import Pipeline

from orchestrator import Float, Int, SearchCV, load
from orchestrator.scheduling.scheduler import Scheduler

KILLS_PER_SEARCH = 6
BACKENDS = ("ray", "inline", "local", "inline", "local")
GRID = {"pca__n_components": [3, 6, 9], "gb__n_estimators": [10, 25, 40], "gb__learning_rate": [0.01, 0.1, 1]}
RANGES = GRID | {"gb__n_estimators": Int(10, 40), "gb__learning_rate": Float(0.01, 1, log=True)}

processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(["orchestrator.search", "sklearn.ensemble", "optuna", "bayes_opt"])


def run_driver(settings, folder, backend, arrivals):
    """Run the search, and log each fold result that reaches the driver, whether or not it is needed."""
    deliver = Scheduler.deliver

    def logging_deliver(scheduler, lease, report):
        with arrivals.open("a") as file:
            file.writelines(f"{each.trial} {each.fold} {time.time()}\n" for each in report.results)
        deliver(scheduler, lease, report)

    Scheduler.deliver = logging_deliver
    pipeline = Pipeline([("pca", PCA()), ("gb", GradientBoostingRegressor(subsample=0.7))])
    space, cv = GRID if settings["searcher"] == "grid" else RANGES, KFold(5, shuffle=True)
    search = SearchCV(pipeline, space, n_trials=27, cv=cv, backend=backend, storage=folder, **settings)
    search.fit(*load_diabetes(return_X_y=True))


def run_and_kill(settings, folder, backend, kill_after=None, delay=0.0):
    """Run a driver, and kill it `delay` seconds after `kill_after` folds have arrived.

    Return the arrival time of each fold, and the time of the kill, or None if the driver had finished.
    """
    arrivals = folder.with_suffix(".arrivals")
    arrivals.write_text("")
    driver = processes.Process(target=run_driver, args=(settings, folder, backend, arrivals))
    driver.start()
    if kill_after is not None:
        while driver.is_alive() and arrivals.read_text().count("\n") < kill_after:
            time.sleep(0.01)
        time.sleep(delay)
        driver.kill()
    killed = time.time()
    driver.join()
    if driver.exitcode > 0:
        sys.exit(f"A driver failed: {settings}")
    lines = map(str.split, arrivals.read_text().split("\n")[:-1])
    return {(int(t), int(f)): float(when) for t, f, when in lines}, killed if driver.exitcode else None


def stored_folds(folder):
    rows = load(folder).folds.to_pylist() if (folder / "search.json").exists() else []
    return {(row["trial"], row["fold"]): row for row in rows}


def outcome(folder):
    result = load(folder)
    trials = {name: cells for name, cells in result.trials.to_pydict().items() if not name.endswith("_time")}
    folds = {key: row["test_score"] for key, row in stored_folds(folder).items()}
    return repr((trials, folds, result.stop_reason, result.best_trial))


def soak(settings, root, backends, rng):
    """Kill one search once on each of `backends`, then let it finish. Returns the counts."""
    reference, folder = root / "reference", root / "killed"
    run_and_kill(settings, reference, "inline")
    needed, kept, counts = stored_folds(reference).keys(), {}, Counter()
    for backend in [*backends, None]:
        if backend is None:
            arrived, killed = run_and_kill(settings, folder, "inline")
        else:
            folds_left = len(needed - kept.keys())
            kill_after = rng.randrange(-5, max(folds_left * 2 // 3, 1))  # Up to 0, it is killed as it starts.
            arrived, killed = run_and_kill(settings, folder, backend, kill_after, rng.uniform(0, 0.3))
        stored = stored_folds(folder)
        counts["lost or altered"] += sum(stored.get(key) != row for key, row in kept.items())
        counts["fitted again"] += len(arrived.keys() & kept.keys())
        if killed:
            counts[f"kills, {backend}"] += 1
            counts["folds found after kills"] += len(stored) - len(kept)
            missing = (arrived.keys() & needed) - stored.keys()
            counts["not stored within a second"] += sum(killed - arrived[key] > 1 for key in missing)
        # A fold that ran ahead of a race is left out of the result once its candidate is pruned.
        kept = {key: row for key, row in stored.items() if key in needed}
        if not killed:
            break
    counts["ended differently"] += outcome(folder) != outcome(reference)
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng, total, kills = random.Random(options.seed), Counter(), 0
    kinds = cycle(product([True, False], ["grid", "random", "gp", "tpe"]))
    while kills < options.kills:
        race, searcher = next(kinds)
        numbers = range(kills, min(kills + KILLS_PER_SEARCH, options.kills))
        backends = [BACKENDS[number % len(BACKENDS)] for number in numbers]
        settings = {"searcher": searcher, "race": race, "random_state": rng.randrange(1000)}
        with tempfile.TemporaryDirectory() as root:
            counts = soak(settings, Path(root), backends, rng)
        print(settings, dict(+counts), flush=True)
        total.update(counts, searches=1)
        kills = sum(total[f"kills, {backend}"] for backend in set(BACKENDS))
    print(*(f"{count:6} {name}" for name, count in sorted(total.items())), sep="\n")
    faults = ("lost or altered", "fitted again", "not stored within a second", "ended differently")
    sys.exit(any(total[name] for name in faults))


if __name__ == "__main__":
    main()
