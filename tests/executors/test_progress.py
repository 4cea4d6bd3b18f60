"""What the caller sees while the work runs."""

import os
import subprocess
import sys

import nbformat
import pytest
from nbclient import NotebookClient

from orchestrator import SearchCV
from tests.estimators import X_TINY, Y_TINY, Bowl

SLOW = """
from orchestrator import SearchCV
from tests.estimators import *
search = SearchCV(Bowl(pause=0.05), {"a": range(8)}, backend="inline").fit(X_TINY, Y_TINY)
"""


def test_a_short_search_imports_neither_ray_nor_optuna_nor_plotly_and_prints_nothing_to_a_pipe():
    check = "import sys; assert not {'ray', 'optuna', 'plotly', 'bayes_opt'} & set(sys.modules)"
    done = subprocess.run([sys.executable, "-c", SLOW + check], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_a_terminal_shows_progress():
    ours, theirs = pytest.importorskip("pty").openpty()
    subprocess.run([sys.executable, "-c", SLOW], stderr=theirs, check=True)
    shown = os.read(ours, 10_000).decode()
    os.close(ours)
    os.close(theirs)
    assert all(part in shown for part in ("8/8 candidates", "best -0.5", " left"))


def test_a_notebook_shows_progress_and_a_summary():
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(SLOW + "search.result_")])
    *streams, summary = NotebookClient(notebook).execute().cells[0].outputs
    assert "8/8 candidates" in "".join(each.text for each in streams if each.name == "stdout")
    assert "<table>" in summary.data["text/html"]


def test_verbose_prints_each_fold_and_the_summary(capsys):
    SearchCV(Bowl(), {"a": [1]}, cv=2, verbose=2).fit(X_TINY, Y_TINY)
    lines = capsys.readouterr().out.splitlines()
    assert [line[:16] for line in lines[:3]] == ["[CV 1/2] END a=1", "[CV 2/2] END a=1", "Best score: -0.9"]
