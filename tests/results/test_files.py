import errno
import os
import stat
from pathlib import Path

import pytest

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
