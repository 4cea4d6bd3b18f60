"""A whole sweep: checked when it is made, and then counted or run."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

from orchestrator.evaluation.context import WarningCounts, counting_warnings
from orchestrator.executors.options import Options, check_positive
from orchestrator.inputs.plans import seed_of
from orchestrator.results.storage import StorageError, Store
from orchestrator.run_context import RunContext
from orchestrator.scheduling.plan import Plan, SearchOutcome
from orchestrator.sweeps.contest import Contest
from orchestrator.sweeps.data import UNNAMED, Data
from orchestrator.sweeps.result import SweepResult
from orchestrator.sweeps.roster import ROSTER
from orchestrator.sweeps.searches import naming
from orchestrator.sweeps.stored import KIND, SweepStore, save


class Sweep:
    """`datasets` have all their fields filled in. `notes` are sentences for the report, by data set.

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
        self._warned, seed = WarningCounts(), seed_of(random_state)
        self.datasets = []
        for name, data in datasets.items():
            place = nullcontext() if list(datasets) == [UNNAMED] else naming(f"Data set {name!r}")
            with place, counting_warnings(self._warned):
                said = (notes or {}).get(name, ())
                self.datasets.append(Contest(name, data, holdout, nested, time_budget, seed, said))
        for plan in self._plans():
            replace(options, fit_timeout=plan.fit_timeout)  # Refuses a limit that the backend cannot keep.

    def _plans(self) -> list[Plan]:
        members = [member for contest in self.datasets for member in contest.runs.values()]
        plans = [plan for member in members for plan in member.plans]
        plans += [plan for contest in self.datasets for plan in contest.baseline]
        if (seconds := self._seconds) is None:
            return plans
        return [
            replace(plan, budget=replace(plan.budget, seconds=min(plan.budget.seconds or seconds, seconds)))
            for plan in plans
        ]

    def run(self, begun: Callable[[Store], None] = lambda store: None) -> SweepResult:
        """`begun` is called once the folder has accepted the call, to store whatever else belongs to it."""
        with RunContext(KIND, self._options, SweepStore, self._started) as context:
            context.warned.update(self._warned)
            if isinstance(store := context.store, SweepStore):
                with counting_warnings(WarningCounts()):  # Planning again has nothing new to say.
                    for contest in self.datasets:
                        contest.keep_folds(store)
                store.admit(self._plans())
                begun(store)
                store.save_json(ROSTER, {each.name: each.manifest() for each in self.datasets})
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
        for plan in (plan for contest in self.datasets for plan in contest.baseline):
            context.warned -= outcomes[plan.name].warned  # The dummy is not the user's model.
        with counting_warnings(context.warned):
            return SweepResult([each.standing(outcomes) for each in self.datasets])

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
