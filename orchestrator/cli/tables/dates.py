"""Text as times in UTC, the same under every pandas. What is no date becomes NaT.

pandas 2 parses only the years 1678 to 2261, and tables use dates like 9999-12-31 for "never".
"""

import re
from datetime import datetime
from typing import Any, Literal

import numpy as np
import pandas as pd

from orchestrator.cli.errors import InputError

_FIRST_YEAR, _LAST_YEAR = 1678, 2261
#: The calendar repeats exactly after this many years, which have this many days.
_CYCLE_YEARS, _CYCLE_DAYS = 400, 146_097
_AROUND_YEAR = r"^([^:]*?)(\d{4})(.*)$"
_WITH_OFFSET = r":.*[-+Z]"


def parse_usual(text: Any, form: Literal["ISO8601", "mixed"], dayfirst: bool = False) -> Any:
    """Read cells that match `spelling.DATE`."""
    times = _parse_by_offset(text, form, dayfirst)
    parts = text[times.isna()].dropna().str.extract(_AROUND_YEAR).dropna()
    if parts.empty:
        return times
    # A far year is read as the like year from 1800 to 2199, and then moved back.
    years = parts[1].astype("int64")
    cycles = (years - 1800) // _CYCLE_YEARS
    near = parts[0] + (years - cycles * _CYCLE_YEARS).astype(str) + parts[2]
    shifts = (cycles.to_numpy() * _CYCLE_DAYS).astype("timedelta64[D]").astype("timedelta64[us]")
    return times.fillna(_parse_by_offset(near.where(years > 0), form, dayfirst) + shifts)


def parse_pattern(text: Any, pattern: str) -> Any:
    """Read cells by a `strptime` pattern."""
    try:
        times = _parse(text, pattern)
    except (ValueError, re.error) as error:
        raise InputError(f"`date_format`: {error}. An example is %d/%m/%Y.") from None
    unread = text[times.isna()].dropna()
    far = np.array([_far_time(cell, pattern) for cell in unread], dtype="datetime64[us]")
    return times.fillna(pd.Series(far, index=unread.index).dt.tz_localize("UTC"))


def _far_time(cell: str, pattern: str) -> np.datetime64 | None:
    try:
        time = datetime.strptime(cell, pattern)
    except ValueError:
        return None
    if _FIRST_YEAR <= time.year <= _LAST_YEAR:
        return None
    return np.datetime64(time.replace(tzinfo=None), "us") - np.timedelta64(time.utcoffset() or 0, "us")


def _parse_by_offset(text: Any, form: str, dayfirst: bool) -> Any:
    """pandas 2 gives a time without an offset that of the time before it, so the two kinds are read apart."""
    zoned = text.str.contains(_WITH_OFFSET, na=False)
    return _parse(text.where(zoned), form, dayfirst).fillna(_parse(text.where(~zoned), form, dayfirst))


def _parse(text: Any, form: str, dayfirst: bool = False) -> Any:
    return pd.to_datetime(text, format=form, errors="coerce", utc=True, dayfirst=dayfirst).dt.as_unit("us")
