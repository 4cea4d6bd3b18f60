"""The settings of a call, in the one form that every lower layer reads."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from math import nan
from numbers import Real
from typing import Any, NamedTuple

from sklearn.model_selection import ParameterGrid, ParameterSampler

from orchestrator.evaluation.early_stopping import EarlyStopping
from orchestrator.executors.options import Options, Ray, check_positive
from orchestrator.protocols import CV, Estimator, Params
from orchestrator.results.records import Direction, Split
from orchestrator.results.result import Result
from searchers import Searcher

_CHOICES = {
    "direction": ("maximize", "minimize"),
    "aggregate": ("auto", "mean", "pooled"),
    "race": ("auto", True, False),
    "shortcuts": (True, False),
    "tune_threshold": (True, False),
    "return_train_score": (True, False),
}


@dataclass(frozen=True, eq=False)
class SearchConfig:
    """What to try, how to score it, when to stop and where to run. Making one refuses a bad setting.

    All but the last four fields are the arguments of `SearchCV`, which describes them. A call that only
    scores given candidates, such as a learning curve, leaves the searcher's fields at their defaults.
    """

    estimator: Estimator
    space: Any = None
    _: KW_ONLY
    searcher: str | Searcher = "auto"
    start: Sequence[Params] | Params | None = None
    race: bool | str = "auto"
    window: int | None = None

    n_trials: int | None = None
    time_budget: float | None = None
    patience: int | None = None
    target_score: float | None = None

    scoring: Any = None
    cv: CV = None
    aggregate: str = "auto"
    direction: Direction = "maximize"
    refit: bool | str | Callable[[Mapping[str, Any]], int] = True
    return_train_score: bool = False
    error_score: float | str = nan
    early_stopping: bool | EarlyStopping = False
    tune_threshold: bool = False
    random_state: Any = None
    shortcuts: bool = True

    backend: str | Ray = "auto"
    n_jobs: int | None = None
    storage: str | os.PathLike[str] | None = None
    fit_timeout: float | None = None
    verbose: int = 0

    #: For a drop-in: scikit-learn's own list of candidates from `space`, which takes the searcher's place.
    candidates: ParameterGrid | ParameterSampler | None = None
    #: Whether scikit-learn's rules hold: fits are not seeded, and a failed fold counts as `error_score`.
    sklearn_compatible: bool = False
    #: The class that the user called, for scikit-learn's messages about metadata routing.
    owner: str = "SearchCV"
    #: A search's own `get_metadata_routing`, which a subclass may override.
    routing: Callable[[], Any] | None = None

    def __post_init__(self) -> None:
        if isinstance(self.estimator, type) or not hasattr(self.estimator, "fit"):
            raise TypeError(
                f"estimator must be an instance with a fit method, such as SVC(); got {self.estimator!r}."
            )
        for name, allowed in _CHOICES.items():
            if getattr(self, name) not in allowed:
                raise ValueError(f"{name} must be one of {list(allowed)}, not {getattr(self, name)!r}.")
        for name in ("n_trials", "patience", "window"):
            check_positive(name, getattr(self, name), whole=True)
        check_positive("time_budget", self.time_budget)
        if self.target_score is not None and not isinstance(self.target_score, Real):
            raise ValueError(f"target_score must be a number, not {self.target_score!r}.")
        if self.error_score != "raise" and not isinstance(self.error_score, Real):
            raise ValueError(f"error_score must be 'raise' or a number, not {self.error_score!r}.")
        if not isinstance(self.early_stopping, (bool, EarlyStopping)):
            raise ValueError(
                f"early_stopping must be True, False or EarlyStopping(...), not {self.early_stopping!r}."
            )

    def options(self) -> Options:
        """Where to run. These settings are checked only here, since a sweep ignores those of its models."""
        return Options(self.backend, self.n_jobs, self.storage, self.fit_timeout, self.verbose)


#: The fields that are arguments of `SearchCV`.
ARGUMENTS = tuple(field.name for field in fields(SearchConfig)[:-4])


class TrainingData(NamedTuple):
    """What a fitted search remembers of its data."""

    #: Of X, y, the fit parameters and the groups. Its folds and scores apply only where these are equal.
    fingerprints: Mapping[str, Any]
    grouped: bool
    weighted: bool


class ConfiguredSearch(ABC):
    """A search estimator, as curves, comparisons and reports see it."""

    # These exist once it is fitted.
    multimetric_: bool
    result_: Result
    splits_: Sequence[Split]
    best_estimator_: Estimator

    @abstractmethod
    def to_config(self) -> SearchConfig:
        """Its present settings."""

    @abstractmethod
    def training_data(self) -> TrainingData:
        """What it was last fitted on. Before any fit, that is nothing."""
