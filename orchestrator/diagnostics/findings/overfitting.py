"""The model does far better on its training rows than on others."""

from orchestrator.diagnostics.findings.evidence import Evidence, Finding

#: As a share of the way from chance to perfect.
_GAP = 0.25


def check(seen: Evidence) -> Finding | None:
    train, test = seen.skills
    if seen.train is None or seen.test is None or not train - test > _GAP:
        return None
    return Finding(
        "overfitting",
        "The model is overfitting",
        f"Its {seen.metric} is {seen.train.mean():.4g} on training rows but {seen.test.mean():.4g} on "
        f"validation rows; ignoring the features gives {seen.chance:.4g}.",
        "Search stronger regularisation or a simpler model, use fewer features, or add rows.",
    )
