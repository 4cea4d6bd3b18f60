"""Turn a sweep file's `space` into dimensions, checked against the estimator's parameters."""

import inspect
from collections.abc import Collection
from difflib import get_close_matches
from typing import Any

from orchestrator.cli.building.objects import built_value
from orchestrator.cli.errors import InputError, quoted, suggestion
from orchestrator.cli.sweep_file.schema import Dimension
from searchers import Choice, Float, Int

# For these a whole number is a count and a float is a share, whatever the default's type.
_COUNT_OR_SHARE = ("max_features", "max_samples", "max_df")


def takes_any_name(estimator: Any) -> bool:
    """LightGBM and XGBoost accept any keyword, and ignore those that they do not know."""
    parameters = inspect.signature(type(estimator)).parameters.values()
    return any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)


def refuse_near_miss(name: str, known: Collection[str], key: str) -> None:
    if close := get_close_matches(name, sorted(set(known) - {name}), n=1, cutoff=0.88):
        raise InputError(f"{key}: there is no parameter {quoted(name)}. Did you mean {quoted(close[0])}?")


def build_space(dimensions: dict[str, Dimension], estimator: Any, prefix: str, key: str) -> dict[str, Any]:
    current = estimator.get_params(deep=True)
    space = {}
    for name, dimension in dimensions.items():
        owner = name.rpartition("__")[0]
        if name not in current and not any(name.startswith(f"{other}__") for other in dimensions):
            if not takes_any_name(current.get(owner) if owner in current else estimator):
                raise InputError(f"{key}: there is no parameter {quoted(name)}. {suggestion(name, current)}")
            refuse_near_miss(name, current, key)
        when = _conditions(dimension, dimensions, current, f"{key}.{name}.when")
        when = {prefix + parent: wanted for parent, wanted in when.items()}
        try:
            space[prefix + name] = _dimension(name, dimension, current.get(name), when, f"{key}.{name}")
        except InputError:
            raise
        except (ValueError, TypeError) as error:
            raise InputError(f"{key}.{name}: {error}") from None
    return space


def _conditions(dimension: Dimension, others: dict[str, Dimension], current: Any, key: str) -> dict[str, Any]:
    when = {}
    for parent, wanted in (dimension.when or {}).items():
        if parent not in others:
            raise InputError(f"{key}: {quoted(parent)} is not in this space. {suggestion(parent, others)}")
        options = others[parent].values
        wanted = wanted if isinstance(wanted, list) else [wanted]
        for value in wanted:
            if options is not None and value not in options:
                raise InputError(
                    f"{key}: {parent} is never {quoted(value)}. {suggestion(value, map(str, options))}"
                )
        when[parent] = [built_value(value, current.get(parent), key) for value in wanted]
    return when


def _dimension(name: str, given: Dimension, default: Any, when: dict[str, Any], key: str) -> Any:
    if given.values is not None:
        values = [built_value(value, default, key) for value in given.values]
        return Choice(values, when=when) if when else values
    options = given.model_dump(include={"low", "high", "log", "step"}, exclude_none=True)
    whole = given.type == "int" if given.type else _takes_whole_numbers(name, given, default)
    return (Int if whole else Float)(**options, when=when or None)


def _takes_whole_numbers(name: str, given: Dimension, default: Any) -> bool:
    """Go by the parameter's own value too: `C` from 1 to 100 is continuous, and 1e3 trees are a count."""
    numbers = [number for number in (given.low, given.high, given.step) if number is not None]
    if type(default) is int and numbers[0] >= 1:
        return all(number % 1 == 0 for number in numbers)
    continuous = isinstance(default, float) and name.rpartition("__")[2] not in _COUNT_OR_SHARE
    return not continuous and all(isinstance(number, int) for number in numbers)
