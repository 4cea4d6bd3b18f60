"""Temporary changes to the process-wide settings that are Ray's only way to be configured."""

import logging
import os
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress


@contextmanager
def environment(values: Mapping[str, str]) -> Iterator[None]:
    """Set these variables, then put back what was there."""
    with kept_environment(*values):
        os.environ.update(values)
        yield


@contextmanager
def kept_environment(*names: str) -> Iterator[None]:
    """Undo changes to these variables. Other variables are other threads' business."""
    before = {name: os.environ.get(name) for name in names}
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


@contextmanager
def silenced(logger_name: str) -> Iterator[None]:
    """Drop the records of a logger, and of those below it that have no level of their own."""
    logger = logging.getLogger(logger_name)
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)


@contextmanager
def ignored_warnings_of(package: str) -> Iterator[None]:
    """Ignore a package's warnings. `catch_warnings` would also undo the filters that other threads add."""
    warnings.filterwarnings("ignore", module=rf"{package}(\.|$)")
    ours = warnings.filters[0]
    try:
        yield
    finally:
        with suppress(ValueError):
            warnings.filters.remove(ours)  # type: ignore[attr-defined]


@contextmanager
def replaced(owner: object, name: str, value: object) -> Iterator[None]:
    """Replace an attribute, which must exist."""
    before = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, before)
