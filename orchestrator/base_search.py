"""What all search estimators share: their fitted attributes, and the methods that the winner answers."""

from collections.abc import Callable, Mapping
from copy import copy, deepcopy
from os import PathLike
from pathlib import Path
from types import MappingProxyType
from typing import Any, Self

from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import process_routing
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from orchestrator.config import ARGUMENTS, ConfiguredSearch, SearchConfig, TrainingData
from orchestrator.evaluation.scoring import call_scorer
from orchestrator.evaluation.sklearn_private import named_scorers
from orchestrator.inputs.data import router
from orchestrator.inputs.scorers import resolve_scorer, routed_to, routing_enabled
from orchestrator.inputs.setup import CVSetup
from orchestrator.protocols import CV, ArrayLike, Estimator
from orchestrator.results.records import SINGLE_METRIC
from orchestrator.run_context import RunContext
from orchestrator.scheduling.plan import Plan, SearchOutcome


def _require_refit(search: "BaseSearchCV", name: str) -> None:
    if not search.refit:
        raise AttributeError(
            f"This {type(search).__name__} instance was initialized with `refit=False`. {name} is "
            "available only after refitting on the best parameters. You can refit an estimator manually "
            "using the `best_params_` attribute"
        )


def _model_has(name: str) -> Callable[["BaseSearchCV"], bool]:
    def check(search: "BaseSearchCV") -> bool:
        _require_refit(search, name)
        model = getattr(search, "best_estimator_", search.estimator)
        return getattr(model, name) is not None

    return check


def _delegated(name: str) -> Any:
    def method(self: "BaseSearchCV", X: ArrayLike) -> Any:
        check_is_fitted(self, "best_estimator_")
        return getattr(self.best_estimator_, name)(X)

    method.__name__ = method.__qualname__ = name
    method.__doc__ = f"Call `{name}` on the estimator that was refitted with the best parameters."
    return available_if(_model_has(name))(method)


class BaseSearchCV(MetaEstimatorMixin, BaseEstimator, ConfiguredSearch):  # type: ignore[misc]
    """The base of `SearchCV` and of the drop-ins. A subclass stores its arguments and defines `fit`."""

    estimator: Estimator
    scoring: Any
    refit: Any
    cv: CV
    best_estimator_: Any
    #: A drop-in has no such argument, but a sweep may set it. Older pickles lack it too.
    tune_threshold = False
    # The fields of `training_data`. Stored models hold them under these names.
    _seen: Mapping[str, Any] = MappingProxyType({})
    _grouped = False
    _weighted = False

    predict = _delegated("predict")
    predict_proba = _delegated("predict_proba")
    predict_log_proba = _delegated("predict_log_proba")
    decision_function = _delegated("decision_function")
    score_samples = _delegated("score_samples")
    transform = _delegated("transform")
    inverse_transform = _delegated("inverse_transform")

    def score(self, X: ArrayLike, y: ArrayLike | None = None, **params: Any) -> Any:
        """The refitted estimator's score, on the metric that chose it."""
        _require_refit(self, "score")
        check_is_fitted(self, "best_estimator_")
        if params and not routing_enabled():
            raise ValueError(
                f"Passing extra keyword arguments to {type(self).__name__}.score is only supported if "
                f"enable_metadata_routing=True. Extra parameters passed are: {set(params)}"
            )
        params = process_routing(self, "score", **params).scorer["score"] if params else {}
        metric = self.result_.about.metric
        scorer = self.scorer_
        if isinstance(scorer, dict):
            params = routed_to(resolve_scorer(self.estimator, scorer), params)[metric]
            scorer = scorer[metric]
        score = call_scorer(scorer, self.best_estimator_, X, y, params)
        return score[metric] if isinstance(score, dict) else score

    def report(
        self, path: str | PathLike[str], X: ArrayLike | None = None, y: ArrayLike | None = None, **more: Any
    ) -> Path:
        """Write one HTML file about this search. `orchestrator.report` describes the arguments."""
        from orchestrator.reports.search import report

        return report(self, path, X, y, **more)

    @property
    def classes_(self) -> Any:
        _require_refit(self, "classes_")
        return self.best_estimator_.classes_

    @property
    def n_features_in_(self) -> int:
        if not hasattr(self, "best_estimator_"):
            raise AttributeError(f"{type(self).__name__} object has no n_features_in_ attribute.")
        return int(self.best_estimator_.n_features_in_)

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.estimator_type = inner.estimator_type
        tags.classifier_tags = deepcopy(inner.classifier_tags)
        tags.regressor_tags = deepcopy(inner.regressor_tags)
        tags.input_tags.pairwise = inner.input_tags.pairwise
        tags.input_tags.sparse = inner.input_tags.sparse
        return tags

    def get_metadata_routing(self) -> Any:
        return router(self, self.estimator, resolve_scorer(self.estimator, self.scoring), self.cv)

    def to_config(self) -> SearchConfig:
        return SearchConfig(**self._settings())

    def _settings(self) -> dict[str, Any]:
        """The attributes that have the names of `SearchCV`'s arguments."""
        own = {name: getattr(self, name) for name in ARGUMENTS if hasattr(self, name)}
        return own | {"owner": type(self).__name__, "routing": self.get_metadata_routing}

    def training_data(self) -> TrainingData:
        return TrainingData(self._seen, self._grouped, self._weighted)

    def unfitted_copy(self) -> Self:
        """A search with the very same arguments. Unlike `clone`, it copies none of them."""
        twin = copy(self)
        twin._forget()
        return twin

    def fitted_copy(self, setup: CVSetup, plan: Plan, outcome: SearchOutcome) -> Self:
        """This search as `fit` would leave it, for a call that ran its plan beside others."""
        twin = copy(self)
        twin._set_fitted(setup, plan, outcome)
        return twin

    def _forget(self) -> None:
        """A fit that fails must not leave an earlier fit's winner beside its own results."""
        for name in [name for name in vars(self) if name.endswith("_") and not name.startswith("_")]:
            delattr(self, name)

    def _run(self, context: RunContext, setup: CVSetup, plan: Plan) -> None:
        """What was finished is kept even if an error or Ctrl-C ends the search."""
        (outcome,) = context.attempt([plan])
        self._set_fitted(setup, plan, outcome)
        if outcome.error is not None:
            raise outcome.error

    def _set_fitted(self, setup: CVSetup, plan: Plan, outcome: SearchOutcome) -> None:
        self.result_ = result = outcome.result
        self.cv_results_ = result.cv_results
        self.splits_ = plan.job.splits
        self.n_splits_ = len(self.splits_)
        self._seen, self._grouped, self._weighted = setup.training_data
        several_scorers = named_scorers(setup.scorer)
        self.scorer_: Any = several_scorers or setup.scorer
        self.multimetric_ = several_scorers is not None or result.about.metrics != (SINGLE_METRIC,)
        if result.best_index is not None and (self.refit or not self.multimetric_):
            self.best_index_ = result.best_index
            self.best_params_ = result.best_params
            self.best_score_ = result.scores[result.best_index]
        if outcome.model is not None:
            self.best_estimator_, self.refit_time_ = outcome.model, outcome.refit_time
            if hasattr(outcome.model, "feature_names_in_"):
                self.feature_names_in_ = outcome.model.feature_names_in_
