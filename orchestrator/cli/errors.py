"""The error that the commands show as one line."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """A mistake in a command, a table or a sweep file. The message is one line, with the cause and a fix."""

    def __init__(self, message: str) -> None:
        super().__init__(" ".join(message.splitlines()))


@contextmanager
def as_input_error(key: str = "") -> Iterator[None]:
    """Re-raise a `ValueError` or `TypeError` as an `InputError` about this key of the sweep file."""
    try:
        yield
    except InputError:
        raise
    except (ValueError, TypeError) as error:
        raise InputError(f"{key}: {error}" if key else str(error)) from error
