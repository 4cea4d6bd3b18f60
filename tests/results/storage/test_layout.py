import json
import pickle

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from orchestrator.results.storage import StorageError, Store, StoreReader
from tests.results.storage.runs import FINISHED, add_trial, open_journal

AWKWARD_NAMES = [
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


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    """A folder with a search, a summary and a table under each awkward name."""
    folder = tmp_path_factory.mktemp("parent") / "run"
    with Store(folder, "sweep") as store:
        for number, name in enumerate(AWKWARD_NAMES):
            journal = open_journal(store, name)
            add_trial(journal, 0, {"C": float(number)})
            journal.set_metadata(FINISHED)
            store.save_json(name, {"n": np.int64(number)})
            store.save_table(name, pa.table({"n": [number]}))
    return folder


def test_any_name_reads_back(awkward):
    stored = StoreReader(awkward)
    assert (stored.kind, stored.names) == ("sweep", sorted(AWKWARD_NAMES))
    for number, name in enumerate(AWKWARD_NAMES):
        assert stored.result(name).best_params == {"C": number}
        assert stored.json(name) == stored.table(name).to_pylist()[0] == {"n": number}


def test_no_name_leads_out_of_the_folder(awkward):
    assert list(awkward.parent.iterdir()) == [awkward]


def test_names_stay_apart_where_case_is_ignored(awkward):
    assert len({path.name.lower() for path in (awkward / "searches").iterdir()}) == len(AWKWARD_NAMES)


def test_other_tools_read_the_files(run):
    assert pd.read_parquet(run / "folds.parquet")["test_score"].tolist()[:3] == [0, 1, 1 / 7]
    best = duckdb.sql(f"select param_C from '{run}/trials.parquet' order by mean_test_score desc limit 1")
    assert best.fetchall() == [(2 / 3,)]
    events = pa.ipc.open_stream(run / "journal.arrows").read_pandas()
    assert (events["event"] == "record").sum() == 6
    assert pickle.loads((run / "model.pkl").read_bytes()).C == 2
    manifest = json.loads((run / "manifest.json").read_text())
    assert (manifest["format_version"], manifest["libraries"]["numpy"]) == (1, np.__version__)


def test_a_manifest_that_a_windows_editor_saved_is_read(run):
    path = run / "manifest.json"
    path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert StoreReader(run).kind == "search"


@pytest.mark.parametrize("opener", [StoreReader, lambda folder: Store(folder, "search")])
@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda text: text.replace('version": 1', 'version": 2'), "newer format"),
        (lambda text: text[:50], "damaged"),
    ],
)
def test_a_manifest_that_cannot_be_used_is_refused(run, opener, edit, message):
    path = run / "manifest.json"
    path.write_text(edit(path.read_text()))
    with pytest.raises(StorageError, match=message):
        opener(run)


def test_a_damaged_model_is_fitted_again(run):
    assert StoreReader(run).load_model().C == 2
    (run / "model.pkl").write_bytes((run / "model.pkl").read_bytes()[1:])
    with Store(run, "search") as store:
        assert open_journal(store).model(2) is None
