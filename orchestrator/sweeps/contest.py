"""One data set of a sweep: its folds, its members and its dummy baseline."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any

from sklearn.base import is_classifier, is_regressor
from sklearn.dummy import DummyClassifier, DummyRegressor

from orchestrator.evaluation.sklearn_private import response_methods
from orchestrator.inputs import data as intake
from orchestrator.inputs.scorers import routing_enabled
from orchestrator.inputs.setup import Case
from orchestrator.results.records import SINGLE
from orchestrator.results.storage import Store
from orchestrator.scheduling.plan import Outcome, Plan
from orchestrator.search import SearchCV
from orchestrator.sweeps.data import Data
from orchestrator.sweeps.member import Member
from orchestrator.sweeps.roster import Roll, baseline_key
from orchestrator.sweeps.rows import Folds, make_folds
from orchestrator.sweeps.searches import naming, searches_of
from orchestrator.sweeps.standing import Standing


class Contest:
    """Making one finds every mistake in the call, and writes nothing."""

    def __init__(
        self,
        name: str,
        data: Data,
        holdout: float | None,
        nested: Any,
        seconds: float | None,
        seed: int | None,
        notes: Sequence[str],
    ) -> None:
        self.name, self._holdout, self._nested, self._seed = name, holdout, nested, seed
        self._notes, self._data = list(notes), intake.dataset(data.X, data.y)
        self._params = {"groups": data.groups, "sample_weight": data.sample_weight}
        intake.check_lengths(self._data.X, self._params)
        searches = searches_of(data, seed, seconds)
        self._cases = {model: self._case(model, search) for model, search in searches.items()}
        self._first = next(iter(self._cases.values()))
        self._check_comparable()
        self._plan(self._folds(None))

    def _case(self, model: str, search: Any) -> Case:
        with naming(f"Model {model!r}"):
            case = Case(search, self._data, self._params)
        search.cv = case.cv
        if case.as_sklearn:  # Here all are judged by the same rules.
            case.as_sklearn, case.seed = False, self._seed
        return case

    def _check_comparable(self) -> None:
        kinds = {model: _task(case.estimator) for model, case in self._cases.items()}
        if {"classifier", "regressor"} <= set(kinds.values()):
            raise ValueError(f"Classifiers and regressors cannot be ranked together, and these are {kinds}.")
        metrics = {model: case.label for model, case in self._cases.items()}
        if len(set(metrics.values())) > 1:
            raise ValueError(f"The models would be ranked on different metrics: {metrics}. Give scoring.")

    def _folds(self, store: Store | None) -> Folds:
        leader = copy(next((case for case in self._cases.values() if case.classifier), self._first))
        leader.seed = leader.seed if self._seed is None else self._seed
        return make_folds(self.name, leader, self._holdout, self._nested, store)

    def keep_folds(self, store: Store) -> None:
        """Take the folds of the sweep's first sitting, which an unseeded splitter cannot repeat."""
        if (folds := self._folds(store)).digests() != self.folds.digests():
            self._plan(folds)

    def _plan(self, folds: Folds) -> None:
        self.folds, self.members = folds, dict[str, Member]()
        for model, case in self._cases.items():
            with naming(f"Model {model!r}"):
                self.members[model] = Member(self.name, model, case, folds)
        self.baseline = self._baseline()

    def _baseline(self) -> list[Plan]:
        """A model that ignores the features, where there is such a thing."""
        case, search = self._first, self._first.search
        task = _task(case.estimator)
        if task is None or case.data.y is None or (search.scoring is None and case.label == SINGLE):
            return []
        centre = "median" if "absolute" in case.label else "mean"
        dummy = DummyClassifier() if task == "classifier" else DummyRegressor(strategy=centre)
        if routing_enabled():
            dummy.set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        judged = {name: getattr(search, name) for name in ("direction", "aggregate")}
        refit = True if case.metric == SINGLE and not callable(search.scoring) else case.label
        like = SearchCV(dummy, scoring=search.scoring, cv=search.cv, refit=refit, **judged)
        dummy_case = Case(like, self._data, self._params)
        methods = response_methods(case.deciding_scorer)
        if methods and not any(hasattr(dummy, name) for name in methods):
            return []
        plan = dummy_case.listed(baseline_key(self.name), [{}], self.folds.splits, train=False)
        return [replace(plan, accompanies="")]

    def roll(self) -> Roll:
        folds, about = self.folds, next(iter(self.members.values())).plans[0].about
        return {
            "metric": self._first.label,
            "direction": self._first.direction,
            "cv": about.cv,
            "n_splits": len(folds.splits),
            "n_rows": self._first.count,
            "n_holdout": sum(len(split.test) for split in folds.holdout),
            "n_outer": len(folds.outer),
            "test_ratio": sum(len(s.test) for s in folds.splits)
            / max(sum(s.n_train for s in folds.splits), 1),
            "notes": self._notes,
            "models": {model: member.enrolled() for model, member in self.members.items()},
        }

    def standing(self, outcomes: Mapping[str, Outcome]) -> Standing:
        entrants = {model: member.entrant(outcomes) for model, member in self.members.items()}
        baseline = outcomes[self.baseline[0].name].result if self.baseline else None
        return Standing(self.name, self.roll(), entrants, baseline)


def _task(estimator: Any) -> str | None:
    return "classifier" if is_classifier(estimator) else "regressor" if is_regressor(estimator) else None
