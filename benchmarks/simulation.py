"""A SIMULATION: the real scheduler, driving simulated workers on a simulated clock.

The driver handles one report at a time. Each costs what Tune was measured to take for a step, and each new
trial what it was measured to take for one, plus the scheduler's own time, which is measured as it runs.
Left out: starting nodes and importing on them, shipping the data, network delays, failures, and whatever
Ray's head adds with a thousand actors.
"""

import argparse
import heapq
import time
from itertools import count

import numpy as np
from sklearn.dummy import DummyRegressor

from benchmarks.plans import plan_of
from orchestrator import SearchCV
from orchestrator.evaluation.worker import WorkerUpdate
from orchestrator.executors.tune.executor import Tune
from orchestrator.results.records import FoldResult
from orchestrator.scheduling.batching import Costs, Packing, Request
from orchestrator.scheduling.scheduler import Scheduler
from orchestrator.scheduling.search import Search


def scheduler_for(search):
    return Scheduler([Search(plan_of(search))])


def reports(batch, seconds_of):
    """What a worker would report of a batch, and how long each report would take to come."""
    pending, since, spent = [], 0.0, 0.0
    for task in batch.tasks:
        if since >= batch.report_every:
            yield since, WorkerUpdate(pending)
            pending, since = [], 0.0
        seconds = seconds_of(task)
        for candidate in task.candidates:
            each = seconds / len(task.candidates)
            pending.append(
                FoldResult(candidate.trial, task.fold, "complete", {"score": 0.0}, {}, finished=each)
            )
        since, spent = since + seconds, spent + seconds
        if spent >= batch.seconds:
            break
    yield since, WorkerUpdate(pending, done=True)


def candidates(batch):
    return {candidate.trial for task in batch.tasks for candidate in task.candidates}


def simulate(scheduler, workers, seconds_of, costs, clock=time.process_time):
    """The share of the workers' time that goes into fits, and the simulated seconds in all."""
    request, order = Request(costs, Packing.CANDIDATES, workers), count()
    busy, now, idle, events = 0.0, workers * costs.batch, workers, []

    def begin(running, trial):
        """A batch with other candidates than the worker's trial has is a new trial."""
        nonlocal now
        if not candidates(running.batch) <= trial:
            trial, now = candidates(running.batch), now + costs.batch - costs.report
        await_report(running, trial, reports(running.batch, seconds_of))

    def await_report(running, trial, rest):
        nonlocal busy
        seconds, report = next(rest)
        busy += seconds
        heapq.heappush(events, (now + seconds, next(order), running, trial, rest, report))

    while not scheduler.finished:
        started = clock()
        while idle and (running := scheduler.take(request)):
            begin(running, set())
            idle -= 1
        due, _, running, trial, rest, report = heapq.heappop(events)
        scheduler.deliver(running, report)
        following = scheduler.take(request, running.batch) if report.done else None
        now = max(now, due) + costs.report + clock() - started
        if following:
            begin(following, trial)
        elif report.done:
            idle += 1
        else:
            await_report(running, trial, rest)
    return busy / (workers * now), now


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--candidates", type=int, default=100_000)
    parser.add_argument("--workers", type=int, nargs="*", default=[1000])
    parser.add_argument(
        "--step-ms", type=float, default=1000 * Tune.costs.report, help="Tune's cost for one report"
    )
    parser.add_argument(
        "--trial-ms", type=float, default=1000 * Tune.costs.batch, help="and for a trial of one step"
    )
    options = parser.parse_args()
    rng = np.random.default_rng(0)
    for workers in options.workers:
        scheduler = scheduler_for(
            SearchCV(DummyRegressor(), {"constant": range(options.candidates)}, refit=False)
        )
        costs = Costs(options.step_ms / 1000, options.trial_ms / 1000)
        share, seconds = simulate(scheduler, workers, lambda task: rng.uniform(0.5, 1.5), costs)
        print(f"Simulated: {options.candidates:,} candidates of 5 s, {workers:,} workers: ", end="")
        print(f"{share:.1%} busy over {seconds:.0f} s")


if __name__ == "__main__":
    main()
