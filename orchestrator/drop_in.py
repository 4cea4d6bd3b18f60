"""`GridSearchCV` and `RandomizedSearchCV`, with scikit-learn's arguments, results, warnings and errors."""

import warnings
from abc import abstractmethod
from collections.abc import Sequence
from copy import deepcopy
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import model_selection

from orchestrator.base_search import BaseSearchCV
from orchestrator.config import SearchConfig
from orchestrator.diagnostics.failures import warn_of_failures
from orchestrator.evaluation.sklearn_private import validate_params
from orchestrator.evaluation.steps import Step, build
from orchestrator.inputs.checks import one_per_set_of_names
from orchestrator.inputs.data import Metadata, dataset, route
from orchestrator.inputs.plans import drop_in_plan, list_candidates
from orchestrator.inputs.setup import CVSetup
from orchestrator.inputs.splits import repeatable
from orchestrator.protocols import CV, ArrayLike, Estimator, Params
from orchestrator.results.records import Split
from orchestrator.results.versions import minor_release
from orchestrator.run_context import RunContext
from orchestrator.scheduling.plan import ListedCandidates
from searchers import Problem, Space

#: A drop-in has no searcher, so an attribute with one of these names is a subclass's own.
_SEARCHER_SETTINGS = ("searcher", "start", "race", "window", "n_trials", "patience", "target_score")


class _SklearnSetup(CVSetup):
    """Takes groups, weights and names just as scikit-learn does, and so fails where and how it fails."""

    def _route(self, given: Params) -> Metadata:
        weigh_scores = minor_release("sklearn") >= (1, 7)  # Before that, its searches weight only the fit.
        return route(self._router, self.scorer, self.data.X, given, weigh_scores)

    def _splitter(self, cv: CV) -> CV:
        return cv

    def checked_problem(self, searcher: ListedCandidates, splits: Sequence[Split]) -> Problem:
        """Nothing is stored, so the candidates need no space of their own, which is slow to make."""
        for params in one_per_set_of_names(searcher.candidates):
            build(Step("", self.unfitted, params), None)
        return Problem(Space({"candidate": range(len(searcher.candidates))}), seed=0)


class _DropIn(BaseSearchCV):
    #: scikit-learn's class of the same name.
    _original: ClassVar[Any]

    @abstractmethod
    def _candidates(self) -> dict[str, Any]:
        """The config's `space` and `candidates`."""

    def _validate(self) -> None:
        """Raise scikit-learn's own error for a bad argument."""
        validate_params(self._original(**self.get_params(deep=False)))

    def to_config(self) -> SearchConfig:
        own = {name: value for name, value in self._settings().items() if name not in _SEARCHER_SETTINGS}
        settings: dict[str, Any] = {"aggregate": "mean", **own, **self._candidates()}
        return SearchConfig(**settings, sklearn_compatible=True)

    def fit(self, X: ArrayLike, y: ArrayLike | None = None, **params: Any) -> Self:
        """Cross-validate every candidate, and refit the best."""
        self._forget()
        self._validate()
        config = self.to_config()
        options = config.options()
        setup = _SklearnSetup(config, dataset(X, y), params)
        # In scikit-learn's order, which matters where the sampler and the splitter share a generator.
        candidates = list_candidates(config)
        splits = setup.splits(setup.cv)
        plan = drop_in_plan(setup, candidates, splits)
        if config.verbose > 0:
            folds, count = len(splits), len(candidates)
            print(f"Fitting {folds} folds for each of {count} candidates, totalling {folds * count} fits")
        with RunContext("search", options) as context:
            self._run(context, setup, plan)
        if callable(self.refit) and hasattr(self, "best_score_"):
            del self.best_score_
        warn_of_failures(self.result_)
        for name, means in self.cv_results_.items():
            if name.startswith(("mean_test_", "mean_train_")) and not np.isfinite(means).all():
                warnings.warn(
                    f"One or more of the {name.split('_')[1]} scores are non-finite: {means}", stacklevel=2
                )
        return self


class GridSearchCV(_DropIn):
    """scikit-learn's `GridSearchCV`, with shared work done once. `n_jobs=None` means all cores."""

    _original = model_selection.GridSearchCV

    def __init__(
        self,
        estimator: Estimator,
        param_grid: Any,
        *,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: CV = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        error_score: Any = np.nan,
        return_train_score: bool = False,
    ) -> None:
        self.estimator, self.param_grid, self.scoring, self.cv = estimator, param_grid, scoring, cv
        self.n_jobs, self.refit, self.verbose, self.pre_dispatch = n_jobs, refit, verbose, pre_dispatch
        self.error_score, self.return_train_score = error_score, return_train_score

    def _candidates(self) -> dict[str, Any]:
        return {"space": self.param_grid, "candidates": model_selection.ParameterGrid(self.param_grid)}


class RandomizedSearchCV(_DropIn):
    """scikit-learn's `RandomizedSearchCV`, with the same candidates for a seed."""

    _original = model_selection.RandomizedSearchCV

    def __init__(
        self,
        estimator: Estimator,
        param_distributions: Any,
        *,
        n_iter: int = 10,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: CV = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        random_state: Any = None,
        error_score: Any = np.nan,
        return_train_score: bool = False,
    ) -> None:
        self.param_distributions, self.n_iter, self.random_state = param_distributions, n_iter, random_state
        self.estimator, self.scoring, self.cv, self.n_jobs, self.refit = estimator, scoring, cv, n_jobs, refit
        self.verbose, self.pre_dispatch = verbose, pre_dispatch
        self.error_score, self.return_train_score = error_score, return_train_score

    def _candidates(self) -> dict[str, Any]:
        space = self.param_distributions
        sampler = model_selection.ParameterSampler(space, self.n_iter, random_state=self.random_state)
        return {"space": space, "candidates": sampler}


def own_copy(model: Estimator) -> BaseSearchCV | None:
    """An unfitted copy of a search, which a sweep or a nested cross-validation may change and run.

    One of scikit-learn's searches becomes its drop-in. Any other model gives None.
    """
    for drop_in in (GridSearchCV, RandomizedSearchCV):
        if type(model) is drop_in._original:
            model = drop_in(**model.get_params(deep=False))
    if not isinstance(model, BaseSearchCV):
        return None
    if isinstance(model, _DropIn):
        model._validate()
    config, search = model.to_config(), model.unfitted_copy()
    search.cv = repeatable(config.cv)
    search.random_state = deepcopy(config.random_state)
    search.storage = None
    return search
