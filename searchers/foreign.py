"""Converts lists, and the distributions of scipy, Optuna and Tune, into `Dimension`s.

Each library's bounds keep that library's meaning. No library is imported just to recognise its objects,
since one of those can exist only if its module is already loaded.
"""

import math
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from searchers.dimensions import Choice, Dimension, Float, Int, is_integer, is_number

#: The probability that is cut from each tail of a distribution.
_TAIL = 1e-6


def to_dimension(value: Any) -> Dimension:
    """Read a list, range, array, or a scipy, Optuna or Tune distribution."""
    if isinstance(value, Dimension):
        return value
    if _is_instance(value, "optuna.distributions", "BaseDistribution"):
        return _from_optuna(value)
    if is_tune_domain(value):
        return _from_tune(value)
    if hasattr(value, "ppf"):
        return _from_scipy(value if hasattr(value, "dist") else _freeze(value))
    if isinstance(value, tuple) and len(value) == 2 and all(map(is_number, value)):
        low, high = value
        kind = "Int" if is_integer(low) and is_integer(high) else "Float"
        raise ValueError(
            f"The pair {value!r} is ambiguous. Write {kind}({low!r}, {high!r}) for a range, "
            f"[{low!r}, {high!r}] for two values, or [{value!r}] for one value that is a pair."
        )
    if isinstance(value, Sequence | np.ndarray) and not isinstance(value, str | bytes):
        return Choice(value)
    raise TypeError(
        "Expected Float, Int, Choice, a list, or a frozen scipy, Optuna or Tune distribution; "
        f"got {value!r}. For a fixed value write [{value!r}]."
    )


def is_tune_domain(value: Any) -> bool:
    """Tell whether a value comes from `tune.uniform`, `tune.grid_search` or the like."""
    is_grid = isinstance(value, dict) and list(value) == ["grid_search"]
    return is_grid or _is_instance(value, "ray.tune.search.sample", "Domain")


def _is_instance(value: Any, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _from_optuna(distribution: Any) -> Dimension:
    if hasattr(distribution, "choices"):
        return Choice(distribution.choices)
    kind = Int if _is_instance(distribution, "optuna.distributions", "IntDistribution") else Float
    return kind(distribution.low, distribution.high, distribution.log, distribution.step)


def _from_tune(domain: Any) -> Dimension:
    from ray.tune.search import sample
    from scipy.stats import norm

    if isinstance(domain, dict):
        return Choice(list(domain["grid_search"]))
    if isinstance(domain, sample.Categorical):
        return Choice(domain.categories)
    sampler = domain.get_sampler()
    step = None
    if isinstance(sampler, sample.Quantized):
        step = sampler.q
        sampler = sampler.sampler
    log = isinstance(sampler, sample.LogUniform)
    if isinstance(sampler, sample.Normal):
        return Distribution(norm(sampler.mean, sampler.sd), step)
    if isinstance(domain, sample.Float):
        return Float(domain.lower, domain.upper, log, step)
    if not isinstance(domain, sample.Integer):
        raise TypeError("tune.sample_from hides its values from a searcher. Use a range, a list or when=.")
    if step in (None, 1):
        return Int(domain.lower, domain.upper - 1, log)
    return Int(math.ceil(domain.lower / step) * step, domain.upper // step * step, log, int(step))


def _freeze(family: Any) -> Any:
    if family.numargs:
        raise TypeError(f"scipy's {family.name} is not frozen. Call it with its arguments: {family.shapes}.")
    return family.freeze()


def _from_scipy(frozen: Any) -> Dimension:
    low, high = frozen.support()
    if np.ndim(low) or math.isnan(low):
        raise ValueError(f"{_describe(frozen)} has invalid arguments; check their order and signs.")
    if frozen.dist.name == "uniform":
        return Float(low, high)
    if frozen.dist.name == "randint":
        return Int(low, high)
    if frozen.dist.name in ("loguniform", "reciprocal") and math.isclose(frozen.median() ** 2, low * high):
        return Float(low, high, log=True)
    return Distribution(frozen)


def _describe(frozen: Any) -> str:
    if hasattr(frozen.dist, "xk"):
        return f"scipy.stats.rv_discrete(values={(frozen.dist.xk.tolist(), frozen.dist.pk.tolist())})"
    arguments = [*map(repr, frozen.args), *(f"{name}={value!r}" for name, value in frozen.kwds.items())]
    return f"scipy.stats.{frozen.dist.name}({', '.join(arguments)})"


class Distribution(Dimension):
    """A frozen scipy distribution that no `Float` or `Int` can express. Positions are its quantiles.

    Stored searches name this class by its module, so it must stay here.
    """

    frozen: Any
    step: float | None
    _support: Sequence[float] | None

    def __init__(self, frozen: Any, step: float | None = None) -> None:
        low, high = (float(end) if math.isfinite(end) else None for end in frozen.support())
        integer = hasattr(frozen.dist, "pmf")
        support = None
        if hasattr(frozen.dist, "xk"):  # rv_discrete(values=...) lists its values.
            integer = frozen.dist.xk.dtype.kind in "iu"
            support = frozen.dist.xk[frozen.dist.pk > 0].tolist()
        elif integer and low is not None and high is not None:
            support = range(int(low), int(high) + 1)
        size = None if support is None else len(support)
        super().__init__(
            None, frozen=frozen, step=step, low=low, high=high, integer=integer, size=size, _support=support
        )

    def at(self, position: float) -> Any:
        # Avoid the ends: a discrete ppf(0) is outside the support, and a scale parameter cannot be 0.
        return self.canonical(self.frozen.ppf(min(max(position, _TAIL), 1 - _TAIL)))

    def position(self, value: Any) -> float:
        mass = self.frozen.pmf(value) if hasattr(self.frozen.dist, "pmf") else 0
        return float(self.frozen.cdf(value) - mass / 2)

    def contains(self, value: Any) -> bool:
        if not (is_integer(value) if self.integer else is_number(value)) or not math.isfinite(value):
            return False
        if self._support is not None:
            return self.canonical(value) in self._support
        low, high = self.frozen.support()
        return bool(low <= value <= high) and math.isclose(self.canonical(value), value)

    def canonical(self, value: Any) -> Any:
        if self.step:
            value = round(value / self.step) * self.step
        return int(value) if self.integer else float(value)

    def nth(self, index: int) -> Any:
        assert self._support is not None
        return self._support[index]

    def points(self, n: int) -> Sequence[Any]:
        if self._support is not None and len(self._support) <= n:
            return self._support
        return list(dict.fromkeys(self.at((index + 0.5) / n) for index in range(n)))

    def _arguments(self) -> dict[str, Any]:
        return {"frozen": repr(self)}

    def __repr__(self) -> str:
        if self.step:
            return f"tune.qrandn({self.frozen.args[0]!r}, {self.frozen.args[1]!r}, {self.step!r})"
        return _describe(self.frozen)
