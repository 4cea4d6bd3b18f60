"""Starting and joining Ray. Each scenario is a process of its own, since Ray's state is the process's."""

import json
import os
import select
import socket
import subprocess
import sys
import tempfile
import textwrap
import time
import urllib.error
import urllib.request
from contextlib import contextmanager, suppress
from ipaddress import ip_address
from types import SimpleNamespace

import nbclient
import nbformat
import psutil
import pytest

from tests.clusters import Cluster

pytestmark = [pytest.mark.ray, pytest.mark.posix]

PRELUDE = """
import json, os, sys, threading, time, psutil
from sklearn.dummy import DummyRegressor
from orchestrator import Ray, SearchCV
from orchestrator.executors.tune.connection import connected

def search(backend="ray", model=DummyRegressor(), **settings):
    found = SearchCV(model, {"constant": [0, 1]}, cv=2, backend=backend, **settings)
    return found.fit([[0]] * 4, [0, 1, 2, 3]).result_

def join(address=None):
    with connected(Ray(address)) as connection:
        return connection.address

def error_of(call, *arguments):
    try:
        call(*arguments)
    except Exception as error:
        return str(error)

def pause(**facts):
    print(json.dumps(facts), flush=True)
    sys.stdin.readline()
"""


@contextmanager
def script(code, env):
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(code)]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, env=env, cwd=env["HOME"], text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def facts_of(process):
    line = process.stdout.readline()
    assert line.startswith("{"), (line, process.kill(), process.stderr.read())
    return SimpleNamespace(**json.loads(line))


def run(code, env):
    with script(code, env) as process:
        output, errors = process.communicate(timeout=120)
    assert process.returncode == 0, errors
    return output + errors


@contextmanager
def bare_environment():
    """An empty home, which is also the temporary and the working folder, and no settings for Ray."""
    with tempfile.TemporaryDirectory(dir="/tmp") as home:
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
        yield inherited | {"HOME": home, "TMPDIR": home}


@pytest.fixture
def env():
    with bare_environment() as environment:
        yield environment


def survivors(processes, seconds=0):
    deadline = time.monotonic() + seconds
    while True:
        alive = []
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                    alive.append(process)
        if not alive or time.monotonic() > deadline:
            return alive
        time.sleep(0.05)


def listening_hosts(processes):
    hosts = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            hosts += [ip_address(c.laddr.ip) for c in process.net_connections() if c.status == "LISTEN"]
    return [getattr(host, "ipv4_mapped", None) or host for host in hosts]


LIFETIME = """
import faulthandler, logging, random, signal, warnings
from concurrent.futures import ThreadPoolExecutor

def settings():
    caught = next(line for line in open("/proc/self/status") if line.startswith("SigCgt"))
    return [*map(repr, [
        *sorted(os.environ.items()), sys.excepthook, faulthandler.is_enabled(), logging.root.handlers,
        logging.root.level, [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
        int(caught.split()[1], 16) & (2**31 - 1), os.getpgrp(),
    ])]

class Talker(DummyRegressor):
    def fit(self, X, y):
        if len(X) == 2 and self.constant and y[0]:
            print("from an estimator", os.environ["HOME"], os.environ["SAID"])
        return super().fit(X, y)

before, imported_early = settings(), "ray" in sys.modules
with ThreadPoolExecutor() as pool:
    backends = [result.about.backend for result in pool.map(search, ["ray"] * 2)]
heads = len(psutil.Process().children())
filters, random_state = list(warnings.filters), random.getstate()
search()
facts = dict(
    before=before, after=settings(), imported_early=imported_early, heads=heads, backends=backends,
    same_random_state=random.getstate() == random_state, connected=sys.modules["ray"].is_initialized(),
    logger_level=logging.getLogger("ray.tune").level,
    new_filters=[repr(entry) for entry in warnings.filters if entry not in filters],
)
with connected(Ray()) as connection:
    actor = sys.modules["ray"].remote(type("Idle", (), {})).remote()
    sys.modules["ray"].get(actor.__ray_ready__.remote())
    pause(**facts, address=connection.address)
search(Ray(runtime_env={"env_vars": {"SAID": "by the user"}}), Talker())
"""

CLIENT_WITHOUT_TOKEN = """
from ray._raylet import GcsClient
print(error_of(GcsClient, os.environ["TARGET"]))
"""


@pytest.fixture(scope="module")
def observed():
    """What is seen of one local Ray, from its start on a short-lived thread to its owner's exit."""
    with bare_environment() as env, socket.create_server(("127.0.0.1", 0)) as proxy:
        url = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        for name in ("http_proxy", "https_proxy", "all_proxy"):
            env |= {name: url, name.upper(): url}
        env |= {"no_proxy": "", "NO_PROXY": "", "PYTHONUNBUFFERED": "1"}
        with script(LIFETIME, env) as process:
            seen = facts_of(process)
            owner = psutil.Process(process.pid)
            processes = owner.children(recursive=True)
            seen.hosts = listening_hosts([owner, *processes])
            seen.refusal = run(
                CLIENT_WITHOUT_TOKEN, env | {"TARGET": seen.address, "RAY_AUTH_MODE": "disabled"}
            )
            print(file=process.stdin, flush=True)
            seen.printed = process.stdout.readline()
            seen.noise = "".join(process.communicate(timeout=60))
            seen.exit_code = process.returncode
        seen.survivors = survivors(processes)
        seen.files = os.listdir(env["HOME"])
        seen.home = env["HOME"]
        seen.proxy_was_called = bool(select.select([proxy], [], [], 0)[0])
    return seen


linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


@linux_only
class TestOwnRay:
    def test_is_not_imported_before_it_is_needed(self, observed):
        assert not observed.imported_early

    def test_starts_once_for_concurrent_calls(self, observed):
        assert (observed.backends, observed.heads) == (["ray", "ray"], 1)

    def test_listens_on_loopback_only(self, observed):
        assert len(observed.hosts) >= 4
        assert all(host.is_loopback for host in observed.hosts)

    def test_refuses_a_client_without_the_token(self, observed):
        assert "token" in observed.refusal.lower()

    def test_contacts_nothing(self, observed):
        assert not observed.proxy_was_called

    def test_prints_only_what_the_user_prints(self, observed):
        assert (observed.printed, observed.noise, observed.exit_code) == (
            f"from an estimator {observed.home} by the user\n",
            "",
            0,
        )

    def test_leaves_the_process_settings_alone(self, observed):
        assert observed.after == observed.before
        assert (observed.new_filters, observed.logger_level, observed.same_random_state) == ([], 0, True)

    def test_is_connected_only_during_a_call(self, observed):
        assert not observed.connected

    def test_leaves_no_files_or_processes(self, observed):
        assert (observed.files, observed.survivors) == ([], [])


def test_a_killed_owner_leaves_nothing(env):
    code = """
        import ray  # Before us, so that it has read its settings already.
        with connected(Ray()) as connection:
            busy = ray.remote(lambda: sum(range(10**12))).remote()
            pause(address=connection.address, ready=len(ray.wait([busy], timeout=1)[0]))
    """
    with script(code, env) as process:
        assert facts_of(process).address.startswith("127.0.0.1:")
        processes = psutil.Process(process.pid).children(recursive=True)
        assert all(host.is_loopback for host in listening_hosts([psutil.Process(process.pid), *processes]))
    assert survivors(processes, seconds=20) == []
    assert os.listdir(env["HOME"]) == []


def test_a_notebook_cell_gains_no_output_but_the_progress_bar(env):
    cell = nbformat.v4.new_code_cell(PRELUDE + "print('mine'); search();")
    nbclient.NotebookClient(nbformat.v4.new_notebook(cells=[cell])).execute(env=env)
    first, *rest = "".join(output.text for output in cell.outputs).strip().splitlines()
    assert first == "mine"
    assert all("candidates" in line for line in rest if line)


def test_exit_during_the_start_is_clean(env):
    code = """
        threading.Thread(target=join, daemon=True).start()
        while not psutil.Process().children():
            time.sleep(0.01)
        print(psutil.Process().children()[0].pid)
    """
    assert not psutil.pid_exists(int(run(code, env)))
    assert os.listdir(env["HOME"]) == []


@pytest.fixture(scope="module")
def cluster():
    with Cluster(head_cpus=0, jobs=True) as running:
        yield running


def test_own_ray_restarts_after_it_has_died(cluster):
    code = f"""
        import tempfile
        os.environ["PYTHONSAFEPATH"] = "1"  # Neither of these may keep it from starting.
        tempfile.tempdir = tempfile.mkdtemp(prefix="é", dir=os.environ["HOME"])
        assert (first := join()) != {cluster.address!r}, "joined a cluster unasked"
        (head,) = psutil.Process().children()
        next(p for p in head.children() if p.name() == "raylet").kill()
        while head.status() != "zombie":
            time.sleep(0.05)
        assert search().about.backend == "ray"
        assert join() != first
    """
    assert run(code, cluster.env) == ""


def test_own_ray_does_not_stand_in_the_way_of_other_connections(cluster):
    code = f"""
        own = join()
        assert join({cluster.address!r}) == {cluster.address!r}
        os.environ["RAY_ADDRESS"] = {cluster.address!r}
        assert (join(), join("local")) == ({cluster.address!r}, own)

        import ray
        ray.init({cluster.address!r}, logging_level="ERROR")
        job = ray.get_runtime_context().get_job_id()
        assert join() == join({cluster.address!r}) == {cluster.address!r}
        assert "ray.shutdown()" in error_of(join, "127.0.0.2:1")
        assert "runtime_env" in error_of(search, Ray(runtime_env={{"py_modules": ["."]}}))
        assert ray.get_runtime_context().get_job_id() == job
    """
    assert run(code, cluster.env) == ""
    assert cluster.head.poll() is None


def test_bad_addresses_are_explained(cluster):
    with socket.socket() as closed, socket.create_server(("127.0.0.1", 0)) as mute:
        closed.bind(("127.0.0.1", 0))
        code = f"""
            for port in {closed.getsockname()[1], mute.getsockname()[1]}:
                assert "No Ray cluster answers" in error_of(join, f"127.0.0.1:{{port}}")
            assert "RAY_AUTH_TOKEN" in error_of(join, {cluster.address!r})
            del os.environ["RAY_AUTH_TOKEN"]
            assert "RAY_AUTH_TOKEN" in error_of(join, {cluster.address!r})
            for malformed in "ray://{cluster.address}", "127.0.0.1", "127.0.0.1:port":
                assert "HOST:PORT" in error_of(join, malformed)
            os.environ["RAY_ADDRESS"] = {cluster.jobs_url!r}
            assert "orchestrator submit" in error_of(join)
        """
        assert "Traceback" not in run(code, cluster.env | {"RAY_AUTH_TOKEN": "wrong"})


def test_a_test_clusters_job_server_needs_the_token(cluster):
    def jobs_status(headers):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            return direct.open(
                urllib.request.Request(f"{cluster.jobs_url}/api/jobs/", headers=headers)
            ).status
        except urllib.error.HTTPError as error:
            return error.code

    assert jobs_status({}) == 401
    assert jobs_status({"Authorization": f"Bearer {cluster.env['RAY_AUTH_TOKEN']}"}) == 200


def processes_of(*nodes):
    return [process for node in nodes for process in psutil.Process(node.pid).children(recursive=True)]


def test_a_test_cluster_listens_on_loopback_only(cluster):
    node = cluster.add_node(cpus=1)
    assert {host.is_loopback for host in listening_hosts(processes_of(cluster.head, node))} == {True}


def test_the_removed_nodes_of_a_test_cluster_leave_no_process():
    with Cluster(head_cpus=0, jobs=True) as cluster:
        node = cluster.add_node(cpus=1)
        processes = processes_of(cluster.head, node)
        cluster.remove_node(node)
        cluster.remove_node(cluster.head)
        assert survivors(processes) == []
