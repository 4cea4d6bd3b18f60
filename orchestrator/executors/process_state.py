"""Reading the state of processes, and changing this one's for a while, which is how Ray is configured.

The local Ray's head process imports this module, so it must stay quick to import.
"""

import logging
import os
import site
import sysconfig
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

import psutil


def is_alive(process: psutil.Process) -> bool:
    """A zombie does not count as alive."""
    with suppress(psutil.Error):
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    return False


def installation_folders() -> list[str]:
    """The folders of the standard library and of installed packages."""
    standard = [sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")]
    return [*standard, *site.getsitepackages(), site.getusersitepackages()]


@contextmanager
def environment(values: Mapping[str, str]) -> Iterator[None]:
    """Set these environment variables, and restore them afterwards."""
    with restored_environment(*values):
        os.environ.update(values)
        yield


@contextmanager
def restored_environment(*names: str) -> Iterator[None]:
    """Restore these environment variables afterwards. Others are left alone: another thread may set them."""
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
    """Replace an existing attribute, and restore it afterwards."""
    before = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, before)
