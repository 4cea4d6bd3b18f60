"""Validation curves, which vary each parameter on its own, and `find_ranges`, which follows them outwards."""

import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from orchestrator.curves.scores import score_columns, score_matrix
from orchestrator.defaults.spaces import default_space
from orchestrator.diagnostics.failures import warn_of_curve_failures
from orchestrator.executors.options import check_positive
from orchestrator.inputs.plans import listed_plan
from orchestrator.inputs.setup import ModelSetup
from orchestrator.protocols import ArrayLike, Estimator
from orchestrator.results.parameters import label
from orchestrator.results.records import Split, sign_of
from orchestrator.results.redaction import hide, redact
from orchestrator.results.result import Result
from orchestrator.results.storage import StoreReader
from orchestrator.run_context import RunContext
from searchers import Choice, Float, Int, Space
from searchers.dimensions import Dimension, is_number
from searchers.foreign import to_dimension
from searchers.identity import token

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

POINTS = 9
_MOST_VALUES = 1000
#: How many times `find_ranges` draws the curves. It widens the ranges between them.
_ROUNDS = 5
#: How far one round moves an end on a log scale. Counts move less, as they often set the cost of a fit.
_FACTOR, _COUNT_FACTOR = 30, 2


class Line(NamedTuple):
    """One parameter's values, and the candidate that stands for each."""

    name: str
    values: list[Any]
    trials: list[int]
    #: The position of the search's best value, if there was a search.
    marked: int | None
    log: bool | None


#: Each parameter's line, and the distinct candidates on them.
Layout = tuple[list[Line], list[dict[str, Any]]]


@dataclass(frozen=True, repr=False)
class ValidationCurves:
    """Training and validation scores along each parameter."""

    lines: Sequence[Line]
    result: Result

    @classmethod
    def read(cls, stored: StoreReader) -> Self:
        return cls([Line(*line) for line in stored.json("layout")], stored.result("curves"))

    def scores(self, name: str, part: str = "test") -> np.ndarray:
        """One parameter's scores by value and fold. `part` is "test" or "train"."""
        count = 1 + max(max(line.trials) for line in self.lines)
        return score_matrix(self.result, part, count)[{line.name: line for line in self.lines}[name].trials]

    @property
    def table(self) -> pa.Table:
        """A row per parameter and value. `value` is text, and `number` is the same where it is one."""
        return pa.concat_tables(map(self._rows, self.lines))

    def _rows(self, line: Line) -> pa.Table:
        best = self._best(line) if line.marked is None else line.marked
        columns = {
            "parameter": [line.name] * len(line.values),
            "value": list(map(label, line.values)),
            "number": pa.array([float(v) if is_number(v) else None for v in line.values], pa.float64()),
            "best": [row == best for row in range(len(line.values))],
        }
        return pa.table(columns | score_columns(self.scores(line.name), self.scores(line.name, "train")))

    def gains(self, name: str, part: str = "test") -> np.ndarray:
        """Mean scores, signed so that higher is better; NaN unless they are finite."""
        scores = self.scores(name, part)
        means = np.where(np.isfinite(scores), scores, np.nan).mean(axis=1)
        return np.asarray(sign_of(self.result.about.direction) * means)

    def noise(self, name: str) -> float:
        """The standard error of the best value's score: differences below it mean little."""
        best = self.scores(name)[np.nanargmax(self.gains(name))]
        return float(best.std() / np.sqrt(len(best))) + 1e-12

    def _best(self, line: Line) -> int | None:
        gains = self.gains(line.name)
        if np.isnan(gains).all():
            return None
        tied = line.marked is not None and np.isclose(gains[line.marked], np.nanmax(gains), 1e-12, 0)
        return line.marked if tied else int(np.nanargmax(gains))

    @property
    def verdict(self) -> str:
        """A sentence per parameter."""
        return "\n".join(f"{line.name}: {self._describe(line)}." for line in self.lines)

    def _describe(self, line: Line) -> str:
        if (best := self._best(line)) is None:
            return "no value has a finite score on every fold"
        test, train = self.gains(line.name), self.gains(line.name, "train")
        worse = test < test[best] - self.noise(line.name)
        if not worse.any():
            return "makes no clear difference"
        phrases = [f"best at {_short(line.values[best])}"]
        for end in (0, len(test) - 1) if all(map(is_number, line.values)) else ():
            if worse[end]:
                fault = "underfits" if train[end] < train[best] else "overfits"
                phrases.append(f"{fault} at {_short(line.values[end])}")
            elif end == best:
                phrases.append("which is the edge of the range")
        return ", ".join(sorted(phrases, key=lambda text: text.startswith(("under", "over"))))

    def plot(self) -> "Figure":
        from orchestrator import plots

        about = self.result.about
        curves = [
            plots.Curve(name, values, self.scores(name), self.scores(name, "train"), marked, log)
            for name, values, _, marked, log in self.lines
        ]
        return plots.validation_curves(curves, metric=about.metric_label, direction=about.direction)

    def __repr__(self) -> str:
        return self.verdict


def validation_curves(
    estimator: Estimator,
    space: Any,
    X: ArrayLike,
    y: ArrayLike | None = None,
    *,
    n_points: int = POINTS,
    **settings: Any,
) -> ValidationCurves:
    """Training and validation scores along each parameter of `space`, with the others held.

    Parameters
    ----------
    estimator
        An estimator, whose own values are held, or a fitted search, whose best ones are.
    space
        The parameters to vary. None is the search's space, or the built-in one.
    X, y
        As for `learning_curve`.
    n_points
        How many values a range gives. A list gives all of its own.
    **settings
        As for `learning_curve`.
    """
    check_positive("n_points", n_points, whole=True)
    setup = ModelSetup(estimator, X, y, settings)
    with RunContext("validation curves", setup.config.options()) as context:
        splits = setup.folds(context.store)
        lines, candidates = curve_layout(setup, space, splits, n_points)
        layout = [line._replace(values=_as_json(line.name, line.values)) for line in lines]
        (outcome,) = context.run([listed_plan(setup, "curves", candidates, splits)], layout)
    warn_of_curve_failures([outcome.result])
    return ValidationCurves(lines, outcome.result)


def _short(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else label(value)


def _as_json(name: str, values: Sequence[Any]) -> list[Any]:
    return [v if v is None or type(v) in (int, float, bool) else hide(name, label(v)) for v in values]


def _space(setup: ModelSetup, space: Any, splits: Sequence[Split]) -> Space:
    if space is None and setup.search is not None and setup.search.to_config().candidates is not None:
        return _drop_in_space(setup.config.space, setup.search.result_)
    space = setup.config.space if space is None else space
    if space is None:
        space = default_space(
            setup.estimator, setup.data.X, setup.data.y, n_train=min(s.n_train for s in splits)
        )
    return Space(space)


def _drop_in_space(grid: Any, result: Result) -> Space:
    """A drop-in's grid by scikit-learn's rules: a sequence lists values, and `rvs` draws them."""

    def dimension(name: str, source: Any) -> Dimension:
        if not hasattr(source, "rvs"):
            return Choice(list(source))
        with suppress(TypeError, ValueError):
            return to_dimension(source)
        drawn = Choice([each[name] for each in result.params if name in each] or [source.rvs(random_state=0)])
        return Choice([drawn.at(float(share)) for share in np.linspace(0, 1, POINTS)])

    branches = [grid] if isinstance(grid, Mapping) else grid
    return Space([{name: dimension(name, source) for name, source in each.items()} for each in branches])


def curve_layout(setup: ModelSetup, space: Any, splits: Sequence[Split], n_points: int) -> Layout:
    """The points to score. Of a search's own space, only the parameters that its winner has are varied."""
    whole = _space(setup, space, splits)
    names = [name for name in whole.names if space is not None or name in setup.best_params]
    return _lay_out(whole, names or whole.names, setup.best_params, n_points)


def _lay_out(space: Space, names: Sequence[str], best: Mapping[str, Any], n_points: int) -> Layout:
    lines, trials, candidates = [], dict[Any, int](), list[dict[str, Any]]()
    for name in names:
        points = _points(space, name, best, n_points)
        for point in points:
            if trials.setdefault(space.key(point), len(trials)) == len(candidates):
                candidates.append(point)
        values = [point[name] for point in points]
        marked = list(map(token, values)).index(token(best[name])) if name in best else None
        log = any(branch[name].log for branch in space.branches if name in branch) or None
        lines.append(Line(name, values, [trials[space.key(point)] for point in points], marked, log))
    return lines, candidates


def _points(space: Space, name: str, best: Mapping[str, Any], n_points: int) -> list[dict[str, Any]]:
    """A value is tried in the branch nearest to the best, with the choices under which it exists there."""
    points = {token(best[name]): dict(best)} if name in best else {}
    branches = [branch for branch in space.branches if name in branch]
    branches.sort(key=lambda branch: -sum(n in best and d.contains(best[n]) for n, d in branch.items()))
    for branch in branches:
        held = {n: value for n, value in best.items() if n in branch or n not in space.names}
        held |= {n: axis.nth(0) for n, axis in branch.items() if axis.size == 1}
        if len(values := branch[name].points(n_points)) > _MOST_VALUES:
            values = [branch[name].at(float(share)) for share in np.linspace(0, 1, n_points)]
        for value in values:
            points.setdefault(token(value), held | {name: value})
    found = list(points.values())
    return sorted(found, key=lambda p: p[name]) if all(is_number(p[name]) for p in found) else found


def find_ranges(
    estimator: Estimator, space: Any, X: ArrayLike, y: ArrayLike | None = None, **settings: Any
) -> dict[str, Any]:
    """A space to search: each `Float` and `Int` widened, up to four times, while its end might be the best.

    Ends at which the estimator fails are cut off, and a range with no finite score is widened at both ends.
    The arguments are those of `validation_curves`.
    """
    setup = ModelSetup(estimator, X, y, settings)
    with RunContext("ranges", setup.config.options()) as context:
        splits = setup.folds(context.store)
        first, *others = _space(setup, space, splits).branches
        if others:
            raise ValueError("find_ranges takes one dict without conditions. Call it for each alternative.")
        found: dict[str, Any] = dict(first)
        # For each range, the ends that may still move: 0 is the low one, and -1 the high one.
        ends = {name: {0, -1} for name, axis in first.items() if isinstance(axis, Float | Int)}
        unscored, results = set(ends), []
        for number in range(_ROUNDS):
            if not ends:
                break
            varied = {name: axis for name, axis in found.items() if name in ends or axis.size == 1}
            lines, candidates = _lay_out(Space(varied), list(varied), setup.best_params, POINTS)
            (outcome,) = context.run([listed_plan(setup, f"round {number}", candidates, splits)])
            results.append(outcome.result)
            curves = ValidationCurves(lines, outcome.result)
            for name, values, *_ in (line for line in lines if line.name in ends):
                worked = np.array(values)[~np.isnan(curves.gains(name))].tolist()
                if worked:
                    unscored.discard(name)
                if number == _ROUNDS - 1:
                    ends[name] = set()
                elif name not in unscored:
                    ends[name] = {end for end in ends[name] if _may_improve_past(curves, name, end)}
                worked = worked or values
                found[name] = _widened(found[name], worked[0], worked[-1], ends[name])
            ends = {name: left for name, left in ends.items() if left}
    if unscored:
        _say_unscored({name: axis for name, axis in found.items() if name in unscored}, results)
    return found | {name: first[name] for name in unscored}


def _say_unscored(widest: dict[str, Any], results: list[Result]) -> None:
    """Raise if nothing at all had a finite score, and otherwise warn."""
    cause = next((cause for result in results for cause in result.errors), "the scores were NaN or infinite.")
    cause = redact(cause)
    text = f"No point has a finite score, even after widening to {widest}."
    if not any(np.isfinite(result.scores).any() for result in results):
        raise ValueError(f"{text} The first cause: {cause}")
    warnings.warn(f"{text} That is returned as it was given. The first cause: {cause}", stacklevel=3)


def _may_improve_past(curves: ValidationCurves, name: str, end: int) -> bool:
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
