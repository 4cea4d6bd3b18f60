"""What the tests of `backend=Ray(address=...)` run in a driver process that has the cluster's token."""

import os
import sys
import time
from pathlib import Path

import yaml

PROBE = '''
import os, pathlib, sys, time
import ray
from sklearn.base import BaseEstimator


class Probe(BaseEstimator):
    """Scores the number of its node. With a `meeting` folder, a fit waits there for one on another node."""

    def __init__(self, knob=0, meeting=None):
        self.knob, self.meeting = knob, meeting

    def fit(self, X, y):
        self.node_ = os.environ["NODE_NUMBER"]
        self.resources_ = ray.get_runtime_context().get_assigned_resources()
        self.environment_, self.path_, self.files_ = dict(os.environ), list(sys.path), os.listdir()
        if self.meeting:
            pathlib.Path(self.meeting, self.node_).touch()
            while len(os.listdir(self.meeting)) < 2:
                time.sleep(0.05)
        return self

    def score(self, X, y):
        return float(self.node_)
'''


def enter(environment, folder):
    os.environ.clear()
    os.environ.update(environment, DRIVERS_SECRET="hunter2")
    os.chdir(folder)
    sys.path.insert(0, str(folder / "modules"))


def search(estimator, space, backend):
    from orchestrator import Ray, SearchCV

    return SearchCV(estimator, space, cv=2, backend=Ray(**backend)).fit([[0], [1], [2], [3]], [0, 1, 0, 1])


def probe(backend, meeting=None):
    """The nodes that fitted, the number of processes that did, and what the final fit saw."""
    from probe import Probe

    found = search(Probe(meeting=meeting), {"knob": list(range(8))}, backend)
    nodes = {score for fold in range(2) for score in found.cv_results_[f"split{fold}_test_score"]}
    return nodes, len(set(found.result_.folds["pid"].to_pylist())), vars(found.best_estimator_)


def held_in_the_refit(backend, folder):
    from sklearn.dummy import DummyClassifier

    class Held(DummyClassifier):
        def fit(self, X, y):
            while len(X) == 4 and not Path(folder, "go").exists():
                Path(folder, "refitting").touch()
                time.sleep(0.05)
            return super().fit(X, y)

    search(Held(), {"random_state": list(range(40))}, backend)


def on_a_budget(address, seconds):
    from sklearn.dummy import DummyClassifier

    from orchestrator import Ray, SearchCV

    found = SearchCV(DummyClassifier(), {"random_state": range(5)}, cv=2, time_budget=seconds)
    return found.set_params(backend=Ray(address)).fit([[0], [1], [2], [3]], [0, 1, 0, 1]).result_.stop_reason


def boost(backend):
    """LightGBM is only a choice in the space, so the estimator itself does not reveal the need for it."""
    from lightgbm import LGBMClassifier
    from sklearn.dummy import DummyClassifier
    from sklearn.pipeline import Pipeline

    search(
        Pipeline([("model", DummyClassifier())]), {"model": [DummyClassifier(), LGBMClassifier()]}, backend
    )


def pending_requests():
    """What an autoscaler reads: a dict of resources for each trial that has no place."""
    return [dict(request.resources_bundle) for gang in _pending() for request in gang.requests]


def autoscale(most=8):
    """One round of Ray's own autoscaler with the node types of cluster.yaml. Gives what it would launch."""
    from ray.autoscaler.v2.instance_manager.config import NodeTypeConfig
    from ray.autoscaler.v2.scheduler import ResourceDemandScheduler, SchedulingRequest
    from ray.core.generated.autoscaler_pb2 import AutoscalingState, PendingInstanceRequest

    kinds = yaml.safe_load((Path(__file__).parents[2] / "cluster.yaml").read_text())["available_node_types"]
    request = SchedulingRequest(
        disable_launch_config_check=True,
        node_type_configs={
            name: NodeTypeConfig(name, 0, min(kind.get("max_workers", 0), most), resources=kind["resources"])
            for name, kind in kinds.items()
        },
        gang_resource_requests=list(_pending()),
    )
    reply = ResourceDemandScheduler().schedule(request)
    verdict = AutoscalingState(
        autoscaler_state_version=time.time_ns(),
        infeasible_gang_resource_requests=reply.infeasible_gang_resource_requests,
        pending_instance_requests=[
            PendingInstanceRequest(ray_node_type_name=each.instance_type, count=each.count)
            for each in reply.to_launch
        ],
    )
    _gcs().report_autoscaling_state(verdict.SerializeToString())
    return {launch.instance_type: launch.count for launch in reply.to_launch}


def _pending():
    from ray.autoscaler.v2.sdk import get_cluster_resource_state

    return get_cluster_resource_state(_gcs()).pending_gang_resource_requests


def _gcs():
    from ray._raylet import GcsClient

    return GcsClient(address=os.environ["CLUSTER_ADDRESS"])
