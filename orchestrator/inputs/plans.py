"""What plans say about themselves: their seed, and the identity by which they resume."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from orchestrator.evaluation.job import Job
from orchestrator.inputs.splits import digest
from orchestrator.results.fingerprint import fingerprint, parts

#: A grid of more candidates than this is taken for a mistake.
LARGEST_GRID = 1_000_000


def seed_of(random_state: Any) -> int | None:
    if random_state is None or isinstance(random_state, Integral):
        check_random_state(random_state)
        return None if random_state is None else int(random_state)
    return any_seed(random_state)


def any_seed(random_state: Any = None) -> int:
    return int(check_random_state(random_state).randint(np.iinfo(np.int32).max))


def listed_identity(job: Job, candidates: Sequence[Mapping[str, Any]]) -> dict[str, str]:
    rows = fingerprint((digest(job.splits), job.refit_rows))
    return job_identity(job, {"the values tried": fingerprint(list(candidates)), "the rows": rows})


def job_identity(job: Job, settings: Mapping[str, Any]) -> dict[str, str]:
    """What must be the same, beside the splits, for stored folds to be this job's.

    `settings` are compared as text.
    """
    metrics = job.scoring.metrics
    texts = {
        "random_state": job.seed,
        "return_train_score": job.train_scores,
        "aggregate": "pooled" if job.scoring.pooled else "mean",
        "early_stopping": job.early_stopping and job.early_stopping.settings,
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
