"""Questions about a Ray cluster: its room, whether it can grow or be reached, and why a worker died."""

import re
import socket
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from textwrap import shorten
from time import monotonic

import psutil
import ray
from ray.autoscaler.v2.sdk import get_cluster_status

from orchestrator.executors.tune.trainable import WorkerInfo
from orchestrator.scheduling.failures import ABRUPT_END, FailureCause, WorkerFailure

#: How long a cluster may take to answer.
_ANSWER_SECONDS = 15.0
#: How long an autoscaler may take to begin launching a node that is asked for.
_LAUNCH_SECONDS = 30.0
#: How Ray's message about a memory kill gives each process's size. Older releases give only a table.
_MEMORY_USED = r"pid=(\d+), actual memory used=([\d.]+)GB"
_MEMORY_TABLE = r"(?m)^(\d+)\t([\d.]+)\tray::"
_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_LIST_NODES = """
import sys
from ray.autoscaler.v2.sdk import get_cluster_status
status = get_cluster_status(sys.argv[1])
print(*(node.ip_address for node in [*status.active_nodes, *status.idle_nodes]))
"""


class ClusterSnapshot:
    """The nodes that are alive at one moment, and their room for trials that each need `resources`."""

    def __init__(self, resources: Mapping[str, float]) -> None:
        self._resources = resources
        self._nodes = {node["NodeID"]: node["Resources"] for node in ray.nodes() if node["Alive"]}
        #: How many trials they can run at once.
        self.capacity = sum(
            min(int(node.get(name, 0) / need + 1e-9) for name, need in resources.items())
            for node in self._nodes.values()
        )

    def is_alive(self, node_id: str) -> bool:
        return node_id in self._nodes

    def has_cpus(self, node_id: str | None = None) -> bool:
        """Whether this node has CPUs or, without `node_id`, whether any has."""
        return any(node.get("CPU") for name, node in self._nodes.items() if node_id in (None, name))

    def no_room_error(self) -> ValueError:
        most = {name: max(node.get(name, 0) for node in self._nodes.values()) for name in self._resources}
        return ValueError(
            f"Each trial asks for {format_resources(self._resources)}, but no node has that: the most is "
            f"{format_resources(most)}. Lower cpus_per_trial, gpus_per_trial or memory_per_trial."
        )


def format_resources(resources: Mapping[str, float]) -> str:
    return ", ".join(
        f"{amount / 2**30:.3g} GiB of memory" if name == "memory" else f"{amount:g} {name}"
        for name, amount in resources.items()
    )


class AutoscalerMonitor:
    """Watches a cluster that has no room for a trial, to tell whether waiting can help."""

    def __init__(self, address: str) -> None:
        self._address, self._last_activity = address, monotonic()

    def may_add_node(self, snapshot: ClusterSnapshot) -> bool:
        status = get_cluster_status(self._address)
        nodes = [*status.active_nodes, *status.idle_nodes]
        # Nodes that `ray up` or KubeRay started have a type. A cluster without types has no autoscaler,
        # and is waited for only while it has no CPUs at all.
        if all(node.ray_node_type_name in ("", f"node_{node.node_id}") for node in nodes):
            return not snapshot.has_cpus()
        # An autoscaler also calls a request infeasible when it is only over its limit, so go by the nodes
        # that it launches. The older autoscaler reports nothing, and is always waited for.
        reports = status.stats.autoscaler_version not in (None, "", "0")
        if not reports or status.pending_launches or status.pending_nodes or status.failed_launches:
            self._last_activity = monotonic()
        return monotonic() - self._last_activity < _LAUNCH_SECONDS


def is_reachable(address: str) -> bool:
    """Whether the head answers, if only to refuse the token."""
    try:
        _node_addresses(address)
    except (OSError, subprocess.SubprocessError) as error:
        return isinstance(error, PermissionError)
    return True


def check_joinable(address: str) -> None:
    """Explain within seconds why this machine cannot join the cluster. `ray.init` would retry for minutes."""
    try:
        nodes = _node_addresses(address)
    except PermissionError as error:
        raise ConnectionError(
            f"The token for the Ray cluster at {address} is missing or wrong. Set RAY_AUTH_TOKEN to the "
            "cluster's token, or RAY_AUTH_MODE=disabled if it has none."
        ) from error
    except (OSError, subprocess.SubprocessError) as error:
        raise ConnectionError(
            f"No Ray cluster answers at {address}. Check that its head is running, and that this is the "
            "address that `ray start --head` printed (port 6379 by default), not the dashboard's."
        ) from error
    if not any(map(_is_this_machine, nodes)):
        raise ConnectionError(
            f"This machine is not a node of the Ray cluster at {address}. Send the work there with "
            f"`orchestrator submit`, or join it first: `ray start --address={address} --num-cpus=0`."
        )


def is_same_address(first: str, second: str) -> bool:
    """Whether two addresses name the same head. On its own machine, one of them may be a loopback address."""
    (host, port), (other_host, other_port) = _split(first), _split(second)
    same_host = _resolved(host) == _resolved(other_host) or all(map(_is_this_machine, (host, other_host)))
    return port == other_port and same_host


def _node_addresses(address: str) -> list[str]:
    """Ask in a subprocess, since Ray's client keeps retrying a dead port, and aborts without a token."""
    host, port = _split(address)
    socket.create_connection((host, int(port)), timeout=_ANSWER_SECONDS).close()
    command = [sys.executable, "-P", "-c", _LIST_NODES, address]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=_ANSWER_SECONDS)
    if done.returncode and re.search("authenticat", done.stdout + done.stderr, re.IGNORECASE):
        raise PermissionError(address)
    done.check_returncode()
    return done.stdout.split()


def _split(address: str) -> tuple[str, str]:
    host, _, port = address.rpartition(":")
    return host.strip("[]"), port


def _resolved(host: str) -> str:
    with suppress(OSError):
        return socket.gethostbyname(host)
    return host


def _is_this_machine(host: str) -> bool:
    own = {each.address for interface in psutil.net_if_addrs().values() for each in interface}
    return host in _LOOPBACK or host in own or _resolved(host) in own


def is_memory_kill(message: str) -> bool:
    return "low on memory" in message


def worker_failure(message: str, worker: WorkerInfo) -> WorkerFailure:
    """Read from Ray's error message why a worker died."""
    if is_memory_kill(message):
        # Ray kills several workers at a time, and not only the one that took the memory.
        listed = re.findall(_MEMORY_USED, message) or re.findall(_MEMORY_TABLE, message)
        sizes = {int(pid): float(size) for pid, size in listed}
        is_largest = sizes.get(worker.pid, 0) == max(sizes.values(), default=0)
        reason = "Ray ended it because its node ran out of memory."
        cause = FailureCause.CRASH if is_largest else FailureCause.BYSTANDER
    # A node's connections break some seconds before the cluster marks it as dead.
    elif "is unavailable" in message or not ClusterSnapshot({"CPU": 1}).is_alive(worker.node_id):
        reason, cause = "its node was lost, or stopped answering.", FailureCause.NODE
    elif "SYSTEM_ERROR" in message or "INTENDED_USER_EXIT" in message:
        reason, cause = ABRUPT_END, FailureCause.CRASH
    else:
        reason, cause = shorten(message, 300), FailureCause.CRASH
    return WorkerFailure(reason, worker.node, worker.pid, cause)


def permanent_start_error(message: str) -> Exception | None:
    """The error to end the call with, if Ray's message shows that starting another worker cannot help."""
    if "Failed to set up runtime environment" in message:
        return RuntimeError(f"Ray cannot set up runtime_env on a worker: {message[-1000:]}")
    if "No module named" in message:
        missing = message.rpartition("No module named ")[2].split()[0]
        return ImportError(f"A worker cannot import {missing}. Install tuning-orchestrator on every node.")
    return None
