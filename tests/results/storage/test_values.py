import pickle
from dataclasses import replace
from math import inf, nan

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.svm import SVC

from orchestrator.results.records import FoldResult
from orchestrator.results.storage import Store, StoreReader
from searchers import Space
from tests.results.storage.runs import FINISHED, add_trial, open_journal, snapshot


def data_values():
    plain = [None, 1, 1.0, True, "1", "None", nan, -inf, 10**30, "日本"]
    nested = [(1, (2.0, None)), [1, [True]], {0: 1.0, "a": (), (1, 2): {"float": "nan"}}]
    arrays = [np.array([[1, 2], [3, 4]], np.int8), np.array([0.1, nan], np.float32), np.array(["a", "bc"])]
    return [*plain, np.float32(0.3), *nested, *arrays]


def object_values(n_jobs=None):
    return [SVC(C=2), (SVC(), "x"), RandomForestClassifier(n_jobs=n_jobs), np.mean, lambda x: x, lambda x: -x]


def store_values(folder, values):
    with Store(folder, "search") as store:
        journal = open_journal(store, space=Space({"p": values}))
        for trial, value in enumerate(values):
            add_trial(journal, trial, {"p": value})
        journal.set_metadata(FINISHED)


def read_values(folder):
    return [params["p"] for params in StoreReader(folder).result().params]


def test_data_keeps_its_type(tmp_path):
    store_values(tmp_path, data_values())
    assert list(map(repr, read_values(tmp_path))) == list(map(repr, data_values()))


def test_a_set_of_mixed_types_is_kept(tmp_path):
    store_values(tmp_path, [frozenset({1, "a"})])
    assert read_values(tmp_path) == [frozenset({1, "a"})]


def test_objects_are_read_as_labels_without_unpickling(tmp_path, monkeypatch):
    store_values(tmp_path, data_values() + object_values())
    for name in ("load", "loads"):
        monkeypatch.setattr(pickle, name, pytest.fail)
    objects = read_values(tmp_path)[len(data_values()) :]
    assert list(map(repr, objects[:2])) == ["SVC(C=2)", "(SVC(), 'x')"]


def test_a_resume_takes_its_objects_from_the_new_space(tmp_path):
    store_values(tmp_path, [*data_values(), frozenset({1, "a"}), *object_values()])
    values = [*data_values(), frozenset({1, "a"}), *object_values(n_jobs=2)]
    with Store(tmp_path, "search") as store:
        resumed = open_journal(store, space=Space({"p": ["new", *reversed(values)]})).proposals
    for params, value in zip(resumed, values, strict=True):
        if isinstance(value, int | float | str):
            assert repr(params["p"]) == repr(value)
        else:
            assert params["p"] is value


def test_equal_objects_are_taken_from_their_own_branch(tmp_path):
    def space():
        return Space([{"model": [SVC()], "C": [1]}, {"model": [SVC()], "C": [2]}])

    old, new = space(), space()
    with Store(tmp_path, "search") as store:
        add_trial(open_journal(store, space=old), 0, {"model": old.branches[1]["model"].values[0], "C": 2})
    with Store(tmp_path, "search") as store:
        (params,) = open_journal(store, space=new).proposals
    assert params["model"] is new.branches[1]["model"].values[0]


SECRET = "hunter2-9f8e7d"
TEXT = f"Model(api_key='{SECRET}', url='https://me:{SECRET}@host', max_tokens=5, o={{'token': '{SECRET}'}})"
PARAMS = {"hf_token": SECRET, "options": {"password": SECRET}, "url": f"db://me:{SECRET}@host"}
SECRET_SPACE = Space({name: [value] for name, value in PARAMS.items()})


@pytest.fixture
def secret_run(tmp_path):
    """A search with a credential in each place that is stored."""
    about = replace(FINISHED, estimator=TEXT, warnings={TEXT: 1}, axes={"hf_token": {"values": [SECRET]}})
    with Store(tmp_path, "search") as store:
        journal = open_journal(store, identity={"estimator": TEXT}, space=SECRET_SPACE, about=about)
        add_trial(journal, 0, PARAMS)
        journal.record_fold(FoldResult(0, 1, "failed", {}, {}, error=TEXT))
        journal.set_metadata(about)
    return tmp_path


def test_credentials_stay_out_of_the_folder(secret_run):
    tables = "".join(str(pd.read_parquet(path).to_dict()) for path in secret_run.glob("*.parquet"))
    assert SECRET not in tables + str(snapshot(secret_run))


def test_a_name_that_only_contains_token_stays_readable(secret_run):
    assert "max_tokens=5" in StoreReader(secret_run).result().about.estimator


def test_a_search_with_credentials_resumes(secret_run):
    with Store(secret_run, "search") as store:
        assert open_journal(store, identity={"estimator": TEXT}, space=SECRET_SPACE).proposals == [PARAMS]
