"""A column has values very far from all its others."""

import numpy as np

from orchestrator.diagnostics.findings.evidence import Evidence, Finding

#: In widths of the column's central 90%.
_FAR = 20
_MOST_NAMED = 3


def check(seen: Evidence) -> Finding | None:
    found = []
    for name, column in () if seen.table is None else seen.table.items():
        values = column.to_numpy(float, na_value=np.nan) if column.dtype.kind in "iuf" else np.empty(0)
        if len(values := values[np.isfinite(values)]):
            low, middle, high = np.quantile(values, [0.05, 0.5, 0.95])
            worst = values[np.abs(values - middle).argmax()]
            if high > low and (far := abs(worst - middle) / (high - low)) > _FAR:
                found.append(
                    (far, f"{name} reaches {worst:.3g}, with 90% of it from {low:.3g} to {high:.3g}")
                )
    if not found:
        return None
    named = "; ".join(text for _, text in sorted(found, reverse=True)[:_MOST_NAMED])
    more = f"; and {len(found) - _MOST_NAMED} more" if len(found) > _MOST_NAMED else ""
    return Finding(
        "outliers",
        "A column has extreme outliers",
        f"{named}{more}.",
        "Check those values. If they are real, take logarithms, use QuantileTransformer, or drop the column.",
    )
