"""Decides which Ray this process uses: the user's, the one at an address, or a private local one.

Importing this module does not import Ray.
"""

import atexit
import functools
import os
import re
import sys
import threading
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, Literal

from orchestrator.execution.process_state import ignored_warnings_of, kept_environment, replaced, silenced
from orchestrator.execution.quiet_tune import tune_is_running

if TYPE_CHECKING:
    from orchestrator.execution.local_head.head import Head

_SUBMIT = "To run on a cluster from outside it, use `orchestrator submit`."

_lock = threading.RLock()
_head: "Head | None" = None  # Our own Ray, from its start until it is stopped.
_joined = False  # Whether the present connection was made here, and is therefore ours to close.
_forked = False  # Whether this process is a fork of one that was using Ray.


def ensure_ray(address: str | None = None) -> None:
    """Make sure that this process is connected to Ray. Safe to call repeatedly, from any thread.

    A connection that the user made is used as it is. Otherwise this joins `address` or `RAY_ADDRESS`, or
    else starts a private local Ray, which is kept until the process ends or calls `ray.shutdown` or
    `ray.init`. In a daemon thread, a start that is under way when the process exits ends in `SystemExit`.
    """
    if _forked:
        raise RuntimeError(
            "This process was forked from one that uses Ray, and cannot use Ray itself. Start it with "
            "multiprocessing's 'spawn' method, or pass backend='inline'."
        )
    with _lock:
        _leave_if_exiting()
        if _is_client():
            raise RuntimeError(f"This process is connected through Ray Client (ray://). {_SUBMIT}")
        if _is_connected() and _keep_connection(address):
            return
        try:
            if (target := address or _default_address()) == "local":
                _start_own()
            else:
                _join(target)
        except Exception:
            _leave_if_exiting()  # An exiting interpreter refuses some imports and new threads.
            raise


def ray_status() -> Literal["none", "own", "theirs"]:
    """Which Ray `ensure_ray()` would use: one yet to be started, our running local one, or the user's."""
    if _is_connected():
        if (head := _head) is None:
            return "theirs"
        if head.is_running():
            return "own"
    return "none" if _default_address() == "local" else "theirs"


def ray_is_alive() -> bool:
    """Whether the connected Ray still runs. Poll this while waiting: Tune waits on a dead one for ever."""
    if _forked or not _is_connected() or _is_client():
        return False
    if head := _head:
        return head.is_running()
    from orchestrator.execution import ray_driver

    return ray_driver.cluster_answers()


def _default_address() -> str:
    return os.environ.get("RAY_ADDRESS") or "local"


def _is_connected() -> bool:
    # Looked up, not imported: another thread may be halfway through importing Ray.
    is_initialized = getattr(sys.modules.get("ray"), "is_initialized", None)
    return is_initialized is not None and bool(is_initialized())


def _is_client() -> bool:
    client = getattr(sys.modules.get("ray.util.client"), "ray", None)
    return client is not None and bool(client.is_connected())


def _keep_connection(address: str | None) -> bool:
    """Say whether the present connection serves; close it if it does not and is ours to close."""
    from orchestrator.execution import ray_driver

    if _joined and not ray_is_alive():
        ray_driver.disconnect()
        return False
    if not address or _names_present_ray(address):
        return True
    if _head is None or tune_is_running():
        connected = ray_driver.connected_address()
        fix = "Wait for the running search" if _head else "Call ray.shutdown() first, or give no address"
        raise RuntimeError(
            f"Cannot use the Ray at {address}: this process is connected to the one at {connected}. {fix}."
        )
    ray_driver.disconnect()
    return False


def _names_present_ray(address: str) -> bool:
    from orchestrator.execution import ray_driver

    if address in ("local", "auto"):
        return (address == "local") == (_head is not None)
    return ray_driver.is_connected_to(_checked(address))


def _checked(address: str) -> str:
    if not re.fullmatch(r"auto|[^/]+:\d+", address):
        raise ValueError(f"Ray's address must be the HOST:PORT of its head, not {address!r}. {_SUBMIT}")
    return address


def _import_ray() -> None:
    """Import Tune without the traces that it leaves, and make our exit handler run before its slower one."""
    with (
        replaced(sys, "excepthook", sys.excepthook),
        kept_environment("RAY_CLIENT_MODE"),
        silenced("ray.widgets"),  # In a notebook, these two ask for ipywidgets.
        ignored_warnings_of("tqdm"),
    ):
        import ray.tune  # noqa: F401
    atexit.unregister(_at_exit)
    atexit.register(_at_exit)
    _leave_if_exiting()


def _join(address: str) -> None:
    _checked(address)
    _import_ray()
    from orchestrator.execution import ray_driver

    address = ray_driver.resolve(address)
    ray_driver.check_joinable(address)
    _connect(address, {}, ExitStack())


def _start_own() -> None:
    global _head
    from orchestrator.execution.local_head.head import Head

    with ExitStack() as undo:
        head = _head = Head()  # It starts while this process imports Ray.
        undo.callback(_stop_own, head)
        _import_ray()
        address = head.wait_for_address()
        _leave_if_exiting()
        _connect(address, head.credentials, undo)
    _give_way_to_init(sys.modules["ray"])


def _connect(address: str, credentials: dict[str, str], undo: ExitStack) -> None:
    """Connect, and move the steps in `undo` to whenever the connection is closed."""
    global _joined
    from orchestrator.execution import ray_driver

    undo.callback(_forget_connection)
    ray_driver.connect(address, credentials)
    _joined = True
    ray_driver.on_disconnect(undo.pop_all().close)


def _forget_connection() -> None:
    global _joined
    _joined = False


def _stop_own(head: "Head") -> None:
    global _head
    head.stop()
    _head = None


def _give_way_to_init(ray: Any) -> None:
    """Let the user's `ray.init()` replace our idle Ray, rather than fail over one they never asked for."""
    from orchestrator.execution import ray_driver

    stock_init = ray.init
    if getattr(stock_init, "gives_way", False):
        return

    @functools.wraps(stock_init)
    def init(*args: Any, **kwargs: Any) -> Any:
        with _lock:
            if _head is not None and _joined and not tune_is_running():
                ray_driver.disconnect()
            if not _is_connected():
                ray_driver.reload_credentials()
        return stock_init(*args, **kwargs)

    init.gives_way = True  # type: ignore[attr-defined]
    ray.init = init


def _leave_if_exiting() -> None:
    """End a daemon thread, silently, once the main thread is done."""
    if threading.current_thread().daemon and not threading.main_thread().is_alive():
        raise SystemExit


def _after_fork() -> None:
    """A fork has none of the threads behind a connection, so using it or closing it would wait for ever."""
    global _forked, _joined, _lock
    if _joined:
        atexit.unregister(sys.modules["ray"].shutdown)
    _forked, _joined, _lock = _head is not None or _is_connected(), False, threading.RLock()


os.register_at_fork(after_in_child=_after_fork)


@atexit.register
def _at_exit() -> None:
    with _lock:  # A thread frozen inside Ray's native code by the interpreter's end would abort the process.
        if _joined:
            from orchestrator.execution import ray_driver

            ray_driver.disconnect()
