import errno
import os
import shutil
import signal
import stat
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from orchestrator.results import files
from orchestrator.results.storage import StorageError, Store, StoreReader
from tests.results.storage.runs import FINISHED, add_trial, open_journal
from tests.versions import needs

WRITER = """
import os, sys, time
from orchestrator.results.storage import Store
from runs import add_trial, open_journal

journal = open_journal(Store(sys.argv[1], "search"))
start = time.monotonic()
journal.clock = lambda: 100 + time.monotonic() - start
for trial in range(50):
    add_trial(journal, trial)
child = os.fork() if sys.argv[2] == "fork" else -1
if child == 0:
    time.sleep(60)
    os._exit(0)
print(child, flush=True)
while True:
    pass
"""


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


FORK_MARKS = [pytest.mark.posix, needs("filelock", (3, 31), "a fork may keep its parent's lock")]


@pytest.mark.parametrize("company", ["alone", pytest.param("fork", marks=FORK_MARKS)])
def test_a_busy_writer_that_is_killed_leaves_its_results_and_time_but_no_lock(tmp_path, company):
    command = [sys.executable, "-c", WRITER, str(tmp_path), company]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=Path(__file__).parent) as writer:
        forked = int(writer.stdout.readline())
        try:
            with pytest.raises(StorageError, match="Another run"):
                Store(tmp_path, "search")
            wait_until(lambda: StoreReader(tmp_path).result().about.elapsed > 101)
            writer.kill()
            writer.wait()
            with Store(tmp_path, "search") as store:
                journal = open_journal(store)
        finally:
            writer.kill()
            if company == "fork":
                os.kill(forked, signal.SIGKILL)
    assert (len(journal.proposals), len(journal.records)) == (50, 100)
    assert journal.elapsed > 101


@pytest.fixture
def sittings(tmp_path):
    """Three writes of one trial each; gives the log and its size after each."""
    sizes = []
    for trial in range(3):
        with Store(tmp_path, "search") as store:
            add_trial(open_journal(store), trial)
        sizes.append((tmp_path / "journal.arrows").stat().st_size)
    return tmp_path / "journal.arrows", sizes


def test_a_torn_last_write_is_dropped_and_repaired(tmp_path, sittings):
    log, sizes = sittings
    whole = log.read_bytes()
    cuts = [*range(0, len(whole), 397), *(size - short for size in sizes for short in (0, 1, 16, 20, 24))]
    torn = [(whole[:cut], sum(size <= cut for size in sizes)) for cut in cuts]
    torn += [(whole + bytes(4096), 3), (whole[: sizes[1]] + bytes(512) + whole[sizes[1] + 512 :], 2)]
    for content, kept in torn:
        log.write_bytes(content)
        with Store(tmp_path, "search") as store:
            journal = open_journal(store)
            assert (len(journal.proposals), len(journal.records)) == (kept, 2 * kept)
            add_trial(journal, kept)
        assert StoreReader(tmp_path).result().counts == {"complete": kept + 1}


def test_damage_in_the_middle_is_an_error(tmp_path, sittings):
    log, sizes = sittings
    whole = log.read_bytes()
    for place in [*range(0, sizes[1], 53), *range(sizes[1] - 24, sizes[1])]:
        log.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        with pytest.raises(StorageError, match=r"journal\.arrows is damaged"):
            StoreReader(tmp_path).result()
    with pytest.raises(StorageError, match="damaged"), Store(tmp_path, "search") as store:
        open_journal(store)


def test_damage_to_a_quick_finished_search_is_not_taken_for_a_torn_write(tmp_path):
    with Store(tmp_path, "search") as store:
        journal = open_journal(store)
        add_trial(journal, 0)
        journal.describe(FINISHED)
    log = tmp_path / "journal.arrows"
    log.write_bytes(log.read_bytes().replace(b"complete", b"cimplete", 1))
    with pytest.raises(StorageError, match="damaged"):
        StoreReader(tmp_path).result()


@contextmanager
def files_limited_to(size):
    """The kernel then cuts a write short and fails it, as on a full disk."""
    import resource

    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.posix
def test_a_failed_write_is_raised_and_costs_nothing_that_was_stored(tmp_path, sittings):
    store = Store(tmp_path, "search")
    journal = open_journal(store)
    with files_limited_to(sittings[1][-1] + 100):
        add_trial(journal, 3)
        with pytest.raises(OSError, match=str(tmp_path)) as raised:
            wait_until(store.check)
    assert raised.value.errno == errno.EFBIG
    for call in (lambda: add_trial(journal, 4), store.close):
        with pytest.raises(OSError, match=str(tmp_path)):
            call()
    with Store(tmp_path, "search") as store:
        add_trial(open_journal(store), 3)
    assert StoreReader(tmp_path).result().counts == {"complete": 4}


def test_a_copy_taken_while_writing_opens_and_resumes(tmp_path, monkeypatch):
    monkeypatch.setattr("orchestrator.results.storage.writer.INTERVAL", 0.001)
    with Store(tmp_path / "run", "search") as store:
        journal = open_journal(store)
        for trial in range(1000):
            add_trial(journal, trial)
            if trial % 100 == 99:
                time.sleep(0.002)
                shutil.copytree(store.folder, tmp_path / f"copy{trial}", ignore=shutil.ignore_patterns(".*"))
    for copy in tmp_path.glob("copy*"):
        result = StoreReader(copy).result()
        assert result.scores.tolist() == pytest.approx([t / 7 + 0.5 for t in range(len(result.params))])
        with Store(copy, "search") as store:
            journal = open_journal(store)
        assert all(record.trial < len(journal.proposals) for record in journal.records)
    assert StoreReader(tmp_path / "run").result().folds.num_rows == 2000
    assert len(list((tmp_path / "run").iterdir())) == 4


def test_a_journal_that_is_removed_in_a_run_is_not_continued_without_its_start(tmp_path, sittings):
    store = Store(tmp_path, "search")
    journal = open_journal(store)
    sittings[0].unlink()
    add_trial(journal, 3)
    with pytest.raises(StorageError, match="removed or cut short"):
        store.close()
    assert StoreReader(tmp_path).result().params == []


def test_a_file_system_that_cannot_sync_a_folder_can_hold_a_run(tmp_path, monkeypatch):
    def fsync(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(os, "fsync", fsync)
    with Store(tmp_path, "search") as store:
        add_trial(open_journal(store), 0)
    assert StoreReader(tmp_path).result().counts == {"complete": 1}


def test_a_write_waits_for_a_file_that_windows_holds_open_but_not_for_ever(tmp_path, monkeypatch):
    rename, refusals = Path.replace, [PermissionError(errno.EACCES, "Access is denied")] * 3

    def replace(source, target):
        if refusals:
            raise refusals.pop()
        return rename(source, target)

    monkeypatch.setattr(Path, "replace", replace)
    monkeypatch.setattr(files, "_PATIENCE", 30)
    files.replace(tmp_path / "file", b"first")
    refusals += [PermissionError(errno.EACCES, "Access is denied")] * 1000
    monkeypatch.setattr(files, "_PATIENCE", 0.1)
    with pytest.raises(PermissionError):
        files.replace(tmp_path / "file", b"second")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"first"]
