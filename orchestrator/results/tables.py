"""The `folds` table, and the per-candidate statistics that are computed from it."""

from collections.abc import Sequence
from math import nan

import numpy as np
import pyarrow as pa

from orchestrator.results.records import FoldResult, SearchMetadata, TrialOutcome, sign_of


def folds_table(records: Sequence[FoldResult], about: SearchMetadata) -> pa.Table:
    """A row per record, in the order of trial and fold."""
    records = sorted(records, key=lambda record: (record.trial, record.fold))
    fields = dict(zip(FoldResult._fields, zip(*records, strict=True), strict=False))

    def column(name: str, kind: pa.DataType) -> pa.Array:
        return pa.array(fields.get(name, ()), kind)

    columns = {
        "trial": column("trial", pa.int64()),
        "fold": column("fold", pa.int64()),
        "status": column("status", pa.string()),
    }
    for part in _parts(about):
        for metric in about.metrics:
            scores = [scores.get(metric) for scores in fields.get(part, ())]
            columns[f"{part}_{metric}"] = pa.array(
                [about.error_score if score is None else score for score in scores], pa.float64()
            )
    columns |= {name: column(name, pa.float64()) for name in ("fit_time", "score_time")}
    columns |= {name: column(name, pa.string()) for name in ("error", "node")}
    columns |= {name: column(name, pa.int64()) for name in ("pid", "saved")}
    columns |= {name: column(name, pa.float64()) for name in ("started", "finished")}
    return pa.table(columns)


def statistics(
    folds: pa.Table, verdicts: Sequence[TrialOutcome], about: SearchMetadata
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """scikit-learn's time columns and score columns, with a row per verdict."""
    numbers = np.array([verdict.trial for verdict in verdicts], dtype=np.int64)
    trial = folds["trial"].to_numpy()
    known = np.isin(trial, numbers)
    cell = np.searchsorted(numbers, trial[known]), folds["fold"].to_numpy()[known]

    def matrix(name: str) -> np.ndarray:
        values = np.full((len(verdicts), about.n_splits), nan)
        values[cell] = folds[name].to_numpy()[known]
        return values

    times = {}
    for name in ("fit_time", "score_time"):
        seconds = np.ma.masked_invalid(matrix(name))
        times[f"mean_{name}"] = seconds.mean(axis=1).filled(nan)
        times[f"std_{name}"] = seconds.std(axis=1).filled(nan)

    counts = np.array([about.sklearn_compatible or v.status == "complete" for v in verdicts], dtype=bool)
    scores: dict[str, np.ndarray] = {}
    for metric in about.metrics:
        for part in _parts(about):
            name, values = f"{part}_{metric}", matrix(f"{part}_{metric}")
            scores |= {f"split{fold}_{name}": values[:, fold] for fold in range(about.n_splits)}
            with np.errstate(invalid="ignore"):
                mean, std = values.mean(axis=1), values.std(axis=1)
            if about.pooled and part == "test":
                mean = np.array([(verdict.pooled or {}).get(metric, nan) for verdict in verdicts])
            scores[f"mean_{name}"] = np.where(counts, mean, nan)
            scores[f"std_{name}"] = np.where(counts, std, nan)
            if part == "test":
                sign = sign_of(about.direction) if metric == about.metric else 1
                scores[f"rank_{name}"] = _ranks(sign * scores[f"mean_{name}"])
    return times, scores


def _parts(about: SearchMetadata) -> tuple[str, ...]:
    return ("test", "train") if about.train_scores else ("test",)


def _ranks(gains: np.ndarray) -> np.ndarray:
    """Equal gains share the better rank; those without a score come after all others."""
    return (np.searchsorted(np.sort(-gains), -gains) + 1).astype(np.int32)
