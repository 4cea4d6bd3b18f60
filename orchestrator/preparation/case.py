"""A search's settings, met with the data of one call: what nested CV, curves and comparisons start from."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any

from sklearn.base import is_classifier

from orchestrator.evaluation.job import Dataset, Job
from orchestrator.evaluation.sklearn_private import count_rows, take_row_params, take_rows
from orchestrator.execution.options import Options
from orchestrator.planning.listed import Listed
from orchestrator.planning.plan import Plan
from orchestrator.preparation import intake, plans
from orchestrator.preparation.metrics import metric_label, resolve_scorer, routing_enabled
from orchestrator.preparation.names import check_names
from orchestrator.preparation.search_plan import watch_of
from orchestrator.preparation.splitting import describe_cv, grouped, keep_splits, make_splits
from orchestrator.results.fingerprint import fingerprint
from orchestrator.results.records import About, Direction, Rows, Split
from orchestrator.results.storage import Store
from searchers import Space


class Case:
    """`search` is a `SearchCV` or a drop-in search; `params` are groups, weights and fit parameters."""

    def __init__(self, search: Any, data: Dataset, params: Mapping[str, Any]) -> None:
        self.search, self.estimator, self.data = search, search.estimator, data
        self.params = {name: value for name, value in params.items() if value is not None}
        self.count, self.classifier = count_rows(data.X), is_classifier(self.estimator)
        self.direction: Direction = getattr(search, "direction", "maximize")
        self.seed = plans.seed_of(getattr(search, "random_state", None))
        self.scorer = resolve_scorer(self.estimator, search.scoring)
        deciding = search._deciding(self.scorer, metric_label(self.estimator, search.scoring))
        self.metric: str = deciding["metric"]
        self.label: str = deciding["metric_label"]
        intake.check_lengths(data.X, self.params)
        self.metadata = self._route()

    def _route(self) -> intake.Metadata:
        """Groups may be meant for an outer splitter alone, of which the search's routing knows nothing."""
        params = dict(self.params)
        if routing_enabled() and not self.search.get_metadata_routing().consumes("fit", ["groups"]):
            params.pop("groups", None)
        metadata = intake.route(self.search, self.scorer, self.data.X, params)
        return replace(metadata, split={**metadata.split, "groups": self.params.get("groups")})

    def splitter(self, cv: Any) -> Any:
        return grouped(cv, self.params.get("groups"), self.data.y, self.classifier)

    def splits(self, cv: Any, store: Store | None = None, name: str = "") -> list[Split]:
        """Made once; with a store, those of the run's first sitting."""
        cv, params = self.splitter(cv), self.metadata.split
        cv = list(cv) if isinstance(cv, Iterator) else cv
        splits = make_splits(cv, self.data.X, self.data.y, params, self.classifier, self.seed)
        return keep_splits(store, name, cv, params, splits) if store else splits

    def splits_within(self, cv: Any, rows: Rows | None, seed: int | None) -> list[Split]:
        """The splits of some rows, or of all, as positions among all rows."""
        X, y, params = self.data.X, self.data.y, self.metadata.split
        if rows is None:
            return make_splits(cv, X, y, params, self.classifier, seed)
        params = take_row_params(X, params, rows)
        X, y = take_rows(X, rows), None if y is None else take_rows(y, rows)
        splits = make_splits(cv, X, y, params, self.classifier, seed)
        return [Split(rows[each.train], rows[each.test]) for each in splits]

    def listed(
        self, name: str, candidates: Sequence[dict[str, Any]], splits: Sequence[Split], train: bool = True
    ) -> Plan:
        """A plan that scores each of these candidates on each split."""
        return self._plan(name, candidates, self._job(splits, train_scores=train))

    def fitted(self, name: str, params: dict[str, Any], rows: Rows | None) -> Plan:
        """A plan that only fits one candidate, on some rows or on all."""
        plan = self._plan(name, [params], self._job([], refit_rows=rows))
        return replace(plan, about=replace(plan.about, chosen=0, metrics=()), refit=True)

    def _job(self, splits: Sequence[Split], **settings: Any) -> Job:
        search, metadata = self.search, self.metadata
        return plans.make_job(
            *(self.estimator, self.data, splits, self.scorer),
            metadata=replace(metadata, fit=intake.weights_to_last_step(self.estimator, metadata.fit)),
            aggregate=getattr(search, "aggregate", "mean") if splits else "mean",
            seed=self.seed,
            raises=search.error_score == "raise",
            shortcuts=getattr(search, "shortcuts", True),
            **settings,
        )

    def _plan(self, name: str, candidates: Sequence[dict[str, Any]], job: Job) -> Plan:
        for shape in {tuple(each): each for each in candidates}.values():
            check_names(job.estimator, shape)
        searcher = Listed(candidates)
        problem = searcher.problem()
        if getattr(self.search, "early_stopping", False):
            job = replace(job, watch=self._watch(job, problem.space))
        about = About(
            **plans.job_facts(job),
            searcher=repr(searcher),
            cv=describe_cv(self.splitter(self.search.cv), self.data.y, self.classifier),
            axes={},
            metric=self.metric,
            metric_label=self.label,
            direction=self.direction,
        )

        def identity() -> dict[str, str]:
            rows = [tuple(split) for split in job.splits], job.refit_rows
            settings = {"the values tried": fingerprint(list(candidates)), "the rows": fingerprint(rows)}
            return plans.job_identity(job, settings)

        return Plan(job, problem, searcher, about, name=name, identity=identity)

    def _watch(self, job: Job, space: Space) -> Any:
        """A plan without splits still has to know whether the search's rows are in time order."""
        splits = job.splits or getattr(self.search, "splits_", ())
        return watch_of(self.search, replace(job, splits=splits), space, self.metadata)

    def options(self, backend: Any, n_jobs: int | None, storage: Any) -> Options:
        """Where the call leaves one unset, the search's own holds."""
        search = self.search
        return Options(
            getattr(search, "backend", "auto") if backend is None else backend,
            search.n_jobs if n_jobs is None else n_jobs,
            storage,
            getattr(search, "fit_timeout", None),
            search.verbose,
        )


def opened(options: Options, kind: str) -> AbstractContextManager[Store | None]:
    return nullcontext() if options.storage is None else Store(options.storage, kind)
