"""The scheduler alone, with simulated workers and a simulated clock."""

import threading

import numpy as np
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from benchmarks.simulation import reports, scheduler_for, simulate
from orchestrator import Float, SearchCV
from orchestrator.evaluation.cache import Cache
from orchestrator.scheduling.batching import Costs, Request

COSTS = Costs(report=0.003, batch=0.012)


def run(search, workers, seconds_of):
    tasks = []

    def noted(task):
        tasks.append(task)
        return seconds_of(task)

    scheduler = scheduler_for(search.set_params(refit=False))
    busy, _ = simulate(scheduler, workers, noted, COSTS, clock=lambda: 0.0)
    fits = [(candidate.trial, task.fold) for task in tasks for candidate in task.candidates]
    assert len(fits) == len(set(fits)) == scheduler.outcomes()[0].result.folds.num_rows
    return busy, tasks


@pytest.mark.parametrize(("workers", "candidates", "seconds"), [(2, 9, 1), (2, 3000, 0.002), (200, 4000, 1)])
def test_workers_stay_busy_to_the_end(workers, candidates, seconds):
    rng = np.random.default_rng(0)
    search = SearchCV(DummyRegressor(), {"constant": range(candidates)})
    busy, _ = run(search, workers, lambda task: seconds * rng.uniform(0.5, 1.5))
    assert busy > 0.9


def test_candidates_that_share_a_fit_stay_together_however_many_workers_there_are():
    search = SearchCV(RandomForestRegressor(), {"n_estimators": [10, 20, 30], "max_depth": [2, 3]})
    _, tasks = run(search, 50, lambda task: 1)
    assert [len(task.candidates) for task in tasks] == [3] * 10


def test_candidates_that_share_a_kernel_are_divided_only_when_workers_would_idle():
    search = SearchCV(SVR(), {"C": [1, 2, 3, 4], "gamma": [0.1, 1]})
    assert {len(task.candidates) for task in run(search, 1, lambda task: len(task.candidates))[1]} == {4}
    assert {len(task.candidates) for task in run(search, 40, lambda task: len(task.candidates))[1]} == {1}


def test_a_batch_follows_one_fitted_prefix():
    model = make_pipeline(StandardScaler(), DummyRegressor())
    scheduler = scheduler_for(SearchCV(model, {"dummyregressor__constant": range(20)}))
    assert [task.fold for task in scheduler.take(Request(COSTS, n_workers=2)).batch.tasks[:20]] == [0] * 20


def test_a_window_spreads_single_folds_over_more_workers_than_candidates():
    search = SearchCV(DummyRegressor(), {"constant": Float(0, 1)}, searcher="random", race=True, n_trials=40)
    assert run(search, 16, lambda task: 1)[0] > 0.8


def test_the_winner_is_chosen_once_on_the_callers_thread():
    def choose(results):
        threads.append(threading.current_thread())
        return 0

    def work():
        while running := scheduler.take(Request(COSTS)):
            for _, report in reports(running.batch, lambda task: 0.01):
                scheduler.deliver(running, report)

    threads = []
    scheduler = scheduler_for(SearchCV(DummyRegressor(), {"constant": [1, 2]}, refit=choose))
    worker = threading.Thread(target=work)
    worker.start()
    worker.join()
    assert scheduler.awaits_caller
    scheduler.choose_winners()
    scheduler.choose_winners()
    assert threads == [threading.current_thread()]
    assert not scheduler.awaits_caller


def test_the_cache_drops_what_was_used_longest_ago():
    cache = Cache(max_bytes=2500)
    for key in "abac":
        cache.memo(key, lambda: np.zeros(1000, dtype=np.uint8))
    cache.put("too large", np.zeros(1000))
    assert [cache.get(key) is not None for key in ("a", "b", "c", "too large")] == [True, False, True, False]
