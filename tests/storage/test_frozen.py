"""Every release must open the runs in `frozen/`. Add an archive for a new format; never remake an old one."""

import shutil
from math import inf
from pathlib import Path

import pandas as pd
import pytest

from orchestrator import load
from orchestrator.results.storage import Stored


@pytest.fixture(scope="module")
def format_1(tmp_path_factory):
    folder = tmp_path_factory.mktemp("frozen")
    shutil.unpack_archive(Path(__file__).parent / "frozen" / "format-1.zip", folder)
    return folder


def test_a_search_of_format_1_opens(format_1):
    folder = format_1 / "search"
    result = load(folder)
    assert result.about.libraries["scikit-learn"] == "1.9.1"
    assert result.trials["status"].to_pylist() == ["complete"] * 4 + ["failed", "timeout", "pruned"]
    assert (result.best_params, result.stop_reason) == ({"a": 0.25, "b": 0.7}, "exhausted")
    assert result.scores[:4] == pytest.approx([-0.006233, -0.008794, -0.010264, 0.001501], abs=1e-6)
    assert result.params[-1] == {"a": 5, "fail_above": inf, "log": None}
    assert result.errors["The fit was ended after fit_timeout=3 seconds."] == 1
    assert (result.folds.num_rows, set(result.folds["node"].to_pylist())) == (19, {"example"})
    assert [split.test.tolist() for split in Stored(folder).splits()][1] == [5, 6, 7, 8, 9]
    exported = pd.read_parquet(folder / "trials.parquet")
    pd.testing.assert_frame_equal(result.trials.to_pandas()[exported.columns], exported)


def test_the_other_kinds_of_format_1_open(format_1):
    (row,) = load(format_1 / "sweep").leaderboard.to_pylist()
    assert (row["model"], row["status"], row["best_params"]) == ("svm", "complete", "C=10")
    scores = [row[f"{name}_score"] for name in ("mean_test", "untuned", "baseline", "holdout")]
    assert scores == pytest.approx([7 / 8, 5 / 6, 1 / 3, 2 / 3])
    nested, comparison = load(format_1 / "nested"), load(format_1 / "comparison")
    assert (nested.metrics["accuracy"], nested.predictions.num_rows) == (pytest.approx(5 / 6), 30)
    assert [comparison.untuned_score, comparison.tuned_score] == pytest.approx([23 / 30, 5 / 6])
    assert (15 * load(format_1 / "learning").scores()).round().tolist() == [[8, 10], [10, 13]]
    assert (15 * load(format_1 / "validation").scores("C")).round().tolist() == [[9, 13], [12, 13]]
