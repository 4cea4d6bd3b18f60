"""Rules for `refit=` that prefer a simpler candidate to the very best."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import inf, sqrt
from numbers import Real
from typing import Any

import numpy as np

from orchestrator.protocols import Params
from orchestrator.results.records import SINGLE_METRIC
from searchers import Space


@dataclass(frozen=True)
class OneStandardError:
    """Choose the simplest candidate whose score is within one standard error of the best.

    `simpler` maps parameters, most important first, to "low", "high", or a list of values from the simplest
    on. None counts as higher than any number. It may also be a function of a candidate's parameters
    that is lower for simpler ones. Among equally simple candidates the better score wins.
    """

    simpler: Mapping[str, str | Sequence[Any]] | Callable[[Params], Any]
    #: Which metric, if there are several.
    metric: str = SINGLE_METRIC

    def __post_init__(self) -> None:
        rules = self.simpler.values() if isinstance(self.simpler, Mapping) else ()
        valid = bool(rules) and all(not isinstance(rule, str) or rule in ("low", "high") for rule in rules)
        if not valid and not callable(self.simpler):
            raise ValueError(f"simpler must be like {{'C': 'low'}}, or a function; got {self.simpler!r}.")

    def check(self, space: Space) -> None:
        """Refuse before the search what would fail after it."""
        if not isinstance(self.simpler, Mapping):
            return
        for name, rule in self.simpler.items():
            if name not in space.names:
                raise ValueError(f"refit names {[name]}, but the space only has {list(space.names)}.")
            values = (v for branch in space.branches if name in branch for v in branch[name].points(2))
            if isinstance(rule, str) and not all(v is None or isinstance(v, Real) for v in values):
                raise ValueError(f"{name} takes values that are not numbers: list them, simplest first.")

    def __call__(self, cv_results: Mapping[str, Any]) -> int:
        means, ranks = cv_results[f"mean_test_{self.metric}"], cv_results[f"rank_test_{self.metric}"]
        best = int(np.argmin(ranks))
        folds: list[float] = []
        while (name := f"split{len(folds)}_test_{self.metric}") in cv_results:
            folds.append(cv_results[name][best])
        error = np.std(folds, ddof=1) / sqrt(len(folds)) if len(folds) > 1 else 0.0
        if np.isnan(error):
            raise ValueError(
                "The standard error needs a score on each fold, which this metric does not have."
            )
        close = np.flatnonzero(np.abs(means - means[best]) <= error)
        return int(min(close, key=lambda row: (self._complexity(cv_results["params"][row]), ranks[row])))

    def _complexity(self, params: Params) -> Any:
        if not isinstance(self.simpler, Mapping):
            return self.simpler(params)
        return [
            _position(params[name], rule) if name in params else -inf for name, rule in self.simpler.items()
        ]


def _position(value: Any, rule: str | Sequence[Any]) -> float:
    """Where a value lies under one rule of `simpler`. Lower is simpler."""
    if not isinstance(rule, str):
        return list(rule).index(value) if value in rule else inf
    size = inf if value is None else float(value)
    return size if rule == "low" else -size
