"""Whether a process still runs."""

from contextlib import suppress

import psutil


def is_alive(process: psutil.Process) -> bool:
    """False also for one that has ended and has not been waited for."""
    with suppress(psutil.Error):
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    return False
