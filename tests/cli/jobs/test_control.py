"""What the job commands refuse without a cluster. `test_submit.py` runs them on a real one."""

import pytest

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
