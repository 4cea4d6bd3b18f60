"""Which Ray a call uses: the user's, the one at an address, or a local one that is started for it.

A connection that is made here lasts for the call. So each call can have its own runtime environment, and
the user's own `ray.init()` works before and after. Importing this module does not import Ray.
"""

import atexit
import faulthandler
import logging
import os
import re
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from joblib import cpu_count

from orchestrator.executors.options import SUBMIT_HINT, Ray
from orchestrator.executors.process_state import (
    environment,
    ignored_warnings_of,
    replaced,
    restored_environment,
    silenced,
)
from orchestrator.executors.tune import local_ray
from orchestrator.executors.tune.local_ray import LocalRay

_DRIVER_SETTINGS = {
    # Ray ends a driver, even a notebook's, once its cluster has been gone for this long.
    "RAY_gcs_rpc_server_reconnect_timeout_s": str(10**8),
    "RAY_DISABLE_FAILURE_SIGNAL_HANDLER": "1",
    # The driver's exporter of metrics would outlive the connection, and go through the user's proxy.
    "RAY_enable_metrics_collection": "0",
}


@dataclass(eq=False)
class Connection:
    """This process's connection to a Ray. There is at most one at a time, which calls share."""

    address: str
    #: The address and runtime environment that it was made for. None if the user made it.
    request: tuple[str, Mapping[str, Any]] | None = None
    #: The Ray itself, if it was started here.
    local: LocalRay | None = None
    n_calls: int = 0
    cleanup: ExitStack = field(default_factory=ExitStack)

    @property
    def folder(self) -> Path | None:
        """A folder that is removed with the local Ray, even when this process is killed."""
        return self.local.folder if self.local else None


#: Guards the three variables below, and is notified when a connection closes.
_changed = threading.Condition()
_current: Connection | None = None
_connecting = False
_local: LocalRay | None = None


def user_has_ray() -> bool:
    """Whether the user has called `ray.init`, or has set RAY_ADDRESS."""
    ours = _connecting or (_current is not None and _current.request is not None)
    return (_is_initialised() and not ours) or _default_address() != "local"


def is_inside_ray_worker() -> bool:
    if not _is_initialised() or _is_client():
        return False
    ray = sys.modules["ray"]
    return bool(ray.get_runtime_context().worker.mode == ray.WORKER_MODE)


@contextmanager
def connected(backend: Ray) -> Iterator[Connection]:
    """Connect for one call. Concurrent calls share a connection, or take turns if their requests differ."""
    global _current, _connecting
    request = backend.address or _default_address(), dict(backend.runtime_env or {})
    with _changed:
        _changed.wait_for(lambda: _current is None or _current.request in (None, request))
        if _current is None and not _is_initialised():
            try:
                _connecting = True
                _current = _connect(*request)
            finally:
                _connecting = False
        connection = _current = _current or _users_connection()
        if connection.request is None:
            _check_users_connection(connection, backend)
        connection.n_calls += 1
    try:
        yield connection
    finally:
        with _changed:
            connection.n_calls -= 1
            if not connection.n_calls:
                close(connection)


def close(connection: Connection) -> None:
    """Disconnect, even if calls still use the connection: once its cluster has gone, they never leave."""
    global _current
    with _changed:
        if _current is connection:
            connection.cleanup.close()
            _current = None
            _changed.notify_all()


def _default_address() -> str:
    return os.environ.get("RAY_ADDRESS") or "local"


def _is_initialised() -> bool:
    # Looked up, not imported: another thread may be halfway through importing Ray.
    is_initialized = getattr(sys.modules.get("ray"), "is_initialized", None)
    return is_initialized is not None and bool(is_initialized())


def _is_client() -> bool:
    client = getattr(sys.modules.get("ray.util.client"), "ray", None)
    return client is not None and bool(client.is_connected())


def _users_connection() -> Connection:
    if _is_client():
        raise RuntimeError(f"This process is connected through Ray Client (ray://). {SUBMIT_HINT}")
    _import_ray()
    return Connection(sys.modules["ray"].get_runtime_context().gcs_address)


def _check_users_connection(connection: Connection, backend: Ray) -> None:
    from orchestrator.executors.tune import cluster

    address = backend.address or "auto"
    problem = None
    if address not in ("auto", "local") and not cluster.is_same_address(address, connection.address):
        problem = f"Cannot use the Ray at {address}: this process is connected to {connection.address}."
    elif set(backend.runtime_env or {}) - {"env_vars"}:
        problem = "Tune's trials take their runtime_env from the connection, which this process has already."
    if problem:
        if not connection.n_calls:
            close(connection)
        raise RuntimeError(f"{problem} Call ray.shutdown() first, or leave that setting to ray.init().")


def _connect(address: str, runtime_env: Mapping[str, Any]) -> Connection:
    global _local
    if not re.fullmatch(r"local|auto|[^/]+:\d+", address):
        raise ValueError(f"Ray's address must be the HOST:PORT of its head, not {address!r}. {SUBMIT_HINT}")
    connection = Connection(address, (address, runtime_env))
    if address == "local":
        if _local is not None and not _local.is_running():
            _local.stop()
            _local = None
        if _local is None:
            _local = LocalRay(int(cpu_count()))  # It starts while Ray is imported.
        connection.local = _local
    _import_ray()
    import ray

    from orchestrator.executors.tune import cluster

    with ExitStack() as cleanup:
        cleanup.callback(local_ray.read_credentials_again)
        credentials = {}
        if connection.local:
            address = connection.local.wait_for_address()
            credentials = connection.local.credentials
        with _without_side_effects(), local_ray.init_settings(credentials):
            if not connection.local and address != "auto":
                cluster.check_joinable(address)
            cleanup.callback(_disconnect)
            ray.init(
                address,
                runtime_env=dict(runtime_env) or None,
                logging_level=logging.CRITICAL,
                log_to_driver=False,
            )
        connection.address = ray.get_runtime_context().gcs_address
        connection.cleanup = cleanup.pop_all()
    return connection


def _disconnect() -> None:
    with silenced("ray"):
        sys.modules["ray"].shutdown()


def _import_ray() -> None:
    """Import Tune without its side effects on this process, and make our exit handler run before Ray's."""
    with (
        replaced(sys, "excepthook", sys.excepthook),
        environment(_DRIVER_SETTINGS),
        restored_environment("RAY_CLIENT_MODE"),
        silenced("ray.widgets"),  # In a notebook, these two ask for ipywidgets.
        ignored_warnings_of("tqdm"),
    ):
        import ray.tune  # noqa: F401
    atexit.unregister(_at_exit)
    atexit.register(_at_exit)


@contextmanager
def _without_side_effects() -> Iterator[None]:
    """Keep `ray.init` from printing, and undo what it sets in this process."""
    had_faulthandler = faulthandler.is_enabled()
    with (
        silenced("ray"),
        ignored_warnings_of("ray"),
        environment(_DRIVER_SETTINGS),
        restored_environment("PYTHONBREAKPOINT"),
    ):
        try:
            yield
        finally:
            if not had_faulthandler:
                faulthandler.disable()


@atexit.register
def _at_exit() -> None:
    # The lock waits for a thread that is connecting. One that is inside Ray's native code when the
    # interpreter ends would abort the process.
    with _changed:
        if _current is not None:
            close(_current)
        if _local is not None:
            _local.stop()


def _reset_after_fork() -> None:
    """The connection belongs to the parent."""
    global _changed, _current
    _changed, _current = threading.Condition(), None


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_reset_after_fork)
