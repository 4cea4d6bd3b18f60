"""Decide whether a column holds numbers, dates or categories, and convert it without guessing."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Literal, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from orchestrator.cli.errors import InputError
from orchestrator.cli.tables.cells import Cells, is_text
from orchestrator.cli.tables.dates import parse_pattern, parse_usual
from orchestrator.cli.tables.spelling import (
    DATE,
    NUMBER,
    QUANTITY,
    YEAR_FIRST,
    clean_text,
    count,
    matches,
    without_missing_words,
)
from orchestrator.wording import counted, quoted

Kind = Literal["number", "date", "category"]


class Column:
    """Plain numbers are parsed by Arrow. All else is worked out once for each distinct cell, its level."""

    def __init__(self, cells: Cells, name: str) -> None:
        self.name, self._cells, self._options, self._raw = name, cells, cells.options, cells.columns[name]
        kind = self._raw.type
        if not (is_text(self._raw) or pa.types.is_integer(kind) or pa.types.is_floating(kind)):
            raise InputError(f"column {quoted(name)} holds {kind}, not single values. Name it in `drop`.")

    @cached_property
    def plain(self) -> Any:
        """The cells as floats, if each is a plain number or missing; otherwise None."""
        if not is_text(self._raw):
            return self._raw.cast(pa.float64(), safe=False).to_numpy()
        mark = self._cells.mark
        if mark != "." and count(pc.match_substring(self._raw, ".")):
            return None

        def respelt(text: Any) -> Any:
            text = without_missing_words(clean_text(text, self._options.na_values))
            return pc.replace_substring(text, ",", ".") if mark == "," else text

        ways: list[Callable[[Any], Any]] = [lambda text: text, respelt]
        for way in ways:
            try:
                way(self._raw[:200]).cast(pa.float64())  # Arrow is slow to fail on a whole column
                values = (text := way(self._raw)).cast(pa.float64()).to_numpy()
            except pa.ArrowInvalid:
                continue
            codes = is_whole(values) and (_mask(pc.starts_with(text, "0")) & (values > 0)).any()
            return None if codes else values
        return None

    @cached_property
    def _coded(self) -> Any:
        return self._raw.combine_chunks().dictionary_encode()

    @cached_property
    def levels(self) -> Any:
        return clean_text(self._coded.dictionary, self._options.na_values)

    @cached_property
    def _values(self) -> Any:
        """The levels, as far as they can be numbers or dates."""
        return without_missing_words(self.levels)

    def _each_row(self, by_level: Any) -> Any:
        return by_level.take(self._coded.indices)

    @cached_property
    def kind(self) -> Kind:
        """One that is mostly numbers is numbers, and fails on conversion."""
        if self.name in self._cells.categorical:
            return "category"
        if (form := self._options.date_format) and self._fits_date_format(form):
            return "date"
        if self.plain is not None:
            return "number"
        distinct = self._values.drop_null()
        if 2 * count(matches(distinct, DATE)) > len(distinct):
            return "date"
        if count(matches(distinct, r"\d+")) == len(distinct) and count(matches(distinct, r"0\d+")):
            return "category"  # codes such as 007
        numeric = matches(self._values, "|".join(NUMBER.values()))
        rows = self._each_row(numeric).drop_null()
        if 2 * count(numeric) >= len(distinct) or 2 * count(rows) >= len(rows):
            return "number"
        # "36 months" and "60 months" are fine as categories.
        varied = len(distinct) > min(12, len(rows) / 2)
        return "number" if varied and 2 * count(matches(distinct, QUANTITY)) > len(distinct) else "category"

    def missing(self) -> Any:
        """Which rows have no value."""
        if self.kind == "number" and self.plain is not None:
            return np.isnan(self.numbers)
        return _mask(self._each_row(self.levels if self.kind == "category" else self._values).is_null())

    def place(self, rows: Any) -> str:
        """Say where the first of the marked rows is, and what it holds."""
        first = int(np.argmax(rows))
        return (
            f"column {quoted(self.name)}, row {self._cells.rows[first]}: {quoted(self._raw[first].as_py())}"
        )

    def _refuse(self, rows: Any, why: str) -> NoReturn:
        raise InputError(
            f"{self.place(rows)} {why} ({counted(rows.sum(), 'such cell')}). Correct it, "
            "list it in `na_values` if it means missing, or name the column in `categorical` or `drop`."
        )

    @cached_property
    def categories(self) -> Any:
        """The column as words. 1.0 is "1", since programs write either for the same code."""
        words = self._each_row(pc.replace_substring_regex(self.levels, r"^(-?\d+)\.0$", r"\1")).to_pandas()
        # pandas 2 marks a gap in text with None, which scikit-learn's imputers take for a value.
        return words.mask(words.isna(), np.nan) if words.dtype == object else words

    @cached_property
    def numbers(self) -> Any:
        """The column as floats, NaN where missing."""
        values = self.plain
        if values is None:
            # numpy reads 1e999 as infinity, where Arrow before version 24 raises.
            by_level = np.array(self._digits().to_pylist(), dtype=float)
            values = self._each_row(pa.array(by_level)).to_numpy(zero_copy_only=False)
        if self._options.na_values:
            gaps = np.isin(values, pd.to_numeric(self._options.na_values, errors="coerce"))
            values = np.where(gaps, np.nan, values)
        if np.isinf(values).any():
            self._refuse(np.isinf(values), "is infinite, which models cannot use")
        return values

    def _digits(self) -> Any:
        """The levels with a decimal point and no thousands marks."""
        text = self._values
        misfits = {mark: pc.invert(matches(text, pattern)) for mark, pattern in NUMBER.items()}
        allowed = sorted(self._options.decimal or NUMBER, key=lambda mark: count(misfits[mark]))
        mark = allowed[0]
        if count(misfits[mark]):
            other = "" if count(pc.and_(*misfits.values())) else f" with the decimal mark {mark!r}"
            self._refuse(_mask(self._each_row(misfits[mark])), f"is not a plain number{other}")
        if allowed[1:] and not count(misfits[allowed[1]]):
            mark = self._settled_mark()
        text = pc.replace_substring_regex(text, rf"[{'.,'.strip(mark)} '\x{{2019}}]", "")
        return pc.replace_substring(pc.replace_substring(text, "\u2212", "-"), ",", ".")

    def _settled_mark(self) -> str:
        """The decimal mark of a column like 1.234, taken from the rest of the table."""
        marked, mark = pc.match_substring_regex(self._values, "[.,]"), self._cells.mark
        commas = count(pc.match_substring(self._values, ","))
        if count(marked) and (mark is None or (commas and not self._cells.marks_shown)):
            raise InputError(
                f"{self.place(_mask(self._each_row(marked)))} could have a decimal or a thousands mark. "
                "Set `decimal` to '.' or ','."
            )
        return mark or "."

    @cached_property
    def dates(self) -> Any:
        """The column as times in UTC, NaT where missing."""
        text = self._values.to_pandas()
        year_first = text.where(_mask(matches(self._values, YEAR_FIRST)))
        times = parse_usual(year_first, "ISO8601")
        if form := self._options.date_format:
            times = times.fillna(parse_pattern(text.where(times.isna()), form))
        rest = text.where(times.isna() & _mask(matches(self._values, DATE)))
        if rest.notna().any():
            times = times.fillna(parse_usual(rest, "mixed", dayfirst=self._day_first(rest)))
        if (unread := times.isna() & text.notna()).any():
            rows = _mask(self._each_row(pa.array(unread)))
            self._refuse(rows, "is not a date in a known form, or in `date_format`")
        return self._each_row(pa.array(times)).to_pandas()

    def _fits_date_format(self, form: str) -> bool:
        first = without_missing_words(clean_text(self._raw[:1000], self._options.na_values)).drop_null()
        samples = first[:1], first  # One cell rules most columns out.
        return len(first) > 0 and all(parse_pattern(each.to_pandas(), form).notna().all() for each in samples)

    def _day_first(self, text: Any) -> bool:
        parts = text.str.extract(r"^(\d\d?)[-/.](\d\d?)[-/.]").astype(float)
        day_first, month_first = bool((parts[0] > 12).any()), bool((parts[1] > 12).any())
        unclear = parts[0].notna() & (parts[0] != parts[1])
        if unclear.any() and (day_first == month_first or self._options.date_format):
            raise InputError(
                f"{self.place(_mask(self._each_row(pa.array(unclear))))} could have the day or the month "
                "first. Set `date_format` to fit every row, such as %d/%m/%Y or %m/%d/%Y."
            )
        return day_first


def is_whole(values: Any) -> bool:
    """Whether no number has a fraction. NaN has none."""
    return not (values > np.floor(values)).any()


def _mask(flags: Any) -> Any:
    return np.asarray(flags.fill_null(False))
