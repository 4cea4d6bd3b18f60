"""The commands: in this process without Ray where that will do, and as real processes on Ray otherwise."""

import io
import os
import runpy
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from functools import partial
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.datasets import load_wine

from orchestrator import load
from orchestrator.cli import main
from orchestrator.cli.runs.sweeping import FileSweep
from orchestrator.cli.sweep_file.loading import load_sweep

MODULE = '''
import os, time
from sklearn.tree import DecisionTreeClassifier

class Tree(DecisionTreeClassifier):
    """Notes each fit. While there is a file called hold, the deepest trees wait."""

    def fit(self, X, y, check_input=True):
        while self.max_depth == 6 and os.path.exists("hold"):
            open("waiting", "w").close()
            time.sleep(0.05)
        with open("fits", "a") as log:
            print(self.max_depth, file=log)
        return super().fit(X, y)
'''
SWEEP = """
data: {path: wine.csv, target: kind}
cv: 3
models:
  "=own": {estimator: own_trees.Tree, params: {max_depth: 1}, space: {max_depth: [1, 2, 3]}}
"""
MORE = "  svm: {estimator: sklearn.svm.SVC, preprocess: true, space: {C: [1, 10]}}\n"
BAD = "  bad: {estimator: sklearn.svm.SVC, params: {kernel: rfb}, space: {C: [1]}}\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    wine = load_wine(as_frame=True)
    table = wine.data.iloc[:, :4].assign(kind=wine.target.map({0: "dry", 1: "süß", 2: "red"}))
    table.rename_axis("id").to_csv(tmp_path / "wine.csv")
    (tmp_path / "own_trees.py").write_text(MODULE)
    (tmp_path / "sweep.yaml").write_text(SWEEP)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield tmp_path
    sys.modules.pop("own_trees", None)


def call(line, code=0):
    # Click 8.1 mixes the two streams unless told not to.
    runner = CliRunner(mix_stderr=False) if hasattr(CliRunner(), "mix_stderr") else CliRunner()
    result = runner.invoke(main, line.split(), prog_name="orchestrator", catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def run(sweep=SWEEP, more="", code=0):
    Path("sweep.yaml").write_text(sweep)
    return call(f"run sweep.yaml --out out --inline {more}", code)


def start(line, **settings):
    command = [sys.executable, "-P", "-m", "orchestrator", *line.split()]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **settings)


def fits():
    return Counter(Path("fits").read_text().split())


def wait_for(condition, process):
    deadline = time.monotonic() + 90
    while not condition():
        assert process.poll() is None, process.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_help_imports_nothing_heavy():
    code = (
        "import sys; from orchestrator.cli import main\n"
        "for name in main.commands: main([name, '--help'], standalone_mode=False)\n"
        "sys.exit(sorted({'numpy', 'pandas', 'pydantic', 'ray', 'sklearn'} & set(sys.modules)) or 0)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")
    assert "--dry-run" in done.stdout


def test_run_writes_its_outputs_and_an_added_model_alone_is_run():
    first = run(more="--progress")
    assert first.stdout.splitlines()[-1] == f"Report: {Path('out/report.html').resolve()}"
    assert "1 of 1 searches finished, 12 fits stored" in first.stderr
    before = fits()
    run(SWEEP + MORE)
    assert fits() == before
    assert pd.read_parquet("out/leaderboard.parquet")["model"].tolist() == ["svm", "=own"]
    assert pd.read_csv("out/leaderboard.csv")["model"].tolist() == ["svm", "'=own"]
    refused = run(SWEEP.replace("{max_depth: 1}", "{min_samples_leaf: 9}"), code=2)
    assert "min_samples_leaf" in refused.stderr
    assert "new name" in refused.stderr


def test_exit_codes_tell_some_failures_from_all():
    assert "bad failed" in run(SWEEP + BAD).stdout
    run(SWEEP + BAD, "--strict", code=3)
    assert "every model failed" in run(SWEEP.partition('  "=own"')[0] + BAD, code=1).stderr


@pytest.mark.filterwarnings("always")
def test_a_secret_in_a_models_error_or_warning_is_not_shown_or_written():
    said = 'said = "https://me:hunter2@host"; __import__("warnings").warn(said); raise ValueError(said)'
    Path("own_trees.py").write_text(MODULE.replace("return super().fit(X, y)", said))
    result = run(SWEEP + MORE)
    output = result.stdout + result.stderr
    assert "Warning: https://<hidden>@host" in output
    assert "hunter2" not in output + Path("out/leaderboard.csv").read_text()


def test_a_dry_run_counts_the_fits_and_writes_nothing(folder):
    before = set(folder.iterdir())
    said = call("run sweep.yaml --out out --dry-run").stdout
    assert {path.name for path in set(folder.iterdir()) - before} <= {"__pycache__"}
    run()
    assert f"At most {fits().total() + 3} fits" in said  # three are the dummy's
    Path("sweep.yaml").write_text(SWEEP + BAD)
    assert "'bad' would fail: The 'kernel' parameter" in call("run sweep.yaml --dry-run", 2).stderr


def test_a_table_needs_no_file():
    said = call("run wine.csv --target kind --dry-run --drop ash --cv 3").stdout
    assert "Classification of 'kind' into 3 classes" in said
    assert "from 3 features" in said
    assert "boosting" in said


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run sweep.yaml", "Missing option '--out'"),
        ("run sweep.yaml --out out --cv 3", "Set `cv` in the sweep file"),
        ("run sweep.yaml --out out --target kind", "--target is for a table"),
        ("run nothing.yaml --out out", "cannot read it"),
        ("run wine.csv --out out", "needs --target"),
        ("run wine.csv --target knd --out out", "Did you mean 'kind'"),
        ("run wine.csv --target kind --out out --holdout 20", "holdout"),
        ("run sweep.yaml --out . --inline", "not a folder of stored results"),
        ("run sweep.yaml --out . --dry-run", "not a folder of stored results"),
        ("report out", "There is no folder"),
        ("predict out wine.csv --out wine.csv --overwrite", "the table itself"),
        ("report out --out wine.csv --overwrite", "must end in .html"),
        ("rn", "No such command"),
    ],
)
def test_a_mistake_is_one_line_and_exits_with_2(line, message):
    (said,) = call(line, 2).stderr.splitlines()
    assert said.startswith("Error: ")
    assert message in said
    assert not Path("out").exists()


@pytest.mark.parametrize("line", ["--debug report out", "report out --debug"])
def test_debug_lets_the_traceback_through(line):
    with pytest.raises(ValueError, match="There is no folder"):
        call(line)


def test_report_rebuilds_everything_without_the_data():
    said = run().stdout
    board = pd.read_parquet("out/leaderboard.parquet")
    for name in ("wine.csv", "out/report.html", "out/leaderboard.parquet"):
        Path(name).unlink()
    assert call("report out").stdout == said
    assert pd.read_parquet("out/leaderboard.parquet").equals(board)
    assert "looks like a row id" in Path("out/report.html").read_text()


def test_predict_matches_columns_by_name_and_keeps_every_row():
    run(SWEEP + MORE)
    table = pd.read_csv("wine.csv").sample(20, random_state=0)
    features = table.columns[1:5]
    table.loc[table.index[3], features] = None
    table.iloc[:, ::-1].to_csv("new.csv", index=False)
    found = pd.read_csv(io.StringIO(call("predict out new.csv").stdout))
    assert found["id"].tolist() == table["id"].tolist()
    assert found["prediction"].tolist() == load("out").best_estimator_.predict(table[features]).tolist()
    assert "süß" in set(found["prediction"])
    call("predict out new.csv --model =own --probabilities --out p.parquet")
    shares = pd.read_parquet("p.parquet").filter(like="probability_")
    assert (shares.idxmax(axis=1) == "probability_" + pd.read_parquet("p.parquet")["prediction"]).all()
    assert "gives no probabilities" in call("predict out new.csv --probabilities", 2).stderr
    assert "Did you mean 'svm'" in call("predict out new.csv --model svn", 2).stderr
    table.drop(columns="ash").to_csv("new.csv", index=False)
    assert "needs the column 'ash'" in call("predict out new.csv", 2).stderr


def test_predict_needs_to_be_told_the_data_set_among_several():
    two = "[{path: wine.csv, target: kind}, {path: wine.csv, target: ash, name: ash}]"
    ridge = "  ridge: {estimator: sklearn.linear_model.Ridge, preprocess: true, space: {}}\n"
    run(SWEEP.replace("{path: wine.csv, target: kind}", two) + ridge)
    assert "--dataset: 'wine', 'ash'" in call("predict out wine.csv", 2).stderr
    found = pd.read_csv(io.StringIO(call("predict out wine.csv --dataset ash").stdout))
    assert found["prediction"].corr(found["ash"]) > 0.5


@pytest.mark.ray
@pytest.mark.posix
def test_interrupted_then_killed_then_repeated_on_ray_refits_nothing(folder):
    def stored():
        return load("out").searches["=own"].folds.num_rows

    # With a fit_timeout, a worker hands in what it has before each fit, and not only every second.
    Path("sweep.yaml").write_text(SWEEP.replace("[1, 2, 3]", "[1, 2, 6]") + "fit_timeout: 10m\n")
    Path("hold").touch()
    for stop in (signal.SIGINT, signal.SIGKILL):
        Path("waiting").unlink(missing_ok=True)
        # A shell makes its background jobs ignore SIGINT, and their children inherit that.
        listening = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
        with start("run sweep.yaml --out out --jobs 1", preexec_fn=listening) as process:
            try:
                wait_for(lambda: Path("waiting").exists() and stored() == fits().total(), process)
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
    assert fits() == Counter({"1": 3, "2": 3, "6": 3}) + refit
    assert result.searches["=own"].about.backend == "ray"

    # The folder alone is enough to predict with the user's own class.
    shutil.move("out", "moved")
    Path("own_trees.py").unlink()
    with start(f"predict {folder / 'moved'} {folder / 'wine.csv'}", cwd=folder.parent) as process:
        written, said = process.communicate(timeout=120)
    assert len(written.splitlines()) == 1 + 178, said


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


def test_the_example_file_passes_a_dry_run():
    examples = Path(__file__).parents[2] / "examples"
    runpy.run_path(str(examples / "write_table.py"))
    shutil.copy(examples / "sweep.yaml", "sweep.yaml")
    assert "reduced" in call("run sweep.yaml --dry-run").stdout


@pytest.mark.parametrize(
    ("line", "name"), [("predict out wine.csv", "mine.csv"), ("report out", "mine.html")]
)
def test_a_file_is_replaced_only_on_request(line, name):
    run()
    Path(name).write_text("mine")
    assert "--overwrite" in call(f"{line} --out {name}", 2).stderr
    assert Path(name).read_text() == "mine"
    call(f"{line} --out {name} --overwrite")
    assert Path(name).read_text() != "mine"


def test_rows_of_one_time_stay_on_one_side_of_folds_and_hold_out():
    table = pd.read_csv("wine.csv")
    table.assign(day=table.index % 13).to_csv("wine.csv", index=False)
    run(SWEEP.replace("kind}", "kind, time: day}") + "holdout: 0.2\nnested: 2\n")
    folds = FileSweep(load_sweep("sweep.yaml"), None, None, "inline").sweep.datasets[0].folds
    days = (table.index % 13).sort_values()
    for split in (*folds.holdout, *folds.splits, *folds.outer, *folds.inner[0], *folds.inner[1]):
        assert days[split.train].max() < days[split.test].min()
    assert "14 different times" in run(SWEEP.replace("kind}", "kind, time: day, cv: 13}"), code=2).stderr
