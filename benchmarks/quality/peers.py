"""The tuners that we are compared with, each as its documentation has it, with all cores.

A peer takes a task, a seed and a number of trials, and returns (seconds, CV score, parameters) per trial.
"""

import sys
import time
import warnings
from datetime import datetime

import numpy as np
import optuna
from bayes_opt import BayesianOptimization
from joblib.externals.loky import get_reusable_executor
from optuna.distributions import FloatDistribution, IntDistribution
from optuna_integration import OptunaSearchCV
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.model_selection import HalvingRandomSearchCV, RandomizedSearchCV, cross_val_score

from benchmarks.quality.tasks import load

#: FLAML asks which end of a range is cheap. For these it is the low one.
_COSTLY = ("n_estimators", "num_leaves", "max_depth")


def cv_score(task, params):
    model = task.with_params(params)
    return cross_val_score(model, task.X, task.y, cv=task.splits, scoring=task.scoring, n_jobs=-1).mean()


class Objective:
    """Cross-validates parameters, and keeps the trajectory."""

    def __init__(self, task):
        self.task, self.steps, self.started = task, [], time.perf_counter()

    def __call__(self, params):
        score = cv_score(self.task, params)
        self.steps.append((time.perf_counter() - self.started, score, dict(params)))
        return score


def _distributions(space):
    return {
        name: (IntDistribution if each.integer else FloatDistribution)(each.low, each.high, log=each.log)
        for name, each in space.items()
    }


def optuna_tpe(task, seed, trials):
    objective, study = Objective(task), _study(seed)
    for _ in range(trials):
        trial = study.ask(_distributions(task.space))
        study.tell(trial, objective(trial.params))
    return objective.steps


def _study(seed):
    return optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))


def _shared(task, seed):
    return {"cv": task.splits, "scoring": task.scoring, "n_jobs": -1, "random_state": seed, "refit": False}


def optuna_search_cv(task, seed, trials):
    started = datetime.now()
    search = OptunaSearchCV(task.model, _distributions(task.space), n_trials=trials, **_shared(task, seed))
    done = [trial for trial in search.fit(task.X, task.y).trials_ if trial.value is not None]
    return [((t.datetime_complete - started).total_seconds(), t.value, t.params) for t in done]


class Sampled:
    """One of our ranges, as the distribution that scikit-learn draws from."""

    def __init__(self, dimension):
        self.dimension = dimension

    def rvs(self, random_state):
        return self.dimension.at(random_state.random())


def _timed(kind, task, seed, **settings):
    space, started = {name: Sampled(each) for name, each in task.space.items()}, time.perf_counter()
    search = kind(task.model, space, **settings, **_shared(task, seed)).fit(task.X, task.y)
    return search, time.perf_counter() - started


def randomized(task, seed, trials):
    """It keeps no clock, so its time is shared out among the candidates by what their fits took."""
    search, seconds = _timed(RandomizedSearchCV, task, seed, n_iter=trials)
    results = search.cv_results_
    spent = np.cumsum(results["mean_fit_time"] + results["mean_score_time"])
    return list(zip(seconds * spent / spent[-1], results["mean_test_score"], results["params"], strict=True))


def halving(task, seed, trials):
    """Its scores are on subsamples, so its winner is scored again on the full folds, off the clock."""
    search, seconds = _timed(HalvingRandomSearchCV, task, seed, n_candidates=trials, min_resources="exhaust")
    return [(seconds, cv_score(task, search.best_params_), search.best_params_)]


def flaml(task, seed, trials):
    from flaml import BlendSearch, tune

    kinds = [[tune.uniform, tune.loguniform], [tune.randint, tune.lograndint]]
    space = {name: kinds[d.integer][d.log](d.low, d.high + d.integer) for name, d in task.space.items()}
    cheap = {name: task.space[name].low for name in _COSTLY if name in space}
    aim, objective = {"metric": "score", "mode": "max"}, Objective(task)
    searcher = BlendSearch(space=space, low_cost_partial_config=cheap, num_samples=trials, seed=seed, **aim)
    tune.run(
        lambda params: {"score": objective(params)}, search_alg=searcher, num_samples=trials, verbose=0, **aim
    )
    return objective.steps


def bayesian_optimization(task, seed, trials):
    """It has no log scale, so it searches the unit cube, which is mapped onto the space."""
    objective = Objective(task)

    def at(**positions):
        return objective({name: task.space[name].at(float(value)) for name, value in positions.items()})

    cube = dict.fromkeys(task.space, (0, 1))
    BayesianOptimization(at, cube, random_state=seed, verbose=0).maximize(init_points=5, n_iter=trials - 5)
    return objective.steps


PEERS = {
    "Optuna": optuna_tpe,
    "FLAML": flaml,
    "RandomizedSearchCV": randomized,
    "HalvingRandomSearchCV": halving,
    "OptunaSearchCV": optuna_search_cv,
    "bayesian-optimization": bayesian_optimization,
}


def set_up():
    """Prepare the process in which all peers run. FLAML is to behave as it does without Ray installed."""
    sys.modules["ray"] = None
    warnings.simplefilter("ignore")
    optuna.logging.set_verbosity(optuna.logging.ERROR)


def run(peer, name, seed, trials):
    """One run, on a pool of workers that has already loaded the model's code."""
    task = load(name)
    cv_score(task, {name: each.at(0) for name, each in task.space.items()})
    return PEERS[peer](task, seed, trials)


def shut_down():
    get_reusable_executor().shutdown()
