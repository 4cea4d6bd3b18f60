"""What a search records: its splits, each fold's result, each trial's outcome, and its metadata.

Tables, summaries, plots and resumed searches are all derived from these.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from orchestrator.results import versions

Status = Literal["complete", "pruned", "failed", "timeout"]
Direction = Literal["maximize", "minimize"]
Rows = NDArray[np.intp]

#: The name of the only metric, when there is just one.
SINGLE_METRIC = "score"
#: From a field's name in format 1 to its present one.
_RENAMED_FIELDS = {"failures_count": "sklearn_compatible"}


def sign_of(direction: Direction) -> int:
    """The factor that turns a score into a gain. Searching, racing and ranking all work on gains."""
    return 1 if direction == "maximize" else -1


class Split(NamedTuple):
    """Row positions of one fold."""

    #: The training rows, or a count n for "each of the first n rows that is not tested", which keeps
    #: leave-one-out linear in memory.
    rows: Rows | int
    test: Rows

    @property
    def train(self) -> Rows:
        return np.delete(np.arange(self.rows), self.test) if isinstance(self.rows, int) else self.rows

    @property
    def n_train(self) -> int:
        return self.rows - len(self.test) if isinstance(self.rows, int) else len(self.rows)


class FoldPredictions(NamedTuple):
    """A model's out-of-fold predictions."""

    #: By the method that gave them, such as "predict" or "predict_proba".
    responses: Mapping[str, np.ndarray]
    #: The classes that a classifier saw, in the order of its probabilities; otherwise None.
    classes: np.ndarray | None


class Rounds(NamedTuple):
    """Where early stopping ended a booster, and how to set an estimator to end there by itself."""

    number: int
    #: The parameter that takes the number, such as "model__n_estimators".
    parameter: str
    #: Other parameters, which turn the booster's own early stopping off.
    settings: Mapping[str, Any]

    def within(self, step: str) -> "Rounds":
        """The same, by the names that the parameters have in an estimator that holds this one as `step`."""
        settings = {f"{step}__{name}": value for name, value in self.settings.items()}
        return Rounds(self.number, f"{step}__{self.parameter}", settings)


class FoldResult(NamedTuple):
    """One candidate fitted and scored on one fold."""

    trial: int
    fold: int
    #: complete, failed or timeout. A fold whose fit succeeded is complete even where a metric failed.
    status: Status
    #: Scores by metric. A metric that failed is absent.
    test: Mapping[str, float]
    train: Mapping[str, float]
    #: What the candidate would take on its own to fit, and to score the test rows, shared work included.
    fit_time: float = 0.0
    score_time: float = 0.0
    #: Why the fit or a metric failed: the cause on the first line, then any traceback.
    error: str | None = None
    node: str = ""
    pid: int = 0
    #: Seconds since the epoch, between which the worker was busy with this fold.
    started: float = 0.0
    finished: float = 0.0
    #: How many estimator and pipeline-step fits shared work made unnecessary.
    saved: int = 0
    #: The share of the fold's training rows that the fit saw.
    row_share: float = 1.0
    #: What the model predicted for the fold's test rows, where the search needs more than scores.
    predictions: FoldPredictions | None = None
    #: By size, the test scores of smaller models that this fit also gave, such as a smaller forest.
    sub_model_scores: Mapping[int, Mapping[str, float]] | None = None
    #: Whether the fit crashed its worker or ran out of time. The candidate's other folds are then not tried.
    lost_worker: bool = False
    #: The rounds that were scored, if early stopping chose them.
    rounds: Rounds | None = None


class TrialOutcome(NamedTuple):
    """How a candidate ended."""

    trial: int
    status: Status
    #: How many folds count, in the race's order. Any others had already run when the trial was pruned.
    n_folds: int
    #: Scores over all out-of-fold predictions, where those replace the mean over folds.
    pooled: Mapping[str, float] | None = None


@dataclass(frozen=True)
class SearchMetadata:
    """What a search was and how it ended, in values that JSON can hold. Users see it as `result.about`."""

    #: The estimator, searcher and splitter, as text.
    estimator: str
    searcher: str
    cv: str
    n_splits: int
    n_samples: int
    #: What each parameter could take; see `parameters.axes_of`.
    axes: Mapping[str, Mapping[str, Any]]
    #: The metrics' names in the tables.
    metrics: tuple[str, ...] = (SINGLE_METRIC,)
    #: The one that decides which candidate is best, and what to call it in prose.
    metric: str = SINGLE_METRIC
    metric_label: str = SINGLE_METRIC
    direction: Direction = "maximize"
    train_scores: bool = False
    #: Whether a score is computed over all out-of-fold predictions, instead of as the mean over folds.
    pooled: bool = False
    #: The order in which a race reads the folds; empty when there is no race.
    race_order: Sequence[int] = ()
    random_state: int | None = None
    #: What stands for the score of a failed fold.
    error_score: float = float("nan")
    #: Whether `error_score` counts in a candidate's mean, as in scikit-learn.
    sklearn_compatible: bool = False
    #: The trial that was chosen; None leaves it to the best score.
    chosen: int | None = None
    #: exhausted, n_trials, time_budget, patience, target_score, interrupted, error, or unfinished.
    stop_reason: str = "unfinished"
    #: How many trials count, or None for all. Later ones had already run when a stopping rule was met.
    n_kept: int | None = None
    #: Seconds spent searching, earlier runs of a resumed search included.
    elapsed: float = 0.0
    #: The budget that ended the search, if one did.
    time_budget: float | None = None
    backend: str = "inline"
    #: Each distinct warning, and how often it was given.
    warnings: Mapping[str, int] = field(default_factory=dict)
    libraries: Mapping[str, str] = field(default_factory=versions.libraries)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A search inside a stored model of format 1 has another name for `sklearn_compatible`."""
        vars(self).update({_RENAMED_FIELDS.get(name, name): value for name, value in state.items()})

    @property
    def library_versions(self) -> str:
        return ", ".join(f"{name} {version}" for name, version in self.libraries.items())

    def with_metrics(self, found: Collection[str]) -> "SearchMetadata":
        """Add the metrics that a scorer returned. Until a callable has returned any, `"score"` stands in."""
        if all(name in self.metrics for name in found):
            return self
        known = [name for name in self.metrics if name != SINGLE_METRIC or name in found]
        metrics = tuple(dict.fromkeys([*known, *found]))
        metric = next(name for name in (self.metric, self.metric_label, *metrics) if name in metrics)
        return replace(self, metrics=metrics, metric=metric, metric_label=metric)


# The names under which the pickles of release 0.1.0 look for these classes.
About, Verdict = SearchMetadata, TrialOutcome
