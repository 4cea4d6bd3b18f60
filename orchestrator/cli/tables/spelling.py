"""How people write names, numbers, dates and gaps. The patterns are RE2's, for Arrow."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

#: These mean "missing" among numbers and dates only. Among words they are words.
_MISSING = ("NA", "N/A", "NaN", "NaT", "Null", "None", "#N/A", "<NA>")
_MISSING_WORDS = pa.array(
    [form for word in _MISSING for form in (word, word.lower(), word.upper())], pa.large_string()
)
_OTHER_SPACES = re.compile(r"[^\S\0-\x7f]")


def _number(decimal: str, thousands: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{thousands} '\x{{2019}}]\d{{3}})+)"
    return rf"[-+\x{{2212}}]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?"


#: By decimal mark.
NUMBER = {".": _number(".", ","), ",": _number(",", ".")}
#: A number with a unit, a currency or a comparison.
QUANTITY = r"[-+(<>~]? ?(\p{Sc}|[A-Z]{3} )? ?-?\p{Nd}[\p{Nd}.,\x{ff0e} ']*[^\p{Nd}\s]{0,8}[23]?"
_CLOCK = r"([ T]\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[AP]M)? ?(Z|UTC|[-+]\d\d:?(\d\d)?)?)?"
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
YEAR_FIRST = r"\d{4}(-\d\d?-|/\d\d?/|\.\d\d?\.)\d\d?" + _CLOCK + r"|(19|20)\d\d-(0[1-9]|1[0-2])"
_YEAR_LAST = r"\d\d?((-\d\d?-|\.\d\d?\.)\d{4}|/\d\d?/\d\d(\d\d)?)" + _CLOCK
_MONTH_NAMED = rf"(\d\d?[ -]{_MONTH}[ -]|{_MONTH} \d\d?,? )\d\d(\d\d)?" + _CLOCK
DATE = f"{YEAR_FIRST}|{_YEAR_LAST}|{_MONTH_NAMED}"


def matches(text: Any, pattern: str) -> Any:
    """Which cells are the pattern from end to end. Null stays null."""
    return pc.match_substring_regex(text, f"^({pattern})$")


def count(mask: Any) -> int:
    return int(pc.sum(mask, min_count=0).as_py())


def name_key(name: str) -> str:
    """What two spellings of one name have in common."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().split()).lstrip("\ufeff")


def normal(text: str) -> str:
    """Composed letters and ordinary spaces. ASCII stays as it is."""
    return _OTHER_SPACES.sub(" ", unicodedata.normalize("NFC", text).replace("\ufeff", ""))


def clean_text(cells: Any, na_values: Sequence[str] = ()) -> Any:
    """Cells as trimmed text, which is null where it is blank or one of `na_values`."""
    text = cells.cast(pa.large_string())
    if pc.all(pc.string_is_ascii(text)).as_py() is False:
        text = pa.array([value and normal(value) for value in text.to_pylist()], text.type)
    text = pc.ascii_trim(text, " \t\r\n\0")
    return _without(text, pa.array(["", *na_values], text.type))


def without_missing_words(text: Any) -> Any:
    """Make "NA" and its like null."""
    return _without(text, _MISSING_WORDS)


def _without(text: Any, words: Any) -> Any:
    found = pc.is_in(text, words)
    return pc.if_else(found, None, text) if pc.any(found).as_py() else text
