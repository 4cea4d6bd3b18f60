"""An estimator or a fitted search, as curves, comparisons and reports take it."""

from collections.abc import Callable, Mapping, Sequence
from numbers import Integral
from typing import Any

from sklearn.model_selection import TimeSeriesSplit

from orchestrator.estimator import SearchEstimator
from orchestrator.execution.options import Options
from orchestrator.execution.run import run
from orchestrator.planning.plan import Outcome, Plan
from orchestrator.planning.race import in_time_order
from orchestrator.preparation import intake
from orchestrator.preparation.case import Case
from orchestrator.preparation.metrics import is_a_gain, members
from orchestrator.preparation.search_plan import check_settings
from orchestrator.preparation.telling import repeat_warnings
from orchestrator.results.records import Split
from orchestrator.results.storage import StorageError, Store, Stored
from orchestrator.search import SearchCV

_TAKEN = ("scoring", "cv", "direction", "aggregate", "early_stopping", "random_state", "shortcuts")
_PLACE = ("backend", "n_jobs", "fit_timeout")


class Subject(Case):
    """`settings` are arguments of `SearchCV`. Where one is None, a search's own holds."""

    def __init__(self, model: Any, X: Any, y: Any, params: Mapping[str, Any], **settings: Any) -> None:
        given = {name: value for name, value in settings.items() if value is not None}
        self.source: Any = None
        if isinstance(model, SearchEstimator):
            self.source = model
        own: dict[str, Any] = {}
        if self.source is not None:
            if not hasattr(model, "result_"):
                raise ValueError("This search is not fitted. Fit it first, or pass its estimator.")
            own = {name: getattr(model, name) for name in (*_TAKEN, *_PLACE) if hasattr(model, name)}
            if given.get("scoring", model.scoring) != model.scoring:
                own.pop("direction", None)
            elif model.multimetric_:
                own["refit"] = model.result_.about.metric
            if "cv" in given:
                given["cv"] = like_the_search(given["cv"], model.cv, lambda: self.source.splits_, params)
            model = model.estimator
        search = SearchCV(model, **own | given)
        search.refit = search.refit if isinstance(search.refit, str) else False
        check_settings(search)
        super().__init__(search, intake.dataset(X, y), params)
        if self.direction == "minimize" and is_a_gain(self.estimator, members(self.scorer)[self.metric]):
            raise ValueError(
                f"Higher is better for {self.label}, so direction='minimize' would favour the worst model. "
                "It is meant for a callable that returns a loss."
            )
        #: The parameters that are held: a search's best, or none.
        self.best: dict[str, Any] = {} if self.source is None else self.source.result_.best_params
        self._inherits = self.source is not None and "cv" not in given
        if self._inherits:
            search.splits_ = self.source.splits_
            if (searched := self.source.result_.about.n_samples) != self.count:
                raise ValueError(
                    f"The search was fitted on {searched:,} rows and X has {self.count:,}, so its folds do "
                    "not apply. Pass the search's training data."
                )
            self._check_same_data()

    def _check_same_data(self) -> None:
        """Folds are positions, so on reordered rows they would split groups and mix past with future."""
        names = sorted(intake.weights_to_last_step(self.estimator, self.metadata.fit))
        given = {**self.data.fingerprints, "fit parameters": names}
        if other := [name for name, seen in self.source._seen.items() if given[name] != seen]:
            raise ValueError(
                f"The search was fitted on other {' and '.join(other)}. Pass its training data in the same "
                "order and with the same weights, or pass search.best_estimator_ in its place."
            )

    def folds(self, store: Store | None) -> list[Split]:
        cv = [(each.train, each.test) for each in self.source.splits_] if self._inherits else self.search.cv
        return self.splits(cv, store)


def like_the_search(
    cv: Any, searched: Any, splits: Callable[[], Sequence[Split]], params: Mapping[str, Any]
) -> Any:
    """A bare number of folds never trains on the future where the search's own folds do not.

    `searched` is the search's `cv`, and `splits` gives its folds of all rows.
    """
    bare = cv is None or isinstance(cv, Integral)
    if not bare or not hasattr(searched, "split") or len(own := splits()) < 2 or not in_time_order(own):
        return cv
    if params.get("groups") is not None:
        raise ValueError(
            "The search's folds are in time order and there are groups, and a number of folds cannot "
            "respect both. Pass a splitter as cv."
        )
    return TimeSeriesSplit(5 if cv is None else cv, gap=getattr(searched, "gap", 0))


def run_all(
    plans: Sequence[Plan], options: Options, store: Store | None, layout: Any = None
) -> list[Outcome]:
    """Run the plans as one experiment, repeat their warnings once, and raise what ended any of them.

    `layout` is what `load` needs beside the records. A new folder gets it at once, in case the run is killed;
    an earlier one is replaced only when the folder has accepted the plans.
    """
    if store and layout is not None:
        try:
            Stored(store.folder).json("layout")
        except StorageError:
            store.save_json("layout", layout)
    outcomes = run(plans, options, store)
    if store and layout is not None:
        store.save_json("layout", layout)
    repeat_warnings(outcome.warned for outcome in outcomes)
    if errors := [outcome.error for outcome in outcomes if outcome.error is not None]:
        raise min(errors, key=lambda error: isinstance(error, Exception))
    return outcomes
