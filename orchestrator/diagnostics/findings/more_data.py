"""The learning curve is still rising at its end."""

import numpy as np

from orchestrator.diagnostics.findings.evidence import Evidence, Finding

#: As a share of the way from chance to perfect.
_WORTHWHILE = 0.02


def check(seen: Evidence) -> Finding | None:
    if seen.curve is None or len(seen.curve[0]) < 2:
        return None
    sizes, scores = seen.curve
    half = int(np.abs(np.asarray(sizes[:-1]) - sizes[-1] / 2).argmin())
    gain, error = seen.gain(scores[half], scores[-1])
    if not gain > 2 * error or gain < _WORTHWHILE * abs(seen.perfect - seen.chance):
        return None
    return Finding(
        "more_data",
        "More data would help",
        f"From {sizes[half]:,} to {sizes[-1]:,} training rows, {seen.metric} went from "
        f"{scores[half].mean():.4g} to {scores[-1].mean():.4g}.",
        "Collect more rows, if you can, before tuning further.",
    )
