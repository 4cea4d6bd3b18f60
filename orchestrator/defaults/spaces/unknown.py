"""The error for an estimator without a built-in space: an example written with its own parameters."""

import math
from typing import Any

from orchestrator.defaults.spaces.data import Data
from orchestrator.defaults.spaces.model import round_down, round_up
from orchestrator.defaults.spaces.wrappers import inner_models

_HOUSEKEEPING = ("random_state", "verbose", "n_jobs", "copy", "copy_X", "copy_X_train", "warm_start", "tol")


def no_space_message(estimator: Any, data: Data) -> str:
    prefix = ""
    while (inner := inner_models(estimator, data)) and hasattr(inner[0][1], "get_params"):
        name, estimator, _ = inner[0]
        prefix += f"{name}__"
    title = type(estimator).__name__
    if not hasattr(estimator, "get_params"):
        return f"There is no built-in space for {title}, which lacks get_params. Is it an estimator?"
    params = {prefix + k: v for k, v in estimator.get_params(deep=False).items() if k not in _HOUSEKEEPING}
    if not params:
        return f"There is no built-in space for {title}, and it has no parameters to tune."
    numbers_first = sorted(params, key=lambda name: type(params[name]) not in (int, float))
    example = ", ".join(f"{name!r}: {_example(params[name])}" for name in numbers_first[:3])
    return (
        f"There is no built-in space for {title} with these settings, so pass one. For example:\n\n"
        "    from orchestrator import SearchCV, Float, Int\n"
        f"    SearchCV(estimator, {{{example}}})\n\n"
        f"Use Float or Int for a range, and a list for choices. The parameters are: {', '.join(params)}."
    )


def _example(value: Any) -> str:
    if isinstance(value, bool):
        return "[False, True]"
    if isinstance(value, int) and value > 0:
        return f"Int({max(1, value // 4)}, {value * 4})"
    if isinstance(value, float) and 0 < value < math.inf:
        return f"Float({round_down(value / 10)}, {round_up(value * 10)}, log=True)"
    return f"[{value!r}, ...]"
