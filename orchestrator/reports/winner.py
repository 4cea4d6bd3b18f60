"""The findings that need no further fit of a search's winner, for the summaries of searches and sweeps."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from orchestrator.curves.scores import dummy_score
from orchestrator.diagnostics.evidence import Evidence
from orchestrator.diagnostics.findings import find
from orchestrator.diagnostics.target import order_effect
from orchestrator.evaluation.steps import Step, build
from orchestrator.inputs.setup import CVSetup
from orchestrator.results.diagnosis import Diagnosis
from orchestrator.results.records import Split
from orchestrator.results.result import Result

#: With more folds than this, one dummy on all rows stands for those of the folds.
_MAX_DUMMY_FITS = 25


def search_findings(setup: CVSetup, splits: Sequence[Split], result: Result) -> list[Diagnosis]:
    """The grave findings, which a search's own summary shows."""
    if result.best_index is None:
        return []
    evidence = evidence_of(setup, splits, result.best_fold_scores)
    return find(replace(evidence, model=setup.estimator), only_grave=True)


def sweep_findings(setup: CVSetup, splits: Sequence[Split], result: Result) -> list[Diagnosis]:
    """The findings on a sweep's winner. The leaderboard itself compares it with the dummy."""
    model = build(Step("", setup.estimator, result.best_params), None)
    return find(replace(evidence_of(setup, splits), model=model, result=result, may_fit=False))


def evidence_of(setup: CVSetup, splits: Sequence[Split], test: np.ndarray | None = None) -> Evidence:
    """What the data and the folds show. `test` has a model's score on each fold, or its one pooled score."""
    dummy = None
    if test is not None and len(test) == len(splits) <= _MAX_DUMMY_FITS:
        dummy = np.array([dummy_score(setup, split) for split in splits])
    elif test is not None:
        dummy = np.full(len(test), dummy_score(setup))
    return Evidence(
        setup.metric_label,
        setup.config.direction,
        test=test,
        dummy=dummy,
        test_ratio=sum(len(split.test) for split in splits) / max(sum(split.n_train for split in splits), 1),
        order_effect=order_effect(setup, splits),
        X=setup.data.X,
        y=setup.data.y,
        splits=splits,
    )
