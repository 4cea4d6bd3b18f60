"""What racing saves and what it loses: recorded candidates, replayed through the real race.

Random candidates are replayed in shuffled orders. A GP's or TPE's are replayed in their own order with the
folds shuffled, so the searcher cannot react to the race; `--live` measures that with real searches.
"""

import argparse
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import gmean

from benchmarks.quality.recordings import FOLDER, recording
from benchmarks.quality.tasks import FRESH, TUNED, load
from orchestrator import SearchCV
from orchestrator.results.records import SINGLE_METRIC, FoldResult, Split
from orchestrator.scheduling.race import Race, Trial, fold_order, in_time_order


class Replay(NamedTuple):
    #: Which folds of which candidates ran.
    ran: np.ndarray
    #: The best complete candidate's mean.
    best: float


def replay(scores, splits, adaptive=False):
    """Race the rows of `scores`. Candidate k knows the results up to k - 4 - k // 16, as in a search."""
    race, order = Race(splits, adaptive), fold_order(splits)
    ran, trials, told = np.zeros(scores.shape, bool), [], 0
    for number, row in enumerate(scores.tolist()):
        while told <= number - 4 - number // 16:
            if ran[told].all():
                race.add(trials[told].gains)
            told += 1
        folds = {fold: FoldResult(number, fold, "complete", {SINGLE_METRIC: row[fold]}, {}) for fold in order}
        trials.append(trial := Trial(number, {}, order, race.rule, folds))
        trial.read_folds(SINGLE_METRIC, 1, raced=True)
        ran[number, list(order[: len(trial.gains)])] = True
    return Replay(ran, scores[ran.all(axis=1)].mean(axis=1).max())


def standard_error(scores):
    """Of the best candidate's mean, over its folds."""
    return scores[scores.mean(axis=1).argmax()].std(ddof=1) / np.sqrt(scores.shape[1])


def figures(recorded, splits, adaptive, runs):
    """The mean savings and losses. `recorded` holds the scores and the seconds, each by candidate and fold.

    Folds are shuffled too where their order means nothing, so that no result depends on a lucky first fold.
    """
    rng, rows = np.random.default_rng(0), []
    keep_folds = in_time_order(splits) or len(splits[0].test) == 1
    for _ in range(runs):
        shuffled = recorded if adaptive else recorded[:, rng.permutation(recorded.shape[1])]
        scores, seconds = shuffled if keep_folds else shuffled[:, :, rng.permutation(len(splits))]
        ran, best = replay(scores, splits, adaptive)
        loss = scores.mean(axis=1).max() - best
        rows.append((seconds[ran].sum(), ran.sum(), loss < 1e-12, loss / (standard_error(scores) or 1)))
    spent, fits, same, loss = np.mean(rows, axis=0)
    return {
        "less CPU": recorded[1].sum() / spent,
        "fewer fits": recorded[1].size / fits,
        "same": same,
        "loss": loss,
    }


def splits_of(name):
    return [Split(*pair) for pair in load(name).splits]


def live(name, seeds):
    """Default searches with and without the race: the fits saved, and the score lost in standard errors."""
    task, fits, best = load(name), np.empty((seeds, 2)), np.empty((seeds, 2))
    for seed, raced in np.ndindex(seeds, 2):
        settings = {"scoring": task.scoring, "cv": task.splits, "race": bool(raced), "random_state": seed}
        search = SearchCV(task.model, task.space, backend="inline", **settings).fit(task.X, task.y)
        fits[seed, raced], best[seed, raced] = len(search.result_.folds), search.best_score_
    folds = [search.cv_results_[f"split{k}_test_score"][search.best_index_] for k in range(len(task.splits))]
    loss = (best[:, 0] - best[:, 1]) / standard_error(np.array([folds]))
    return {
        "fewer fits": fits[:, 0].sum() / fits[:, 1].sum(),
        "loss": loss.mean(),
        "+-": pd.Series(loss).sem(),
    }


def show(title, rows):
    table = pd.DataFrame(rows).T
    table.loc["all"] = {
        c: gmean(table[c]) if c in ("less CPU", "fewer fits") else table[c].mean() for c in table
    }
    print(f"\n{title}\n{table.round(3).to_string()}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", default=FOLDER, help="where recordings are kept")
    parser.add_argument("--runs", type=int, default=100, help="replays of each task")
    parser.add_argument("--seed", type=int, default=1, help="of the candidates; the rule was tuned on 0")
    parser.add_argument("--searcher", default="random", choices=["random", "gp", "tpe"])
    parser.add_argument("--live", type=int, metavar="SEEDS", help="run real default searches instead")
    options = parser.parse_args()
    print("same: the share of runs whose winner is as good as without a race")
    print("loss: the mean score lost, in standard errors of the winner's mean")
    for title, names in {"Tasks that the rule was tuned to": TUNED, "Fresh tasks": FRESH}.items():
        rows = {}
        for name in names:
            if options.live:
                rows[name] = live(name, options.live)
            else:
                recorded = recording(options.folder, name, options.searcher, options.seed)
                rows[name] = figures(recorded, splits_of(name), options.searcher != "random", options.runs)
        show(title, rows)


if __name__ == "__main__":
    main()
