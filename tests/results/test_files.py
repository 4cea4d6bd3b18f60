import errno
import os
import stat
from pathlib import Path, PureWindowsPath

import pytest
from sklearn.dummy import DummyClassifier

import orchestrator
from orchestrator.results import files
from orchestrator.results.storage import Store, StoreReader
from tests.results.storage.runs import add_trial, open_journal


def test_a_file_system_that_cannot_sync_a_folder_can_hold_a_run(tmp_path, monkeypatch):
    def fsync(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(os, "fsync", fsync)
    with Store(tmp_path, "search") as store:
        add_trial(open_journal(store), 0)
    assert StoreReader(tmp_path).result().counts == {"complete": 1}


def refuse_renames(monkeypatch, times):
    """As Windows does while another program has the file open."""
    rename, refusals = Path.replace, [PermissionError(errno.EACCES, "Access is denied")] * times

    def replace(source, target):
        if refusals:
            raise refusals.pop()
        return rename(source, target)

    monkeypatch.setattr(Path, "replace", replace)


def test_a_write_waits_for_a_file_that_is_held_open(tmp_path, monkeypatch):
    refuse_renames(monkeypatch, times=3)
    files.replace(tmp_path / "file", b"first", timeout=30)
    assert (tmp_path / "file").read_bytes() == b"first"


def test_a_write_that_gives_up_leaves_only_the_old_file(tmp_path, monkeypatch):
    files.replace(tmp_path / "file", b"first")
    refuse_renames(monkeypatch, times=1000)
    with pytest.raises(PermissionError):
        files.replace(tmp_path / "file", b"second", timeout=0.05)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"first"]


class CloudPath:
    """Like cloudpathlib's, which downloads its file to give a local path."""

    def __str__(self):
        return "s3://bucket/run"

    def __fspath__(self):
        raise AssertionError("The file was downloaded.")


@pytest.mark.parametrize(
    "url",
    [
        "s3://bucket/run",
        "sqlite:///study.db",
        "postgresql+psycopg2://me:pw@host/db",
        "simplecache::gs://bucket",
        Path("s3://bucket/run"),
        PureWindowsPath("s3://bucket/run"),
        CloudPath(),
    ],
    ids=str,
)
def test_a_url_is_no_local_path(url):
    with pytest.raises(ValueError, match="storage must be a local path, not a URL"):
        files.local_path(url, "storage")


@pytest.mark.parametrize(
    "path", ["C:/runs", "C://runs", r"c:\runs", r"\\?\C:\runs", "run-12:30/a", "/a/s3:/b"]
)
def test_a_drive_letter_or_a_colon_makes_no_url(path):
    assert files.local_path(path, "storage") == Path(path)


URL, X, Y = "sqlite:///study.db", [[0], [1]] * 10, [0, 1] * 10


@pytest.mark.parametrize(
    "call",
    [
        lambda search: search.set_params(storage=URL).fit(X, Y),
        lambda search: orchestrator.nested_cv(search, X, Y, storage=URL),
        lambda search: orchestrator.sweep({"a": search}, X, Y, storage=URL),
        lambda search: orchestrator.learning_curve(search.estimator, X, Y, storage=URL),
        lambda search: orchestrator.load(URL),
    ],
    ids=["fit", "nested_cv", "sweep", "learning_curve", "load"],
)
def test_a_call_refuses_a_url_and_makes_no_folder(call, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match="not a URL"):
        call(orchestrator.SearchCV(DummyClassifier(), {"strategy": ["prior"]}, backend="inline"))
    assert not list(tmp_path.iterdir())
