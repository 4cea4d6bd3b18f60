"""Turn a sweep file's `space` into dimensions, checked against the estimator's parameters."""

from typing import Any

from orchestrator.cli.building.objects import build_value
from orchestrator.cli.errors import as_input_error
from orchestrator.cli.sweep_file.schema import DimensionSpec
from orchestrator.cli.tables.options import as_list
from orchestrator.inputs.checks import check_space
from searchers import Choice, Float, Int, Space

# For these a whole number is a count and a float is a share, whatever the default's type.
_COUNT_OR_SHARE = ("max_features", "max_samples", "max_df")


def build_space(alternatives: list[dict[str, DimensionSpec]], estimator: Any, prefix: str, key: str) -> Any:
    """The names get `prefix`, but errors speak of them as they were written."""
    current = estimator.get_params(deep=True)

    def built(prefix: str) -> list[dict[str, Any]]:
        return [
            {
                prefix + name: _dimension(name, given, current, prefix, f"{key}.{name}")
                for name, given in part.items()
            }
            for part in alternatives
        ]

    with as_input_error(key):
        check_space(estimator, Space(built("")))
    return built(prefix)


def _dimension(name: str, given: DimensionSpec, current: dict[str, Any], prefix: str, key: str) -> Any:
    when = {
        prefix + parent: [build_value(value, current.get(parent), key) for value in as_list(wanted)]
        for parent, wanted in (given.when or {}).items()
    }
    with as_input_error(key):
        if given.values is not None:
            values = [build_value(value, current.get(name), key) for value in given.values]
            return Choice(values, when=when) if when else values
        options = given.model_dump(include={"low", "high", "log", "step"}, exclude_none=True)
        whole = given.type == "int" if given.type else _takes_whole_numbers(name, given, current.get(name))
        return (Int if whole else Float)(**options, when=when)


def _takes_whole_numbers(name: str, given: DimensionSpec, default: Any) -> bool:
    """Go by the parameter's own value too: `C` from 1 to 100 is continuous, and 1e3 trees are a count."""
    numbers = [number for number in (given.low, given.high, given.step) if number is not None]
    if type(default) is int and numbers[0] >= 1:
        return all(number % 1 == 0 for number in numbers)
    continuous = isinstance(default, float) and name.rpartition("__")[2] not in _COUNT_OR_SHARE
    return not continuous and all(isinstance(number, int) for number in numbers)
