"""Many models, on one or many data sets, compared on the same folds."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

from orchestrator.diagnostics.leaderboard import UNNAMED
from orchestrator.evaluation.context import WarningCounts, counting_warnings
from orchestrator.executors.options import Options, Ray, check_positive
from orchestrator.inputs.setup import seed_of
from orchestrator.protocols import CV, ArrayLike, Estimator
from orchestrator.results.records import Direction
from orchestrator.results.storage import StorageError, Store
from orchestrator.run_context import RunContext
from orchestrator.scheduling.plan import Plan, SearchOutcome
from orchestrator.sweeps.data import Data, named_data, naming
from orchestrator.sweeps.result import SweepResult
from orchestrator.sweeps.runs import DatasetRun
from orchestrator.sweeps.stored import KIND, MANIFEST, SweepStore, save

__all__ = ["Data", "Sweep", "SweepResult", "sweep"]


def sweep(
    models: Mapping[str, Estimator],
    X: Any,
    y: ArrayLike | None = None,
    *,
    cv: CV = None,
    scoring: Any = None,
    direction: Direction = "maximize",
    groups: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    holdout: float | None = None,
    nested: Any = None,
    tune_threshold: bool = False,
    time_budget: float | None = None,
    fit_timeout: float | None = None,
    random_state: Any = None,
    backend: str | Ray = "auto",
    n_jobs: int | None = None,
    storage: str | os.PathLike[str] | None = None,
) -> SweepResult:
    """Tune every model on the same folds and metric, and rank them.

    A model that fails has the status "failed" in the leaderboard. An error is raised only if all do.

    Parameters
    ----------
    models
        By name, a search, or an estimator, which gets its built-in space.
    X, y
        The data. In place of both, `X` may be `{name: (X, y)}` or `{name: Data(...)}`.
    cv, scoring
        As in scikit-learn, for all models. Of several metrics, the first ranks. With no splitter, copies
        of a row and the rows of one person stay together, and a dated series is split in time order.
    direction
        "minimize" for a callable scorer that returns a loss.
    groups, sample_weight
        For all rows. With groups, a number of folds means folds of whole groups.
    holdout
        The share of rows to set aside. Each tuned model is scored on them once, after the ranking.
        They are kept apart from the others as the folds of `cv` are.
    nested
        Outer folds, or their number. Every search is repeated in each, for an unbiased score.
    tune_threshold
        As for `SearchCV`, for every model. Hold-out and nested scores are those at the tuned cut-off.
    time_budget
        Seconds for the whole call. A model that gets no complete candidate in that time is "unfinished".
    fit_timeout, random_state
        As for `SearchCV`, for each model that has none of its own.
    backend, n_jobs, storage
        As for `SearchCV`. The models' own are not used.
    """
    given = Data(X, y, groups=groups, sample_weight=sample_weight)
    datasets = named_data(given, models, cv, scoring, direction)
    if tune_threshold:
        datasets = {name: replace(data, tune_threshold=tune_threshold) for name, data in datasets.items()}
    options = Options(backend, n_jobs, storage, fit_timeout)
    result = Sweep(datasets, options, holdout, nested, time_budget, random_state).run()
    result.warn_of_failures()
    return result


class Sweep:
    """A whole sweep. It is checked when it is made, and the command line can count its fits before it runs.

    `datasets` have all their fields filled in. `notes` are sentences for the report, by data set.
    The time budget counts from `started`, by `time.monotonic`, or else from now.
    """

    def __init__(
        self,
        datasets: Mapping[str, Data],
        options: Options,
        holdout: float | None = None,
        nested: Any = None,
        time_budget: float | None = None,
        random_state: Any = None,
        notes: Mapping[str, Sequence[str]] | None = None,
        started: float | None = None,
    ) -> None:
        self._started = started or time.monotonic()
        _check(holdout, nested, time_budget)
        self._options, self._seconds = options, time_budget
        self._store: SweepStore | None = None
        #: What several models would each warn of is said once, after the run.
        self._warnings, seed = WarningCounts(), seed_of(random_state)
        self.datasets = []
        for name, data in datasets.items():
            place = nullcontext() if list(datasets) == [UNNAMED] else naming(f"Data set {name!r}")
            with place, counting_warnings(self._warnings):
                own_notes = (notes or {}).get(name, ())
                self.datasets.append(DatasetRun(name, data, holdout, nested, time_budget, seed, own_notes))
        for plan in self._plans():
            replace(options, fit_timeout=plan.fit_timeout)  # Refuses a limit that the backend cannot keep.

    def _plans(self) -> list[Plan]:
        runs = [run for dataset in self.datasets for run in dataset.runs.values()]
        plans = [plan for run in runs for plan in run.plans]
        plans += [plan for dataset in self.datasets for plan in dataset.baseline]
        if (seconds := self._seconds) is None:
            return plans
        return [
            replace(plan, budget=replace(plan.budget, seconds=min(plan.budget.seconds or seconds, seconds)))
            for plan in plans
        ]

    def admit(self, store: SweepStore, check: Callable[[list[Plan]], None] = lambda plans: None) -> None:
        """Take the folder's folds and open its searches, or refuse a folder that holds other ones.

        `check` may refuse the plans too, before any search is opened.
        """
        with counting_warnings(WarningCounts()):  # Planning again has nothing new to say.
            for dataset in self.datasets:
                dataset.use_stored_folds(store)
        check(self._plans())
        store.admit(self._plans())

    def run(self, on_start: Callable[[Store], None] = lambda store: None) -> SweepResult:
        """`on_start` is called once the folder has accepted the call, to store what else belongs to it."""
        with RunContext(KIND, self._options, SweepStore, self._started) as context:
            context.warnings.update(self._warnings)
            if isinstance(store := context.store, SweepStore):
                self.admit(store, context.check_resume)
                on_start(store)
                store.save_json(MANIFEST, {each.name: each.manifest() for each in self.datasets})
                self._store = store
            result = self._run(context)
            if store:
                save(store, result)
        return result

    def _run(self, context: RunContext) -> SweepResult:
        plans = self._plans()
        ended = context.attempt(plans, fair=self._seconds is not None)
        _raise_what_ended_all(ended)
        outcomes = {plan.name: outcome for plan, outcome in zip(plans, ended, strict=True)}
        for plan in (plan for dataset in self.datasets for plan in dataset.baseline):
            context.warnings -= outcomes[plan.name].warned  # The dummy is not the user's model.
        with context.counting_warnings():
            return SweepResult([each.leaderboard(outcomes) for each in self.datasets])

    def progress(self) -> str | None:
        """A line on how far a stored sweep has got, for any thread to ask; None before it has begun."""
        return self._store.progress() if self._store else None


def _check(holdout: Any, nested: Any, time_budget: Any) -> None:
    check_positive("time_budget", time_budget)
    if holdout is not None and not (isinstance(holdout, Real) and 0 < float(holdout) < 1):
        raise ValueError(f"holdout must be a share of the rows between 0 and 1, like 0.2, not {holdout!r}.")
    counted = isinstance(nested, Integral) and int(nested) >= 2
    if nested is not None and not counted and (isinstance(nested, str) or not hasattr(nested, "split")):
        raise ValueError(f"nested must be a number of outer folds, from 2, or a splitter; got {nested!r}.")


def _raise_what_ended_all(outcomes: Sequence[SearchOutcome]) -> None:
    """Ctrl-C, a lost cluster or a full disk is no model's failure, even if only one search met it."""
    for outcome in outcomes:
        error = outcome.error
        if error is not None and (outcome.ended_all or isinstance(error, (KeyboardInterrupt, StorageError))):
            raise error
