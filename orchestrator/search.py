"""`SearchCV`: tune one estimator."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from orchestrator.base_search import BaseSearchCV
from orchestrator.diagnostics.failures import warn_of_failures
from orchestrator.diagnostics.untuned import untuned_score
from orchestrator.evaluation.early_stopping import EarlyStopping
from orchestrator.executors.options import Ray
from orchestrator.inputs.data import dataset
from orchestrator.inputs.plans import search_plan
from orchestrator.inputs.setup import CVSetup
from orchestrator.inputs.splits import digest
from orchestrator.protocols import CV, ArrayLike, Estimator
from orchestrator.reports.winner import search_findings
from orchestrator.results.fingerprint import fingerprint
from orchestrator.results.parameters import label
from orchestrator.results.records import Direction
from orchestrator.results.storage import Store
from orchestrator.run_context import RunContext
from orchestrator.scheduling.plan import Plan
from searchers import Searcher


class SearchCV(BaseSearchCV):
    """Search an estimator's parameters by cross-validation, and refit the best.

    After `fit` it predicts with the winner, and has scikit-learn's `best_params_`, `best_score_`,
    `best_estimator_` and `cv_results_`. Its `result_` has the tables and the plots.

    Parameters
    ----------
    estimator
        A scikit-learn-style estimator or pipeline.
    space
        A dict of ranges and lists, or a list of such dicts. None takes the estimator's built-in space, and
        also tries the estimator as given.
    searcher
        "grid", "random", "gp", "tpe" or a `searchers.Searcher`. "auto" is a grid when every value is a list
        and `n_trials` is not given, and otherwise "gp".
    n_trials
        How many candidates to try. It is 50 for ranges that have no other budget.
    time_budget
        Seconds for the whole call, refit included. The call waits for one complete candidate in any case.
    patience
        Stop after this many candidates in a row that do not beat the best.
    target_score
        Stop at the first candidate that is at least this good.
    fit_timeout
        Seconds after which one fit on one fold is ended.
    race
        Skip a candidate's remaining folds once it cannot plausibly win. "auto" does so for "gp" and "tpe".
    start
        Candidates to try first.
    window
        How many candidates may be under way at once: number k is proposed from the results up to
        k - window. Widen it for a large cluster.
    early_stopping
        True or `EarlyStopping(...)` stops a booster on rows that are set aside from each training fold.
    tune_threshold
        For two classes: choose the cut-off of `predict` on the winner's out-of-fold predictions. It is the
        best for the deciding metric if that scores labels, or else for F1 of the positive or rare class.
    scoring, cv, refit, return_train_score, error_score, verbose
        As in scikit-learn's `GridSearchCV`.
    aggregate
        "mean" averages the folds' scores, and "pooled" scores all out-of-fold predictions together. "auto"
        pools only where a fold has one row and the metric needs more.
    direction
        "minimize" for a callable scorer that returns a loss.
    random_state
        Seeds the searcher, and whatever is unseeded in the splitter and the fits.
    shortcuts
        False fits every candidate's estimator on its own, where one fit could serve several.
    backend
        Where the fits run: "auto", "inline", "local", "ray" or `Ray(...)`.
    n_jobs
        The most trials at once; None and -1 use every core. With -1 or more than 1, no fold is fitted in the
        calling process.
    storage
        A folder to which results are written as they arrive. Repeating the call resumes it.
    """

    _cloned = False

    def __init__(
        self,
        estimator: Estimator,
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
        tune_threshold: bool = False,
        scoring: Any = None,
        cv: CV = None,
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
        self.tune_threshold = tune_threshold
        self.backend, self.n_jobs, self.storage, self.verbose = backend, n_jobs, storage, verbose

    def fit(self, X: ArrayLike, y: ArrayLike | None = None, **params: Any) -> Self:
        """Run the search. `params` are `groups`, `sample_weight` and the estimator's fit parameters."""
        started = time.monotonic()
        self._forget()
        config = self.to_config()
        options = config.options()
        setup = CVSetup(config, dataset(X, y), params)
        splits = setup.splits(setup.cv)
        # The plan comes first, so that a mistake in the call leaves no folder behind.
        plan = search_plan(setup, splits)
        if self.storage is not None:
            recipe = setup.recipe(setup.cv, splits)
            options = replace(options, storage=self._folder(Path(self.storage), plan, recipe))
        with RunContext("search", options, started=started) as context:
            if context.store:
                earlier = context.store.splits("", recipe, lambda: splits, lambda: setup.splits(setup.cv))
                if digest(earlier) != digest(splits):
                    plan = search_plan(setup, earlier)
            self._run(context, setup, plan)
            self.result_.findings = search_findings(setup, self.splits_, self.result_)
            if context.store:
                context.store.save_json("findings", self.result_.findings)
        warn_of_failures(self.result_)
        self.result_.untuned = untuned_score(setup, plan, self.result_)
        if self.verbose > 0:
            print(self.result_)
        return self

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
