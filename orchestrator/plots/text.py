"""Names and numbers as labels: formatted, shortened, and escaped.

Plotly reads text as HTML, TeX and its own templates, so a user's text must be escaped exactly once. Text is
called "raw" before that. `plain`, `two_lines` and `lines` take raw text and escape it.
"""

from collections.abc import Iterable
from html import escape
from itertools import accumulate
from unicodedata import east_asian_width

import numpy as np
from numpy.typing import ArrayLike

from orchestrator.results.records import Direction


def number(value: float, digits: int = 4) -> str:
    """A number for reading; a dash for NaN."""
    if np.isnan(value):
        return "\N{EN DASH}"
    return f"{value:,.0f}" if 10**digits <= abs(value) < 1e9 else f"{value:.{digits}g}"


def column_format(values: ArrayLike, digits: int) -> str:
    """A format that lines up the decimal points of floats, unless their sizes differ too much for that."""
    sizes = np.abs(np.asarray(values, dtype=float))
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    largest = sizes.max(initial=0)
    if not 1e-3 <= largest < 10**digits or sizes.min() < largest / 10 ** (digits - 2):
        return f".{digits}g"
    most = digits - int(np.ceil(np.log10(largest)))
    decimals = next(n for n in range(most + 1) if (sizes.round(n) == sizes.round(most)).all())
    return f".{decimals}f"


def score_title(metric: str, direction: Direction) -> str:
    """Raw text for a score's axis."""
    return metric if direction == "maximize" else f"{metric} (lower is better)"


def sample_note(shown: int, count: int, what: str) -> str:
    """A sentence to append to a figure's note if it shows only a part; otherwise nothing."""
    return f" Showing {shown:,} of {count:,} {what}." if shown < count else ""


def width(text: str) -> int:
    """The room that text takes, in Latin characters."""
    return len(text) if text.isascii() else sum(map(_character_width, text))


def shorten(text: str, limit: int) -> str:
    """Drop the middle of a long name, since the names of a pipeline's parameters differ at their ends."""
    if width(text) <= limit:
        return text
    head_room = (limit - 1) * 2 // 5
    head = _count_fitting(text, head_room)
    tail = _count_fitting(text[::-1], limit - 1 - head_room)
    return text[:head] + "…" + text[len(text) - tail :]


def escape_markup(text: str) -> str:
    return escape(text, quote=False).replace("$", "&#36;").replace("%{", "%&#123;")


def plain(text: str, limit: int = 60) -> str:
    """One line that Plotly shows as it is."""
    return escape_markup(shorten(" ".join(text.splitlines()), limit))


def two_lines(text: str, limit: int) -> str:
    """Like `plain`, but a long name gets a second line."""
    text = shorten(text, 2 * limit - 1)
    split = _count_fitting(text, limit)
    return "<br>".join(plain(part, 2 * limit) for part in (text[:split], text[split:]) if part)


def lines(parts: Iterable[str]) -> str:
    """Hover text of several lines."""
    return "<br>".join(plain(part, 80) for part in parts)


def _character_width(character: str) -> int:
    return 2 if east_asian_width(character) in "WF" else 1


def _count_fitting(text: str, room: int) -> int:
    """How many of the first characters fit in a width of `room`."""
    return sum(used <= room for used in accumulate(map(_character_width, text[:room])))
