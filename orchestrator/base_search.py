"""What all searches share: their fitted attributes, and the methods that they delegate to the winner."""

from collections.abc import Callable, Sequence
from copy import copy, deepcopy
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, Self

from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import process_routing
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from orchestrator.evaluation.scoring import call_scorer
from orchestrator.evaluation.sklearn_private import named_scorers
from orchestrator.executors.options import Options
from orchestrator.inputs.data import router
from orchestrator.inputs.scorers import resolve_scorer, routed_to, routing_enabled
from orchestrator.inputs.setup import CVSetup
from orchestrator.inputs.splits import is_bare
from orchestrator.results.records import SINGLE, Rows, Split
from orchestrator.results.result import Result
from orchestrator.results.selection import OneStandardError
from orchestrator.run_context import RunContext
from orchestrator.scheduling.plan import Plan, SearchOutcome


def _model_has(name: str) -> Callable[["SearchEstimator"], bool]:
    def check(search: "SearchEstimator") -> bool:
        if not search.refit:
            raise AttributeError(
                f"This {type(search).__name__} instance was initialized with `refit=False`. {name} is "
                "available only after refitting on the best parameters. You can refit an estimator manually "
                "using the `best_params_` attribute"
            )
        return (
            name == "score" or getattr(getattr(search, "best_estimator_", search.estimator), name) is not None
        )

    return check


def _delegated(name: str) -> Any:
    def method(self: "SearchEstimator", X: Any) -> Any:
        check_is_fitted(self, "best_estimator_")
        return getattr(self.best_estimator_, name)(X)

    method.__name__ = method.__qualname__ = name
    method.__doc__ = f"Call `{name}` on the estimator that was refitted with the best parameters."
    return available_if(_model_has(name))(method)


class SearchEstimator(MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    estimator: Any
    scoring: Any
    refit: Any
    cv: Any
    n_jobs: int | None
    verbose: int
    # The settings that only `SearchCV` has arguments for, as they hold for the other searches.
    direction: Any = "maximize"
    aggregate: str = "mean"
    early_stopping: Any = False
    shortcuts: bool = True
    backend: Any = "auto"
    random_state: Any = None
    time_budget: float | None = None
    fit_timeout: float | None = None
    storage: str | PathLike[str] | None = None
    _sklearn_compatible = False
    #: Whether the last fit was given groups.
    _grouped = False

    predict = _delegated("predict")
    predict_proba = _delegated("predict_proba")
    predict_log_proba = _delegated("predict_log_proba")
    decision_function = _delegated("decision_function")
    score_samples = _delegated("score_samples")
    transform = _delegated("transform")
    inverse_transform = _delegated("inverse_transform")

    def score(self, X: Any, y: Any = None, **params: Any) -> Any:
        """The refitted estimator's score, on the metric that chose it."""
        _model_has("score")(self)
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
            scorer, params = scorer[metric], routed_to(resolve_scorer(self.estimator, scorer), params)[metric]
        score = call_scorer(scorer, self.best_estimator_, X, y, params)
        return score[metric] if isinstance(score, dict) else score

    def report(self, path: str | PathLike[str], X: Any = None, y: Any = None, **more: Any) -> Path:
        """Write one HTML file about this search. `orchestrator.report` describes the arguments."""
        from orchestrator.reports.search import report

        return report(self, path, X, y, **more)

    @property
    def classes_(self) -> Any:
        _model_has("classes_")(self)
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

    def _check(self) -> None:
        """Refuse a bad setting."""
        raise NotImplementedError

    def _make_plan(self, setup: CVSetup, splits: Sequence[Split], rows: Rows | None) -> Plan:
        """See `CVSetup.searched`."""
        raise NotImplementedError

    def _options(self, **given: Any) -> Options:
        """Where and how to run. The search's own setting holds where none is given, or None."""
        own = {
            name: getattr(self, name) for name in ("backend", "n_jobs", "storage", "fit_timeout", "verbose")
        }
        return Options(**own | {name: value for name, value in given.items() if value is not None})

    def _forget(self) -> None:
        """A fit that fails must not leave an earlier fit's winner beside its own results."""
        for name in [name for name in vars(self) if name.endswith("_") and not name.startswith("_")]:
            delattr(self, name)

    def _check_groups(self, cv: Any, groups: Any) -> None:
        """For a verb that makes new folds from `cv` for this search: forgotten groups would leak."""
        if self._grouped and groups is None and is_bare(cv):
            raise ValueError(
                "The search was fitted with groups, and new folds without them would put a group on both "
                "sides. Pass groups=, or a splitter as cv if these rows have none."
            )

    def _check_refit(self, metrics: Any) -> None:
        """With several metrics, `refit` has to say which one decides."""
        named = isinstance(self.refit, str) and self.refit in metrics
        if self.refit is not False and not named and not callable(self.refit):
            raise ValueError(
                "For multi-metric scoring, the parameter refit must be set to a scorer key or a callable to "
                "refit an estimator with the best parameter setting on the whole data and make the best_* "
                "attributes available for that metric. If this is not needed, refit should be set to False "
                f"explicitly. {self.refit!r} was passed."
            )

    def _deciding(self, scorer: Any, label: str) -> tuple[str, str]:
        """The deciding metric's name in the tables, and in prose. `label` is that of a single metric."""
        named = self.refit.metric if isinstance(self.refit, OneStandardError) else self.refit
        if (names := named_scorers(scorer)) is None:
            may_be_several = isinstance(named, str) and named != SINGLE and callable(self.scoring)
            return SINGLE, named if may_be_several else label
        self._check_refit(names)
        metric = named if isinstance(named, str) else next(iter(names))
        if metric not in names:
            raise ValueError(f"With several metrics, give OneStandardError a metric= among {list(names)}.")
        return metric, metric

    def _choose(self, result: Result) -> int:
        if result.about.metrics != (SINGLE,):
            self._check_refit(result.about.metrics)
        if not callable(self.refit):
            return int(result.best_index or 0)
        index = self.refit(result.cv_results)
        if not isinstance(index, Integral):
            raise TypeError("best_index_ returned is not an integer")
        if not 0 <= int(index) < len(result.params):
            raise IndexError("best_index_ index out of range")
        return int(index)

    def _run(self, context: RunContext, setup: CVSetup, plan: Plan) -> None:
        (outcome,) = context.attempt([plan])
        self._adopt(setup, plan, outcome)
        if outcome.error is not None:
            raise outcome.error

    def _fitted_copy(self, setup: CVSetup, plan: Plan, outcome: SearchOutcome) -> Self:
        """For a verb that ran this search's plan beside others."""
        fitted = copy(self)
        fitted._adopt(setup, plan, outcome)
        return fitted

    def _adopt(self, setup: CVSetup, plan: Plan, outcome: SearchOutcome) -> None:
        """Set the fitted attributes from an outcome, however early it ended."""
        self.result_ = result = outcome.result
        self.cv_results_ = result.cv_results
        self.splits_, self.n_splits_, scorer = plan.job.splits, len(plan.job.splits), setup.scorer
        self._seen, self._grouped = setup.seen, setup.groups is not None
        self._weighted = setup.weights is not None
        self.scorer_ = named_scorers(scorer) or scorer
        self.multimetric_ = named_scorers(scorer) is not None or result.about.metrics != (SINGLE,)
        if result.best_index is not None and (self.refit or not self.multimetric_):
            self.best_index_ = result.best_index
            self.best_params_ = result.best_params
            self.best_score_ = result.scores[result.best_index]
        if outcome.model is not None:
            self.best_estimator_, self.refit_time_ = outcome.model, outcome.refit_time
            if hasattr(outcome.model, "feature_names_in_"):
                self.feature_names_in_ = outcome.model.feature_names_in_
