"""`--dry-run`, of `run` and of `submit`."""

import runpy
import shutil
from pathlib import Path

import pytest

from orchestrator.results.storage import Store
from tests.cli.wine import BAD, MORE, SWEEP, call

RUN = "run sweep.yaml --out out --dry-run"
SUBMIT = "submit sweep.yaml --address http://127.0.0.1:1 --out out --dry-run"
both = pytest.mark.parametrize("line", [RUN, SUBMIT], ids=["run", "submit"])


@pytest.fixture(autouse=True)
def no_connection(monkeypatch):
    monkeypatch.setenv("RAY_AUTH_MODE", "disabled")
    monkeypatch.setattr("socket.socket.connect", lambda *_: pytest.fail("A dry run made a connection."))


@both
def test_a_dry_run_writes_nothing(folder, line):
    before = set(folder.iterdir())
    call(line)
    assert {path.name for path in set(folder.iterdir()) - before} <= {"__pycache__"}


@pytest.mark.usefixtures("folder")
def test_a_dry_run_counts_the_fits_of_the_real_run(first_run):
    n_fits = len((first_run.folder / "fits").read_text().split()) + 3  # Three are the baseline's.
    assert f"At most {n_fits} fits" in call("run sweep.yaml --dry-run").stdout


@pytest.mark.usefixtures("folder")
def test_a_dry_run_finds_a_bad_parameter_value():
    Path("sweep.yaml").write_text(SWEEP + BAD)
    assert "'bad' would fail: The 'kernel' parameter" in call("run sweep.yaml --dry-run", 2).stderr


@pytest.mark.usefixtures("folder")
def test_a_table_needs_no_file():
    said = call("run wine.csv --target kind --dry-run --drop ash --cv 3").stdout
    assert "Classification of 'kind' into 3 classes" in said
    assert "from 3 features" in said
    assert "boosting" in said


@pytest.mark.usefixtures("folder")
def test_the_example_file_passes_a_dry_run():
    examples = Path(__file__).parents[2] / "examples"
    runpy.run_path(str(examples / "write_table.py"))
    shutil.copy(examples / "sweep.yaml", "sweep.yaml")
    assert "reduced" in call("run sweep.yaml --dry-run").stdout


@both
@pytest.mark.usefixtures("folder")
def test_a_misspelt_target_is_found(line):
    Path("sweep.yaml").write_text(SWEEP.replace("kind", "knd"))
    assert "Did you mean 'kind'" in call(line, 2).stderr


@both
def test_a_folder_that_would_resume_passes_untouched(finished, line):
    def state():
        return {path: path.stat().st_mtime_ns for path in (finished / "out").rglob("*")}

    before = state()
    Path("sweep.yaml").write_text(SWEEP + MORE + MORE.replace("svm:", "added:"))
    call(line)
    assert state() == before


@pytest.mark.usefixtures("finished")
@pytest.mark.parametrize(
    ("old", "new"),
    [("{max_depth: 1}", "{min_samples_leaf: 9}"), ("[1, 2, 3]", "[1, 2]"), ("cv: 3", "cv: 4")],
    ids=["model", "space", "folds"],
)
def test_a_folder_is_refused_in_the_words_of_the_run(old, new):
    Path("sweep.yaml").write_text(SWEEP.replace(old, new))
    assert (
        len(
            {
                call(line, 2).stderr.splitlines()[-1]
                for line in (RUN, SUBMIT, RUN.replace("dry-run", "inline"))
            }
        )
        == 1
    )


@pytest.mark.posix
@pytest.mark.usefixtures("folder")
def test_a_folder_in_use_is_refused():
    with Store("out", "sweep"):
        assert "Another run is writing" in call(RUN, 2).stderr


@pytest.mark.usefixtures("folder")
def test_a_folder_that_cannot_be_made_is_refused():
    assert "not a folder that you can write to" in call(RUN.replace(" out", " wine.csv/out"), 2).stderr


@pytest.mark.usefixtures("folder")
def test_submit_checks_the_address():
    assert "Jobs address" in call(SUBMIT.replace("http", "ray"), 2).stderr


def test_submit_reads_a_file_uri_of_this_machine(folder):
    Path("sweep.yaml").write_text(f"data: {{path: '{(folder / 'wine.csv').as_uri()}', target: knd}}")
    assert "Did you mean 'kind'" in call(SUBMIT, 2).stderr


def test_submit_says_that_it_has_not_checked_a_table_that_is_elsewhere(folder):
    Path("sweep.yaml").write_text(SWEEP.replace("wine.csv", f"'{(folder / 'far.csv').as_uri()}'"))
    assert "Not checked" in call(SUBMIT).stderr


def test_submit_checks_the_models_of_a_table_that_is_elsewhere(folder):
    sweep = SWEEP.replace("wine.csv", f"'{(folder / 'far.csv').as_uri()}'")
    Path("sweep.yaml").write_text(sweep.replace("space: {max_depth", "space: {max_dept"))
    assert "Did you mean 'max_depth'" in call(SUBMIT, 2).stderr


@pytest.mark.usefixtures("folder")
def test_submit_needs_no_library_that_only_the_cluster_has():
    Path("sweep.yaml").write_text(SWEEP + "  far: only_on_the_cluster.Model\n")
    assert "this machine lacks 'only_on_the_cluster'" in call(SUBMIT).stderr
