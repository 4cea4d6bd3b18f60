"""Decide whether a column holds numbers, dates or categories, and convert it without guessing."""

import re
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from orchestrator.cli.errors import InputError, counted, quoted
from orchestrator.cli.tables.cells import Cells
from orchestrator.cli.tables.options import ReadOptions

Kind = Literal["number", "date", "category"]

# These mean "missing" among numbers and dates only. Among words they are words.
_MISSING = ["na", "n/a", "nan", "nat", "null", "none", "#n/a", "<na>"]


def _number(decimal: str, thousands: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{thousands} '\x{{2019}}]\d{{3}})+)"
    return rf"[-+\x{{2212}}]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?"


_NUMBER = {".": _number(".", ","), ",": _number(",", ".")}
_PLAIN = r"-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?"
_QUANTITY = r"[-+(<>~]? ?(\p{Sc}|[A-Z]{3} )? ?-?\p{Nd}[\p{Nd}.,\x{ff0e} ']*[^\p{Nd}\s]{0,8}[23]?"
_CLOCK = r"([ T]\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[AP]M)? ?(Z|UTC|[-+]\d\d:?(\d\d)?)?)?"
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_YEAR_FIRST = r"\d{4}(-\d\d?-|/\d\d?/|\.\d\d?\.)\d\d?" + _CLOCK + r"|(19|20)\d\d-(0[1-9]|1[0-2])"
_YEAR_LAST = r"\d\d?((-\d\d?-|\.\d\d?\.)\d{4}|/\d\d?/\d\d(\d\d)?)" + _CLOCK
_MONTH_NAMED = rf"(\d\d?[ -]{_MONTH}[ -]|{_MONTH} \d\d?,? )\d\d(\d\d)?" + _CLOCK
_DATE = f"{_YEAR_FIRST}|{_YEAR_LAST}|{_MONTH_NAMED}"


def _matches(text: Any, pattern: str) -> Any:
    return pc.match_substring_regex(text, f"^({pattern})$")


def _count(mask: Any) -> int:
    return int(pc.sum(mask, min_count=0).as_py())


def without_missing_words(text: Any) -> Any:
    """Make "NA" and its like null."""
    return pc.if_else(pc.is_in(pc.ascii_lower(text), pa.array(_MISSING, text.type)), None, text)


class Converter:
    """Converts the columns of one table, which share a decimal mark."""

    def __init__(self, cells: Cells, options: ReadOptions) -> None:
        self.cells = cells
        self.options = options
        self.categorical = {*cells.categories, *filter(None, map(cells.find, options.categorical))}

    def kind(self, name: str) -> Kind:
        """Say what a column holds. One that is mostly numbers is numbers, and fails on conversion."""
        if name in self.categorical:
            return "category"
        if not pa.types.is_large_string(self.cells.columns[name].type):
            return "number"
        if not self.options.date_format and pc.all(_matches(self.cells.text(name), _PLAIN)).as_py():
            return "number"  # the usual case, settled in one pass
        values = without_missing_words(self.cells.text(name)).drop_null()
        distinct = values.unique()
        if not len(values):
            return "category"
        if self._is_dated(distinct):
            return "date"
        if _count(_matches(distinct, r"\d+")) == len(distinct) and _count(_matches(distinct, r"0\d+")):
            return "category"  # codes such as 007
        number = "|".join(_NUMBER.values())
        if any(2 * _count(_matches(part, number)) >= len(part) for part in (distinct, values)):
            return "number"
        varied = len(distinct) > min(
            12, len(values) / 2
        )  # "36 months" and "60 months" are fine as categories
        return (
            "number" if varied and 2 * _count(_matches(distinct, _QUANTITY)) > len(distinct) else "category"
        )

    def _is_dated(self, distinct: Any) -> bool:
        if 2 * _count(_matches(distinct, _DATE)) > len(distinct):
            return True
        if self.options.date_format is None:
            return False
        return bool(self._with_format(distinct[:1000].to_pandas()).notna().all())

    def _with_format(self, text: Any) -> Any:
        try:
            return pd.to_datetime(text, format=self.options.date_format, errors="coerce", utc=True)
        except (ValueError, re.error) as error:
            raise InputError(f"`date_format`: {error}. An example is %d/%m/%Y.") from None

    def categories(self, name: str) -> Any:
        """A column as words. 1.0 is "1", since programs write either for the same code."""
        text = pc.replace_substring_regex(self.cells.text(name), r"^(-?\d+)\.0$", r"\1")
        return text.to_pandas().astype("str")

    def numbers(self, name: str) -> Any:
        """A column as floats, NaN where missing."""
        column = self.cells.columns[name]
        if pa.types.is_large_string(column.type):
            column = self._plain_digits(name, self._present(name))
        values = column.cast(pa.float64(), safe=False)
        if _count(pc.is_inf(values)):
            self._refuse(name, pc.is_inf(values), "is infinite, which models cannot use")
        return values.to_pandas()

    def _present(self, name: str) -> Any:
        column = self.cells.text(name)
        text = without_missing_words(column)
        if words := text.null_count - column.null_count:
            example = column.filter(pc.is_null(text)).drop_null()[0].as_py()
            self.cells.notes.append(
                f"{quoted(name)} has {counted(words, 'missing value')} written as {example}."
            )
        return text

    def _plain_digits(self, name: str, text: Any) -> Any:
        """Rewrite numbers with a decimal point and no thousands marks."""
        misfits = {mark: pc.invert(_matches(text, pattern)) for mark, pattern in _NUMBER.items()}
        allowed = [self.options.decimal] if self.options.decimal else list(_NUMBER)
        fitting = [mark for mark in allowed if not _count(misfits[mark])]
        if not fitting:
            best = min(allowed, key=lambda mark: _count(misfits[mark]))
            other = "" if _count(pc.and_(*misfits.values())) else f" with the decimal mark {best!r}"
            self._refuse(name, misfits[best], f"is not a plain number{other}")
        mark = fitting[0]
        if len(fitting) > 1 and _count(pc.match_substring_regex(text, "[.,]")):
            mark = self._settled_mark(name, text)
        if mark == "," and _count(pc.match_substring(text, ",")):
            self.cells.notes.append("Commas in numbers were read as decimal marks.")
        thousands = "," if mark == "." else "."
        text = pc.replace_substring_regex(text, rf"[{thousands} '\x{{2019}}]|^\+", "")
        return pc.replace_substring(pc.replace_substring(text, "\u2212", "-"), ",", ".")

    def _settled_mark(self, name: str, text: Any) -> str:
        """The decimal mark of a column like 1.234, taken from the other columns."""
        marks = set(self._marks_shown)
        if self.cells.decimal and (marks or not _count(pc.match_substring(text, ","))):
            marks.add(self.cells.decimal)
        if len(marks) != 1:
            where = self.cells.first(name, pc.match_substring_regex(text, "[.,]"))
            raise InputError(
                f"{where} could have a decimal or a thousands mark. Set `decimal` to '.' or ','."
            )
        return marks.pop()

    @cached_property
    def _marks_shown(self) -> set[str]:
        marks = set()
        for name, column in self.cells.columns.items():
            if pa.types.is_large_string(column.type) and name not in self.categorical:
                text = without_missing_words(column)
                fitting = [mark for mark, form in _NUMBER.items() if pc.all(_matches(text, form)).as_py()]
                marks.update(fitting if len(fitting) == 1 else [])
        return marks

    def _refuse(self, name: str, mask: Any, why: str) -> None:
        raise InputError(
            f"{self.cells.first(name, mask)} {why} ({counted(_count(mask), 'such cell')}). Correct it, "
            "list it in `na_values` if it means missing, or name the column in `categorical` or `drop`."
        )

    def dates(self, name: str) -> Any:
        """A column as times in UTC, NaT where missing."""
        text = self._present(name)
        series = text.to_pandas()
        times = pd.to_datetime(
            series.where(_true(text, _YEAR_FIRST)), format="ISO8601", errors="coerce", utc=True
        )
        times = times.dt.as_unit("us")
        if self.options.date_format:
            times = times.fillna(self._with_format(series))
        rest = series.where(times.isna() & _true(text, _DATE))
        if rest.notna().any():
            day_first = self._day_first(name, rest)
            times = times.fillna(
                pd.to_datetime(rest, format="mixed", dayfirst=day_first, errors="coerce", utc=True)
            )
        unread = pa.array(times.isna() & series.notna())
        if _count(unread):
            self._refuse(name, unread, "is not a date in a known form, or in `date_format`")
        return times

    def _day_first(self, name: str, text: Any) -> bool:
        parts = text.str.extract(r"^(\d\d?)[-/.](\d\d?)[-/.]").astype(float)
        day_first, month_first = bool((parts[0] > 12).any()), bool((parts[1] > 12).any())
        unclear = parts[0].notna() & (parts[0] != parts[1])
        if unclear.any() and (day_first == month_first or self.options.date_format):
            raise InputError(
                f"{self.cells.first(name, pa.array(unclear))} could have the day or the month first. "
                "Set `date_format` to fit every row, such as %d/%m/%Y or %m/%d/%Y."
            )
        return day_first


def _true(text: Any, pattern: str) -> Any:
    return np.asarray(_matches(text, pattern).fill_null(False))
