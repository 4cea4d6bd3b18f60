"""A search as data: the problem, the strategy, the stopping rules and how to choose."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from orchestrator.evaluation.context import WarningCounts
from orchestrator.evaluation.job import Job
from orchestrator.results.records import SearchMetadata
from orchestrator.results.result import Result
from searchers import Problem, Searcher


@dataclass(frozen=True)
class Budget:
    """When a search stops. None sets no limit."""

    n_trials: int | None = None
    seconds: float | None = None
    #: Stop after this many candidates in a row that did not beat the best.
    patience: int | None = None
    target_score: float | None = None

    @property
    def may_stop_early(self) -> bool:
        return (self.seconds, self.patience, self.target_score) != (None, None, None)


@dataclass(frozen=True)
class Plan:
    """All that is needed to run one search. Every call is turned into one or more of these."""

    job: Job
    problem: Problem
    searcher: Searcher
    about: SearchMetadata
    budget: Budget = Budget()
    #: Candidate k is proposed and raced knowing the results up to k - window. None: small, and growing.
    window: int | None = None
    #: Picks the row to refit; None takes the best score.
    choose: Callable[[Result], int] | None = None
    refit: bool = False
    #: Seconds after which one fit on one fold is ended.
    fit_timeout: float | None = None
    #: For a companion plan, such as a model's untuned run in a sweep, the name of the plan that it adds
    #: to; "" for a baseline. None for a plan whose winner can be the call's.
    accompanies: str | None = None
    #: For a sweep's time budget: a guess of one fit's cost beside other plans', and on how many held-out
    #: rows the refitted model will be scored.
    cost: float = 0.0
    held_out: int = 0
    #: Where the search is stored within a run, and what must be equal for it to resume there.
    name: str = ""
    identity: Callable[[], Mapping[str, str]] = dict

    @property
    def deciding(self) -> bool:
        """Whether its winner can be the call's."""
        return self.accompanies is None


class SearchOutcome(NamedTuple):
    """What running a plan gives back."""

    result: Result
    warned: WarningCounts
    #: The refitted winner, if there is one.
    model: Any = None
    refit_time: float = 0.0
    #: What ended the search early, or made its final fit fail.
    error: BaseException | None = None
    #: Whether that error ended the whole run, as Ctrl-C or a lost cluster does, and not this search alone.
    ended_all: bool = False
