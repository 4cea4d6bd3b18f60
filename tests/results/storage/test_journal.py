import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import cloudpickle
import numpy as np
import pytest
from sklearn.svm import SVC

from orchestrator import SearchCV
from orchestrator.results.records import FoldPredictions, FoldResult, TrialOutcome
from orchestrator.results.storage import StorageError, Store, StoreReader, log
from tests.results.storage.runs import ABOUT, FINISHED, add_trial, open_journal
from tests.versions import needs


def test_a_resume_finds_what_was_stored(run):
    with Store(run, "search") as store:
        journal = open_journal(store, seed=99)
    assert (journal.seed, journal.elapsed, journal.warnings) == (7, 12.5, {"slow": 3})
    assert journal.proposals == [{"C": trial / 3} for trial in range(3)]


def test_a_stored_model_is_given_only_for_its_own_trial(run):
    with Store(run, "search") as store:
        journal = open_journal(store)
        assert journal.model(2) == (cloudpickle.dumps(SVC(C=2)), 0.25)
        assert journal.model(1) is None


def test_adding_to_a_finished_search_makes_it_unfinished(run):
    with Store(run, "search") as store:
        add_trial(open_journal(store), 3)
    result = StoreReader(run).result()
    assert (result.stop_reason, result.best_trial, result.about.warnings) == ("unfinished", 3, {"slow": 3})


def test_a_later_outcome_replaces_an_earlier_one(tmp_path):
    with Store(tmp_path, "search") as store:
        journal = open_journal(store)
        add_trial(journal, 0)
        journal.record_outcome(TrialOutcome(0, "pruned", 1))
        journal.record_outcome(TrialOutcome(0, "failed", 2))
    assert StoreReader(tmp_path).result().counts == {"failed": 1}


def test_an_error_that_is_not_valid_unicode_is_escaped(tmp_path):
    with Store(tmp_path, "search") as store:
        journal = open_journal(store)
        journal.propose({"C": 1.0})
        journal.record_fold(FoldResult(0, 0, "failed", {}, {}, error="no file \udcff"))
    assert StoreReader(tmp_path).result().errors == {r"no file \udcff": 1}


def test_a_resume_finds_a_folds_predictions(tmp_path):
    predictions = FoldPredictions({"predict": np.array([1.5])}, None)
    with Store(tmp_path, "search") as store:
        journal = open_journal(store)
        journal.propose({"C": 1.0})
        journal.record_fold(FoldResult(0, 0, "complete", {}, {}, predictions=predictions))
    with Store(tmp_path, "search") as store:
        (record,) = open_journal(store).records
    assert record.predictions.responses["predict"].tolist() == [1.5]


def test_settling_the_same_again_writes_nothing(run):
    before = (run / "journal.arrows").read_bytes()
    with Store(run, "search") as store:
        journal = open_journal(store)
        journal.set_metadata(replace(FINISHED, chosen=2, elapsed=12.5, warnings={"slow": 3}))
        journal.record_outcome(TrialOutcome(0, "complete", 2))
    assert (run / "journal.arrows").read_bytes() == before


def test_a_repeat_that_fits_nothing_keeps_the_backend_that_ran(tmp_path):
    search = SearchCV(SVC(), {"C": [1]}, cv=2, backend="inline", storage=tmp_path)
    search.fit(np.eye(4), [0, 1, 0, 1])
    path = tmp_path / "journal.arrows"
    about = json.loads(log.read(path).about) | {"backend": "ray"}
    log.append(path, path.stat().st_size, about=json.dumps(about))
    assert search.fit(np.eye(4), [0, 1, 0, 1]).result_.about.backend == "ray"
    assert StoreReader(tmp_path).result().about.backend == "ray"


def test_stale_metadata_does_not_hide_results(tmp_path):
    with Store(tmp_path, "search") as store:
        journal = open_journal(store, about=replace(ABOUT, metric="f1", chosen=5))
        assert StoreReader(tmp_path).result().trials.num_rows == 0
        journal.propose({"C": 1.0})
        for fold in range(2):
            journal.record_fold(FoldResult(0, fold, "complete", {"auc": 0.25, "f1": 0.5}, {}))
        journal.record_outcome(TrialOutcome(0, "complete", 2))
    result = StoreReader(tmp_path).result()
    assert (result.about.metrics, result.best_score) == (("auc", "f1"), 0.5)


#: Stores 50 trials, and then holds the GIL as much as a caller can.
BUSY_WRITER = """
import os, sys, time
import numpy as np
from orchestrator.results.records import Split
from orchestrator.results.storage import Store
from runs import add_trial, open_journal

store = Store(sys.argv[1], "search")
# As in a real call. Arrow imports pandas here, which would take the store's thread seconds under this load.
store.splits("", "recipe", lambda: [Split(2, np.array([0]))])
journal = open_journal(store)
start = time.monotonic()
journal.clock = lambda: 100 + time.monotonic() - start
for trial in range(50):
    add_trial(journal, trial)
child = os.fork() if sys.argv[2] == "fork" else -1
if child == 0:
    time.sleep(240)
    os._exit(0)
print(child, flush=True)
while True:
    pass
"""
FORK_MARKS = [pytest.mark.posix, needs("filelock", (3, 31), "a fork may keep its parent's lock")]


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def can_lock(folder):
    try:
        Store(folder, "search").close()
    except StorageError as error:
        if "Another run" not in str(error):
            raise
        return False
    return True


@pytest.fixture(scope="module", params=["alone", pytest.param("fork", marks=FORK_MARKS)])
def killed(request, tmp_path_factory):
    """The folder of a process that was killed as it ran, and whether it was locked until then.

    With "fork", a child of that process lives on.
    """
    folder = tmp_path_factory.mktemp("killed")
    command = [sys.executable, "-c", BUSY_WRITER, str(folder), request.param]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=Path(__file__).parent) as writer:
        child = int(writer.stdout.readline())
        try:
            was_locked = not can_lock(folder)
            wait_until(lambda: StoreReader(folder).result().about.elapsed > 101)
            writer.kill()
            writer.wait()
            yield SimpleNamespace(folder=folder, was_locked=was_locked)
        finally:
            writer.kill()
            if request.param == "fork":
                os.kill(child, signal.SIGKILL)


def test_a_lock_lasts_as_long_as_its_process(killed):
    assert killed.was_locked
    assert can_lock(killed.folder)


def test_a_killed_process_leaves_its_results(killed):
    with Store(killed.folder, "search") as store:
        journal = open_journal(store)
    assert (len(journal.proposals), len(journal.records)) == (50, 100)


def test_a_killed_process_leaves_the_time_that_it_spent(killed):
    with Store(killed.folder, "search") as store:
        assert open_journal(store).elapsed > 101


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


@pytest.fixture
def full_disk(tmp_path, log_sizes):
    """A store, still open, whose fourth trial did not fit on the disk."""
    store = Store(tmp_path, "search", interval=0.01)
    journal = open_journal(store)
    with files_limited_to(log_sizes[-1] + 100):
        journal.propose({"C": 1.0})
        with pytest.raises(OSError, match=str(tmp_path)):
            wait_until(store.check)
    yield store, journal
    with suppress(OSError):
        store.close()


@pytest.mark.posix
def test_a_failed_write_is_raised_by_every_later_call(tmp_path, full_disk):
    store, journal = full_disk
    for call in (store.check, lambda: add_trial(journal, 4), store.close):
        with pytest.raises(OSError, match=str(tmp_path)) as raised:
            call()
        assert raised.value.errno == errno.EFBIG


@pytest.mark.posix
def test_a_failed_write_costs_nothing_that_was_stored(tmp_path, full_disk):
    failed, _ = full_disk
    with suppress(OSError):
        failed.close()
    with Store(tmp_path, "search") as store:
        add_trial(open_journal(store), 3)
    assert StoreReader(tmp_path).result().counts == {"complete": 4}


@pytest.fixture(scope="module")
def copied(tmp_path_factory):
    """A folder that holds a run of 1,000 trials, and ten copies of it taken while it was being written."""
    folder = tmp_path_factory.mktemp("copied")
    with Store(folder / "run", "search", interval=0.001) as store:
        journal = open_journal(store)
        for trial in range(1000):
            add_trial(journal, trial)
            if trial % 100 == 99:
                time.sleep(0.002)
                shutil.copytree(store.folder, folder / f"copy{trial}", ignore=shutil.ignore_patterns(".*"))
    return folder


def test_a_copy_taken_while_writing_opens(copied):
    for copy in copied.glob("copy*"):
        result = StoreReader(copy).result()
        assert result.scores.tolist() == pytest.approx([t / 7 + 0.5 for t in range(len(result.params))])


def test_a_copy_taken_while_writing_resumes(copied):
    for copy in copied.glob("copy*"):
        with Store(copy, "search") as store:
            journal = open_journal(store)
        assert all(record.trial < len(journal.proposals) for record in journal.records)


def test_adding_during_a_write_loses_nothing(copied):
    assert StoreReader(copied / "run").result().folds.num_rows == 2000


def test_many_writes_make_no_more_files(copied):
    assert len(list((copied / "run").iterdir())) == 4
