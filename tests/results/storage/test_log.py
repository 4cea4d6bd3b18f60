from itertools import combinations
from math import inf, isnan, nan

import numpy as np
import pyarrow as pa
import pytest

from orchestrator.results.records import FoldPredictions, FoldResult, Rounds
from orchestrator.results.storage import StorageError, Store, StoreReader, log
from tests.results.storage.runs import FINISHED, add_trial, open_journal

FOLD = FoldResult(0, 0, "complete", {"score": 0.5}, {})
PROBABILITIES = FoldPredictions(
    {"predict": np.array(["no", "yes"]), "predict_proba": np.array([[0.9, 0.1], [0.1 + 0.2, 0.7]])},
    classes=np.array(["no", "yes"]),
)
EXTRA_FIELDS = {
    "row_share": 1 / 3,
    "predictions": PROBABILITIES,
    "sub_model_scores": {25: {"score": 0.25}, 50: {"score": -inf}},
    "lost_worker": True,
    "rounds": Rounds(7, "m__max_iter", {"m__early_stopping": False}),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "journal.arrows"


def round_trip(path, *records):
    log.append(path, 0, records=records)
    return log.read(path).records


def comparable(record):
    """The record, with its arrays in a form that `==` takes."""
    if record.predictions is None:
        return record
    arrays = {"classes": record.predictions.classes, **record.predictions.responses}
    lists = {name: None if each is None else (each.dtype, each.tolist()) for name, each in arrays.items()}
    return record._replace(predictions=lists)


def test_the_columns_of_a_fold_result_are_exact(path):
    times = {"fit_time": 1.5, "score_time": 2.5, "started": 1, "finished": 2}
    records = [
        FoldResult(
            0, 0, "complete", {"a": 0.1 + 0.2, "b": -inf}, {"a": 5e-324}, node="節", pid=9, saved=3, **times
        ),
        FoldResult(0, 1, "failed", {}, {}, error="ValueError: no\nTraceback"),
    ]
    assert round_trip(path, *records) == records


def test_a_score_of_nan_is_kept(path):
    (found,) = round_trip(path, FOLD._replace(test={"a": nan}))
    assert list(found.test) == ["a"]
    assert isnan(found.test["a"])


@pytest.mark.parametrize(
    "names", [names for size in range(1, 5) for names in combinations(EXTRA_FIELDS, size)], ids="+".join
)
def test_the_fields_that_share_a_column_are_kept_in_any_combination(path, names):
    record = FOLD._replace(**{name: EXTRA_FIELDS[name] for name in names})
    (found,) = round_trip(path, record)
    assert comparable(found) == comparable(record)


def test_predictions_without_classes_are_kept(path):
    record = FOLD._replace(predictions=FoldPredictions({"predict": np.array([[1.5, 2.0]])}, None))
    (found,) = round_trip(path, record)
    assert comparable(found) == comparable(record)


def test_every_field_of_a_fold_result_is_stored(path):
    log.append(path, 0, records=[FOLD])
    assert set(FoldResult._fields) - set(pa.ipc.open_stream(path).schema.names) == EXTRA_FIELDS.keys()


@pytest.mark.parametrize(
    ("fields", "text"),
    [
        ({}, None),
        ({"lost_worker": True}, '"fatal"'),
        ({"sub_model_scores": {25: {"score": 0.25}}}, '{"25": {"score": 0.25}}'),
        (
            {"predictions": FoldPredictions({"predict": np.ones(1)}, None)},
            '{"classes": null, "predict": [1.0]}',
        ),
    ],
)
def test_the_extra_column_is_written_as_in_format_1(path, fields, text):
    log.append(path, 0, records=[FOLD._replace(**fields)])
    assert pa.ipc.open_stream(path).read_all()["extra"][0].as_py() == text


def test_a_later_fold_result_replaces_an_earlier_one(path):
    assert round_trip(path, FOLD._replace(pid=1), FOLD) == [FOLD]


def test_a_torn_last_write_costs_only_that_write(tmp_path, log_sizes):
    path, sizes = tmp_path / "journal.arrows", log_sizes
    whole = path.read_bytes()
    cuts = [*range(0, len(whole), 397), *(size - short for size in sizes for short in (0, 1, 16, 20, 24))]
    torn = [(whole[:cut], sum(size <= cut for size in sizes)) for cut in cuts]
    torn += [(whole + bytes(4096), 3), (whole[: sizes[1]] + bytes(512) + whole[sizes[1] + 512 :], 2)]
    for content, kept in torn:
        path.write_bytes(content)
        with Store(tmp_path, "search") as store:
            journal = open_journal(store)
            assert (len(journal.proposals), len(journal.records)) == (kept, 2 * kept)
            add_trial(journal, kept)
        assert StoreReader(tmp_path).result().counts == {"complete": kept + 1}


def test_damage_in_the_middle_is_an_error(tmp_path, log_sizes):
    path, sizes = tmp_path / "journal.arrows", log_sizes
    whole = path.read_bytes()
    for place in [*range(0, sizes[1], 53), *range(sizes[1] - 24, sizes[1])]:
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        with pytest.raises(StorageError, match=r"journal\.arrows is damaged"):
            StoreReader(tmp_path).result()
    with pytest.raises(StorageError, match="damaged"), Store(tmp_path, "search") as store:
        open_journal(store)


def test_damage_to_a_quick_finished_search_is_not_taken_for_a_torn_write(tmp_path):
    with Store(tmp_path, "search") as store:
        journal = open_journal(store)
        add_trial(journal, 0)
        journal.set_metadata(FINISHED)
    path = tmp_path / "journal.arrows"
    path.write_bytes(path.read_bytes().replace(b"complete", b"cimplete", 1))
    with pytest.raises(StorageError, match="damaged"):
        StoreReader(tmp_path).result()


def test_a_journal_that_is_removed_in_a_run_is_not_continued_without_its_start(tmp_path, log_sizes):
    store = Store(tmp_path, "search")
    journal = open_journal(store)
    (tmp_path / "journal.arrows").unlink()
    add_trial(journal, 3)
    with pytest.raises(StorageError, match="removed or cut short"):
        store.close()
    assert StoreReader(tmp_path).result().params == []
