"""A progress bar for long work in a terminal or a notebook, and the lines that `verbose` asks for."""

import sys
import time
from typing import Any, TextIO

from orchestrator.results.parameters import label
from orchestrator.results.records import FoldResult
from orchestrator.scheduling.planner import Planner
from orchestrator.scheduling.search import Search

_DELAY = 1.5
_INTERVAL = 0.2


class Progress:
    def __init__(self, planner: Planner) -> None:
        self._planner, self._stream = planner, _watched_stream()
        self._started = time.monotonic()
        self._due = self._started + _DELAY
        self._line: Any = None

    def update(self) -> None:
        now = time.monotonic()
        if self._stream is None or now < self._due:
            return
        self._due = now + _INTERVAL
        from tqdm import tqdm

        if self._line is None:
            self._line = tqdm.status_printer(self._stream)
        ended, total, best, left = self._planner.forecast.status()
        notes = [] if best is None else [f"best {best:.5g}"]
        notes += [] if left is None else [f"{tqdm.format_interval(left)} left"]
        count = "{percentage:3.0f}%|{bar:20}| {n_fmt}/{total_fmt}" if total else "{n_fmt}"
        shape = f"{count} candidates [{{elapsed}}{{postfix}}]"
        elapsed = now - self._started
        self._line(tqdm.format_meter(ended, total, elapsed, bar_format=shape, postfix=", ".join(notes)))

    def close(self) -> None:
        if self._line is not None and self._stream is not None:
            self._due = 0.0
            self.update()
            print(file=self._stream, flush=True)


def _watched_stream() -> TextIO | None:
    """Where a person is looking, if anywhere."""
    if type(sys.stdout).__module__.startswith("ipykernel"):
        return sys.stdout
    return sys.stderr if sys.stderr is not None and sys.stderr.isatty() else None


def print_record(search: Search, record: FoldResult) -> None:
    params = ", ".join(f"{name}={label(value)}" for name, value in search.trials[record.trial].params.items())
    scores = ", ".join(f"{name}={score:.3f}" for name, score in record.test.items()) or record.status
    seconds = record.fit_time + record.score_time
    print(f"[CV {record.fold + 1}/{search.about.n_splits}] END {params}; {scores} total time={seconds:6.1f}s")
