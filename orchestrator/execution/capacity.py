"""How many trials the cluster has room for, now or once its autoscaler has acted."""

from collections.abc import Mapping
from typing import Any

import ray

from orchestrator.execution.local_ray import ray_status
from orchestrator.execution.ray_driver import autoscaler_status


def capacity(resources: Mapping[str, float]) -> int:
    return sum(
        min(int(node.get(name, 0) / need + 1e-9) for name, need in resources.items()) for node in _nodes()
    )


def node_is_alive(node_id: str) -> bool:
    return any(node["Alive"] for node in ray.nodes() if node["NodeID"] == node_id)


def can_grow(resources: Mapping[str, float]) -> bool:
    """Whether a node with room for a trial may yet join.

    Nodes that `ray up` or KubeRay started have a type, and their autoscaler reports the pending requests that
    no type can meet. Any other cluster is taken to be waiting for its workers while it has no CPU at all.
    """
    if ray_status() == "own":
        return False
    status = autoscaler_status()
    if not any(node.ray_node_type_name for node in status.cluster_resource_state.node_states):
        return not any(node.get("CPU") for node in _nodes())
    refused = status.autoscaling_state.infeasible_gang_resource_requests
    return not any(_is_for(request, resources) for gang in refused for request in gang.requests)


def _is_for(request: Any, resources: Mapping[str, float]) -> bool:
    """Ray keeps four decimals of an amount."""
    asked = request.resources_bundle
    return set(asked) == set(resources) and all(abs(asked[name] - resources[name]) < 1e-3 for name in asked)


def described(resources: Mapping[str, float]) -> str:
    return ", ".join(
        f"{amount / 2**30:.3g} GiB of memory" if name == "memory" else f"{amount:g} {name}"
        for name, amount in resources.items()
    )


def impossible(resources: Mapping[str, float]) -> ValueError:
    most = {name: max(node.get(name, 0) for node in _nodes()) for name in resources}
    return ValueError(
        f"Each trial asks for {described(resources)}, but no node has that: the most is {described(most)}. "
        "Lower cpus_per_trial, gpus_per_trial or memory_per_trial."
    )


def _nodes() -> list[dict[str, float]]:
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]
