"""The figures that a file of runs gives, however far it has got."""

from collections import defaultdict
from math import inf
from statistics import median, median_low
from typing import NamedTuple

import pandas as pd
from scipy.stats import gmean

from benchmarks.quality.ours import ATHLETES, OURS, PUBLISHED
from benchmarks.quality.tasks import load


class Contest(NamedTuple):
    """One task's runs by tuner."""

    name: str
    runs: dict

    def score(self, tuner):
        return median(run.best()[1] for run in self.runs[tuner])

    def seconds(self, tuner):
        return median(run.seconds for run in self.runs[tuner])

    def time_to(self, tuner, score):
        """When half of the runs had reached a score; infinite if fewer did."""
        return median_low(run.time_to(score) for run in self.runs[tuner])

    @property
    def strongest(self):
        """The peer with the highest median score; of equals, the quickest."""
        peers = [tuner for tuner in self.runs if tuner != OURS]
        return max(peers, key=lambda peer: (round(self.score(peer), 12), -self.seconds(peer)))


def contests(runs):
    """Only seeds on which we have run count, so that a round that was cut short favours nobody."""
    done = {(run.task, run.seed) for run in runs if run.tuner == OURS}
    tasks = defaultdict(lambda: defaultdict(list))
    for run in runs:
        if (run.task, run.seed) in done:
            tasks[run.task][run.tuner].append(run)
    return [Contest(name, dict(by_tuner)) for name, by_tuner in tasks.items()]


def speed(contest, peer):
    """After a miss, the ratios use the time that we were given, and so are upper bounds."""
    target, runs = contest.score(peer), contest.runs[OURS]
    ours, first = contest.time_to(OURS, target), contest.time_to(peer, target)
    charged = contest.seconds(OURS) if ours == inf else ours
    return {
        "peer": f"{peer} ({len(contest.runs[peer])})",
        "score": target,
        "peer, all s": contest.seconds(peer),
        "peer, first s": first,
        "ours s": "MISS" if ours == inf else round(ours, 2),
        "reached": f"{sum(run.time_to(target) < inf for run in runs)}/{len(runs)}",
        "x all": contest.seconds(peer) / charged,
        "x first": first / charged,
    }


def held_out(contest, peer):
    """Each run's best candidate at the time when the first of the two tuners stops, refitted."""
    task, limit = load(contest.name), min(contest.seconds(peer), contest.seconds(OURS))

    def scores(tuner):
        # A run that has named no candidate yet is credited with its first.
        steps = [run.best(limit) or run.steps[0] for run in contest.runs[tuner]]
        return pd.Series([task.score(step[2], (task.X, task.y), task.held_out) for step in steps])

    ours, theirs = scores(OURS), scores(peer)
    return {
        "peer": peer,
        "at s": limit,
        "peer's": theirs.mean(),
        "ours": ours.mean(),
        "lead %": 100 * (ours.mean() - theirs.mean()) / abs(theirs.mean()),
        "+- %": 100 * (ours.sem() ** 2 + theirs.sem() ** 2) ** 0.5 / abs(theirs.mean()),
    }


def _show(title, rows):
    table = pd.DataFrame.from_dict(rows, orient="index")
    print(f"\n{title}\n{table.to_string(float_format='{:.4g}'.format)}")
    return table


def _against(label, pairs):
    title = f"Time to the median score of {label} (its seeds).\n"
    title += "x all, x first: its time for all trials, and to first reach that score, divided by ours"
    table = _show(title, {contest.name: speed(contest, peer) for contest, peer in pairs})
    missed = table["ours s"] == "MISS"
    for column in ("x all", "x first"):
        print(f"Geometric mean, {column}: {'at most ' * int(missed.any())}{gmean(table[column]):.2f}")
    print(f"Missed on {missed.sum()} of {len(table)} tasks; a miss is charged the time that we were given.")
    title = f"Mean held-out score at equal time, against {label}"
    lead = _show(title, {contest.name: held_out(contest, peer) for contest, peer in pairs})["lead %"]
    print(
        f"Mean lead {lead.mean():.2f}% +- {lead.sem():.2f};",
        f"ahead on {(lead > 0).sum()}, behind on {(lead < 0).sum()}.",
    )


def _summary(contest, tuner):
    return f"{contest.score(tuner):.4f} {contest.seconds(tuner):.1f}s ({len(contest.runs[tuner])})"


def report(runs):
    if every := contests(runs):
        rows = {each.name: {tuner: _summary(each, tuner) for tuner in each.runs} for each in every}
        _show("Median best CV score, median seconds (seeds)", rows)
        _against("the strongest peer", [(each, each.strongest) for each in every])
        _against("Optuna", [(each, "Optuna") for each in every])
    rows = {}
    for searcher, (trials, published) in PUBLISHED.items():
        if scores := [run.best()[1] for run in runs if (run.task, run.tuner) == (ATHLETES, searcher)]:
            rows[searcher] = {
                "trials": trials,
                "seeds": len(scores),
                "median": median(scores),
                "published": published,
            }
    if rows:
        _show("Athletes", rows)
