"""The job commands without a cluster. `test_submit.py` runs them on a real one."""

import os
from pathlib import Path

import pytest

from orchestrator.cli.jobs import control
from orchestrator.cli.jobs.client import JobDetails
from orchestrator.cli.jobs.folder import JobHandle
from orchestrator.cli.jobs.upload import prepare_upload
from tests.cli.wine import call

pytestmark = pytest.mark.usefixtures("sweep_file")


def refusal(line, code=2):
    (said,) = call(line, code).stderr.splitlines()
    return said


def submit(address, out="out", code=2):
    return refusal(f"submit project/sweep.yaml --address {address} --out {out}", code)


def test_an_address_of_another_scheme_is_refused(address, tmp_path):
    assert "Jobs address" in submit(address.replace("http", "ray"))
    assert not (tmp_path / "out").exists()


def test_an_address_with_credentials_is_refused_without_showing_them(address, tmp_path):
    line = submit(address.replace("//", "//me:hunter2@"))
    assert "cannot hold credentials" in line
    assert "hunter2" not in line
    assert not (tmp_path / "out").exists()


def test_a_folder_of_other_files_is_refused(address):
    assert "not a folder of stored results" in submit(address, "project")


@pytest.mark.parametrize("command", ["status", "stop", "fetch"])
def test_a_folder_without_a_job_is_refused(command):
    assert "No job was submitted" in refusal(f"{command} project")


def test_an_address_where_nothing_answers_is_named(address, monkeypatch):
    monkeypatch.setenv("RAY_AUTH_MODE", "disabled")
    expected = f"Error: No cluster answers at {address}. Check the address, and any tunnel to it."
    assert submit(address, code=1) == expected


@pytest.fixture
def cluster(monkeypatch):
    """A stand-in for a cluster whose job has a given status, or none, and hands back no files."""

    class Client:
        status = None

        def __init__(self, address):
            self.address = address

        def find(self, job):
            return self.status and JobDetails(submission_id=job, status=self.status)

        def start(self, *_):
            Client.status = "RUNNING"

        def stop(self, _):
            Client.status = "STOPPED" if self.status == "RUNNING" else self.status

        def download(self, *_):
            return False

    monkeypatch.setattr(control, "JobsClient", Client)
    return Client


def save_handle(exit_code, inputs=""):
    JobHandle(address="stand-in", job="job", inputs=inputs, exit_code=exit_code).save(Path("out"))


@pytest.mark.parametrize("command", ["status", "fetch", "fetch --follow"])
@pytest.mark.parametrize(("ended_with", "code"), [(0, 0), (1, 1), (2, 2), (130, 130), (-9, 137)])
@pytest.mark.usefixtures("cluster")
def test_a_job_that_has_ended_gives_its_own_exit_code(command, ended_with, code):
    save_handle(ended_with)
    call(f"{command} out", code)


@pytest.mark.parametrize(
    ("command", "status", "code"),
    [
        ("status", "RUNNING", 0),
        ("status", "SUCCEEDED", 0),
        ("status", "FAILED", 1),
        ("status", "STOPPED", 130),
        ("status", None, 1),
        ("fetch", "RUNNING", 0),
        ("fetch", "SUCCEEDED", 1),  # Its results did not come.
        ("fetch", "FAILED", 1),
        ("fetch", None, 1),
        ("stop", "RUNNING", 0),
        ("stop", "FAILED", 1),
        ("stop", None, 1),
    ],
)
def test_until_then_the_clusters_word_decides_the_exit_code(cluster, command, status, code):
    cluster.status = status
    save_handle(None)
    call(f"{command} out", code)


@pytest.fixture
def table(sweep_file, tmp_path, monkeypatch):
    """A table behind a URI, whose sweep is in `out` as a job that succeeded leaves it."""
    monkeypatch.syspath_prepend(tmp_path)  # This restores the path afterwards.
    path = tmp_path / "tables/wine.csv"
    models = "{m: sklearn.dummy.DummyClassifier}"
    sweep_file.write_text(f"data: {{path: '{path.as_uri()}', target: target}}\ncv: 2\nmodels: {models}")
    call("run project/sweep.yaml --out out --inline")
    save_handle(0, prepare_upload(sweep_file).digest)
    return path


AGAIN = "submit project/sweep.yaml --address stand-in --out out --detach"


@pytest.mark.usefixtures("table", "cluster")
def test_a_sweep_whose_uri_is_unchanged_is_finished():
    assert "This sweep is finished" in call(AGAIN).stdout


def grow(path):
    before = path.stat()
    path.write_text(path.read_text() + "\n")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.usefixtures("cluster")
@pytest.mark.parametrize(
    ("change", "doubt"),
    [
        (grow, "another size or time"),
        (lambda path: os.utime(path, (1, 1)), "another size or time"),
        (Path.unlink, "cannot be checked"),
    ],
    ids=["size", "time", "unreadable"],
)
def test_a_uri_that_may_have_changed_is_left_to_a_new_job(table, change, doubt):
    change(table)
    printed = call(AGAIN)
    assert doubt in printed.stderr
    assert "Started the job" in printed.stdout


def test_a_running_job_is_not_attached_to_once_its_uri_has_changed(table, cluster, sweep_file):
    cluster.status = "RUNNING"
    save_handle(None, prepare_upload(sweep_file).digest)
    grow(table)
    assert "an earlier version" in refusal(AGAIN)
