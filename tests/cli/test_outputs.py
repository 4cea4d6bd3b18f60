import csv
from pathlib import Path

import pandas as pd
import pyarrow as pa

from orchestrator.cli.outputs import write_table
from tests.cli.wine import call


def test_the_leaderboards_csv_escapes_a_name_that_looks_like_a_formula(first_run):
    assert pd.read_csv(first_run.folder / "out/leaderboard.csv")["model"].tolist() == ["svm", "'=own"]


def test_report_rebuilds_everything_without_the_data(first_run, finished):
    board = pd.read_parquet("out/leaderboard.parquet")
    for name in ("wine.csv", "out/report.html", "out/leaderboard.parquet"):
        Path(name).unlink()
    notes = set(filter(None, first_run.stderr.splitlines()))  # `run` printed these before its first fit.
    summary = "".join(line for line in call("report out").stdout.splitlines() if line not in notes)
    assert summary == first_run.stdout.replace(str(first_run.folder), str(finished)).replace("\n", "")
    assert pd.read_parquet("out/leaderboard.parquet").equals(board)
    assert "looks like a row id" in Path("out/report.html").read_text()


def test_written_text_cannot_be_a_formula(tmp_path):
    texts = ["=1+1", " @A1", "-2+3", "+x", "\tx", "-1.5", "a;=1", None]
    write_table(pa.table({"=h": texts, "n": [-0.1] * 8}), tmp_path / "out.csv")
    with open(tmp_path / "out.csv", newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file, quoting=csv.QUOTE_NONNUMERIC)
    assert header == ["'=h", "n"]
    assert [row[0] for row in rows] == ["'=1+1", "' @A1", "'-2+3", "'+x", "'\tx", "-1.5", "a;=1", ""]
    assert {row[1] for row in rows} == {-0.1}
