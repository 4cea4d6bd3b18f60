"""`orchestrator run`: in this process where that will do, and as a real process otherwise."""

import os
import shutil
import signal
import time
from collections import Counter
from functools import partial
from pathlib import Path

import pandas as pd
import pytest

from orchestrator import load
from orchestrator.cli.run import plan_sweep
from orchestrator.cli.sweep_file.loading import load_sweep
from orchestrator.cli.sweep_file.searches import build_datasets
from tests.cli.wine import BAD, MODULE, MORE, SWEEP, call, fits, run, start


def test_the_last_line_is_the_reports_path(first_run):
    assert first_run.stdout.splitlines()[-1] == f"Report: {(first_run.folder / 'out/report.html').resolve()}"


def test_a_note_is_printed_once(first_run):
    assert (first_run.stdout + first_run.stderr).count("Classification of 'kind'") == 1


def test_progress_counts_what_is_stored(first_run):
    assert "2 of 2 searches finished, 21 fits stored" in first_run.stderr


@pytest.mark.usefixtures("folder")
def test_only_an_added_model_is_run():
    run()
    before = fits()
    run(SWEEP + MORE)
    assert (fits() - before).total() == 1  # One fold checks the user's code.
    assert pd.read_parquet("out/leaderboard.parquet")["model"].tolist() == ["svm", "=own"]


@pytest.mark.usefixtures("finished")
def test_a_changed_model_is_refused():
    refused = run(SWEEP.replace("{max_depth: 1}", "{min_samples_leaf: 9}"), code=2)
    assert "min_samples_leaf" in refused.stderr
    assert "new name" in refused.stderr


@pytest.mark.usefixtures("finished")
def test_one_failed_model_changes_the_exit_code_only_with_strict():
    assert "bad failed" in run(SWEEP + BAD).stdout
    run(SWEEP + BAD, "--strict", code=3)


@pytest.mark.usefixtures("folder")
def test_a_run_and_its_report_fail_when_every_model_does():
    assert "every model failed" in run(SWEEP.partition('  "=own"')[0] + BAD, code=1).stderr
    assert "every model failed" in call("report out", 1).stderr


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize("score", ["nan", "-inf"])
def test_a_run_and_its_report_fail_without_a_finite_score(score):
    Path("own_trees.py").write_text(MODULE + f"def score(*_): return float('{score}')")
    run(SWEEP + "scoring: own_trees.score\n", code=1)
    call("report out", 1)


@pytest.mark.usefixtures("folder")
def test_a_run_and_its_report_name_a_column_that_gives_the_target_away():
    table = pd.read_csv("wine.csv")
    table.assign(label=table["kind"].str.upper()).to_csv("wine.csv", index=False)
    for printed in (run(), call("report out")):
        assert "'label'" in printed.stdout


@pytest.mark.usefixtures("folder")
def test_a_run_and_its_report_say_when_no_model_beats_the_dummy():
    sweep = SWEEP.partition('  "=own"')[0] + "  same: sklearn.dummy.DummyClassifier\n"
    for printed in (run(sweep), call("report out")):
        assert "better" in printed.stdout


@pytest.fixture
def days(folder):
    """Add a column of 13 days to the table, and return it in order."""
    table = pd.read_csv("wine.csv")
    table.assign(day=table.index % 13).to_csv("wine.csv", index=False)
    return (table.index % 13).sort_values()


def test_rows_of_one_time_stay_on_one_side_of_every_split(days):
    run(SWEEP.replace("kind}", "kind, time: day}") + "holdout: 0.2\nnested: 2\n")
    spec = load_sweep("sweep.yaml")
    folds = plan_sweep(spec, build_datasets(spec)).datasets[0].folds
    for split in (*folds.holdout, *folds.splits, *folds.outer, *folds.inner[0], *folds.inner[1]):
        assert days[split.train].max() < days[split.test].min()


@pytest.mark.usefixtures("days")
def test_folds_in_time_order_need_enough_times():
    assert "14 different times" in run(SWEEP.replace("kind}", "kind, time: day, cv: 13}"), code=2).stderr


@pytest.mark.usefixtures("folder")
def test_a_time_budget_ends_a_run_that_has_an_endless_model():
    Path("sweep.yaml").write_text(SWEEP.replace("[1, 2, 3]", "[6]") + MORE + "time_budget: 10s\n")
    Path("hold").touch()
    with start("run sweep.yaml --out out") as process:
        try:
            _, said = process.communicate(timeout=60)
        finally:
            process.kill()
    assert process.returncode == 0, said
    board = load("out").leaderboard.to_pydict()
    assert dict(zip(board["model"], board["status"], strict=True)) == {
        "svm": "complete",
        "=own": "unfinished",
    }
    assert Path("waiting").exists()


def wait_for(condition, process):
    deadline = time.monotonic() + 90
    while not condition():
        assert process.poll() is None, process.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.1)


@pytest.mark.ray
@pytest.mark.posix
def test_interrupted_then_killed_then_repeated_on_ray_refits_nothing(folder):
    def stored():
        return load("out").searches["=own"].folds.num_rows

    # With a fit_timeout, a worker hands in what it has before each fit, and not only every second.
    Path("sweep.yaml").write_text(SWEEP.replace("[1, 2, 3]", "[1, 2, 6]") + "fit_timeout: 10m\n")
    Path("hold").touch()
    for checks, stop in enumerate((signal.SIGINT, signal.SIGKILL)):  # Each resume checks one stored fold.
        Path("waiting").unlink(missing_ok=True)
        # A shell makes its background jobs ignore SIGINT, and their children inherit that.
        listening = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
        with start("run sweep.yaml --out out --jobs 1", preexec_fn=listening) as process:
            try:
                wait_for(
                    lambda n=checks: Path("waiting").exists() and stored() + n == fits().total(), process
                )
                os.kill(process.pid, stop)
                _, said = process.communicate(timeout=60)
            finally:
                process.kill()
        if stop == signal.SIGINT:
            assert process.returncode == 130
            assert said.splitlines()[-1].endswith("repeat the command to resume.")
            assert "Traceback" not in said
        assert "unfinished" in call("report out").stdout
    Path("hold").unlink()
    with start("run sweep.yaml --out out --ray") as process:
        _, said = process.communicate(timeout=180)
    assert process.returncode == 0, said
    result = load("out")
    refit = Counter([str(result.best_params_["max_depth"])])
    assert (fits() - refit)["6"] == 3
    assert fits().total() == 3 * 3 + 1 + 2  # The folds, the refit and two checks.
    assert result.searches["=own"].about.backend == "ray"

    # The folder alone is enough to predict with the user's own class.
    shutil.move("out", "moved")
    Path("own_trees.py").unlink()
    with start(f"predict {folder / 'moved'} {folder / 'wine.csv'}", cwd=folder.parent) as process:
        written, said = process.communicate(timeout=120)
    assert len(written.splitlines()) == 1 + 178, said
