"""How people write names, numbers, dates and missing values. The patterns are in RE2's syntax, for Arrow."""

import re
import unicodedata
from collections.abc import Sequence
from datetime import datetime
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from orchestrator.cli.errors import InputError

#: These mean "missing" among numbers and dates only. In a column of text they are values.
_MISSING = ("NA", "N/A", "NaN", "NaT", "Null", "None", "#N/A", "<NA>")
_MISSING_WORDS = pa.array(
    [form for word in _MISSING for form in (word, word.lower(), word.upper())], pa.large_string()
)
_OTHER_SPACES = re.compile(r"[^\S\0-\x7f]")


def _number_pattern(decimal: str, thousands: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{thousands} '\x{{2019}}]\d{{3}})+)"
    return rf"[-+\x{{2212}}]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?"


#: The pattern of a number, by decimal mark.
NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
#: A number with a unit, a currency or a comparison.
QUANTITY = r"[-+(<>~]? ?(\p{Sc}|[A-Z]{3} )? ?-?\p{Nd}[\p{Nd}.,\x{ff0e} ']*[^\p{Nd}\s]{0,8}[23]?"
_CLOCK = r"([ T]\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[AP]M)? ?(Z|UTC|[-+]\d\d:?(\d\d)?)?)?"
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
YEAR_FIRST = r"\d{4}(-\d\d?-|/\d\d?/|\.\d\d?\.)\d\d?" + _CLOCK + r"|(19|20)\d\d-(0[1-9]|1[0-2])"
_YEAR_LAST = r"\d\d?((-\d\d?-|\.\d\d?\.)\d{4}|/\d\d?/\d\d(\d\d)?)" + _CLOCK
_MONTH_NAMED = rf"(\d\d?[ -]{_MONTH}[ -]|{_MONTH} \d\d?,? )\d\d(\d\d)?" + _CLOCK
DATE = f"{YEAR_FIRST}|{_YEAR_LAST}|{_MONTH_NAMED}"
_MONTH_NAME = (
    "(?i:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|"
    "oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_YEAR, _MONTH_NUMBER = r"(?:19|20)\d\d", "(?:0?[1-9]|1[0-2])"
#: A month of some year: `Mar-2018`, a spreadsheet's `Mar-18`, `2018 March`, `03/2018` or `2018M03`.
MONTH = (
    rf"{_MONTH_NAME}(\.?,?[-/ ]?{_YEAR}|-\d\d)|{_YEAR}[-/ ]{_MONTH_NAME}|"
    rf"{_MONTH_NUMBER}[-/]{_YEAR}|{_YEAR}M{_MONTH_NUMBER}"
)
#: A time of day: `9:30`, `09:30:15` or `9:30 pm`.
TIME_OF_DAY = r"([01]?\d|2[0-4]):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))? ?(?:([AaPp])\.?[Mm]\.?)?"

#: pandas 2 parses only these years, but tables use dates like 9999-12-31 for "never".
_FIRST_YEAR, _LAST_YEAR = 1678, 2261
#: The calendar repeats exactly after this many years, which have this many days.
_CYCLE_YEARS, _CYCLE_DAYS = 400, 146_097
_AROUND_YEAR = r"^([^:]*?)(\d{4})(.*)$"
_WITH_OFFSET = r":.*[-+Z]"


def matches(text: pa.Array, pattern: str) -> pa.Array:
    """Which cells match the pattern in full. Null stays null."""
    return pc.match_substring_regex(text, f"^({pattern})$")


def count_true(mask: pa.Array) -> int:
    return int(pc.sum(mask, min_count=0).as_py())


def name_key(name: str) -> str:
    """A name without letter case, spaces or character width, for comparing spellings."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().split()).lstrip("\ufeff")


def normalize(text: str) -> str:
    """Compose accented letters, and make all spaces ordinary ones. ASCII stays as it is."""
    return _OTHER_SPACES.sub(" ", unicodedata.normalize("NFC", text).replace("\ufeff", ""))


def clean_text(cells: pa.Array, na_values: Sequence[str] = ()) -> pa.Array:
    """Cells as trimmed text, which is null where it is blank or one of `na_values`."""
    text = cells.cast(pa.large_string())
    if pc.all(pc.string_is_ascii(text)).as_py() is False:
        text = pa.array([value and normalize(value) for value in text.to_pylist()], text.type)
    text = pc.ascii_trim(text, " \t\r\n\0")
    return _without(text, pa.array(["", *na_values], text.type))


def without_missing_words(text: pa.Array) -> pa.Array:
    """Make "NA" and its like null."""
    return _without(text, _MISSING_WORDS)


def _without(text: pa.Array, words: pa.Array) -> pa.Array:
    found = pc.is_in(text, words)
    return pc.if_else(found, None, text) if pc.any(found).as_py() else text


def parse_dates(text: pd.Series, form: Literal["ISO8601", "mixed"], dayfirst: bool = False) -> pd.Series:
    """Read cells that match `DATE` as times in UTC, the same under every pandas. Others become NaT."""
    times = _parse_by_offset(text, form, dayfirst)
    parts = text[times.isna()].dropna().str.extract(_AROUND_YEAR).dropna()
    if parts.empty:
        return times
    # A far year is read as the year from 1800 to 2199 that has the same calendar, and then shifted back.
    years = parts[1].astype("int64")
    cycles = (years - 1800) // _CYCLE_YEARS
    near = parts[0] + (years - cycles * _CYCLE_YEARS).astype(str) + parts[2]
    shifts = (cycles.to_numpy() * _CYCLE_DAYS).astype("timedelta64[D]").astype("timedelta64[us]")
    return times.fillna(_parse_by_offset(near.where(years > 0), form, dayfirst) + shifts)


def parse_months(text: pd.Series) -> pd.Series:
    """Read cells that match `MONTH` as the first days of their months."""
    cells = text.dropna().str.replace(r"([A-Za-z]{3})[A-Za-z]*", r"\1", regex=True)
    year = cells.str.extract(r"(\d{4}|(?<=[A-Za-z]-)\d\d$)", expand=False)
    month = cells.str.extract(r"([A-Za-z]{3}|^\d\d?(?=[-/])|(?<=M)\d+)", expand=False)
    uniform = (month + " " + year).reindex(text.index)
    times = _to_datetime(uniform, "%b %Y")
    return times.fillna(_to_datetime(uniform, "%m %Y")).fillna(_to_datetime(uniform, "%b %y"))


def parse_hours(text: pd.Series) -> pd.Series:
    """Read cells that match `TIME_OF_DAY` as hours since midnight. Others become NaN."""
    parts = text.str.extract(f"^{TIME_OF_DAY}$")
    hours, minutes, seconds = (parts[i].astype(float) for i in range(3))
    hours = hours.where(parts[3].isna(), hours % 12 + 12 * parts[3].isin(["p", "P"]))
    return hours + minutes / 60 + seconds.fillna(0) / 3600


def parse_dates_as(text: pd.Series, pattern: str) -> pd.Series:
    """Read cells by a `strptime` pattern, as times in UTC. Those that do not fit it become NaT."""
    try:
        times = _to_datetime(text, pattern)
    except (ValueError, re.error) as error:
        raise InputError(f"`date_format`: {error}. An example is %d/%m/%Y.") from None
    unread = text[times.isna()].dropna()
    far = np.array([_far_time(cell, pattern) for cell in unread], dtype="datetime64[us]")
    return times.fillna(pd.Series(far, index=unread.index).dt.tz_localize("UTC"))


def _far_time(cell: str, pattern: str) -> np.datetime64 | None:
    """The time in a cell, if it fits the pattern and its year is one that pandas 2 cannot parse."""
    try:
        time = datetime.strptime(cell, pattern)
    except ValueError:
        return None
    if _FIRST_YEAR <= time.year <= _LAST_YEAR:
        return None
    return np.datetime64(time.replace(tzinfo=None), "us") - np.timedelta64(time.utcoffset() or 0, "us")


def _parse_by_offset(text: pd.Series, form: str, dayfirst: bool) -> pd.Series:
    """pandas 2 gives a time without an offset that of the time before it, so the two kinds are read apart."""
    zoned = text.str.contains(_WITH_OFFSET, na=False)
    return _to_datetime(text.where(zoned), form, dayfirst).fillna(
        _to_datetime(text.where(~zoned), form, dayfirst)
    )


def _to_datetime(text: pd.Series, form: str, dayfirst: bool = False) -> pd.Series:
    return pd.to_datetime(text, format=form, errors="coerce", utc=True, dayfirst=dayfirst).dt.as_unit("us")
