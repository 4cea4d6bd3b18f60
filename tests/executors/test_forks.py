"""Short jobs under `auto`. Each scenario has a new process, with no Ray and no threads of other tests."""

import os
import signal
import sys
import threading
import time
import warnings

import numpy as np
import psutil
import pytest
from joblib import Parallel, cpu_count, delayed, parallel_config
from lightgbm import LGBMClassifier
from sklearn import config_context
from sklearn.datasets import make_classification
from sklearn.ensemble import BaggingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.random_projection import GaussianRandomProjection
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_info
from xgboost import XGBClassifier

import orchestrator
from orchestrator import Int, SearchCV, nested_cv
from orchestrator.executors import crew, forks
from orchestrator.executors.libraries import is_stock
from tests.faults.support import expect, outcome, play, playing, say, wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux" or cpu_count() < 2, reason="forks need Linux's cores")

X, y = make_classification(5000, 6, n_informative=4, random_state=0)
TREE, GRID = DecisionTreeClassifier(random_state=0), {"min_samples_leaf": [1, 3, 9, 27]}
ENDLESS = {"random_state": range(5000)}


def pids(search):
    return set(search.result_.folds["pid"].to_pylist())


def children():
    return psutil.Process().children()


def accuracy(y, predicted):
    return np.mean(y == predicted)


def same_results():
    warnings.simplefilter("error")
    crew._PAYS["none"] = 1000
    threads = threadpool_info()
    search = SearchCV(TREE, GRID).fit(X, y)
    assert len(pids(search) - {os.getpid()}) > 1
    expected = GridSearchCV(TREE, GRID).fit(X, y)
    assert np.array_equal(search.cv_results_["mean_test_score"], expected.cv_results_["mean_test_score"])
    assert np.array_equal(search.predict(X), expected.predict(X))

    def raced(backend):
        space = {"max_depth": Int(1, 9), "max_features": Int(1, 6)}
        return SearchCV(TREE, space, searcher="tpe", n_trials=14, random_state=0, backend=backend).fit(X, y)

    assert outcome(raced("auto").result_) == outcome(raced("inline").result_)
    inner = SearchCV(TREE, {"max_depth": [2, 4]}, cv=2)
    forked, inline = (nested_cv(inner, X, y, cv=3, backend=backend) for backend in ("auto", "inline"))
    assert forked.predictions == inline.predictions

    with pytest.warns(Warning, match="failed to converge"):
        SearchCV(LogisticRegression(max_iter=1), {"C": [1, 2]}, refit=False).fit(X, y)
    with pytest.raises(ValueError, match="max_depth"):
        SearchCV(TREE, {"max_depth": [1, -1]}, error_score="raise").fit(X, y)
    assert SearchCV(TREE, ENDLESS, time_budget=0.5).fit(X, y).result_.stop_reason == "time_budget"
    assert (children(), threadpool_info(), "ray" in sys.modules) == ([], threads, False)


def test_forks_give_the_same_results_warnings_and_errors_and_leave_nothing_behind():
    play(same_results)


def lived_in_process():
    crew._PAYS["none"] = 1000

    def forked(search):
        assert search.fit(X, y).result_.about.backend == "forks"
        return search

    LGBMClassifier(n_estimators=2, n_jobs=2, verbose=-1).fit(X, y)
    for threads in ({"num_threads": 2}, {"n_jobs": np.int64(2)}):
        forked(SearchCV(LGBMClassifier(n_estimators=2, verbose=-1, **threads), {"max_depth": [2, 3]}))

    def scores(**settings):
        search = orchestrator.GridSearchCV(DecisionTreeClassifier(), {"max_features": [1, 1]}, **settings)
        search = search.fit(X, y) if settings else forked(search)
        return [*search.cv_results_["mean_test_score"], search.best_estimator_.get_n_leaves()]

    np.random.seed(0)
    first, second = scores(), scores()
    np.random.seed(0)
    assert scores(n_jobs=1) == first != second
    assert first[0] != first[1]

    def projected(n_jobs):
        np.random.seed(0)
        model = make_pipeline(GaussianRandomProjection(2), TREE)
        search = SearchCV(model, {"decisiontreeclassifier__max_depth": [1, 2, 3]}, cv=3, n_jobs=n_jobs)
        return list(search.fit(X, y).cv_results_["mean_test_score"])

    assert projected(None) == projected(1)

    with parallel_config("loky", n_jobs=2), warnings.catch_warnings(action="error"):
        Parallel()(delayed(abs)(n) for n in range(2))
        forked(SearchCV(BaggingClassifier(TREE, 2), {"max_samples": [9, 99]}, refit=False))


def many_forks_and_a_signal():
    crew._PAYS["none"], forks._PRICE = 1000, 0
    heard, tell = os.pipe()
    signal.signal(signal.SIGUSR1, lambda *_: os.write(tell, b"!"))
    report, descriptors = forks._Fork.report, []

    def report_and_look(fork):
        made = report(fork)
        os.kill(fork.process.pid, signal.SIGUSR1)
        descriptors.append(psutil.Process().num_fds())
        return made

    forks._Fork.report = report_and_look
    inner = SearchCV(TREE, {"max_depth": [1, 2, 3], "max_features": [1, 2, 3]}, cv=2, target_score=0.1)
    nested_cv(inner, X, y, cv=20)
    assert max(descriptors) - min(descriptors) < 10 + 5 * cpu_count()
    os.close(tell)
    assert os.read(heard, 1) == b""


def used_caller():
    lived_in_process()
    many_forks_and_a_signal()


def test_forks_bear_the_callers_openmp_threads_global_seed_joblib_pool_and_handlers():
    play(used_caller, env={**os.environ, "OMP_NUM_THREADS": "2"})


def no_forks():
    crew._PAYS["none"] = 1000
    step = make_pipeline(FunctionTransformer(), TREE)
    for search in (
        SearchCV(TREE, GRID, scoring=make_scorer(accuracy), cv=3),
        SearchCV(step, {"functiontransformer__func": [lambda X: X, lambda X: -X]}, cv=3),
        SearchCV(TREE, GRID, n_jobs=1, cv=3),
        SearchCV(TREE, GRID, backend="inline", cv=3),
    ):
        assert pids(search.fit(X, y)) == {os.getpid()}
    scaled, depths = make_pipeline(StandardScaler(), TREE), {"decisiontreeclassifier__max_depth": [1, 2]}
    with config_context(transform_output="polars"):
        assert SearchCV(scaled, depths).fit(X, y).result_.about.backend == "inline"
    with pytest.MonkeyPatch.context() as patch:
        memory = psutil.virtual_memory()._replace(available=4 * X.nbytes)
        patch.setattr(psutil, "virtual_memory", lambda: memory)
        assert pids(SearchCV(scaled, depths).fit(X, y)) == {os.getpid()}
    done = threading.Event()
    threading.Thread(target=done.wait).start()
    try:
        assert pids(SearchCV(TREE, GRID, cv=3).fit(X, y)) == {os.getpid()}
    finally:
        done.set()


def test_own_code_or_threads_polars_and_data_that_fills_the_memory_are_never_forked():
    play(no_forks)


def test_neither_is_a_gpu_or_a_search_inside_the_search():
    assert is_stock([make_pipeline(FunctionTransformer(np.log1p), XGBClassifier()), {"device": "cpu"}])
    assert is_stock({"columns": ["gpu_temperature"]})
    assert not is_stock(StandardScaler().set_output(transform="polars"))
    for value in (XGBClassifier(device="cuda:0"), {"model__device_type": "gpu"}, SearchCV(TREE, GRID)):
        assert not is_stock(value)


def lose_a_fork(how):
    def strike():
        wait_until(children)
        time.sleep(0.1)
        children()[0].send_signal(signal.Signals[how])

    threading.Thread(target=strike, daemon=True).start()
    space = {"random_state": range(8)}
    search = SearchCV(TREE, space).fit(X, y)
    assert search.result_.about.backend == "ray"
    assert outcome(search.result_) == outcome(SearchCV(TREE, space, backend="inline").fit(X, y).result_)


@pytest.mark.parametrize("how", ["SIGKILL", "SIGSTOP"])
def test_ray_finishes_the_job_of_a_fork_that_dies_or_stalls(how):
    play(lose_a_fork, how)


def long_job():
    crew._WATCHED = 0.3
    search = SearchCV(TREE, ENDLESS, refit=False)

    def interrupt_once_only_rays_keeper_is_left():
        wait_until(lambda: len(children()) > 2)
        wait_until(lambda: len(children()) == 1)
        time.sleep(1.5)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt_once_only_rays_keeper_is_left, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        search.fit(X, y)
    folds = search.result_.folds.to_pandas()
    assert search.result_.about.backend == "ray"
    assert folds["pid"].nunique() > cpu_count()
    assert not folds.duplicated(["trial", "fold"]).any()


def test_ray_takes_a_long_job_over_from_the_forks():
    play(long_job)


def until_stopped():
    crew._PAYS["none"] = 10**6
    search = SearchCV(TREE, ENDLESS)
    with pytest.raises(KeyboardInterrupt):
        search.fit(X, y)
    assert search.result_.counts["complete"] > 0
    assert not children()
    say("stopped")


@pytest.mark.parametrize("how", ["Ctrl-C", "kill"])
def test_forks_end_with_their_caller(how):
    with playing(until_stopped) as process:
        caller = psutil.Process(process.pid)
        wait_until(lambda: sum(fork.cpu_times().user for fork in caller.children()) > 1.5)
        forked = caller.children()
        if how == "Ctrl-C":
            os.killpg(process.pid, signal.SIGINT)
            expect(process, "stopped")
        else:
            process.kill()
        wait_until(lambda: not any(map(is_alive, forked)), 5)


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
