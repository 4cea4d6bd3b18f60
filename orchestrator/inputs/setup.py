"""A search's settings, met with the data of one call. Every verb makes its splits and plans from one."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from math import nan
from typing import Any

from sklearn.base import clone, is_classifier
from sklearn.utils import get_tags

from orchestrator.evaluation.early_stopping import EarlyStopping, EarlyStoppingSplit, booster_family
from orchestrator.evaluation.job import Dataset, Job
from orchestrator.evaluation.sklearn_private import count_rows, take_row_params, take_rows
from orchestrator.inputs import checks, plans
from orchestrator.inputs import data as intake
from orchestrator.inputs import splits as splitting
from orchestrator.inputs.scorers import (
    is_a_gain,
    make_scoring,
    members,
    metric_label,
    resolve_scorer,
    routing_enabled,
)
from orchestrator.results.fingerprint import fingerprint
from orchestrator.results.parameters import label
from orchestrator.results.records import Direction, Rows, SearchMetadata, Split
from orchestrator.results.storage import Store
from orchestrator.scheduling.listed import Listed
from orchestrator.scheduling.plan import Plan
from orchestrator.scheduling.race import in_time_order
from searchers import Problem, Space


class CVSetup:
    """`search` is a `SearchEstimator`; `params` are groups, weights and fit parameters."""

    def __init__(self, search: Any, data: Dataset, params: Mapping[str, Any]) -> None:
        self.search, self.estimator, self.data = search, search.estimator, data
        self.n_rows, self.classifier = count_rows(data.X), is_classifier(self.estimator)
        #: Whether scikit-learn's rules hold: fits are not seeded, and a failed fold counts as `error_score`.
        self.sklearn_compatible: bool = search._sklearn_compatible
        self.seed = None if self.sklearn_compatible else plans.seed_of(search.random_state)
        self.direction: Direction = search.direction
        self.scorer = resolve_scorer(self.estimator, search.scoring)
        #: The deciding metric's name in the tables, and in prose.
        self.metric, self.metric_label = search._deciding(
            self.scorer, metric_label(self.estimator, search.scoring)
        )
        self.deciding_scorer = members(self.scorer)[self.metric]
        if self.direction == "minimize" and is_a_gain(self.estimator, self.deciding_scorer):
            raise ValueError(
                f"direction='minimize' would pick the worst model: higher is better for {self.metric_label}, "
                "as for all of scikit-learn's scorers. It is meant for a callable that returns a loss."
            )
        self.metadata = self._route(params)
        self.groups = self.metadata.split.get("groups")
        #: What the deciding metric weights the rows by, if anything.
        self.weights = self.metadata.score.get(self.metric, {}).get("sample_weight")
        self.cv = self.splitter(splitting.repeatable(search.cv))
        self._labels_checked = False

    def _route(self, given: Mapping[str, Any]) -> intake.Metadata:
        params = {name: value for name, value in given.items() if value is not None}
        intake.check_lengths(self.data.X, params)
        # Groups may be meant for an outer splitter alone, of which the search's routing knows nothing.
        if routing_enabled() and not self.search.get_metadata_routing().consumes("fit", ["groups"]):
            params.pop("groups", None)
        routed = intake.route(self.search, self.scorer, self.data.X, params)
        fit = intake.weights_to_last_step(self.estimator, routed.fit)
        return intake.Metadata(fit, routed.score, {**routed.split, "groups": given.get("groups")})

    @cached_property
    def seen(self) -> dict[str, Any]:
        """What a later call must be given again for this one's folds and scores to apply."""
        seen = {**self.data.fingerprints, "fit parameters": intake.mark_params(self.metadata.fit)}
        # The folds hold the groups already; only early stopping cuts them anew.
        return seen | intake.mark_groups(self.groups if self.search.early_stopping else None)

    def splitter(self, cv: Any) -> Any:
        return splitting.grouped(cv, self.groups, self.data.y, self.classifier)

    def rows(self, rows: Rows | None) -> tuple[Any, Any]:
        """X and y of some rows, or of all."""
        X, y = self.data.X, self.data.y
        return (X, y) if rows is None else (take_rows(X, rows), None if y is None else take_rows(y, rows))

    def splits(
        self, cv: Any, rows: Rows | None = None, store: Store | None = None, name: str = ""
    ) -> list[Split]:
        """The splits of some rows or of all, as positions among all. With a store, those of `name`."""
        cv, params = self.splitter(cv), self.metadata.split
        params = params if rows is None else take_row_params(self.data.X, params, rows)
        made = splitting.make_splits(cv, *self.rows(rows), params, self.classifier, self.seed)
        made = made if rows is None else [Split(rows[each.train], rows[each.test]) for each in made]
        return splitting.keep(store, name, self.recipe(cv, made, rows), made) if store else made

    def recipe(self, cv: Any, splits: Sequence[Split], rows: Rows | None = None) -> str:
        """A fingerprint of how the splits were made, or of the splits themselves if they were given."""
        if splitting.is_given(cv):
            return splitting.digest(splits)
        params = dict(self.metadata.split) | ({} if rows is None else {"rows": rows})
        return fingerprint((5 if cv is None else cv, params))

    def searched(self, name: str, splits: Sequence[Split], rows: Rows | None = None) -> Plan:
        """The search's own plan on these splits. `rows` are all that it may see, and is refitted on."""
        plan: Plan = self.search._make_plan(self, splits, rows)
        return replace(plan, name=name)

    def listed(
        self,
        name: str,
        candidates: Sequence[dict[str, Any]],
        splits: Sequence[Split],
        rows: Rows | None = None,
        train: bool = True,
    ) -> Plan:
        """A plan that scores each of these candidates on each split, with `train` on both of its sides."""
        searcher = Listed(candidates)
        problem = self._checked(searcher, splits)
        job = self.job(splits, rows, problem.space, train)
        about = self.about(job, searcher=repr(searcher), axes={})
        identity = partial(plans.listed_identity, job, candidates)
        return Plan(job, problem, searcher, about, name=name, identity=identity)

    def _checked(self, searcher: Listed, splits: Sequence[Split]) -> Problem:
        for params in checks.shapes_of(searcher.candidates):
            checks.check_names(self.estimator, params)
        self.check_metric(searcher.candidates, splits)
        return searcher.problem()

    def check_metric(self, candidates: Iterable[Mapping[str, Any]], splits: Sequence[Split]) -> None:
        """Refuse a deciding metric that would fail after every fit."""
        checks.check_answers(self.estimator, self.deciding_scorer, self.metric_label, candidates)
        if not self._labels_checked:
            checks.check_labels(self.estimator, self.deciding_scorer, self.metric_label, self.data.y, splits)
            self._labels_checked = True

    def job(self, splits: Sequence[Split], rows: Rows | None, space: Space, train: bool) -> Job:
        search, fit = self.search, self.metadata.fit
        if hasattr(self.estimator, "__sklearn_tags__") and get_tags(self.estimator).input_tags.pairwise:
            checks.check_kernel(self.data.X)
        job = Job(
            estimator=self.unfitted,
            data=self.data,
            splits=splits,
            scoring=make_scoring(self.estimator, self.scorer, self.metadata.score, splits, search.aggregate),
            fit_params=fit,
            step_params=intake.step_params(self.estimator, fit),
            routed=routing_enabled() and bool(fit),
            refit_rows=rows,
            seed=self.seed,
            train_scores=train,
            raises=search.error_score == "raise",
            sklearn_compatible=self.sklearn_compatible,
            shortcuts=search.shortcuts,
        )
        return replace(job, early_stopping=self._watch(job, space)) if search.early_stopping else job

    def _watch(self, job: Job, space: Space) -> EarlyStoppingSplit:
        name, final = job.estimator.steps[-1] if job.step_params is not None else ("", job.estimator)
        choices = [value for each in space.branches if name in each for value in each[name].values or ()]
        if not any(map(booster_family, choices or [final])):
            raise ValueError(
                "early_stopping needs LightGBM, XGBoost or histogram gradient boosting, alone or as the last "
                f"step of a Pipeline; got {type(final).__name__}."
            )
        settings = EarlyStopping() if self.search.early_stopping is True else self.search.early_stopping
        return EarlyStoppingSplit(
            settings, self.seed or 0, self.groups, in_time_order(job.splits), self.classifier
        )

    def about(self, job: Job, **strategy: Any) -> SearchMetadata:
        """`strategy` has the fields that the searcher and the space decide."""
        return SearchMetadata(
            **self._descriptions,
            n_splits=len(job.splits),
            n_samples=self.n_rows if job.refit_rows is None else len(job.refit_rows),
            metrics=tuple(metric.name for metric in job.scoring.metrics),
            metric=self.metric,
            metric_label=self.metric_label,
            direction=self.direction,
            train_scores=job.train_scores,
            pooled=job.scoring.pooled,
            random_state=self.seed,
            error_score=nan if job.raises else self.search.error_score,
            sklearn_compatible=self.sklearn_compatible,
            **strategy,
        )

    @cached_property
    def unfitted(self) -> Any:
        """The one clone that all the plans share."""
        return clone(self.estimator)

    @cached_property
    def _descriptions(self) -> dict[str, Any]:
        """Made once for all plans, since an estimator takes milliseconds to print."""
        cv = splitting.describe_cv(self.cv, self.data.y, self.classifier)
        return {"estimator": label(self.unfitted), "cv": cv}
