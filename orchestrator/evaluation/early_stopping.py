"""Early stopping for boosters, on validation rows from the training fold and never from the test fold."""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil, inf, isnan
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import log_loss
from sklearn.model_selection import GroupShuffleSplit

from orchestrator.evaluation import sklearn_private
from orchestrator.evaluation.scoring import FoldScorer, Metric, Predictor
from orchestrator.protocols import ArrayLike, Params
from orchestrator.results.records import SINGLE_METRIC, Direction, FoldPredictions, Rows, sign_of


@dataclass(frozen=True)
class EarlyStopping:
    """Stop boosting after `rounds` rounds without a gain on a `fraction` of each training fold."""

    rounds: int = 20
    fraction: float = 0.15

    def __post_init__(self) -> None:
        if self.rounds < 1 or not 0 < self.fraction < 1:
            raise ValueError(f"{self} needs rounds of at least 1, and a fraction between 0 and 1.")


@dataclass(frozen=True, eq=False)
class EarlyStoppingSplit:
    """Holds validation rows out of a training fold, so that they differ from the rest as test rows do."""

    settings: EarlyStopping
    seed: int
    groups: ArrayLike | None = None
    in_time_order: bool = False
    stratified: bool = False
    #: The deciding metric.
    metric: str = SINGLE_METRIC
    direction: Direction = "maximize"

    def __str__(self) -> str:
        """What must be equal for a stored search to resume."""
        return f"{self.settings}, to {self.direction} {self.metric}"

    def split(self, train: Rows, y: ArrayLike | None) -> tuple[Rows, Rows]:
        """The rows to fit, and the validation rows."""
        fraction = self.settings.fraction
        if self.in_time_order:
            count = ceil(fraction * len(train))
            return train[:-count], train[-count:]
        if self.groups is not None:
            splitter = GroupShuffleSplit(1, test_size=fraction, random_state=self.seed)
            fit, validation = next(splitter.split(train, groups=np.asarray(self.groups)[train]))
            return train[fit], train[validation]
        stratified = self.stratified and has_one_column(y)
        strata = np.asarray(y)[train].ravel() if stratified else np.zeros(len(train))
        generator = np.random.default_rng(self.seed)
        held = np.zeros(len(train), dtype=bool)
        for stratum in np.unique(strata):
            members = generator.permutation(np.flatnonzero(strata == stratum))
            count = min(ceil(fraction * len(members)), len(members) - 1)  # Each class keeps a row to fit.
            held[members[:count]] = True
        return train[~held], train[held]


class Validation(NamedTuple):
    """A fold's validation rows, as one step of an estimator receives them, and how they are scored."""

    X: ArrayLike
    y: Any
    fit_params: Params
    stopping: EarlyStoppingSplit
    #: The deciding metric, unless it is one entry of what a callable returns.
    metric: Metric | None
    scorer: FoldScorer
    #: Takes the step's predictions to the scale of the scorer's target, where `y` has been transformed.
    to_target: Callable[[Any], Any] | None = None

    @property
    def patience(self) -> int:
        return self.stopping.settings.rounds


class RoundMonitor:
    """Finds the round with the best deciding metric on the validation rows. The loss breaks ties.

    A gain in the loss also counts as progress, since a metric such as accuracy can stay level, or dip, for
    many rounds of a low learning rate.
    """

    def __init__(self, model: object, validation: Validation, classes: np.ndarray | None) -> None:
        self._model, self._validation, self._classes = model, validation, classes
        self.best_round = 1
        self._round = self._progress = 0
        self._best, self._least_loss = (-inf, -inf), inf

    def observe(self, truth: np.ndarray, predicted: np.ndarray) -> int:
        """Take in the next round, with classes numbered from 0. Returns how many rounds made progress."""
        self._round += 1
        predicted = np.asarray(predicted, dtype=np.float64)
        if self._classes is None:
            loss = float(np.mean((truth - predicted.reshape(truth.shape)) ** 2))
            responses = {"predict": (self._validation.to_target or np.asarray)(predicted)}
        else:
            chances = np.column_stack([1 - predicted, predicted]) if predicted.ndim == 1 else predicted
            loss = float(-np.log(chances[np.arange(len(truth)), truth.astype(int)].clip(1e-15)).mean())
            responses = {"predict": self._classes[chances.argmax(axis=1)], "predict_proba": chances}
        standing = self._gain(responses, loss), -loss
        self._progress += standing > self._best or loss < self._least_loss
        self._least_loss = min(self._least_loss, loss)
        if standing > self._best:
            self._best, self.best_round = standing, self._round
        return self._progress

    def _gain(self, responses: dict[str, Any], loss: float) -> float:
        """A metric that fails on these rows ties, and so leaves the choice to the loss."""
        metric, sign = self._validation.metric, sign_of(self._validation.stopping.direction)
        assert metric is not None
        if sklearn_private.metric_function(metric.scorer) is log_loss and not metric.params:
            return -loss  # scikit-learn's checks would take longer than the round did.
        predictor = Predictor(self._model, given=FoldPredictions(responses, self._classes))
        scores = self._validation.scorer.score([metric], predictor, quiet=[metric.name]).scores
        gain = sign * scores.get(metric.name, -sign * inf)
        return -inf if isnan(gain) else gain


def has_one_column(y: Any) -> bool:
    return np.shape(y)[1:] in ((), (1,))


def booster_family(model: object) -> str | None:
    """Which library's way of early stopping a model has, if any."""
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    if isinstance(model, (HistGradientBoostingClassifier, HistGradientBoostingRegressor)):
        return "sklearn"
    packages = {base.__module__.partition(".")[0] for base in type(model).__mro__}
    return next((name for name in ("lightgbm", "xgboost") if name in packages), None)
