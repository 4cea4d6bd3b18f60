"""The plans for one data set of a sweep and for each model on it, and what their outcomes amount to."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

from sklearn.base import is_classifier, is_regressor
from sklearn.dummy import DummyClassifier, DummyRegressor

from orchestrator.base_search import BaseSearchCV
from orchestrator.config import SearchConfig
from orchestrator.defaults.cost import fit_cost
from orchestrator.diagnostics.assessment import Assessment
from orchestrator.diagnostics.held_out import assess
from orchestrator.diagnostics.leaderboard import (
    HOLDOUT,
    NESTED,
    DatasetInfo,
    Leaderboard,
    ModelResult,
    why_no_winner,
)
from orchestrator.evaluation.job import Dataset
from orchestrator.evaluation.sklearn_private import response_methods, take_row_params
from orchestrator.inputs.data import check_lengths, dataset
from orchestrator.inputs.guards import guarded_folds
from orchestrator.inputs.plans import listed_plan, nested_plans, search_plan
from orchestrator.inputs.scorers import routing_enabled
from orchestrator.inputs.setup import CVSetup
from orchestrator.inputs.splits import is_fold_count
from orchestrator.protocols import CV, Estimator
from orchestrator.reports.winner import sweep_findings
from orchestrator.results.parameters import label
from orchestrator.results.records import SINGLE_METRIC
from orchestrator.results.redaction import hide
from orchestrator.results.storage import Store
from orchestrator.scheduling.plan import ListedCandidates, Plan, SearchOutcome
from orchestrator.sweeps.data import Data, naming, searches_of
from orchestrator.sweeps.folds import SweepFolds, make_folds
from orchestrator.sweeps.stored import UNTUNED, baseline_key, key, manifest_entry, model_entry
from searchers import Grid

#: By the names of the plans.
Outcomes = Mapping[str, SearchOutcome]


class DatasetRun:
    """One data set's folds, models and dummy baseline. Making one finds every mistake, and writes nothing."""

    def __init__(
        self,
        name: str,
        data: Data,
        holdout: float | None,
        nested: Any,
        time_budget: float | None,
        seed: int | None,
        notes: Sequence[str],
    ) -> None:
        self.name, self._notes = name, list(notes)
        self._holdout, self._nested, self._seed = holdout, nested, seed
        self._data = dataset(data.X, data.y)
        self._params = {"groups": data.groups, "sample_weight": data.sample_weight}
        check_lengths(self._data.X, self._params)
        self._searches = searches_of(data, seed, time_budget)
        self._setups = {model: self._setup(model, search) for model, search in self._searches.items()}
        self._check_comparable()
        self._guard_folds(next(iter(self._searches.values())).cv)
        self._first = next(iter(self._setups.values()))
        self._plan(self._make_folds(None))

    def _setup(self, model: str, search: BaseSearchCV) -> CVSetup:
        with naming(f"Model {model!r}"):
            config = search.to_config()
            if config.sklearn_compatible:  # Here all models are scored by `SearchCV`'s rules.
                config = replace(config, sklearn_compatible=False, random_state=self._seed)
            return CVSetup(config, self._data, self._params)

    def _guard_folds(self, cv: CV) -> None:
        """Where the kind of folds is left to us, they keep related rows together."""
        guarded = None
        if is_fold_count(cv):
            classifier = any(setup.classifier for setup in self._setups.values())
            guarded, notes = guarded_folds(cv, self._data.X, self._data.y, self._params["groups"], classifier)
            self._notes += notes
        for model, setup in self._setups.items():
            self._setups[model] = setup.with_cv(guarded or setup.cv)
            self._searches[model].cv = guarded or setup.cv

    def _check_comparable(self) -> None:
        kinds = {model: _kind(setup.estimator) for model, setup in self._setups.items()}
        if {"classifier", "regressor"} <= set(kinds.values()):
            raise ValueError(f"Classifiers and regressors cannot be ranked together, and these are {kinds}.")
        metrics = {model: setup.metric_label for model, setup in self._setups.items()}
        if len(set(metrics.values())) > 1:
            raise ValueError(f"The models would be ranked on different metrics: {metrics}. Give scoring.")

    def _make_folds(self, store: Store | None) -> SweepFolds:
        """A classifier makes them, if there is one, so that they are stratified."""
        setup = next((setup for setup in self._setups.values() if setup.classifier), self._first)
        if self._seed is not None:
            setup = setup.with_seed(self._seed)
        return make_folds(self.name, setup, self._holdout, self._nested, store)

    def use_stored_folds(self, store: Store) -> None:
        """Take the folds of the sweep's first run, which an unseeded splitter cannot repeat."""
        if (folds := self._make_folds(store)).digests() != self.folds.digests():
            self._plan(folds)

    def _plan(self, folds: SweepFolds) -> None:
        self.folds = folds
        self.runs: dict[str, ModelRun] = {}
        for model, setup in self._setups.items():
            with naming(f"Model {model!r}"):
                self.runs[model] = ModelRun(self.name, model, self._searches[model], setup, folds)
        self.baseline = self._baseline()

    def _baseline(self) -> list[Plan]:
        """The plan of a model that ignores the features, where there is such a model."""
        first, config = self._first, self._first.config
        kind = _kind(first.estimator)
        if (
            kind is None
            or first.data.y is None
            or (config.scoring is None and first.metric_label == SINGLE_METRIC)
        ):
            return []
        centre = "median" if "absolute" in first.metric_label else "mean"
        dummy = DummyClassifier() if kind == "classifier" else DummyRegressor(strategy=centre)
        if routing_enabled():
            dummy.set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        methods = response_methods(first.deciding_scorer)
        if methods and not any(hasattr(dummy, name) for name in methods):
            return []
        one_metric = first.metric == SINGLE_METRIC and not callable(config.scoring)
        dummy_config = SearchConfig(
            dummy,
            scoring=config.scoring,
            cv=first.cv,
            direction=config.direction,
            aggregate=config.aggregate,
            refit=True if one_metric else first.metric_label,
        )
        setup = CVSetup(dummy_config, self._data, self._params)
        plan = listed_plan(setup, baseline_key(self.name), [{}], self.folds.splits, train_scores=False)
        return [replace(plan, accompanies="")]

    def _info(self) -> DatasetInfo:
        folds = self.folds
        tested = sum(len(split.test) for split in folds.splits)
        trained = sum(split.n_train for split in folds.splits)
        return DatasetInfo(
            metric=self._first.metric_label,
            direction=self._first.config.direction,
            cv=next(iter(self.runs.values())).plans[0].about.cv,
            n_splits=len(folds.splits),
            n_rows=self._first.n_rows,
            n_holdout=sum(len(split.test) for split in folds.holdout),
            n_outer=len(folds.outer),
            test_ratio=tested / max(trained, 1),
            notes=[*self._notes, *folds.notes],
        )

    def manifest(self) -> dict[str, Any]:
        """Its entry in the folder's manifest, before anything has run."""
        models = {model: model_entry(run.untuned_labels) for model, run in self.runs.items()}
        return manifest_entry(self._info(), models)

    def leaderboard(self, outcomes: Outcomes) -> Leaderboard:
        setups = self._setups
        if (rows := self.folds.searched_rows) is not None:
            subset = Dataset(*self._first.rows(rows)), take_row_params(self._data.X, self._params, rows)
            setups = {model: setup.with_subset(rows, *subset) for model, setup in setups.items()}
        models = {model: run.result(outcomes, setups[model]) for model, run in self.runs.items()}
        baseline = outcomes[self.baseline[0].name].result if self.baseline else None
        leaderboard = Leaderboard(self.name, self._info(), models, baseline)
        if (best := leaderboard.best) is not None:
            leaderboard.winner_findings = sweep_findings(
                self._setups[best], self.folds.splits, models[best].result
            )
        return leaderboard


class ModelRun:
    """One model on one data set. Its `plans` are the search, the nested searches and the untuned model."""

    def __init__(
        self, dataset_name: str, name: str, search: BaseSearchCV, setup: CVSetup, folds: SweepFolds
    ) -> None:
        self._name, self._search, self._setup, self._folds = name, search, setup, folds
        self._untuned_name = key(dataset_name, name, UNTUNED)
        self._main = search_plan(setup, folds.splits, folds.searched_rows, key(dataset_name, name))
        self._nested = nested_plans(setup, folds.outer, folds.inner, key(dataset_name, name, ""))
        self.untuned_labels = self._untuned_candidate()
        plans = [replace(self._main, held_out=sum(len(split.test) for split in folds.holdout))]
        for plan, outer in zip(self._nested, folds.outer, strict=True):
            plans.append(replace(plan, held_out=len(outer.test), accompanies=self._main.name))
        if self.untuned_labels is None:
            untuned = listed_plan(setup, self._untuned_name, [{}], folds.splits, train_scores=False)
            plans.append(replace(untuned, accompanies=self._main.name))
        cost = fit_cost(setup.estimator, setup.n_rows)
        # The folder checks each identity before the run, and the run asks for it again.
        self.plans = [
            replace(plan, identity=cache(plan.identity), cost=cost, fit_timeout=setup.config.fit_timeout)
            for plan in plans
        ]

    def _untuned_candidate(self) -> dict[str, str] | None:
        """The labels of the untuned estimator's values, if the search is sure to score it on every fold."""
        plan, config = self._main, self._setup.config
        if isinstance(plan.searcher, ListedCandidates) and plan.searcher.candidates == [{}]:
            return {}
        untuned = plan.problem.space.match(config.estimator.get_params())
        if untuned is None:
            return None
        if config.space is None:  # A built-in space scores it under any budget.
            sure = True
        elif plan.budget.may_stop_early:
            sure = False
        elif isinstance(plan.searcher, ListedCandidates | Grid):
            sure = plan.budget.n_trials is None and not plan.about.race_order
        else:
            sure = not config.start and isinstance(config.searcher, str)
        labels = {name: label(value) for name, value in untuned.items()}
        # Labels are stored, so an untuned model with a secret among them gets a search of its own.
        return labels if sure and all(hide(name, text) == text for name, text in labels.items()) else None

    def result(self, outcomes: Outcomes, setup: CVSetup) -> ModelResult:
        """`setup` tells the fitted search what its training data were."""
        outcome, untuned = outcomes[self._main.name], outcomes.get(self._untuned_name)
        search = self._search.fitted_copy(setup, self._main, outcome)
        error = _failure(outcome)
        return ModelResult(
            result=outcome.result,
            untuned=untuned.result if untuned else None,
            untuned_labels=self.untuned_labels,
            assessments={} if error or outcome.model is None else self._assessments(outcomes),
            error=error,
            search=search,
            load_estimator=None if outcome.model is None else partial(getattr, search, "best_estimator_"),
        )

    def _assessments(self, outcomes: Outcomes) -> dict[str, Assessment]:
        """A failure here blanks that score only, since held-out rows must have no say in the ranking."""
        wanted = {HOLDOUT: (self._folds.holdout, [self._main]), NESTED: (self._folds.outer, self._nested)}
        assessments = {}
        for kind, (splits, plans) in wanted.items():
            if not splits:
                continue
            models = [outcomes[plan.name].model for plan in plans]
            failure = next(filter(None, (_failure(outcomes[plan.name]) for plan in plans)), None)
            if not failure and any(model is None for model in models):
                failure = "The time budget ran out first."
            if not failure:
                try:
                    assessments[kind] = assess(self._setup, splits, models, train=False)
                except Exception as error:
                    failure = _one_line(error)
            if failure:
                warnings.warn(f"{self._name!r} has no {kind} score: {failure}", stacklevel=2)
        return assessments


def _kind(estimator: Estimator) -> str | None:
    if is_classifier(estimator):
        return "classifier"
    return "regressor" if is_regressor(estimator) else None


def _failure(outcome: SearchOutcome) -> str | None:
    return why_no_winner(outcome.result) if outcome.error is None else _one_line(outcome.error)


def _one_line(error: BaseException) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())
