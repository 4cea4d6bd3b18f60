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
from orchestrator.inputs.setup import CVSetup
from orchestrator.results.records import SINGLE
from orchestrator.results.storage import Store
from orchestrator.scheduling.plan import Plan, SearchOutcome
from orchestrator.search import SearchCV
from orchestrator.sweeps.data import Data
from orchestrator.sweeps.member import Member
from orchestrator.sweeps.roster import Roll, baseline_key
from orchestrator.sweeps.rows import Folds, make_folds
from orchestrator.sweeps.searches import naming, searches_of
from orchestrator.sweeps.standing import Leaderboard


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
        self._setups = {model: self._setup(model, search) for model, search in searches.items()}
        self._first = next(iter(self._setups.values()))
        self._check_comparable()
        self._plan(self._folds(None))

    def _setup(self, model: str, search: Any) -> CVSetup:
        with naming(f"Model {model!r}"):
            setup = CVSetup(search, self._data, self._params)
        search.cv = setup.cv
        if setup.sklearn_compatible:  # Here all are judged by the same rules.
            setup.sklearn_compatible, setup.seed = False, self._seed
        return setup

    def _check_comparable(self) -> None:
        kinds = {model: _task(setup.estimator) for model, setup in self._setups.items()}
        if {"classifier", "regressor"} <= set(kinds.values()):
            raise ValueError(f"Classifiers and regressors cannot be ranked together, and these are {kinds}.")
        metrics = {model: setup.metric_label for model, setup in self._setups.items()}
        if len(set(metrics.values())) > 1:
            raise ValueError(f"The models would be ranked on different metrics: {metrics}. Give scoring.")

    def _folds(self, store: Store | None) -> Folds:
        leader = copy(next((setup for setup in self._setups.values() if setup.classifier), self._first))
        leader.seed = leader.seed if self._seed is None else self._seed
        return make_folds(self.name, leader, self._holdout, self._nested, store)

    def keep_folds(self, store: Store) -> None:
        """Take the folds of the sweep's first run, which an unseeded splitter cannot repeat."""
        if (folds := self._folds(store)).digests() != self.folds.digests():
            self._plan(folds)

    def _plan(self, folds: Folds) -> None:
        self.folds, self.runs = folds, dict[str, Member]()
        for model, setup in self._setups.items():
            with naming(f"Model {model!r}"):
                self.runs[model] = Member(self.name, model, setup, folds)
        self.baseline = self._baseline()

    def _baseline(self) -> list[Plan]:
        """A model that ignores the features, where there is such a thing."""
        setup, search = self._first, self._first.search
        task = _task(setup.estimator)
        if task is None or setup.data.y is None or (search.scoring is None and setup.metric_label == SINGLE):
            return []
        centre = "median" if "absolute" in setup.metric_label else "mean"
        dummy = DummyClassifier() if task == "classifier" else DummyRegressor(strategy=centre)
        if routing_enabled():
            dummy.set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        judged = {name: getattr(search, name) for name in ("direction", "aggregate")}
        refit = True if setup.metric == SINGLE and not callable(search.scoring) else setup.metric_label
        like = SearchCV(dummy, scoring=search.scoring, cv=search.cv, refit=refit, **judged)
        dummy_setup = CVSetup(like, self._data, self._params)
        methods = response_methods(setup.deciding_scorer)
        if methods and not any(hasattr(dummy, name) for name in methods):
            return []
        plan = dummy_setup.listed(baseline_key(self.name), [{}], self.folds.splits, train=False)
        return [replace(plan, accompanies="")]

    def manifest(self) -> Roll:
        folds, about = self.folds, next(iter(self.runs.values())).plans[0].about
        return {
            "metric": self._first.metric_label,
            "direction": self._first.direction,
            "cv": about.cv,
            "n_splits": len(folds.splits),
            "n_rows": self._first.n_rows,
            "n_holdout": sum(len(split.test) for split in folds.holdout),
            "n_outer": len(folds.outer),
            "test_ratio": sum(len(s.test) for s in folds.splits)
            / max(sum(s.n_train for s in folds.splits), 1),
            "notes": self._notes,
            "models": {model: member.enrolled() for model, member in self.runs.items()},
        }

    def standing(self, outcomes: Mapping[str, SearchOutcome]) -> Leaderboard:
        entrants = {model: member.entrant(outcomes) for model, member in self.runs.items()}
        baseline = outcomes[self.baseline[0].name].result if self.baseline else None
        return Leaderboard(self.name, self.manifest(), entrants, baseline)


def _task(estimator: Any) -> str | None:
    return "classifier" if is_classifier(estimator) else "regressor" if is_regressor(estimator) else None
