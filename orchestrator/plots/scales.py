"""Axes: `Scale` places a parameter's values of any type, and `ScoreRange` keeps outliers off a score axis."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil, isfinite
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from orchestrator.plots.arrays import Floats
from orchestrator.plots.style import SHADES
from orchestrator.plots.text import number, plain, width
from orchestrator.results.parameters import label, readable
from orchestrator.results.records import Direction, sign_of
from orchestrator.results.redaction import hide

#: Stands for a conditional parameter that a candidate does not have, which differs from None.
ABSENT: Any = object()
#: Up to this many distinct values can each have a label on an axis.
_FEW = 12


@dataclass(frozen=True)
class Scale:
    """One parameter's values on an axis.

    Values that a numeric axis has no place for (None, text, 0 on a log axis) get a labelled slot beside it.
    """

    name: str
    kind: Literal["linear", "log", "category"]
    #: The position and the raw text of each value.
    positions: Floats
    labels: list[str]
    #: The positions that stand for a label rather than for their own number.
    slots: Mapping[float, str]
    integer: bool = False

    @cached_property
    def levels(self) -> dict[float, str]:
        """Each distinct position, in order, with its text."""
        return dict(sorted(zip(self.positions.tolist(), self.labels, strict=True)))

    def normalize(self, positions: ArrayLike) -> Floats:
        """Positions as shares of the axis's length, from 0 to 1."""
        transform = np.log10 if self.kind == "log" else np.asarray
        low, high = transform([self.positions.min(), self.positions.max()])
        if high == low:
            return np.full(np.shape(positions), 0.5)
        return np.asarray((transform(positions) - low) / (high - low))

    def ticks(self) -> dict[float, str]:
        """The positions to label: the values themselves if there is room, otherwise round numbers."""
        if self.kind == "category":
            levels = list(self.levels.items())
            return dict(levels[:: ceil(len(levels) / _FEW)])
        numbers = np.array([at for at in self.levels if at not in self.slots])
        if len(numbers) <= 2 or (len(numbers) <= 6 and np.diff(self.normalize(numbers)).min() > 0.13):
            return {float(at): self.levels[at] for at in numbers} | dict(self.slots)
        marks = _round_numbers(numbers[0], numbers[-1], self.kind == "log")
        if self.integer:
            marks = marks[marks == marks.round()]
        return {float(at): f"{at:.6g}" for at in marks} | dict(self.slots)

    def axis(self) -> dict[str, Any]:
        """Plotly's settings for this axis."""
        axis: dict[str, Any] = {"type": "log" if self.kind == "log" else "linear"}
        axis["title_text"] = plain(self.name, 36)
        if self.slots or self.integer or self.kind == "log" or len(self.levels) == 1:
            ticks = self.ticks()
            axis |= {"tickvals": list(ticks), "ticktext": [plain(text, 18) for text in ticks.values()]}
        if self.kind == "category":
            axis |= {"range": [-0.5, len(self.levels) - 0.5], "showgrid": False}
        return axis

    @property
    def crowded(self) -> bool:
        """Whether the labels will be slanted, and need room below a narrow panel."""
        return bool(self.slots) and max(map(width, self.slots.values())) * len(self.ticks()) > 32

    def jittered(self) -> Floats:
        """The positions, with categories spread a little so that their markers do not hide each other."""
        if self.kind != "category" or len(self.positions) == len(self.levels):
            return self.positions
        return self.positions + np.random.default_rng(len(self.name)).uniform(
            -0.18, 0.18, len(self.positions)
        )


def gap_below(scales: Sequence[Scale]) -> int:
    """The pixels between rows of panels that have these on their x axes."""
    return 130 if any(scale.crowded for scale in scales) else 75


def scale_of(name: str, values: Sequence[Any], log: bool | None = None) -> Scale:
    """Place values on an axis. With `log=None`, numbers that spread more evenly on a log axis get one."""
    positions = np.array([float(value) if is_finite_number(value) else np.nan for value in values])
    numeric = ~np.isnan(positions)
    distinct = np.unique(positions[numeric])
    if len(distinct) <= _FEW and (not numeric.all() or _has_equal_int_and_float(values)):
        order, labels = _categories(name, values)
        return Scale(name, "category", order, labels, dict(zip(order.tolist(), labels, strict=True)))

    log = bool(distinct[0] >= 0 and distinct[-1] > 0 and (_looks_log(distinct) if log is None else log))
    integer = bool((distinct == distinct.round()).all())
    labels = [readable(value) if known else "" for value, known in zip(values, numeric, strict=True)]

    # Slots lie a quarter of the axis apart: above it for values that are no numbers, below it for zero.
    low, high = np.log10(distinct[distinct > 0][[0, -1]]) if log else distinct[[0, -1]]
    step = (high - low) / 4 or 1.0
    others = np.flatnonzero(~numeric).tolist()
    order, texts = _categories(name, [values[row] for row in others])
    above = high + step * (order + 1)
    positions[others] = 10**above if log else above
    slots = {}
    for row, text in zip(others, texts, strict=True):
        labels[row] = text
        slots[float(positions[row])] = text
    if log and distinct[0] == 0:
        below = float(10 ** (low - step))
        positions[positions == 0] = below
        slots[below] = "0"
    return Scale(name, "log" if log else "linear", positions, labels, slots, integer)


def is_finite_number(value: Any) -> bool:
    """Whether a value has a place on a numeric axis. NaN, infinity and booleans have none."""
    if isinstance(value, int):
        return not isinstance(value, bool) and abs(value) < 2**1000
    return isinstance(value, (float, Real)) and isfinite(value)


def _has_equal_int_and_float(numbers: Sequence[Any]) -> bool:
    """Whether both 1 and 1.0 occur, which to scikit-learn are a count and a share."""
    return len({(value, isinstance(value, Integral)) for value in numbers}) > len(set(numbers))


def _categories(name: str, values: Sequence[Any]) -> tuple[Floats, list[str]]:
    """Each value's position and text on a categorical axis. 1, True and "1" stay apart.

    Numbers come first, in order; then other values, as they first appear; then ABSENT.
    """
    objects = {id(value): value for value in values}
    key_by_id = {i: (isinstance(v, str), "" if v is ABSENT else label(v)) for i, v in objects.items()}
    distinct = {key_by_id[i]: value for i, value in objects.items()}

    def sort_key(key: tuple[bool, str]) -> tuple[int, Any]:
        value = distinct[key]
        return (0, value) if is_finite_number(value) else (1, value is ABSENT)

    positions = {key: position for position, key in enumerate(sorted(distinct, key=sort_key))}
    texts = {key: "(not set)" if v is ABSENT else hide(name, readable(v)) for key, v in distinct.items()}
    # A string that reads like another value, such as "None" beside None, gets quotes.
    texts |= {
        (True, text): repr(text) for is_string, text in distinct if is_string and (False, text) in texts
    }
    keys = [key_by_id[id(value)] for value in values]
    return np.array([positions[key] for key in keys], dtype=float), [texts[key] for key in keys]


def _looks_log(distinct: Floats) -> bool:
    positive = distinct[distinct > 0]
    if len(distinct) < 3 or positive[-1] < 20 * positive[0]:
        return False
    return _largest_gap(np.log(positive)) < _largest_gap(positive) or len(positive) == 2


def _largest_gap(ordered: Floats) -> float:
    return float(np.diff(ordered).max() / np.ptp(ordered))


def _round_numbers(low: float, high: float, log: bool) -> Floats:
    """Three to seven round numbers between the ends."""
    if log and high >= 8 * low:
        powers = 10.0 ** np.arange(np.floor(np.log10(low)), np.ceil(np.log10(high)) + 1)
        if high > 300 * low:
            multiples = [1]
        elif high > 30 * low:
            multiples = [1, 3]
        else:
            multiples = [1, 2, 5]
        marks = np.outer(powers, multiples)
        marks = marks[(marks >= low / 1.1) & (marks <= high * 1.1)]
        return marks[:: ceil(len(marks) / 6)]
    steps = 10 ** np.floor(np.log10((high - low) / 6)) * np.array([1, 2, 5, 10])
    step = steps[steps >= (high - low) / 6][0]
    marks = np.arange(np.ceil(low / step - 0.1), np.floor(high / step + 0.1) + 1) * step
    return np.asarray(marks + 0.0)  # Adding zero turns -0.0 into 0.0.


class ScoreRange(NamedTuple):
    """The range of scores to show. Scores past its worse end are drawn at that end."""

    low: float
    high: float
    #: 1 if higher scores are better, and -1 if lower ones are.
    sign: int
    #: Whether any score lies outside the range.
    has_outliers: bool

    @property
    def worst(self) -> float:
        return self.low if self.sign > 0 else self.high

    @property
    def best(self) -> float:
        return self.high if self.sign > 0 else self.low

    @property
    def margin(self) -> float:
        return 0.06 * ((self.high - self.low) or abs(self.high) or 1.0)

    def including(self, score: float) -> "ScoreRange":
        return self._replace(low=min(self.low, score), high=max(self.high, score))

    @property
    def arrow(self) -> str:
        """The marker of a score that is off a vertical scale."""
        return "triangle-down" if self.sign > 0 else "triangle-up"

    def clip(self, scores: Floats) -> Floats:
        return np.clip(scores, self.low, self.high)

    def color_axis(self, title: str) -> dict[str, Any]:
        """A Plotly colour axis on which better is darker."""
        bar: dict[str, Any] = {"title": {"text": plain(title, 36)}, "lenmode": "pixels", "len": 230}
        low = self.low if self.high > self.low else self.low - self.margin
        if self.has_outliers and self.high > self.low:
            marks = np.linspace(self.low, self.high, 4)
            ends = ["≤ ", "", "", ""] if self.sign > 0 else ["", "", "", "≥ "]
            texts = [end + number(at) for end, at in zip(ends, marks, strict=True)]
            bar |= {"tickvals": marks, "ticktext": texts}
        return {"cmin": low, "cmax": self.high, "colorscale": SHADES[:: self.sign], "colorbar": bar}


def score_range(scores: Floats, direction: Direction, reach: float = 25, noise: float = 0) -> ScoreRange:
    """The range of the scores, without outliers on the worse side.

    An outlier trails the median by more than `reach` times the best score's lead over it. A lead of less
    than `noise` counts as that much, so that a near tie at the top does not make outliers of the rest.
    """
    sign = sign_of(direction)
    gains = np.unique(sign * scores[np.isfinite(scores)])
    if not len(gains):
        return ScoreRange(0.0, 1.0, sign, False)
    median = np.median(gains)
    inside = gains[gains >= median - reach * np.fmax(gains[-1] - median, noise)]
    low, high = sorted([float(sign * inside[0]), float(sign * inside[-1])])
    return ScoreRange(low, high, sign, len(inside) < len(gains) or bool(np.isinf(scores).any()))
