"""The error that the commands show as one line, and the wording shared by its messages."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(ValueError):
    """A fault in a table or a sweep file. The message is one line, with the cause and a fix."""

    def __init__(self, message: str) -> None:
        super().__init__(" ".join(message.splitlines()))


@contextmanager
def under(key: str = "") -> Iterator[None]:
    """Turn the library's complaint about a value into the user's mistake, at this key of the file."""
    try:
        yield
    except InputError:
        raise
    except (ValueError, TypeError) as error:
        raise InputError(f"{key}: {error}" if key else str(error)) from error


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
