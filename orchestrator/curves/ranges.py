"""`find_ranges`: widen each range until the score has fallen or levelled off on both sides."""

from typing import Any

import numpy as np

from orchestrator.curves.validation import POINTS, ValidationCurves, lay_out, space_of
from orchestrator.diagnostics.failures import tell_curve_failures
from orchestrator.run_context import RunContext
from orchestrator.subject import Subject
from searchers import Float, Int, Space

_ROUNDS = 5
#: How far one round moves an end on a log scale. Counts move less, as they often set the cost of a fit.
_FACTOR, _COUNT_FACTOR = 30, 2


def find_ranges(estimator: Any, space: Any, X: Any, y: Any = None, **settings: Any) -> dict[str, Any]:
    """A space to search: each `Float` and `Int` widened, up to four times, while its end might be the best.

    Ends at which the estimator fails are cut off. The arguments are those of `validation_curves`.
    """
    setup = Subject(estimator, X, y, settings)
    with RunContext("ranges", setup.options) as context:
        splits = setup.folds(context.store)
        first, *others = space_of(setup, space, splits).branches
        if others:
            raise ValueError("find_ranges takes one dict without conditions. Call it for each alternative.")
        found: dict[str, Any] = dict(first)
        ends = {name: {0, -1} for name, axis in first.items() if isinstance(axis, Float | Int)}
        for number in range(_ROUNDS):
            if not ends:
                break
            varied = {name: axis for name, axis in found.items() if name in ends or axis.size == 1}
            lines, candidates = lay_out(Space(varied), list(varied), setup.best, POINTS)
            (outcome,) = context.run([setup.listed(f"round {number}", candidates, splits)])
            if outcome.result.best_index is None and not number:
                tell_curve_failures([outcome.result])
            curves = ValidationCurves(lines, outcome.result)
            for name, values, *_ in (line for line in lines if line.name in ends):
                ends[name] = {end for end in ends[name] if number < _ROUNDS - 1 and _open(curves, name, end)}
                worked = np.array(values)[~np.isnan(curves.gains(name))].tolist() or values
                found[name] = _widened(found[name], worked[0], worked[-1], ends[name])
            ends = {name: left for name, left in ends.items() if left}
    return found


def _open(curves: ValidationCurves, name: str, end: int) -> bool:
    """Whether the best may lie past this end: it has neither fallen, nor levelled off after a rise."""
    gains = curves.gains(name)[:: 1 if end == 0 else -1]
    if np.isnan(gains[0]):
        return False
    noise, best = curves.noise(name), np.nanmax(gains)
    flat, level = best - np.nanmin(gains) <= noise, np.ptp(gains[:3]) <= noise / 2
    return bool(gains[0] >= best - noise and (flat or not level))


def _widened(axis: Float | Int, low: Any, high: Any, ends: set[int]) -> Float | Int:
    if axis.log:
        factor = _COUNT_FACTOR if axis.integer else _FACTOR
        lower, higher = (max(low // factor, 1) if axis.integer else low / factor), high * factor
    else:
        lower, higher = 2 * low - high, 2 * high - low
        # A parameter that was never negative probably cannot be.
        if lower <= 0 <= low:
            lower = (low % axis.step or min(axis.step, low)) if axis.step else low / 10
    low, high = (lower if 0 in ends else low), (higher if -1 in ends else high)
    if isinstance(axis, Int):
        return Int(low, high, axis.log, axis.step)
    return Float(float(f"{low:.6g}"), float(f"{high:.6g}"), axis.log, axis.step)
