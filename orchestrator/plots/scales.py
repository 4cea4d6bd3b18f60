"""Where values go: parameters of any type on an axis, and scores on a range that outliers cannot flatten."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import isfinite
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple

import numpy as np

from orchestrator.plots.style import SHADES, Floats
from orchestrator.plots.text import number, plain, width
from orchestrator.results.parameters import label, readable
from orchestrator.results.records import Direction, sign_of
from orchestrator.results.redaction import hide

#: Stands for a conditional parameter that a candidate does not have, which differs from None.
ABSENT: Any = object()
_FEW = 12


@dataclass(frozen=True)
class Scale:
    """One parameter's values on an axis.

    Values that a numeric axis has no place for (None, text, 0 on a log axis) get a labelled slot beside it.
    """

    name: str
    kind: Literal["linear", "log", "category"]
    #: The coordinate and the raw text of each value.
    at: Floats
    labels: list[str]
    #: The coordinates that stand for a label rather than for their own number.
    slots: Mapping[float, str]
    integer: bool = False

    @cached_property
    def levels(self) -> dict[float, str]:
        """Each distinct coordinate, in order, with its text."""
        return dict(sorted(zip(self.at.tolist(), self.labels, strict=True)))

    def unit(self, at: Any) -> Floats:
        """Coordinates as shares of the axis's length."""
        warp = np.log10 if self.kind == "log" else np.asarray
        low, high = warp([self.at.min(), self.at.max()])
        return np.asarray((warp(at) - low) / (high - low) if high > low else np.full(len(at), 0.5))

    def ticks(self, limit: int = _FEW) -> dict[float, str]:
        """The coordinates to label."""
        if self.kind == "category":
            items = list(self.levels.items())
            return dict(items[:: -(-len(items) // limit)])
        numbers = np.array([at for at in self.levels if at not in self.slots])
        few = len(numbers) <= 2 or (len(numbers) <= 6 and np.diff(self.unit(numbers)).min() > 0.13)
        marks = numbers if few else _round_numbers(numbers[0], numbers[-1], self.kind == "log")
        marks = marks[marks == marks.round()] if self.integer else marks
        return {float(at): self.levels[at] if few else f"{at:.6g}" for at in marks} | dict(self.slots)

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

    def scattered(self) -> Floats:
        """`at`, with categories spread a little so that their markers do not hide each other."""
        if self.kind != "category" or len(self.at) == len(self.levels):
            return self.at
        return self.at + np.random.default_rng(len(self.name)).uniform(-0.18, 0.18, len(self.at))


def gap_below(scales: Sequence[Scale]) -> int:
    """The pixels between rows of panels that have these on their x axes."""
    return 130 if any(scale.crowded for scale in scales) else 75


def scale_of(name: str, values: Sequence[Any], log: bool | None = None) -> Scale:
    """Place values. With `log=None`, numbers that spread more evenly on a log axis get one."""
    numeric = np.array([is_finite_number(value) for value in values], dtype=bool)
    at = np.array([float(value) if known else np.nan for value, known in zip(values, numeric, strict=True)])
    distinct = np.unique(at[numeric])
    if len(distinct) <= _FEW and (not numeric.all() or _has_twins(values)):
        order, labels = _categories(name, values)
        return Scale(name, "category", order, labels, dict(zip(order.tolist(), labels, strict=True)))

    log = bool(distinct[0] >= 0 and distinct[-1] > 0 and (_looks_log(distinct) if log is None else log))
    integer = bool((distinct == distinct.round()).all())
    labels = [readable(value) if known else "" for value, known in zip(values, numeric, strict=True)]
    low, high = np.log10(distinct[distinct > 0][[0, -1]]) if log else distinct[[0, -1]]
    step, slots = (high - low) / 4 or 1.0, {}
    others = np.flatnonzero(~numeric).tolist()
    order, names = _categories(name, [values[row] for row in others])
    beyond = high + step * (order + 1)
    at[others] = 10**beyond if log else beyond
    for row, text in zip(others, names, strict=True):
        labels[row] = slots[float(at[row])] = text
    if log and distinct[0] == 0:
        at[at == 0] = zero = float(10 ** (low - step))
        slots[zero] = "0"
    return Scale(name, "log" if log else "linear", at, labels, slots, integer)


def is_finite_number(value: Any) -> bool:
    """Whether a value has a place on a numeric axis, as NaN, infinity and booleans do not."""
    if isinstance(value, int):
        return not isinstance(value, bool) and abs(value) < 2**1000
    return isinstance(value, (float, Real)) and isfinite(value)


def _has_twins(numbers: Sequence[Any]) -> bool:
    """Whether both 1 and 1.0 occur, which to scikit-learn are a count and a share."""
    return len({(value, isinstance(value, Integral)) for value in numbers}) > len(set(numbers))


def _categories(name: str, values: Sequence[Any]) -> tuple[Floats, list[str]]:
    """Numbers in order, then the rest as they first appear, then absence. 1, True and "1" stay apart."""
    distinct = {id(value): value for value in values}
    keys = {key: (isinstance(v, str), "" if v is ABSENT else label(v)) for key, v in distinct.items()}
    first = {keys[key]: value for key, value in distinct.items()}
    ranked = sorted(
        first, key=lambda k: (0, first[k]) if is_finite_number(first[k]) else (1, first[k] is ABSENT)
    )
    texts = {key: "(not set)" if v is ABSENT else hide(name, readable(v)) for key, v in first.items()}
    texts |= {(True, text): repr(text) for is_text, text in first if is_text and (False, text) in first}
    place = {key: position for position, key in enumerate(ranked)}
    found = [keys[id(value)] for value in values]
    return np.array([place[key] for key in found], dtype=float), [texts[key] for key in found]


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
        marks = powers if high > 300 * low else np.outer(powers, [1, 3] if high > 30 * low else [1, 2, 5])
        marks = marks[(marks >= low / 1.1) & (marks <= high * 1.1)]
        return marks[:: -(-len(marks) // 6)]
    steps = 10 ** np.floor(np.log10((high - low) / 6)) * np.array([1, 2, 5, 10])
    step = steps[steps >= (high - low) / 6][0]
    return np.asarray(np.arange(np.ceil(low / step - 0.1), np.floor(high / step + 0.1) + 1) * step + 0.0)


class ScoreRange(NamedTuple):
    """The range of scores to show. Scores past its worse end are drawn at that end."""

    low: float
    high: float
    sign: int
    cut: bool

    @property
    def worst(self) -> float:
        return self.low if self.sign > 0 else self.high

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

    def colors(self, title: str) -> dict[str, Any]:
        """A Plotly colour axis on which better is darker."""
        bar: dict[str, Any] = {"title": {"text": plain(title, 36)}, "lenmode": "pixels", "len": 230}
        low = self.low if self.high > self.low else self.low - self.margin
        if self.cut and self.high > self.low:
            marks = np.linspace(self.low, self.high, 4)
            ends = ["≤ ", "", "", ""] if self.sign > 0 else ["", "", "", "≥ "]
            texts = [end + number(at) for end, at in zip(ends, marks, strict=True)]
            bar |= {"tickvals": marks, "ticktext": texts}
        return {"cmin": low, "cmax": self.high, "colorscale": SHADES[:: self.sign], "colorbar": bar}


def window(scores: Floats, direction: Direction, reach: float = 25, noise: float = 0) -> ScoreRange:
    """The scores' range, without those `reach` times further below the median than the best is above it.

    A lead of less than `noise` counts as that much, so that a near tie at the top does not hide the rest.
    """
    sign = sign_of(direction)
    gains = np.unique(sign * scores[np.isfinite(scores)])
    if not len(gains):
        return ScoreRange(0.0, 1.0, sign, False)
    middle = np.median(gains)
    inside = gains[gains >= middle - reach * np.fmax(gains[-1] - middle, noise)]
    low, high = sorted([float(sign * inside[0]), float(sign * inside[-1])])
    return ScoreRange(low, high, sign, len(inside) < len(gains) or bool(np.isinf(scores).any()))


def score_title(metric: str, direction: Direction) -> str:
    """Raw text for a score's axis."""
    return metric if direction == "maximize" else f"{metric} (lower is better)"
