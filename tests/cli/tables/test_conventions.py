"""How the training table was written holds for new rows, unless they or an option show otherwise."""

import json

import pandas as pd
import pytest

from orchestrator.cli.errors import InputError
from orchestrator.cli.tables.features import read_for_prediction, read_for_training
from orchestrator.cli.tables.options import ReadOptions

COMMAS = "a;b;y\n1.250;0,5;p\n2.500;1;q\n"
POINTS = "a,b,y\n1.25,0.5,p\n2.5,1,q\n"
DAY_FIRST = "a,b,y\n25/01/2024,26/01/2024,p\n03/02/2024,04/02/2024,q\n"


@pytest.fixture
def train(save):
    def train(text, encoded="utf-8", **options):
        table = read_for_training(save(text, encoded), "y", ReadOptions(**options))
        return json.loads(json.dumps(table.schema))

    return train


@pytest.mark.parametrize(
    ("training", "options", "new", "value"),
    [
        ("a,y\n1.250,p\n2.500,q\n", {"decimal": ","}, "a\n1.200\n", 1200),
        ("a,b,y\n1.250,1,p\n2.500,2,q\n", {"decimal": ","}, "a,b\n1.200,1\n", 1200),
        ("a;v;y\n1.250;2.5;p\n900;2.5;q\n", {"decimal": ",", "na_values": "2.5"}, "a;v\n1.200;2.5\n", 1200),
        (COMMAS, {}, "a;b\n1.200;1\n", 1200),
        (COMMAS, {}, "A\tB\n1,200\t1\n", 1.2),
        ("a;y\n1,5;p\n2;q\n", {}, "a\n1,200\n", 1.2),
        ("a;b;y\n1250;0,5;p\n900;1;q\n", {}, "a;b\n1.200;1\n", 1200),
        ("a;b;y\n1,5;0.5;p\n2;1;q\n", {}, "a;b\n1.200;0.5\n", 1200),
        ('a,y\n"1,250.5",p\n2,q\n', {}, 'a,n\n"1,200",x\n', 1200),
        ("a:b:y\n1:2:p\n3:4:q\n", {"separator": ":"}, "b:a\n1:7\n", 7),
    ],
)
def test_numbers_are_read_as_in_training(train, save, training, options, new, value):
    schema = train(training, **options)
    assert read_for_prediction(save(new), schema).X["a"].tolist() == [value]


@pytest.mark.parametrize(
    ("training", "new", "options", "value"),
    [
        (COMMAS, "a,b\n1.25,1\n", {}, 1.25),
        (COMMAS, "a,b\n1.200,0.5\n", {}, 1.2),
        (COMMAS, "a;b\n1.200;1\n", {"decimal": "."}, 1.2),
        (POINTS, "a;b\n1.200;0,5\n", {}, 1200),
    ],
)
def test_the_cells_or_an_option_overrule_the_trained_mark(train, save, training, new, options, value):
    schema = train(training)
    assert read_for_prediction(save(new), schema, ReadOptions(**options)).X["a"].tolist() == [value]


@pytest.mark.parametrize(
    ("training", "new"),
    [(COMMAS, "a,b\n1.200,1\n"), (COMMAS, "a;b;version\n1.200;1;2.5\n"), (POINTS, "a;b\n1,200;1\n")],
)
def test_a_mere_hint_of_the_other_mark_stops_the_reading(train, save, training, new):
    schema = train(training)
    with pytest.raises(InputError, match="could have a decimal or a thousands mark"):
        read_for_prediction(save(new), schema)


@pytest.mark.parametrize(("ending", "write"), [("xlsx", "to_excel"), ("parquet", "to_parquet")])
def test_the_trained_mark_applies_to_text_and_leaves_stored_numbers_alone(train, tmp_path, ending, write):
    getattr(pd.DataFrame({"a": ["1.200"], "b": [1.234]}), write)(tmp_path / f"new.{ending}", index=False)
    new = read_for_prediction(tmp_path / f"new.{ending}", train(COMMAS))
    assert new.X.iloc[0].tolist() == [1200, 1.234]


@pytest.mark.parametrize(
    ("training", "options", "new", "month"),
    [
        (DAY_FIRST, {}, "03/04/2024,", 4),
        ("a,b,y\n01/25/2024,1,p\n02/03/2024,2,q\n", {}, "03/04/2024,", 3),
        (DAY_FIRST, {"date_format": "%d/%m/%Y"}, "3/4/24,", 4),
        (DAY_FIRST, {}, "03/04/2024,\n03/25/2024,", 3),
        (DAY_FIRST, {"date_format": "%d/%m/%Y"}, "03/04/2024,\n03/25/2024,", 3),
    ],
)
def test_day_and_month_keep_their_order_unless_cells_show_another(train, save, training, options, new, month):
    schema = train(training, **options)
    assert read_for_prediction(save(f"a,b\n{new}\n"), schema).X["a (month)"][0] == month


def test_date_format_overrules_the_trained_order(train, save):
    schema, told = train(DAY_FIRST), ReadOptions(date_format="%m/%d/%Y")
    assert read_for_prediction(save("a,b\n03/04/2024,\n"), schema, told).X["a (month)"][0] == 3


@pytest.mark.parametrize("new", ["03/04/2024,03/25/2024", "25/03/2024,\n03/25/2024,"])
def test_dates_in_both_orders_stop_the_reading(train, save, new):
    schema = train(DAY_FIRST)
    with pytest.raises(InputError, match="could have the day or the month first"):
        read_for_prediction(save(f"a,b\n{new}\n"), schema)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_the_trained_encoding_holds_for_text_that_is_not_utf8(train, save, encoding):
    schema = train("a,y\nsüß,p\nherb,q\n", "cp1252", encoding="cp1252")
    assert read_for_prediction(save("a\nsüß\n", encoding), schema).X["a"].tolist() == ["süß"]


def test_a_schema_without_the_conventions_still_reads_new_rows(save):
    schema = {
        "target": "y",
        "columns": [{"name": "a", "kind": "number"}],
        "na_values": [],
        "date_format": None,
    }
    assert read_for_prediction(save("a\n1.200\n"), schema).X["a"].tolist() == [1.2]
