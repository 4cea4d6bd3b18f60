"""Dates that pandas 2 alone would refuse or misread."""

import datetime

import pytest

from orchestrator.cli.errors import InputError
from orchestrator.cli.tables.features import read_for_training
from orchestrator.cli.tables.options import ReadOptions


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


def test_a_format_with_the_day_after_the_year_is_not_taken_for_iso(save):
    options = ReadOptions(date_format="%Y-%d-%m")
    table = read_for_training(save("d,y\n2020-01-02,p\n2020-25-03,q\n"), "y", options)
    assert table.X["d (month)"].tolist() == [2, 3]
