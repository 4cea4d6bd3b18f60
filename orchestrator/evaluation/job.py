"""What a worker receives (a job once, then batches of its tasks), and the events of running a task."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from orchestrator.evaluation.early_stopping import EarlyStoppingSplit
from orchestrator.evaluation.scoring import Scoring
from orchestrator.evaluation.threshold import ThresholdRule
from orchestrator.protocols import Params
from orchestrator.results.fingerprint import fingerprint
from orchestrator.results.records import FoldResult, Rows, Split

#: The fold number of the final fit.
REFIT = -1


@dataclass(frozen=True, eq=False)
class Dataset:
    """`X` and `y`. Jobs that hold the same instance have it sent to a worker only once."""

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
    fit_params: Params = field(default_factory=dict)
    #: The fit parameters of each step, or None when the estimator has to be fitted whole.
    step_params: Mapping[str, Params] | None = None
    #: Whether metadata routing produced `step_params`, which then hold only for the original steps.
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
    #: How the final fit chooses a cut-off, if it does.
    threshold: ThresholdRule | None = None


class Candidate(NamedTuple):
    """One set of hyperparameters to evaluate."""

    trial: int
    params: Params
    #: For each step, a number shared by exactly those candidates that agree up to and including that step.
    keys: tuple[int, ...]
    #: Smaller values of the last step's sub-model parameter, to be scored if they come free.
    sub_model_sizes: tuple[int, ...] = ()


class Task(NamedTuple):
    """Candidates to evaluate together on one fold. They differ only in parameters that shortcuts cover."""

    fold: int
    candidates: tuple[Candidate, ...]
    #: True: the candidates were grouped for a shortcut, which is used even if only one of them is left.
    #: None: they were not, so only a shortcut that helps a single candidate is used.
    #: False: no shortcut is used.
    shares: bool | None = None


class Batch(NamedTuple):
    """The tasks that one worker takes at once, all of one job."""

    job: int
    tasks: tuple[Task, ...]
    #: No further task is begun after this long; the rest go back to the scheduler.
    seconds: float
    #: Finished folds are reported before the first fit that begins after this long.
    report_every: float
    #: Whether to report before every fit, so that a crash or a timeout can be traced to one.
    report_each_fit: bool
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
    #: The seconds that these candidates' earlier steps took, which counts against their time limit.
    earlier_seconds: float = 0.0
    #: Whether its output is cached for later candidates too.
    cached: bool = False


class StepCached(NamedTuple):
    """Something was built for the cache. If that was slow, the scheduler keeps its users on one worker."""

    seconds: float


Event = FitStart | StepCached | FoldResult
