"""What a worker is given: a job once, and then tasks of it. And what happens as it runs them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from orchestrator.evaluation.early_stopping import EarlyStoppingSplit
from orchestrator.evaluation.scoring import Scoring
from orchestrator.results.fingerprint import fingerprint
from orchestrator.results.records import FoldResult, Rows, Split

#: The fold number of the final fit.
REFIT = -1


@dataclass(frozen=True, eq=False)
class Dataset:
    """Jobs that hold the same one have it shipped once."""

    X: Any
    y: Any

    @cached_property
    def fingerprints(self) -> dict[str, str]:
        return {"X": fingerprint(self.X), "y": fingerprint(self.y)}


@dataclass(frozen=True, eq=False)
class Job:
    """The part of a search that is the same for every candidate."""

    #: An unfitted clone.
    estimator: Any
    data: Dataset
    splits: Sequence[Split]
    scoring: Scoring
    fit_params: Mapping[str, Any] = field(default_factory=dict)
    #: The fit parameters of each step, or None when the estimator has to be fitted whole.
    step_params: Mapping[str, Mapping[str, Any]] | None = None
    #: Whether metadata routing shared out `step_params`, which then hold only for the original steps.
    routed: bool = False
    #: The rows of the final fit; None for all.
    refit_rows: Rows | None = None
    seed: int | None = None
    train_scores: bool = False
    #: Whether a failed fit or metric ends the search.
    raises: bool = False
    #: Whether an unseeded random step must be drawn anew for each candidate, as scikit-learn does.
    sklearn_compatible: bool = False
    shortcuts: bool = True
    early_stopping: EarlyStoppingSplit | None = None


class Candidate(NamedTuple):
    trial: int
    params: Mapping[str, Any]
    #: For each step, a number shared by exactly those candidates that agree up to and including that step.
    keys: tuple[int, ...]
    #: Smaller values of the last step's ladder, to be scored if they come free.
    sub_model_sizes: tuple[int, ...] = ()


class Task(NamedTuple):
    """Candidates that differ only along shortcuts' axes, on one fold."""

    fold: int
    candidates: tuple[Candidate, ...]
    #: True where the members were planned as sharers, even if one alone is left; False forbids sharing.
    shares: bool | None = None


class Batch(NamedTuple):
    """One worker's next stretch of work."""

    job: int
    tasks: tuple[Task, ...]
    #: No further task is begun after this long; the rest go back to the planner.
    seconds: float
    #: Finished folds are reported before the first fit that begins after this long.
    report_every: float
    #: Whether to report before every fit, so that a crash or a timeout can be pinned on one.
    careful: bool
    #: The job's seed, or for an unseeded job a draw from the caller's global generator.
    seed: int
    #: Whether it is a refit that has the machine to itself.
    all_threads: bool = False

    @property
    def is_refit(self) -> bool:
        return self.tasks[0].fold == REFIT


class FitStart(NamedTuple):
    """A fit is about to start."""

    fold: int
    trials: tuple[int, ...]
    #: What these candidates' earlier steps took, which counts against their time limit.
    spent: float = 0.0
    #: Whether what it makes is kept for later candidates too.
    lasting: bool = False


class StepCached(NamedTuple):
    """Something was built for the cache: the planner keeps its users together if that was dear."""

    seconds: float


Event = FitStart | StepCached | FoldResult
