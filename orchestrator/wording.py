"""Phrases that messages and summaries share."""

from collections.abc import Iterable
from difflib import get_close_matches


def listed(names: Iterable[object], most: int = 8) -> str:
    """Quote the first few names, and count the rest."""
    names = list(names)
    shown = ", ".join(quoted(name) for name in names[:most])
    return shown + (f" and {len(names) - most:,} more" if len(names) > most else "")


def quoted(value: object) -> str:
    """Show a user's value briefly, with control characters escaped."""
    text = repr(value)
    return text if len(text) <= 70 else text[:66] + "..."


def counted(count: int, noun: str) -> str:
    """Write "1 row" or "2 rows"."""
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def suggestion(word: object, choices: Iterable[str], otherwise: str = "") -> str:
    """Name the choice that was probably meant. Failing that, say `otherwise` or list the choices."""
    by_lower = {choice.lower(): choice for choice in choices}
    wanted = str(word).lower()
    close = [name for name in by_lower if name.endswith("_" + wanted)]
    close = sorted(close, key=len) or get_close_matches(wanted, by_lower, n=1)
    if close:
        return f"Did you mean {quoted(by_lower[close[0]])}?"
    return otherwise or f"Choose from {listed(by_lower.values(), 16)}."


def without_numbers(text: str) -> str:
    """What is the same in messages that differ only in their numbers."""
    return text.translate(str.maketrans("", "", "0123456789.+-"))
