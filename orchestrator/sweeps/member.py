"""One model on one data set: its plans, and what their outcomes amount to."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from functools import cache, partial

from orchestrator.defaults.cost import fit_cost
from orchestrator.diagnostics.assessment import Assessment
from orchestrator.diagnostics.held_out import assess
from orchestrator.inputs.setup import CVSetup
from orchestrator.results.parameters import label
from orchestrator.scheduling.listed import Listed
from orchestrator.scheduling.plan import SearchOutcome
from orchestrator.sweeps.roster import HOLDOUT, NESTED, UNTUNED, Enrolled, key
from orchestrator.sweeps.rows import Folds
from orchestrator.sweeps.standing import Entrant, cause_of, why_no_winner
from searchers import Grid


class Member:
    def __init__(self, dataset: str, name: str, setup: CVSetup, folds: Folds) -> None:
        self._path, self.setup, self._folds = (dataset, name), setup, folds
        self._main = setup.searched(key(*self._path), folds.splits, folds.seen)
        self._own = self._own_candidate()
        self._nested = [
            setup.searched(key(*self._path, f"outer {fold}"), inner, outer.train)
            for fold, (outer, inner) in enumerate(zip(folds.outer, folds.inner, strict=True))
        ]
        plans = [replace(self._main, held_out=sum(len(split.test) for split in folds.holdout))]
        for plan, outer in zip(self._nested, folds.outer, strict=True):
            plans.append(replace(plan, held_out=len(outer.test), accompanies=self._main.name))
        if self._own is None:
            untuned = setup.listed(key(*self._path, UNTUNED), [{}], folds.splits, train=False)
            plans.append(replace(untuned, accompanies=self._main.name))
        shared = {"cost": fit_cost(setup.estimator, setup.n_rows), "fit_timeout": setup.search.fit_timeout}
        # The folder checks each identity before the run, and the run asks for it again.
        self.plans = [replace(plan, identity=cache(plan.identity), **shared) for plan in plans]

    def _own_candidate(self) -> dict[str, str] | None:
        """The untuned estimator, if the search is sure to score it on every fold anyway."""
        plan = self._main
        if isinstance(plan.searcher, Listed) and plan.searcher.candidates == [{}]:
            return {}
        own = plan.problem.space.match(self.setup.estimator.get_params())
        if own is None or plan.budget.may_stop_early:
            return None
        if isinstance(plan.searcher, Listed | Grid):
            sure = plan.budget.n_trials is None and not plan.about.race_order
        else:
            sure = not self.setup.search.start and isinstance(self.setup.search.searcher, str)
        return {name: label(value) for name, value in own.items()} if sure else None

    def enrolled(self) -> Enrolled:
        return {"own": self._own, "error": None, "assessed": []}

    def entrant(self, outcomes: Mapping[str, SearchOutcome]) -> Entrant:
        """`outcomes` are by the plans' names."""
        outcome = outcomes[self._main.name]
        search = self.setup.search._fitted_copy(self.setup, self._main, outcome)
        error, untuned = _failure(outcome), outcomes.get(key(*self._path, UNTUNED))
        return Entrant(
            result=outcome.result,
            untuned=untuned.result if untuned else None,
            own=self._own,
            assessments={} if error or outcome.model is None else self._assess(outcomes),
            error=error,
            search=search,
            model=None if outcome.model is None else partial(getattr, search, "best_estimator_"),
        )

    def _assess(self, outcomes: Mapping[str, SearchOutcome]) -> dict[str, Assessment]:
        """A failure here blanks that score only, since held-out rows must have no say in the ranking."""
        folds, found = self._folds, {}
        wanted = {HOLDOUT: (folds.holdout, [self._main]), NESTED: (folds.outer, self._nested)}
        for kind, (splits, plans) in wanted.items():
            ended = [outcomes[plan.name] for plan in plans]
            failure = next(filter(None, map(_failure, ended)), None)
            if splits and not failure and any(each.model is None for each in ended):
                failure = "The time budget ran out first."
            try:
                if splits and not failure:
                    found[kind] = assess(self.setup, splits, [each.model for each in ended], train=False)
            except Exception as error:
                failure = cause_of(error)
            if failure:
                warnings.warn(f"{self._path[1]!r} has no {kind} score: {failure}", stacklevel=2)
        return found


def _failure(outcome: SearchOutcome) -> str | None:
    return why_no_winner(outcome.result) if outcome.error is None else cause_of(outcome.error)
