"""The one path from plans to outcomes, which every call takes."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from orchestrator.executors.dispatcher import Dispatcher
from orchestrator.executors.options import Options
from orchestrator.executors.progress import ProgressBar, print_fold
from orchestrator.executors.route import Route, choose_route
from orchestrator.results.storage import Journal, Store
from orchestrator.scheduling.plan import Plan, SearchOutcome
from orchestrator.scheduling.scheduler import Scheduler
from orchestrator.scheduling.search import Search


def run(
    plans: Sequence[Plan],
    options: Options,
    store: Store | None = None,
    fair: bool = False,
    started: float | None = None,
) -> list[SearchOutcome]:
    """Run all plans together. Whatever ends the run early, Ctrl-C included, is in the outcomes' `error`.

    With `fair`, the plans share the workers' time and one deadline, instead of running in turn. A time
    budget counts from `started`, by `time.monotonic`.
    """
    plans = with_time_limits(plans, options)
    route = choose_route(options, plans)
    searches = [Search(plan, _open_journal(store, plan) if store else None) for plan in plans]
    if options.verbose > 1:
        for search in searches:
            search.listeners.append(partial(print_fold, search.about.n_splits))
    return dispatch(Scheduler(searches, fair, started), options, route, store)


def with_time_limits(plans: Sequence[Plan], options: Options) -> list[Plan]:
    return [replace(plan, fit_timeout=plan.fit_timeout or options.fit_timeout) for plan in plans]


def dispatch(
    scheduler: Scheduler, options: Options, route: Route, store: Store | None = None, quiet: bool = False
) -> list[SearchOutcome]:
    """Run a scheduler's searches to their end. `quiet` shows no progress."""
    progress = ProgressBar(scheduler.searches, scheduler.forecast)

    def on_tick() -> None:
        if not quiet:
            progress.update()
        if store:
            store.check()

    dispatcher = Dispatcher(scheduler, options, route, on_tick)
    with ExitStack() as stack:
        stack.callback(progress.close)
        stack.callback(dispatcher.close)
        try:
            scheduler.catch_up()
            if not scheduler.finished:
                dispatcher.run()
        except BaseException as error:
            dispatcher.abort("interrupted" if isinstance(error, KeyboardInterrupt) else "error", error)
            outcomes = scheduler.outcomes()
            # If every search had just ended, none has taken the error, and it would be lost.
            if all(outcome.error is not error for outcome in outcomes):
                return [outcome._replace(error=error, ended_all=True) for outcome in outcomes]
    return scheduler.outcomes()


def _open_journal(store: Store, plan: Plan) -> Journal:
    return store.journal(plan.name, plan.identity(), plan.about, plan.problem.space, plan.problem.seed)
