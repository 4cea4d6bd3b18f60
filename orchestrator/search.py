"""`SearchCV`: tune one estimator."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from orchestrator.base_search import SearchEstimator
from orchestrator.diagnostics.failures import tell_failures
from orchestrator.evaluation.early_stopping import EarlyStopping
from orchestrator.executors.options import Ray
from orchestrator.inputs import data as intake
from orchestrator.inputs import splits as splitting
from orchestrator.inputs.search_plan import check_settings, search_plan
from orchestrator.inputs.setup import CVSetup
from orchestrator.results.fingerprint import fingerprint
from orchestrator.results.parameters import label
from orchestrator.results.records import Direction, Rows, Split
from orchestrator.results.result import Result
from orchestrator.results.storage import Store
from orchestrator.run_context import RunContext
from orchestrator.scheduling.plan import Plan
from searchers import Searcher


class SearchCV(SearchEstimator):
    """Search an estimator's parameters by cross-validation, and refit the best.

    Parameters
    ----------
    estimator : a scikit-learn-style estimator or pipeline.
    space : a dict of ranges and lists, or a list of such dicts. None takes the estimator's built-in space.
    searcher : "grid", "random", "gp", "tpe" or a `searchers.Searcher`. "auto" is a grid when every value
        is a list and `n_trials` is not given, and otherwise "gp".
    n_trials : how many candidates. 50 when ranges have no other budget.
    time_budget : seconds for the whole call, refit included. It waits for one complete candidate.
    patience : stop after this many candidates in a row that do not beat the best.
    target_score : stop at the first candidate that is at least this good.
    fit_timeout : seconds after which one fit on one fold is ended.
    race : drop a candidate's remaining folds once it cannot plausibly win. "auto": for gp and tpe.
    start : candidates to try first.
    window : candidate k is proposed knowing the results up to k - window. Widen it for a large cluster.
    early_stopping : True or `EarlyStopping(...)`, to stop a booster on rows cut from each training fold.
    scoring, cv, refit, return_train_score, error_score, verbose : as in scikit-learn.
    aggregate : "mean" over folds, or "pooled" over all out-of-fold predictions. "auto" pools only where
        a fold has one row and the metric needs more.
    direction : "minimize" for a callable scorer that returns a loss.
    random_state : seeds the searcher, and whatever is unseeded in the splitter and the fits.
    shortcuts : False fits every candidate's estimator on its own.
    backend : "auto", "inline", "local", "ray" or `Ray(...)`.
    n_jobs : the most trials at once. None and -1: all that fit. Above 1, or -1, no fold is fitted here.
    storage : a folder to which results are written as they arrive. The same call resumes.

    After `fit` it has scikit-learn's `best_*_` and `cv_results_`, and `result_`, a `Result`.
    """

    _cloned = False

    def __init__(
        self,
        estimator: Any,
        space: Any = None,
        *,
        searcher: str | Searcher = "auto",
        n_trials: int | None = None,
        time_budget: float | None = None,
        patience: int | None = None,
        target_score: float | None = None,
        fit_timeout: float | None = None,
        race: bool | str = "auto",
        start: Sequence[Mapping[str, Any]] | None = None,
        window: int | None = None,
        early_stopping: bool | EarlyStopping = False,
        scoring: Any = None,
        cv: Any = None,
        aggregate: str = "auto",
        direction: Direction = "maximize",
        refit: bool | str | Callable[[Mapping[str, Any]], int] = True,
        return_train_score: bool = False,
        error_score: float | str = np.nan,
        random_state: Any = None,
        shortcuts: bool = True,
        backend: str | Ray = "auto",
        n_jobs: int | None = None,
        storage: str | os.PathLike[str] | None = None,
        verbose: int = 0,
    ) -> None:
        self.estimator, self.space, self.searcher, self.start = estimator, space, searcher, start
        self.n_trials, self.time_budget, self.fit_timeout = n_trials, time_budget, fit_timeout
        self.patience, self.target_score, self.race, self.window = patience, target_score, race, window
        self.scoring, self.cv, self.aggregate, self.direction = scoring, cv, aggregate, direction
        self.refit, self.return_train_score, self.error_score = refit, return_train_score, error_score
        self.early_stopping, self.random_state, self.shortcuts = early_stopping, random_state, shortcuts
        self.backend, self.n_jobs, self.storage, self.verbose = backend, n_jobs, storage, verbose

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Run the search. `params` are `groups`, `sample_weight` and the estimator's fit parameters."""
        started = time.monotonic()
        self._check()
        self._forget()
        options, setup = self._options(), CVSetup(self, intake.dataset(X, y), params)
        splits = setup.splits(setup.cv)
        # The plan comes first, so that a mistake in the call leaves no folder behind.
        plan, recipe = setup.searched("", splits), ""
        if self.storage is not None:
            recipe = setup.recipe(setup.cv, splits)
            options = replace(options, storage=self._folder(Path(self.storage), plan, recipe))
        with RunContext("search", options, started=started) as context:
            if context.store:
                kept = splitting.keep(context.store, "", recipe, splits)
                plan = (
                    plan if splitting.digest(kept) == splitting.digest(splits) else setup.searched("", kept)
                )
            self._run(context, setup, plan)
        tell_failures(self.result_)
        if self.verbose > 0:
            print(self.result_)
        return self

    def _check(self) -> None:
        check_settings(self)

    def _make_plan(self, setup: CVSetup, splits: Sequence[Split], rows: Rows | None) -> Plan:
        return replace(search_plan(setup, splits, rows), choose=self._choose, refit=bool(self.refit))

    def _choose(self, result: Result) -> int:
        index = super()._choose(result)
        if np.isnan(result.scores[index]):
            raise ValueError(
                f"refit chose row {index}, which was not scored on every fold and so cannot win. "
                "Skip rows whose mean score is NaN, for example with np.nanargmax."
            )
        return index

    def _folder(self, folder: Path, plan: Plan, recipe: str) -> Path:
        """A clone fitted on other rows or folds, as in an outer cross-validation, gets its own folder."""
        if not self._cloned or Store.matches(folder, identity := plan.identity(), recipe):
            return folder
        return folder / "clones" / fingerprint((dict(identity), recipe, label(plan.problem.space)))[:16]

    def __sklearn_clone__(self) -> Self:
        twin: Self = super().__sklearn_clone__()
        if self.storage is not None:
            twin._cloned = True
        return twin
