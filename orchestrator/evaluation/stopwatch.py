"""Divides a shortcut's time, so that each candidate is given what it would have cost on its own."""

import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple, TypeVar

from orchestrator.evaluation.cache import Cache

#: Shared time counts for every output from then on. Own time counts only for the next output.
Account = Literal["shared fit", "shared score", "own fit", "own score"]
_SHARED: tuple[Account, ...] = ("shared fit", "shared score")

T = TypeVar("T")


class Times(NamedTuple):
    """Seconds to fit, and to transform or predict the test rows."""

    fit: float = 0.0
    score: float = 0.0

    def plus(self, other: "Times") -> "Times":
        return Times(self.fit + other.fit, self.score + other.score)


class Stopwatch:
    """Keeps the accounts of one call of a shortcut."""

    def __init__(self) -> None:
        self._seconds: defaultdict[Account | None, float] = defaultdict(float)
        self._account: Account | None = None
        self._since = time.perf_counter()

    @contextmanager
    def charging(self, account: Account) -> Iterator[None]:
        """Time a block, which must not yield. An inner block's time goes to its own account alone."""
        outer = self._switch(account)
        try:
            yield
        finally:
            self._switch(outer)

    def _switch(self, account: Account | None) -> Account | None:
        now, previous = time.perf_counter(), self._account
        self._seconds[previous] += now - self._since
        self._account, self._since = account, now
        return previous

    def memo(self, cache: Cache, key: Hashable, build: Callable[[], T]) -> T:
        """`cache.memo`, but the time that a value took to build is charged again whenever it is used."""

        def timed() -> tuple[T, list[float]]:
            with self.charging("shared fit"):
                value = build()
            return value, [self._seconds[name] - before[name] for name in _SHARED]

        self._switch(self._account)
        before = self._seconds.copy()
        value, seconds = cache.memo(key, timed)
        self._seconds.update({name: before[name] + each for name, each in zip(_SHARED, seconds, strict=True)})
        return value

    def take(self, fit_share: float, test_share: float) -> Times:
        """The times of one output, given its share of the shared fit, and of the scored rows."""
        seconds = self._seconds
        fit = fit_share * seconds["shared fit"] + seconds.pop("own fit", 0.0)
        return Times(fit, test_share * (seconds["shared score"] + seconds.pop("own score", 0.0)))
