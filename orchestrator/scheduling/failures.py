"""When a worker is lost: which fit is to blame, and what is run again."""

import time
from enum import IntEnum
from typing import NamedTuple

from orchestrator.evaluation.job import FitStart, Task
from orchestrator.results.records import FoldResult, Status
from orchestrator.scheduling.task_queue import RunningBatch, TaskQueue, first_trial

#: A fit is given up once its blame adds up to this.
_MAX_BLAME = 20
#: A search is given up once one task has lost this many workers with no fit to blame.
_MAX_UNEXPLAINED = 6
ABRUPT_END = "its process ended abruptly: a segmentation fault, a call to exit, or the out-of-memory killer."


class FailureCause(IntEnum):
    """Why a worker was lost. The value is how much blame that puts on the fit that was running."""

    #: Its own process died.
    CRASH = 10
    #: Its whole node went, which a fit is seldom the cause of.
    NODE = 5
    #: It was ended over the fault of another worker.
    BYSTANDER = 1


class WorkerFailure(NamedTuple):
    """A worker has died, or was killed."""

    reason: str
    node: str = ""
    pid: int = 0
    cause: FailureCause = FailureCause.CRASH


class WorkerLostError(RuntimeError):
    """A worker died or was ended in a fit."""


def tasks_to_retry(queue: TaskQueue, running: RunningBatch, failure: WorkerFailure) -> list[Task]:
    """What to run again of a lost worker's batch. A candidate that is clearly at fault is failed.

    An ordinary batch does not say which fit was running, so all of it is run again, with a report before
    each fit. A shared fit does not say which candidate is at fault, so those are run again one by one.
    """
    tasks = list(filter(None, map(queue.still_needed, running.batch.tasks)))
    fit = running.next_fit
    if fit is None:
        if tasks:
            _count_unexplained(queue, tasks[0], failure)
        queue.mark_suspect(tasks)
        return tasks
    suspect = next((task for task in tasks if _includes(task, fit)), None)
    if suspect is None:
        return tasks
    queue.mark_suspect([suspect])
    if len(fit.trials) > 1 or suspect.shares or suspect.candidates[0].sub_model_sizes:
        candidates = [candidate._replace(sub_model_sizes=()) for candidate in suspect.candidates]
        singles = [Task(suspect.fold, (candidate,), shares=False) for candidate in candidates]
        return [task for task in tasks if task is not suspect] + singles
    _blame_fit(queue, fit, failure, running.last_report)
    return tasks


def _includes(task: Task, fit: FitStart) -> bool:
    return task.fold == fit.fold and any(candidate.trial in fit.trials for candidate in task.candidates)


def _count_unexplained(queue: TaskQueue, task: Task, failure: WorkerFailure) -> None:
    key = first_trial(task), task.fold
    queue.unexplained_failures[key] += 1
    if queue.unexplained_failures[key] >= _MAX_UNEXPLAINED:
        raise WorkerLostError(f"Workers keep dying before they can begin a fit: {failure.reason}")


def _blame_fit(queue: TaskQueue, fit: FitStart, failure: WorkerFailure, started: float) -> None:
    """Add to a fit's blame, and fail its candidate if that is enough. One timeout is."""
    plan, now = queue.search.plan, time.time()
    key = fit.trials[0], fit.fold
    overdue = plan.fit_timeout is not None and now - started + fit.earlier_seconds >= plan.fit_timeout
    queue.blame[key] += _MAX_BLAME if overdue and failure.cause is FailureCause.CRASH else failure.cause
    if queue.blame[key] < _MAX_BLAME:
        return
    status: Status
    if overdue:
        status, reason = "timeout", f"The fit was ended after fit_timeout={plan.fit_timeout:g} seconds."
    else:
        status, reason = "failed", f"The worker died in this fit, each time it was tried: {failure.reason}"
    if plan.job.raises:
        raise WorkerLostError(reason)
    result = FoldResult(
        *key,
        status,
        test={},
        train={},
        fit_time=now - started + fit.earlier_seconds,
        error=reason,
        node=failure.node,
        pid=failure.pid,
        started=started,
        finished=now,
        lost_worker=True,
    )
    queue.add_result(result)
