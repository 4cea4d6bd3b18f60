"""Nested CV, curves, sweeps and the report, against the scikit-learn code that each replaces."""

import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from joblib import cpu_count
from sklearn import model_selection
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import orchestrator
from benchmarks import workloads
from benchmarks.scale import ONE_FOLD, Trivial
from benchmarks.timing import cold_and_warm


def compare(title, theirs, ours, repeats=3, jobs=(1, -1)):
    """`theirs(n_jobs)` and `ours()` both give the scores to compare."""
    peers = [cold_and_warm(lambda n=n: partial(theirs, n), repeats, 1) for n in jobs]
    mine = cold_and_warm(lambda: ours, repeats, 1)
    best = np.min([peer.seconds for peer in peers], axis=0)
    cells = [
        f"{kind} {peer:.2f} s against our {own:.2f} s, {peer / own:.1f}x"
        for kind, peer, own in zip(("cold", "warm"), best, mine.seconds, strict=True)
    ]
    difference = np.abs(np.subtract(mine.answer, peers[0].answer)).max()
    print(f"{title}: {'; '.join(cells)}; results within {difference:.0e}", flush=True)


def nested():
    work = workloads.pls(False)
    inner, outer = (model_selection.KFold(5, shuffle=True, random_state=seed) for seed in (0, 1))
    arguments, settings = (work.estimator, work.grid), {"cv": inner, "scoring": work.scoring}

    def theirs(n_jobs):
        search = model_selection.GridSearchCV(*arguments, n_jobs=n_jobs, **settings)
        return model_selection.cross_val_predict(search, work.X, work.y, cv=outer)

    def ours():
        result = orchestrator.nested_cv(
            orchestrator.SearchCV(*arguments, **settings), work.X, work.y, cv=outer
        )
        return result.predictions.sort_by("row")["predicted"].to_numpy()

    compare("Nested CV, solubility", theirs, ours)


def validation_curve():
    work = workloads.ames(False)
    ((name, values),) = work.grid.items()
    values, settings = values[::3], {"cv": work.cv}

    def theirs(n_jobs):
        curve = {"param_name": name, "param_range": values, "n_jobs": n_jobs}
        scores = model_selection.validation_curve(work.estimator, work.X, work.y, **curve, **settings)[1]
        return scores.mean(axis=1)

    def ours():
        curves = orchestrator.validation_curves(work.estimator, {name: values}, work.X, work.y, **settings)
        return curves.table["mean_test_score"].to_numpy()

    compare("Validation curve, Ames", theirs, ours, repeats=1, jobs=(-1,))


def eight_models(fine):
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    columns = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        (
            OneHotEncoder(handle_unknown="ignore", sparse_output=False),
            make_column_selector(dtype_exclude="number"),
        ),
    )
    sizes = [50, 100, 150, 200, 250] if fine else [25, 50, 100]
    trees = {"n_estimators": sizes, "min_samples_leaf": [2, 8]}
    penalties = [0.01, 0.03, 0.1, 0.3, 1, 3, 10] if fine else [0.01, 0.1, 1, 10]
    neighbours = [5, 10, 15, 25, 35, 45, 65] if fine else [5, 15, 45]
    machines = {"C": [0.1, 0.3, 1, 3, 10] if fine else [0.3, 1, 3], "gamma": [0.01, 0.1]}
    models = {
        "logistic": (LogisticRegression(), {"C": penalties}),
        "ridge": (RidgeClassifier(), {"alpha": [10 * each for each in penalties]}),
        "neighbours": (
            KNeighborsClassifier(),
            {"n_neighbors": neighbours, "weights": ["uniform", "distance"]},
        ),
        "svm": (SVC(), machines),
        "tree": (DecisionTreeClassifier(random_state=0), {"max_depth": [3, 5, 8, 12]}),
        "forest": (RandomForestClassifier(random_state=0), trees),
        "extra trees": (ExtraTreesClassifier(random_state=0), trees),
        "boosting": (
            HistGradientBoostingClassifier(random_state=0),
            {"max_iter": sizes, "learning_rate": [0.05, 0.2]},
        ),
    }
    return {
        name: (
            Pipeline([("columns", columns), ("model", model)]),
            {f"model__{k}": v for k, v in grid.items()},
        )
        for name, (model, grid) in models.items()
    }


def sweep(fine=False):
    frame, models = workloads.table("modeldata", "credit_data"), eight_models(fine)
    X, y = frame.drop(columns="Status"), frame["Status"]
    settings = {"cv": workloads.folds(), "scoring": "roc_auc"}

    def theirs(n_jobs):
        searches = (
            model_selection.GridSearchCV(*each, n_jobs=n_jobs, **settings) for each in models.values()
        )
        return [search.fit(X, y).best_score_ for search in searches]

    def ours():
        result = orchestrator.sweep(
            {k: orchestrator.SearchCV(*v) for k, v in models.items()}, X, y, **settings
        )
        return [result.searches[name].best_score_ for name in models]

    compare(f"Sweep of 8 models, {'fine' if fine else 'coarse'} grids", theirs, ours, repeats=1, jobs=(-1,))


def small_searches():
    X, y = workloads.numeric("modeldata", "credit_data", "Status")
    space = {"min_samples_leaf": [1, 3, 9]}
    searches = {
        str(n): orchestrator.SearchCV(DecisionTreeClassifier(random_state=n), space) for n in range(200)
    }
    started = time.time()
    result = orchestrator.sweep(searches, X, y, backend="ray")
    ended = time.time()
    folds = [search.result_.folds.to_pandas() for search in result.searches.values()]
    refits = sum(search.refit_time_ for search in result.searches.values())
    busy = (sum((each.finished - each.started).sum() for each in folds) + refits) / cpu_count()
    span = max(each.finished.max() for each in folds) - min(each.started.min() for each in folds)
    print(
        f"200 small searches: {busy / span:.0%} busy from the first fit to the last ({span:.1f} s), ", end=""
    )
    print(f"{busy / (ended - started):.0%} of the whole call with Ray's start; untuned fits count as idle")


def report():
    search = orchestrator.SearchCV(
        Trivial(), {"a": orchestrator.Float(0, 1)}, searcher="random", n_trials=10_000
    )
    search.set_params(cv=ONE_FOLD * 5, scoring=lambda model, X, y: np.sin(9 * model.a), backend="inline")
    search.fit(np.zeros((10, 1)), np.zeros(10))
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        search.report(path := Path(folder) / "report.html")
        seconds, size = time.perf_counter() - started, path.stat().st_size
    print(f"Report of 10,000 trials: {seconds:.1f} s, {size / 1e6:.1f} MB")


if __name__ == "__main__":
    for name in ("SearchCV", "nested_cv", "validation_curves", "sweep"):
        getattr(orchestrator, name)  # Imports are not what is timed.
    for benchmark in (nested, validation_curve, sweep, lambda: sweep(fine=True), report, small_searches):
        benchmark()
