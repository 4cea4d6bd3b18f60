"""How many trials the cluster has room for."""

from collections.abc import Mapping

import ray

from orchestrator.execution.local_ray import ray_status


def capacity(resources: Mapping[str, float]) -> int:
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    return sum(
        min(int(node.get(name, 0) / need + 1e-9) for name, need in resources.items()) for node in nodes
    )


def node_is_alive(node_id: str) -> bool:
    return any(node["Alive"] for node in ray.nodes() if node["NodeID"] == node_id)


def can_grow() -> bool:
    """Whether nodes may yet join. A cluster with no CPU at all is taken to be waiting for its workers."""
    return ray_status() != "own" and not ray.cluster_resources().get("CPU")


def impossible(resources: Mapping[str, float]) -> ValueError:
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    wanted = ", ".join(f"{need:g} {name}" for name, need in resources.items())
    most = ", ".join(f"{max(node.get(name, 0) for node in nodes):g} {name}" for name in resources)
    return ValueError(
        f"Each trial asks for {wanted}, but no node has that: the most is {most}. "
        "Lower cpus_per_trial, gpus_per_trial or memory_per_trial."
    )
