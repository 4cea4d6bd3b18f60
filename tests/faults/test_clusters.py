"""Searches on a Ray that the user started, with real nodes to lose."""

import os
import sys
import time
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from sklearn.exceptions import FitFailedWarning

from orchestrator import Ray, SearchCV, load
from tests.clusters import Cluster
from tests.estimators import X_TINY, Y_TINY, Bowl, note, notes
from tests.faults.support import (
    ONE_SPLIT,
    ROOT,
    in_subprocess,
    outcome,
    run_in_subprocess,
    say,
    statuses,
    wait_until,
)

pytestmark = [pytest.mark.ray, pytest.mark.posix]
GRID = {"a": np.linspace(0, 1, 40)}


@pytest.fixture(autouse=True, scope="module")
def _nodes_find_the_tests():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(ROOT))
        yield


def uninterrupted():
    return outcome(SearchCV(Bowl(), GRID, backend="inline").fit(X_TINY, Y_TINY).result_)


def sessions(log):
    return {os.getsid(int(line.split()[-1])) for line in notes(log)}


class Held(Bowl):
    """Slow until the test has removed a node."""

    def fit(self, X, y):
        time.sleep(0 if "go" in notes(f"{self.log}.go") else 0.4)
        return super().fit(X, y)


def outlive_a_node_and_then_the_head(address, folder):
    def search(name, backend):
        model = Held(log=f"{folder}/{name}.log")
        return SearchCV(model, GRID, backend=backend, storage=f"{folder}/{name}")

    assert outcome(search("node", Ray(address)).fit(X_TINY, Y_TINY).result_) == uninterrupted()
    say("outlived")
    broken = search("head", Ray(address))
    with pytest.raises(ConnectionError, match="stopped answering"):
        broken.fit(X_TINY, Y_TINY)
    assert outcome(broken.result_) == outcome(load(broken.storage))
    assert 0 < len(statuses(broken)) < 40
    assert outcome(search("head", "ray").fit(X_TINY, Y_TINY).result_) == uninterrupted()


@pytest.fixture(scope="module")
def losses(tmp_path_factory):
    """How a driver fares when its cluster loses a node, and then the head."""
    folder = tmp_path_factory.mktemp("losses")
    with Cluster() as cluster:
        node = cluster.add_node()
        with in_subprocess(
            outlive_a_node_and_then_the_head, cluster.address, folder, env=cluster.env
        ) as process:
            wait_until(lambda: node.pid in sessions(folder / "node.log"))
            cluster.remove_node(node)
            note(folder / "node.log.go", "go")
            if "outlived" not in map(str.strip, process.stdout):
                return SimpleNamespace(outlived_the_node=False, exit_code=None)
            wait_until(lambda: notes(folder / "head.log") and load(folder / "head").params)
            cluster.remove_node(cluster.head)
            note(folder / "head.log.go", "go")
            return SimpleNamespace(outlived_the_node=True, exit_code=process.wait(90))


def test_a_lost_node_fails_no_candidate(losses):
    assert losses.outlived_the_node


def test_a_lost_head_is_an_error_to_resume_from(losses):
    assert losses.exit_code == 0


GB = 10**9


class MemoryHog(Bowl):
    """With a tag, it takes more memory than its node allows. Without, it fits until the other has failed."""

    def fit(self, X, y):
        super().fit(X, y)
        if self.tag:
            self.memory_ = [time.sleep(0.1) or np.ones(GB // 5, np.uint8) for _ in range(22)]
            time.sleep(60)
        wait_until(lambda: load(f"{self.log}.run").counts["failed"])
        return self


def run_out_of_memory(address, log):
    import ray

    ray.init(address)
    space = {"tag": [None, "greedy"]}
    settings = {"cv": ONE_SPLIT, "refit": False, "fit_timeout": 90, "storage": f"{log}.run"}
    search = SearchCV(MemoryHog(log=log), space, **settings)
    with pytest.warns(FitFailedWarning, match="ran out of memory"):
        search.fit(X_TINY, Y_TINY)
    assert statuses(search) == ["complete", "failed"]
    # The caller's own Ray was used, and is left running with its resources free.
    assert not psutil.Process().children()
    wait_until(lambda: ray.available_resources().get("CPU") == 2, 20)


@pytest.mark.skipif(sys.platform != "linux", reason="Ray watches memory on Linux only")
def test_rays_memory_monitor_fails_only_the_greedy_candidate(tmp_path):
    from ray._common.utils import get_system_memory

    with Cluster(head_cpus=0) as cluster:
        memory = psutil.virtual_memory()
        if memory.available < 8 * GB or memory.total != get_system_memory():
            pytest.skip("needs 8 GB of free memory, and no container limit")
        cluster.env["RAY_memory_usage_threshold"] = str(1 - (memory.available - 2.5 * GB) / memory.total)
        cluster.add_node(cpus=2)
        run_in_subprocess(run_out_of_memory, cluster.address, tmp_path / "log", env=cluster.env)
