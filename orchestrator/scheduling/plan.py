"""A search as data: the problem, the strategy, the stopping rules and how to choose."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from orchestrator.evaluation.context import WarningCounts
from orchestrator.evaluation.job import Job
from orchestrator.results.records import FoldResult, SearchMetadata
from orchestrator.results.result import Result
from searchers import Choice, Params, Problem, Searcher, Space, Study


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
    #: Some plans of a sweep only add figures to another, as a model's untuned run does to its search. This is
    #: the name of that other plan. It is "" for a dummy baseline, which belongs to no model, and None for a
    #: model's own search.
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
        """Whether this plan's best candidate may become the winner of the whole call."""
        return self.accompanies is None

    @property
    def threshold_fits(self) -> int:
        """How many fits the choice of a cut-off adds to the refit."""
        return len(self.job.splits) if self.job.threshold else 0


def is_worth_retrying(stored: FoldResult, plan: Plan) -> bool:
    """Whether a resume fits a fold again: an error or a crash may have passed, and a limit may be higher."""
    if stored.status == "timeout":
        limit = re.search(r"fit_timeout=(\S+)", stored.error or "")  # Only the message holds it.
        return plan.fit_timeout is None or (
            limit is not None and float(f"{plan.fit_timeout:g}") > float(limit[1])
        )
    if stored.status == "failed":
        return True
    return stored.error is not None and plan.about.with_metrics(stored.test).metric not in stored.test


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


class ListedCandidates(Searcher):
    """Proposes the given candidates in order."""

    adaptive: ClassVar[bool] = False

    def __init__(self, candidates: Sequence[Params]) -> None:
        self.candidates = candidates

    def problem(self) -> Problem:
        """A space that holds just these candidates, from which a resume takes their values.

        A space needs a parameter and a candidate need not have one, hence the last alternative.
        """
        points = [{name: Choice([value]) for name, value in each.items()} for each in self.candidates]
        return Problem(Space([*points, {"unused": [None]}]), seed=0)

    def start(self, problem: Problem) -> Study:
        return _ListedStudy(self, problem)

    def propose(self, study: Study) -> Params | None:
        return self.candidates[len(study.proposals)] if len(study.proposals) < len(self.candidates) else None

    def __repr__(self) -> str:
        return f"{len(self.candidates)} listed candidates"


class _ListedStudy(Study):
    """Unlike an ordinary study, it lets a candidate be proposed twice."""

    searcher: ListedCandidates

    @property
    def size(self) -> int:
        return len(self.searcher.candidates)

    def ask(self) -> Params | None:
        if (params := self.searcher.propose(self)) is not None:
            self.replay(params)
        return params

    def replay(self, params: Mapping[str, Any]) -> None:
        self.proposals.append(dict(params))
