"""A loop that drives a study, and a smooth function to maximise."""

import math

from searchers import Float, Space

PLANE = Space({"x": Float(0, 1), "y": Float(1e-4, 1, log=True)})


def bowl(params):
    return -((params["x"] - 0.8) ** 2) - (math.log10(params["y"]) / 4 + 0.75) ** 2


def run(study, score, count, lag=3):
    """Ask until there are `count` proposals, telling each result `lag` proposals late."""
    while len(study.proposals) < count:
        if (late := len(study.proposals) - 1 - lag) >= 0:
            study.tell(late, score(study.proposals[late]))
        if study.ask() is None:
            break
    return study.proposals
