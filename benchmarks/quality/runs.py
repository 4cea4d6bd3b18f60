"""The file of runs: one JSON line each, added as it ends."""

import json
from math import inf, isfinite
from typing import NamedTuple


class Run(NamedTuple):
    task: str
    tuner: str
    seed: int
    #: How long the tuner was given, or took.
    seconds: float
    #: (seconds, CV score, parameters) for each candidate that was scored on every fold, in order of time.
    steps: list

    def best(self, by=inf):
        """The best step after that many seconds, or None if there is none yet."""
        return max((step for step in self.steps if step[0] <= by), key=lambda step: step[1], default=None)

    def time_to(self, score):
        return next((step[0] for step in self.steps if step[1] >= score - 1e-12), inf)


def make(task, tuner, seed, steps, seconds=None):
    steps = sorted(steps, key=lambda step: step[0])
    return Run(task, tuner, seed, seconds or steps[-1][0], [step for step in steps if isfinite(step[1])])


def read(path):
    return [Run(**json.loads(line)) for line in path.read_text().splitlines()] if path.exists() else []


def append(path, run):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.write(json.dumps(run._asdict(), default=lambda number: number.item()) + "\n")
