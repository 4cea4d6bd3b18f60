import threading
import time

import pytest


@pytest.fixture
def simulated_clock(monkeypatch):
    """Time passes only when this thread sleeps, so an inline search takes exactly as long as its fits."""
    thread, real_sleep = threading.current_thread(), time.sleep
    slept = 0.0

    def sleep(seconds):
        nonlocal slept
        if threading.current_thread() is thread:
            slept += seconds
        else:
            real_sleep(seconds)

    monkeypatch.setattr(time, "sleep", sleep)
    for name in ("time", "monotonic", "perf_counter"):
        start = getattr(time, name)()
        monkeypatch.setattr(time, name, lambda start=start: start + slept)
