"""Every fold's score and CPU time for a searcher's candidates, fitted once and then read from a cache."""

import time
from pathlib import Path

import numpy as np

import searchers
from benchmarks.quality.tasks import load

FOLDER = Path.home() / ".cache" / "tuning-orchestrator" / "quality"
CANDIDATES = 80


def recording(folder, name, searcher, seed):
    """The scores and the seconds, each with a row per candidate and a column per fold."""
    path = Path(folder) / f"{name}, {searcher}, {seed}.npy"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, _record(load(name), searcher, seed))
    return np.load(path)


def _record(task, searcher, seed):
    study = searchers.resolve(searcher).start(searchers.Problem(searchers.Space(task.space), seed))
    cells = np.empty((2, CANDIDATES, len(task.splits)))
    for number in range(CANDIDATES):
        params = study.ask()
        for fold, (train, test) in enumerate(task.splits):
            started = time.process_time()
            score = task.score(params, (task.X[train], task.y[train]), (task.X[test], task.y[test]))
            cells[:, number, fold] = score, time.process_time() - started
        study.tell(number, cells[0, number].mean())
    return cells
