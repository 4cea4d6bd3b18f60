"""Making a worker's next batch: what the worker asks for, which tasks it gets, and when it is to report."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from enum import Enum, auto
from math import ceil, inf, sqrt
from typing import NamedTuple

from orchestrator.evaluation.job import Batch, Task
from orchestrator.scheduling.task_queue import RunningBatch, TaskQueue, first_trial
from orchestrator.scheduling.timing import Deadline, Forecast

#: Batches are long enough to hide a round trip, and short enough that the driver hears often.
_MIN_SECONDS, _MAX_SECONDS = 0.05, 1.0
#: Until a fit has been timed, a batch takes this long and has at most this many tasks.
_UNTIMED_SECONDS, _UNTIMED_TASKS = 0.25, 256
#: The driver spends at most this share of its time on batches, and as much on reports.
_DRIVER_SHARE = 0.3
#: With storage or a time budget, no finished fold waits behind the next fit. Past a search's first fits,
#: that holds only for work that took this many times as long as reporting it does.
_FIRST_FITS, _WORK_PER_REPORT = 200, 50
#: A worker keeps taking tasks that use its cached step for this long, and until it has worked this many
#: times as long as the step took to fit.
_CACHE_SECONDS, _CACHE_FACTOR = 0.25, 10


class Packing(Enum):
    """How (candidate, fold) pairs are put together in a batch."""

    #: In turn, so that the workers finish one candidate together before they begin the next.
    FOLDS = auto()
    #: A candidate's folds stay with one worker, unless another would idle.
    CANDIDATES = auto()
    #: A batch has exactly one candidate, and no other worker gets any of its folds.
    ONE_CANDIDATE = auto()


class Costs(NamedTuple):
    """An executor's overheads, in seconds."""

    #: The time that one report from a worker takes.
    report: float
    #: The time that it takes to give a worker its next batch.
    batch: float
    #: The time that it takes to replace a killed worker. It is infinite if the worker cannot be killed.
    restart: float = inf


class Request(NamedTuple):
    """What the scheduler needs to know of a worker that asks for a batch."""

    costs: Costs
    packing: Packing = Packing.FOLDS
    #: How many workers share the work.
    n_workers: int = 1
    #: Whether the worker is the caller's own process, and whether it then takes only what no other can.
    is_caller: bool = False
    last_resort: bool = False
    #: The worker gives the rest of its batch back after this long.
    max_seconds: float = inf


def make_batch(
    queue: TaskQueue, tasks: Sequence[Task], request: Request, forecast: Forecast, deadline: Deadline
) -> Batch:
    """Set how long a worker may spend on some tasks, and how often it reports."""
    search, costs = queue.search, request.costs
    seconds = max(2 * _target_seconds(request, forecast), _seconds_on_cached_step(queue))
    report_every = max(_MAX_SECONDS, request.n_workers * costs.report / _DRIVER_SHARE)
    report_each_fit = search.plan.fit_timeout is not None or queue.any_suspect(tasks)
    if search.journal or search.plan.budget.seconds is not None:
        report_every = costs.report * max(_WORK_PER_REPORT, request.n_workers / _DRIVER_SHARE)
        report_each_fit = (
            report_each_fit or queue.fits_done < _FIRST_FITS or (queue.seconds_per_fit or 0) > report_every
        )
    return Batch(
        job=queue.job,
        tasks=tuple(tasks),
        seconds=min(seconds, request.max_seconds, deadline.seconds_left(search)),
        report_every=min(report_every, request.max_seconds),
        report_each_fit=report_each_fit,
        seed=queue.seed,
    )


def _target_seconds(request: Request, forecast: Forecast) -> float:
    """How long a batch should take. Batches shrink towards the end, so that all workers stop together."""
    # In batches this long, the driver spends just its share of the time on handing them out.
    affordable = request.n_workers * request.costs.batch / _DRIVER_SHARE
    longest = max(_MAX_SECONDS, affordable)
    work_left = forecast.seconds_of_work(enough=2 * request.n_workers * longest)
    if not work_left:
        return _UNTIMED_SECONDS
    half_a_share = work_left / (2 * request.n_workers)
    return min(max(half_a_share, _MIN_SECONDS, affordable * _DRIVER_SHARE), longest)


def _seconds_on_cached_step(queue: TaskQueue) -> float:
    return max(_CACHE_SECONDS, _CACHE_FACTOR * queue.slowest_step)


class TaskPicker:
    """Takes the tasks for one batch from a queue: no more than one worker's share of what there is to do."""

    def __init__(
        self,
        queue: TaskQueue,
        request: Request,
        forecast: Forecast,
        deadline: Deadline,
        running: Collection[RunningBatch],
    ) -> None:
        self._queue, self._request, self._running = queue, request, running
        self._one_candidate = request.packing is Packing.ONE_CANDIDATE
        self._budgeted = queue.search.plan.budget.seconds is not None and not self._one_candidate
        #: How long the tasks are to take. Zero asks for a single task.
        self._target = (
            0.0 if self._budgeted and deadline.awaits_answer else _target_seconds(request, forecast)
        )
        self._per_fit = queue.seconds_per_fit or 0.0
        self._picked: list[Task] = []
        self._seconds = 0.0

    def next_in_turn(self, speculate: bool) -> list[Task]:
        """With `speculate` the worker would otherwise idle, so no task is held back from it."""
        held_back = self._possibly_endless() if self._budgeted and not speculate else ()
        # A step that is slow beside the fits is shared, even though that splits a candidate's folds.
        slow_step = _CACHE_FACTOR * self._queue.slowest_step > self._per_fit and not self._one_candidate
        if self._request.packing is Packing.FOLDS or slow_step:
            return self._pick(self._by_cached_step(), self._share_of_tasks(), held_back)
        return self._pick(self._by_candidate(), self._share_of_candidates(), held_back)

    def more_of(self, last: Batch) -> list[Task]:
        """What is waiting of the candidates that the worker had last."""
        trials = dict.fromkeys(map(first_trial, last.tasks))
        tasks = (task for trial in trials for task in self._folds_of(trial))
        return self._pick(tasks, self._share_of_candidates(), ())

    def _possibly_endless(self) -> list[int]:
        """Trials with half of the workers and no fold in. An endless one must not get the other half."""
        search, half = self._queue.search, self._request.n_workers // 2
        if half > search.about.n_splits:
            return []
        batches = [each.batch for each in self._running if each.batch.job == self._queue.job]
        workers = Counter(first_trial(batch.tasks[0]) for batch in batches)
        return [trial for trial, count in workers.items() if count >= half and not search.trials[trial].folds]

    def _share_of_tasks(self) -> int:
        share = ceil(self._queue.n_tasks / self._request.n_workers)
        return share if self._per_fit else min(_UNTIMED_TASKS, ceil(share / 2))

    def _share_of_candidates(self) -> int:
        """How many tasks one worker may take where a candidate's folds stay together.

        The driver starts Tune's trials one by one. With W seconds of work and c for each start, n trials
        take n * c + W / n, which is least where each has sqrt(W * c). So no share is smaller than that.
        """
        queue = self._queue
        if self._one_candidate:
            return queue.parallel_fits
        waiting = queue.parallel_fits if queue.search.can_propose else queue.n_tasks
        worth_a_start = int(sqrt(waiting * self._request.costs.batch / self._per_fit)) if self._per_fit else 0
        return max(waiting // self._request.n_workers, worth_a_start, 1)

    def _by_cached_step(self) -> Iterator[Task]:
        """Each task in turn, followed by others that use what it will have cached."""
        while self._seconds <= self._target and (task := self._queue.pop()):
            until = self._seconds + _seconds_on_cached_step(self._queue)
            yield task
            while self._seconds < until and (follower := self._queue.pop_with_cache_of(task)):
                yield follower

    def _by_candidate(self) -> Iterator[Task]:
        """Candidates travel together only if they are known to be quick."""
        while task := self._queue.pop():
            yield task
            yield from self._folds_of(first_trial(task))
            if self._picked and (self._one_candidate or not self._per_fit or self._seconds >= self._target):
                return

    def _folds_of(self, trial: int) -> Iterator[Task]:
        while task := self._queue.pop_of_trial(trial):
            yield task

    def _pick(self, offered: Iterator[Task], limit: int, held_back: Collection[int]) -> list[Task]:
        """`offered` pops tasks as they are asked for. What is not to run now goes back in the queue."""
        queue = self._queue
        skipped = []
        for task in filter(None, map(queue.still_needed, offered)):
            if len(task.candidates) > 1 and self._must_run_apart(task):
                for candidate in task.candidates:
                    queue.push(task._replace(candidates=(candidate,)))
            elif first_trial(task) in held_back:
                skipped.append(task)
            else:
                self._picked.append(self._divide(task))
                self._seconds += len(self._picked[-1].candidates) * self._per_fit
                if len(self._picked) >= limit or not self._target:
                    break
        for task in skipped:
            queue.push(task)
        return self._picked

    def _must_run_apart(self, task: Task) -> bool:
        return self._one_candidate or any(each.trial in self._queue.unshared for each in task.candidates)

    def _divide(self, task: Task) -> Task:
        """Leave part of a group in the queue where workers would otherwise idle and it costs little."""
        if len(task.candidates) == 1 or not self._queue.is_divisible(task):
            return task
        n_idle = max(self._request.n_workers - len(self._running), 1)
        workers_per_task = ceil(n_idle / (self._queue.n_tasks + 1))
        keep = ceil(len(task.candidates) / workers_per_task)
        if keep == len(task.candidates):
            return task
        self._queue.push(task._replace(candidates=task.candidates[keep:]))
        return task._replace(candidates=task.candidates[:keep])
