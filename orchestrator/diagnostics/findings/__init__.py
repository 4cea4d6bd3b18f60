"""Findings in plain words. To add one, write a module with a `check` like the others, and list it below."""

from collections.abc import Callable

from orchestrator.diagnostics.findings import (
    duplicates,
    edge,
    imbalanced,
    more_data,
    no_gain,
    outliers,
    overfitting,
    underfitting,
    unscaled,
)
from orchestrator.diagnostics.findings.evidence import Evidence, Finding

__all__ = ["Evidence", "Finding", "find"]

_CHECKS: list[Callable[[Evidence], Finding | None]] = [
    duplicates.check,
    unscaled.check,
    overfitting.check,
    underfitting.check,
    imbalanced.check,
    edge.check,
    no_gain.check,
    more_data.check,
    outliers.check,
]


def find(evidence: Evidence) -> list[Finding]:
    """The gravest first. A check that lacks its evidence is silent."""
    return [finding for check in _CHECKS if (finding := check(evidence))]
