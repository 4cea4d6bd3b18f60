"""Connects this process to a Ray cluster, quietly and leaving no trace in the process's settings.

Every private name of Ray's that the driver needs for this is here. Importing this module imports Ray.
"""

import faulthandler
import logging
import re
import socket
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import ray
from ray._private import ray_constants, services, utils, worker
from ray._private.authentication.authentication_token_setup import ensure_token_if_auth_enabled
from ray._private.runtime_env import packaging, py_modules, working_dir
from ray.core.generated import autoscaler_pb2
from ray.exceptions import AuthenticationError, RayError

from orchestrator.execution.process_state import environment, kept_environment, replaced, silenced

# Ray's type stubs leave out what is used of these.
_native: Any = ray._raylet
_driver: Any = worker.global_worker
_messages: Any = autoscaler_pb2

_PATIENCE = 5  # Seconds for a cluster to answer.

# What an idle worker of the user's cluster prints when Ray's signal to exit finds it in a finaliser.
_LAST_WORDS = re.compile(r"^Exception ignored .*\nTraceback .*\n(?:(?: .*)?\n)+SystemExit: 1\n", re.MULTILINE)

# Ray ends a driver, even a notebook's, once its cluster has been gone for this long.
_SETTINGS = {"RAY_gcs_rpc_server_reconnect_timeout_s": str(10**8)}


def connect(address: str, credentials: Mapping[str, str]) -> None:
    """Connect as a driver. `credentials` are Ray's authentication variables; if empty, the user's apply."""
    with _untouched(), environment({**_SETTINGS, **credentials}):
        reload_credentials()
        ray.init(address=address, logging_level=logging.CRITICAL, log_to_driver=True, _skip_env_hook=True)


def disconnect() -> None:
    """Disconnect, from a dead cluster too."""
    with silenced("ray"):
        ray.shutdown()


def stop_listening() -> None:
    """End the thread that relays workers' output. On a dead cluster it would keep a core busy."""
    _driver.threads_stopped.set()


def reload_credentials() -> None:
    """Have Ray read the environment again: it keeps the authentication mode and token that it first saw."""
    _native.Config.initialize("")
    _native.AuthenticationTokenLoader.instance().reset_cache()


def on_disconnect(callback: Callable[[], None]) -> None:
    """Call back when the present connection is closed, whoever calls `ray.shutdown`."""
    node: Any = worker._global_node
    node.kill_all_processes = lambda **_: callback()


def resolve(address: str) -> str:
    """The form in which Ray itself reports an address."""
    with _loopback_as_given():
        return str(services.canonicalize_bootstrap_address(address))


def connected_address() -> str:
    """The address of the cluster that this process is connected to."""
    return str(_driver.node.gcs_address)


def is_connected_to(address: str) -> bool:
    """Whether `address` names the connected cluster, whose head may go by loopback on its own machine."""
    here = _driver.node.node_ip_address
    given, connected = (
        text.replace("127.0.0.1:", f"{here}:") for text in (resolve(address), connected_address())
    )
    return given == connected


def session_folder() -> Path:
    """The connected node's folder for logs and staged files."""
    return Path(_driver.node.get_session_dir_path())


def cluster_answers() -> bool:
    """Whether the connected cluster's head answers in time."""
    try:
        _knock(connected_address())
        _driver.gcs_client.internal_kv_exists(b"alive", None, timeout=2 * _PATIENCE)
    except (OSError, RayError):
        return False
    return True


def autoscaler_status() -> Any:
    """The nodes, the pending requests and the autoscaler's verdicts, as a protocol buffer."""
    reply = _driver.gcs_client.get_cluster_status(timeout_s=2 * _PATIENCE)
    return _messages.GetClusterStatusReply.FromString(reply)


def uploaded(runtime_env: Mapping[str, Any]) -> dict[str, Any]:
    """Upload the local paths in a runtime environment, since an actor's may hold only URIs."""
    settings = dict(runtime_env)
    if not settings:
        return settings
    with silenced("ray"), TemporaryDirectory() as scratch:
        for upload in (py_modules.upload_py_modules_if_needed, working_dir.upload_working_dir_if_needed):
            upload(settings, include_gitignore=True, scratch_dir=scratch)
    settings.pop("excludes", None)
    return settings


def keep_uploads(runtime_env: Mapping[str, Any]) -> None:
    """Ray deletes an upload that no worker uses ten minutes after this was last called."""
    for uri in (runtime_env.get("working_dir") or "", *(runtime_env.get("py_modules") or ())):
        if uri.startswith("gcs://"):
            packaging.pin_runtime_env_uri(uri)


def check_joinable(address: str) -> None:
    """Raise within seconds, and with the cause, where `ray.init` would retry for minutes."""
    limits = {"RAY_py_gcs_connect_timeout_s": "2", "RAY_gcs_rpc_server_connect_timeout_s": "2"}
    try:
        _knock(address)
        with environment(limits):
            reload_credentials()
            ensure_token_if_auth_enabled(create_token_if_missing=False)  # Or Ray would end the process.
            nodes = _native.GcsClient(address=address).get_all_node_info(timeout=_PATIENCE)
    except AuthenticationError as error:
        raise ConnectionError(
            f"The token for the Ray cluster at {address} is missing or wrong. Set RAY_AUTH_TOKEN to the "
            "cluster's token, or RAY_AUTH_MODE=disabled if it has none."
        ) from error
    except (OSError, RayError) as error:
        raise ConnectionError(
            f"No Ray cluster answers at {address}. Check that its head is running, and that this is the "
            "address that `ray start --head` printed (port 6379 by default), not the dashboard's."
        ) from error
    if not {node.hex() for node in nodes} & set(services.find_node_ids()):
        raise ConnectionError(
            f"This machine is not a node of the Ray cluster at {address}. Send the work there with "
            f"`orchestrator submit`, or join it first: `ray start --address={address} --num-cpus=0`."
        )


def _knock(address: str) -> None:
    """Raise at once if nothing listens there, which Ray's own client takes as a reason to retry."""
    host, _, port = address.rpartition(":")
    socket.create_connection((host.strip("[]"), int(port)), timeout=_PATIENCE).close()


def _loopback_as_given() -> AbstractContextManager[None]:
    """Keep Ray from swapping a loopback address for the outward one, where a local head does not listen."""
    return replaced(ray_constants, "ENABLE_RAY_CLUSTER", False)


@contextmanager
def _untouched() -> Iterator[None]:
    """Keep `ray.init` from printing, uploading the working directory, or taking over the process's hooks."""
    had_faulthandler = faulthandler.is_enabled()
    with ExitStack() as stack:
        stack.enter_context(silenced("ray"))
        stack.enter_context(kept_environment("PYTHONBREAKPOINT"))
        stack.enter_context(replaced(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False))
        stack.enter_context(replaced(utils, "set_sigterm_handler", lambda _: None))
        stack.enter_context(replaced(worker, "listen_error_messages", lambda *_: None))
        stack.enter_context(replaced(worker, "print_to_stdstream", _print_worker_output))
        stack.enter_context(replaced(ray_constants, "RAY_DISABLE_FAILURE_SIGNAL_HANDLER", True))
        stack.enter_context(_loopback_as_given())
        if not had_faulthandler:
            stack.callback(faulthandler.disable)
        yield


def _print_worker_output(batch: Mapping[str, Any], **_: Any) -> None:
    """Show what workers print as if it were printed here, and drop what Ray's own processes say."""
    if str(batch["pid"]).isdigit():
        text = _LAST_WORDS.sub("", "".join(f"{line}\n" for line in batch["lines"]))
        print(text, end="", file=sys.stderr if batch["is_err"] else sys.stdout)
