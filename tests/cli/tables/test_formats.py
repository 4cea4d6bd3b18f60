"""Files as people and programs save them."""

import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from orchestrator.cli.errors import InputError
from orchestrator.cli.tables import raw
from orchestrator.cli.tables.features import read_for_training
from orchestrator.cli.tables.options import ReadOptions

CLEAN = "price,city,y\n1234.5,東京,NA\n-0.25,Paris,None\n,Paris,no\n"
X = pd.DataFrame({"price": [1234.5, -0.25, np.nan], "city": ["東京", "Paris", "Paris"]})
Y = ["NA", "None", "no"]


def assert_clean(table):
    pd.testing.assert_frame_equal(table.X.rename(columns=str.lower), X)
    assert table.roles["target"].tolist() == Y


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
def test_another_encoding_is_read_only_when_named(save, encoding):
    path = save(CLEAN, encoding)
    with pytest.raises(InputError, match="`encoding`"):
        read_for_training(path, "y")
    assert_clean(read_for_training(path, "y", ReadOptions(encoding=encoding)))


def test_parquet_is_read_from_a_uri(tmp_path):
    X.assign(y=Y).set_axis([7, 3, 9]).to_parquet(tmp_path / "t.parquet")
    assert_clean(read_for_training((tmp_path / "t.parquet").as_uri(), "y"))


SHEET = [
    ["Title"],
    [],
    ["price", "city", "y"],
    [1234.5, "東京", "NA"],
    [-0.25, "Paris", "None"],
    [None, "Paris", "no"],
]


def test_the_sheet_with_the_target_is_found(tmp_path):
    assert_clean(read_for_training(workbook(tmp_path / "t.xlsx", notes=[["hello"]], one=SHEET), "y"))


def test_one_of_two_such_sheets_must_be_named(tmp_path):
    path = workbook(tmp_path / "two.xlsx", old=SHEET[:4], data=SHEET)
    with pytest.raises(InputError, match=r"'old', 'data'.*`sheet`"):
        read_for_training(path, "y")
    assert_clean(read_for_training(path, "y", ReadOptions(sheet="data")))


@pytest.fixture
def typed_parquet(tmp_path):
    columns = {"code": pa.array(["1", "2"]).dictionary_encode(), "tags": [[1], [2]], "y": [True, False]}
    pq.write_table(pa.table(columns), tmp_path / "t.parquet")
    return tmp_path / "t.parquet"


def test_a_parquet_column_of_lists_is_refused_if_used(typed_parquet):
    with pytest.raises(InputError, match=r"'tags'.*`drop`"):
        read_for_training(typed_parquet, "y")


def test_parquet_keeps_its_declared_categories(typed_parquet):
    assert read_for_training(typed_parquet, "y", drop=["tags"]).X["code"].tolist() == ["1", "2"]


def test_too_many_bytes_are_refused(tmp_path):
    with open(tmp_path / "big.csv", "wb") as file:
        file.truncate(raw.MAX_BYTES + 1)
    with pytest.raises(InputError, match="limit of 1,024 MiB"):
        read_for_training(tmp_path / "big.csv", "y")


def test_too_many_columns_are_refused(save):
    with pytest.raises(InputError, match="20,000 columns"):
        read_for_training(save("a," * 20_000 + "y\n"), "y")


def test_a_workbook_that_unpacks_too_large_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "t.xlsx", "w") as archive:
        archive.writestr("xl/worksheets/sheet1.xml", " ")
        archive.infolist()[0].file_size = raw.MAX_XLSX_BYTES + 2**20
    with pytest.raises(InputError, match="unpacked, the workbook is 257 MiB"):
        read_for_training(tmp_path / "t.xlsx", "y")


def test_too_many_cells_of_csv_are_refused(save):
    with pytest.raises(InputError, match="100,001 rows of 1,000 columns"):
        read_for_training(save("a," * 999 + "y\n" + "\n" * 100_001), "y")


def test_too_many_cells_of_parquet_are_refused(tmp_path):
    blank = pa.nulls(1_000_001)
    pq.write_table(pa.table({f"c{number}": blank for number in range(100)}), tmp_path / "t.parquet")
    with pytest.raises(InputError, match="1,000,001 rows of 100 columns"):
        read_for_training(tmp_path / "t.parquet", "y")


@pytest.mark.parametrize(
    ("name", "message"), [("t.xlsx", "workbook"), ("t.parquet", "Parquet"), ("t.xls", "Save")]
)
def test_a_file_that_is_not_what_its_name_says(save, name, message):
    with pytest.raises(InputError, match=message):
        read_for_training(save(CLEAN, name=name), "y")


def test_a_missing_file_suggests_a_neighbour(save):
    with pytest.raises(InputError, match=re.escape("Did you mean 'churn.csv'")):
        read_for_training(save(CLEAN, name="churn.csv").with_name("chrun.csv"), "y")


def test_times_in_a_zone_that_arrow_does_not_know_are_read_in_utc(tmp_path):
    times = pa.array([3_600_000, 7_200_000], pa.timestamp("ms", "Nowhere/Unknown"))
    pq.write_table(pa.table({"d": times, "y": [0, 1]}), tmp_path / "t.parquet")
    assert read_for_training(tmp_path / "t.parquet", "y").X["d (hour)"].tolist() == [1, 2]
