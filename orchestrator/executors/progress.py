"""Listeners that show progress: a bar in a terminal or a notebook, and the lines that `verbose` asks for."""

import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from math import inf
from typing import TextIO

from orchestrator.results.parameters import label
from orchestrator.results.records import sign_of
from orchestrator.results.redaction import hide
from orchestrator.scheduling.events import FoldFinished, SearchEvent, TrialFinished
from orchestrator.scheduling.search import Search
from orchestrator.scheduling.timing import Forecast

#: The bar appears after this many seconds, and is then redrawn this often.
_DELAY = 1.5
_INTERVAL = 0.2


class ProgressBar:
    """One bar for all the searches of a run. It shows nothing where nobody is looking."""

    def __init__(self, searches: Sequence[Search], forecast: Forecast) -> None:
        self._forecast = forecast
        self._stream = _watched_stream()
        self._started = time.monotonic()
        self._due = self._started + _DELAY
        self._print_line: Callable[[str], None] | None = None
        self._n_finished = 0
        self._best_gain = -inf
        self._best_score: float | None = None
        if self._stream is not None:
            for search in searches:
                search.listeners.append(partial(self._count, sign_of(search.about.direction)))

    def _count(self, sign: int, event: SearchEvent) -> None:
        if isinstance(event, TrialFinished):
            self._n_finished += 1
            if (
                event.status == "complete"
                and event.score is not None
                and sign * event.score > self._best_gain
            ):
                self._best_gain, self._best_score = sign * event.score, event.score

    def update(self) -> None:
        if self._stream is not None and time.monotonic() >= self._due:
            self._due = time.monotonic() + _INTERVAL
            self._draw()

    def close(self) -> None:
        if self._print_line is not None:
            self._draw()
            print(file=self._stream, flush=True)

    def _draw(self) -> None:
        from tqdm import tqdm

        notes = []
        if self._best_score is not None:
            notes.append(f"best {self._best_score:.5g}")
        if (left := self._forecast.seconds_to_finish()) < inf:
            notes.append(f"{tqdm.format_interval(left)} left")
        total = self._forecast.n_candidates()
        count = "{percentage:3.0f}%|{bar:20}| {n_fmt}/{total_fmt}" if total else "{n_fmt}"
        layout = count + " candidates [{elapsed}{postfix}]"
        elapsed = time.monotonic() - self._started
        line = tqdm.format_meter(
            self._n_finished, total, elapsed, bar_format=layout, postfix=", ".join(notes)
        )
        self._print_line = self._print_line or tqdm.status_printer(self._stream)
        self._print_line(line)


def _watched_stream() -> TextIO | None:
    """The notebook or terminal in which to show progress; None if the output is piped."""
    if type(sys.stdout).__module__.startswith("ipykernel"):
        return sys.stdout
    return sys.stderr if sys.stderr is not None and sys.stderr.isatty() else None


def print_fold(n_splits: int, event: SearchEvent) -> None:
    """Print a line for each fold, as scikit-learn's searches do."""
    if not isinstance(event, FoldFinished):
        return
    result = event.result
    params = ", ".join(f"{name}={hide(name, label(value))}" for name, value in event.params.items())
    scores = ", ".join(f"{name}={score:.3f}" for name, score in result.test.items()) or result.status
    seconds = result.fit_time + result.score_time
    print(f"[CV {result.fold + 1}/{n_splits}] END {params}; {scores} total time={seconds:6.1f}s")
