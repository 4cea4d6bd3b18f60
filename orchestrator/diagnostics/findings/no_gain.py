"""The tuned model is no better than the untuned one, given how much folds differ."""

from orchestrator.diagnostics.findings.evidence import Evidence, Finding


def check(seen: Evidence) -> Finding | None:
    if seen.untuned is None or seen.test is None:
        return None
    gain, error = seen.gain(seen.untuned, seen.test)
    if not gain <= 2 * error:
        return None
    return Finding(
        "no_gain",
        "Tuning gained nothing beyond noise",
        f"On the same folds, {seen.metric} is {seen.untuned.mean():.4g} untuned and {seen.test.mean():.4g} "
        f"tuned; the standard error of the difference is {error:.2g}.",
        "Keep the untuned settings, or try another kind of model or better features.",
    )
