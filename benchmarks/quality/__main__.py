"""How soon we reach the score that other tuners end with, on equal cores, spaces and folds.

Runs go to a file as they end, and the same command takes up what is missing. Work goes seed by seed, so a
benchmark that is cut short is a whole one on fewer seeds. We get defaults and a time budget: as long as the
slowest peer took on that task and seed, not counting those that run on fewer seeds.
"""

import argparse
import multiprocessing
import os
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.quality import analysis, ours, peers, picture, runs
from benchmarks.quality.ours import ATHLETES, OURS, PUBLISHED
from benchmarks.quality.recordings import FOLDER
from benchmarks.quality.tasks import DEAR, SMALL, load

_DEAR_PEERS = ("Optuna", "FLAML")
_MAIN_PEERS = (*_DEAR_PEERS, "RandomizedSearchCV")


def parse():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("--runs", type=Path, default=FOLDER / "runs.jsonl", help="the file of runs")
    add(
        "--picture", type=Path, default=Path("docs/images/score-against-time.png"), help="where the plot goes"
    )
    add("--minutes", type=float, default=17, help="start no run after this long; 0 only analyses")
    add("--only", default="", help="run only tasks whose name holds this text")
    add("--trials", type=int, default=100, help="of each peer")
    add("--seeds", type=int, default=5, help="on the small tasks and the athletes")
    add("--dear-seeds", type=int, default=1, help="on the dear task, against Optuna and FLAML")
    add("--halving-seeds", type=int, default=3, help="of HalvingRandomSearchCV")
    add("--search-cv-seeds", type=int, default=1, help="of OptunaSearchCV")
    add("--bayes-seeds", type=int, default=1, help="of bayesian-optimization")
    add("--bayes-tasks", type=int, default=4, help="how many of the small tasks it runs on")
    return parser.parse_args()


def agenda(options):
    """Each (task, tuner, seed) in turn. The peers with fewer seeds come last."""
    for seed in range(options.seeds):
        yield from ((name, tuner, seed) for name in SMALL for tuner in (*_MAIN_PEERS, OURS))
        if "REFERENCE_DATA" in os.environ:
            yield from ((ATHLETES, searcher, seed) for searcher in PUBLISHED)
        if seed < options.dear_seeds:
            yield from ((name, tuner, seed) for name in DEAR for tuner in (*_DEAR_PEERS, OURS))
    for peer, seeds, names in (
        ("HalvingRandomSearchCV", options.halving_seeds, SMALL),
        ("OptunaSearchCV", options.search_cv_seeds, SMALL),
        ("bayesian-optimization", options.bayes_seeds, list(SMALL)[: options.bayes_tasks]),
    ):
        yield from ((name, peer, seed) for seed in range(min(seeds, options.seeds)) for name in names)


def perform(name, tuner, seed, done, pool, trials):
    if name == ATHLETES:
        steps = ours.run(ours.athletes(), seed, searcher=tuner, n_trials=PUBLISHED[tuner][0])
        return runs.make(name, tuner, seed, steps)
    if tuner != OURS:
        return runs.make(name, tuner, seed, pool.submit(peers.run, tuner, name, seed, trials).result())
    budget = max(done[key].seconds for peer in _MAIN_PEERS if (key := (name, peer, seed)) in done)
    return runs.make(name, tuner, seed, ours.run(load(name), seed, time_budget=budget), budget)


def compete(options):
    """The peers share one process and its warm workers. This one fits nothing, so our runs start cold."""
    deadline = time.monotonic() + 60 * options.minutes
    done = {run[:3]: run for run in runs.read(options.runs)}
    wanted = [key for key in agenda(options) if options.only in key[0] and key not in done]
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), initializer=peers.set_up) as pool:
        while wanted and time.monotonic() < deadline:
            key = wanted.pop(0)
            done[key] = run = perform(*key, done, pool, options.trials)
            runs.append(options.runs, run)
            print(*key, f"{run.best()[1]:.4f} in {run.seconds:.1f} s", sep=" | ", flush=True)
        pool.submit(peers.shut_down)
    print(f"\n{len(wanted)} runs are left. Cores: {os.cpu_count()}. Options: {vars(options)}")


def main():
    options = parse()
    compete(options)
    recorded = runs.read(options.runs)
    analysis.report(recorded)
    if contests := analysis.contests(recorded):
        picture.save(picture.draw(contests), options.picture)


if __name__ == "__main__":
    main()
