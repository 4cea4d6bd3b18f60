"""The one thread that writes a store's journals out."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from orchestrator.results.files import StorageError

#: Half of the promised second, which leaves the other half for the disk.
INTERVAL = 0.5


class Writer:
    """Runs queued writes in the background, and keeps the first failure for the caller to meet.

    After a failure nothing more is written, so that a half-written batch stays the last one in its file.
    """

    def __init__(self, folder: Path, tick: Callable[[], None]) -> None:
        self.error: Exception | None = None
        self._folder, self._tick = folder, tick
        self._jobs: deque[Callable[[], None]] = deque()
        self._lock = threading.RLock()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="orchestrator-storage", daemon=True)
        self._thread.start()

    def queue(self, job: Callable[[], None]) -> None:
        self._jobs.append(job)

    def check(self) -> None:
        if isinstance(error := self.error, OSError):
            advice = "What was stored is kept, and the same call resumes from it."
            message = f"Cannot write results to {self._folder}: {error.strerror or error}. {advice}"
            raise OSError(error.errno, message) from error
        if error is not None:
            raise error

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Every write to the folder happens inside this."""
        with self._lock:
            self.check()
            try:
                yield
            except OSError as error:
                self.error = error
                self.check()

    def drain(self) -> None:
        for _ in range(len(self._jobs)):
            with self.writing():
                self._jobs.popleft()()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()

    def refuse_more(self) -> None:
        with self._lock:
            self.error = StorageError(f"The store in {self._folder} is closed.")

    def _run(self) -> None:
        try:
            while not self._stopping.wait(INTERVAL):
                self.drain()
                self._tick()
        except Exception as error:
            self.error = self.error or error
