"""Forks Ray's Python processes from one that has already imported what they need.

Tune starts new workers for every experiment, and each would spend seconds importing Ray and scikit-learn.
The server only imports: it runs no user code and opens no connection to Ray, so each fork starts clean.
"""

import faulthandler
import fcntl
import gc
import importlib
import marshal
import os
import runpy
import select
import signal
import socket
import sys
import traceback
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, NoReturn

_PRELOAD = (
    "numpy",
    "pyarrow",
    "pandas",
    "ray.tune",
    "scipy.stats",
    "sklearn.model_selection",
    "sklearn.pipeline",
    "sklearn.compose",
    "sklearn.impute",
    "sklearn.ensemble",
    "orchestrator.execution.shift",
)


def start(path: Path, close: list[IO[Any]]) -> None:
    """Fork a server that listens at `path`. It does not keep the caller's files in `close`."""
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))
        listener.listen(socket.SOMAXCONN)
        if os.fork():
            return
        for file in close:
            file.close()
        connection = _serve(listener)
    _run(connection)


def _serve(listener: socket.socket) -> socket.socket:
    """Fork for every request, and preload between requests. Returns only in a fork, with its connection."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The kernel reaps the forks.
    to_load = list(_PRELOAD)
    gc.disable()
    while True:
        while to_load and not select.select([listener], [], [], 0)[0]:
            importlib.import_module(to_load.pop(0))
        connection, _ = listener.accept()
        try:
            _, streams, _, _ = socket.recv_fds(connection, 1, 3)
            with connection.makefile("rb") as request:
                arguments, environment = marshal.load(request)
        except (OSError, EOFError):  # Ray has killed the launcher already.
            connection.close()
            continue
        is_worker = arguments[0].endswith("default_worker.py")
        while to_load and is_worker:
            importlib.import_module(to_load.pop(0))
        gc.freeze()  # Or each fork's first collection would copy all of the shared memory.
        if os.fork() == 0:
            _take_over(streams, arguments, environment)
            if is_worker:
                _prepare_worker()
            return connection
        connection.close()
        for stream in streams:
            os.close(stream)


def _take_over(streams: list[int], arguments: list[str], environment: dict[str, str]) -> None:
    """Make this fork what a newly started process would be."""
    os.setpgid(0, 0)  # Ray ends a worker's children through its process group.
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    gc.enable()
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    sys.argv = arguments
    os.environ.clear()
    os.environ.update(environment)
    sys.modules["ray._raylet"].Config.initialize("")  # Ray read the environment when it was imported.


def _prepare_worker() -> None:
    import numpy as np

    np.random.seed()  # Or every fork would draw the same numbers.
    with suppress(OSError):  # Short of memory, the kernel should kill a worker, not the user's process.
        Path("/proc/self/oom_score_adj").write_text("1000")
    # Ray ends a worker by raising SystemExit wherever it happens to be, even in a finaliser.
    report = sys.unraisablehook
    sys.unraisablehook = lambda event: None if event.exc_type is SystemExit else report(event)
    faulthandler.enable(os.open(os.devnull, os.O_WRONLY))  # A crash is reported with its candidate instead.


def _run(connection: socket.socket) -> NoReturn:
    """Run the script. When the launcher dies, the connection raises SIGIO, which ends this process too."""
    fcntl.fcntl(connection, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(connection, fcntl.F_SETFL, os.O_ASYNC)
    try:
        if not select.select([connection], [], [], 0)[0]:
            runpy.run_path(sys.argv[0], run_name="__main__")
    except Exception:
        traceback.print_exc()
    sys.exit()
