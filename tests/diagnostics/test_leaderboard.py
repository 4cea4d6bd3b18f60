import numpy as np
import pytest

from orchestrator.diagnostics.leaderboard import corrected_p_value


@pytest.mark.parametrize(("differences", "p_value"), [([0] * 5, 1), ([0.5] * 4, 0), ([0.1], np.nan)])
def test_the_paired_test_where_the_differences_do_not_vary(differences, p_value):
    assert corrected_p_value(np.array(differences), 0.25) == pytest.approx(p_value, abs=0, nan_ok=True)
