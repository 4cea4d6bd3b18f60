"""The model is little better than chance even on its training rows."""

from orchestrator.diagnostics.findings.evidence import Evidence, Finding

#: As a share of the way from chance to perfect.
_LEAST_SKILL = 0.2


def check(seen: Evidence) -> Finding | None:
    if seen.train is None or not seen.skills[0] < _LEAST_SKILL:
        return None
    return Finding(
        "underfitting",
        "The model is underfitting",
        f"Even on its training rows its {seen.metric} is only {seen.train.mean():.4g}; ignoring the "
        f"features gives {seen.chance:.4g}.",
        "Search weaker regularisation or a more flexible model. If that fails, the features say little.",
    )
