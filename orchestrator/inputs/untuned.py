"""Makes sure that a search scores the estimator as given on every fold."""

from dataclasses import replace

from orchestrator.protocols import Params
from orchestrator.scheduling.plan import Budget
from searchers import Choice, Grid, Problem, Searcher, Space

#: A race prunes nothing until it knows three complete candidates.
_NEVER_PRUNED = 3


def with_untuned(
    problem: Problem, untuned: Params, searcher: Searcher, budget: Budget, raced: bool
) -> Problem:
    """The problem, with the untuned candidate where no budget and no race can leave it out.

    It goes first only where it must, so that the order is otherwise kept and a tie goes to a tuned candidate.
    """
    space = problem.space
    alone = {name: Choice([value]) for name, value in untuned.items()}
    if isinstance(searcher, Grid):
        # A grid has no starting points, so the candidate becomes one of its alternatives.
        at_risk = raced or budget.may_stop_early or budget.n_trials is not None
        return replace(
            problem, space=Space([alone, *space.branches] if at_risk else [*space.branches, alone])
        )
    if space.size is not None and not space.contains(untuned):
        # A resume takes the stored candidates of a finite space from that space.
        problem = replace(problem, space=Space([*space.branches, alone]))
    first = [*problem.first, untuned]
    place = list(map(space.key, first)).index(space.key(untuned))
    at_risk = (
        budget.may_stop_early
        or place >= (budget.n_trials or len(first))
        or (raced and place >= _NEVER_PRUNED)
    )
    return replace(problem, first=[untuned, *problem.first] if at_risk else first)
