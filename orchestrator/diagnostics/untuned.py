"""Scoring the estimator as given, for the summary of a search in which it was no candidate."""

import warnings
from dataclasses import replace
from functools import partial
from math import inf, nan
from typing import Any

import numpy as np
from sklearn import config_context, get_config

from orchestrator.defaults.cost import cost_model
from orchestrator.executors.run import run
from orchestrator.inputs.plans import listed_plan
from orchestrator.inputs.setup import CVSetup
from orchestrator.results.result import Result
from orchestrator.results.untuned import UntunedScore
from orchestrator.scheduling.plan import Plan

#: A summary waits for the untuned model only if it should take no more seconds than this.
_MOST_SECONDS = 10.0
#: Until then the result keeps the data alive, so there is a limit on that too.
_MOST_CELLS = 10_000_000


def untuned_score(setup: CVSetup, plan: Plan, result: Result) -> UntunedScore | None:
    """Fits nothing until it is asked. None if the estimator as given was a candidate, or none won."""
    if setup.config.space is None or result.best_index is None:
        return None
    space = plan.problem.space
    if (own := space.match(setup.unfitted.get_params())) is not None:
        scored = np.flatnonzero(~np.isnan(result.scores))
        if space.key(own) in (space.key(result.params[row]) for row in scored):
            return None
    if not _is_cheap(setup, result):
        return UntunedScore()
    return UntunedScore(partial(_measure, setup, plan, get_config()))


def _is_cheap(setup: CVSetup, result: Result) -> bool:
    """Its time is estimated from the winner's. Ray is slow to start, and a lost worker bodes ill."""
    X, about = setup.data.X, result.about
    cells = getattr(X, "nnz", None) or np.prod(getattr(X, "shape", setup.n_rows))
    if cells > _MOST_CELLS or about.backend == "ray" or result.counts["timeout"]:
        return False
    times = result.cv_results["mean_fit_time"] + result.cv_results["mean_score_time"]
    seconds = about.n_splits * times[result.best_index]
    if cost := cost_model(setup.unfitted):
        seconds *= cost({}) / cost(result.best_params)
    left = (setup.config.time_budget or inf) - about.elapsed
    return about.stop_reason != "time_budget" and bool(seconds <= min(_MOST_SECONDS, left))


def _measure(setup: CVSetup, plan: Plan, sklearn_config: dict[str, Any]) -> float | None:
    """Run where the search ran. None if the data has since been changed in place."""
    if replace(setup.data).fingerprints != setup.data.fingerprints:
        return None
    options = replace(setup.config.options(), storage=None, verbose=0)
    try:
        with config_context(**sklearn_config), warnings.catch_warnings(action="ignore"):
            untuned = listed_plan(setup, "", [{}], plan.job.splits, train_scores=False)
            (outcome,) = run([untuned], options, None)
    except Exception:  # The estimator as given may be a mere frame for the space to fill.
        return nan
    if isinstance(outcome.error, KeyboardInterrupt):
        raise outcome.error
    return float(outcome.result.scores[0]) if outcome.result.params else nan
