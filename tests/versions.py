"""Marks for tests of what an older library lacks."""

import pytest

from orchestrator.results.versions import minor_release


def needs(module, release, because):
    """Skip a test where the library's minor release is below this pair of numbers."""
    reason = f"before {module} {release[0]}.{release[1]}, {because}"
    return pytest.mark.skipif(minor_release(module) < release, reason=reason)


needs_validation_set = needs("sklearn", (1, 7), "histogram boosting takes no validation set")
needs_weighted_oracle = needs("sklearn", (1, 7), "GridSearchCV does not weight its scores")
