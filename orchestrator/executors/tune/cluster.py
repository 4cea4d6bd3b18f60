"""What a Ray cluster has room for, whether it can grow, and whether it still answers."""

import re
import socket
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from time import monotonic

import psutil
import ray
from ray.autoscaler.v2.sdk import get_cluster_status

#: Seconds for a cluster to answer, and for an autoscaler to launch a node that is asked for.
_PATIENCE, _AUTOSCALER_PATIENCE = 15.0, 30.0
_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_LIST_NODES = """
import sys
from ray.autoscaler.v2.sdk import get_cluster_status
status = get_cluster_status(sys.argv[1])
print(*(node.ip_address for node in [*status.active_nodes, *status.idle_nodes]))
"""


class ClusterSnapshot:
    """The living nodes at one moment."""

    def __init__(self, resources: Mapping[str, float]) -> None:
        self._resources = resources
        self._nodes = {node["NodeID"]: node["Resources"] for node in ray.nodes() if node["Alive"]}
        #: How many trials they have room for.
        self.room = sum(
            min(int(node.get(name, 0) / need + 1e-9) for name, need in resources.items())
            for node in self._nodes.values()
        )

    def is_alive(self, node_id: str) -> bool:
        return node_id in self._nodes

    def has_cpus(self, node_id: str | None = None) -> bool:
        return any(node.get("CPU") for name, node in self._nodes.items() if node_id in (None, name))

    def refusal(self) -> ValueError:
        most = {name: max(node.get(name, 0) for node in self._nodes.values()) for name in self._resources}
        return ValueError(
            f"Each trial asks for {described(self._resources)}, but no node has that: the most is "
            f"{described(most)}. Lower cpus_per_trial, gpus_per_trial or memory_per_trial."
        )


def described(resources: Mapping[str, float]) -> str:
    return ", ".join(
        f"{amount / 2**30:.3g} GiB of memory" if name == "memory" else f"{amount:g} {name}"
        for name, amount in resources.items()
    )


class AutoscalerMonitor:
    """Whether a node with room for a trial may yet join a cluster that has none."""

    def __init__(self, address: str) -> None:
        self._address, self._last_sign = address, monotonic()

    def is_possible(self, survey: ClusterSnapshot) -> bool:
        """Nodes that `ray up` or KubeRay started have a type. Any other cluster grows only from nothing."""
        status = get_cluster_status(self._address)
        nodes = [*status.active_nodes, *status.idle_nodes]
        if all(node.ray_node_type_name in ("", f"node_{node.node_id}") for node in nodes):
            return not survey.has_cpus()
        # An autoscaler calls a request infeasible also when it is merely over its limit, so only what it
        # does is believed. The older autoscaler reports nothing, and is waited for.
        reports = status.stats.autoscaler_version not in (None, "", "0")
        if not reports or status.pending_launches or status.pending_nodes or status.failed_launches:
            self._last_sign = monotonic()
        return monotonic() - self._last_sign < _AUTOSCALER_PATIENCE


def answers(address: str) -> bool:
    """A head that refuses the token has answered."""
    try:
        _node_addresses(address)
    except (OSError, subprocess.SubprocessError) as error:
        return isinstance(error, PermissionError)
    return True


def check_joinable(address: str) -> None:
    """Raise within seconds, and with the cause, where `ray.init` would retry for minutes."""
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


def is_same(first: str | None, second: str) -> bool:
    """Whether two addresses name one cluster, whose head may go by loopback on its own machine."""
    (host, port), (other_host, other_port) = _split(first or ""), _split(second)
    same_host = _resolved(host) == _resolved(other_host) or all(map(_is_this_machine, (host, other_host)))
    return port == other_port and same_host


def _node_addresses(address: str) -> list[str]:
    """Asked in another process: Ray's client retries a dead port for long, and aborts without a token."""
    host, port = _split(address)
    socket.create_connection((host, int(port)), timeout=_PATIENCE).close()
    command = [sys.executable, "-P", "-c", _LIST_NODES, address]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=_PATIENCE)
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
