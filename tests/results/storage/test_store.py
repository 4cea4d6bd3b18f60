import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from math import inf, isnan, nan

import cloudpickle
import duckdb
import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.svm import SVC

from orchestrator import SearchCV
from orchestrator.results import storage
from orchestrator.results.records import FoldResult, Split, TrialOutcome
from orchestrator.results.storage import StorageError, Store, StoreReader
from searchers import Float, Space
from tests.results.storage.runs import ABOUT, FINISHED, IDENTITY, add_trial, open_journal, snapshot


@pytest.fixture
def run(tmp_path):
    with Store(tmp_path / "run", "search") as store:
        store.splits(
            "", "recipe", lambda: [Split(4, np.array([0, 1])), Split(np.array([1, 0]), np.array([3]))]
        )
        journal = open_journal(store)
        for trial in range(3):
            add_trial(journal, trial)
        journal.describe(replace(FINISHED, chosen=2, elapsed=12.5, warnings={"slow": 3}))
        journal.save_model(2, cloudpickle.dumps(SVC(C=2)), 0.25)
    return tmp_path / "run"


def test_a_resume_finds_what_was_stored(run):
    with Store(run, "search") as store:
        first, second = store.splits("", "recipe", pytest.fail)
        journal = open_journal(store, seed=99)
        assert (journal.seed, journal.elapsed, journal.warnings) == (7, 12.5, {"slow": 3})
        assert journal.proposals == [{"C": trial / 3} for trial in range(3)]
        assert journal.model(2) == (cloudpickle.dumps(SVC(C=2)), 0.25)
        assert journal.model(1) is None
        add_trial(journal, 3)
    assert (type(first.rows), first.train.tolist(), second.train.tolist()) == (int, [2, 3], [1, 0])
    result = StoreReader(run).result()
    assert (result.stop_reason, result.best_trial, result.about.warnings) == ("unfinished", 3, {"slow": 3})
    with pytest.raises(StorageError, match="no fitted model"):
        StoreReader(run).load_model()


def test_records_are_exact_and_the_last_word_counts(tmp_path):
    records = [
        FoldResult(
            0,
            0,
            "complete",
            {"a": 0.1 + 0.2, "b": -inf},
            {"a": 5e-324},
            1.5,
            2.5,
            None,
            "節",
            9,
            1,
            2,
            3,
            "[]",
        ),
        FoldResult(0, 1, "failed", {}, {}, error="ValueError: no\nTraceback"),
    ]
    with Store(tmp_path, "search") as store:
        journal = open_journal(store)
        journal.propose({"C": 1.0})
        for record in [records[0]._replace(pid=1), *records]:
            journal.record(record)
        journal.settle(TrialOutcome(0, "pruned", 1))
        journal.settle(TrialOutcome(0, "failed", 2))
        journal.propose({"C": 2.0})
        journal.record(FoldResult(1, 0, "complete", {"a": nan}, {}, error="no file \udcff"))
    with Store(tmp_path, "search") as store:
        *found, last = open_journal(store).records
    assert found == records
    assert list(last.test) == ["a"]
    assert isnan(last.test["a"])
    assert StoreReader(tmp_path).result().counts == {"failed": 1}


def test_settling_the_same_again_writes_nothing(run):
    before = (run / "journal.arrows").read_bytes()
    with Store(run, "search") as store:
        journal = open_journal(store)
        journal.describe(replace(FINISHED, chosen=2, elapsed=12.5, warnings={"slow": 3}))
        journal.settle(TrialOutcome(0, "complete", 2))
    assert (run / "journal.arrows").read_bytes() == before


def test_a_repeat_that_fits_nothing_keeps_the_backend_that_ran(tmp_path):
    search = SearchCV(SVC(), {"C": [1]}, cv=2, backend="inline", storage=tmp_path)
    search.fit(np.eye(4), [0, 1, 0, 1])
    log = tmp_path / "journal.arrows"
    about = json.loads(storage.log.read(log).about) | {"backend": "ray"}
    storage.log.append(log, log.stat().st_size, about=[(json.dumps(about),)])
    assert search.fit(np.eye(4), [0, 1, 0, 1]).result_.about.backend == "ray"
    assert StoreReader(tmp_path).result().about.backend == "ray"


def test_other_tools_read_the_files(run):
    assert pd.read_parquet(run / "folds.parquet")["test_score"].tolist()[:3] == [0, 1, 1 / 7]
    best = duckdb.sql(f"select param_C from '{run}/trials.parquet' order by mean_test_score desc limit 1")
    assert best.fetchall() == [(2 / 3,)]
    events = pa.ipc.open_stream(run / "journal.arrows").read_pandas()
    assert (events["event"] == "record").sum() == 6
    assert pickle.loads((run / "model.pkl").read_bytes()).C == 2
    manifest = json.loads((run / "manifest.json").read_text())
    assert (manifest["format_version"], manifest["libraries"]["numpy"]) == (1, np.__version__)


def data_values():
    arrays = [np.array([[1, 2], [3, 4]], np.int8), np.array([0.1, nan], np.float32), np.array(["a", "bc"])]
    nested = [(1, (2.0, None)), [1, [True]], {0: 1.0, "a": (), (1, 2): {"float": "nan"}}, frozenset({1, "a"})]
    return [None, 1, 1.0, True, "1", "None", nan, -inf, 10**30, "日本", np.float32(0.3), *nested, *arrays]


def object_values(n_jobs=None):
    return [SVC(C=2), (SVC(), "x"), RandomForestClassifier(n_jobs=n_jobs), np.mean, lambda x: x, lambda x: -x]


def test_values_keep_their_type_and_objects_their_identity(tmp_path, monkeypatch):
    space = Space({"p": data_values() + object_values()})
    with Store(tmp_path, "search") as store:
        journal = open_journal(store, space=space)
        for trial, value in enumerate(space.branches[0]["p"].values):
            add_trial(journal, trial, {"p": value})
        journal.describe(FINISHED)
    for name in ("load", "loads"):
        monkeypatch.setattr(pickle, name, pytest.fail)
    read = [params["p"] for params in StoreReader(tmp_path).result().params]
    n_data = len(data_values())
    assert [repr(value) for value in read[: n_data - 4]] == [repr(value) for value in data_values()[:-4]]
    assert read[n_data - 4] == frozenset({1, "a"})
    assert list(map(repr, read[n_data - 3 : n_data])) == list(map(repr, data_values()[-3:]))
    assert list(map(repr, read[n_data : n_data + 2])) == ["SVC(C=2)", "(SVC(), 'x')"]

    values = data_values() + object_values(n_jobs=2)
    with Store(tmp_path, "search") as store:
        resumed = open_journal(store, space=Space({"p": ["new", *reversed(values)]})).proposals
    assert all(params["p"] is value for params, value in list(zip(resumed, values, strict=True))[10:])
    assert [repr(params["p"]) for params in resumed[:10]] == list(map(repr, values[:10]))


def test_equal_objects_are_taken_from_their_own_branch(tmp_path):
    def space():
        return Space([{"model": [SVC()], "C": [1]}, {"model": [SVC()], "C": [2]}])

    old, new = space(), space()
    with Store(tmp_path, "search") as store:
        add_trial(open_journal(store, space=old), 0, {"model": old.branches[1]["model"].values[0], "C": 2})
    with Store(tmp_path, "search") as store:
        (params,) = open_journal(store, space=new).proposals
    assert params["model"] is new.branches[1]["model"].values[0]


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
def test_a_refusal_names_its_cause_and_changes_nothing(run, call, message):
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
    def sit(names, row):
        with Store(tmp_path, "sweep") as store:
            for name in names:
                store.splits(name, "recipe", lambda: [Split(4, np.array([row]))])
            for name in names:
                open_journal(store, name)

    sit("a", 0)
    sit("ab", 0)
    (tmp_path / "splits" / "b.parquet").unlink()
    with pytest.raises(StorageError, match="the folds"):
        sit("ab", 1)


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


@pytest.mark.parametrize("opener", [StoreReader, lambda folder: Store(folder, "search")])
def test_manifests_after_editing(run, opener):
    path = run / "manifest.json"
    text = path.read_text()
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert StoreReader(run).kind == "search"
    for edited, message in [
        (text.replace('version": 1', 'version": 2'), "newer format"),
        (text[:50], "damaged"),
    ]:
        path.write_text(edited)
        with pytest.raises(StorageError, match=message):
            opener(run)


def test_clones(tmp_path):
    with Store(tmp_path / "clones" / "a", "search") as store:
        open_journal(store)
    assert Store.matches(tmp_path / "clones" / "a", IDENTITY, "recipe")
    assert not Store.matches(tmp_path / "clones" / "a", IDENTITY | {"X": "other"}, "recipe")
    assert not Store.matches(tmp_path, IDENTITY, "recipe")
    with pytest.raises(StorageError, match="clones/a"):
        StoreReader(tmp_path)
    with pytest.raises(StorageError, match="no folder"):
        StoreReader(tmp_path / "missing")
    Store(tmp_path, "search").close()
    (tmp_path / "report.html").write_text("mine")
    Store(tmp_path, "search").close()


def test_any_name_is_safe_and_costs_no_descriptor(tmp_path):
    names = [
        "churn/svm",
        "../x",
        "..",
        "解約",
        "予測",
        "SVM",
        "svm",
        "con",
        "a" * 300,
        "\0",
        "\udcff",
        "clones",
    ]
    folder = tmp_path / "run"
    with Store(folder, "sweep") as store:
        before = psutil.Process().num_fds()
        for number, name in enumerate(names):
            journal = open_journal(store, name)
            add_trial(journal, 0, {"C": float(number)})
            journal.describe(FINISHED)
            store.save_json(name, {"n": np.int64(number)})
            store.save_table(name, pa.table({"n": [number]}))
        assert psutil.Process().num_fds() <= before + 1
    stored = StoreReader(folder)
    assert (stored.kind, stored.names, list(tmp_path.iterdir())) == ("sweep", sorted(names), [folder])
    assert len({path.name.lower() for path in (folder / "searches").iterdir()}) == len(names)
    for number, name in enumerate(names):
        assert stored.result(name).best_params == {"C": number}
        assert stored.json(name) == stored.table(name).to_pylist()[0] == {"n": number}
    with pytest.raises(StorageError, match="no search named 'tree'"):
        stored.result("tree")


def test_misuse_is_refused(tmp_path):
    with Store(tmp_path, "search") as store:
        journal = open_journal(store)
        with pytest.raises(StorageError, match="already"):
            open_journal(store)
    store.close()
    with pytest.raises(StorageError, match="closed"):
        journal.propose({"C": 1.0})


def test_a_stale_description_does_not_hide_results(tmp_path):
    with Store(tmp_path, "search") as store:
        journal = open_journal(store, about=replace(ABOUT, metric="f1", chosen=5))
        assert StoreReader(tmp_path).result().trials.num_rows == 0
        journal.propose({"C": 1.0})
        for fold in range(2):
            journal.record(FoldResult(0, fold, "complete", {"auc": 0.25, "f1": 0.5}, {}))
        journal.settle(TrialOutcome(0, "complete", 2))
    result = StoreReader(tmp_path).result()
    assert (result.about.metrics, result.best_score) == (("auc", "f1"), 0.5)


def test_a_damaged_model_is_fitted_again(run):
    assert StoreReader(run).load_model().C == 2
    (run / "model.pkl").write_bytes((run / "model.pkl").read_bytes()[1:])
    with Store(run, "search") as store:
        assert open_journal(store).model(2) is None


def test_credentials_stay_out(tmp_path):
    secret = "hunter2-9f8e7d"
    text = (
        f"Model(api_key='{secret}', url='https://me:{secret}@host', max_tokens=5, o={{'token': '{secret}'}})"
    )
    values = {"hf_token": secret, "options": {"password": secret}, "url": f"db://me:{secret}@host"}
    space = Space({name: [value] for name, value in values.items()})
    about = replace(FINISHED, estimator=text, warnings={text: 1}, axes={"hf_token": {"values": [secret]}})
    with Store(tmp_path, "search") as store:
        journal = open_journal(store, identity={"estimator": text}, space=space, about=about)
        add_trial(journal, 0, values)
        journal.record(FoldResult(0, 1, "failed", {}, {}, error=text))
        journal.describe(about)
    tables = "".join(str(pd.read_parquet(path).to_dict()) for path in tmp_path.glob("*.parquet"))
    assert secret not in tables + str(snapshot(tmp_path))
    assert "max_tokens=5" in StoreReader(tmp_path).result().about.estimator
    with Store(tmp_path, "search") as store:
        assert open_journal(store, identity={"estimator": text}, space=space).proposals == [values]
