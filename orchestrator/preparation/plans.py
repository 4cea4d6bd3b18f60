"""The pieces from which every verb builds its plans."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_random_state, get_tags

from orchestrator.evaluation.job import Dataset, Job
from orchestrator.evaluation.sklearn_private import count_rows
from orchestrator.preparation.intake import Metadata, step_params
from orchestrator.preparation.metrics import make_scoring, routing_enabled
from orchestrator.results.fingerprint import fingerprint, parts
from orchestrator.results.parameters import label
from orchestrator.results.records import Split
from searchers import Space

#: A grid of more candidates than this is taken for a mistake.
LARGEST_GRID = 1_000_000
_MOST_LABELS = 1000


def seed_of(random_state: Any) -> int | None:
    if random_state is None or isinstance(random_state, Integral):
        check_random_state(random_state)
        return None if random_state is None else int(random_state)
    return any_seed(random_state)


def any_seed(random_state: Any = None) -> int:
    return int(check_random_state(random_state).randint(np.iinfo(np.int32).max))


def make_job(
    estimator: Any,
    data: Dataset,
    splits: Sequence[Split],
    scorer: Any,
    metadata: Metadata,
    aggregate: str = "mean",
    **settings: Any,
) -> Job:
    """`settings` are further fields of the job."""
    if hasattr(estimator, "__sklearn_tags__") and get_tags(estimator).input_tags.pairwise:
        _check_kernel(data.X)
    return Job(
        estimator=clone(estimator),
        data=data,
        splits=splits,
        scoring=make_scoring(estimator, scorer, metadata.score, splits, aggregate),
        fit_params=metadata.fit,
        step_params=step_params(estimator, metadata.fit),
        routed=routing_enabled() and bool(metadata.fit),
        **settings,
    )


def _check_kernel(X: Any) -> None:
    if not hasattr(X, "shape"):
        raise ValueError(
            "Precomputed kernels or affinity matrices have to be passed as arrays or sparse matrices."
        )
    if X.shape[0] != X.shape[1]:
        raise ValueError("X should be a square kernel matrix")


def job_facts(job: Job) -> dict[str, Any]:
    """The fields of `About` that a job decides."""
    names = tuple(metric.name for metric in job.scoring.metrics)
    return {
        "estimator": label(job.estimator),
        "n_splits": len(job.splits),
        "n_samples": count_rows(job.data.X) if job.refit_rows is None else len(job.refit_rows),
        "metrics": names,
        "train_scores": job.train_scores,
        "pooled": job.scoring.pooled,
        "random_state": job.seed,
    }


def axes_of(space: Space) -> dict[str, dict[str, Any]]:
    """What pictures need to know of each parameter, over all the space's branches."""
    axes = {}
    for name in space.names:
        dimensions = [branch[name] for branch in space.branches if name in branch]
        lows, highs = [each.low for each in dimensions], [each.high for each in dimensions]
        values = [label(value) for each in dimensions for value in (each.values or ())[:_MOST_LABELS]]
        axes[name] = {
            "low": None if None in lows else min(low for low in lows if low is not None),
            "high": None if None in highs else max(high for high in highs if high is not None),
            "log": any(each.log for each in dimensions),
            "integer": all(each.integer for each in dimensions),
            "values": list(dict.fromkeys(values)) if all(each.values for each in dimensions) else None,
        }
    return axes


def job_identity(job: Job, settings: Mapping[str, Any]) -> dict[str, str]:
    """What must be the same, beside the splits, for stored folds to be this job's.

    `settings` are compared as text.
    """
    metrics = job.scoring.metrics
    texts = {
        "random_state": job.seed,
        "return_train_score": job.train_scores,
        "aggregate": "pooled" if job.scoring.pooled else "mean",
        "early_stopping": job.watch and job.watch.settings,
        **settings,
    }
    return {
        **job.data.fingerprints,
        "fit parameters": fingerprint(dict(job.fit_params)),
        "scorer": fingerprint([(metric.name, metric.scorer) for metric in metrics]),
        "scorer's parameters": fingerprint([dict(metric.params) for metric in metrics]),
        **{f"estimator: {name}": value for name, value in parts(job.estimator).items()},
        **{name: str(value) for name, value in texts.items()},
    }
