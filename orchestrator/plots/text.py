"""Users' names and values as Plotly labels, which Plotly would otherwise read as markup, TeX or templates."""

from collections.abc import Iterable
from html import escape
from itertools import accumulate
from typing import Any
from unicodedata import east_asian_width

import numpy as np


def number(value: float, digits: int = 4) -> str:
    """A number for reading; a dash for NaN."""
    if np.isnan(value):
        return "\N{EN DASH}"
    return f"{value:,.0f}" if 10**digits <= abs(value) < 1e9 else f"{value:.{digits}g}"


def column_format(values: Any, digits: int) -> str:
    """A format that lines up the decimal points of floats, unless their sizes differ too much for that."""
    sizes = np.abs(np.asarray(values, dtype=float))
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    if (
        not len(sizes)
        or not 1e-3 <= sizes.max() < 10**digits
        or sizes.min() < sizes.max() / 10 ** (digits - 2)
    ):
        return f".{digits}g"
    most = digits - int(np.ceil(np.log10(sizes.max())))
    return f".{next(n for n in range(most + 1) if (sizes.round(n) == sizes.round(most)).all())}f"


def width(text: str) -> int:
    """The room that text takes, in Latin characters."""
    return len(text) if text.isascii() else sum(map(_cells, text))


def shorten(text: str, limit: int) -> str:
    """Drop the middle of a long name: those of a pipeline's parameters differ at their ends."""
    if width(text) <= limit:
        return text
    head = (limit - 1) * 2 // 5
    return text[: _fitting(text, head)] + "…" + text[len(text) - _fitting(text[::-1], limit - 1 - head) :]


def plain(text: str, limit: int = 60) -> str:
    """One line that Plotly shows as it is. All text from users passes through here, exactly once."""
    return literal(shorten(" ".join(text.splitlines()), limit))


def two_lines(text: str, limit: int) -> str:
    """Like `plain`, but a long name gets a second line."""
    text = shorten(text, 2 * limit - 1)
    split = _fitting(text, limit)
    return "<br>".join(plain(part, 2 * limit) for part in (text[:split], text[split:]) if part)


def literal(text: str) -> str:
    return escape(text, quote=False).replace("$", "&#36;").replace("%{", "%&#123;")


def lines(parts: Iterable[str]) -> str:
    """Hover text of several lines."""
    return "<br>".join(plain(part, 80) for part in parts)


def _cells(character: str) -> int:
    return 2 if east_asian_width(character) in "WF" else 1


def _fitting(text: str, room: int) -> int:
    return sum(used <= room for used in accumulate(map(_cells, text[:room])))
