"""Many models, on one or many data sets, compared on the same folds."""

import os
from collections.abc import Mapping
from typing import Any

from orchestrator.executors.options import Options, Ray
from orchestrator.results.records import Direction
from orchestrator.sweeps.data import Data, named_data
from orchestrator.sweeps.result import SweepResult
from orchestrator.sweeps.running import Sweep

__all__ = ["Data", "Sweep", "SweepResult", "sweep"]


def sweep(
    models: Mapping[str, Any],
    X: Any,
    y: Any = None,
    *,
    cv: Any = None,
    scoring: Any = None,
    direction: Direction = "maximize",
    groups: Any = None,
    sample_weight: Any = None,
    holdout: float | None = None,
    nested: Any = None,
    time_budget: float | None = None,
    fit_timeout: float | None = None,
    random_state: Any = None,
    backend: str | Ray = "auto",
    n_jobs: int | None = None,
    storage: str | os.PathLike[str] | None = None,
) -> SweepResult:
    """Tune every model on the same folds and metric, and rank them.

    Parameters
    ----------
    models : by name, a search, or an estimator, which gets its built-in space.
    X, y : the data. Or, in place of both, `{name: (X, y)}` or `{name: Data(...)}`.
    cv, scoring : as in scikit-learn, for all models. Of several metrics, the first ranks.
    direction : "minimize" for a callable scorer that returns a loss.
    groups, sample_weight : for all rows. With groups, a number of folds means folds of whole groups.
    holdout : the share of rows to set aside. Each tuned model is scored on them once, after the ranking.
    nested : outer folds, or their number, in each of which every search is repeated for an unbiased score.
    time_budget : seconds for the whole call. A model that gets no complete candidate in it is "unfinished".
    fit_timeout, random_state : as for `SearchCV`, for each model that has none of its own.
    backend, n_jobs, storage : as for `SearchCV`. The models' own are not used.

    A model that fails has the status "failed" in the leaderboard. Only if all do, an error is raised.
    """
    given = Data(X, y, groups=groups, sample_weight=sample_weight)
    datasets = named_data(given, models, cv, scoring, direction)
    options = Options(backend, n_jobs, storage, fit_timeout)
    result = Sweep(datasets, options, holdout, nested, time_budget, random_state).run()
    result.tell_failures()
    return result
