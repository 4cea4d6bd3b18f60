"""Who is to blame when a worker is lost, and what is run again."""

import time
from collections.abc import Sequence
from dataclasses import replace
from enum import IntEnum
from typing import NamedTuple

from orchestrator.evaluation.job import FitStart
from orchestrator.results.records import FoldResult, Status
from orchestrator.scheduling.backlog import Work
from orchestrator.scheduling.schedule import Schedule

#: A fit is given up once its blame adds up to this.
_GUILTY = 20
#: Work is given up after this many losses that could not be pinned on any fit.
_UNEXPLAINED = 6
ABRUPT_END = "its process ended abruptly: a segmentation fault, a call to exit, or the out-of-memory killer."


class Blame(IntEnum):
    """How much a loss says against the fit that was running."""

    #: Its own process died.
    CRASH = 10
    #: Its whole node went, which a fit is seldom the cause of.
    NODE = 5
    #: Its worker was ended over the fault of another.
    BYSTANDER = 1


class Loss(NamedTuple):
    reason: str
    node: str = ""
    pid: int = 0
    blame: Blame = Blame.CRASH


class WorkerLostError(RuntimeError):
    """A worker died or was ended in a fit."""


def assign_blame(
    schedule: Schedule, works: Sequence[Work], fit: FitStart | None, loss: Loss, since: float
) -> list[Work]:
    """Fails the guilty candidate, if that is known by now, and returns the work to run again.

    An ordinary batch does not say which fit was running, so all of it is run again carefully. A shared fit
    does not say which sharer is at fault, so those are run again one by one.
    """
    left = list(filter(None, map(schedule.needed, works)))
    if fit is None:
        for work in left[:1]:
            key = (work.trial, -1 - work.task.fold)
            schedule.losses[key] += 1
            if schedule.losses[key] >= _UNEXPLAINED:
                raise WorkerLostError(f"Workers keep dying before they can begin a fit: {loss.reason}")
        return [replace(work, suspect=True) for work in left]
    held = next((w for w in left if w.task.fold == fit.fold and _trials(w) & set(fit.trials)), None)
    if held is None:
        return left
    if len(fit.trials) > 1 or held.task.shares or held.task.candidates[0].sub_model_sizes:
        tasks = [
            held.task._replace(candidates=(m._replace(sub_model_sizes=()),), shares=False)
            for m in held.task.candidates
        ]
        return [w for w in left if w is not held] + [replace(held, task=u, suspect=True) for u in tasks]
    _charge(schedule, fit, loss, since)
    return [replace(work, suspect=True) if work is held else work for work in left]


def _trials(work: Work) -> set[int]:
    return {member.trial for member in work.task.candidates}


def _charge(schedule: Schedule, fit: FitStart, loss: Loss, since: float) -> None:
    now, key, fit_timeout = time.time(), (fit.trials[0], fit.fold), schedule.search.plan.fit_timeout
    overdue = fit_timeout is not None and now - since + fit.spent >= fit_timeout
    schedule.losses[key] += _GUILTY if overdue and loss.blame is Blame.CRASH else loss.blame
    if schedule.losses[key] < _GUILTY:
        return
    status: Status
    if overdue:
        status, reason = "timeout", f"The fit was ended after fit_timeout={fit_timeout:g} seconds."
    else:
        status, reason = "failed", f"The worker died in this fit, each time it was tried: {loss.reason}"
    if schedule.search.plan.job.raises:
        raise WorkerLostError(reason)
    record = FoldResult(*key, status, {}, {}, now - since, 0.0, reason, loss.node, loss.pid, since, now)
    schedule.condemn(record)
