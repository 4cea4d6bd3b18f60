"""Applies the caller's process-wide settings around fits, in any process, and undoes them afterwards."""

import sys
import threading
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import sklearn
from threadpoolctl import ThreadpoolController

#: How often each warning was given, by category and text.
WarningCounts = Counter[tuple[type[Warning], str]]
#: The names of this package's own threads start with this. Their warnings are not counted as a fit's.
THREAD_PREFIX = "orchestrator"

#: Warning filters, thread limits and numpy's generator belong to the process, so a thread that changes
#: them holds this lock.
SETTINGS_LOCK = threading.RLock()


@dataclass(frozen=True)
class FitContext:
    """The caller's scikit-learn configuration, warning filters and numpy error handling."""

    config: Mapping[str, Any]
    filters: Sequence[Any]
    float_errors: Mapping[str, Any]

    @classmethod
    def current(cls) -> "FitContext":
        """The settings that are in force in this thread."""
        # A filter that shows a warning once has to let every one through, so that they can be counted.
        filters: list[Any] = [
            (action if action in ("ignore", "error") else "always", *rest)
            for action, *rest in warnings.filters
        ]
        filters.append(("always", None, Warning, None, 0))
        return cls(sklearn.get_config(), filters, np.geterr())

    @contextmanager
    def applied(self, threads: int | None, seed: int | None, warned: WarningCounts) -> Iterator[None]:
        """Use these settings, a thread limit and a seed for a while, and count warnings in `warned`."""

        def collect(message: Any, category: type[Warning], *_: Any, **__: Any) -> None:
            if not threading.current_thread().name.startswith(THREAD_PREFIX):
                warned[category, str(message)] += 1

        with SETTINGS_LOCK, ExitStack() as stack:
            stack.enter_context(sklearn.config_context(**self.config))
            stack.enter_context(np.errstate(**self.float_errors))
            stack.enter_context(warnings.catch_warnings())
            warnings.filters[:] = self.filters  # type: ignore[index]
            warnings.showwarning = collect
            stack.enter_context(thread_limit(threads))
            stack.enter_context(seeded_numpy(seed))
            yield


def counting_warnings(warned: WarningCounts) -> AbstractContextManager[None]:
    """Count the warnings of a block of the caller's own work, in place of showing them."""
    return FitContext.current().applied(None, None, warned)


@contextmanager
def seeded_numpy(seed: int | None) -> Iterator[None]:
    """Seed numpy's global generator for a while, and then put it back as it was."""
    if seed is None:
        yield
        return
    with SETTINGS_LOCK:
        state = np.random.get_state()
        np.random.seed(seed)
        try:
            yield
        finally:
            np.random.set_state(state)


@contextmanager
def thread_limit(threads: int | None) -> Iterator[None]:
    """Limit the threads of native libraries for a while."""
    if threads is None:
        yield
        return
    with SETTINGS_LOCK:
        pools = _thread_pools(len(sys.modules))
        # Pools of that size are left alone: OpenBLAS may answer any setting with spinning threads.
        others = [pool.filepath for pool in pools.lib_controllers if pool.num_threads != threads]
        with pools.select(filepath=others).limit(limits=threads):
            yield


@lru_cache(maxsize=1)
def _thread_pools(modules_loaded: int) -> ThreadpoolController:
    """Finding the native libraries takes milliseconds, so it is done again only after an import."""
    return ThreadpoolController()
