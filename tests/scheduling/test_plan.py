from types import SimpleNamespace

import pytest

from orchestrator.results.records import FoldResult
from orchestrator.scheduling.plan import is_worth_retrying


@pytest.mark.parametrize(("limit", "retried"), [(1, False), (10 / 3, False), (4, True), (None, True)])
def test_a_timeout_is_retried_only_under_a_higher_limit(limit, retried):
    error = "The fit was ended after fit_timeout=3.33333 seconds."
    stored = FoldResult(0, 0, "timeout", {}, {}, error=error, lost_worker=True)
    assert is_worth_retrying(stored, SimpleNamespace(fit_timeout=limit)) == retried
