"""Every feature at a usual size and at ten times that, beside the scikit-learn that it replaces.

Prints a Markdown table.
Each time is that of the first call in a new process. Only the commands' include imports.
"""

import argparse
import json
import subprocess
import sys
from collections.abc import Callable
from contextlib import chdir
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import NamedTuple

import joblib
import numpy as np
from scipy.stats import randint, uniform
from sklearn import model_selection as sk
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import orchestrator
from benchmarks import workloads
from benchmarks.timing import measure
from orchestrator import SearchCV, load, plots

TREE, LEAVES = DecisionTreeRegressor(max_depth=12, random_state=0), {"min_samples_leaf": [1, 3, 10, 30]}
MODELS = {"tree": (TREE, LEAVES), "ridge": (Ridge(), {"alpha": [0.1, 1, 10, 100]})}
RANGES = {"max_depth": randint(1, 9), "ccp_alpha": uniform(0, 0.05), "max_features": uniform(0.2, 0.8)}
CLASSIFIER, CANCER = DecisionTreeClassifier(random_state=0), load_breast_cancer(return_X_y=True)
COMMANDS = ("", "run", "report", "predict", "submit")
PREDICT = "import joblib, pandas as pd; t = pd.read_csv('{}.csv'); t[['price']].assign("
PREDICT += "prediction=joblib.load('model.joblib').predict(t)).to_csv('out.csv', index=False)"


class Feature(NamedTuple):
    usual: int | None
    unit: str
    #: Each takes the size, prepares itself untimed, and returns the call to time.
    ours: Callable
    peer: Callable | None = None


@cache
def diamonds(rows):
    X, y = workloads.numeric("ggplot2", "diamonds", "price")
    chosen = np.random.default_rng(0).permutation(len(y))[:rows]
    return X[chosen], y[chosen].astype(float)


def on_rows(call):
    return lambda rows: partial(call, *diamonds(rows))


def search(kind, space, budget=None, **settings):
    """`space` is a function of the size, unless `budget` names the argument that takes the size."""

    def prepare(trials):
        sized = {budget: trials, "random_state": 0} if budget else {}
        made = kind(CLASSIFIER, space if budget else space(trials), cv=3, **sized, **settings)
        return partial(made.fit, *CANCER)

    return prepare


def grid(trials):
    return {"max_depth": [2, 3, 5, 8], "min_samples_leaf": list(range(1, trials // 4 + 1))}


def stored(trials):
    """A finished, raced search, which the first feature that needs it makes."""
    folder = f"stored-{trials}"
    settings = {"n_trials": trials, "race": True, "cv": 3, "random_state": 0, "backend": "inline"}
    made = SearchCV(CLASSIFIER, RANGES, searcher="random", storage=folder, **settings)
    return made.fit(*load_iris(return_X_y=True)), folder


def again(trials):
    return partial(stored(trials)[0].fit, *load_iris(return_X_y=True))


def search_plot(name):
    def prepare(trials):
        getattr(stored(20)[0].result_.plot, name)()
        result = load(stored(trials)[1])
        return lambda: getattr(result.plot, name)().to_json()

    return prepare


def data_plot(name):
    def arguments(rows):
        X, y = diamonds(rows)
        dear, predicted = y > np.median(y), Ridge().fit(X, y).predict(X)
        model, chances = LogisticRegression().fit(X[:, :2], dear), (dear, predicted, [False, True])
        return {
            "observed_vs_predicted": (y, predicted),
            "confusion_matrix": (dear, predicted > np.median(y)),
            "roc_curves": chances,
            "precision_recall_curves": chances,
            "decision_regions": ([model] * 5, X[:, :2], dear, np.array_split(np.arange(rows), 5)),
            "feature_scales": (X,),
        }[name]

    def prepare(rows):
        draw, given = getattr(plots, name), arguments(rows)
        draw(*arguments(100))
        return lambda: draw(*given).to_json()

    return prepare


def plot_of(verb, draw=lambda result: result.plot()):
    def prepare(rows):
        draw(result := verb(*diamonds(rows)))
        return lambda: draw(result).to_json()

    return prepare


def nested(X, y):
    return orchestrator.nested_cv(SearchCV(TREE, LEAVES, cv=3), X, y, cv=5)


def learning(X, y):
    return orchestrator.learning_curve(TREE, X, y, train_sizes=np.linspace(0.1, 1, 5))


def validation(X, y):
    return orchestrator.validation_curves(TREE, LEAVES, X, y)


def compared(X, y):
    return orchestrator.before_after(SearchCV(*MODELS["ridge"]).fit(X, y), X, y)


def sweep(X, y):
    return orchestrator.sweep({name: SearchCV(*model) for name, model in MODELS.items()}, X, y)


def sweep_by_hand(X, y):
    """The leaderboard also has each model's untuned score."""
    for model, space in MODELS.values():
        sk.GridSearchCV(model, space, n_jobs=-1).fit(X, y)
        sk.cross_val_score(model, X, y, n_jobs=-1)


def full_report(rows):
    X, y = diamonds(rows)
    return partial(SearchCV(TREE, LEAVES).fit(X, y).report, "report.html", X=X, y=y)


def python(*arguments):
    return partial(subprocess.run, [sys.executable, *arguments], check=True, capture_output=True)


def command(*arguments):
    return python("-m", "orchestrator", *arguments)


def table_file(rows):
    frame = workloads.table("ggplot2", "diamonds").sample(rows, random_state=0)
    frame.to_csv(f"{rows}.csv", index=False)
    return frame


def run(rows, *options):
    table_file(rows)
    models = {
        name: {"estimator": f"{type(model).__module__}.{type(model).__name__}", "space": space}
        for name, (model, space) in MODELS.items()
    }
    spec = {"data": {"path": f"{rows}.csv", "target": "price"}, "models": models}
    Path(f"{rows}.yaml").write_text(json.dumps(spec))
    return command("run", f"{rows}.yaml", "--out", f"run-{rows}", *options)


def run_table(rows):
    table_file(rows)
    return command("run", f"{rows}.csv", "--target", "price", "--out", f"table-{rows}")


def finished(rows):
    if not Path(f"run-{rows}").exists():
        run(rows, "--inline")()
    return f"run-{rows}"


def predict(rows):
    table_file(rows)
    return command("predict", finished(2000), f"{rows}.csv", "--out", f"out-{rows}.csv", "--model", "tree")


def predict_by_hand(rows):
    frame = table_file(rows)
    encode = make_column_transformer(
        (OneHotEncoder(), ["cut", "color", "clarity"]), remainder=StandardScaler()
    )
    model = make_pipeline(encode, TREE).fit(frame.drop(columns="price")[:2000], frame["price"][:2000])
    joblib.dump(model, "model.joblib")
    return python("-c", PREDICT.format(rows))


by_trials, by_rows = partial(Feature, 20, "trials"), partial(Feature, 2000, "rows")
by_stored, once = partial(Feature, 200, "trials"), partial(Feature, None, "")
sk_grid = search(sk.GridSearchCV, grid, n_jobs=-1)
sk_random = search(sk.RandomizedSearchCV, RANGES, "n_iter", n_jobs=-1)
sk_nested = partial(sk.cross_val_predict, sk.GridSearchCV(TREE, LEAVES, cv=3), n_jobs=-1)
sk_validation = partial(sk.validation_curve, TREE, param_name="min_samples_leaf", param_range=[1, 3, 10, 30])
SEARCH_PLOTS = "history landscape slices parallel importance timeline race gp"
DATA_PLOTS = "observed_vs_predicted confusion_matrix roc_curves precision_recall_curves decision_regions"

FEATURES = {
    "import": once(
        lambda _: python("-c", "from orchestrator import SearchCV"),
        lambda _: python("-c", "from sklearn.model_selection import GridSearchCV"),
    ),
    "search, grid": by_trials(search(SearchCV, grid), sk_grid),
    "search, random": by_trials(search(SearchCV, RANGES, "n_trials", searcher="random"), sk_random),
    "search, tpe": by_trials(search(SearchCV, RANGES, "n_trials", searcher="tpe")),
    "search, gp": by_trials(search(SearchCV, RANGES, "n_trials", searcher="gp")),
    "search, GridSearchCV": by_trials(search(orchestrator.GridSearchCV, grid), sk_grid),
    "search, RandomizedSearchCV": by_trials(
        search(orchestrator.RandomizedSearchCV, RANGES, "n_iter"), sk_random
    ),
    "search, stored": by_trials(lambda trials: search(SearchCV, grid, storage=mkdtemp(dir="."))(trials)),
    "search, stored and finished": by_stored(again),
    "nested_cv": by_rows(on_rows(nested), on_rows(sk_nested)),
    "learning_curve": by_rows(on_rows(learning), on_rows(partial(sk.learning_curve, TREE, n_jobs=-1))),
    "validation_curves": by_rows(on_rows(validation), on_rows(partial(sk_validation, n_jobs=-1))),
    "sweep": by_rows(on_rows(sweep), on_rows(sweep_by_hand)),
    "load": by_stored(lambda trials: partial(lambda folder: load(folder).trials, stored(trials)[1])),
    **{f"plot, {name}": by_stored(search_plot(name)) for name in SEARCH_PLOTS.split()},
    **{f"plot, {name}": by_rows(data_plot(name)) for name in [*DATA_PLOTS.split(), "feature_scales"]},
    "plot, learning_curve": by_rows(plot_of(learning)),
    "plot, validation_curves": by_rows(plot_of(validation)),
    "plot, coefficients": by_rows(plot_of(nested, lambda result: result.plot.importances())),
    "plot, before_after": by_rows(plot_of(compared)),
    "plot, leaderboard": by_rows(plot_of(sweep)),
    "plot, score_against_time": by_rows(plot_of(sweep, lambda result: result.plot.score_against_time())),
    "report, without data": by_stored(lambda trials: partial(stored(trials)[0].report, "report.html")),
    "report, with data": by_rows(full_report),
    "command, run --dry-run": by_rows(lambda rows: run(rows, "--dry-run")),
    "command, run": by_rows(run),
    "command, run --target": Feature(100, "rows", run_table),
    "command, report": by_rows(lambda rows: command("report", finished(rows))),
    "command, predict": Feature(5000, "rows", predict, predict_by_hand),
    **{
        " ".join(["command,", *name.split(), "--help"]): once(lambda _, n=name: command(*n.split(), "--help"))
        for name in COMMANDS
    },
}


def seconds(prepare, size):
    """Of the first call in a new process."""

    def quiet():
        call = prepare(size)
        return lambda: call() is None  # The answer need not travel back.

    return measure(quiet, 1).seconds[0]


def row(name, feature):
    sizes = [feature.usual, 10 * feature.usual] if feature.usual else [None]
    ours = [seconds(feature.ours, size) for size in sizes]
    ratios = [
        f"{own / seconds(feature.peer, n):.2f}" for own, n in zip(ours, sizes, strict=True) if feature.peer
    ]
    larger = [f"{ours[1]:.2f}", f"{ours[1] / ours[0]:.1f}"] if feature.usual else ["", ""]
    size = f"{feature.usual:,} {feature.unit}" if feature.usual else ""
    return [name, size, f"{ours[0]:.2f}", *larger, " / ".join(ratios)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="time only the features whose names start with one of these")
    names = tuple(parser.parse_args().names) or ("",)
    if unknown := [name for name in names if not any(feature.startswith(name) for feature in FEATURES)]:
        parser.error(f"No feature starts with {unknown[0]!r}. There are: {'; '.join(FEATURES)}")
    for name in orchestrator.__all__:
        getattr(orchestrator, name)
    diamonds(2000), diamonds(20_000)
    print("| feature | 1x | seconds at 1x | at 10x | growth | our time over the peer's, 1x / 10x |")
    print("| --- " * 6 + "|")
    with TemporaryDirectory() as folder, chdir(folder):
        for name, feature in FEATURES.items():
            if name.startswith(names):
                print("|", " | ".join(row(name, feature)), "|", flush=True)


if __name__ == "__main__":
    main()
