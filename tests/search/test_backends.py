"""Where the work runs, and what the caller sees meanwhile."""

import os
import pty
import subprocess
import sys
import threading

import nbformat
import pytest
from joblib import cpu_count
from nbclient import NotebookClient

from orchestrator import SearchCV
from tests.estimators import X_TINY, Y_TINY, Bowl

SLOW = """
from orchestrator import SearchCV
from tests.estimators import *
search = SearchCV(Bowl(pause=0.05), {"a": range(8)}, backend="inline").fit(X_TINY, Y_TINY)
"""


def pids(search):
    return set(search.result_.folds["pid"].to_pylist())


def test_ray_runs_one_tune_experiment_with_a_reused_worker_on_every_core(monkeypatch):
    from ray import tune

    experiments, fit = [], tune.Tuner.fit
    monkeypatch.setattr(tune.Tuner, "fit", lambda self: experiments.append(self) or fit(self))
    cores = min(cpu_count(), 4)
    search = SearchCV(Bowl(pause=0.1), {"a": range(8 * cores)}, backend="ray", n_jobs=cores)
    assert len(pids(search.fit(X_TINY, Y_TINY)) - {os.getpid()}) == cores
    assert len(experiments) == 1


def test_n_jobs_limits_the_workers():
    search = SearchCV(Bowl(pause=0.1), {"a": range(4)}, backend="ray", n_jobs=1).fit(X_TINY, Y_TINY)
    assert len(pids(search)) == 1


def test_auto_keeps_a_short_search_inline():
    assert pids(SearchCV(Bowl(), {"a": range(9)}).fit(X_TINY, Y_TINY)) == {os.getpid()}


@pytest.mark.skipif(cpu_count() < 2, reason="one core gains nothing from Ray")
def test_auto_hands_a_long_search_over_to_ray():
    caller = os.getpid()

    class SlowAtHome(Bowl):
        def fit(self, X, y):
            self.pause = 0.2 * (os.getpid() == caller)
            return super().fit(X, y)

    search = SearchCV(SlowAtHome(), {"a": range(100)}).fit(X_TINY, Y_TINY)
    assert pids(search) > {caller}
    assert (search.result_.about.backend, search.result_.folds.num_rows) == ("ray", 500)


def test_auto_stays_inline_with_what_cannot_be_pickled():
    lock = threading.Lock()

    def scorer(model, X, y):
        with lock:
            return model.a

    search = SearchCV(Bowl(pause=0.1), {"a": range(10)}, scoring=scorer).fit(X_TINY, Y_TINY)
    assert (search.best_params_, pids(search)) == ({"a": 9}, {os.getpid()})


def test_a_short_search_imports_neither_ray_nor_optuna_nor_plotly_and_prints_nothing_to_a_pipe():
    check = "import sys; assert not {'ray', 'optuna', 'plotly', 'bayes_opt'} & set(sys.modules)"
    done = subprocess.run([sys.executable, "-c", SLOW + check], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_a_terminal_shows_progress():
    ours, theirs = pty.openpty()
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
