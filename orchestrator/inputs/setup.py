"""A call's config applied to its data: the scorer, the splits and the metadata."""

from collections.abc import Collection, Iterable, Sequence
from copy import copy
from functools import cached_property
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.utils import check_random_state

from orchestrator.config import ConfiguredSearch, SearchConfig, TrainingData
from orchestrator.evaluation.job import Dataset
from orchestrator.evaluation.sklearn_private import count_rows, take_row_params, take_rows
from orchestrator.inputs import checks, scorers
from orchestrator.inputs.data import (
    Metadata,
    check_lengths,
    dataset,
    fingerprint_metadata,
    route,
    router,
    weights_to_last_step,
)
from orchestrator.inputs.splits import (
    among_all,
    check_groups,
    describe_cv,
    digest,
    grouped,
    is_given,
    make_splits,
    names_rows,
    repeatable,
    restricted,
    stored_splits,
    time_ordered_like,
)
from orchestrator.protocols import CV, ArrayLike, Estimator, Params
from orchestrator.results.fingerprint import fingerprint
from orchestrator.results.parameters import label
from orchestrator.results.records import Rows, Split
from orchestrator.results.storage import Store
from orchestrator.scheduling.plan import ListedCandidates
from searchers import Problem

#: The keywords of a call that say where it runs, and all those that are settings rather than fit parameters.
RUN_SETTINGS = ("backend", "n_jobs", "storage")
_SETTINGS = ("cv", "scoring", "direction", "random_state", *RUN_SETTINGS)
#: What curves and reports take over from a fitted search.
_INHERITED = (
    *("space", "cv", "scoring", "direction", "random_state", "aggregate", "early_stopping", "shortcuts"),
    *("backend", "n_jobs", "fit_timeout"),
)
#: Among a search's fingerprints, if it saw only some rows: their positions, and their own fingerprints.
_SUBSET = "subset"


class CVSetup:
    """The scorer, splitter and metadata of one call. Every call makes its splits and its plans from one.

    `params` are `groups`, `sample_weight` and the estimator's fit parameters, for all rows.
    """

    def __init__(self, config: SearchConfig, data: Dataset, params: Params) -> None:
        self.config, self.estimator, self.data = config, config.estimator, data
        self.n_rows = count_rows(data.X)
        self.classifier: bool = is_classifier(self.estimator)
        self.seed = None if config.sklearn_compatible else seed_of(config.random_state)
        self.scorer = scorers.resolve_scorer(self.estimator, config.scoring)
        #: The metric that picks the winner: its name in the tables, and in prose.
        self.metric, self.metric_label = scorers.deciding_metric(config, self.scorer)
        self.deciding_scorer = scorers.members(self.scorer)[self.metric]
        if config.direction == "minimize" and scorers.higher_is_better(self.estimator, self.deciding_scorer):
            raise ValueError(
                f"direction='minimize' would pick the worst model: higher is better for {self.metric_label}, "
                "as for all of scikit-learn's scorers. It is meant for a callable that returns a loss."
            )
        self.metadata = self._route(params)
        self.groups = self.metadata.split.get("groups")
        #: What the deciding metric weights the rows by, if anything.
        self.weights = self.metadata.score.get(self.metric, {}).get("sample_weight")
        self.cv = self._splitter(repeatable(config.cv))
        self._labels_checked = False

    def _router(self) -> Any:
        if self.config.routing:
            return self.config.routing()
        return router(self.config.owner, self.estimator, self.scorer, self.config.cv)

    def _route(self, given: Params) -> Metadata:
        params = {name: value for name, value in given.items() if value is not None}
        check_lengths(self.data.X, params)
        # Groups may be meant for an outer splitter alone, of which the search's routing knows nothing.
        if scorers.routing_enabled() and not self._router().consumes("fit", ["groups"]):
            params.pop("groups", None)
        routed = route(self._router, self.scorer, self.data.X, params)
        fit = weights_to_last_step(self.estimator, routed.fit)
        return Metadata(fit, routed.score, {**routed.split, "groups": given.get("groups")})

    def _splitter(self, cv: CV) -> CV:
        return grouped(cv, self.groups, self.data.y, self.classifier)

    def with_seed(self, seed: int) -> Self:
        twin = copy(self)
        twin.seed = seed
        return twin

    def with_cv(self, cv: CV) -> Self:
        twin = copy(self)
        twin.cv = cv
        vars(twin).pop("descriptions", None)
        return twin

    def with_subset(self, rows: Rows, data: Dataset, params: Params) -> Self:
        """For a search that sees only `rows`, so that it knows their `data` and `params` as its own too."""
        twin, whole = copy(self), self.training_data
        subset = rows, CVSetup(self.config, data, params).training_data.fingerprints
        twin.training_data = whole._replace(fingerprints={**whole.fingerprints, _SUBSET: subset})
        return twin

    def rows(self, rows: Rows | None) -> tuple[Any, Any]:
        """X and y of some rows, or of all."""
        X, y = self.data.X, self.data.y
        if rows is None:
            return X, y
        return take_rows(X, rows), None if y is None else take_rows(y, rows)

    def splits(
        self, cv: CV, rows: Rows | None = None, store: Store | None = None, name: str = ""
    ) -> list[Split]:
        """Split some rows, or all. The splits are positions among all rows.

        With a store they are saved under `name`, or are those that an earlier run saved there.
        """
        cv, params = self._splitter(cv), self.metadata.split
        if rows is not None:
            params = take_row_params(self.data.X, params, rows)
            cv = restricted(self.splits(cv), rows, self.n_rows) if names_rows(cv) else cv
        splits = make_splits(cv, *self.rows(rows), params, self.classifier, self.seed)
        if rows is not None:
            splits = among_all(splits, rows)
        if store is None:
            return splits
        remake = None if is_given(cv) else lambda: self.splits(cv, rows)
        return store.splits(name, self.recipe(cv, splits, rows), lambda: splits, remake)

    def recipe(self, cv: CV, splits: Sequence[Split], rows: Rows | None = None) -> str:
        """A fingerprint of how the splits were made, or of the splits themselves if they were given."""
        if is_given(cv):
            return digest(splits)
        params = dict(self.metadata.split) | ({} if rows is None else {"rows": rows})
        return fingerprint((5 if cv is None else cv, params))

    def checked_problem(self, searcher: ListedCandidates, splits: Sequence[Split]) -> Problem:
        """The problem of trying listed candidates, once their names and the metric are known to fit."""
        for params in checks.one_per_set_of_names(searcher.candidates):
            checks.check_names(self.estimator, params)
        self.check_metric(searcher.candidates, splits)
        return searcher.problem()

    def check_metric(self, candidates: Iterable[Params], splits: Sequence[Split]) -> None:
        """Refuse a deciding metric that would fail after every fit."""
        checks.check_response_method(self.estimator, self.deciding_scorer, self.metric_label, candidates)
        if not self._labels_checked:
            checks.check_labels(self.estimator, self.deciding_scorer, self.metric_label, self.data.y, splits)
            self._labels_checked = True

    @cached_property
    def training_data(self) -> TrainingData:
        # The folds hold the groups already. Only early stopping splits by them again.
        groups = self.groups if self.config.early_stopping else None
        fingerprints = self.data.fingerprints | fingerprint_metadata(self.metadata.fit, groups)
        return TrainingData(fingerprints, self.groups is not None, self.weights is not None)

    @cached_property
    def unfitted(self) -> Estimator:
        """The one clone that all the plans share."""
        estimator: Estimator = clone(self.estimator)
        return estimator

    @cached_property
    def descriptions(self) -> tuple[str, str]:
        """The estimator and the splitter as text. An estimator takes milliseconds to print."""
        return label(self.unfitted), describe_cv(self.cv, self.data.y, self.classifier)


class ModelSetup(CVSetup):
    """The setup of a call about one model, such as a curve: an estimator, or a fitted search's winner.

    Of `keywords`, those named in `settings` are fields of the config, and the others are fit parameters.
    Where a setting is missing or None, a search's own holds.
    """

    def __init__(
        self,
        model: Estimator | ConfiguredSearch,
        X: ArrayLike,
        y: ArrayLike | None,
        keywords: Params,
        settings: Collection[str] = _SETTINGS,
    ) -> None:
        given = {name: keywords[name] for name in settings if keywords.get(name) is not None}
        params = {name: value for name, value in keywords.items() if name not in settings}
        self.search: ConfiguredSearch | None = None
        #: The parameters that are held fixed: a search's best, or none.
        self.best_params: dict[str, Any] = {}
        self._search_splits: Sequence[Split] | None = None
        if not isinstance(model, ConfiguredSearch):
            super().__init__(SearchConfig(model, refit=False, **given), dataset(X, y), params)
            return
        own_cv, groups = inherited_config(model).cv, params.get("groups")
        if "cv" in given:
            check_groups(model, given["cv"], groups)
            given["cv"] = time_ordered_like(given["cv"], own_cv, lambda: model.splits_, groups)
        super().__init__(inherited_config(model, **given), dataset(X, y), params)
        self.search, self.best_params = model, model.result_.best_candidate
        if "cv" not in given:
            self._search_splits = self._folds_of(model)

    def _folds_of(self, search: ConfiguredSearch) -> Sequence[Split]:
        """Folds are positions, so on reordered rows they would split groups and mix past with future.

        A search that saw only some of a call's rows takes all of them, and its folds leave the others out.
        """
        then, now = dict(search.training_data().fingerprints), self.training_data.fingerprints
        splits, searched = search.splits_, search.result_.about.n_samples
        if (subset := then.pop(_SUBSET, None)) and searched == self.n_rows:
            rows, then = subset
            splits = self.splits(restricted(splits, rows, rows.max() + 1))
        other = [name for name in then if now[name] != then[name]]
        if "X" in other and searched != self.n_rows:
            raise ValueError(
                f"The search was fitted on {searched:,} rows and X has {self.n_rows:,}, so its folds do "
                "not apply. Pass the search's training data."
            )
        if other:
            raise ValueError(
                f"The search was fitted on other {' and '.join(other)}. Pass its training data in the same "
                "order, with the same weights and groups, or pass search.best_estimator_ in its place."
            )
        return splits

    def folds(self, store: Store | None) -> list[Split]:
        """The search's own folds, unless the call was given a `cv`."""
        if self._search_splits is None:
            return self.splits(self.cv, store=store)
        splits = list(self._search_splits)
        return stored_splits(store, "", digest(splits), splits) if store else splits


def inherited_config(search: ConfiguredSearch, **given: Any) -> SearchConfig:
    """A config that scores and runs as a fitted search did, but for the settings that are given."""
    if not hasattr(search, "result_"):
        raise ValueError("This search is not fitted. Fit it first, or pass its estimator.")
    config = search.to_config()
    inherited: dict[str, Any] = {"refit": False, **{name: getattr(config, name) for name in _INHERITED}}
    if given.get("scoring", config.scoring) != config.scoring:
        del inherited["direction"]
    elif search.multimetric_:
        inherited["refit"] = search.result_.about.metric
    return SearchConfig(config.estimator, **inherited | given)


def seed_of(random_state: Any) -> int | None:
    """A `random_state` argument as a number. From a generator, one is drawn."""
    if random_state is None or isinstance(random_state, Integral):
        check_random_state(random_state)
        return None if random_state is None else int(random_state)
    return draw_seed(random_state)


def draw_seed(random_state: Any = None) -> int:
    return int(check_random_state(random_state).randint(np.iinfo(np.int32).max))
