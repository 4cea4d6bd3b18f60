import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from orchestrator.cli.errors import InputError
from orchestrator.cli.tables.features import read_for_prediction, read_for_training
from orchestrator.cli.tables.options import ReadOptions


@pytest.fixture
def with_ids(tmp_path):
    draw = np.random.default_rng(0)
    ids = {
        "CustomerId": draw.permutation(9999)[:30],
        "n": draw.permutation(30),
        "who": [f"p{i}" for i in range(30)],
    }
    real = {"paid": draw.permutation(9999)[:30], "size": draw.random(30), "shop_id": [1, 2] * 15}
    pd.DataFrame({**ids, **real, "y": [0, 1] * 15}).to_csv(tmp_path / "t.csv")
    return tmp_path / "t.csv"


def test_row_ids_are_left_out_with_a_note(with_ids):
    table = read_for_training(with_ids, "y")
    assert list(table.X) == ["paid", "size", "shop_id"]
    assert sum("row id" in note for note in table.notes) == 4


def test_a_feature_named_like_an_id_gets_a_note(with_ids):
    assert any("'shop_id'" in note and "`groups`" in note for note in read_for_training(with_ids, "y").notes)


def test_keep_makes_a_row_id_a_feature(with_ids):
    assert "n" in read_for_training(with_ids, "y", keep=["N"]).X


def test_rows_without_a_target_are_counted(save):
    table = read_for_training(save("a,w,y\n1,5,0\n2,6,\n3,7,NA\n4,8,1\n"), "y", weights="w")
    assert table.X.to_dict("list") == {"a": [1, 4]}
    assert table.roles.to_dict("list") == {"target": [0, 1], "weights": [5, 8]}
    assert table.notes == ["Left out 2 rows without 'y' (row 3, 4)."]


@pytest.fixture
def trained(save):
    text = "Unit Price,code,grade,day,y\n1.5,007,1,01/02/2024,p\n2,012,x,03/02/2024,q\n"
    return read_for_training(save(text), "y", ReadOptions(categorical=["grade"], date_format="%d/%m/%Y"))


@pytest.fixture
def read_new(trained, save):
    stored = json.loads(json.dumps(trained.schema))
    return lambda text: read_for_prediction(save(text), stored)


RESPELLED = "id;DAY;grade;code;unit  price\n01;01/02/2024;1.0;7;1,5\n02;;z;;\n"


def test_a_respelled_row_gives_the_features_it_gave_in_training(trained, read_new):
    pd.testing.assert_frame_equal(read_new(RESPELLED).X[:1], trained.X[:1])


def test_unused_columns_are_kept_as_written(read_new):
    assert pa.table(read_new(RESPELLED).unused).to_pydict() == {"id": ["01", "02"]}


def test_an_unseen_category_gets_a_note(read_new):
    assert "'grade' has values that training did not: 'z'." in read_new(RESPELLED).notes


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Unit Price,cod,grade,day\n1,1,1,\n", r"needs the column 'code'. Did you mean 'cod'"),
        ("Unit Price,code,grade,day\ncheap,1,1,\n", "row 2: 'cheap' is not a plain number"),
    ],
)
def test_new_rows_that_do_not_match_are_refused(read_new, text, message):
    with pytest.raises(InputError, match=message):
        read_new(text)


def test_blank_columns_keep_their_trained_types(trained, read_new):
    assert read_new("Unit Price,code,grade,day\n,,1,\n").X.dtypes.equals(trained.X.dtypes)


def test_codes_that_lost_their_zeros_are_recognised_among_thousands(save):
    rows = "".join(f"{code % 1500:05},{code % 2}\n" for code in range(3000))
    schema = read_for_training(save("zip,y\n" + rows), "y").schema
    assert read_for_prediction(save("zip,n\n501,a\n00007,b\n"), schema).X["zip"].tolist() == [
        "00501",
        "00007",
    ]


@pytest.fixture
def all_different(tmp_path):
    times = pd.date_range("2018-03-01", periods=30, freq="MS") + pd.to_timedelta(np.arange(30) * 7, "min")
    review = [f"Arrived after {days} days, as promised" for days in range(30)]
    table = {"review": review, "clock": times.strftime("%H:%M"), "issued": times.strftime("%b-%Y")}
    pd.DataFrame({**table, "y": [0, 1] * 15}).to_csv(tmp_path / "t.csv", index=False)
    return tmp_path / "t.csv"


def test_clock_times_and_months_are_no_row_ids(all_different):
    assert list(read_for_training(all_different, "y").X) == ["clock", "issued (days)", "issued (month)"]


def test_free_text_is_called_text(all_different):
    (note,) = (note for note in read_for_training(all_different, "y").notes if "'review'" in note)
    assert note.startswith("'review' is text that differs in nearly every row, and was left out")


def test_clock_times_and_months_are_read_again_to_predict(all_different):
    table = read_for_training(all_different, "y")
    pd.testing.assert_frame_equal(read_for_prediction(all_different, table.schema).X, table.X)
