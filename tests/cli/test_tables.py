import csv
import datetime
import json
import os
import re
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn.impute import SimpleImputer

from orchestrator.cli.errors import InputError
from orchestrator.cli.tables import files
from orchestrator.cli.tables.features import read_for_prediction, read_for_training
from orchestrator.cli.tables.options import ReadOptions
from orchestrator.cli.tables.writing import write_table

CLEAN = "price,city,y\n1234.5,東京,NA\n-0.25,Paris,None\n,Paris,no\n"
X = pd.DataFrame({"price": [1234.5, -0.25, np.nan], "city": ["東京", "Paris", "Paris"]})
Y = ["NA", "None", "no"]


@pytest.fixture
def save(tmp_path):
    def save(text, encoding="utf-8", name="t.csv"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return save


def assert_clean(table):
    pd.testing.assert_frame_equal(table.X.rename(columns=str.lower), X)
    assert table.others["target"].tolist() == Y


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


SAME = {
    "clean": CLEAN,
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands points": CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "space before a quote": CLEAN.replace(",", ", ").replace("Paris", '"Paris"'),
    "blank rows": CLEAN.replace("\n", "\n\n  \n,,\n"),
    "title": "Sales, 2024\n\n" + CLEAN,
    "padded title": "y,,\nExported,today,\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "spaces and case": CLEAN.replace("price,city,y", " Price ,CITY\u00a0, Y").replace("Paris", " Paris "),
    "index": "".join(f"{i or ''},{line}\n" for i, line in enumerate(CLEAN.splitlines())),
    "row names": "".join(f"{f'r{i},' if i else ''}{line}\n" for i, line in enumerate(CLEAN.splitlines())),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "missing as a word": CLEAN.replace("\n,Paris", "\nN/A,Paris"),
    "totals": CLEAN + "1234.25,Total,\n",
}


@pytest.mark.parametrize("form", SAME)
def test_a_file_as_people_save_it_equals_the_clean_one(save, form):
    assert_clean(read_for_training(save(SAME[form]), "y"))


@pytest.mark.parametrize("encoding", ["cp932", "utf-16", "utf-16-le"])
def test_other_encodings_are_named_and_then_read(save, encoding):
    path = save(CLEAN, encoding)
    with pytest.raises(InputError, match="`encoding`"):
        read_for_training(path, "y")
    assert_clean(read_for_training(path, "y", ReadOptions(encoding=encoding)))


def test_parquet_xlsx_and_uris(tmp_path):
    X.assign(y=Y).set_axis([7, 3, 9]).to_parquet(tmp_path / "t.parquet")
    assert_clean(read_for_training((tmp_path / "t.parquet").as_uri(), "y"))
    rows = [["Title"], [], ["price", "city", "y"], [1234.5, "東京", "NA"], [-0.25, "Paris", "None"]]
    rows.append([None, "Paris", "no"])
    assert_clean(read_for_training(workbook(tmp_path / "t.xlsx", notes=[["hello"]], one=rows), "y"))
    two = workbook(tmp_path / "two.xlsx", old=rows[:4], data=rows)
    with pytest.raises(InputError, match=r"'old', 'data'.*`sheet`"):
        read_for_training(two, "y")
    assert_clean(read_for_training(two, "y", ReadOptions(sheet="data")))


def test_parquet_keeps_declared_categories_and_refuses_lists_only_if_used(tmp_path):
    columns = {"code": pa.array(["1", "2"]).dictionary_encode(), "tags": [[1], [2]], "y": [True, False]}
    pq.write_table(pa.table(columns), tmp_path / "t.parquet")
    with pytest.raises(InputError, match=r"'tags'.*`drop`"):
        read_for_training(tmp_path / "t.parquet", "y")
    assert read_for_training(tmp_path / "t.parquet", "y", drop=["tags"]).X["code"].tolist() == ["1", "2"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a;y\n1.234;p\n2.500;q\n", "column 'a', row 2: '1.234' could have.*`decimal`"),
        ('a,y\n7,p\n"1,234",q\n', "row 3: '1,234' could have.*`decimal`"),
        ("a;y\n1.5;p\n2,5;q\n", "row 3: '2,5' is not a plain number with the decimal mark"),
        ('a,b,y\n1,"x\nx",p\n\n2,x,q\nabout 3,x,p\n', "'a', row 5: 'about 3'.*`na_values`.*`categorical`"),
        ("a,y\n1 kg,p\n2.5 kg,q\n", "row 2: '1 kg' is not a plain number"),
        ("a,y\n?,p\n?,p\n?,q\n?,q\n1,p\n2,q\n", "'\\?' is not a plain number"),
        ("a,y\n1e999,p\n2,q\n", "infinite"),
        ("a,y\n01/02/2024,p\n03/04/2024,q\n", "'01/02/2024' could have the day.*`date_format`"),
        ("a,y\n2024-01-02,p\n2024-02-30,q\n", "row 3: '2024-02-30' is not a date"),
        ('a,y\n1,p\n2,"q\n3,p\n', "row 3: a quote is never closed"),
        ("a,y\n1,p\n2,5,q\n", "row 3 has 3 cells"),
        ("id,a,y\n1,7,5,p\n2,8,25,q\n", "row 2 has 4 cells.*decimal commas"),
        ("a,b,y\n1,2,p\n2\n", "row 3 has 1 cell"),
        ("a,a,y\n1,2,p\n", "repeats 'a'"),
        ("a,yy\n1,p\n", "no column 'y'. Did you mean 'yy'"),
        ("a,y\n", "no rows"),
        ("", "no rows"),
    ],
)
def test_an_ambiguous_or_broken_file_stops_with_its_cause(save, text, message):
    with pytest.raises(InputError, match=f"^t.csv: .*{message}"):
        read_for_training(save(text), "y")


@pytest.mark.parametrize(
    ("text", "options", "values"),
    [
        ("a;y\n1.234;p\n2.500;q\n", {"decimal": ","}, [1234, 2500]),
        ("a;y\n1.234;p\n2.500;q\n", {"decimal": "."}, [1.234, 2.5]),
        ("a;b;y\n1.234;0,5;p\n2.500;1;q\n", {}, [1234, 2500]),
        ("a,y\n1.234,p\n2.500,q\n", {}, [1.234, 2.5]),
        ("a,y\n0.1234567890123456789,p\n\u22121e-3,q\n", {}, [0.1234567890123456789, -0.001]),
        ("a,y\n?,p\n2,q\n", {"na_values": ["?"]}, [np.nan, 2]),
        ("a,y\n-999.0,p\n2.5,q\n", {"na_values": ["-999"]}, [np.nan, 2.5]),
        ("a,y\nx  z,p\n\u00e9,q\n", {}, ["x  z", "\u00e9"]),
        ("a,y\n1,p\n3+,q\n", {"categorical": ["A"]}, ["1", "3+"]),
        ("a,y\n007,p\n12,q\n", {}, ["007", "12"]),
        ("z,y\na,y\n1,p\n2,q\n", {"header": 2}, [1, 2]),
    ],
)
def test_options_and_other_columns_settle_it(save, text, options, values):
    np.testing.assert_equal(
        read_for_training(save(text), "y", ReadOptions(**options)).X["a"].tolist(), values
    )


@pytest.mark.parametrize("date", ["2024-01-31", "31/01/2024", "1/31/2024", "31.01.2024", "31 Jan 2024"])
def test_dates_become_numbers(save, date):
    features = read_for_training(save(f"d,y\n{date},p\n,q\n"), "y").X
    days = (datetime.date(2024, 1, 31) - datetime.date(1970, 1, 1)).days
    assert features.iloc[0].to_dict() == {"d (days)": days, "d (month)": 1, "d (weekday)": 2}
    assert features.iloc[1].isna().all()


def test_row_ids_are_left_out_and_said_so(tmp_path):
    draw = np.random.default_rng(0)
    ids = {
        "CustomerId": draw.permutation(9999)[:30],
        "n": draw.permutation(30),
        "who": [f"p{i}" for i in range(30)],
    }
    real = {"paid": draw.permutation(9999)[:30], "size": draw.random(30), "shop_id": [1, 2] * 15}
    pd.DataFrame({**ids, **real, "y": [0, 1] * 15}).to_csv(tmp_path / "t.csv")
    table = read_for_training(tmp_path / "t.csv", "y")
    assert list(table.X) == list(real)
    assert sum("row id" in note for note in table.notes) == 4
    assert any("'shop_id'" in note and "`groups`" in note for note in table.notes)
    assert "n" in read_for_training(tmp_path / "t.csv", "y", keep=["N"]).X


def test_rows_without_a_target_are_counted(save):
    table = read_for_training(save("a,w,y\n1,5,0\n2,6,\n3,7,NA\n4,8,1\n"), "y", weights="w")
    assert table.X.to_dict("list") == {"a": [1, 4]}
    assert table.others.to_dict("list") == {"target": [0, 1], "weights": [5, 8]}
    assert table.notes == ["Left out 2 rows without 'y' (row 3, 4)."]


def test_new_rows_are_matched_by_name_and_take_the_trained_kinds(save):
    text = "Unit Price,code,grade,day,y\n1.5,007,1,01/02/2024,p\n2,012,x,03/02/2024,q\n"
    trained = read_for_training(save(text), "y", ReadOptions(categorical=["grade"], date_format="%d/%m/%Y"))
    record = json.loads(json.dumps(trained.record))
    new = read_for_prediction(
        save("id;DAY;grade;code;unit  price\n01;01/02/2024;1.0;7;1,5\n02;;z;;\n"), record
    )
    pd.testing.assert_frame_equal(new.X[:1], trained.X[:1])
    assert pa.table(new.others).to_pydict() == {"id": ["01", "02"]}
    assert "'grade' has values that training did not: 'z'." in new.notes
    with pytest.raises(InputError, match=r"needs the column 'code'. Did you mean 'cod'"):
        read_for_prediction(save("Unit Price,cod,grade,day\n1,1,1,\n"), record)
    with pytest.raises(InputError, match="row 2: 'cheap' is not a plain number"):
        read_for_prediction(save("Unit Price,code,grade,day\ncheap,1,1,\n"), record)
    assert read_for_prediction(save("Unit Price,code,grade,day\n,,1,\n"), record).X.dtypes.equals(
        trained.X.dtypes
    )


def test_codes_that_lost_their_zeros_are_recognised_among_thousands(save):
    rows = "".join(f"{code % 1500:05},{code % 2}\n" for code in range(3000))
    record = read_for_training(save("zip,y\n" + rows), "y").record
    assert read_for_prediction(save("zip,n\n501,a\n00007,b\n"), record).X["zip"].tolist() == [
        "00501",
        "00007",
    ]


def test_written_text_cannot_be_a_formula(tmp_path):
    texts = ["=1+1", " @A1", "-2+3", "+x", "\tx", "-1.5", "a;=1", None]
    write_table(pa.table({"=h": texts, "n": [-0.1] * 8}), tmp_path / "out.csv")
    with open(tmp_path / "out.csv", newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file, quoting=csv.QUOTE_NONNUMERIC)
    assert header == ["'=h", "n"]
    assert [row[0] for row in rows] == ["'=1+1", "' @A1", "'-2+3", "'+x", "'\tx", "-1.5", "a;=1", ""]
    assert {row[1] for row in rows} == {-0.1}


def test_files_past_the_limits_are_refused(tmp_path, save, monkeypatch):
    with open(tmp_path / "big.csv", "wb") as file:
        file.truncate(files.MAX_BYTES + 1)
    with pytest.raises(InputError, match="limit of 1,024 MiB"):
        read_for_training(tmp_path / "big.csv", "y")
    with pytest.raises(InputError, match="20,000 columns"):
        read_for_training(save("a," * 20_000 + "y\n"), "y")
    with zipfile.ZipFile(tmp_path / "t.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", " " * 2**21)
    monkeypatch.setattr(files, "MAX_XLSX_BYTES", 2**20)
    with pytest.raises(InputError, match="unpacked, the workbook is 2 MiB"):
        read_for_training(tmp_path / "t.xlsx", "y")
    X.assign(y=Y).to_parquet(tmp_path / "t.parquet")
    monkeypatch.setattr(files, "MAX_CELLS", 8)
    for path in tmp_path / "t.parquet", save(CLEAN):
        with pytest.raises(InputError, match="3 rows of 3 columns"):
            read_for_training(path, "y")


@pytest.mark.parametrize(
    ("name", "message"), [("t.xlsx", "workbook"), ("t.parquet", "Parquet"), ("t.xls", "Save")]
)
def test_a_file_that_is_not_what_its_name_says(save, name, message):
    with pytest.raises(InputError, match=message):
        read_for_training(save(CLEAN, name=name), "y")


def test_a_missing_file_suggests_a_neighbour(save):
    with pytest.raises(InputError, match=re.escape("Did you mean 'churn.csv'")):
        read_for_training(save(CLEAN, name="churn.csv").with_name("chrun.csv"), "y")


def test_a_date_that_means_never_is_read(save):
    days = (datetime.date.max - datetime.date(1970, 1, 1)).days
    assert read_for_training(save("d,y\n9999-12-31,p\n1970-01-02,q\n"), "y").X["d (days)"].tolist() == [
        days,
        1,
    ]


@pytest.mark.parametrize(
    ("cell", "pattern", "time"),
    [
        ("1500-02-28", None, datetime.datetime(1500, 2, 28)),
        ("2400-02-29T01:00:00.123456789+02:00", None, datetime.datetime(2400, 2, 28, 23, 0, 0, 123456)),
        ("31/12/9999 18:00", None, datetime.datetime(9999, 12, 31, 18)),
        ("March 5, 1600", None, datetime.datetime(1600, 3, 5)),
        ("31129999", "%d%m%Y", datetime.datetime(9999, 12, 31)),
        ("3000.032 +0100", "%Y.%j %z", datetime.datetime(3000, 1, 31, 23)),
    ],
)
def test_far_dates_are_read_in_every_form(save, cell, pattern, time):
    row = read_for_training(save(f"d\ty\n{cell}\tp\n\tq\n"), "y", ReadOptions(date_format=pattern)).X.iloc[0]
    days = (time - datetime.datetime(1970, 1, 1)) / datetime.timedelta(days=1)
    assert row.tolist() == pytest.approx([days, time.month, time.weekday()], rel=0, abs=1e-6)


def test_a_far_date_that_does_not_exist_is_refused(save):
    with pytest.raises(InputError, match="'2500-02-29' is not a date"):
        read_for_training(save("d,y\n2500-02-29,p\n2024-01-01,q\n"), "y")


def test_a_time_without_an_offset_does_not_take_its_neighbours(save):
    table = read_for_training(save("d,y\n2024-01-01T10:00+02:00,p\n2024-01-01T10:00,q\n"), "y")
    assert table.X["d (hour)"].tolist() == [8, 10]


def test_times_in_a_zone_that_arrow_does_not_know_are_read_in_utc(tmp_path):
    times = pa.array([3_600_000, 7_200_000], pa.timestamp("ms", "Nowhere/Unknown"))
    pq.write_table(pa.table({"d": times, "y": [0, 1]}), tmp_path / "t.parquet")
    assert read_for_training(tmp_path / "t.parquet", "y").X["d (hour)"].tolist() == [1, 2]


def test_a_gap_in_text_is_one_that_an_imputer_fills(save):
    features = read_for_training(save("a,y\nx,p\n,q\nx,p\n"), "y").X
    assert SimpleImputer(strategy="constant", fill_value="gap").fit_transform(features)[1, 0] == "gap"


def test_a_name_that_the_output_cannot_encode_is_escaped():
    code = "from orchestrator.cli.program import echo; echo('\\u6771 \\xe9')"
    said = subprocess.check_output(
        [sys.executable, "-c", code], env=os.environ | {"PYTHONIOENCODING": "cp1252"}
    )
    assert said.decode("cp1252").strip() == "\\u6771 \xe9"
