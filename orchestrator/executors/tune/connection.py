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

from orchestrator.executors.options import Ray
from orchestrator.executors.tune import local_ray
from orchestrator.executors.tune.local_ray import LocalRay
from orchestrator.executors.tune.process_state import (
    environment,
    ignored_warnings_of,
    kept_environment,
    replaced,
    silenced,
)

_SUBMIT = "To run on a cluster from outside it, use `orchestrator submit`."
_DRIVER_SETTINGS = {
    # Ray ends a driver, even a notebook's, once its cluster has been gone for this long.
    "RAY_gcs_rpc_server_reconnect_timeout_s": str(10**8),
    "RAY_DISABLE_FAILURE_SIGNAL_HANDLER": "1",
    # The driver's exporter of metrics would outlive the connection, and go through the user's proxy.
    "RAY_enable_metrics_collection": "0",
}


@dataclass(eq=False)
class Connection:
    address: str
    #: What was asked for, if the connection was made here. None: it is the user's.
    request: tuple[str, Mapping[str, Any]] | None = None
    #: The Ray itself, if it was started here.
    local: LocalRay | None = None
    users: int = 0
    undo: ExitStack = field(default_factory=ExitStack)

    @property
    def folder(self) -> Path | None:
        """Files kept here go with the local Ray, even when this process is killed."""
        return self.local.folder if self.local else None


_changed = threading.Condition()
_current: Connection | None = None
_connecting = False
_local: LocalRay | None = None


def users_ray_is_at_hand() -> bool:
    ours = _connecting or (_current is not None and _current.request is not None)
    return (_is_initialised() and not ours) or _default_address() != "local"


def is_inside_ray_worker() -> bool:
    if not _is_initialised() or _is_client():
        return False
    ray = sys.modules["ray"]
    return bool(ray.get_runtime_context().worker.mode == ray.WORKER_MODE)


@contextmanager
def connected(backend: Ray) -> Iterator[Connection]:
    """Calls at the same time share a connection, or take turns if they need different ones."""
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
        connection.users += 1
    try:
        yield connection
    finally:
        with _changed:
            connection.users -= 1
            if not connection.users:
                close(connection)


def close(connection: Connection) -> None:
    """Also for a connection whose cluster has gone, and whose users will wait for it for ever."""
    global _current
    with _changed:
        if _current is connection:
            connection.undo.close()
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
        raise RuntimeError(f"This process is connected through Ray Client (ray://). {_SUBMIT}")
    _import_ray()
    return Connection(sys.modules["ray"].get_runtime_context().gcs_address)


def _check_users_connection(connection: Connection, backend: Ray) -> None:
    from orchestrator.executors.tune import cluster

    problem = None
    if backend.address not in (None, "auto", "local") and not cluster.is_same(
        backend.address, connection.address
    ):
        problem = (
            f"Cannot use the Ray at {backend.address}: this process is connected to {connection.address}."
        )
    elif set(backend.runtime_env or {}) - {"env_vars"}:
        problem = "Tune's trials take their runtime_env from the connection, which this process has already."
    if problem:
        if not connection.users:
            close(connection)
        raise RuntimeError(f"{problem} Call ray.shutdown() first, or leave that setting to ray.init().")


def _connect(address: str, runtime_env: Mapping[str, Any]) -> Connection:
    global _local
    if not re.fullmatch(r"local|auto|[^/]+:\d+", address):
        raise ValueError(f"Ray's address must be the HOST:PORT of its head, not {address!r}. {_SUBMIT}")
    connection = Connection(address, (address, runtime_env))
    if address == "local":
        if _local is not None and not _local.is_running():
            _local.stop()
            _local = None
        connection.local = _local = _local or LocalRay(int(cpu_count()))  # It starts while Ray is imported.
    _import_ray()
    import ray

    from orchestrator.executors.tune import cluster

    with ExitStack() as undo:
        undo.callback(local_ray.read_credentials_again)
        if connection.local:
            address = connection.local.wait_for_address()
        with _untouched(), local_ray.settings(connection.local.credentials if connection.local else {}):
            if not connection.local and address != "auto":
                cluster.check_joinable(address)
            undo.callback(_disconnect)
            ray.init(
                address,
                runtime_env=dict(runtime_env) or None,
                logging_level=logging.CRITICAL,
                log_to_driver=False,
            )
        connection.address, connection.undo = ray.get_runtime_context().gcs_address, undo.pop_all()
    return connection


def _disconnect() -> None:
    with silenced("ray"):
        sys.modules["ray"].shutdown()


def _import_ray() -> None:
    """Import Tune without the traces that it leaves, and make our exit handler run before Ray's."""
    with (
        replaced(sys, "excepthook", sys.excepthook),
        environment(_DRIVER_SETTINGS),
        kept_environment("RAY_CLIENT_MODE"),
        silenced("ray.widgets"),  # In a notebook, these two ask for ipywidgets.
        ignored_warnings_of("tqdm"),
    ):
        import ray.tune  # noqa: F401
    atexit.unregister(_at_exit)
    atexit.register(_at_exit)


@contextmanager
def _untouched() -> Iterator[None]:
    """Keep `ray.init` from printing, and undo what it sets in this process."""
    had_faulthandler = faulthandler.is_enabled()
    with (
        silenced("ray"),
        ignored_warnings_of("ray"),
        environment(_DRIVER_SETTINGS),
        kept_environment("PYTHONBREAKPOINT"),
    ):
        try:
            yield
        finally:
            if not had_faulthandler:
                faulthandler.disable()


@atexit.register
def _at_exit() -> None:
    with _changed:  # A thread frozen inside Ray's native code by the interpreter's end would abort it.
        if _current is not None:
            close(_current)
        if _local is not None:
            _local.stop()


def _forget_in_fork() -> None:
    global _changed, _current
    _changed, _current = threading.Condition(), None


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_forget_in_fork)
