"""How long Tune has listened for results, which it does not while its thread runs our code or the user's."""

import time
from collections.abc import Iterator
from contextlib import contextmanager


class ListeningClock:
    """Runs only between pauses. Tune's thread works it, and any thread may read `last_tick`."""

    def __init__(self) -> None:
        self._paused_for = 0.0
        self.last_tick = self.now()

    def now(self) -> float:
        return time.monotonic() - self._paused_for

    def tick(self) -> None:
        self.last_tick = self.now()

    @contextmanager
    def paused(self) -> Iterator[None]:
        before = self.now()
        try:
            yield
        finally:
            self._paused_for = time.monotonic() - before
