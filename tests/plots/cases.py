"""Results built by hand, and a figure of each kind."""

from itertools import product

import numpy as np
import pandas as pd
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.preprocessing import StandardScaler

from orchestrator import plots
from orchestrator.results.parameters import axes_of
from orchestrator.results.records import FoldResult, SearchMetadata, TrialOutcome
from orchestrator.results.result import Result
from searchers import Float, Space

SEARCH_PLOTS = ("history", "landscape", "slices", "parallel", "importance", "timeline", "race", "gp")
LONG = "preprocessor__numeric_pipeline__polynomial_features__interaction_degree"
JAPANESE = "正則化の強さ（とても長いパラメータの名前です）"  # noqa: RUF001


def result_of(params, scores, status=None, *, noise=0.0, folds=3, **about):
    """A failed candidate has one record, and a pruned one two; two workers take turns."""
    rng, status = np.random.default_rng(0), status or ["complete"] * len(params)
    order = about.get("race_order", range(folds))
    records, outcomes, clocks = [], [], [1e9, 1e9 + 0.1]
    for trial, (score, state) in enumerate(zip(scores, status, strict=True)):
        ran, worker = {"complete": folds, "pruned": 2}.get(state, 1), int(clocks[1] < clocks[0])
        error = {"failed": "ValueError: bad\nTraceback: here", "timeout": "Timed out"}.get(state)
        for fold in order[:ran]:
            test = {} if error else {"score": score + noise * rng.normal()}
            start, clocks[worker] = clocks[worker], clocks[worker] + 0.05 + rng.random() / 5
            where = {
                "node": "laptop",
                "pid": 100 + worker,
                "started": start,
                "finished": clocks[worker] - 0.02,
            }
            records.append(
                FoldResult(trial, fold, state if error else "complete", test, {}, 0.1, 0, error, **where)
            )
        outcomes.append(TrialOutcome(trial, state, ran))
    facts = {"estimator": "SVC()", "searcher": "tpe", "cv": "KFold(3)", "n_samples": 150, "axes": {}}
    facts |= {"metric_label": "accuracy", "stop_reason": "n_trials", "elapsed": max(clocks) - 1e9}
    return Result(SearchMetadata(n_splits=folds, **facts | about), params, outcomes, records)


def named(figure, name):
    """The figure's traces of that name."""
    return [trace for trace in figure.data if trace.name == name]


def grid(**values):
    return [dict(zip(values, point, strict=True)) for point in product(*values.values())]


def bowl(count, names=("C", "gamma"), **about):
    """Random points on log axes, of which the first matters most; some fail, and poor ones are pruned."""
    rng = np.random.default_rng(1)
    logs = rng.uniform(-3, 2, (count, len(names)))
    gains = 0.4 + 0.55 * np.exp(-((logs + 0.5) ** 2) @ (0.5 / (1 + 5 * np.arange(len(names)))))
    draws = rng.random(count)
    status = np.select(
        [draws < 0.04, draws < 0.06, (draws < 0.5) & (gains < 0.6)],
        ["failed", "timeout", "pruned"],
        "complete",
    )
    axes = axes_of(Space(dict.fromkeys(names, Float(1e-3, 100, log=True))))
    params = [dict(zip(names, row, strict=True)) for row in (10**logs).tolist()]
    scores = 1 - gains if about.get("direction") == "minimize" else gains
    return result_of(params, scores, status.tolist(), noise=0.01, axes=axes, **about)


def awkward():
    """Every kind of value, conditional parameters, a diverged candidate, and a loss."""
    params = grid(
        **{LONG: [2, 5, None], JAPANESE: [0, 1e-3, 0.1, 1.0], "scale": [StandardScaler(), "passthrough"]}
    )
    params += grid(**{LONG: [2, 5], JAPANESE: [0.1], "layers": [(10,), (10, 10)]})
    scores = 1 + np.random.default_rng(2).random(len(params))
    scores[3] = 1e12
    status = ["failed" if trial % 7 == 5 else "complete" for trial in range(len(params))]
    return result_of(
        params, scores, status, noise=0.02, searcher="grid", direction="minimize", metric_label="損失"
    )


def data_figures(name="petal length"):
    """One of each plot of plain data, with `name` wherever a user's text goes."""
    rng = np.random.default_rng(0)
    X, y = load_iris(return_X_y=True)
    X, y = pd.DataFrame(X[:, 1:3], columns=["sepal width", name]), np.array(["setosa", name, "virginica"])[y]
    splits = list(KFold(3, shuffle=True, random_state=0).split(X))
    models = [LogisticRegression().fit(X.iloc[train], y[train]) for train, _ in splits]
    chances, classes = models[0].predict_proba(X), models[0].classes_

    def folds(*means):
        return np.array(means)[:, None] + 0.015 * rng.normal(size=(len(means), 5))

    curves = [
        plots.Curve(
            name, [0, 1e-3, 0.01, 0.1, 1], folds(0.8, 0.83, 0.9, 0.86, 0.7), folds(1, 0.99, 0.95, 0.88, 0.7)
        ),
        plots.Curve("max_depth", [2, 5, None], folds(0.8, 0.9, 0.85), folds(0.82, 0.95, 1)),
        plots.Curve("k", [1, 2, 3, 4, 5], folds(0.8, 0.85, np.nan, 0.88, 0.86), best=4),
    ]
    entries = [
        plots.Entry(name, 0.95, 0.02, 0.9, 0.94, 0.93, 12.0, True),
        plots.Entry("forest", 0.94, 0.03, 0.93, 0.95, seconds=40.0, tied=True),
        plots.Entry("tree", 0.85, 0.04, 0.8, seconds=0.4),
        plots.Entry("neighbours", 0.89, 0.02, 0.89, seconds=1.5),
        plots.Entry("broken", np.nan),
    ]
    observed, weights = rng.normal(size=200), rng.normal(size=30)
    table = X.assign(
        income=rng.lognormal(10, 1, 150), change=rng.normal(0, 1e-3, 150), flag=y == name, empty=0
    )
    return [
        plots.validation_curves(curves, metric=name),
        plots.learning_curve(
            [20, 50, 80, 120],
            folds(0.7, 0.8, 0.86, 0.88),
            folds(1, 0.97, 0.95, 0.94),
            metric=name,
            target=0.92,
        ),
        plots.observed_vs_predicted(observed, 0.8 * observed + rng.normal(0, 0.4, 200), target=name),
        plots.coefficients(
            [name, *(f"x{i}" for i in range(29))],
            weights + rng.normal(0, 0.2, (5, 30)) + 3 * np.eye(30)[0],
            weights + 3 * np.eye(30)[0],
        ),
        plots.confusion_matrix(y, models[0].predict(X)),
        plots.roc_curves(y, chances, classes),
        plots.precision_recall_curves(y, chances, classes, positive=name),
        plots.decision_regions(models, X, y, [test for _, test in splits]),
        plots.feature_scales(table),
        plots.before_after([0.8, 0.85, 0.9, 0.82], [0.9, 0.88, 0.89, 0.82], metric=name),
        plots.leaderboard(entries, baseline=0.63, metric=name),
        plots.score_against_time(entries, metric=name),
    ]
