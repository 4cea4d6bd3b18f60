"""From what a user listed to searches that agree on how they are judged."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from orchestrator.defaults.spaces import has_built_in_space
from orchestrator.drop_in import GridSearchCV, own_copy
from orchestrator.results.fingerprint import fingerprint
from orchestrator.results.parameters import label
from orchestrator.search import SearchCV
from orchestrator.sweeps.data import Data

#: What all searches on one data set have in common, and the value that leaves each open.
_SHARED = {"cv": None, "scoring": None, "direction": "maximize", "aggregate": "auto"}


@contextmanager
def naming(what: str) -> Iterator[None]:
    """Say which model or data set a mistake is in."""
    try:
        yield
    except (ValueError, TypeError) as error:
        raise (ValueError if isinstance(error, ValueError) else TypeError)(f"{what}: {error}") from error


def searches_of(data: Data, seed: int | None, time_budget: float | None) -> dict[str, Any]:
    """An unfitted search of our own for each model. The user's objects are left as they are."""
    assert isinstance(data.models, Mapping)
    searches = {}
    for name, model in data.models.items():
        with naming(f"Model {name!r}"):
            searches[name] = _as_search(model, data)
    shared = {key: _agreed(key, getattr(data, key, unset), searches) for key, unset in _SHARED.items()}
    ranking = _ranking_metric(shared["scoring"], searches)
    for search in searches.values():
        vars(search).update(shared)
        search.refit = search.refit if callable(search.refit) or isinstance(search.refit, str) else ranking
        search.time_budget = min(filter(None, (search.time_budget, time_budget)), default=None)
        if search.random_state is None:
            # A drop-in's candidates are drawn before anything is stored, and a resume has to draw the same.
            search.random_state = (seed or 0) if search._sklearn_compatible else seed
    return searches


def _as_search(model: Any, data: Data) -> Any:
    if (search := own_copy(model)) is not None:
        search._check_groups(search.cv if data.cv is None else data.cv, data.groups)
        return search
    (search := SearchCV(model))._check()
    return search if has_built_in_space(model, data.X, data.y) else GridSearchCV(model, {})


def _agreed(key: str, value: Any, searches: Mapping[str, Any]) -> Any:
    """The sweep's own setting, or else the one that some searches give; any that differs is a mistake."""
    unset, whose = _SHARED[key], "the sweep"
    for name, search in searches.items():
        own = vars(search).get(key, unset)  # What a drop-in has no argument for, it leaves open.
        if own is value or _same(own, unset):
            continue
        if _same(value, unset):
            value, whose = own, repr(name)
        elif fingerprint(own) != fingerprint(value):
            raise ValueError(
                f"Model {name!r} has {key}={label(own):.200}, but {whose} has {key}={label(value):.200}. "
                f"Scores compare only on the same folds and metric: set {key} in one place."
            )
    return value


def _same(value: Any, word: str | None) -> bool:
    return value is word or (isinstance(value, str) and value == word)


def _ranking_metric(scoring: Any, searches: Mapping[str, Any]) -> str | bool:
    """What `refit` must be for a search that does not say."""
    named = next((search.refit for search in searches.values() if isinstance(search.refit, str)), None)
    if named is None and isinstance(scoring, set):
        raise ValueError("scoring is a set, so no metric comes first and ranks. Give a list.")
    return named or (next(iter(scoring), True) if isinstance(scoring, (Mapping, list, tuple)) else True)
