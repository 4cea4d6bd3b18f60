"""`backend=Ray(address=...)` on a real cluster with a token, which grows from test to test."""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from tests.cli.jobs.waiting import wait_for
from tests.clusters import Cluster
from tests.executors import driver

pytestmark = [pytest.mark.ray, pytest.mark.posix]


@contextmanager
def process(cluster, folder):
    """A function that starts a call in a process of its own."""
    environment = cluster.env | {"CLUSTER_ADDRESS": cluster.address}
    pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), driver.enter, (environment, folder))
    try:
        yield pool.submit
    finally:
        for child in pool._processes.values():
            child.kill()
        pool.shutdown()


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("driver")
    (folder / "modules").mkdir()
    (folder / "modules/probe.py").write_text(driver.PROBE)
    with Cluster(head_cpus=0) as cluster, process(cluster, folder) as call, process(cluster, folder) as watch:
        shipped = {"py_modules": [str(folder / "modules/probe.py")]}
        backend = {"address": cluster.address, "runtime_env": shipped}
        yield SimpleNamespace(cluster=cluster, folder=folder, call=call, watch=watch, backend=backend)


@pytest.fixture(scope="module")
def grown(site, tmp_path_factory):
    """A search that began with no worker node. A second node joined once the first was fitting."""
    meeting = tmp_path_factory.mktemp("meeting")
    search = site.call(driver.probe, site.backend, str(meeting))
    wait_for(lambda: search.done() or len(site.watch(driver.pending_requests).result()) >= 4)
    demand = site.watch(driver.pending_requests).result(), site.watch(driver.autoscale).result()
    site.cluster.add_node(cpus=1, wrapper=("env", "NODE_NUMBER=1"))
    wait_for(lambda: search.done() or (meeting / "1").exists())
    site.cluster.add_node(cpus=2, gpus=1, wrapper=("env", "NODE_NUMBER=2"))
    return demand, search.result()


def test_an_autoscaler_sees_the_demand_of_a_cluster_without_workers(grown):
    assert grown[0] == ([{"CPU": 1}] * 4, {"spot_worker": 1})


def test_waiting_for_the_first_node_is_not_charged_to_the_budget(tmp_path):
    with (
        Cluster(head_cpus=0) as cluster,
        process(cluster, tmp_path) as call,
        process(cluster, tmp_path) as watch,
    ):
        search = call(driver.on_a_budget, cluster.address, 12)
        wait_for(lambda: search.done() or watch(driver.pending_requests).result())
        time.sleep(12)
        cluster.add_node(cpus=1)
        assert search.result() == "exhausted"


def test_a_node_that_joins_mid_run_gets_work(grown):
    assert grown[1][0] == {1, 2}


def test_the_drivers_process_state_stays_on_its_node(site, grown):
    seen = grown[1][2]
    assert "DRIVERS_SECRET" not in seen["environment_"]
    assert str(site.folder / "modules") not in seen["path_"]
    assert "modules" not in seen["files_"]


@pytest.fixture(scope="module")
def demanding(site, grown):
    """A search that asks for every kind of resource, and for a runtime environment."""
    runtime_env = {"working_dir": str(site.folder / "modules"), "env_vars": {"GREETING": "hello"}}
    asked = {"cpus_per_trial": 2, "gpus_per_trial": 1, "memory_per_trial": 2**28, "runtime_env": runtime_env}
    return site.call(driver.probe, site.backend | asked).result()


def test_a_trial_gets_the_resources_that_it_asks_for(demanding):
    nodes, processes, seen = demanding
    assert (nodes, processes) == ({2}, 1)
    assert seen["resources_"] == {"CPU": 2, "GPU": 1, "memory": 2**28}
    assert seen["environment_"]["CUDA_VISIBLE_DEVICES"] == "0"


def test_a_trial_runs_in_the_runtime_environment(demanding):
    _, _, seen = demanding
    assert seen["environment_"]["GREETING"] == "hello"
    assert "probe.py" in seen["files_"]


@pytest.mark.usefixtures("grown")
@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"cpus_per_trial": 3}, "3 CPU, but no node has that: the most is 2 CPU"),
        ({"gpus_per_trial": 2}, "2 GPU, but no node has that: the most is 2 CPU, 1 GPU"),
        ({"memory_per_trial": 900 * 2**30}, "900 GiB of memory, but no node"),
    ],
)
def test_a_fixed_cluster_refuses_what_no_node_has(site, asked, message):
    with pytest.raises(ValueError, match=message):
        site.call(driver.probe, site.backend | asked).result()


@pytest.mark.usefixtures("grown")
def test_a_module_that_the_workers_lack_is_named(site):
    with pytest.raises(ImportError, match=r"cannot import probe\. .*runtime_env"):
        site.call(driver.probe, {"address": site.cluster.address, "cpus_per_trial": 2}).result()


@pytest.mark.usefixtures("grown")
@pytest.mark.parametrize(
    ("package", "message"),
    [
        ("lightgbm", r"has lightgbm 0\.1 \(here \d"),
        ("orchestrator", "Install tuning-orchestrator on every node"),
    ],
)
def test_another_release_on_the_workers_is_refused(site, tmp_path, package, message):
    (tmp_path / package).mkdir()
    (tmp_path / package / "__init__.py").write_text("__version__ = '0.1'")
    backend = site.backend | {"cpus_per_trial": 2, "runtime_env": {"env_vars": {"PYTHONPATH": str(tmp_path)}}}
    with pytest.raises((RuntimeError, ImportError), match=message):
        site.call(driver.boost, backend).result()


@pytest.mark.usefixtures("grown")
def test_an_autoscaling_cluster_is_waited_for_only_while_it_launches_nodes(site):
    node = site.cluster.add_node(cpus=0, wrapper=("env", "RAY_NODE_TYPE_NAME=small"))
    search = site.call(driver.probe, site.backend | {"cpus_per_trial": 16})
    wait_for(lambda: search.done() or site.watch(driver.pending_requests).result() == [{"CPU": 16}] * 4)
    # With room for one more node, it launches that and calls the other requests infeasible.
    assert site.watch(driver.autoscale, 1).result() == {"spot_worker": 1}
    with pytest.raises(TimeoutError):
        search.result(5)
    assert site.watch(driver.autoscale, 0).result() == {}
    with pytest.raises(ValueError, match="16 CPU, but no node has that"):
        search.result()
    site.cluster.remove_node(node)


@pytest.mark.usefixtures("grown")
def test_a_trial_that_asks_for_no_gpu_sees_none(site):
    _, _, seen = site.call(driver.probe, site.backend | {"cpus_per_trial": 2}).result()
    assert seen["environment_"]["CUDA_VISIBLE_DEVICES"] == ""


@pytest.mark.usefixtures("grown")
def test_the_demand_for_more_workers_is_withdrawn_for_the_refit(site, tmp_path):
    search = site.call(driver.held_in_the_refit, site.backend, str(tmp_path))
    wait_for(lambda: search.done() or (tmp_path / "refitting").exists())
    wait_for(lambda: not site.watch(driver.pending_requests).result(), 20)
    (tmp_path / "go").touch()
    search.result()
