"""An estimator or a fitted search, as curves, comparisons and reports take it."""

from collections.abc import Collection, Mapping
from typing import Any

from orchestrator.base_search import SearchEstimator
from orchestrator.inputs import data as intake
from orchestrator.inputs.setup import CVSetup
from orchestrator.inputs.splits import like_the_search
from orchestrator.results.records import Split
from orchestrator.results.storage import Store
from orchestrator.search import SearchCV

#: The arguments of `SearchCV` that every such verb takes, and those of the verbs that take an estimator too.
PLACE = ("backend", "n_jobs", "storage")
_SETTINGS = ("cv", "scoring", "direction", "random_state", *PLACE)
_LENT = (
    *("cv", "scoring", "direction", "random_state", "aggregate", "early_stopping", "shortcuts"),
    *("backend", "n_jobs", "fit_timeout"),
)


class Subject(CVSetup):
    """`arguments` are a verb's keywords: those named in `settings` are `SearchCV`'s, the rest its `fit`'s.

    Where a setting is missing or None, a search's own holds.
    """

    def __init__(
        self, model: Any, X: Any, y: Any, arguments: Mapping[str, Any], settings: Collection[str] = _SETTINGS
    ) -> None:
        given = {name: arguments[name] for name in settings if arguments.get(name) is not None}
        params = {name: value for name, value in arguments.items() if name not in settings}
        self.source: Any = model if isinstance(model, SearchEstimator) else None
        if self.source is None:
            search = SearchCV(model, refit=False, **given)
        else:
            search = lent_by(model, given)
            if "cv" in given:
                model._check_groups(given["cv"], params.get("groups"))
                search.cv = like_the_search(
                    given["cv"], model.cv, lambda: model.splits_, params.get("groups")
                )
        search._check()
        self.options = search._options()
        super().__init__(search, intake.dataset(X, y), params)
        #: The parameters that are held: a search's best, or none.
        self.best: dict[str, Any] = {} if self.source is None else model.result_.best_params
        self._inherits = self.source is not None and "cv" not in given
        if self._inherits:
            self._check_same_data()

    def _check_same_data(self) -> None:
        """Folds are positions, so on reordered rows they would split groups and mix past with future."""
        if (searched := self.source.result_.about.n_samples) != self.n_rows:
            raise ValueError(
                f"The search was fitted on {searched:,} rows and X has {self.n_rows:,}, so its folds do "
                "not apply. Pass the search's training data."
            )
        if other := [name for name, seen in self.source._seen.items() if self.seen[name] != seen]:
            raise ValueError(
                f"The search was fitted on other {' and '.join(other)}. Pass its training data in the same "
                "order, with the same weights and groups, or pass search.best_estimator_ in its place."
            )

    def folds(self, store: Store | None) -> list[Split]:
        cv = [(each.train, each.test) for each in self.source.splits_] if self._inherits else self.cv
        return self.splits(cv, store=store)


def lent_by(source: Any, given: Mapping[str, Any]) -> SearchCV:
    """A search that judges and runs as a fitted one did, but for the settings that are given."""
    if not hasattr(source, "result_"):
        raise ValueError("This search is not fitted. Fit it first, or pass its estimator.")
    own: dict[str, Any] = {"refit": False, **{name: getattr(source, name) for name in _LENT}}
    if given.get("scoring", source.scoring) != source.scoring:
        del own["direction"]
    elif source.multimetric_:
        own["refit"] = source.result_.about.metric
    return SearchCV(source.estimator, **own | dict(given))
