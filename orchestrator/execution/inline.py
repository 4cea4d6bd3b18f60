"""Fitting in the caller's own process."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

from orchestrator.evaluation.surroundings import Surroundings
from orchestrator.evaluation.worker import Report, Worker
from orchestrator.planning.planner import Planner


class Inline:
    def __init__(self, planner: Planner, surroundings: Surroundings, stored: bool) -> None:
        self._planner, self._stored = planner, stored
        self._worker = Worker(surroundings, cpus=1, refit_cpus=None)

    def work(self, seconds: float, tick: Callable[[], None], briefly: bool) -> bool:
        """Run one bundle, with a `tick` after about every `seconds`. False if there was none.

        `briefly` hands back the units that are not begun by the first tick.
        """
        planner, worker = self._planner, self._worker
        if (lease := planner.take()) is None:
            return False

        def pass_on(report: Report) -> bool:
            """No finished fold waits for the end of a long fit before it is stored."""
            planner.deliver(lease, report)
            return planner.is_wanted(lease)

        bundle = lease.bundle._replace(seconds=seconds) if briefly else lease.bundle
        worker.accept(planner.jobs[bundle.job], bundle)
        report = Report()
        while not report.done:
            try:
                report = worker.advance(seconds, pass_on if self._stored else None)
            except BaseException:
                planner.deliver(lease, worker.hand_in())
                raise
            planner.deliver(lease, report)
            if not report.done and not planner.is_wanted(lease):
                planner.deliver(lease, report := Report(done=True))
            tick()
        return True

    @contextmanager
    def told_of_ctrl_c(self) -> Iterator[None]:
        """Some estimators, such as scikit-learn's networks, swallow Ctrl-C and return half trained."""
        handler = signal.getsignal(signal.SIGINT)
        if not callable(handler) or threading.current_thread() is not threading.main_thread():
            yield
            return

        def telling(number: int, frame: FrameType | None) -> None:
            try:
                handler(number, frame)
            except KeyboardInterrupt:
                self._worker.interrupted = True
                raise

        signal.signal(signal.SIGINT, telling)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, handler)
