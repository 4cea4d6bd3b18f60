"""What the caller sees while the work runs."""

import os
import subprocess
import sys

import nbformat
import pytest
from nbclient import NotebookClient

from orchestrator import SearchCV
from tests.estimators import X_TINY, Y_TINY, Bowl

#: A search that lasts just long enough for the bar to appear.
SLOW = """
from orchestrator import SearchCV
from tests.estimators import *
search = SearchCV(Bowl(pause=0.045), {"a": range(8)}, backend="inline").fit(X_TINY, Y_TINY)
"""


@pytest.fixture(scope="module")
def piped(tmp_path_factory):
    """The search in a process of its own, and the modules that the process imported."""
    listing = tmp_path_factory.mktemp("piped") / "modules"
    code = SLOW + "import pathlib, sys; pathlib.Path(sys.argv[1]).write_text(' '.join(sys.modules))"
    done = subprocess.run([sys.executable, "-c", code, listing], capture_output=True, text=True, check=True)
    return done, set(listing.read_text().split())


def test_a_short_search_imports_no_heavy_library(piped):
    _, modules = piped
    assert not {"ray", "optuna", "plotly", "bayes_opt"} & modules


def test_nothing_is_printed_to_a_pipe(piped):
    done, _ = piped
    assert (done.stdout, done.stderr) == ("", "")


def test_a_terminal_shows_progress(monkeypatch):
    ours, theirs = pytest.importorskip("pty").openpty()
    with open(theirs, "w") as terminal, monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", terminal)
        exec(SLOW, {})
        shown = b""
        while not shown.endswith(b"\n"):
            shown += os.read(ours, 10_000)
    os.close(ours)
    assert all(part in shown.decode() for part in ("8/8 candidates", "best -0.5", " left"))


@pytest.fixture(scope="module")
def notebook_outputs():
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(SLOW + "search.result_")])
    return NotebookClient(notebook).execute().cells[0].outputs


def test_a_notebook_shows_progress(notebook_outputs):
    assert "8/8 candidates" in "".join(each.text for each in notebook_outputs[:-1] if each.name == "stdout")


def test_a_notebook_shows_a_result_as_a_table(notebook_outputs):
    assert "<table>" in notebook_outputs[-1].data["text/html"]


def test_verbose_prints_each_fold_before_the_summary(capsys):
    SearchCV(Bowl(), {"a": [1]}, cv=2, verbose=2).fit(X_TINY, Y_TINY)
    lines = capsys.readouterr().out.splitlines()
    assert [line[:16] for line in lines[:3]] == ["[CV 1/2] END a=1", "[CV 2/2] END a=1", "Best score: -0.9"]
