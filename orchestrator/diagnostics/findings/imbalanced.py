"""Accuracy is the metric, and one class is much commoner than another."""

from orchestrator.defaults.metrics import imbalance, recommend_scoring
from orchestrator.diagnostics.findings.evidence import Evidence, Finding


def check(seen: Evidence) -> Finding | None:
    if seen.y is None or seen.metric not in ("accuracy", "accuracy_score", "f1_micro"):
        return None
    if (found := imbalance(seen.y)) is None:
        return None
    better = recommend_scoring(seen.y, task="classification").name
    return Finding(
        "imbalanced",
        "Accuracy misleads on these imbalanced classes",
        f"Always answering {found.common!r} is right on {found.common_share:.0%} of rows, and never finds "
        f"{found.rare!r}, which is {found.rare_share:.1%}.",
        f"Search with scoring=recommend_scoring(y), which is {better} here.",
    )
