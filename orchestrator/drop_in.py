"""`GridSearchCV` and `RandomizedSearchCV`, with scikit-learn's arguments, results, warnings and errors."""

import warnings
from collections.abc import Mapping
from math import nan
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import model_selection
from sklearn.base import is_classifier

from orchestrator.estimator import SearchEstimator
from orchestrator.evaluation.sklearn_private import validate_params
from orchestrator.evaluation.steps import Step, build
from orchestrator.execution.options import Options
from orchestrator.execution.run import run
from orchestrator.planning.listed import Listed
from orchestrator.planning.plan import Plan
from orchestrator.preparation import intake, plans
from orchestrator.preparation.metrics import metric_label, resolve_scorer
from orchestrator.preparation.splitting import describe_cv, make_splits
from orchestrator.preparation.telling import repeat_warnings, tell_failures
from orchestrator.results.parameters import by_name, label
from orchestrator.results.records import About
from searchers import Problem, Space


class _DropIn(SearchEstimator):
    _original: ClassVar[Any]
    n_jobs: int | None
    error_score: Any
    return_train_score: bool

    def _candidates(self) -> Any:
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Cross-validate every candidate, and refit the best."""
        validate_params(self._original(**self.get_params(deep=False)))
        self._forget()
        options = Options(n_jobs=self.n_jobs, verbose=self.verbose)
        scorer = resolve_scorer(self.estimator, self.scoring)
        plan = self._plan(scorer, X, y, params)
        (outcome,) = run([plan], options)
        self._adopt(plan, outcome, scorer)
        if callable(self.refit) and hasattr(self, "best_score_"):
            del self.best_score_
        repeat_warnings([outcome.warned])
        if outcome.error is not None:
            raise outcome.error
        tell_failures(outcome.result)
        for name, means in self.cv_results_.items():
            if name.startswith(("mean_test_", "mean_train_")) and not np.isfinite(means).all():
                warnings.warn(
                    f"One or more of the {name.split('_')[1]} scores are non-finite: {means}", stacklevel=2
                )
        return self

    def _plan(self, scorer: Any, X: Any, y: Any, params: Mapping[str, Any]) -> Plan:
        deciding = self._deciding(scorer, metric_label(self.estimator, self.scoring))
        data, classifier = intake.dataset(X, y), is_classifier(self.estimator)
        metadata = intake.route(self, scorer, data.X, params)
        candidates = self._listed()
        splits = make_splits(self.cv, data.X, data.y, metadata.split, classifier)
        if self.verbose > 0:
            fits = len(splits) * len(candidates)
            print(
                f"Fitting {len(splits)} folds for each of {len(candidates)} candidates, totalling {fits} fits"
            )
        raises = self.error_score == "raise"
        job = plans.make_job(
            *(self.estimator, data, splits, scorer, metadata),
            train_scores=self.return_train_score,
            raises=raises,
            independent=True,
        )
        for shape in {tuple(each): each for each in candidates}.values():
            build(Step("", job.estimator, shape), None)
        facts: dict[str, Any] = plans.job_facts(job) | deciding
        about = About(
            **facts,
            searcher="Grid()" if isinstance(self, GridSearchCV) else "Random()",
            cv=describe_cv(self.cv, data.y, classifier),
            axes={
                name: self._axis(name, list(cells.values())) for name, cells in by_name(candidates).items()
            },
            error_score=nan if raises else self.error_score,
            failures_count=True,
        )
        problem = Problem(Space({"candidate": range(len(candidates))}), seed=0)
        return Plan(job, problem, Listed(candidates), about, choose=self._choose, refit=bool(self.refit))

    def _listed(self) -> list[dict[str, Any]]:
        candidates = self._candidates()
        if (count := candidates.__len__()) > plans.LARGEST_GRID:
            raise ValueError(f"There are {count:,} candidates, and the limit is {plans.LARGEST_GRID:,}.")
        if count == 0:
            raise ValueError("No fits were performed. Was the CV iterator empty? Were there no candidates?")
        return list(candidates)

    def _axis(self, name: str, values: list[Any]) -> dict[str, Any]:
        labels = dict.fromkeys(map(label, {id(value): value for value in values}.values()))
        return {"low": None, "high": None, "log": False, "integer": False, "values": list(labels)}


class GridSearchCV(_DropIn):
    """scikit-learn's `GridSearchCV`, with shared work done once. `n_jobs=None` means all cores."""

    _original = model_selection.GridSearchCV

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

    _original = model_selection.RandomizedSearchCV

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
            "low": float(min(values)),
            "high": float(max(values)),
            "log": all(source.dist.name in ("loguniform", "reciprocal") for source in sources),
            "integer": all(hasattr(source, "pmf") for source in sources),
            "values": None,
        }


def as_ours(search: Any) -> Any:
    """The drop-in twin of one of scikit-learn's searches. Anything else comes back as it is."""
    for twin in (GridSearchCV, RandomizedSearchCV):
        if type(search) is twin._original:
            return twin(**search.get_params(deep=False))
    return search
