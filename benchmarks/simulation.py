"""A SIMULATION: the real planner, driving simulated workers on a simulated clock.

The driver handles one report at a time. Each costs what Tune was measured to take for a step, plus the
planner's own time, which is measured as it runs. Left out: starting nodes and importing on them, shipping
the data, network delays, failures, and whatever Ray's head adds with a thousand actors.
"""

import argparse
import heapq
import time
from itertools import count

import numpy as np
from sklearn.dummy import DummyRegressor

from orchestrator import SearchCV
from orchestrator.evaluation.worker import Report
from orchestrator.planning.planner import Planner, longest_stretch
from orchestrator.planning.search import Search
from orchestrator.preparation import intake
from orchestrator.preparation.case import Case
from orchestrator.results.records import Record

IDLE_NAP = 0.25


def planner_for(search):
    case = Case(search, intake.dataset(np.zeros((20, 1)), np.arange(20.0)), {})
    case.seed = 0
    return Planner([Search(case.searched("", case.splits(case.cv)))])


def reports(lease, seconds_of, stretch):
    """What a worker would report of a bundle, and how long each report would take to come."""
    pending, since, spent = [], 0.0, 0.0
    for unit in lease.bundle.units:
        if since >= stretch:
            yield since, Report(pending)
            pending, since = [], 0.0
        seconds = seconds_of(unit)
        for member in unit.members:
            each = seconds / len(unit.members)
            pending.append(Record(member.trial, unit.fold, "complete", {"score": 0.0}, {}, finished=each))
        since, spent = since + seconds, spent + seconds
        if spent >= lease.bundle.seconds:
            break
    yield since, Report(pending, done=True)


def simulate(planner, workers, seconds_of, step_cost, trial_cost, clock=time.process_time):
    """The share of the workers' time that goes into fits, and the simulated seconds in all."""
    order, busy, now = count(), 0.0, workers * trial_cost
    events = [(0.0, next(order), None, None, None) for _ in range(workers)]
    while not planner.finished.is_set():
        due, _, lease, rest, report = heapq.heappop(events)
        started = clock()
        if report is not None:
            planner.deliver(lease, report)
        if (report is None or report.done) and (lease := planner.take(workers)):
            rest = reports(lease, seconds_of, longest_stretch(workers))
        now = max(now, due) + step_cost + clock() - started
        seconds, report = next(rest) if lease else (IDLE_NAP, None)
        busy += seconds if lease else 0.0
        heapq.heappush(events, (now + seconds, next(order), lease, rest, report))
    return busy / (workers * now), now


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--candidates", type=int, default=100_000)
    parser.add_argument("--workers", type=int, nargs="*", default=[1000])
    parser.add_argument("--step-ms", type=float, default=3.0, help="Tune's cost for one report")
    parser.add_argument("--trial-ms", type=float, default=12.0, help="Tune's cost for starting a trial")
    options = parser.parse_args()
    rng = np.random.default_rng(0)
    for workers in options.workers:
        planner = planner_for(
            SearchCV(DummyRegressor(), {"constant": range(options.candidates)}, refit=False)
        )
        costs = options.step_ms / 1000, options.trial_ms / 1000
        share, seconds = simulate(planner, workers, lambda unit: rng.uniform(0.5, 1.5), *costs)
        print(f"Simulated: {options.candidates:,} candidates of 5 s, {workers:,} workers: ", end="")
        print(f"{share:.1%} busy over {seconds:.0f} s")


if __name__ == "__main__":
    main()
