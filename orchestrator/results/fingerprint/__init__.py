"""Content hashes that are the same in every process, by which a stored search knows its inputs again.

What can change a result counts: values, parameters, the user's own code, and library versions. Addresses,
memory layout, line numbers, comments, call counters, `n_jobs` and `verbose` do not.
"""

from typing import Any

from orchestrator.results.fingerprint.data import digest
from orchestrator.results.fingerprint.walk import Walk

__all__ = ["fingerprint", "parts"]


def fingerprint(obj: Any) -> str:
    """A hash of data, an estimator, a splitter, a scorer, or any container of those."""
    walk = Walk()
    return digest(walk.visit(obj), sorted(walk.dependencies().items()))


def parts(estimator: Any) -> dict[str, str]:
    """The same in named pieces, such as "parameter svc__C", "step svc" and "source of class Scaler"."""
    walk = Walk()
    return walk.pieces(estimator) | walk.dependencies()
