"""The values that one parameter may take: `Float`, `Int` and `Choice`."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from numbers import Integral, Real
from typing import Any, Self

import numpy as np

from searchers.identity import token

When = Mapping[str, Any]

_MAX_UNPACKED_RANGE = 10_000


def is_number(value: Any) -> bool:
    """Tell whether a value is a real number, which booleans and NaN are not."""
    return isinstance(value, Real) and not isinstance(value, bool) and bool(value == value)


def is_integer(value: Any) -> bool:
    """Tell whether a value has an integer type, booleans aside."""
    return isinstance(value, Integral) and not isinstance(value, bool)


class Dimension(ABC):
    """The values that one parameter may take. It is immutable, and the base of `Float`, `Int` and `Choice`.

    Each value has a position in [0, 1]. Searchers work on positions, so all of them see the same values.

    Attributes
    ----------
    size : int or None
        The number of values, or None if it is infinite.
    ordered : bool
        Whether values with close positions are similar, as numbers are and categories are not.
    when : dict or None
        The values of other parameters under which this one exists.
    """

    values: Sequence[Any] | None = None
    low: float | None = None
    high: float | None = None
    log: bool = False
    integer: bool = False
    ordered: bool = True
    size: int | None = None
    when: When | None = None

    def __init__(self, when: When | None, **fields: Any) -> None:
        if when is not None and not (isinstance(when, Mapping) and all(isinstance(key, str) for key in when)):
            raise TypeError(
                f"when must map a parameter to its values, like {{'kernel': 'poly'}}; got {when!r}."
            )
        vars(self).update(fields, when=dict(when) if when else None)

    @abstractmethod
    def at(self, position: float) -> Any:
        """Return the value at a position in [0, 1]; a uniform position gives a random draw."""

    @abstractmethod
    def position(self, value: Any) -> float:
        """Return where one of the values lies in [0, 1]."""

    @abstractmethod
    def contains(self, value: Any) -> bool:
        """Tell whether this is one of the values."""

    @abstractmethod
    def canonical(self, value: Any) -> Any:
        """Return one of the values as it would be proposed: the listed object, or a Python number."""

    @abstractmethod
    def nth(self, index: int) -> Any:
        """Return a finite dimension's value by its index."""

    @abstractmethod
    def points(self, n: int) -> Sequence[Any]:
        """Return at most `n` values, evenly spaced in the scale; a `Choice` returns all its values."""

    @abstractmethod
    def _arguments(self) -> dict[str, Any]:
        """Return the constructor's arguments that differ from its defaults."""

    def unconditional(self) -> Self:
        """Return the same values without `when`."""
        if self.when is None:
            return self
        plain = copy.copy(self)
        vars(plain)["when"] = None
        return plain

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"{type(self).__name__} cannot be changed; make a new one.")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Dimension) and self._token() == other._token()

    def __hash__(self) -> int:
        return hash(self._token())

    def _token(self) -> Hashable:
        return (type(self), token(self._arguments()), token(self.when))

    def __repr__(self) -> str:
        arguments = self._arguments() | ({"when": self.when} if self.when else {})
        shown = (
            f"{name}={value!r}" if name in ("log", "step", "when") else repr(value)
            for name, value in arguments.items()
        )
        return f"{type(self).__name__}({', '.join(shown)})"


class _Range(Dimension):
    """Numbers from `low` to `high`, continuous or in steps from `low`."""

    low: float
    high: float
    step: float | None
    #: The highest value, which is below `high` if the steps do not reach that.
    _last: float
    #: What positions 0 and 1 stand for, as logarithms in a log range.
    _edges: tuple[float, float]

    def __init__(self, low: float, high: float, log: bool, step: float | None, when: When | None) -> None:
        name = type(self).__name__
        if low > high:
            raise ValueError(f"{name} needs low <= high; got low={low!r}, high={high!r}. Swap them.")
        if not isinstance(log, bool | np.bool_):
            raise TypeError(
                f"{name}'s log must be True or False; got {log!r}. For a step, write step={log!r}."
            )
        if log and low <= 0:
            raise ValueError(f"{name} with log=True needs low > 0; got low={low!r}. Raise low, or drop log.")
        if step is not None and step <= 0:
            raise ValueError(f"{name} needs step > 0; got step={step!r}.")
        super().__init__(when, low=low, high=high, log=bool(log), step=step)
        if step is None:
            vars(self).update(size=1 if low == high else None, _last=high)
        else:
            size = math.floor((_decimal(high) - _decimal(low)) / _decimal(step) + Fraction(1, 10**9)) + 1
            vars(self).update(size=size, _last=self.nth(size - 1))
        # A margin of half a step makes the first and last values as likely as the others.
        margin = (step or 0) / 2
        start = max(low - margin, low / 2) if log else low - margin
        vars(self)["_edges"] = (self._scaled(start), self._scaled(self._last + margin))

    def _scaled(self, value: float) -> float:
        return math.log(value) if self.log else value

    def _interpolate(self, start: float, end: float, share: float) -> float:
        value = start * (1 - share) + end * share
        return math.exp(value) if self.log else value

    def canonical(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        value = min(max(value, self.low), self._last)
        if self.step is None:
            return float(value)
        # Round to the nearest step. Floor division keeps large integers exact.
        return self.nth(int((2 * (value - self.low) + self.step) // (2 * self.step)))

    def at(self, position: float) -> Any:
        if not 0 < position < 1:
            return self.low if position <= 0 else self._last
        return self.canonical(self._interpolate(*self._edges, position))

    def position(self, value: Any) -> float:
        start, end = self._edges
        return (self._scaled(value) - start) / (end - start) if end > start else 0.5

    def points(self, n: int) -> Sequence[Any]:
        if self.size is not None and self.size <= n:
            return [self.nth(index) for index in range(self.size)]
        if n == 1:
            return [self.at(0.5)]
        ends = self._scaled(self.low), self._scaled(self._last)
        inner = (float(f"{self._interpolate(*ends, index / (n - 1)):.13g}") for index in range(1, n - 1))
        return list(dict.fromkeys([self.low, *map(self.canonical, inner), self._last]))

    def _arguments(self) -> dict[str, Any]:
        arguments: dict[str, Any] = {"low": self.low, "high": self.high}
        if self.log:
            arguments["log"] = True
        if self.step != (1 if self.integer else None):
            arguments["step"] = self.step
        return arguments


def _decimal(number: float) -> Fraction:
    """Read a number as it was written, so that three steps of 0.1 make 0.3."""
    return Fraction(repr(number))


class Float(_Range):
    """A range of floats.

    Parameters
    ----------
    low, high : float
        The bounds, both included.
    log : bool, default=False
        Give each order of magnitude the same weight. It needs `low > 0`.
    step : float, optional
        Take only `low`, `low + step` and so on. By default the range is continuous.
    when : dict, optional
        The parameter exists only where others have these values, as in `{"kernel": ["poly", "rbf"]}`.
    """

    def __init__(
        self,
        low: float,
        high: float,
        log: bool = False,
        step: float | None = None,
        *,
        when: When | None = None,
    ) -> None:
        for name, value in {"low": low, "high": high, "step": 1 if step is None else step}.items():
            if not is_number(value) or not math.isfinite(value):
                raise ValueError(f"Float's {name} must be a finite number; got {value!r}.")
        super().__init__(float(low), float(high), log, None if step is None else float(step), when)

    @cached_property
    def _lattice(self) -> tuple[Fraction, Fraction]:
        return _decimal(self.low), _decimal(self.step or 0)

    def nth(self, index: int) -> float:
        start, step = self._lattice
        return min(float(start + index * step), self.high)

    def contains(self, value: Any) -> bool:
        if not is_number(value):
            return False
        return bool(abs(self.canonical(value) - value) <= 1e-9 * (self.step or 0))


class Int(_Range):
    """A range of integers.

    Parameters
    ----------
    low, high : int
        The bounds, both included.
    log : bool, default=False
        Give each order of magnitude the same weight. It needs `low > 0`.
    step : int, default=1
        Steps count from `low`, so `Int(1, 10, step=3)` is 1, 4, 7 and 10.
    when : dict, optional
        The parameter exists only where others have these values, as in `{"kernel": "poly"}`.
    """

    integer = True
    low: int
    step: int

    def __init__(
        self, low: int, high: int, log: bool = False, step: int = 1, *, when: When | None = None
    ) -> None:
        for name, value in {"low": low, "high": high, "step": step}.items():
            if not is_number(value) or not math.isfinite(value) or value != int(value):
                raise ValueError(
                    f"Int's {name} must be a whole number; got {value!r}. For fractions use Float."
                )
        super().__init__(int(low), int(high), log, int(step), when)

    def nth(self, index: int) -> int:
        return self.low + index * self.step

    def contains(self, value: Any) -> bool:
        return is_integer(value) and bool(
            self.low <= value <= self.high and (value - self.low) % self.step == 0
        )


class Choice(Dimension):
    """A list of values. A plain list in a space means the same, but cannot have a condition.

    Parameters
    ----------
    values : sequence or ndarray
        Any objects, which reach the estimator as they are. A repeat counts once, but 1, 1.0 and True
        are three values. If all are numbers, `GP` and `TPE` make use of their order. They are kept as a
        tuple, except that a very long `range` stays a range.
    when : dict, optional
        The parameter exists only where others have these values, as in `{"kernel": "poly"}`.
    """

    values: Sequence[Any]
    size: int

    def __init__(self, values: Sequence[Any] | np.ndarray, *, when: When | None = None) -> None:
        if isinstance(values, str | bytes) or not isinstance(values, Sequence | np.ndarray):
            raise TypeError(
                f"Choice takes a list of values; got {values!r}. For one value write [{values!r}]."
            )
        if len(values) == 0:
            raise ValueError("The list of values is empty; give at least one.")
        if isinstance(values, range) and len(values) > _MAX_UNPACKED_RANGE:
            super().__init__(when, values=values, size=len(values), integer=True)
            return
        distinct: dict[Hashable, Any] = {}
        if isinstance(values, np.ndarray) and values.ndim == 1:
            values = values.tolist()
        for value in values:
            if isinstance(value, Dimension):
                raise TypeError(
                    f"A list holds plain values, not {value!r}. For several ranges of one parameter, "
                    "give each a when=, or use a list of dicts."
                )
            distinct.setdefault(token(value), value)
        kept = tuple(distinct.values())
        integer = all(map(is_integer, kept))
        ordered = all(map(is_number, kept)) and len(set(kept)) == len(kept)
        super().__init__(when, values=kept, size=len(kept), integer=integer, ordered=ordered)

    @cached_property
    def _by_position(self) -> Sequence[Any]:
        """The values in the order of their positions."""
        return sorted(self.values) if self.ordered and isinstance(self.values, tuple) else self.values

    @cached_property
    def _ranks(self) -> dict[Hashable, int]:
        return {token(value): rank for rank, value in enumerate(self._by_position)}

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_by_position", "_ranks")}

    def _rank(self, value: Any) -> int:
        if isinstance(self.values, range):
            return self.values.index(int(value))
        return self._ranks[token(value)]

    def at(self, position: float) -> Any:
        return self._by_position[min(int(position * self.size), self.size - 1)]

    def position(self, value: Any) -> float:
        return (self._rank(value) + 0.5) / self.size

    def contains(self, value: Any) -> bool:
        if isinstance(self.values, range):
            return is_integer(value) and int(value) in self.values
        return token(value) in self._ranks

    def canonical(self, value: Any) -> Any:
        return self._by_position[self._rank(value)]

    def nth(self, index: int) -> Any:
        return self.values[index]

    def points(self, n: int) -> Sequence[Any]:
        return self.values

    def _arguments(self) -> dict[str, Any]:
        return {"values": self.values if isinstance(self.values, range) else list(self.values)}
