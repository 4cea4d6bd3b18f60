from concurrent.futures import ThreadPoolExecutor

import cloudpickle
import numpy as np
import psutil
import pyarrow as pa
import pytest

from orchestrator.results.records import Split
from orchestrator.results.storage import StorageError, Store, StoreReader
from searchers import Float, Space
from tests.results.storage.runs import FINISHED, IDENTITY, add_trial, open_journal, snapshot


def test_a_resume_finds_the_stored_splits(run):
    with Store(run, "search") as store:
        first, second = store.splits("", "recipe", pytest.fail)
    assert (type(first.rows), first.train.tolist(), second.train.tolist()) == (int, [2, 3], [1, 0])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda s: open_journal(s, identity={"X": "9", "y": "2", "new": "1"}),
            "X; new; estimator: parameter C",
        ),
        (lambda s: open_journal(s, space=Space({"C": Float(0.5, 1)})), "parameter C no longer takes 0.0"),
        (lambda s: open_journal(s, space=Space({"C": Float(0, 1), "gamma": [1]})), "parameter gamma is new"),
        (lambda s: open_journal(s, space=Space({"gamma": [1]})), "parameter C is gone"),
        (lambda s: s.splits("", "other", pytest.fail), "folds differ"),
        (lambda s: Store(s.folder, "search"), "Another run is writing"),
        (
            lambda s: ThreadPoolExecutor(1).submit(Store, s.folder, "search").result(),
            "Another run is writing",
        ),
        (lambda s: Store(s.folder, "sweep"), "'search', not 'sweep'"),
        (lambda s: Store(s.folder.parent, "search"), "not a folder of stored results"),
        (lambda s: Store(s.folder / "model.pkl", "search"), "is a file"),
    ],
)
def test_a_refused_call_changes_nothing(run, call, message):
    with (run / "journal.arrows").open("ab") as file:
        file.write(b"torn")
    before = snapshot(run.parent)
    with pytest.raises(StorageError, match=message), Store(run, "search") as store:
        call(store)
    assert snapshot(run.parent) == before


def test_lost_splits_are_not_silently_replaced(run):
    (run / "splits.parquet").unlink()
    with Store(run, "search") as store:
        store.splits("", "recipe", lambda: [Split(4, np.array([2]))])
        with pytest.raises(StorageError, match="the folds"):
            open_journal(store)


def test_lost_splits_of_a_search_that_was_added_later_are_noticed(tmp_path):
    def resume(names, row):
        with Store(tmp_path, "sweep") as store:
            for name in names:
                store.splits(name, "recipe", lambda: [Split(4, np.array([row]))])
            for name in names:
                open_journal(store, name)

    resume("a", 0)
    resume("ab", 0)
    (tmp_path / "splits" / "b.parquet").unlink()
    with pytest.raises(StorageError, match="the folds"):
        resume("ab", 1)


def test_a_model_left_by_another_search_is_not_adopted(run):
    for name in ("search.json", "journal.arrows"):
        (run / name).unlink()
    with pytest.raises(StorageError, match=r"search\.json is missing"), Store(run, "search") as store:
        open_journal(store, identity={"X": "other"})


def test_loading_a_model_leaves_the_scripts_class_alone(run):
    script = {"__name__": "__main__", "FACTOR": 1}
    exec("class Model:\n def predict(self): return FACTOR", script)
    with Store(run, "search") as store:
        open_journal(store).save_model(2, cloudpickle.dumps(script["Model"]()), 0)
    StoreReader(run).load_model()
    script["FACTOR"] = 2
    assert script["Model"]().predict() == 2


def test_a_model_that_is_no_longer_the_best_is_not_loaded(run):
    with Store(run, "search") as store:
        add_trial(open_journal(store), 3)
    with pytest.raises(StorageError, match="no fitted model"):
        StoreReader(run).load_model()


@pytest.fixture
def clone_folder(tmp_path):
    with Store(tmp_path / "clones" / "a", "search") as store:
        open_journal(store)
    return tmp_path / "clones" / "a"


def test_a_folder_matches_only_the_search_that_it_holds(tmp_path, clone_folder):
    assert Store.matches(clone_folder, IDENTITY, "recipe")
    assert not Store.matches(clone_folder, IDENTITY | {"X": "other"}, "recipe")
    assert not Store.matches(tmp_path, IDENTITY, "recipe")


def test_reading_a_folder_that_holds_only_clones_names_one(tmp_path, clone_folder):
    with pytest.raises(StorageError, match="clones/a"):
        StoreReader(tmp_path)


def test_a_folder_that_holds_only_clones_can_take_a_search(tmp_path, clone_folder):
    Store(tmp_path, "search").close()
    assert StoreReader(tmp_path).kind == "search"


def test_reading_a_missing_folder_is_refused(tmp_path):
    with pytest.raises(StorageError, match="no folder"):
        StoreReader(tmp_path / "missing")


def test_reading_a_missing_search_is_refused(run):
    with pytest.raises(StorageError, match="no search named 'tree'"):
        StoreReader(run).result("tree")


def test_a_users_own_file_in_a_run_does_not_stop_a_resume(run):
    (run / "report.html").write_text("mine")
    with Store(run, "search") as store:
        assert len(open_journal(store).proposals) == 3


def test_a_search_cannot_be_opened_twice(tmp_path):
    with Store(tmp_path, "search") as store:
        open_journal(store)
        with pytest.raises(StorageError, match="already"):
            open_journal(store)


def test_a_closed_store_takes_no_more_writes(tmp_path):
    with Store(tmp_path, "search") as store:
        journal = open_journal(store)
    store.close()  # Closing again is harmless.
    with pytest.raises(StorageError, match="closed"):
        journal.propose({"C": 1.0})


def test_open_searches_hold_no_file_descriptors(tmp_path):
    with Store(tmp_path, "sweep") as store:
        before = psutil.Process().num_fds()
        for name in "abcdefgh":
            journal = open_journal(store, name)
            add_trial(journal, 0)
            journal.set_metadata(FINISHED)
            store.save_json(name, {})
            store.save_table(name, pa.table({"n": [1]}))
        assert psutil.Process().num_fds() <= before + 1
