"""Every release must open the runs in `frozen/`. Add a folder for a new format; never remake an old one."""

from math import inf
from pathlib import Path

import pandas as pd
import pytest

from orchestrator import load
from orchestrator.results.storage import Stored

FORMAT_1 = Path(__file__).parent / "frozen" / "format-1"


def test_a_run_of_format_1_opens():
    result = load(FORMAT_1)
    assert result.trials["status"].to_pylist() == ["complete"] * 4 + ["failed", "timeout", "pruned"]
    assert (result.best_params, result.stop_reason) == ({"a": 0.25, "b": 0.7}, "exhausted")
    assert result.scores[:4] == pytest.approx([-0.006233, -0.008794, -0.010264, 0.001501], abs=1e-6)
    assert result.params[-1] == {"a": 5, "fail_above": inf, "log": None}
    assert result.errors["The fit was ended after fit_timeout=3 seconds."] == 1
    assert (result.folds.num_rows, set(result.folds["node"].to_pylist())) == (19, {"example"})
    assert [split.test.tolist() for split in Stored(FORMAT_1).splits()][1] == [5, 6, 7, 8, 9]
    exported = pd.read_parquet(FORMAT_1 / "trials.parquet")
    pd.testing.assert_frame_equal(result.trials.to_pandas()[exported.columns], exported)
