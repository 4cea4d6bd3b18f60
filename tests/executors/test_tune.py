"""What Ray Tune itself sees of a search."""

import json
import os
import pickle
import time
from collections import Counter

import numpy as np
import pandas as pd
import pytest
import ray
from joblib import cpu_count
from ray import tune
from ray.tune.logger import CSVLoggerCallback, JsonLoggerCallback
from sklearn.datasets import load_diabetes
from sklearn.ensemble import RandomForestRegressor
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import Ridge

from orchestrator import Float, Ray, SearchCV, nested_cv
from tests.estimators import X_TINY, Y_TINY, Bowl
from tests.faults.support import Faulty, outcome, pids, statuses, wait_until

pytestmark = pytest.mark.ray
RANGES = {"a": Float(0, 1), "b": Float(0, 1)}


class Recorder(tune.Callback):
    def __init__(self):
        self.events, self.results = Counter(), []

    def on_trial_start(self, iteration, trials, trial, **info):
        self.events["start"] += 1

    def on_trial_result(self, iteration, trials, trial, result, **info):
        self.events["result"] += 1

    def on_trial_complete(self, iteration, trials, trial, **info):
        self.results.append((trial.config, trial.last_result))

    def on_experiment_end(self, trials, **info):
        self.events["at the end"] = len(trials)

    def by_candidate(self):
        return sorted(self.results, key=lambda pair: pair[1]["candidate"])


@pytest.fixture
def grids(monkeypatch):
    """What each `Tuner.fit` returns."""
    found, fit = [], tune.Tuner.fit
    monkeypatch.setattr(tune.Tuner, "fit", lambda self: found.append(fit(self)))
    return found


def test_each_slow_candidate_is_a_trial_with_its_parameters_and_score_on_a_reused_worker(grids):
    cores = min(cpu_count(), 4)
    search = SearchCV(Bowl(pause=0.25), {"a": range(4 * cores)}, backend="ray", n_jobs=cores)
    assert len(pids(search.fit(X_TINY, Y_TINY)) - {os.getpid()}) == cores
    (grid,) = grids
    trials = [trial for trial in grid if trial.config and "training_iteration" in trial.metrics]
    scored = {
        trial.config["a"]: trial.metrics["mean_test_score"]
        for trial in trials
        if trial.metrics["n_folds"] == 5
    }
    assert scored == pytest.approx(dict(enumerate(search.result_.scores)))
    # Only the last candidates have their folds split up, to keep all workers busy.
    assert [trial.config["a"] for trial in trials if trial.config["a"] < 2 * cores] == list(range(2 * cores))


def test_candidates_that_share_a_fit_share_a_trial(grids):
    X, y = load_diabetes(return_X_y=True)
    space = {"n_estimators": [2, 4], "max_depth": [2]}
    SearchCV(RandomForestRegressor(), space, backend="ray", n_jobs=1).fit(X, y)
    assert [trial.config for trial in grids[0] if trial.config] == [{"n_estimators": (2, 4), "max_depth": 2}]


def test_with_callbacks_each_candidate_of_a_race_is_exactly_one_trial(tmp_path):
    recorder = Recorder()
    search = SearchCV(Bowl(), RANGES, searcher="tpe", n_trials=20, random_state=0, backend="inline")
    expected = search.fit(X_TINY, Y_TINY).result_
    result = (
        search.set_params(backend=Ray(callbacks=[recorder], log_dir=tmp_path)).fit(X_TINY, Y_TINY).result_
    )
    assert outcome(result) == outcome(expected)
    assert recorder.events == {"start": 20, "result": 20, "at the end": 20}
    configs, results = zip(*recorder.by_candidate(), strict=True)
    assert list(configs) == result.params
    np.testing.assert_allclose([each["mean_test_score"] for each in results], result.scores)
    assert [each["status"] for each in results] == result.trials["status"].to_pylist()
    assert max(each["n_folds"] for each in results if each["status"] == "pruned") < 5


def test_tunes_own_loggers_record_each_candidate_once(tmp_path):
    X, y = load_diabetes(return_X_y=True)
    backend = Ray(callbacks=[CSVLoggerCallback(), JsonLoggerCallback()], log_dir=tmp_path)
    search = SearchCV(Ridge(), {"alpha": np.array([0.1, 1, -1])}, scoring=["r2", "neg_max_error"], refit="r2")
    with pytest.warns(FitFailedWarning):
        search.set_params(backend=backend).fit(X, y)
    rows = pd.concat(map(pd.read_csv, tmp_path.glob("*/*/progress.csv"))).sort_values("candidate")
    assert rows["param_alpha"].tolist() == [0.1, 1, -1]
    assert rows["status"].tolist() == ["complete", "complete", "failed"]
    np.testing.assert_allclose(rows["mean_test_score"], search.cv_results_["mean_test_r2"])
    np.testing.assert_allclose(rows["mean_test_neg_max_error"], search.cv_results_["mean_test_neg_max_error"])
    logged = [json.loads(path.read_text()) for path in tmp_path.glob("*/*/params.json")]
    assert sorted(each["alpha"] for each in logged) == [-1, 0.1, 1]


def test_the_callbacks_of_a_nested_search_hear_of_every_inner_candidate(tmp_path):
    recorder = Recorder()
    search = SearchCV(
        Bowl(), {"tag": [{0: 1}, (1, 2)]}, cv=2, backend=Ray(callbacks=[recorder], log_dir=tmp_path)
    )
    nested_cv(search, X_TINY, Y_TINY, cv=2)
    assert Counter(config["tag"] for config, _ in recorder.results) == {"{0: 1}": 3, (1, 2): 3}


def test_an_error_in_a_callback_ends_the_search_with_its_results_kept(tmp_path):
    class Broken(tune.Callback):
        def on_trial_complete(self, **info):
            raise KeyError("mine")

    search = SearchCV(Bowl(), {"a": range(50)}, backend=Ray(callbacks=[Broken()], log_dir=tmp_path))
    with pytest.raises(KeyError, match="mine"):
        search.fit(X_TINY, Y_TINY)
    assert search.result_.counts["complete"] > 0


def test_an_error_in_the_last_callback_is_a_warning(tmp_path):
    class Broken(tune.Callback):
        def on_experiment_end(self, **info):
            raise KeyError("upload")

    search = SearchCV(Bowl(), {"a": [0.3]}, backend=Ray(callbacks=[Broken()], log_dir=tmp_path))
    with pytest.warns(RuntimeWarning, match="upload"):
        assert search.fit(X_TINY, Y_TINY).best_estimator_.a == 0.3


def test_a_slow_callback_makes_no_quick_fit_time_out(tmp_path):
    class Slow(tune.Callback):
        def on_trial_complete(self, **info):
            time.sleep(1.5)

    backend = Ray(callbacks=[Slow()], log_dir=tmp_path)
    search = SearchCV(Bowl(pause=0.2), {"a": range(6)}, cv=3, fit_timeout=1, backend=backend)
    assert statuses(search.fit(X_TINY, Y_TINY)) == ["complete"] * 6


def test_candidates_that_crash_or_time_out_are_logged_once_too(tmp_path):
    backend = Ray(callbacks=[CSVLoggerCallback()], log_dir=tmp_path)
    search = SearchCV(Faulty(), {"tag": [None, "spin", "os._exit"]}, cv=2, fit_timeout=1, backend=backend)
    with pytest.warns(FitFailedWarning):
        search.fit(X_TINY, Y_TINY)
    logs = [path for path in tmp_path.glob("*/*/progress.csv") if path.stat().st_size]
    rows = pd.concat(map(pd.read_csv, logs)).sort_values("candidate")
    assert rows["status"].tolist() == ["complete", "timeout", "failed"]


@pytest.fixture(scope="module")
def logged_search(tmp_path_factory):
    backend = Ray(callbacks=[CSVLoggerCallback()], log_dir=tmp_path_factory.mktemp("logs"))
    return SearchCV(Bowl(), {"a": [0.3, 1]}, backend=backend).fit(X_TINY, Y_TINY)


def test_a_search_with_a_logger_can_be_pickled(logged_search):
    copy = pickle.loads(pickle.dumps(logged_search))
    assert (copy.best_estimator_.a, list(map(type, copy.backend.callbacks))) == (0.3, [CSVLoggerCallback])


def test_the_logs_have_a_folder_only_for_each_candidate(logged_search):
    assert sum(path.is_dir() for path in logged_search.backend.log_dir.glob("*/*")) == 2


def test_every_cpu_is_given_back_while_the_caller_refits():
    class Patient(Bowl):
        def fit(self, X, y):
            if len(X) == len(X_TINY):
                wait_until(lambda: ray.available_resources().get("CPU") == ray.cluster_resources()["CPU"], 30)
            return super().fit(X, y)

    assert SearchCV(Patient(), {"a": [0.3, 1]}, backend="ray").fit(X_TINY, Y_TINY).best_estimator_.a == 0.3


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"callbacks": [print]}, "ray.tune.Callback"),
        ({"gpus_per_trial": 1.5}, "whole number, not 1.5"),
        ({"log_dir": "logs"}, "needs one of them in callbacks"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Ray(**settings)
