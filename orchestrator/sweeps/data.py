"""A sweep's arguments, checked: its data sets, and for each the searches that agree on folds and metric."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, get_args

from orchestrator.base_search import BaseSearchCV
from orchestrator.defaults.spaces import has_built_in_space
from orchestrator.diagnostics.leaderboard import UNNAMED
from orchestrator.drop_in import GridSearchCV, own_copy
from orchestrator.inputs.splits import check_groups, repeatable
from orchestrator.protocols import CV, ArrayLike, Estimator
from orchestrator.results.fingerprint import fingerprint
from orchestrator.results.parameters import label
from orchestrator.results.records import Direction
from orchestrator.search import SearchCV

#: What all searches on one data set have in common, and the value that leaves each open.
_SHARED = {"cv": None, "scoring": None, "direction": "maximize", "aggregate": "auto"}


@dataclass(frozen=True, eq=False)
class Data:
    """One data set of a sweep, with its own groups, weights, folds, metric or models.

    What it leaves unset is taken from the sweep.
    """

    X: Any
    y: ArrayLike | None = None
    _: KW_ONLY
    groups: ArrayLike | None = None
    sample_weight: ArrayLike | None = None
    cv: CV = None
    scoring: Any = None
    #: A data set with its own `scoring` does not take the sweep's direction.
    direction: Direction = "maximize"
    #: The names of the sweep's models that are tried on it, or a dict of models of its own.
    models: Sequence[str] | Mapping[str, Any] | None = None
    tune_threshold: bool = False


def named_data(given: Data, models: Any, cv: CV, scoring: Any, direction: Direction) -> dict[str, Data]:
    """Every data set with all its fields filled in. `given.X` may hold named data sets."""
    _check_names("models", models)
    datasets = given.X if isinstance(given.X, Mapping) else {UNNAMED: given}
    _check_names("data sets", datasets)
    if datasets is given.X and any(part is not None for part in (given.y, given.groups, given.sample_weight)):
        raise ValueError(
            "With named data sets, y, groups and sample_weight belong to each one: "
            "{name: Data(X, y, groups=..., sample_weight=...)}."
        )
    cv = repeatable(cv)
    return {name: _filled(name, each, models, cv, scoring, direction) for name, each in datasets.items()}


def _filled(
    name: str, given: Any, models: Mapping[str, Any], cv: CV, scoring: Any, direction: Direction
) -> Data:
    if not isinstance(given, Data) and not (isinstance(given, tuple) and len(given) == 2):
        raise TypeError(
            f"The data set {name!r} must be a pair (X, y) or Data(X, y, ...); got {type(given).__name__}."
        )
    data = given if isinstance(given, Data) else Data(*given)
    own = models if data.models is None else data.models
    if not isinstance(own, Mapping):
        names = [own] if isinstance(own, str) else own
        if unknown := [each for each in names if each not in models]:
            raise ValueError(f"The data set {name!r} names the models {unknown}; there are {list(models)}.")
        own = {each: models[each] for each in names}
    _check_names("models", own)
    if not own:
        raise ValueError(f"There is no model to try on {name!r}. Give some, such as {{'svm': SVC()}}.")
    cv = cv if data.cv is None else repeatable(data.cv)
    if data.scoring is None:
        direction = direction if data.direction == "maximize" else data.direction
        data = replace(data, scoring=scoring, direction=direction)
    if data.direction not in get_args(Direction):
        raise ValueError(f"direction must be 'maximize' or 'minimize'; got {data.direction!r}.")
    return replace(data, models=own, cv=cv)


def _check_names(what: str, named: Any) -> None:
    if not isinstance(named, Mapping):
        raise TypeError(f"The {what} must be a dict by name, such as {{'svm': SVC()}}; got {named!r}.")
    if what != "models" and not named:
        raise ValueError("There is no data set. Give X and y, or {name: (X, y)}.")
    for name in named:
        if not isinstance(name, str) or not name:
            raise TypeError(f"The names of the {what} must be strings that are not empty; got {name!r}.")


@contextmanager
def naming(what: str) -> Iterator[None]:
    """Say which model or data set a mistake is in."""
    try:
        yield
    except (ValueError, TypeError) as error:
        raise (ValueError if isinstance(error, ValueError) else TypeError)(f"{what}: {error}") from error


def searches_of(data: Data, seed: int | None, time_budget: float | None) -> dict[str, BaseSearchCV]:
    """An unfitted search of our own for each model. The user's objects are left as they are."""
    assert isinstance(data.models, Mapping)
    searches = {}
    for name, model in data.models.items():
        with naming(f"Model {name!r}"):
            searches[name] = _as_search(model, data)
    shared = {key: _agreed(key, getattr(data, key, unset), searches) for key, unset in _SHARED.items()}
    ranking = _ranking_metric(shared["scoring"], searches)
    for search in searches.values():
        for key, value in shared.items():
            setattr(search, key, value)
        if not callable(search.refit) and not isinstance(search.refit, str):
            search.refit = ranking
        if data.tune_threshold:
            search.tune_threshold = data.tune_threshold
        own_budget = getattr(search, "time_budget", None)
        search.time_budget = min(filter(None, (own_budget, time_budget)), default=None)
        if getattr(search, "random_state", None) is None:
            # A drop-in's candidates are drawn before anything is stored, and a resume has to draw the same.
            search.random_state = seed if isinstance(search, SearchCV) else seed or 0
    return searches


def _as_search(model: Estimator, data: Data) -> BaseSearchCV:
    """An estimator gets its built-in space or, if it has none, stays untuned."""
    if (search := own_copy(model)) is not None:
        check_groups(search, search.cv if data.cv is None else data.cv, data.groups)
        return search
    search = SearchCV(model)
    search.to_config()  # Refuses what is no estimator.
    return search if has_built_in_space(model, data.X, data.y) else GridSearchCV(model, {})


def _agreed(key: str, value: Any, searches: Mapping[str, BaseSearchCV]) -> Any:
    """The sweep's own setting, or else the one that some searches give; any that differs is a mistake."""
    unset, whose = _SHARED[key], "the sweep"
    for name, search in searches.items():
        own = vars(search).get(key, unset)  # What a drop-in has no argument for, it leaves open.
        if own is value or _is_unset(own, unset):
            continue
        if _is_unset(value, unset):
            value, whose = own, repr(name)
        elif fingerprint(own) != fingerprint(value):
            raise ValueError(
                f"Model {name!r} has {key}={label(own):.200}, but {whose} has {key}={label(value):.200}. "
                f"Scores compare only on the same folds and metric: set {key} in one place."
            )
    return value


def _is_unset(value: Any, word: str | None) -> bool:
    return value is word or (isinstance(value, str) and value == word)


def _ranking_metric(scoring: Any, searches: Mapping[str, BaseSearchCV]) -> str | bool:
    """What `refit` must be for a search that does not say."""
    named = next((search.refit for search in searches.values() if isinstance(search.refit, str)), None)
    if named is None and isinstance(scoring, set):
        raise ValueError("scoring is a set, so no metric comes first and ranks. Give a list.")
    return named or (next(iter(scoring), True) if isinstance(scoring, (Mapping, list, tuple)) else True)
