"""Cells become numbers, dates or categories, or stop the reading with a cause."""

import datetime

import numpy as np
import pytest
from sklearn.impute import SimpleImputer

from orchestrator.cli.errors import InputError
from orchestrator.cli.tables.features import read_for_training
from orchestrator.cli.tables.options import ReadOptions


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
def test_an_ambiguous_column_is_settled_by_an_option_or_another_column(save, text, options, values):
    np.testing.assert_equal(
        read_for_training(save(text), "y", ReadOptions(**options)).X["a"].tolist(), values
    )


@pytest.mark.parametrize("date", ["2024-01-31", "31/01/2024", "1/31/2024", "31.01.2024", "31 Jan 2024"])
def test_dates_become_numbers(save, date):
    features = read_for_training(save(f"d,y\n{date},p\n,q\n"), "y").X
    days = (datetime.date(2024, 1, 31) - datetime.date(1970, 1, 1)).days
    assert features.iloc[0].to_dict() == {"d (days)": days, "d (month)": 1, "d (weekday)": 2}
    assert features.iloc[1].isna().all()


def test_a_gap_in_text_is_one_that_an_imputer_fills(save):
    features = read_for_training(save("a,y\nx,p\n,q\nx,p\n"), "y").X
    assert SimpleImputer(strategy="constant", fill_value="gap").fit_transform(features)[1, 0] == "gap"


@pytest.mark.parametrize(
    "month", ["Mar-2018", "March 2018", "MAR2018", "Mar-18", "2018-Mar", "03/2018", "3-2018", "2018M03"]
)
def test_months_are_dates(save, month):
    features = read_for_training(save(f"d,y\n{month},p\n,q\n"), "y").X
    days = (datetime.date(2018, 3, 1) - datetime.date(1970, 1, 1)).days
    assert features.iloc[0].to_dict() == {"d (days)": days, "d (month)": 3}


def test_clock_times_are_hours(save):
    cells = ["9:30", "23:15:36", "12:30 AM", "12:00 pm", "1:45PM", "NA"]
    features = read_for_training(save("t,y\n" + "".join(f"{cell},p\n" for cell in cells)), "y").X
    np.testing.assert_allclose(features["t"], [9.5, 23.26, 0.5, 12, 13.75, np.nan])


@pytest.mark.parametrize("cells", [["Marketing 2018", "Junior 2019"], ["09:00", "closed"], ["2:1", "0:3"]])
def test_words_that_resemble_months_or_times_stay_categories(save, cells):
    assert read_for_training(save("a,y\n{},p\n{},q\n".format(*cells)), "y").X["a"].tolist() == cells


@pytest.mark.parametrize("cells", [["Mar-2018", "Apr-2018"], ["09:00", "10:00"]])
def test_months_and_times_can_be_classes(save, cells):
    assert read_for_training(save("a,y\n1,{}\n2,{}\n".format(*cells)), "y").roles["target"].tolist() == cells
