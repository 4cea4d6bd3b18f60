"""Decide whether a column holds numbers, dates, times or categories, and convert it without guessing."""

import re
from functools import cached_property
from typing import Literal, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from orchestrator.cli.errors import InputError
from orchestrator.cli.tables.cells import Cells, is_text
from orchestrator.cli.tables.text import (
    DATE,
    MONTH,
    NUMBER,
    QUANTITY,
    TIME_OF_DAY,
    YEAR_FIRST,
    clean_text,
    count_true,
    matches,
    parse_dates,
    parse_dates_as,
    parse_hours,
    parse_months,
    without_missing_words,
)
from orchestrator.wording import counted, quoted

Kind = Literal["number", "date", "month", "clock", "category"]


class Column:
    """One column of a table, which can be converted to numbers, dates or categories.

    Arrow parses plain numbers directly. Anything else is worked out once per level (distinct cell).
    """

    def __init__(self, cells: Cells, name: str) -> None:
        self.name = name
        self._cells = cells
        self._options = cells.options
        self._raw = cells.columns[name]
        kind = self._raw.type
        if not (is_text(self._raw) or pa.types.is_integer(kind) or pa.types.is_floating(kind)):
            raise InputError(f"column {quoted(name)} holds {kind}, not single values. Name it in `drop`.")

    @property
    def _usual_mark(self) -> str | None:
        """The decimal mark to take where the column's own cells fit both, unless that is in doubt."""
        return self._cells.trained_marks.get(self.name, self._cells.decimal_mark)

    @cached_property
    def plain_numbers(self) -> np.ndarray | None:
        """The cells as floats, if Arrow can parse them all; otherwise None. This is the fast path."""
        if not is_text(self._raw):
            return np.asarray(self._raw.cast(pa.float64(), safe=False))
        if self._usual_mark != "." and count_true(pc.match_substring(self._raw, ".")):
            return None
        for clean in (False, True):
            try:
                self._parse_plain(self._raw[:200], clean)  # Arrow is slow to fail on a whole column.
                text, values = self._parse_plain(self._raw, clean)
            except pa.ArrowInvalid:
                continue
            zero_padded = is_whole(values) and (_mask(pc.starts_with(text, "0")) & (values > 0)).any()
            return None if zero_padded else values
        return None

    def _parse_plain(self, text: pa.ChunkedArray, clean: bool) -> tuple[pa.ChunkedArray, np.ndarray]:
        """The text that Arrow was given, cleaned first if asked, and the floats that it made of it."""
        if clean:
            text = without_missing_words(clean_text(text, self._options.na_values))
            if self._usual_mark == ",":
                text = pc.replace_substring(text, ",", ".")
        return text, text.cast(pa.float64()).to_numpy()

    @cached_property
    def _encoded(self) -> pa.DictionaryArray:
        return self._raw.combine_chunks().dictionary_encode()

    @cached_property
    def levels(self) -> pa.Array:
        return clean_text(self._encoded.dictionary, self._options.na_values)

    @cached_property
    def _present_levels(self) -> pa.Array:
        """The levels, with words like "NA" made null, as they are among numbers and dates."""
        return without_missing_words(self.levels)

    def _by_row(self, by_level: pa.Array) -> pa.Array:
        """Expand one value per level to one value per row."""
        return by_level.take(self._encoded.indices)

    @cached_property
    def kind(self) -> Kind:
        """A column of mostly numbers counts as numbers, so that a stray word in it is an error."""
        if self.name in self._cells.categorical:
            return "category"
        if (form := self._options.date_format) and self._fits_date_format(form):
            return "date"
        if self.plain_numbers is not None:
            return "number"
        distinct = self._present_levels.drop_null()
        if 2 * count_true(matches(distinct, DATE)) > len(distinct):
            return "date"
        if len(distinct) and count_true(matches(distinct, MONTH)) == len(distinct):
            return "month"
        if len(distinct) and count_true(matches(distinct, TIME_OF_DAY)) == len(distinct):
            return "clock"
        if count_true(matches(distinct, r"\d+")) == len(distinct) and count_true(matches(distinct, r"0\d+")):
            return "category"  # Codes such as 007.
        numeric = matches(self._present_levels, "|".join(NUMBER.values()))
        rows = self._by_row(numeric).drop_null()
        if 2 * count_true(numeric) >= len(distinct) or 2 * count_true(rows) >= len(rows):
            return "number"
        # "36 months" and "60 months" are fine as categories.
        varied = len(distinct) > min(12, len(rows) / 2)
        return (
            "number" if varied and 2 * count_true(matches(distinct, QUANTITY)) > len(distinct) else "category"
        )

    def missing(self) -> np.ndarray:
        """Which rows have no value."""
        if self.kind == "number" and self.plain_numbers is not None:
            return np.asarray(np.isnan(self.numbers))
        return _mask(self._by_row(self.levels if self.kind == "category" else self._present_levels).is_null())

    def describe_first(self, rows: np.ndarray) -> str:
        """Say where the first of the marked rows is, and what it holds."""
        first = int(np.argmax(rows))
        return (
            f"column {quoted(self.name)}, row {self._cells.rows[first]}: {quoted(self._raw[first].as_py())}"
        )

    def _refuse(self, rows: np.ndarray, why: str) -> NoReturn:
        raise InputError(
            f"{self.describe_first(rows)} {why} ({counted(rows.sum(), 'such cell')}). Correct it, "
            "list it in `na_values` if it means missing, or name the column in `categorical` or `drop`."
        )

    @cached_property
    def categories(self) -> pd.Series:
        """The column as words. 1.0 is "1", since programs write either for the same code."""
        words = self._by_row(pc.replace_substring_regex(self.levels, r"^(-?\d+)\.0$", r"\1")).to_pandas()
        # pandas 2 marks a gap in text with None, which scikit-learn's imputers take for a value.
        return words.mask(words.isna(), np.nan) if words.dtype == object else words

    @cached_property
    def numbers(self) -> np.ndarray:
        """The column as floats, NaN where missing."""
        values = self.plain_numbers
        if values is None:
            # numpy reads 1e999 as infinity, where Arrow before version 24 raises.
            by_level = np.array(self._normalized_numbers().to_pylist(), dtype=float)
            values = self._by_row(pa.array(by_level)).to_numpy(zero_copy_only=False)
        if self._options.na_values:
            gaps = np.isin(values, pd.to_numeric(self._options.na_values, errors="coerce"))
            values = np.where(gaps, np.nan, values)
        if np.isinf(values).any():
            self._refuse(np.isinf(values), "is infinite, which models cannot use")
        return values

    @property
    def decimal_mark(self) -> str | None:
        """The mark that `numbers` were read with, or None if no cell needed one."""
        if not is_text(self._raw):
            return None
        if self.plain_numbers is not None:
            return None if is_whole(self.plain_numbers) else self._usual_mark
        return self._mark if count_true(pc.match_substring_regex(self._present_levels, "[.,]")) else None

    def _normalized_numbers(self) -> pa.Array:
        """The levels with a decimal point and no thousands marks."""
        thousands = "," if self._mark == "." else "."
        text = pc.replace_substring_regex(self._present_levels, rf"[{thousands} '\x{{2019}}]", "")
        return pc.replace_substring(pc.replace_substring(text, "\u2212", "-"), ",", ".")

    @cached_property
    def _mark(self) -> str:
        """The decimal mark that fits every cell."""
        text = self._present_levels
        misfits = {mark: pc.invert(matches(text, pattern)) for mark, pattern in NUMBER.items()}
        allowed: list[str] = [self._options.decimal] if self._options.decimal else list(NUMBER)
        mark = min(allowed, key=lambda mark: count_true(misfits[mark]))
        if count_true(misfits[mark]):
            other = "" if count_true(pc.and_(*misfits.values())) else f" with the decimal mark {mark!r}"
            self._refuse(_mask(self._by_row(misfits[mark])), f"is not a plain number{other}")
        if len(allowed) > 1 and not any(map(count_true, misfits.values())):
            return self._mark_from_table()
        return mark

    def _mark_from_table(self) -> str:
        """The decimal mark of a column like 1.234, taken from training or from the rest of the table."""
        mark = self._usual_mark
        backed = self._cells.shown_marks or self.name in self._cells.trained_marks
        marked = pc.match_substring_regex(self._present_levels, "[.,]")
        commas = count_true(pc.match_substring(self._present_levels, ","))
        if count_true(marked) and (mark is None or (commas and not backed)):
            cell = self.describe_first(_mask(self._by_row(marked)))
            raise InputError(f"{cell} could have a decimal or a thousands mark. Set `decimal` to '.' or ','.")
        return mark or "."

    @cached_property
    def hours(self) -> np.ndarray:
        """The column's times of day as hours since midnight, NaN where missing."""
        if count_true(unread := pc.invert(matches(self._present_levels, TIME_OF_DAY))):
            self._refuse(_mask(self._by_row(unread)), "is not a time of day, such as 14:30")
        by_level = parse_hours(self._present_levels.to_pandas()).to_numpy()
        return np.asarray(self._by_row(pa.array(by_level)))

    @cached_property
    def dates(self) -> pd.Series:
        """The column as times in UTC, NaT where missing."""
        text = self._present_levels.to_pandas()
        year_first = text.where(_mask(matches(self._present_levels, YEAR_FIRST)))
        times = parse_dates(year_first, "ISO8601")
        if form := self._options.date_format:
            looks_like_iso = re.match(r"%Y\W%d", form)
            times = parse_dates_as(text if looks_like_iso else text.where(times.isna()), form).fillna(times)
        rest = text.where(times.isna() & _mask(matches(self._present_levels, DATE)))
        if rest.notna().any():
            times = times.fillna(parse_dates(rest, "mixed", dayfirst=self._order_for(rest)))
        months = text.where(times.isna() & _mask(matches(self._present_levels, MONTH)))
        if months.notna().any():
            times = times.fillna(parse_months(months))
        if (unread := times.isna() & text.notna()).any():
            rows = _mask(self._by_row(pa.array(unread)))
            self._refuse(rows, "is not a date in a known form, or in `date_format`")
        return self._by_row(pa.array(times)).to_pandas()

    def _fits_date_format(self, form: str) -> bool:
        first = without_missing_words(clean_text(self._raw[:1000], self._options.na_values)).drop_null()
        samples = first[:1], first  # One cell rules most columns out.
        return len(first) > 0 and all(
            parse_dates_as(each.to_pandas(), form).notna().all() for each in samples
        )

    @cached_property
    def _day_and_month(self) -> pd.DataFrame:
        """The first two numbers of each level that is a date with its year last."""
        text = self._present_levels.to_pandas().where(_mask(matches(self._present_levels, DATE)))
        return text.str.extract(r"^(\d\d?)[-/.](\d\d?)[-/.]").astype(float)

    @property
    def shown_orders(self) -> set[bool]:
        """Has True if a number above 12 shows a day first, and False if one shows a month first."""
        return {position == 0 for position in (0, 1) if (self._day_and_month[position] > 12).any()}

    @property
    def day_first(self) -> bool | None:
        """Whether the day comes before the month, if `date_format`, the cells or training say."""
        if told := re.match(r"%([dm])\W%[dm]", self._options.date_format or ""):
            return told[1] == "d"
        shown = self.shown_orders
        return shown.pop() if len(shown) == 1 else self._cells.trained_day_first.get(self.name)

    def _order_for(self, text: pd.Series) -> bool:
        """`day_first`, for the levels that `date_format` has not read. All of the column must agree."""
        first, second = self._day_and_month[0], self._day_and_month[1]
        unclear = text.notna() & first.notna() & (first != second)
        day_first = self.day_first
        if unclear.any() and (day_first is None or self.shown_orders - {day_first}):
            cell = self.describe_first(_mask(self._by_row(pa.array(unclear))))
            raise InputError(
                f"{cell} could have the day or the month first. "
                "Set `date_format` to fit every row, such as %d/%m/%Y or %m/%d/%Y."
            )
        return bool(day_first)


def is_whole(values: np.ndarray) -> bool:
    """Whether no number has a fraction. NaN is ignored."""
    return not (values > np.floor(values)).any()


def _mask(flags: pa.Array) -> np.ndarray:
    return np.asarray(flags.fill_null(False))
