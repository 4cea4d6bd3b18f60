"""The data sets of a sweep, each with the models, folds and metric that apply to it."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, get_args

from orchestrator.inputs.splits import repeatable
from orchestrator.results.records import Direction

#: The name of a data set that was given without one.
UNNAMED = "data"


@dataclass(frozen=True, eq=False)
class Data:
    """One data set of a sweep. What it leaves unset is the sweep's."""

    X: Any
    y: Any = None
    _: KW_ONLY
    groups: Any = None
    sample_weight: Any = None
    cv: Any = None
    scoring: Any = None
    #: The sweep's holds only together with the sweep's metric.
    direction: Direction = "maximize"
    #: The names of the sweep's models that are tried on it, or a dict of models of its own.
    models: Sequence[str] | Mapping[str, Any] | None = None


def named_data(given: Data, models: Any, cv: Any, scoring: Any, direction: Direction) -> dict[str, Data]:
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
    name: str, given: Any, models: Mapping[str, Any], cv: Any, scoring: Any, direction: Direction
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
