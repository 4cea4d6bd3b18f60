"""The best value lies at the end of its range."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from orchestrator.diagnostics.findings.evidence import Evidence, Finding
from orchestrator.results.result import Result
from searchers.dimensions import is_number

#: The share of a continuous range that counts as its end.
_RIM = 0.02


def check(seen: Evidence) -> Finding | None:
    if (result := seen.result) is None or result.best_index is None:
        return None
    ends = [
        f"{name} = {value:.4g} is at the {end} end of its range"
        for name, value in result.best_params.items()
        if is_number(value) and (end := _end(result, name, value, result.about.axes.get(name, {})))
    ]
    if not ends:
        return None
    return Finding(
        "edge",
        "The best value is on the edge of its range",
        f"{'; '.join(ends)}.",
        "If the parameter can go further, widen the range and search again; find_ranges does the widening.",
    )


def _end(result: Result, name: str, value: float, axis: Mapping[str, Any]) -> str | None:
    """None as well where nothing lies beyond, or where a value further in scores the same."""
    tried = np.array([each[name] if is_number(each.get(name)) else np.nan for each in result.params], float)
    if len(np.unique(tried[~np.isnan(tried)])) < 3 or value == 0:
        return None
    low, high = axis.get("low"), axis.get("high")
    if low is not None and high is not None and low <= np.nanmin(tried) and np.nanmax(tried) <= high:
        scale = np.log if axis["log"] else np.asarray
        share = (scale(tried) - scale(low)) / (scale(high) - scale(low))
        ends = {"low": share <= _RIM, "high": share >= 1 - _RIM}
    else:
        ends = {"low": tried == np.nanmin(tried), "high": tried == np.nanmax(tried)}
    if axis.get("integer") and value == 1:
        del ends["low"]
    if "None" in (axis.get("values") or ()):  # None lifts a limit, and so lies beyond every number.
        del ends["high"]
    best = result.scores == result.best_score
    return next((end for end, there in ends.items() if there[best].all()), None)
