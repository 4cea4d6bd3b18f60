"""Each way of running a grid. A contender imports what it needs, untimed, and returns the call to time.

Every call refits the winner and gives each candidate's mean score. Nobody starts a worker before the first.
"""

import tempfile

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, ParameterGrid, cross_val_score

import orchestrator


def _mean_scores(kind, work, estimator=None, **settings):
    estimator = work.estimator if estimator is None else estimator
    search = kind(estimator, work.grid, cv=work.cv, scoring=work.scoring, **settings)
    return search.fit(work.X, work.y).cv_results_["mean_test_score"]


def scikit_learn(work, n_jobs, memory=False):
    def run():
        with tempfile.TemporaryDirectory() as folder:
            estimator = clone(work.estimator).set_params(memory=folder) if memory else None
            return _mean_scores(GridSearchCV, work, estimator, n_jobs=n_jobs)

    return run


def dask_ml(work):
    from dask_ml.model_selection import GridSearchCV as DaskSearch

    work = work._replace(cv=list(work.cv.split(work.X)))
    return lambda: _mean_scores(DaskSearch, work, iid=False)


def ours(work, backend="auto"):
    return lambda: _mean_scores(orchestrator.SearchCV, work, backend=backend)


def plain_tune(work, reuse_actors):
    """A trial per candidate, as Tune's documentation has it, on the same guarded Ray as ours."""
    from ray import tune

    from orchestrator.executors.tune.connection import connected
    from orchestrator.executors.tune.experiment import quiet_tune

    candidates = list(ParameterGrid(work.grid))

    def objective(config, work):
        model = clone(work.estimator).set_params(**candidates[config["number"]])
        return {"score": cross_val_score(model, work.X, work.y, cv=work.cv, scoring=work.scoring).mean()}

    def run():
        with connected(orchestrator.Ray()), quiet_tune(), tempfile.TemporaryDirectory() as folder:
            trials = tune.Tuner(
                tune.with_parameters(objective, work=work),
                param_space={"number": tune.grid_search(range(len(candidates)))},
                tune_config=tune.TuneConfig(reuse_actors=reuse_actors),
                run_config=tune.RunConfig(storage_path=folder, verbose=0),
            ).fit()
            scores = [t.metrics["score"] for t in sorted(trials, key=lambda t: t.config["number"])]
        clone(work.estimator).set_params(**candidates[np.argmax(scores)]).fit(work.X, work.y)
        return scores

    return run


PEERS = {
    "scikit-learn, 1 job": lambda work: scikit_learn(work, 1),
    "scikit-learn, all cores": lambda work: scikit_learn(work, -1),
    "scikit-learn, 1 job, memory": lambda work: scikit_learn(work, 1, memory=True),
    "scikit-learn, all cores, memory": lambda work: scikit_learn(work, -1, memory=True),
    "dask-ml": dask_ml,
}
TUNE = {
    "Tune, reused actors": lambda work: plain_tune(work, True),
    "Tune, default": lambda work: plain_tune(work, False),
}
OURS = {"ours": ours, "ours, on Tune": lambda work: ours(work, "ray")}
