"""The one path from plans to outcomes, which every verb takes."""

from collections.abc import Sequence

from orchestrator.evaluation.surroundings import Surroundings
from orchestrator.execution.crew import Crew
from orchestrator.execution.forks import Forks
from orchestrator.execution.inline import Inline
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
    inline = Inline(planner, surroundings, stored=store is not None)
    forks = Forks(planner, options, surroundings)
    crew = Crew(planner, options, surroundings, forks)
    progress = Progress(planner)

    def tick() -> None:
        progress.update()
        if store:
            store.check()

    try:
        planner.catch_up()
        if mode != "inline" and not planner.finished.is_set():
            crew.start()
        with inline.told_of_ctrl_c():
            while not planner.finished.is_set():
                if not crew.in_charge:
                    forks.feed(may_add=not crew.called)
                if not forks.attend(_TICK):
                    forks.stop()
                    if not crew.in_charge and inline.work(_TICK, tick, briefly=forks.possible):
                        continue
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
        forks.close()
        progress.close()
        crew.stop()
    return planner.outcomes()


def _journal(store: Store, plan: Plan) -> Journal:
    return store.journal(plan.name, plan.identity(), plan.about, plan.problem.space, plan.problem.seed)
