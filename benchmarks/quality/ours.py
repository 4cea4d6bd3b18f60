"""Our own runs, each in a new process, so that a search that wants Ray pays for starting it."""

import os
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.quality.tasks import LOG_LOSS, Task, log
from benchmarks.timing import measure
from orchestrator import SearchCV

OURS = "ours"
ATHLETES = "athletes"
#: For each searcher, the published number of trials and score.
PUBLISHED = {"gp": (45, -0.1560), "tpe": (40, -0.1603)}


def run(task, seed, **settings):
    """(seconds, CV score, parameters) for each complete candidate, timed by when its last fold ended."""

    def search():
        started = time.time()
        tuner = SearchCV(task.model, task.space, scoring=task.scoring, cv=task.splits, random_state=seed)
        result = tuner.set_params(**settings).fit(task.X, task.y).result_
        ended = result.folds.to_pandas().groupby("trial")["finished"].max() - started
        rows = zip(result.trials["trial"].to_pylist(), result.scores, result.params, strict=True)
        return [(ended[trial], score, dict(params)) for trial, score, params in rows if not np.isnan(score)]

    return measure(lambda: search, repeats=1).answer


def athletes():
    """League from height and weight, as in the published example."""
    frame = pd.read_csv(Path(os.environ["REFERENCE_DATA"]) / "nba_nfl_2.csv")
    X, y = frame[["height", "weight"]].to_numpy(), frame["league"].to_numpy()
    model = make_pipeline(StandardScaler(), SVC(probability=True, random_state=42))
    splits = list(StratifiedKFold(3, shuffle=True, random_state=42).split(X, y))
    return Task(model, {"svc__gamma": log(0.01, 100), "svc__C": log(0.1, 1000)}, LOG_LOSS, X, y, splits)
