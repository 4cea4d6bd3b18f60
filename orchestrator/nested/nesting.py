"""One search's nested cross-validation as plans, and their outcomes as a result."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from copy import copy, deepcopy
from dataclasses import replace
from typing import Any
from zlib import crc32

from sklearn.base import clone

from orchestrator import drop_in
from orchestrator.evaluation.job import Dataset
from orchestrator.evaluation.sklearn_private import validate_params
from orchestrator.evaluation.surroundings import Surroundings, Warned
from orchestrator.execution.options import Options
from orchestrator.execution.run import run
from orchestrator.held_out import assess
from orchestrator.nested.result import FINAL, NestedResult, fold_name
from orchestrator.planning.listed import Listed
from orchestrator.planning.plan import Outcome, Plan
from orchestrator.preparation.case import Case
from orchestrator.preparation.metrics import resolve_scorer
from orchestrator.preparation.plans import job_identity
from orchestrator.preparation.search_plan import check_settings
from orchestrator.preparation.splitting import describe_cv, keep_splits
from orchestrator.preparation.telling import repeat_warnings, tell_failures
from orchestrator.results.fingerprint import fingerprint
from orchestrator.results.records import Rows, Split
from orchestrator.results.storage import Store
from orchestrator.search import SearchCV


class Nesting:
    """Call `plans`, run them alone or beside others, and hand their outcomes to `result`.

    `name` keeps several nestings apart in one store. The caller repeats the warnings gathered in `warned`.
    """

    def __init__(
        self, search: Any, data: Dataset, params: Mapping[str, Any], scoring: Any = None, name: str = ""
    ) -> None:
        self.case, self.scoring, self.name = Case(_own_copy(search), data, params), scoring, name
        self.case.search.cv = self.case.splitter(search.cv)
        if scoring is not None:
            resolve_scorer(search.estimator, scoring)
        self.outer: Sequence[Split] = ()
        self.warned = [Warned()]
        self._plans: list[Plan] = []

    def own_splits(self) -> list[Split]:
        """The search's folds of all rows, made without advancing its splitter's random state."""
        with self._counting():
            return self.case.splits(deepcopy(self.case.search.cv))

    def plans(self, outer: Sequence[Split], store: Store | None = None, final: bool = False) -> list[Plan]:
        """A plan per outer split and, with `final`, one more for the search on all rows."""
        self.outer = outer
        with self._counting():
            self._plans = [
                self._plan(fold_name(self.name, fold), split.train, store) for fold, split in enumerate(outer)
            ]
            self._plans += [self._plan(fold_name(self.name, FINAL), None, store)] if final else []
        return self._plans

    def result(self, outcomes: Sequence[Outcome], options: Options) -> NestedResult:
        """Raises what ended any of the searches. `options` serve a search on all rows that is run later."""
        self.warned += [outcome.warned for outcome in outcomes]
        errors = [outcome.error for outcome in outcomes if outcome.error is not None]
        if errors:
            raise min(errors, key=lambda error: isinstance(error, Exception))
        plans, self._plans, count = self._plans, [], len(self.outer)
        with self._counting():
            searches = [self._fitted(*pair) for pair in zip(plans, outcomes, strict=True)]
            models = [search.best_estimator_ for search in searches[:count]]
            assessment = assess(self.case, self.outer, models, self.scoring)
        final = searches[count] if len(searches) > count else _Later(self, options)
        return NestedResult(self.case, self.outer, searches[:count], assessment, final)

    def search_all_rows(self, options: Options) -> Any:
        plan = self._plan("", None, None)
        (outcome,) = run([plan], replace(options, storage=None))
        repeat_warnings([outcome.warned])
        if outcome.error is not None:
            raise outcome.error
        return self._fitted(plan, outcome)

    def _counting(self) -> AbstractContextManager[None]:
        """What each fold would say again is said once."""
        return Surroundings.here().applied(None, False, self.warned[0])

    def _fitted(self, plan: Plan, outcome: Outcome) -> Any:
        tell_failures(outcome.result)
        search = copy(self.case.search)
        search._adopt(plan, outcome, self.case.scorer)
        return search

    def _plan(self, name: str, rows: Rows | None, store: Store | None) -> Plan:
        case, search = self.case, self.case.search
        splits = self._inner(name, rows, store)
        if isinstance(search, SearchCV):
            plan = search._plan(case.data, splits, case.scorer, case.metadata, case.seed, rows)
        else:
            plan = _drop_in_plan(case, splits, rows, repeatable=store is not None)
        return replace(plan, name=name)

    def _inner(self, name: str, rows: Rows | None, store: Store | None) -> list[Split]:
        """The search's own splits of some rows, as positions among all rows."""
        case, cv = self.case, self.case.search.cv
        splits = case.splits_within(cv, rows, case.seed)
        return (
            keep_splits(store, name, cv, {**case.metadata.split, "rows": rows}, splits) if store else splits
        )


class _Later:
    """The search on all rows, for whoever asks for it."""

    def __init__(self, nesting: Nesting, options: Options) -> None:
        self._nesting, self._options, self._seen = nesting, options, nesting.case.data.fingerprints

    def __call__(self) -> Any:
        data = self._nesting.case.data
        if Dataset(data.X, data.y).fingerprints != self._seen:
            raise ValueError("X or y was changed in place after nested_cv returned. Call nested_cv again.")
        return self._nesting.search_all_rows(self._options)


def _own_copy(search: Any) -> Any:
    """An unfitted copy that refits, and stores nothing of its own."""
    search = drop_in.as_ours(search)
    if not isinstance(search, SearchCV | drop_in.GridSearchCV | drop_in.RandomizedSearchCV):
        raise TypeError(
            f"nested_cv needs a search, such as SearchCV(estimator, space); got {type(search).__name__}."
        )
    if isinstance(search.cv, Iterator):
        raise ValueError("The search's cv has to split each outer fold: give a splitter, not its splits.")
    if isinstance(search, SearchCV):
        check_settings(search)
        search = copy(search).set_params(storage=None)
    else:
        validate_params(search._original(**search.get_params(deep=False)))
    return clone(search).set_params(refit=search.refit or True)


def _drop_in_plan(case: Case, splits: list[Split], rows: Rows | None, repeatable: bool) -> Plan:
    search = clone(case.search).set_params(cv=[(split.train, split.test) for split in splits], verbose=0)
    if repeatable and getattr(search, "random_state", 0) is None:
        # A resume has to draw the same candidates, and the stored folds are what both sittings share.
        search.random_state = crc32(splits[0].test.tobytes())
    params = {name: value for name, value in case.params.items() if name != "groups"}
    plan: Plan = search._plan(case.scorer, case.data.X, case.data.y, params)
    job = replace(plan.job, data=case.data, refit_rows=rows)
    cv = describe_cv(case.search.cv, case.data.y, case.classifier)
    about = replace(plan.about, cv=cv, n_samples=case.count if rows is None else len(rows))
    names = ("param_grid", "param_distributions", "n_iter", "random_state")
    spec = [getattr(case.search, name, None) for name in names]
    assert isinstance(plan.searcher, Listed)
    return replace(
        plan,
        job=job,
        about=about,
        problem=plan.searcher.problem(),
        identity=lambda: job_identity(job, {"candidates": fingerprint(spec)}),
    )
