"""The fold record: the one fact from which every result is derived."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

Status = Literal["complete", "pruned", "failed", "timeout"]


class Record(NamedTuple):
    """One candidate fitted and scored on one fold."""

    trial: int
    fold: int
    #: complete, failed or timeout. A fold whose fit succeeded is complete even where a metric failed.
    status: Status
    #: Scores by metric; a single metric is named "score". A metric that failed is absent.
    test: Mapping[str, float]
    train: Mapping[str, float]
    fit_time: float = 0.0
    score_time: float = 0.0
    #: Why the fit or a metric failed: a traceback, whose last line names the cause.
    error: str | None = None
    node: str = ""
    pid: int = 0
    #: Seconds since the epoch, between which the worker was busy with this record.
    started: float = 0.0
    finished: float = 0.0
    #: How many estimator and pipeline-step fits shared work made unnecessary.
    saved: int = 0
    #: JSON that planning needs beside the scores: predictions to pool, or the scores of free sub-models.
    extra: str | None = None
