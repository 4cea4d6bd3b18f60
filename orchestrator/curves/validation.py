"""Validation curves: each parameter varied on its own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from orchestrator.curves.scores import matrix, summary
from orchestrator.defaults.spaces import default_space
from orchestrator.diagnostics.failures import tell_curve_failures
from orchestrator.executors.options import check_positive
from orchestrator.results.parameters import label
from orchestrator.results.records import Split, sign_of
from orchestrator.results.result import Result
from orchestrator.results.storage import StoreReader
from orchestrator.run_context import RunContext
from orchestrator.subject import Subject
from searchers import Space
from searchers.dimensions import is_number
from searchers.identity import token

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

POINTS = 9
_MOST_VALUES = 1000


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
    lines: Sequence[Line]
    result: Result

    @classmethod
    def read(cls, stored: StoreReader) -> Self:
        return cls([Line(*line) for line in stored.json("layout")], stored.result("curves"))

    def scores(self, name: str, part: str = "test") -> np.ndarray:
        """One parameter's scores by value and fold. `part` is "test" or "train"."""
        count = 1 + max(max(line.trials) for line in self.lines)
        return matrix(self.result, part, count)[{line.name: line for line in self.lines}[name].trials]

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
        return pa.table(columns | summary(self.scores(line.name), self.scores(line.name, "train")))

    def gains(self, name: str, part: str = "test") -> np.ndarray:
        """Mean scores, signed so that higher is better."""
        return np.asarray(sign_of(self.result.about.direction) * self.scores(name, part).mean(axis=1))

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
        return "\n".join(f"{line.name}: {self._judge(line)}." for line in self.lines)

    def _judge(self, line: Line) -> str:
        if (best := self._best(line)) is None:
            return "no value was scored on every fold"
        test, train = self.gains(line.name), self.gains(line.name, "train")
        worse = test < test[best] - self.noise(line.name)
        if not worse.any():
            return "makes no clear difference"
        said = [f"best at {_short(line.values[best])}"]
        for end in (0, len(test) - 1) if all(map(is_number, line.values)) else ():
            if worse[end]:
                fault = "underfits" if train[end] < train[best] else "overfits"
                said.append(f"{fault} at {_short(line.values[end])}")
            elif end == best:
                said.append("which is the edge of the range")
        return ", ".join(sorted(said, key=lambda text: text.startswith(("under", "over"))))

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
    estimator: Any, space: Any, X: Any, y: Any = None, *, n_points: int = POINTS, **settings: Any
) -> ValidationCurves:
    """Training and validation scores along each parameter of `space`, with the others held.

    They are held at the estimator's own values or, given a fitted search, at its best. `space=None` is the
    search's space, or the built-in one. A range gives `n_points` values, and a list all of its own.
    `settings` are those of `learning_curve`.
    """
    check_positive("n_points", n_points, whole=True)
    setup = Subject(estimator, X, y, settings)
    with RunContext("validation curves", setup.options) as context:
        splits = setup.folds(context.store)
        lines, candidates = lines_of(setup, space, splits, n_points)
        layout = [line._replace(values=_plain(line.values)) for line in lines]
        (outcome,) = context.run([setup.listed("curves", candidates, splits)], layout)
    tell_curve_failures([outcome.result])
    return ValidationCurves(lines, outcome.result)


def _short(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else label(value)


def _plain(values: Sequence[Any]) -> list[Any]:
    return [v if v is None or type(v) in (int, float, bool) else label(v) for v in values]


def space_of(setup: Subject, space: Any, splits: Sequence[Split]) -> Space:
    for name in ("space", "param_grid", "param_distributions"):
        space = getattr(setup.source, name, None) if space is None else space
    if space is None:
        space = default_space(
            setup.estimator, setup.data.X, setup.data.y, n_train=min(s.n_train for s in splits)
        )
    return Space(space)


def lines_of(setup: Subject, space: Any, splits: Sequence[Split], n_points: int) -> Layout:
    """Of a search's own space, the parameters that its winner lacks are left out: they are other models'."""
    whole = space_of(setup, space, splits)
    names = [name for name in whole.names if space is not None or name in setup.best]
    return lay_out(whole, names or whole.names, setup.best, n_points)


def lay_out(space: Space, names: Sequence[str], best: Mapping[str, Any], n_points: int) -> Layout:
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
