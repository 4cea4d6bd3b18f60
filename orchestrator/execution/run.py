"""The one path from plans to outcomes, which every verb takes."""

import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import FrameType

from orchestrator.evaluation.surroundings import Surroundings
from orchestrator.evaluation.worker import Report, Worker
from orchestrator.execution.crew import Crew
from orchestrator.execution.options import Options
from orchestrator.execution.progress import Progress, print_record
from orchestrator.planning.plan import Outcome, Plan
from orchestrator.planning.planner import Planner
from orchestrator.planning.search import Search
from orchestrator.results.storage import Journal, Store

_TICK = 0.05


def run(
    plans: Sequence[Plan], options: Options, store: Store | None = None, fair: bool = False
) -> list[Outcome]:
    """Run all plans together. Whatever ends the run early, Ctrl-C included, is in the outcomes' `error`.

    With `fair`, the plans share the workers' time equally instead of running in turn.
    """
    mode, surroundings = options.mode(), Surroundings.here()
    searches = [Search(plan, _journal(store, plan) if store else None) for plan in plans]
    planner = Planner(searches, options.fit_timeout, fair, print_record if options.verbose > 1 else None)
    crew = Crew(planner, options, surroundings, optional=mode == "handover")
    inline = Worker(surroundings, cpus=1, refit_cpus=None)
    progress = Progress(planner)

    def tick() -> None:
        progress.update()
        if store:
            store.check()

    try:
        planner.catch_up()
        if mode != "inline" and not planner.finished.is_set():
            crew.start()
        with _told_of_ctrl_c(inline):
            while not planner.finished.is_set():
                if mode == "ray" or crew.working or not _work(planner, inline, store is not None, tick):
                    crew.wait(_TICK)
                    planner.watch_clock()
                    crew.check()
                    tick()
        crew.stop()
    except BaseException as error:
        planner.abort("interrupted" if isinstance(error, KeyboardInterrupt) else "error", error)
        if all(outcome.error is not error for outcome in planner.outcomes()):  # All had just ended.
            return [outcome._replace(error=error, ended_all=True) for outcome in planner.outcomes()]
    finally:
        progress.close()
        crew.stop()
    return planner.outcomes()


def _journal(store: Store, plan: Plan) -> Journal:
    return store.journal(plan.name, plan.identity(), plan.about, plan.problem.space, plan.problem.seed)


@contextmanager
def _told_of_ctrl_c(worker: Worker) -> Iterator[None]:
    """Some estimators, such as scikit-learn's networks, swallow Ctrl-C and return a half-trained model."""
    handler = signal.getsignal(signal.SIGINT)
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield
        return

    def telling(number: int, frame: FrameType | None) -> None:
        try:
            handler(number, frame)
        except KeyboardInterrupt:
            worker.interrupted = True
            raise

    signal.signal(signal.SIGINT, telling)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


def _work(planner: Planner, worker: Worker, stored: bool, tick: Callable[[], None]) -> bool:
    """Run one bundle in this process. False if there was none."""
    if (lease := planner.take()) is None:
        return False

    def pass_on(report: Report) -> bool:
        """No finished fold waits for the end of a long fit before it is stored."""
        planner.deliver(lease, report)
        return planner.is_wanted(lease)

    worker.accept(planner.jobs[lease.bundle.job], lease.bundle)
    report = Report()
    while not report.done:
        try:
            report = worker.advance(_TICK, pass_on if stored else None)
        except BaseException:
            planner.deliver(lease, worker.hand_in())
            raise
        planner.deliver(lease, report)
        if not report.done and not planner.is_wanted(lease):
            planner.deliver(lease, report := Report(done=True))
        tick()
    return True
