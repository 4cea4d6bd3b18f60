"""`GridSearchCV` and `RandomizedSearchCV`, with scikit-learn's arguments, results, warnings and errors."""

import warnings
from collections.abc import Mapping, Sequence
from copy import copy, deepcopy
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import model_selection

from orchestrator.base_search import SearchEstimator
from orchestrator.diagnostics.failures import tell_failures
from orchestrator.evaluation.sklearn_private import validate_params
from orchestrator.evaluation.steps import Step, build
from orchestrator.inputs import data as intake
from orchestrator.inputs import plans
from orchestrator.inputs.checks import shapes_of
from orchestrator.inputs.setup import CVSetup
from orchestrator.inputs.splits import repeatable
from orchestrator.results.parameters import by_name, label
from orchestrator.results.records import Rows, Split
from orchestrator.results.versions import minor_release
from orchestrator.run_context import RunContext
from orchestrator.scheduling.listed import Listed
from orchestrator.scheduling.plan import Budget, Plan
from searchers import Problem, Space


class _AsGiven(CVSetup):
    """Takes groups, weights and names just as scikit-learn does, and so fails where and how it fails."""

    def _route(self, given: Mapping[str, Any]) -> intake.Metadata:
        weigh_scores = minor_release("sklearn") >= (1, 7)  # Before that, its searches weight only the fit.
        return intake.route(self.search, self.scorer, self.data.X, given, weigh_scores)

    def splitter(self, cv: Any) -> Any:
        return cv

    def _checked(self, searcher: Listed, splits: Sequence[Split]) -> Problem:
        """Nothing is stored, so the candidates need no space of their own, which is slow to make."""
        for params in shapes_of(searcher.candidates):
            build(Step("", self.unfitted, params), None)
        return Problem(Space({"candidate": range(len(searcher.candidates))}), seed=0)


class _DropIn(SearchEstimator):
    _sklearn_compatible = True
    _original: ClassVar[Any]
    _searcher: ClassVar[str]
    return_train_score: bool

    def _candidates(self) -> Any:
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Cross-validate every candidate, and refit the best."""
        self._check()
        self._forget()
        options, setup = self._options(), _AsGiven(self, intake.dataset(X, y), params)
        # In scikit-learn's order, which matters where the sampler and the splitter share a generator.
        candidates, splits = self._listed(), setup.splits(setup.cv)
        plan = self._plan_of(setup, candidates, splits, None)
        if self.verbose > 0:
            folds, count = len(splits), len(candidates)
            print(f"Fitting {folds} folds for each of {count} candidates, totalling {folds * count} fits")
        with RunContext("search", options) as context:
            self._run(context, setup, plan)
        if callable(self.refit) and hasattr(self, "best_score_"):
            del self.best_score_
        tell_failures(self.result_)
        for name, means in self.cv_results_.items():
            if name.startswith(("mean_test_", "mean_train_")) and not np.isfinite(means).all():
                warnings.warn(
                    f"One or more of the {name.split('_')[1]} scores are non-finite: {means}", stacklevel=2
                )
        return self

    def _check(self) -> None:
        validate_params(self._original(**self.get_params(deep=False)))

    def _make_plan(self, setup: CVSetup, splits: Sequence[Split], rows: Rows | None) -> Plan:
        return self._plan_of(setup, self._listed(), splits, rows)

    def _plan_of(
        self, setup: CVSetup, candidates: list[dict[str, Any]], splits: Sequence[Split], rows: Rows | None
    ) -> Plan:
        plan = setup.listed("", candidates, splits, rows, self.return_train_score)
        axes = {name: self._axis(name, list(cells.values())) for name, cells in by_name(candidates).items()}
        about = replace(plan.about, searcher=self._searcher, axes=axes)
        budget = Budget(seconds=self.time_budget)
        return replace(plan, about=about, budget=budget, choose=self._choose, refit=bool(self.refit))

    def _listed(self) -> list[dict[str, Any]]:
        candidates = self._candidates()
        if (count := candidates.__len__()) > plans.LARGEST_GRID:
            raise ValueError(f"There are {count:,} candidates, and the limit is {plans.LARGEST_GRID:,}.")
        if count == 0:
            raise ValueError("No fits were performed. Was the CV iterator empty? Were there no candidates?")
        return list(candidates)

    def _axis(self, name: str, values: list[Any]) -> dict[str, Any]:
        labels = dict.fromkeys(map(label, {id(value): value for value in values}.values()))
        return {
            "ranged": False,
            "low": None,
            "high": None,
            "log": False,
            "integer": False,
            "values": list(labels),
        }


class GridSearchCV(_DropIn):
    """scikit-learn's `GridSearchCV`, with shared work done once. `n_jobs=None` means all cores."""

    _original, _searcher = model_selection.GridSearchCV, "Grid()"

    def __init__(
        self,
        estimator: Any,
        param_grid: Any,
        *,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        error_score: Any = np.nan,
        return_train_score: bool = False,
    ) -> None:
        self.estimator, self.param_grid, self.scoring, self.cv = estimator, param_grid, scoring, cv
        self.n_jobs, self.refit, self.verbose, self.pre_dispatch = n_jobs, refit, verbose, pre_dispatch
        self.error_score, self.return_train_score = error_score, return_train_score

    def _candidates(self) -> Any:
        return model_selection.ParameterGrid(self.param_grid)


class RandomizedSearchCV(_DropIn):
    """scikit-learn's `RandomizedSearchCV`, with the same candidates for a seed."""

    _original, _searcher = model_selection.RandomizedSearchCV, "Random()"

    def __init__(
        self,
        estimator: Any,
        param_distributions: Any,
        *,
        n_iter: int = 10,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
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

    def _candidates(self) -> Any:
        return model_selection.ParameterSampler(
            self.param_distributions, self.n_iter, random_state=self.random_state
        )

    def _axis(self, name: str, values: list[Any]) -> dict[str, Any]:
        given = self.param_distributions
        sources = [each[name] for each in ([given] if isinstance(given, Mapping) else given) if name in each]
        if not all(hasattr(source, "dist") for source in sources):
            return super()._axis(name, values)
        return {
            "ranged": True,
            "low": float(min(values)),
            "high": float(max(values)),
            "log": all(source.dist.name in ("loguniform", "reciprocal") for source in sources),
            "integer": all(hasattr(source, "pmf") for source in sources),
            "values": None,
        }


def own_copy(model: Any) -> Any:
    """For a verb to set up and run: an unfitted copy of a search, or the twin of one of scikit-learn's.

    None if the model is no such search.
    """
    for twin in (GridSearchCV, RandomizedSearchCV):
        if type(model) is twin._original:
            model = twin(**model.get_params(deep=False))
    if not isinstance(model, SearchEstimator):
        return None
    search = copy(model)
    search._forget()
    search._check()
    search.cv, search.random_state, search.storage = repeatable(model.cv), deepcopy(model.random_state), None
    return search
