"""What a sweep consists of, in values that JSON can hold, and the names under which its parts are stored."""

from typing import TypedDict

from orchestrator.results.records import Direction

#: The summary that lists a folder's present data sets and models. Searches that it omits stay on disk.
ROSTER = "roster"
UNTUNED, HOLDOUT, NESTED = "untuned", "holdout", "nested"


class Enrolled(TypedDict):
    """One model on one data set."""

    #: The labels of the candidate that is the untuned estimator. None: that has a search of its own.
    own: dict[str, str] | None
    #: Why it failed, once that is known.
    error: str | None
    #: Which of HOLDOUT and NESTED have been stored.
    assessed: list[str]


class Roll(TypedDict):
    """One data set."""

    metric: str
    direction: Direction
    cv: str
    n_splits: int
    n_rows: int
    n_holdout: int
    n_outer: int
    #: Test rows per training row, over all folds.
    test_ratio: float
    notes: list[str]
    models: dict[str, Enrolled]


def key(*parts: str) -> str:
    """One name for a path of names, which may hold slashes themselves."""
    return "/".join(part.replace("%", "%25").replace("/", "%2F") for part in parts)


def baseline_key(dataset: str) -> str:
    """No model has the empty name."""
    return key(dataset, "", "baseline")
